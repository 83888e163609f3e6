//! What all the classes of one Surefire execution depend on, besides what each is seen to use.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::execution::Execution;
use super::{set_up, test_jvm};
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::{Digests, InputState, snapshot};
use crate::jvm::bytecode::ClassPath;
use crate::jvm::facts::{JvmFacts, is_agent};
use crate::jvm::file_uses::{self, FileUses};
use crate::jvm::usage_log::UsageLog;
use crate::jvm::{Jars, graph};
use crate::platform::own_paths::OwnPaths;
use crate::platform::project;

/// Surefire's parameters and Maven's properties that say which classes run, or how the results are shown and
/// judged, but cannot change whether a class passes.
const IGNORED_SETTINGS: &str = "test failIfNoTests failIfNoSpecifiedTests testFailureIgnore parallelMavenExecution \
    runOrderStatisticsFileChecksum effectiveForkCount printSummary reportFormat useFile \
    trimStackTrace redirectTestOutputToFile user.test user.failIfNoTests user.surefire.failIfNoSpecifiedTests \
    user.maven.test.failure.ignore user.maven.build.cache.skipSave user.style.color";

/// How greentest learns what each class uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recording {
    Agent,
    /// The user has asked for static selection.
    ClassGraph,
    /// The agent cannot be used, so a class depends on all that it could plausibly use.
    Nothing,
}

pub struct Inputs {
    pub input_state: Rc<InputState>,
    pub classes: Rc<ClassPath>,
    shared: Vec<Input>,
    /// The files from which the build may have made a leftover: a file in the build folder that tests read
    /// and then write. See [`file_uses::leftover`].
    origins: LazyCell<Vec<Input>, Box<dyn FnOnce() -> Vec<Input>>>,
    /// The classes that service files name. `None` if the agent records what each class uses.
    providers: Option<Vec<Arc<str>>>,
    java_home: String,
}

impl Inputs {
    /// `jvm` holds the facts that the test JVM gave about itself, or `None` if it did not answer.
    pub fn new(
        execution: &Execution,
        root: &Path,
        own_paths: &OwnPaths,
        digests: &Digests,
        recording: Recording,
        jvm: Option<&JvmFacts>,
        is_forked: bool,
    ) -> Self {
        let base = &execution.info.basedir;
        let class_path: Vec<PathBuf> =
            execution.info.class_path.iter().map(|entry| base.join(entry)).collect();
        let (jars, folders): (Vec<PathBuf>, Vec<PathBuf>) =
            class_path.iter().cloned().partition(|entry| entry.is_file());
        let classes = Rc::new(ClassPath::new(root, folders.clone()));
        let input_state = InputState::new(root, digests.clone()).with_code(classes.clone());

        let is_relevant = |line: &&String| !IGNORED_SETTINGS.split(' ').any(|name| key(line) == name);
        let mut lines: Vec<&String> = execution.info.configuration.iter().filter(is_relevant).collect();
        // Sort by name, since the entries of a map come in no fixed order.
        lines.sort_by_key(|line| key(line));
        let (arguments, configuration): (Vec<&String>, Vec<&String>) =
            lines.into_iter().partition(|line| line.starts_with("user."));
        let mut shared = vec![
            input_state.setting("greentest's agent", [Jars::version().to_string()]),
            input_state.setting(
                "the options of Maven's own JVM",
                execution.info.maven_options.iter().filter(|_| !is_forked),
            ),
        ];
        let arguments = arguments.iter().map(|line| &line["user.".len()..]);
        shared.extend(input_state.setting_with_parts("Maven's -D arguments", arguments, key));
        shared.extend(input_state.setting_with_parts("Surefire's configuration", &configuration, key));
        let entries = class_path.iter().map(|entry| entry.to_string_lossy());
        shared.extend(input_state.setting_with_parts("the class path", entries, file_name));
        let descriptors = folders.iter().map(|folder| folder.join("module-info.class"));
        let named = execution.info.configured_files.iter().map(|file| base.join(file));
        shared.extend(
            jars.into_iter()
                .chain(descriptors)
                .chain(named)
                .map(|file| input_state.path(InputKind::File, &file)),
        );
        shared.extend(jvm_inputs(execution, jvm, is_forked, &input_state));

        let build = execution.info.build_directory.clone();
        if recording != Recording::Agent {
            // Make the way of selecting an input, so that a run which selects in another way does not accept
            // these passes.
            let way = if recording == Recording::ClassGraph { "static" } else { "everything" };
            shared.push(input_state.setting("the way of selecting", [way]));
            input_state.set_state(
                InputKind::Product.of(graph::ALL_CLASSES),
                Fingerprint::of_all(classes.starting_with("").iter().map(|it| it.as_bytes())),
            );
            let top = if recording == Recording::ClassGraph { base } else { project::repository_top(root) };
            let files = [data_files(top, &build, own_paths), classes.resources.clone()];
            shared.extend(input_state.files("the list of resources and data files", &files.concat()));
        }
        if recording == Recording::Nothing {
            shared.extend(graph::everything(&classes));
        }
        let providers = (recording != Recording::Agent).then(|| graph::providers(&classes));
        let (input_state, base, own_paths) = (Rc::new(input_state), base.to_owned(), own_paths.clone());
        let state = input_state.clone();
        let origins = move || {
            let files = data_files(&base, &build, &own_paths).into_iter().chain([base.join("pom.xml")]);
            files.map(|file| state.path(InputKind::File, &file)).collect()
        };
        let java_home = jvm.map(|jvm| jvm.all("home").collect()).unwrap_or_default();
        Self { input_state, classes, shared, origins: LazyCell::new(Box::new(origins)), providers, java_home }
    }

