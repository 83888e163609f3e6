//! greentest's side of `--test-timeout`; `Watchdog.java` is the agent's. If a test JVM has to be ended, the
//! classes that it had not reached run in a new one.

use std::time::Duration;

use super::Session;
use crate::adapters::Job;
use crate::adapters::maven::execution::Execution;
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::jvm::channel::ConnectionId;
use crate::jvm::protocol::{AgentMessage, Reply};
use crate::platform::process;

/// How far one invocation of Surefire has got.
#[derive(Default)]
pub struct InvocationProgress {
    /// The classes that no fork has started, asked about or found to hold no test; and those whose
    /// results were lost with a halted fork.
    remaining: Vec<UnitId>,
    has_halted_fork: bool,
}

impl InvocationProgress {
    pub fn new(units: Vec<UnitId>) -> Self {
        Self { remaining: units, has_halted_fork: false }
    }

    /// The classes to run in a further invocation. There are none if the execution cannot be invoked again.
    pub fn remainder(self, execution: &Execution) -> Option<Vec<UnitId>> {
        let is_needed = self.has_halted_fork && !self.remaining.is_empty();
        (is_needed && execution.cannot_rerun().is_none()).then_some(self.remaining)
    }
}

/// There is no timeout under a debugger, where a test may wait at a breakpoint.
pub fn timeout(job: &Job, execution: &Execution) -> Option<Duration> {
    job.test_timeout.filter(|_| !execution.is_debugged())
}

impl Session<'_> {
    pub(super) fn note_reached_class(&mut self, connection: ConnectionId, message: &AgentMessage) {
        if let AgentMessage::MayStart { class_name }
        | AgentMessage::ClassStarted { class_name }
        | AgentMessage::NoTests { class_name } = message
            && let Some(fork) = self.forks.get(&connection)
            && let Some(managed) = self.managed.get(&fork.execution)
            && let Some(progress) = self.progress.get_mut(&fork.execution)
        {
            progress.remaining.retain(|unit| managed.execution.class(unit) != class_name);
        }
    }

    pub(super) fn warn_if_timeout_is_ignored(&mut self, execution: &Execution, has_agent: bool) {
        if timeout(self.job, execution).is_some() && execution.has_classes() && !has_agent {
            self.notice(Notice::CannotTimeOut(execution.id.clone()));
        }
    }

    pub(super) fn on_halting(&mut self, connection: ConnectionId) {
        if let Some(fork) = self.forks.get_mut(&connection) {
            let progress = self.progress.entry(fork.execution).or_default();
            progress.has_halted_fork = true;
            progress.remaining.extend(fork.halt());
            if let Some(process) = fork.process {
                process::stop_tree(process);
            }
        }
        self.reply(connection, &Reply::Ack);
    }
}
