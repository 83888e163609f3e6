//! Reads from an execution how its test JVM would be started.

use std::path::{Path, PathBuf};

use super::execution::Execution;
use crate::tools::jvm::lab::TestJvm;

pub fn of(execution: &Execution) -> TestJvm {
    let base = Path::new(execution.get("basedir"));
    let under = |prefix: &'static str| {
        execution.all("configuration").iter().filter_map(move |line| line.strip_prefix(prefix))
    };
    let properties = ["systemProperties.", "systemPropertyVariables.", "user."].into_iter().flat_map(under);
    let mut options = arguments(under("argLine="));
    options.push(format!("-Dbasedir={}", base.display()));
    options.extend(properties.map(|property| format!("-D{property}")));
    options.extend((!under("enableAssertions=").any(|it| it == "false")).then(|| "-ea".to_owned()));
    let variables = under("environmentVariables.").filter_map(|line| line.split_once('='));
    let roots = execution.all("mainSourceRoot").iter().map(PathBuf::from);
    TestJvm {
        java: Path::new(execution.get("javaHome")).join("bin/java"),
        class_path: execution.all("classPath").iter().map(|entry| base.join(entry)).collect(),
        test_classes: execution.get("testClassesDirectory").into(),
        folder: base.join(under("workingDirectory=").next().unwrap_or_default()),
        options,
        variables: variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        source_roots: roots.filter(|root| !root.starts_with(execution.get("buildDirectory"))).collect(),
        encoding: execution.get("encoding").to_owned(),
    }
}

/// The first line is the `argLine`, and the others fill in its `@{...}`. Coverage would only add noise.
fn arguments<'a>(mut lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut parts = lines.next().unwrap_or_default().split("@{");
    let mut line = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        line.extend([lines.next().unwrap_or_default(), part.split_once('}').unwrap_or_default().1]);
    }
    shlex::split(&line).unwrap_or_default().into_iter().filter(|word| !word.contains("jacoco")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_properties_are_filled_in_and_coverage_is_dropped() {
        let lines = ["@{argLine} -Xmx2g '-Da=b c'", "-javaagent:org.jacoco.agent.jar -Dx=1"];
        assert_eq!(arguments(lines.into_iter()), ["-Dx=1", "-Xmx2g", "-Da=b c"]);
    }
}
