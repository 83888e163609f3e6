//! Starts test processes, and reports each line that they print and then their exit. Ends a process that
//! times out. The Cargo and command adapters run their tests through this.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, poll};

use super::build_output::BuildOutput;
use super::{AdapterEvent, Scheduler};
use crate::platform::interrupt;
use crate::platform::process::{self, POLL_INTERVAL};
use crate::platform::stopwatch::Stopwatch;

/// greentest writes this into a process's output pipe once the process has exited, so the marker follows
/// everything that the process printed. greentest cannot wait for the pipe to close instead: a child that a test
/// left running may hold the pipe open for ever.
const EXIT_MARKER: &[u8] = b"\0greentest: exited\n";

/// A longer line is reported in pieces.
const MAX_LINE_BYTES: u64 = 64 * 1024;

/// If the pipe is still open this long after the exit, the test is taken to have left a process running.
const LEAK_MILLISECONDS: u16 = 200;

/// How much of a process's last output is kept, to show if it fails.
const TAIL_BYTES: usize = 16 * 1024;

pub enum ProcessEvent {
    Line(String),
    /// The process has been ended because its timer passed this timeout. `Exited` follows, with any status.
    TimedOut(Duration),
    /// `left_child_running` means that the process has left a child running that still holds its output pipe.
    Exited {
        status: ExitStatus,
        left_child_running: bool,
    },
}

/// The running test processes, known by their process ids.
pub struct ProcessMonitor {
    /// Each process's timer, or `None` while the timeout does not apply to the process.
    running: HashMap<u32, Option<Stopwatch>>,
    pub timeout: Option<Duration>,
    last_poll: Instant,
    sender: SyncSender<(u32, ProcessEvent)>,
    events: Receiver<(u32, ProcessEvent)>,
    log: Box<dyn Write>,
}

impl ProcessMonitor {
    /// All that the processes print is added to `output`.
    pub fn new(output: &BuildOutput, timeout: Option<Duration>) -> Result<Self> {
        let log: Box<dyn Write> = match output {
            BuildOutput::Log(path) => {
                Box::new(BufWriter::new(File::options().create(true).append(true).open(path)?))
            }
            BuildOutput::Shown { json: true } => Box::new(io::stderr()),
            BuildOutput::Shown { json: false } => Box::new(io::stdout()),
        };
        let (sender, events) = mpsc::sync_channel(64);
        Ok(Self { running: HashMap::new(), timeout, last_poll: Instant::now(), sender, events, log })
    }

    /// Starts a process and its timer.
    pub fn start(&mut self, mut command: Command) -> Result<u32> {
        let (reader, mut writer) = io::pipe()?;
        let mut child = process::spawn(command.stdout(writer.try_clone()?).stderr(writer.try_clone()?))?;
        drop(command);
        let (id, sender) = (child.id(), self.sender.clone());
        self.set_timer(id, Some(Stopwatch::start()));
        let waiter = thread::spawn(move || {
            child.wait().and_then(|status| writer.write_all(EXIT_MARKER).map(|()| status))
        });
        thread::spawn(move || {
            let mut reader = BufReader::new(reader);
            read_lines_until_exit(&mut reader, |line| {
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
            let _ = sender.send((id, ProcessEvent::Exited { status, left_child_running: !is_closed }));
            // Keep reading, so that a leaked child goes on as it would under the plain command, and does not die of
            // SIGPIPE.
            let _ = io::copy(&mut reader, &mut io::sink());
        });
        Ok(id)
    }

    pub fn set_timer(&mut self, id: u32, timer: Option<Stopwatch>) {
        self.running.insert(id, timer);
    }

    /// Waits for the next event, and returns it with the id of its process. After Ctrl-C, stops the processes and
    /// returns `None`.
    pub fn next(&mut self, scheduler: &mut dyn Scheduler) -> Option<(u32, ProcessEvent)> {
        loop {
            // Go by the clock and not by silence, since a test that hangs may print all the time.
            if self.last_poll.elapsed() >= POLL_INTERVAL {
                self.last_poll = Instant::now();
                scheduler.handle(AdapterEvent::Waiting);
                if let Some(event) = self.stop_timed_out_process() {
                    return Some(event);
                }
            }
            let event = self.events.recv_timeout(POLL_INTERVAL);
            if interrupt::signal().is_some() {
                process::stop(&self.running.keys().copied().collect::<Vec<_>>());
                return None;
            }
            match &event {
                // Ignore a failed write to the log, since that is no reason to stop the tests.
                Ok((_, ProcessEvent::Line(line))) => drop(self.log.write_all(line.as_bytes())),
                Ok((id, _)) => drop(self.running.remove(id)),
                Err(_) => continue,
            }
            return event.ok();
        }
    }

    fn stop_timed_out_process(&mut self) -> Option<(u32, ProcessEvent)> {
        let timeout = self.timeout?;
        let (&id, timer) =
            self.running.iter_mut().find(|(_, timer)| timer.is_some_and(|it| it.elapsed() > timeout))?;
        *timer = None;
        process::stop_tree(id);
        Some((id, ProcessEvent::TimedOut(timeout)))
    }
}

/// Calls `on_line` with each line up to [`EXIT_MARKER`].
fn read_lines_until_exit(reader: &mut impl BufRead, mut on_line: impl FnMut(&[u8])) {
    let mut line = Vec::new();
    while reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|read| read > 0) {
        if let Some(rest) = line.strip_suffix(EXIT_MARKER) {
            return [rest].into_iter().filter(|rest| !rest.is_empty()).for_each(on_line);
        }
        // If this is only a piece of a long line, hold its last bytes back for the next read, since they may be
        // the start of the marker.
        let ready_bytes =
            if line.ends_with(b"\n") { line.len() } else { line.len().saturating_sub(EXIT_MARKER.len()) };
        on_line(line.drain(..ready_bytes).as_slice());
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
        let longest = usize::try_from(MAX_LINE_BYTES).unwrap();
        for length in [0, 5].into_iter().chain(longest - 25..longest + 2) {
            let stream = [&vec![b'x'; length], EXIT_MARKER, b"from a leaked child\n"].concat();
            let mut relayed = Vec::new();
            read_lines_until_exit(&mut stream.as_slice(), |line| relayed.extend_from_slice(line));
            assert_eq!(relayed, vec![b'x'; length]);
        }
    }
}
