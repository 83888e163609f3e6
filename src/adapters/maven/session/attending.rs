//! Stays with one Maven, new or resident, from the moment that it is set going until its build ends.

use std::io;
use std::process::{Child, ExitStatus};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::Session;
use crate::adapters::AdapterEvent;
use crate::adapters::maven::build_request::BuildRequest;
use crate::domain::exit::Exit;
use crate::jvm::channel::{Call, Door};
use crate::jvm::protocol::Message;
use crate::platform::interrupt::{self, Follower};
use crate::platform::process::{self, TICK};

/// A resident that takes longer to answer its bell counts as hung.
const WAKING: Duration = Duration::from_secs(5);

/// Why there is no more to hear from a Maven.
#[derive(Clone, Copy)]
pub enum Stop {
    Ended(Exit),
    /// The resident has died, or does not answer.
    Lost,
    /// Tests were about to run inside a JVM that is not as the user set it up, so it has been ended.
    Unforked,
}

impl Stop {
    pub fn exit(self) -> Exit {
        if let Self::Ended(exit) = self { exit } else { Exit::FAILURE }
    }
}

enum Arrival {
    Call(Call),
    Exited(io::Result<ExitStatus>),
}

impl From<Call> for Arrival {
    fn from(call: Call) -> Self {
        Self::Call(call)
    }
}

impl Session<'_> {
    pub fn start(
        &mut self,
        build_request: &mut BuildRequest<'_>,
        spawn: impl FnOnce() -> Result<Child>,
    ) -> Result<Stop> {
        let (_door, sender, arrivals) = self.open_door()?;
        let mut child = spawn()?;
        self.process = child.id();
        thread::spawn(move || drop(sender.send(Arrival::Exited(child.wait()))));
        Ok(self.attend(build_request, &arrivals, None))
    }

    pub fn wake(
        &mut self,
        build_request: &mut BuildRequest<'_>,
        process: u32,
        ring: impl FnOnce() -> io::Result<()>,
    ) -> Result<Stop> {
        let (_door, _, arrivals) = self.open_door()?;
        (self.process, self.is_tuned) = (process, true);
        self.scheduler.handle(AdapterEvent::Resident(process));
        Ok(ring()
            .map_or(Stop::Lost, |()| self.attend(build_request, &arrivals, Some(Instant::now() + WAKING))))
    }

    fn open_door(&mut self) -> Result<(Door, SyncSender<Arrival>, Receiver<Arrival>)> {
        self.replies.clear();
        // Bounded, so that a fork that reports faster than we listen has to wait.
        let (sender, arrivals) = sync_channel(256);
        let folder = &self.maven.channel;
        let door = Door::open(folder, sender.clone())
            .with_context(|| format!("cannot make FIFOs in {}", folder.display()))?;
        Ok((door, sender, arrivals))
    }

    /// A resident has to speak by the `deadline`.
    fn attend(
        &mut self,
        build_request: &mut BuildRequest<'_>,
        arrivals: &Receiver<Arrival>,
        mut deadline: Option<Instant>,
    ) -> Stop {
        let _follower = Follower::new(self.process);
        // A resident keeps one conversation open for as long as it builds.
        let mut lifeline = None;
        loop {
            let arrival = arrivals.recv_timeout(TICK);
            if let Some(signal) = interrupt::signal() {
                process::stop(&[self.process]);
                (self.greeted, build_request.ended) = (true, None);
                return Stop::Ended(Exit::signalled(signal));
            }
            match arrival {
                Ok(Arrival::Exited(status)) => return Stop::Ended(status.map_or(Exit::FAILURE, Exit::from)),
                Ok(Arrival::Call(Call::Opened(caller, replies))) => {
                    self.replies.insert(caller, replies);
                }
                Ok(Arrival::Call(Call::Message(caller, message))) => match message {
                    Message::Build(message) => {
                        lifeline = deadline.take().map(|_| caller).or(lifeline);
                        if let Some(reply) = build_request.handle(message, self.scheduler) {
                            self.reply(caller, &reply);
                        }
                        if let Some(ended) = build_request.ended.as_ref().filter(|ended| ended.stays) {
                            return Stop::Ended(ended.exit);
                        }
                    }
                    Message::Extension(message) => {
                        if let Some(stop) = self.on_extension_message(caller, message) {
                            return stop;
                        }
                    }
                    Message::Agent(message) => self.on_agent_message(caller, message),
                    Message::Usage(event) => self.on_usage_event(caller, event),
                },
                Ok(Arrival::Call(Call::Closed(caller))) if lifeline == Some(caller) => {
                    process::stop_group(self.process);
                    return Stop::Lost;
                }
                Ok(Arrival::Call(Call::Closed(caller))) => self.on_closed(caller),
                Err(_) if deadline.is_some_and(|deadline| Instant::now() > deadline) => return Stop::Lost,
                Err(_) => {
                    for number in self.steered.keys().copied().collect::<Vec<_>>() {
                        self.conclude_turn(number);
                    }
                    self.scheduler.handle(AdapterEvent::Waiting);
                }
            }
        }
    }
}
