//! What all the classes of one Surefire execution depend on, besides what each is seen to use.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::execution::Execution;
use super::{set_up, set_up_inputs};
use crate::domain::input::{Fact, Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::{Digests, InputState, Locations, snapshot};
use crate::jvm::built_jar::BuiltJar;
use crate::jvm::bytecode::ClassPath;
use crate::jvm::facts::JvmFacts;
use crate::jvm::file_uses::{self, FileUses};
use crate::jvm::usage_log::UsageLog;
use crate::jvm::{Jars, graph};
use crate::platform::own_paths::OwnPaths;
use crate::platform::project;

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
    /// The jars on the class path that lie in the checkout.
    built_jars: Vec<BuiltJar>,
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
        let input_state =
            InputState::at(locations(execution, root, jvm), digests.clone()).with_code(classes.clone());
        let in_checkout = jars.iter().filter(|jar| input_state.locations().is_in_checkout(jar));
        let built_jars: Vec<BuiltJar> = in_checkout.flat_map(|jar| BuiltJar::read(jar)).collect();

        let mut shared = set_up_inputs::of(execution, jvm, is_forked, &input_state);
        shared.push(input_state.setting("greentest's agent", [Jars::version().to_string()]));
        shared.push(class_path_input(&class_path, &input_state));
        shared.extend(built_jars.iter().map(|jar| jar.input(&input_state)));
        let descriptors = folders.iter().map(|folder| folder.join("module-info.class"));
        let named = execution.info.configured_files.iter().map(|file| base.join(file));
        let own_folders = execution.own_folders();
        let is_input = |file: &PathBuf| {
            !built_jars.iter().any(|jar| jar.path == *file)
                && !own_folders.iter().any(|it| file.starts_with(it))
        };
        let files = jars.into_iter().chain(descriptors).chain(named).filter(is_input);
        shared.extend(files.map(|file| input_state.path(InputKind::File, &file)));

        let build = execution.info.build_directory.clone();
        if recording != Recording::Agent {
            // Make the way of selecting an input, so that a run which selects in another way does not accept
            // these passes.
            let way = if recording == Recording::ClassGraph { "static" } else { "everything" };
            shared.push(input_state.setting("the way of selecting", [way]));
            shared.extend([InputState::system_properties(), Input::missing_coverage()]);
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
        Self {
            input_state,
            classes,
            built_jars,
            shared,
            origins: LazyCell::new(Box::new(origins)),
            providers,
            java_home,
        }
    }

    /// The classes that the build has made, in folders or in jars.
    pub fn own_classes(&self) -> impl Iterator<Item = &str> {
        let in_folders = self.classes.starting_with("").iter().map(|name| &**name);
        in_folders.chain(self.built_jars.iter().flat_map(BuiltJar::classes))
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
        let exempt =
            execution.own_folders().into_iter().chain(self.built_jars.iter().map(|jar| jar.path.clone()));
        let files = FileUses::new(root, &execution.info.build_directory, exempt.collect());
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

/// The project's locations, with those of Maven's local repository, of the JDKs and of the JVM's idea of the home folder.
fn locations(execution: &Execution, root: &Path, jvm: Option<&JvmFacts>) -> Locations {
    let mut locations = Locations::new(root);
    locations.add("<local repository>", &execution.info.local_repository);
    let property = |name: &str| Path::new(jvm.and_then(|jvm| jvm.property(name)).unwrap_or_default());
    locations.add("<JDK>", property("java.home"));
    locations.add("<Maven's JDK>", &execution.info.java_home);
    locations.add("<user.home>", property("user.home"));
    locations
}

/// Which jars and folders the class path has, and in what order.
fn class_path_input(class_path: &[PathBuf], input_state: &InputState) -> Input {
    let part = |entry: &PathBuf| Fact {
        input: InputKind::Setting
            .of(format!("{} in the class path", entry.file_name().unwrap_or_default().display())),
        state: input_state.fingerprint([entry.to_string_lossy()]),
    };
    input_state.set_parts(InputKind::Setting.of("the class path"), class_path.iter().map(part))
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
