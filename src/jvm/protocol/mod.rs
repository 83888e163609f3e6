//! The protocol between greentest and its Java code: the Maven extension, and the agent in each test JVM.
//!
//! The Java side sends a [`Message`], and for some kinds waits for a [`Reply`]. Each is a list of fields that
//! starts with a verb; [`super::channel`] carries it as one line. This module is the only Rust that knows the
//! verbs, the keys and the order of the fields. The package `greentest.protocol` in `java/shared` is its Java
//! counterpart, and the tests here fail if the two differ.

mod keyed;
mod messages;
mod reply;
pub mod scope;
#[cfg(test)]
mod tests;
mod usage;

pub use keyed::{BuildInfo, ModuleInfo, StepInfo};
pub use messages::{AgentMessage, BuildMessage, CaseStatus, ContextEvent, ExtensionMessage};
pub use reply::Reply;
pub use usage::{FileAccess, UsageEvent};

#[derive(Debug)]
pub enum Message {
    Extension(ExtensionMessage),
    Build(BuildMessage),
    Agent(AgentMessage),
    Usage(UsageEvent),
}

impl Message {
    /// A message that cannot be parsed may have reported an input. It becomes [`UsageEvent::Incomplete`], so that
    /// no class of the JVM that sent it gets a pass.
    pub fn parse(fields: &[impl AsRef<str>]) -> Self {
        let fields: Vec<&str> = fields.iter().map(AsRef::as_ref).collect();
        (UsageEvent::parse(&fields).map(Self::Usage))
            .or_else(|| AgentMessage::parse(&fields).map(Self::Agent))
            .or_else(|| ExtensionMessage::parse(&fields).map(Self::Extension))
            .or_else(|| BuildMessage::parse(&fields).map(Self::Build))
            .unwrap_or_else(|| {
                let verb = fields.first().unwrap_or(&"");
                Self::Usage(UsageEvent::Incomplete {
                    cause: format!("greentest cannot parse the agent's message `{verb}`"),
                })
            })
    }
}
