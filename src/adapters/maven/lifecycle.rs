//! The steps of a whole build, and what each does.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::class_files::{is_class, is_java};
use super::plugins::{self, Role};
use super::processors::{ProcessorFinder, Processors};
use crate::jvm::protocol::StepInfo;

/// The Ant elements that only copy files and set properties. Any other Ant element may do anything.
const HARMLESS_ANT_ELEMENTS: &[&str] = &[
    "?xml", "tasks", "target", "copy", "fileset", "include", "exclude", "mkdir", "echo", "property",
    "tstamp", "format",
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Lifecycle {
    /// The id that the extension gave to this build.
    pub name: String,
    pub steps: Vec<Step>,
    pub compilations: Vec<Compilation>,
    /// The files and folders that the steps' parameters name.
    pub named_paths: Vec<PathBuf>,
    /// Whether a step records which commit is checked out.
    pub reads_git: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    /// The step's index in this build.
    pub number: usize,
    /// The same in every build, even if the modules are built in another order.
    pub id: String,
    /// As `plugin:goal`.
    pub name: String,
    /// The name of the marks around the step in a trace.
    pub mark: String,
    pub role: Role,
    pub is_skipped: bool,
    pub has_left_thread: bool,
    /// The build folder of the step's module.
    pub build_folder: PathBuf,
    /// The folders of sources or resources, and the output folder, of a step that a narrow compile can repeat.
    pub roots: Vec<PathBuf>,
    pub output: PathBuf,
    /// The folders of resources whose `includes` may match a class file.
    roots_for_classes: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Compilation {
    pub step: usize,
    pub roots: Vec<PathBuf>,
    /// Where annotation processors write sources.
    pub generated_sources: PathBuf,
    pub output: PathBuf,
    /// Where the compiler plugin lists the sources and classes of its last compile.
    pub status_folder: PathBuf,
    /// The class path and the processor path.
    pub class_path: Vec<PathBuf>,
    /// Whether the pom says which sources to compile.
    pub has_includes: bool,
    /// Whether its classes are known to have been compiled under the set-up of this build, and not merely
    /// found in place.
    pub is_current: bool,
    pub processors: Processors,
}

impl Lifecycle {
    pub fn new(name: &str, steps: &[StepInfo]) -> Self {
        let mut lifecycle = Self { name: name.to_owned(), ..Self::default() };
        let mut processors = ProcessorFinder::default();
        for (number, info) in steps.iter().enumerate() {
            let step = Step::new(number, info);
            if !step.is_skipped {
                lifecycle.reads_git |=
                    matches!(plugins::prefix(&info.plugin), "buildnumber" | "git-commit-id");
                lifecycle.named_paths.extend(info.paths.iter().cloned());
                if step.role == Role::Compiler {
                    lifecycle.compilations.push(Compilation::new(number, info, processors.find(info)));
                }
            }
            lifecycle.steps.push(step);
        }
        lifecycle.named_paths.sort();
        lifecycle.named_paths.dedup();
        lifecycle
    }

    fn steps_with(&self, role: Role) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(move |step| step.role == role && !step.is_skipped)
    }

    /// The steps whose effects greentest does not know. They may do anything with the sources or the classes.
    pub fn unknown_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps_with(Role::Unknown)
    }

    pub fn has_coverage_gate(&self) -> bool {
        self.steps_with(Role::CoverageGate).next().is_some()
    }

    /// The names of the steps that only check or format the code, each once.
    pub fn checks(&self) -> Vec<String> {
        let mut names = Vec::new();
        for step in self.steps_with(Role::Check) {
            if !names.contains(&step.name) {
                names.push(step.name.clone());
            }
        }
        names
    }

    pub fn compilation(&self, step: &Step) -> Option<&Compilation> {
        self.compilations.iter().find(|compilation| compilation.step == step.number)
    }

    /// Whether an annotation processor other than Lombok can see the compilation's classes.
    pub fn is_seen_by_processors(&self, compilation: &Compilation) -> bool {
        self.with_dependants(|it| it.step == compilation.step)
            .iter()
            .any(|it| it.processors > Processors::Lombok)
    }

    /// Whether another compilation has the same output folder, or some of the same sources.
    pub fn overlaps_another(&self, compilation: &Compilation) -> bool {
        let overlaps =
            |root: &PathBuf| compilation.roots.iter().any(|it| it.starts_with(root) || root.starts_with(it));
        let mut others = self.compilations.iter().filter(|other| other.step != compilation.step);
        others.any(|other| other.output == compilation.output || other.roots.iter().any(overlaps))
    }

    /// The compilations for which `is_affected` holds, and all that depend on one of them, in the build's order.
    pub fn with_dependants(&self, is_affected: impl Fn(&Compilation) -> bool) -> Vec<&Compilation> {
        let mut affected: Vec<&Compilation> = Vec::new();
        for compilation in &self.compilations {
            if is_affected(compilation)
                || affected.iter().any(|it| compilation.class_path.contains(&it.output))
            {
                affected.push(compilation);
            }
        }
        affected
    }
}

