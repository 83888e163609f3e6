//! Test processes whose output is read line by line, and whose end is told from the pipe's.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, poll};

use super::build_output::BuildOutput;
use super::{AdapterEvent, Scheduler};
use crate::platform::interrupt;
use crate::platform::process::{self, TICK};

/// Written into a process's pipe once it has exited, and so after all that it wrote itself. The end
/// of the pipe cannot serve: a child that a test left behind may hold it open for ever.
const EXITED: &[u8] = b"\0greentest: exited\n";

/// A longer line comes in pieces.
const LONGEST_LINE: u64 = 64 * 1024;

/// How long the pipe may stay open after the exit before something is taken to be left running.
const LEAK_MILLISECONDS: u16 = 200;

/// How much of a process's last output is kept, to show if it fails.
const TAIL_BYTES: usize = 16 * 1024;

pub enum ProcessEvent {
    Line(String),
    Exited { status: ExitStatus, leaked: bool },
}

/// The test processes of one invocation, known by their ids.
pub struct TestProcesses {
    running: Vec<u32>,
    sender: SyncSender<(u32, ProcessEvent)>,
    events: Receiver<(u32, ProcessEvent)>,
    transcript: Box<dyn Write>,
}

impl TestProcesses {
    /// All that the processes print is added to `output`.
    pub fn new(output: &BuildOutput) -> Result<Self> {
        let transcript: Box<dyn Write> = match output {
            BuildOutput::Log(path) => {
                Box::new(BufWriter::new(File::options().create(true).append(true).open(path)?))
            }
            BuildOutput::Shown { json: true } => Box::new(io::stderr()),
            BuildOutput::Shown { json: false } => Box::new(io::stdout()),
        };
        let (sender, events) = mpsc::sync_channel(64);
        Ok(Self { running: Vec::new(), sender, events, transcript })
    }

    pub fn start(&mut self, mut command: Command) -> Result<u32> {
        let (reader, mut writer) = io::pipe()?;
        let mut child = process::spawn(command.stdout(writer.try_clone()?).stderr(writer.try_clone()?))?;
        drop(command);
        let (id, sender) = (child.id(), self.sender.clone());
        self.running.push(id);
        let waiter =
            thread::spawn(move || child.wait().and_then(|status| writer.write_all(EXITED).map(|()| status)));
        thread::spawn(move || {
            let mut reader = BufReader::new(reader);
            relay(&mut reader, |line| {
                let _ = sender.send((id, ProcessEvent::Line(String::from_utf8_lossy(line).into_owned())));
            });
            let status = waiter
                .join()
                .ok()
                .and_then(Result::ok)
                .unwrap_or_else(|| std::os::unix::process::ExitStatusExt::from_raw(libc::SIGKILL));
            let mut pipe = [PollFd::new(reader.get_ref().as_fd(), PollFlags::POLLIN)];
            let is_closed = poll(&mut pipe, LEAK_MILLISECONDS).is_ok()
                && pipe[0].revents().is_some_and(|it| it.contains(PollFlags::POLLHUP));
            let _ = sender.send((id, ProcessEvent::Exited { status, leaked: !is_closed }));
            // What was left behind goes on as it would under the plain command, rather than die of SIGPIPE.
            let _ = io::copy(&mut reader, &mut io::sink());
        });
        Ok(id)
    }

    /// What happens next. After Ctrl-C, stops the processes and gives `None`.
    pub fn next(&mut self, scheduler: &mut dyn Scheduler) -> Option<(u32, ProcessEvent)> {
        loop {
            let event = self.events.recv_timeout(TICK);
            if interrupt::signal().is_some() {
                process::stop(&self.running);
                return None;
            }
            match &event {
                // Output that cannot be kept is no reason to stop the tests.
                Ok((_, ProcessEvent::Line(line))) => drop(self.transcript.write_all(line.as_bytes())),
                Ok((id, ProcessEvent::Exited { .. })) => self.running.retain(|other| other != id),
                Err(_) => {
                    scheduler.handle(AdapterEvent::Waiting);
                    continue;
                }
            }
            return event.ok();
        }
    }
}

/// Passes on each line up to the mark of the exit.
fn relay(reader: &mut impl BufRead, mut line_read: impl FnMut(&[u8])) {
    let mut line = Vec::new();
    while reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
        if let Some(rest) = line.strip_suffix(EXITED) {
            return [rest].into_iter().filter(|rest| !rest.is_empty()).for_each(line_read);
        }
        // A piece of a long line keeps back its end, which may be the start of the mark.
        let whole = if line.ends_with(b"\n") { line.len() } else { line.len().saturating_sub(EXITED.len()) };
        line_read(line.drain(..whole).as_slice());
    }
}

/// The last lines of an output of any length.
#[derive(Clone, Default)]
pub struct Tail {
    lines: VecDeque<String>,
    bytes: usize,
}

impl Tail {
    pub fn push(&mut self, line: String) {
        self.bytes += line.len();
        self.lines.push_back(line);
        while self.bytes > TAIL_BYTES && self.lines.len() > 1 {
            self.bytes -= self.lines.pop_front().map_or(0, |line| line.len());
        }
    }

    pub fn text(&self) -> String {
        self.lines.iter().map(String::as_str).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exit_is_found_wherever_it_falls_in_a_long_line() {
        let longest = usize::try_from(LONGEST_LINE).unwrap();
        for length in [0, 5].into_iter().chain(longest - 25..longest + 2) {
            let stream = [&vec![b'x'; length], EXITED, b"from a leaked child\n"].concat();
            let mut relayed = Vec::new();
            relay(&mut stream.as_slice(), |line| relayed.extend_from_slice(line));
            assert_eq!(relayed, vec![b'x'; length]);
        }
    }
}
