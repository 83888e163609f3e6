//! Starts or wakes one Maven, and handles its messages until its build ends.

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
use crate::jvm::channel::{ChannelEvent, Listener};
use crate::jvm::protocol::Message;
use crate::platform::interrupt::{self, JobControlGuard};
use crate::platform::process::{self, POLL_INTERVAL};

/// A resident that takes longer to respond to the wake signal counts as hung.
const WAKE_TIMEOUT: Duration = Duration::from_secs(5);

/// Why the event loop for a Maven has ended.
#[derive(Clone, Copy)]
pub enum Stop {
    Ended(Exit),
    /// The resident has died, or does not answer.
    Lost,
    /// Tests were about to run inside a Maven that is a resident or has greentest's JVM options, so greentest
    /// has stopped it.
    Unforked,
}

impl Stop {
    pub fn exit(self) -> Exit {
        if let Self::Ended(exit) = self { exit } else { Exit::FAILURE }
    }
}

enum SessionEvent {
    Channel(ChannelEvent),
    Exited(io::Result<ExitStatus>),
}

impl From<ChannelEvent> for SessionEvent {
    fn from(event: ChannelEvent) -> Self {
        Self::Channel(event)
    }
}

impl Session<'_> {
    pub fn start(
        &mut self,
        build_request: &mut BuildRequest<'_>,
        spawn: impl FnOnce() -> Result<Child>,
    ) -> Result<Stop> {
        let (_listener, sender, events) = self.listen()?;
        let mut child = spawn()?;
        self.process = child.id();
        thread::spawn(move || drop(sender.send(SessionEvent::Exited(child.wait()))));
        Ok(self.run_event_loop(build_request, &events, None))
    }

    pub fn wake(
        &mut self,
        build_request: &mut BuildRequest<'_>,
        process: u32,
        send_wake_signal: impl FnOnce() -> io::Result<()>,
    ) -> Result<Stop> {
        let (_listener, _, events) = self.listen()?;
        (self.process, self.is_tuned) = (process, true);
        self.scheduler.handle(AdapterEvent::Resident(process));
        Ok(send_wake_signal().map_or(Stop::Lost, |()| {
            self.run_event_loop(build_request, &events, Some(Instant::now() + WAKE_TIMEOUT))
        }))
    }

    fn listen(&mut self) -> Result<(Listener, SyncSender<SessionEvent>, Receiver<SessionEvent>)> {
        self.replies.clear();
        // The channel is bounded, so that a fork has to wait if it sends messages faster than they are
        // handled.
        let (sender, events) = sync_channel(256);
        let folder = &self.maven.channel;
        let listener = Listener::open(folder, sender.clone())
            .with_context(|| format!("cannot make FIFOs in {}", folder.display()))?;
        Ok((listener, sender, events))
    }

    /// A resident has to send its first message by the `deadline`.
    fn run_event_loop(
        &mut self,
        build_request: &mut BuildRequest<'_>,
        events: &Receiver<SessionEvent>,
        mut deadline: Option<Instant>,
    ) -> Stop {
        let _job_control = JobControlGuard::new(self.process);
        // A resident keeps one connection open for as long as it builds. If that connection closes, the
        // resident has died.
        let mut resident_connection = None;
        loop {
            let event = events.recv_timeout(POLL_INTERVAL);
            if let Some(signal) = interrupt::signal() {
                process::stop(&[self.process]);
                (self.extension_loaded, build_request.ended) = (true, None);
                return Stop::Ended(Exit::signalled(signal));
            }
            match event {
                Ok(SessionEvent::Exited(status)) => {
                    return Stop::Ended(status.map_or(Exit::FAILURE, Exit::from));
                }
                Ok(SessionEvent::Channel(ChannelEvent::Opened(connection, replies))) => {
                    self.replies.insert(connection, replies);
                }
                Ok(SessionEvent::Channel(ChannelEvent::Message(connection, message))) => match message {
                    Message::Build(message) => {
                        resident_connection = deadline.take().map(|_| connection).or(resident_connection);
                        if let Some(reply) = build_request.handle(message, self.scheduler) {
                            self.reply(connection, &reply);
                        }
                        if let Some(ended) = build_request.ended.as_ref().filter(|ended| ended.stays) {
                            return Stop::Ended(ended.exit);
                        }
                    }
                    Message::Extension(message) => {
                        if let Some(stop) = self.on_extension_message(connection, message) {
                            return stop;
                        }
                    }
                    Message::Agent(message) => self.on_agent_message(connection, message),
                    Message::Usage(event) => self.on_usage_event(connection, event),
                },
                Ok(SessionEvent::Channel(ChannelEvent::Closed(connection)))
                    if resident_connection == Some(connection) =>
                {
                    process::stop_group(self.process);
                    return Stop::Lost;
                }
                Ok(SessionEvent::Channel(ChannelEvent::Closed(connection))) => self.on_closed(connection),
                Err(_) if deadline.is_some_and(|deadline| Instant::now() > deadline) => return Stop::Lost,
                Err(_) => {
                    for number in self.managed.keys().copied().collect::<Vec<_>>() {
                        self.conclude_invocation(number);
                    }
                    self.scheduler.handle(AdapterEvent::Waiting);
                }
            }
        }
    }
}
