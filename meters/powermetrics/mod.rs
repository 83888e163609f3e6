//! Apple's `powermetrics`, kept running as a child process that prints a sample ten times a second.
//!
//! Nothing here is particular to macOS, so any Unix can run it against a stand-in on `PATH`.

mod parse;
#[cfg(test)]
mod tests;

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use nix::unistd::{Uid, User};

pub use self::parse::powermetrics_recording;
use self::parse::{Parser, Sample};
use crate::source::{METER_TIMEOUT, Report, Source};
use crate::sudo::{self, ReaderProcess};
use crate::{Joules, Options, Unavailable};

/// These flags mean the same in every version of `powermetrics`. Users' sudoers rules list them exactly, so
/// any change here breaks those rules.
const ARGUMENTS: [&str; 8] = ["-s", "cpu_power", "-i", "100", "-f", "plist", "-b", "1"];

/// The longest delay that is assumed between the end of a sample and its arrival here.
const LATENCY: Duration = Duration::from_millis(50);

const NO_CPU_ENERGY: &str = "powermetrics reports no CPU energy (a virtual machine has none to report)";

pub(crate) fn open(options: &Options) -> Result<Powermetrics, Unavailable> {
    let mut command = sudo::as_root(Uid::effective(), "powermetrics", options.sudo);
    command.args(ARGUMENTS);
    Powermetrics::start(command, METER_TIMEOUT)
}

pub(crate) struct Powermetrics {
    reader_process: ReaderProcess,
    samples: Receiver<(Instant, Sample)>,
    timeline: Timeline,
}

impl Powermetrics {
    /// Starts `command`, and waits at most `timeout` for a sample with some energy in it.
    fn start(command: Command, timeout: Duration) -> Result<Self, Unavailable> {
        let unavailable = |error: io::Error| Unavailable::new(error.to_string());
        let (mut reader_process, output) = ReaderProcess::spawn(command).map_err(unavailable)?;
        let (sender, samples) = mpsc::channel();
        thread::Builder::new().spawn(move || forward(output, &sender)).map_err(unavailable)?;

        let deadline = Instant::now() + timeout;
        loop {
            match samples.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok((_, Sample { energy: None, .. })) => return Err(Unavailable::new(NO_CPU_ENERGY)),
                Ok((arrived, sample)) if sample.energy > Some(Joules(0.0)) => {
                    return Ok(Self { reader_process, samples, timeline: Timeline::starting(arrived) });
                }
                Ok(_) if Instant::now() < deadline => {}
                Ok(_) | Err(RecvTimeoutError::Timeout) => {
                    return Err(Unavailable::new(format!(
                        "powermetrics showed no CPU energy within {timeout:?}"
                    )));
                }
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(unavailable(stopped(&mut reader_process))
                        .cure(sudo::CURE)
                        .cure(sudoers_cure()));
                }
            }
        }
    }
}

impl Source for Powermetrics {
    fn read(&mut self, _: Instant) -> io::Result<Vec<Report>> {
        let mut reports = Vec::new();
        loop {
            match self.samples.try_recv() {
                Ok((arrived, sample)) => reports.extend(self.timeline.place(sample, arrived)),
                Err(TryRecvError::Disconnected) if reports.is_empty() => {
                    return Err(stopped(&mut self.reader_process));
                }
                Err(_) => return Ok(reports),
            }
        }
    }

    fn reader_process(&self) -> Option<u32> {
        Some(self.reader_process.id())
    }

    fn describe(&self) -> String {
        format!("powermetrics {}", ARGUMENTS.join(" "))
    }
}

/// Parses `output`, and sends each sample to `samples` with the time of its arrival. Returns when `output`
/// ends or the receiver is dropped.
fn forward(mut output: UnixStream, samples: &Sender<(Instant, Sample)>) {
    let mut parser = Parser::default();
    let mut buffer = vec![0; 1 << 16];
    loop {
        let length = match output.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(length) => length,
        };
        let arrived = Instant::now();
        for sample in parser.feed(&buffer[..length]).into_iter().filter(|sample| !sample.summary) {
            if samples.send((arrived, sample)).is_err() {
                return;
            }
        }
    }
}

/// Works out when each sample began and ended by our clock. A sample states its length exactly, but its time
/// only to the second.
struct Timeline {
    /// Where the last report ended.
    reported: Instant,
    /// The length and energy of the samples since then.
    elapsed: Duration,
    energy: Joules,
}

impl Timeline {
    fn starting(reported: Instant) -> Self {
        Self { reported, elapsed: Duration::ZERO, energy: Joules(0.0) }
    }

    fn place(&mut self, sample: Sample, arrived: Instant) -> Option<Report> {
        let Some(energy) = sample.energy else {
            // Start the next report from now. That leaves a gap between reports, and a gap's energy counts as
            // unknown.
            *self = Self::starting(arrived);
            return None;
        };
        self.elapsed = self.elapsed.saturating_add(sample.elapsed);
        self.energy += energy;
        // The lengths that samples state drift from our clock, so clamp the length: the report must end when
        // the sample arrived, or at most `LATENCY` earlier.
        let waited = arrived - self.reported;
        let length = self.elapsed.clamp(waited.saturating_sub(LATENCY), waited);
        // Merge this sample into the next report in two cases. One is an energy of zero, which means that the
        // counters behind powermetrics have not been updated yet. The other is a sample that arrived in a
        // burst, too soon after the last report to fit even half of its stated length.
        if energy <= Joules(0.0) || length < sample.elapsed / 2 {
            return None;
        }
        let until = self.reported + length;
        let report = Report { from: self.reported, until, energy: self.energy, period: length };
        *self = Self::starting(until);
        Some(report)
    }
}

fn stopped(reader_process: &mut ReaderProcess) -> io::Error {
    io::Error::other(format!("powermetrics stopped: {}", reader_process.last_error_line()))
}

/// Advice on adding a sudoers rule. The rule lists the exact arguments, because other arguments would let
/// powermetrics write any file as root.
fn sudoers_cure() -> String {
    let uid = Uid::effective();
    let user = User::from_uid(uid).ok().flatten().map_or_else(|| format!("#{uid}"), |user| user.name);
    format!(
        "run `sudo visudo -f /etc/sudoers.d/powermetrics` and add \
         `{user} ALL=(root) NOPASSWD: /usr/bin/powermetrics {}`",
        ARGUMENTS.join(" ")
    )
}
