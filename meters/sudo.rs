//! Runs a meter's reader as root, so that nothing else has to run as root.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, Uid};

pub(crate) const CURE: &str =
    "pass `--sudo`: it asks for your password once, and only the meter's reader runs as root";

/// How long a reader process gets to exit before we stop waiting for it.
const GRACE: Duration = Duration::from_secs(1);

/// Lets `sudo` ask for the password on the terminal, so that a meter opened soon after can start its reader.
///
/// Nothing else in this library prompts. If the user is already root, this function does nothing.
///
/// # Errors
///
/// If `sudo` cannot be run, or refuses.
pub fn ask_for_password() -> io::Result<()> {
    if Uid::effective().is_root() {
        return Ok(());
    }
    let mut command = Command::new("sudo");
    let status = command.arg("-v").status().map_err(|error| cannot_run(&command, &error))?;
    if status.success() {
        Ok(())
    } else {
        Err(io::Error::new(io::ErrorKind::PermissionDenied, format!("`sudo -v` failed ({status})")))
    }
}

/// A command that runs `program` as root, through `sudo` unless `user` is root. If `sudo` needs a password,
/// the command fails rather than prompting.
///
/// A password that was typed a few minutes ago counts only if the user `has_asked` for sudo. Otherwise the meter would
/// change whenever sudo forgets it, and profiles from different meters do not mix.
pub(crate) fn as_root(user: Uid, program: &str, has_asked: bool) -> Command {
    if user.is_root() {
        return Command::new(program);
    }
    let mut command = Command::new("sudo");
    command.arg("-n").args((!has_asked).then_some("-k")).arg(program);
    command
}

fn cannot_run(command: &Command, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot run {}: {error}", command.get_program().display()))
}

/// A child process that reads a meter, and is stopped when dropped.
pub(crate) struct ReaderProcess {
    child: Child,
    /// Connected to the child's standard input and output. It is a socket because, unlike a pipe, a socket
    /// can time out, and can be shut down while another thread is blocked reading it.
    socket: UnixStream,
    /// The child's standard error. It is a file because an unread pipe would fill with warnings and block the
    /// process.
    stderr: File,
}

impl ReaderProcess {
    /// Starts `command`, and returns the other end of its standard input and output.
    pub fn spawn(mut command: Command) -> io::Result<(Self, UnixStream)> {
        let (socket, theirs) = UnixStream::pair()?;
        let ours = socket.try_clone()?;
        let stderr = tempfile::tempfile()?;
        command
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs))
            .stderr(stderr.try_clone()?);
        // Give the child its own process group, so that it survives Ctrl-C and can still deliver the last
        // reading.
        let child = command.process_group(0).spawn().map_err(|error| cannot_run(&command, &error))?;
        Ok((Self { child, socket, stderr }, ours))
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// The last line that the process wrote to its standard error, to explain why it stopped.
    pub fn last_error_line(&mut self) -> String {
        let mut bytes = Vec::new();
        // Ignore a failure to read: this text only adds detail to another error, which must still be
        // reported.
        let _ = self.stderr.rewind().and_then(|()| self.stderr.read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).trim().lines().last().unwrap_or("it gave no reason").to_owned()
    }
}

impl Drop for ReaderProcess {
    fn drop(&mut self) {
        // Both shut the socket and send a signal. We may not be allowed to signal a process that runs as
        // root, but the closed socket ends that process at its next read or write.
        let _ = self.socket.shutdown(Shutdown::Both);
        let _ = killpg(Pid::from_raw(self.id().cast_signed()), Signal::SIGTERM);
        let deadline = Instant::now() + GRACE;
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sudo_is_never_allowed_to_prompt_and_root_does_without_it() {
        let words = |user, has_asked| {
            let command = as_root(Uid::from_raw(user), "powermetrics", has_asked);
            [command.get_program()]
                .into_iter()
                .chain(command.get_args())
                .map(ToOwned::to_owned)
                .collect::<Vec<_>>()
        };
        assert_eq!(words(501, true), ["sudo", "-n", "powermetrics"]);
        assert_eq!(words(501, false), ["sudo", "-n", "-k", "powermetrics"]);
        assert_eq!(words(0, false), ["powermetrics"]);
    }
}
