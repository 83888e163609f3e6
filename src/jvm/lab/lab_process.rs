//! A JVM in which `RequestLoop.java` replies to requests on the standard streams. The JVM is killed when its
//! `LabProcess` is dropped.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::protocol::{Reply, Request};
use crate::platform::interrupt;
use crate::platform::process::{self, POLL_INTERVAL};

/// The timeout for requests that run none of the project's code.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_mins(2);

const MAX_LINE_BYTES: u64 = 64 << 20;

/// Why a request got no usable reply. The JVM must not be used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoReply {
    #[error("the JVM did not answer in time")]
    TimedOut,
    #[error("the JVM has exited")]
    Exited,
}

pub struct LabProcess {
    child: Child,
    replies: Receiver<Reply>,
}

impl LabProcess {
    pub fn start(command: &mut Command) -> Result<Self> {
        // Give the JVM its own process group, so that any process that a variant starts can be killed with the
        // JVM.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = process::spawn(command)?;
        let mut output = BufReader::new(child.stdout.take().context("no pipe")?);
        let (sender, replies) = mpsc::channel();
        thread::spawn(move || {
            let mut line = Vec::new();
            while output
                .by_ref()
                .take(MAX_LINE_BYTES)
                .read_until(b'\n', &mut line)
                .is_ok_and(|length| length > 0)
            {
                if let Some(reply) = Reply::decode(&line) {
                    let _ = sender.send(reply);
                }
                line.clear();
            }
        });
        Ok(Self { child, replies })
    }

    /// Sends a request and waits for its reply. An interrupt, such as Ctrl-C, ends the wait with `Exited`.
    pub fn request(&mut self, request: &Request<'_>, timeout: Duration) -> Result<Reply, NoReply> {
        let input = self.child.stdin.as_mut().ok_or(NoReply::Exited)?;
        input.write_all(request.encode().as_bytes()).map_err(|_| NoReply::Exited)?;
        let start = Instant::now();
        while interrupt::signal().is_none() {
            match self.replies.recv_timeout(POLL_INTERVAL) {
                Ok(reply) => return Ok(reply),
                Err(RecvTimeoutError::Timeout) if start.elapsed() < timeout => {}
                Err(RecvTimeoutError::Timeout) => return Err(NoReply::TimedOut),
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        Err(NoReply::Exited)
    }
}

impl Drop for LabProcess {
    fn drop(&mut self) {
        process::stop_group(self.child.id());
        let _ = self.child.wait();
    }
}
