//! The steps of a whole build, and whether an edit to a method's body can matter to any step other than the
//! compiler.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use zip::ZipArchive;
use zip::result::ZipError;

use super::plugins::{self, Role};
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
    pub compilations: Vec<Compilation>,
    /// The steps that only check the code, each as `plugin:goal`.
    pub checks: Vec<String>,
    /// The first step whose effects greentest does not know. It may do anything with the sources or the
    /// classes.
    #[serde(rename = "stranger")]
    pub unknown_step: Option<String>,
    pub writes_manifest: Option<String>,
    pub has_coverage_gate: bool,
    /// The files and folders that the steps' parameters name.
    pub named_paths: Vec<PathBuf>,
    /// Whether a step records which commit is checked out.
    pub reads_git: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Compilation {
    pub step: usize,
    pub roots: Vec<PathBuf>,
    pub output: PathBuf,
    pub class_path: Vec<PathBuf>,
    /// Whether its classes are known to have been compiled under the set-up of this build, and not merely
    /// found in place.
    pub is_current: bool,
    /// The annotation processors, if the pom names them; if not, javac looks on the class path.
    processors: Option<Vec<String>>,
}

impl Lifecycle {
    pub fn new(name: &str, steps: &[StepInfo]) -> Self {
        let mut lifecycle = Self { name: name.to_owned(), ..Self::default() };
        for (number, step) in
            steps.iter().enumerate().filter(|(_, step)| !step.is_skipped && !step.runs_tests)
        {
            let (plugin, goal) = (&step.plugin, &step.goal);
            let name = plugins::short_name(plugin, goal);
            lifecycle.reads_git |= matches!(plugins::prefix(plugin), "buildnumber" | "git-commit-id");
            lifecycle.named_paths.extend(step.paths.iter().cloned());
            match Role::of(&step.group, plugin, goal) {
                Role::Compiler if !step.is_unknown && step.compiler_id == "javac" => {
                    lifecycle.compilations.push(Compilation::new(number, step));
                }
                Role::Check if lifecycle.checks.contains(&name) => {}
                Role::Check => lifecycle.checks.push(name),
                Role::CoverageGate => lifecycle.has_coverage_gate = true,
                Role::WritesManifest => lifecycle.writes_manifest = Some(name),
                Role::Indifferent => {}
                _ if name == "antrun:run" && step.ant_tasks.iter().any(|it| only_copies(it)) => {}
                _ => drop(lifecycle.unknown_step.get_or_insert(name)),
            }
        }
        lifecycle.named_paths.sort();
        lifecycle.named_paths.dedup();
        lifecycle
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
    fn new(step: usize, info: &StepInfo) -> Self {
        let has_argument = |word: &str| info.compiler_arguments.iter().any(|it| it.contains(word));
        let named = [&info.annotation_processors, &info.annotation_processor_paths];
        let processors =
            if has_argument("-Xplugin") || info.compiler_arguments.iter().any(|it| it.starts_with('@')) {
                Some(vec!["that the compiler's arguments may name".to_owned()])
            } else if info.proc == "none" || has_argument("-proc:none") {
                Some(Vec::new())
            } else if has_argument("-processor") {
                Some(vec!["that the compiler's arguments name".to_owned()])
            } else {
                named.into_iter().find(|names| !names.is_empty()).cloned()
            };
        let (roots, class_path) = (info.source_roots.clone(), info.class_path.clone());
        Self { step, roots, output: info.output.clone(), class_path, is_current: false, processors }
    }

    /// The path of `source` relative to its source root. `None` unless it is a Java source of this
    /// compilation.
    pub fn relative_source_path<'a>(&self, source: &'a Path) -> Option<&'a Path> {
        let is_java = source.extension().is_some_and(|it| it == "java");
        self.roots.iter().find_map(|root| source.strip_prefix(root).ok()).filter(|_| is_java)
    }

    /// The annotation processors that javac would run.
    pub fn processors(&self) -> Vec<String> {
        let in_entry = |entry: &PathBuf| {
            processors_in(entry)
                .unwrap_or_else(|error| vec![format!("that {} may hold ({error})", entry.display())])
        };
        self.processors.clone().unwrap_or_else(|| self.class_path.iter().flat_map(in_entry).collect())
    }

    /// The first annotation processor that may need all the sources. That means any processor except Lombok,
    /// which only rewrites the source that it is given.
    pub fn gathering_processor(&self) -> Option<String> {
        let mut all = self.processors().into_iter();
        all.find(|name| !name.starts_with("lombok.") && !name.starts_with("org.projectlombok:lombok:"))
    }
}

fn processors_in(entry: &Path) -> io::Result<Vec<String>> {
    const SERVICE: &str = "META-INF/services/javax.annotation.processing.Processor";
    let mut text = String::new();
    if entry.is_file() && entry.extension().is_none_or(|it| it != "pom") {
        match ZipArchive::new(BufReader::new(File::open(entry)?))?.by_name(SERVICE) {
            Err(ZipError::FileNotFound) => {}
            service => drop(service?.read_to_string(&mut text)?),
        }
    } else if entry.join(SERVICE).exists() {
        text = std::fs::read_to_string(entry.join(SERVICE))?;
    }
    let names = text.lines().filter_map(|line| line.split('#').next()).map(str::trim);
    Ok(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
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
        assert_eq!((known.checks, known.unknown_step), (vec!["checkstyle:check".to_owned()], None));
        let weaving = Lifecycle::new("", &[step("org.jacoco", "jacoco-maven-plugin", "instrument")]);
        assert_eq!(weaving.unknown_step.as_deref(), Some("jacoco:instrument"));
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
