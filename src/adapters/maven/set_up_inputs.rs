//! The inputs that take effect before the agent can record anything: Surefire's configuration, the JDK, and the
//! options that the test JVM starts with.

use std::path::{Path, PathBuf};

use super::execution::Execution;
use super::test_jvm;
use crate::domain::input::{Fact, Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::InputState;
use crate::jvm::facts::{JvmFacts, is_agent};

/// Surefire's parameters and Maven's properties that say which classes run, or how the results are shown and
/// judged, but cannot change whether a class passes.
const IGNORED_SETTINGS: &str = "test failIfNoTests failIfNoSpecifiedTests testFailureIgnore parallelMavenExecution \
    runOrderStatisticsFileChecksum effectiveForkCount printSummary reportFormat useFile \
    trimStackTrace redirectTestOutputToFile user.test user.failIfNoTests user.surefire.failIfNoSpecifiedTests \
    user.maven.test.failure.ignore user.maven.build.cache.skipSave user.style.color";

/// The parameters whose entries Surefire sets as system properties, once the test JVM has started. `user` stands
/// for Maven's `-D` arguments.
const PROPERTY_PARAMETERS: [&str; 3] = ["systemProperties.", "systemPropertyVariables.", "user."];

/// System properties that only describe the machine, and do not change how the JVM works.
const DESCRIPTIVE_PROPERTIES: [&str; 2] = ["os.version", "user.name"];

/// The files in a JDK that hold its classes and its virtual machine, in any of its releases.
const JDK_FILES: [&str; 5] = [
    "lib/modules",
    "lib/rt.jar",
    "lib/server/libjvm.so",
    "lib/server/libjvm.dylib",
    "lib/amd64/server/libjvm.so",
];

/// The inputs that every class of the execution has. Also sets the parts of [`InputState::system_properties`],
/// which count only for a class that reads them.
///
/// `jvm` holds the facts that the test JVM gave about itself, or `None` if it did not answer.
pub fn of(
    execution: &Execution,
    jvm: Option<&JvmFacts>,
    is_forked: bool,
    input_state: &InputState,
) -> Vec<Input> {
    let is_relevant = |line: &&str| !IGNORED_SETTINGS.split(' ').any(|name| key(line) == name);
    let mut lines: Vec<&str> =
        execution.info.configuration.iter().map(String::as_str).filter(is_relevant).collect();
    // Sort by name, since the entries of a map come in no fixed order.
    lines.sort_by_key(|line| key(line));
    let as_property = |line| PROPERTY_PARAMETERS.iter().find_map(|name| str::strip_prefix(line, name));
    let from_surefire =
        lines.iter().filter_map(|&line| Some(property(as_property(line)?, line, input_state)));
    let from_jvm =
        jvm.into_iter().flat_map(|jvm| jvm.all("property")).map(|it| property(it, it, input_state));
    input_state.set_parts(InputState::system_properties(), from_jvm.chain(from_surefire));

    lines.retain(|line| as_property(line).is_none());
    // Split the `argLine`, so that each of its options is a part.
    let arg_line = test_jvm::arg_line(execution);
    lines.retain(|line| arg_line.is_none() || key(line) != "argLine");
    let words = lines.into_iter().chain(arg_line.iter().flatten().map(String::as_str));
    let configuration = with_parts("Surefire's configuration", words, input_state);
    let maven_options = execution.info.maven_options.iter().filter(|_| !is_forked);
    let mut inputs =
        vec![configuration, input_state.setting("the options of Maven's own JVM", maven_options)];
    match jvm {
        Some(jvm) => inputs.extend(jvm_inputs(execution, jvm, is_forked, input_state)),
        None => inputs.push(
            InputKind::Doubt
                .of("its JVM does not start when greentest asks it for its locale and properties"),
        ),
    }
    inputs
}

/// The name in a `name=value` line.
fn key(line: &str) -> &str {
    line.split_once('=').map_or(line, |(key, _)| key)
}

/// The fact for the property that `definition` names. Its state comes from `line`, which also says who sets it.
fn property(definition: &str, line: &str, input_state: &InputState) -> Fact {
    Fact { input: InputKind::Property.of(key(definition)), state: input_state.fingerprint([line]) }
}

/// A setting in which each of the parameters or JVM options in `words` is a part.
fn with_parts<S: AsRef<str>>(name: &str, words: impl Iterator<Item = S>, input_state: &InputState) -> Input {
    let part = |word: S| {
        let word = word.as_ref();
        let input = match (word.strip_prefix("-D"), word.strip_prefix("environmentVariables.")) {
            (Some(definition), _) => InputKind::Property.of(key(definition)),
            (_, Some(definition)) => InputKind::Variable.of(key(definition)),
            _ => InputKind::Setting.of(format!("{} in {name}", input_state.locations().portable(key(word)))),
        };
        Fact { input, state: input_state.fingerprint([word]) }
    };
    input_state.set_parts(InputKind::Setting.of(name), words.map(part))
}

fn jvm_inputs(
    execution: &Execution,
    jvm: &JvmFacts,
    is_forked: bool,
    input_state: &InputState,
) -> Vec<Input> {
    let jdk_files = jvm.all("home").flat_map(|home| JDK_FILES.map(|file| Path::new(home).join(file)));
    let contents = jdk_files.map(|file| input_state.state(&input_state.path(InputKind::File, &file)));
    let jdk = Fingerprint::of_ids(contents.chain([Fingerprint::of_all(jvm.all("jdk"))]));
    let properties = jvm.all("property").filter(|line| !DESCRIPTIVE_PROPERTIES.contains(&key(line)));
    let options = jvm.all("option").map(str::to_owned).chain(properties.map(|line| format!("-D{line}")));
    let mut inputs = vec![
        input_state.set_state(InputKind::Setting.of("the JDK"), jdk),
        input_state.setting("the JVM's locale", jvm.all("locale")),
        input_state.setting("the JVM's time zone", jvm.all("zone")),
        with_parts("the options of the JVM", options, input_state),
    ];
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
