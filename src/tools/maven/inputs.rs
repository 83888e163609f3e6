//! What all the classes of one Surefire execution depend on, besides what each is seen to use.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::execution::Execution;
use crate::input::{Input, Kind};
use crate::tools::jvm::file_uses::{self, FileUses};
use crate::tools::jvm::trail::Trail;
use crate::tools::jvm::{Jars, graph};
use crate::unit::Fingerprint;
use crate::world::{self, Digests, World};

/// Surefire's parameters and Maven's properties that say which classes run, or how the results are
/// shown and judged, but not how a class ends.
const IMMATERIAL: &str = "test failIfNoTests failIfNoSpecifiedTests testFailureIgnore parallelMavenExecution \
    runOrder runOrderRandomSeed runOrderStatisticsFileChecksum effectiveForkCount printSummary reportFormat useFile \
    trimStackTrace redirectTestOutputToFile user.test user.failIfNoTests user.surefire.failIfNoSpecifiedTests \
    user.maven.test.failure.ignore user.surefire.runOrder user.maven.build.cache.skipSave user.style.color";

/// The JVM reads these before any Java code runs.
const READ_BY_THE_JVM: &str = "JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS LANG LC_ALL LC_CTYPE LC_MESSAGES \
    TZ LD_LIBRARY_PATH DYLD_LIBRARY_PATH";

const NAMES_A_FILE: [&str; 4] = ["systemPropertiesFile", "includesFile", "excludesFile", "suiteXmlFiles"];

pub struct Inputs {
    pub world: Rc<World>,
    shared: Vec<Input>,
    /// What the build may have made a leftover from.
    origins: LazyCell<Vec<Input>, Box<dyn FnOnce() -> Vec<Input>>>,
    /// Where no agent records, the classes that service files name.
    providers: Option<Vec<Arc<str>>>,
}

impl Inputs {
    pub fn new(execution: &Execution, root: &Path, digests: &Digests, is_static: bool) -> Self {
        let base = Path::new(execution.get("basedir"));
        let class_path: Vec<PathBuf> =
            execution.all("classPath").iter().map(|entry| base.join(entry)).collect();
        let (jars, folders): (Vec<PathBuf>, Vec<PathBuf>) =
            class_path.iter().cloned().partition(|entry| entry.is_file());
        let world = World::new(root, folders.clone(), digests.clone());

        let is_material =
            |line: &&String| !IMMATERIAL.split(' ').any(|name| line.split('=').next() == Some(name));
        let mut lines: Vec<&String> = execution.all("configuration").iter().filter(is_material).collect();
        // Maps come in no fixed order.
        lines.sort_by_key(|line| line.split('=').next());
        let (arguments, configuration): (Vec<&String>, Vec<&String>) =
            lines.into_iter().partition(|line| line.starts_with("user."));
        let mut shared = vec![
            world.setting("greentest's agent", [Jars::version().to_string()]),
            world.setting("the JDK", execution.all("jdk").iter().chain(execution.all("javaHome"))),
            world.setting("Maven's -D arguments", arguments),
            world.setting("Surefire's configuration", &configuration),
            world.setting("the class path", class_path.iter().map(|entry| entry.to_string_lossy())),
        ];
        let descriptors = folders.iter().map(|folder| folder.join("module-info.class"));
        let named = configuration.iter().flat_map(|line| files_named_in(line)).map(|file| base.join(file));
        let files = jars.into_iter().chain(descriptors).chain(named).chain(["/etc/localtime".into()]);
        shared.extend(files.map(|file| world.path(Kind::File, &file)));
        shared.extend(READ_BY_THE_JVM.split(' ').map(|name| Kind::Variable.of(name)));

        if is_static {
            // Only a world of static selection has this, so no other takes such a pass for proof.
            shared.push(world.setting("the way of selecting", ["static"]));
            world.give(
                Kind::Product.of(graph::ALL_CLASSES),
                Fingerprint::of_all(world.classes.starting_with("").iter().map(|it| it.as_bytes())),
            );
            let files =
                [data_files(base, execution.get("buildDirectory").as_ref()), world.classes.resources.clone()];
            shared.extend(world.files("the list of resources and data files", &files.concat()));
        }
        let providers = is_static.then(|| graph::providers(&world.classes));
        let (world, base, build) =
            (Rc::new(world), base.to_owned(), PathBuf::from(execution.get("buildDirectory")));
        let its_world = world.clone();
        let origins = move || {
            let files = data_files(&base, &build).into_iter().chain([base.join("pom.xml")]);
            files.map(|file| its_world.path(Kind::File, &file)).collect()
        };
        Self { world, shared, origins: LazyCell::new(Box::new(origins)), providers }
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

    /// Something to follow a test JVM with, unless the class graph is used instead.
    pub fn trail(&self, execution: &Execution, root: &Path) -> Option<Trail> {
        let files = FileUses::new(root, execution.get("buildDirectory").as_ref());
        (!self.is_static()).then(|| Trail::new(self.world.clone(), files, execution.reports_late()))
    }

    pub fn by_graph(&self, class: &str) -> Option<Vec<Input>> {
        Some(self.with_shared(graph::inputs(&self.world.classes, class, self.providers.as_ref()?)))
    }
}

/// The files that the JVM or Surefire reads for a parameter, out of the agent's sight.
fn files_named_in(line: &str) -> Vec<String> {
    match line.split_once('=') {
        Some((name, file)) if NAMES_A_FILE.contains(&name) => vec![file.to_owned()],
        Some(("argLine", words)) => {
            let file = |word: &str| {
                let agent = word.strip_prefix("-javaagent:").or(word.strip_prefix("-agentpath:"));
                agent.and_then(|agent| agent.split('=').next()).or(word.strip_prefix('@')).map(str::to_owned)
            };
            shlex::split(words).unwrap_or_default().iter().filter_map(|word| file(word)).collect()
        }
        _ => Vec::new(),
    }
}

/// A module's files that are not compiled, which a test may read by their paths.
fn data_files(base: &Path, build: &Path) -> Vec<PathBuf> {
    let build = build.to_owned();
    let is_compiled = |path: &Path| {
        path.extension().is_some_and(|it| ["java", "kt", "groovy", "scala"].iter().any(|own| it == *own))
    };
    world::unignored(base, move |path| {
        path == build || path.join("pom.xml").is_file() || path.ends_with("pom.xml") || is_compiled(path)
    })
}
