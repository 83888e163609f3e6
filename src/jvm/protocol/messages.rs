//! The messages of the extension and the agent. `Message.java` has a factory method for each.

use std::path::PathBuf;

use super::{BuildInfo, ModuleInfo, StepInfo};

/// What the Maven extension says about the reactor and its Surefire executions.
#[derive(Debug)]
pub enum ExtensionMessage {
    /// The names of the projects, sent once before the first step. Replies: `Resolve` or `Ack`.
    Reactor { is_parallel: bool, projects: Vec<String> },
    /// The result of `Resolve`: the path of the jar, or `None` if Maven could not fetch it. Reply: `Ack`.
    Resolved { jar: Option<PathBuf> },
    /// A Surefire execution is about to run. Replies: `InvokeSurefire`, `RunUnmanaged` or `Done`.
    Module(Box<ModuleInfo>),
    /// The extension cannot describe a Surefire execution. Replies: `RunUnmanaged` or `SkipTests`.
    UnknownSetUp { project: String, cause: String },
    /// The result of `InvokeSurefire`. Replies: `InvokeSurefire` or `Done`.
    SurefireEnded { passed: bool },
}

impl ExtensionMessage {
    pub(super) fn parse(fields: &[&str]) -> Option<Self> {
        let own = str::to_owned;
        Some(match *fields {
            ["reactor", is_parallel, ref projects @ ..] => Self::Reactor {
                is_parallel: is_parallel.parse().ok()?,
                projects: projects.iter().copied().map(own).collect(),
            },
            ["resolved", jar] => Self::Resolved { jar: (!jar.is_empty()).then(|| jar.into()) },
            ["module", ref pairs @ ..] => Self::Module(Box::new(ModuleInfo::parse(pairs))),
            ["unknown-set-up", project, cause] => {
                Self::UnknownSetUp { project: own(project), cause: own(cause) }
            }
            ["surefire-ended", passed] => Self::SurefireEnded { passed: passed.parse().ok()? },
            _ => return None,
        })
    }
}

/// What the Maven extension says about the build as a whole.
#[derive(Debug)]
pub enum BuildMessage {
    /// A resident has woken. `last_build` is the id of its last complete build, or empty. Replies: `Compile`,
    /// `Repeat`, `RunTests` or `Build`.
    Awake { last_build: String },
    /// The result of `Compile` or `Repeat`. Replies: as for `Awake`.
    Compiled { passed: bool },
    /// One step of a complete build, sent in order just before `BuildEnded`. No reply.
    Step(Box<StepInfo>),
    /// The build has ended. Reply: `Ack`.
    BuildEnded(Box<BuildInfo>),
}

impl BuildMessage {
    pub(super) fn parse(fields: &[&str]) -> Option<Self> {
        let own = str::to_owned;
        Some(match *fields {
            ["awake", last_build] => Self::Awake { last_build: own(last_build) },
            ["compiled", passed] => Self::Compiled { passed: passed.parse().ok()? },
            ["step", ref pairs @ ..] => Self::Step(Box::new(StepInfo::parse(pairs))),
            ["build-ended", ref pairs @ ..] => Self::BuildEnded(Box::new(BuildInfo::parse(pairs))),
            _ => return None,
        })
    }
}

/// What the agent in a test JVM says about the tests. A message has no reply unless one is named.
#[derive(Debug)]
pub enum AgentMessage {
    /// The first message of a test JVM. `execution` is the number that the agent was started with; `process`
    /// is `None` on Java 8. Reply: `ClassOrder`.
    ForkStarted { execution: Option<usize>, process: Option<u32> },
    /// Surefire has dropped a listed class, since the class holds no test.
    NoTests { class_name: String },
    /// Asks whether a class may start. Reply: `Gate`.
    MayStart { class_name: String },
    /// A class is starting, and the agent cannot stop it. Reply: `Gate`. The agent waits for the reply, but
    /// ignores its value.
    ClassStarted { class_name: String },
    /// A class has ended.
    ClassEnded { class_name: String },
    /// A test is starting, with the source name, name and display name that Surefire gives it.
    CaseStarted { source: String, name: String, label: String },
    /// A test's result. Only a failure or a timeout has a stack trace and output. A timeout's stack trace has
    /// frames and no message.
    CaseEnded {
        status: CaseStatus,
        source: String,
        name: String,
        label: String,
        stack_trace: String,
        output: String,
    },
    /// The JVM has to end, to stop a test that has timed out. Reply: `Ack`.
    Halting,
    /// A class uses or loads a Spring context. Each JVM numbers its contexts from 0.
    Context { event: ContextEvent, class_name: String, number: u32 },
    /// Asks which static fields can be reached by the code that has run since the last such message. Reply:
    /// `StaticFields`.
    WhichStatics,
}

impl AgentMessage {
    pub(super) fn parse(fields: &[&str]) -> Option<Self> {
        let own = str::to_owned;
        Some(match *fields {
            ["fork-started", execution, process] => {
                Self::ForkStarted { execution: execution.parse().ok(), process: process.parse().ok() }
            }
            ["no-tests", class_name] => Self::NoTests { class_name: own(class_name) },
            ["may-start", class_name] => Self::MayStart { class_name: own(class_name) },
            ["class-started", class_name] => Self::ClassStarted { class_name: own(class_name) },
            ["class-ended", class_name] => Self::ClassEnded { class_name: own(class_name) },
            ["case-started", source, name, label] => {
                Self::CaseStarted { source: own(source), name: own(name), label: own(label) }
            }
            ["halting"] => Self::Halting,
            ["case-ended", status, source, name, label, stack_trace, output] => Self::CaseEnded {
                status: CaseStatus::parse(status),
                source: own(source),
                name: own(name),
                label: own(label),
                stack_trace: own(stack_trace),
                output: own(output),
            },
            ["context", event, class_name, number] => Self::Context {
                event: ContextEvent::parse(event)?,
                class_name: own(class_name),
                number: number.parse().ok()?,
            },
            ["which-statics"] => Self::WhichStatics,
            _ => return None,
        })
    }
}

/// How a test ended. A status that cannot be parsed counts as a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaseStatus {
    Passed,
    Failed,
    Skipped,
    TimedOut,
}

impl CaseStatus {
    fn parse(name: &str) -> Self {
        match name {
            "PASSED" => Self::Passed,
            "SKIPPED" => Self::Skipped,
            "TIMED_OUT" => Self::TimedOut,
            _ => Self::Failed,
        }
    }
}

/// What a class does with a Spring context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContextEvent {
    Used,
    Loading,
    Loaded,
}

impl ContextEvent {
    fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "USED" => Self::Used,
            "LOADING" => Self::Loading,
            "LOADED" => Self::Loaded,
            _ => return None,
        })
    }
}