    pub fn is_static(&self) -> bool {
        self.providers.is_some()
    }

    pub fn with_shared(&self, mut used: Vec<Input>) -> Vec<Input> {
        let leftover = file_uses::leftover();
        if used.extract_if(.., |input| *input == leftover).count() > 0 {
            used.extend(self.origins.iter().cloned());
        }
        used.extend(self.shared.iter().cloned());
        used
    }

    /// A usage log for a new test JVM. `None` if the agent does not record.
    pub fn usage_log(&self, execution: &Execution, root: &Path) -> Option<UsageLog> {
        let files = FileUses::new(root, &execution.info.build_directory, execution.own_folders());
        (!self.is_static()).then(|| {
            UsageLog::new(
                self.input_state.clone(),
                self.classes.clone(),
                files,
                self.java_home.clone(),
                execution.suites.clone(),
            )
        })
    }

    pub fn by_graph(&self, class: &str) -> Option<Vec<Input>> {
        Some(self.with_shared(graph::inputs(&self.classes, class, self.providers.as_ref()?)))
    }
}

/// The name in a `name=value` line.
fn key(line: &str) -> &str {
    line.split_once('=').map_or(line, |(key, _)| key)
}

fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The JDK and the options that the JVM starts with. They take effect before the agent can record anything.
fn jvm_inputs(
    execution: &Execution,
    jvm: Option<&JvmFacts>,
    is_forked: bool,
    input_state: &InputState,
) -> Vec<Input> {
    let Some(jvm) = jvm else {
        return vec![
            InputKind::Doubt
                .of("its JVM does not start when greentest asks it for its locale and properties"),
        ];
    };
    let mut inputs = vec![
        input_state.setting("the JDK", jvm.all("home").chain(jvm.all("jdk"))),
        input_state.setting("the JVM's locale", jvm.all("locale")),
        input_state.setting("the JVM's time zone", jvm.all("zone")),
    ];
    let options_and_properties = jvm.all("option").chain(jvm.all("property"));
    inputs.extend(input_state.setting_with_parts("the options of the JVM", options_and_properties, key));
    let configured = if is_forked {
        test_jvm::arg_line(execution).unwrap_or_default()
    } else {
        execution.info.maven_options.clone()
    };
    // The taps see what the Java agents of a fork's `argLine` read. They cannot see what any other agent
    // reads.
    let is_tapped = |option: &&str| is_forked && option.starts_with("-javaagent:");
    let options = || configured.iter().map(String::as_str);
    let untapped = options().filter(|it| !is_tapped(it)).chain(jvm.all("option")).filter(|it| is_agent(it));
    inputs.extend(
        untapped
            .map(|agent| InputKind::Outside.of(format!("runs under {agent}, whose reads cannot be seen"))),
    );
    let (base, build) = (&execution.info.basedir, &execution.info.build_directory);
    let files = options().chain(jvm.all("option")).flat_map(|option| files_named_in(option, base, build));
    inputs.extend(files.map(|file| input_state.path(InputKind::File, &file)));
    inputs
}

/// The files that a JVM option names, such as an agent's jar, an `@` file or an addition to the boot class path.
fn files_named_in(option: &str, base: &Path, build: &Path) -> Vec<PathBuf> {
    // Ignore a `-D` option, since the taps see a file that it names when the file is read. Of an agent's
    // option, keep only the agent's own file, since its arguments may name files that it writes.
    let text = match option.split_once('=') {
        Some(_) if option.starts_with("-D") => "",
        Some((agent, _)) if is_agent(option) => agent,
        _ => option,
    };
    let is_input =
        |file: &PathBuf| file.is_file() && !(option.starts_with("-Xlog") && file.starts_with(build));
    text.split(['=', ':', ',', '@']).map(|part| base.join(part)).filter(is_input).collect()
}

/// The files below `top` that are not compiled, which a test may read by their paths. Files that git ignores
/// are included.
fn data_files(top: &Path, build: &Path, own_paths: &OwnPaths) -> Vec<PathBuf> {
    let is_compiled = |path: &Path| {
        path.extension().is_some_and(|it| ["java", "kt", "groovy", "scala"].iter().any(|known| it == *known))
    };
    let build_folders = [set_up::usual_build_folders(top), vec![build.to_owned()]].concat();
    let mut files = snapshot::paths_below(&[top.to_owned()], &build_folders, own_paths);
    files.retain(|path| path.is_file() && !path.ends_with("pom.xml") && !is_compiled(path));
    files
}