impl Step {
    fn new(number: usize, info: &StepInfo) -> Self {
        let name = plugins::short_name(&info.plugin, &info.goal);
        let can_be_repeated = !info.is_unknown && info.output != Path::new("");
        let role = match Role::of(&info.group, &info.plugin, &info.goal) {
            _ if info.runs_tests => Role::Tests,
            role if info.is_skipped => role,
            Role::Compiler if info.is_unknown || info.compiler_id != "javac" => Role::Unknown,
            Role::Tests => Role::Unknown,
            Role::WritesManifest if !can_be_repeated => Role::Unknown,
            Role::Resources if !can_be_repeated => Role::Indifferent,
            _ if name == "antrun:run" && info.ant_tasks.iter().any(|it| only_copies(it)) => Role::Indifferent,
            role => role,
        };
        Self {
            number,
            id: format!("{}:{name}@{} in {}", info.group, info.execution_id, info.build_directory.display()),
            name,
            mark: info.mark.clone(),
            role,
            is_skipped: info.is_skipped,
            has_left_thread: info.has_left_thread,
            build_folder: info.build_directory.clone(),
            roots: info.source_roots.clone(),
            output: info.output.clone(),
            roots_for_classes: info.roots_for_classes.clone(),
        }
    }

    /// Whether the path is a class file that this step's `includes` leave out. Older releases of the resources
    /// plugin look at every file below a folder, even to copy only a licence from the project's root.
    pub fn excludes_class(&self, path: &Path) -> bool {
        let is_in = |roots: &[PathBuf]| roots.iter().any(|root| path.starts_with(root));
        is_class(path) && is_in(&self.roots) && !is_in(&self.roots_for_classes)
    }
}

fn only_copies(tasks: &str) -> bool {
    let elements = tasks
        .split('<')
        .skip(1)
        .filter_map(|tag| tag.trim_start_matches('/').split([' ', '\n', '>', '/']).next());
    let names_code = ["java", "src", "classes", "sourcedirectory", "outputdirectory"]
        .iter()
        .any(|it| tasks.to_lowercase().contains(it));
    !names_code && elements.into_iter().all(|name| HARMLESS_ANT_ELEMENTS.contains(&name))
}

impl Compilation {
    fn new(step: usize, info: &StepInfo, processors: Processors) -> Self {
        let status = ["maven-status", &info.plugin, &info.goal, &info.execution_id];
        Self {
            step,
            roots: info.source_roots.clone(),
            generated_sources: info.generated_sources.clone(),
            output: info.output.clone(),
            status_folder: info.build_directory.join(PathBuf::from_iter(status)),
            class_path: [&info.class_path[..], &info.processor_path].concat(),
            has_includes: info.has_includes,
            is_current: false,
            processors,
        }
    }

    /// The path of `source` relative to its source root. `None` unless it is a Java source of this
    /// compilation.
    pub fn relative_source_path<'a>(&self, source: &'a Path) -> Option<&'a Path> {
        self.roots.iter().find_map(|root| source.strip_prefix(root).ok()).filter(|_| is_java(source))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(group: &str, plugin: &str, goal: &str) -> StepInfo {
        StepInfo { group: group.into(), plugin: plugin.into(), goal: goal.into(), ..StepInfo::default() }
    }

    #[test]
    fn a_step_that_is_not_known_to_be_harmless_is_unknown() {
        let known = Lifecycle::new(
            "",
            &[
                step("org.apache.maven.plugins", "maven-checkstyle-plugin", "check"),
                StepInfo { is_skipped: true, ..step("", "apache-rat-plugin", "check") },
                step("org.jacoco", "jacoco-maven-plugin", "prepare-agent"),
            ],
        );
        assert_eq!((known.checks(), known.unknown_steps().count()), (vec!["checkstyle:check".to_owned()], 0));
        let weaving = Lifecycle::new("", &[step("org.jacoco", "jacoco-maven-plugin", "instrument")]);
        assert_eq!(weaving.unknown_steps().next().unwrap().name, "jacoco:instrument");
    }

    #[test]
    fn ant_is_harmless_only_while_it_copies_what_is_not_code() {
        assert!(only_copies(
            r#"<target><copy todir="docs"><fileset dir="."><include name="NOTICE"/></fileset></copy></target>"#
        ));
        assert!(!only_copies(
            r#"<target><copy todir="docs"><fileset dir="${project.build.sourceDirectory}"/></copy></target>"#
        ));
        assert!(!only_copies(r#"<target><exec executable="reset-database"/></target>"#));
    }
}
