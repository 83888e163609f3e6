//! Reads from an execution how its test JVM would be started.

use std::collections::BTreeMap;

use super::execution::Execution;
use crate::jvm::facts::{JvmQuery, is_agent};
use crate::jvm::lab::TestJvm;

pub fn of(execution: &Execution) -> TestJvm {
    let base = &execution.info.basedir;
    let values_after = |prefix: &'static str| {
        execution.info.configuration.iter().filter_map(move |line| line.strip_prefix(prefix))
    };
    let properties =
        ["systemProperties.", "systemPropertyVariables.", "user."].into_iter().flat_map(values_after);
    let mut options = arg_line(execution).unwrap_or_default();
    // Leave out JaCoCo's agent, since recording coverage would only add noise to the measurements.
    options.retain(|option| !option.contains("jacoco"));
    options.push(format!("-Dbasedir={}", base.display()));
    options.extend(properties.map(|property| format!("-D{property}")));
    options.extend((!values_after("enableAssertions=").any(|it| it == "false")).then(|| "-ea".to_owned()));
    let variables = values_after("environmentVariables.").filter_map(|line| line.split_once('='));
    let roots = execution.info.main_source_roots.iter().cloned();
    TestJvm {
        java: execution.info.java_home.join("bin/java"),
        class_path: execution.info.class_path.iter().map(|entry| base.join(entry)).collect(),
        test_classes: execution.info.test_classes_directory.clone(),
        folder: base.join(values_after("workingDirectory=").next().unwrap_or_default()),
        options,
        variables: variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        source_roots: roots.filter(|root| !root.starts_with(&execution.info.build_directory)).collect(),
        encoding: execution.info.encoding.clone(),
    }
}

/// How to start a JVM like the tests' own, to ask for its facts. `None` if the `argLine` cannot be split.
///
/// Java agents are left out, since they would treat the query as a test run. The taps record what they read
/// in the real run.
pub fn query(execution: &Execution, is_forked: bool) -> Option<JvmQuery> {
    let TestJvm { java, folder, variables, .. } = of(execution);
    // The working folder may not exist yet, since Surefire creates it later. In that case, use the module's
    // folder.
    let folder = if folder.is_dir() { folder } else { execution.info.basedir.clone() };
    if !is_forked {
        return Some(JvmQuery { java, folder, options: Vec::new(), variables: Vec::new() });
    }
    let mut options = arg_line(execution)?;
    options.retain(|option| !is_agent(option));
    // Sort the variables, since the entries of a map come in no fixed order.
    let variables = Vec::from_iter(variables.into_iter().collect::<BTreeMap<_, _>>());
    Some(JvmQuery { java: execution.info.java.clone(), folder, options, variables })
}

/// The words of the `argLine`. `None` if a quote is left open.
pub fn arg_line(execution: &Execution) -> Option<Vec<String>> {
    arguments(execution.info.configuration.iter().filter_map(|line| line.strip_prefix("argLine=")))
}

/// Splits an `argLine` into words. The first of `lines` is the `argLine` itself, and the others are the
/// values of its `@{...}` placeholders, in order.
fn arguments<'a>(mut lines: impl Iterator<Item = &'a str>) -> Option<Vec<String>> {
    let mut parts = lines.next().unwrap_or_default().split("@{");
    let mut line = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        line.extend([lines.next().unwrap_or_default(), part.split_once('}').unwrap_or_default().1]);
    }
    shlex::split(&line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_properties_are_filled_in() {
        let lines = ["@{argLine} -Xmx2g '-Da=b c'", "-javaagent:org.jacoco.agent.jar -Dx=1"];
        assert_eq!(
            arguments(lines.into_iter()).unwrap(),
            ["-javaagent:org.jacoco.agent.jar", "-Dx=1", "-Xmx2g", "-Da=b c"]
        );
    }
}
