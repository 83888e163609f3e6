//! Starts a build tool's processes, and ends them on Ctrl-C or a timeout.
//!
//! Children stay in greentest's process group, as they would under the plain command. In a separate group, a test
//! that uses the terminal would be suspended by the kernel and never resumed.

use std::collections::HashSet;
use std::io::{self};
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{self, Pid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use crate::domain::exit::{Exit, UsageError};
use crate::platform::interrupt;

/// How often a waiting adapter checks for Ctrl-C and reports that it is waiting. The start and end of a unit are
/// handled at once, and never wait for this interval.
pub const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// How long children get to tidy up after SIGTERM.
const GRACE_PERIOD: Duration = Duration::from_secs(10);

/// Starts a command. The error says what to do about a program that is missing or not executable.
pub fn spawn(command: &mut Command) -> Result<Child, UsageError> {
    command.spawn().map_err(|error| {
        let advice = match error.kind() {
            io::ErrorKind::NotFound => "; install it, or put it on PATH",
            io::ErrorKind::PermissionDenied => "; make it executable with `chmod +x`",
            _ => "",
        };
        UsageError(format!("cannot start `{}`: {error}{advice}", command.get_program().display()))
    })
}

/// Runs a command to its end, or until Ctrl-C, calling `waiting` now and then.
pub fn run(command: &mut Command, mut waiting: impl FnMut()) -> Result<Exit> {
    let mut child = spawn(command)?;
    let id = child.id();
    let (sender, ended) = std::sync::mpsc::channel();
    thread::spawn(move || sender.send(child.wait()));
    loop {
        let status = ended.recv_timeout(POLL_INTERVAL);
        if let Some(signal) = interrupt::signal() {
            stop(&[id]);
            return Ok(Exit::signalled(signal));
        }
        match status {
            Ok(status) => return Ok(status?.into()),
            Err(_) => waiting(),
        }
    }
}

/// Ends these child processes, all their descendants, and greentest's [`orphans`].
pub fn stop(children: &[u32]) {
    terminate(children, true);
}

/// Ends one process and its descendants, while the rest of the run goes on.
pub fn stop_tree(root: u32) {
    terminate(&[root], false);
}

/// Each process gets SIGTERM, and then SIGKILL after the grace period or a second Ctrl-C.
fn terminate(children: &[u32], includes_orphans: bool) {
    let Ok(mut system) = System::new() else {
        for &child in children {
            send(sysinfo::Pid::from_u32(child), Signal::SIGTERM);
        }
        return;
    };
    let mut targets: HashSet<sysinfo::Pid> = children.iter().copied().map(sysinfo::Pid::from_u32).collect();
    let mut sent_sigterm = HashSet::new();
    let start = Instant::now();
    loop {
        system.refresh_processes_specifics(
            ProcessesToUpdate::All,
            true,
            ProcessRefreshKind::nothing().without_tasks(),
        );
        if includes_orphans {
            targets.extend(orphans(&system));
        }
        while let Some((&child, _)) = system.processes().iter().find(|(id, process)| {
            !targets.contains(id) && process.parent().is_some_and(|parent| targets.contains(&parent))
        }) {
            targets.insert(child);
        }
        targets.retain(|&id| {
            system.process(id).is_some_and(|process| process.status() != ProcessStatus::Zombie)
        });
        if interrupt::is_urgent() || start.elapsed() > GRACE_PERIOD || targets.is_empty() {
            for id in targets {
                send(id, Signal::SIGKILL);
            }
            return;
        }
        targets.iter().filter(|&&id| sent_sigterm.insert(id)).for_each(|&id| send(id, Signal::SIGTERM));
        thread::sleep(Duration::from_millis(20));
    }
}

/// Ends what is left of a process group whose leader has died.
pub fn stop_group(leader: u32) {
    let _ = killpg(Pid::from_raw(leader.cast_signed()), Signal::SIGKILL);
}

/// greentest's descendants whose parent has died. They can be found only if greentest leads its process group. A
/// member of the group counts as an orphan unless its parent is also in the group, or is the shell that started
/// greentest, as for the other commands of a pipeline.
fn orphans(system: &System) -> impl Iterator<Item = sysinfo::Pid> {
    let in_our_group = |id: sysinfo::Pid| unistd::getpgid(Some(to_nix(id))) == Ok(unistd::getpid());
    system.processes().iter().filter_map(move |(&id, process)| {
        let parent = process.parent()?;
        let adopted = !in_our_group(parent) && to_nix(parent) != unistd::getppid();
        (in_our_group(id) && adopted).then_some(id)
    })
}

fn to_nix(id: sysinfo::Pid) -> Pid {
    Pid::from_raw(id.as_u32().cast_signed())
}

fn send(id: sysinfo::Pid, signal: Signal) {
    // Ignore an error, since the process may have ended by itself after it was listed.
    let _ = kill(to_nix(id), signal);
}
