//! The steps of a whole build, and whether an edit to a method's body can matter to any but the compiler.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use zip::ZipArchive;

use super::pairs::Pairs;

/// A plugin, by its prefix, and one of its goals or all of them.
type Goals = &'static [&'static str];

/// They read the code or its results, and write nothing that a test uses.
const CHECKS: Goals = &[
    "animal-sniffer:check",
    "apache-rat:check",
    "checkstyle:check",
    "checkstyle:checkstyle",
    "dependency:analyze-only",
    "duplicate-finder:check",
    "fmt:check",
    "forbiddenapis:*",
    "formatter:validate",
    "impsort:check",
    "jacoco:check",
    "jacoco:report",
    "jacoco:report-aggregate",
    "license:check",
    "license:check-file-header",
    "modernizer:modernizer",
    "pmd:*",
    "spotbugs:*",
    "spotless:check",
    "spring-javaformat:validate",
    "taglist:taglist",
];

/// What they make comes from other files than Java sources, or from the classes' declarations alone.
const INDIFFERENT: Goals = &[
    "antlr4:*",
    "artifact:check-buildplan",
    "avro:*",
    "build-helper:add-resource",
    "build-helper:add-source",
    "build-helper:add-test-resource",
    "build-helper:add-test-source",
    "build-helper:maven-version",
    "build-helper:parse-version",
    "build-helper:regex-property",
    "build-helper:timestamp-property",
    "buildnumber:*",
    "cyclonedx:*",
    "dependency:build-classpath",
    "dependency:copy",
    "dependency:copy-dependencies",
    "dependency:properties",
    "dependency:unpack",
    "dependency:unpack-dependencies",
    "enforcer:*",
    "flatten:*",
    "git-commit-id:*",
    "jacoco:prepare-agent",
    "jacoco:prepare-agent-integration",
    "javacc:*",
    "jsonschema2pojo:*",
    "modello:*",
    "openapi-generator:*",
    "plexus-component-metadata:*",
    "properties:read-project-properties",
    "protobuf:*",
    "remote-resources:*",
    "resources:*",
    "sisu:*",
    "sortpom:verify",
    "spring-boot:build-info",
    "templating:*",
    "toolchains:*",
];

/// They write the packages that the code uses into a manifest, which matters if that is on the class path.
const WRITES_MANIFEST: Goals = &["bundle:manifest"];

