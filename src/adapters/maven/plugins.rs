//! The plugin goals whose effects greentest knows. Any other goal may read or write anything.

use serde::{Deserialize, Serialize};

/// Each is `prefix:goal`, or `prefix:*` for all the goals of a plugin.
type Goals = &'static [&'static str];

/// The groups that publish the plugins below. A plugin of the same name from any other group is unknown.
const GROUPS: [&str; 24] = [
    "biz.aQute.bnd",
    "com.diffplug.spotless",
    "com.github.ekryd.sortpom",
    "com.github.spotbugs",
    "com.mycila",
    "com.spotify.fmt",
    "de.thetaphi",
    "io.github.ascopes",
    "io.github.git-commit-id",
    "io.spring.javaformat",
    "net.revelc.code",
    "org.antlr",
    "org.apache",
    "org.basepom.maven",
    "org.codehaus",
    "org.cyclonedx",
    "org.eclipse.sisu",
    "org.gaul",
    "org.jacoco",
    "org.jsonschema2pojo",
    "org.openapitools",
    "org.springframework.boot",
    "org.xolstice.maven.plugins",
    "pl.project13.maven",
];

/// Goals that read the code or the test results, and write nothing that a test uses.
const CHECKS: Goals = &[
    "animal-sniffer:check",
    "apache-rat:check",
    "checkstyle:check",
    "checkstyle:checkstyle",
    "dependency:analyze-only",
    "duplicate-finder:check",
    "failsafe:verify",
    "fmt:check",
    "forbiddenapis:*",
    "formatter:validate",
    "impsort:check",
    "jacoco:report",
    "jacoco:report-aggregate",
    "jacoco:report-integration",
    "license:check",
    "license:check-file-header",
    "modernizer:modernizer",
    "pmd:*",
    "spotbugs:*",
    "spotless:check",
    "spring-javaformat:validate",
    "surefire-report:report-only",
    "taglist:taglist",
];

/// Goals that change only the layout of the sources. They count as checks.
const FORMATTERS: Goals =
    &["fmt:format", "formatter:format", "impsort:sort", "spotless:apply", "spring-javaformat:apply"];

/// Goals that use neither Java sources nor classes.
const IGNORE_CODE: Goals = &[
    "artifact:check-buildplan",
    "build-helper:add-resource",
    "build-helper:add-source",
    "build-helper:add-test-resource",
    "build-helper:add-test-source",
    "build-helper:maven-version",
    "build-helper:parse-version",
    "build-helper:regex-property",
    "build-helper:timestamp-property",
    "cyclonedx:*",
    "dependency:build-classpath",
    "dependency:properties",
    "flatten:*",
    "jacoco:prepare-agent",
    "jacoco:prepare-agent-integration",
    "properties:read-project-properties",
    "remote-resources:*",
    "sortpom:verify",
    "spring-boot:build-info",
    "toolchains:*",
];

/// Other goals that an edit to a method's body cannot affect. Their output comes from files other than Java
/// sources, or from the classes' declarations alone.
const IGNORE_BODIES: Goals = &[
    "antlr4:*",
    "avro:*",
    "buildnumber:*",
    "dependency:copy",
    "dependency:copy-dependencies",
    "dependency:unpack",
    "dependency:unpack-dependencies",
    "enforcer:*",
    "git-commit-id:*",
    "javacc:*",
    "jsonschema2pojo:*",
    "modello:*",
    "openapi-generator:*",
    "plugin:helpmojo",
    "protobuf:*",
    "resources:*",
    "sisu:*",
    "templating:*",
];

/// Goals that parse the Java sources, and use only the declarations and their comments.
const READ_OUTLINES: Goals = &["plexus-component-metadata:*", "plugin:descriptor"];

