//! greentest's replies to the extension and the agent. `Reply.java` has a class for each.

use std::path::PathBuf;

#[derive(Debug)]
pub enum Reply {
    /// The message has been handled.
    Ack,
    /// Fetch this jar, which the agent needs.
    Resolve { coordinates: String },
    /// Let Maven run this Surefire execution as it would without greentest.
    RunUnmanaged,
    /// Skip this Surefire execution.
    SkipTests,
    /// Run Surefire once. `first_options` go before the project's `argLine`, and `last_options` after it. `serial`
    /// asks for one fork at a time, whatever the project says. `may_run_nothing` says that Surefire must not fail
    /// if it finds no class to run. `exclude` is a pattern for the class files to leave out, or empty. If
    /// greentest has added to `MAVEN_OPTS`, `maven_options` is the user's own value, which the tests are to see.
    InvokeSurefire {
        first_options: String,
        last_options: String,
        serial: bool,
        may_run_nothing: bool,
        exclude: String,
        maven_options: Option<String>,
    },
    /// This Surefire execution needs no more runs. If `failed_invocation` is set, the execution fails with the
    /// exception that Surefire threw in that invocation, counted from 0.
    Done { failed_invocation: Option<usize> },
    /// A narrow compile: repeat the last build's step with index `step`, on `sources` only. The classes go
    /// into `scratch/classes`, and generated sources into `scratch/sources`.
    Compile { step: usize, scratch: PathBuf, sources: Vec<PathBuf> },
    /// Repeat the last build's step with index `step`, just as it was.
    Repeat { step: usize },
    /// Run only the Surefire executions of the last build.
    RunTests,
    /// Run the whole lifecycle. Each filter is `name=value`, or the name of a property that is not set.
    Build { filters: Vec<String> },
    /// The classes that a test JVM is to report, and whether to run them in this order instead of Surefire's. A
    /// test may run for `timeout_millis`, or for ever if that is 0.
    ClassOrder { reorder: bool, timeout_millis: u128, classes: Vec<String> },
    /// Whether a class may run. If the class is a suite, the agent is to ask about each of its `members` too.
    Gate { may_start: bool, members: Vec<String> },
    /// The static fields to compare, each as `package/Class.field`.
    StaticFields { names: Vec<String> },
}

impl Reply {
    pub fn encode(&self) -> Vec<String> {
        match self {
            Self::Ack => fields("ack", [], []),
            Self::Resolve { coordinates } => fields("resolve", [coordinates.clone()], []),
            Self::RunUnmanaged => fields("run-unmanaged", [], []),
            Self::SkipTests => fields("skip-tests", [], []),
            Self::InvokeSurefire {
                first_options,
                last_options,
                serial,
                may_run_nothing,
                exclude,
                maven_options,
            } => fields(
                "invoke-surefire",
                [
                    first_options.clone(),
                    last_options.clone(),
                    serial.to_string(),
                    may_run_nothing.to_string(),
                    exclude.clone(),
                ],
                maven_options.clone(),
            ),
            Self::Done { failed_invocation } => {
                fields("done", [], failed_invocation.map(|number| number.to_string()))
            }
            Self::Compile { step, scratch, sources } => fields(
                "compile",
                [step.to_string(), scratch.display().to_string()],
                sources.iter().map(|path| path.display().to_string()),
            ),
            Self::Repeat { step } => fields("repeat", [step.to_string()], []),
            Self::RunTests => fields("run-tests", [], []),
            Self::Build { filters } => fields("build", [], filters.clone()),
            Self::ClassOrder { reorder, timeout_millis, classes } => {
                fields("class-order", [reorder.to_string(), timeout_millis.to_string()], classes.clone())
            }
            Self::Gate { may_start, members } => fields("gate", [may_start.to_string()], members.clone()),
            Self::StaticFields { names } => fields("static-fields", [], names.clone()),
        }
    }
}

/// A reply is a verb, the values that it always has, and then at most one list or optional value.
fn fields<const N: usize>(
    verb: &str,
    fixed: [String; N],
    rest: impl IntoIterator<Item = String>,
) -> Vec<String> {
    [verb.to_owned()].into_iter().chain(fixed).chain(rest).collect()
}
