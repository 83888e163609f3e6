//! Our end of `Talk.java`: a JVM that answers questions, and is killed when it is dropped.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::platform::interrupt;
use crate::platform::process::{self, TICK};

/// For what runs none of the project's code.
pub const AMPLE: Duration = Duration::from_mins(2);

const LONGEST_LINE: u64 = 64 << 20;

/// Why there was no answer. The JVM is of no more use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Silence {
    #[error("the JVM did not answer in time")]
    TimedOut,
    #[error("the JVM has exited")]
    Exited,
}

pub struct Helper {
    child: Child,
    answers: Receiver<String>,
}

impl Helper {
    pub fn start(command: &mut Command) -> Result<Self> {
        // In a group of its own, so that what a variant starts is killed with it.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = process::spawn(command)?;
        let mut output = BufReader::new(child.stdout.take().context("no pipe")?);
        let (sender, answers) = mpsc::channel();
        thread::spawn(move || {
            let mut line = Vec::new();
            while output
                .by_ref()
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line)
                .is_ok_and(|length| length > 0)
            {
                if let Some(answer) = line.strip_prefix(b"greentest\t").and_then(|it| it.strip_suffix(b"\n"))
                {
                    let _ = sender.send(String::from_utf8_lossy(answer).into_owned());
                }
                line.clear();
            }
        });
        Ok(Self { child, answers })
    }

    pub fn ask(&mut self, question: &[&str], patience: Duration) -> Result<Vec<String>, Silence> {
        let input = self.child.stdin.as_mut().ok_or(Silence::Exited)?;
        input.write_all((question.join("\t") + "\n").as_bytes()).map_err(|_| Silence::Exited)?;
        let start = Instant::now();
        while interrupt::signal().is_none() {
            match self.answers.recv_timeout(TICK) {
                Ok(answer) => return Ok(answer.split('\t').map(str::to_owned).collect()),
                Err(RecvTimeoutError::Timeout) if start.elapsed() < patience => {}
                Err(RecvTimeoutError::Timeout) => return Err(Silence::TimedOut),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        Err(Silence::Exited)
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        process::stop_group(self.child.id());
        let _ = self.child.wait();
    }
}