/// Goals that usually follow the tests under `mvn verify` or `install`, and do not judge which tests have run. What
/// else they do is unknown.
const IGNORE_TEST_RESULTS: Goals = &[
    "assembly:single",
    "build-helper:attach-artifact",
    "build-helper:reserve-network-port",
    "bundle:bundle",
    "ear:ear",
    "install:install",
    "jacoco:merge",
    "jar:*",
    "javadoc:jar",
    "plugin:addPluginArtifactMetadata",
    "shade:shade",
    "site:attach-descriptor",
    "source:*",
    "spring-boot:repackage",
    "spring-boot:start",
    "spring-boot:stop",
    "war:war",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Compiler,
    Tests,
    /// See [`CHECKS`] and [`FORMATTERS`].
    Check,
    /// A check of what the tests have covered, which is right only if all of them have run.
    CoverageGate,
    /// See [`IGNORE_CODE`], [`IGNORE_BODIES`] and [`READ_OUTLINES`].
    Indifferent,
    /// Copies a module's resources into a class folder.
    Resources,
    /// Writes the packages that the code uses into an `OSGi` manifest.
    WritesManifest,
    Unknown,
}

impl Role {
    pub fn of(group: &str, plugin: &str, goal: &str) -> Self {
        let name = short_name(plugin, goal);
        let is_in = |goals: Goals| is_listed(&name, goals);
        match name.as_str() {
            _ if !is_known_group(group) => Self::Unknown,
            "compiler:compile" | "compiler:testCompile" => Self::Compiler,
            "surefire:test" | "failsafe:integration-test" => Self::Tests,
            "jacoco:check" => Self::CoverageGate,
            "resources:resources" | "resources:testResources" => Self::Resources,
            "bnd:bnd-process" | "bundle:manifest" => Self::WritesManifest,
            _ if is_in(CHECKS) || is_in(FORMATTERS) => Self::Check,
            _ if is_in(IGNORE_CODE) || is_in(IGNORE_BODIES) || is_in(READ_OUTLINES) => Self::Indifferent,
            _ => Self::Unknown,
        }
    }

    /// From `group:artifact:goal`.
    pub fn of_id(id: &str) -> Self {
        match id.split(':').collect::<Vec<_>>()[..] {
            [group, plugin, goal] => Self::of(group, plugin, goal),
            _ => Self::Unknown,
        }
    }
}

/// Whether a step, given as `group:artifact:goal`, may depend on which tests have run in a way that is not known.
pub fn may_judge_tests(id: &str) -> bool {
    let [group, plugin, goal] = id.split(':').collect::<Vec<_>>()[..] else { return true };
    Role::of(group, plugin, goal) == Role::Unknown
        && !(is_known_group(group) && is_listed(&short_name(plugin, goal), IGNORE_TEST_RESULTS))
}

fn is_known_group(group: &str) -> bool {
    GROUPS
        .iter()
        .filter_map(|known| group.strip_prefix(known))
        .any(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn is_listed(name: &str, goals: Goals) -> bool {
    goals
        .iter()
        .any(|known| *known == name || known.strip_suffix('*').is_some_and(|all| name.starts_with(all)))
}

/// `name` is the [`short_name`] of a goal whose role is [`Role::Indifferent`].
pub fn ignores_code(name: &str) -> bool {
    is_listed(name, IGNORE_CODE)
}

/// `name` is the [`short_name`] of a goal whose role is [`Role::Indifferent`].
pub fn reads_only_outlines(name: &str) -> bool {
    is_listed(name, READ_OUTLINES)
}

/// As it is typed on a command line, such as `jacoco:check`.
pub fn short_name(plugin: &str, goal: &str) -> String {
    format!("{}:{goal}", prefix(plugin))
}

pub fn prefix(plugin: &str) -> &str {
    let name = plugin.strip_suffix("-maven-plugin").or(plugin.strip_suffix("-plugin")).unwrap_or(plugin);
    name.strip_prefix("maven-").unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_is_known_by_its_maker_as_well_as_its_name() {
        assert_eq!(Role::of_id("org.apache.maven.plugins:maven-resources-plugin:resources"), Role::Resources);
        assert_eq!(Role::of_id("com.acme:resources-maven-plugin:resources"), Role::Unknown);
        assert_eq!(Role::of_id("org.jacocoa:jacoco-maven-plugin:report"), Role::Unknown);
    }
}