/// Ant can do anything. These of its elements only copy files and set properties.
const PLAIN_TASKS: Goals = &[
    "?xml", "tasks", "target", "copy", "fileset", "include", "exclude", "mkdir", "echo", "property",
    "tstamp", "format",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Lifecycle {
    /// What the Maven that ran it calls it.
    pub name: String,
    pub compilations: Vec<Compilation>,
    /// As `plugin:goal`.
    pub checks: Vec<String>,
    /// The first step that may do anything with the sources or the classes.
    pub stranger: Option<String>,
    pub writes_manifest: Option<String>,
    /// A step writes down which commit is checked out.
    pub reads_git: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Compilation {
    pub step: usize,
    pub roots: Vec<PathBuf>,
    pub output: PathBuf,
    pub class_path: Vec<PathBuf>,
    /// The annotation processors, if the pom names them; if not, javac looks on the class path.
    processors: Option<Vec<String>>,
}

impl Lifecycle {
    pub fn new(name: &str, steps: &[Pairs]) -> Self {
        let (compilations, checks, stranger, writes_manifest) = Default::default();
        let reads_git =
            steps.iter().any(|step| matches!(prefix(step.get("plugin")), "buildnumber" | "git-commit-id"));
        let mut lifecycle =
            Self { name: name.to_owned(), compilations, checks, stranger, writes_manifest, reads_git };
        for (number, step) in
            steps.iter().enumerate().filter(|(_, step)| !step.is("skipped") && !step.is("runsTests"))
        {
            let plugin = prefix(step.get("plugin"));
            let goal = format!("{plugin}:{}", step.get("goal"));
            let is_in = |goals: Goals| {
                goals.iter().any(|known| *known == goal || known.strip_suffix(":*") == Some(plugin))
            };
            if !step.is("unknown") && step.get("compilerId") == "javac" {
                lifecycle.compilations.push(Compilation::new(number, step));
            } else if is_in(CHECKS) {
                lifecycle.checks.extend((!lifecycle.checks.contains(&goal)).then_some(goal));
            } else if is_in(WRITES_MANIFEST) {
                lifecycle.writes_manifest = Some(goal);
            } else if !(is_in(INDIFFERENT)
                || (goal == "antrun:run" && step.all("tasks").iter().any(|it| only_copies(it))))
            {
                lifecycle.stranger.get_or_insert(goal);
            }
        }
        lifecycle
    }
}

fn prefix(plugin: &str) -> &str {
    let name = plugin.strip_suffix("-maven-plugin").or(plugin.strip_suffix("-plugin")).unwrap_or(plugin);
    name.strip_prefix("maven-").unwrap_or(name)
}

fn only_copies(tasks: &str) -> bool {
    let elements = tasks
        .split('<')
        .skip(1)
        .filter_map(|tag| tag.trim_start_matches('/').split([' ', '\n', '>', '/']).next());
    let names_code = ["java", "src", "classes", "sourcedirectory", "outputdirectory"]
        .iter()
        .any(|it| tasks.to_lowercase().contains(it));
    !names_code && elements.into_iter().all(|name| PLAIN_TASKS.contains(&name))
}

impl Compilation {
    fn new(step: usize, pairs: &Pairs) -> Self {
        let has_argument = |word: &str| pairs.all("argument").iter().any(|it| it.contains(word));
        let named = [pairs.all("annotationProcessors"), pairs.all("annotationProcessorPaths")];
        let processors = if pairs.get("proc") == "none" || has_argument("-proc:none") {
            Some(Vec::new())
        } else if has_argument("-processor") {
            Some(vec!["that the compiler's arguments name".to_owned()])
        } else {
            named.into_iter().find(|names| !names.is_empty()).map(<[String]>::to_vec)
        };
        let (roots, class_path) = (pairs.paths("root"), pairs.paths("classPath"));
        Self { step, roots, output: pairs.get("output").into(), class_path, processors }
    }

    /// A Java source's path below its root.
    pub fn inside<'a>(&self, source: &'a Path) -> Option<&'a Path> {
        let is_java = source.extension().is_some_and(|it| it == "java");
        self.roots.iter().find_map(|root| source.strip_prefix(root).ok()).filter(|_| is_java)
    }

    /// An annotation processor may gather from all sources. Lombok only rewrites the one that it is given.
    pub fn processor(&self) -> Option<String> {
        let found = || self.class_path.iter().filter_map(|entry| processors_in(entry)).flatten().collect();
        let all: Vec<String> = self.processors.clone().unwrap_or_else(found);
        all.into_iter()
            .find(|name| !name.starts_with("lombok.") && !name.starts_with("org.projectlombok:lombok:"))
    }
}

fn processors_in(entry: &Path) -> Option<Vec<String>> {
    const SERVICE: &str = "META-INF/services/javax.annotation.processing.Processor";
    let mut text = String::new();
    if entry.is_dir() {
        File::open(entry.join(SERVICE)).ok()?.read_to_string(&mut text).ok()?;
    } else {
        let mut jar = ZipArchive::new(std::io::BufReader::new(File::open(entry).ok()?)).ok()?;
        jar.by_name(SERVICE).ok()?.read_to_string(&mut text).ok()?;
    }
    let names = text.lines().filter_map(|line| line.split('#').next()).map(str::trim);
    Some(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lifecycle(steps: &[&[&str]]) -> Lifecycle {
        let pairs = |step: &&[&str]| Pairs::new(&step.iter().map(ToString::to_string).collect::<Vec<_>>());
        Lifecycle::new("", &steps.iter().map(pairs).collect::<Vec<_>>())
    }

    #[test]
    fn a_step_that_is_not_known_to_be_harmless_is_a_stranger() {
        let known = lifecycle(&[
            &["plugin", "maven-checkstyle-plugin", "goal", "check"],
            &["plugin", "apache-rat-plugin", "goal", "check", "skipped", "true"],
            &["plugin", "jacoco-maven-plugin", "goal", "prepare-agent"],
        ]);
        assert_eq!((known.checks, known.stranger), (vec!["checkstyle:check".to_owned()], None));
        let weaving = lifecycle(&[&["plugin", "jacoco-maven-plugin", "goal", "instrument"]]);
        assert_eq!(weaving.stranger.as_deref(), Some("jacoco:instrument"));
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
