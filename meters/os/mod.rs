//! What the operating system knows of CPU time. Each system's file provides the same four things:
//!
//! - `Family`, which reads this process and its descendants, parents before their children;
//! - `Machine`, which reads the busy time of all CPUs together;
//! - `process_energy`, for a system that accounts energy to processes;
//! - `CLOCK_WITH_SLEEP`, a clock that runs on during a suspend, as [`Instant`](std::time::Instant) does not.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::time::Duration;

pub(crate) use self::system::{Family, Machine, process_energy};
use crate::Joules;

/// One reading of a process. All its figures count from the process's start.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Process {
    pub id: u32,
    pub parent: u32,
    /// The CPU time of its own threads.
    pub cpu: Duration,
    /// The CPU time of the children that it has reaped, and of theirs.
    pub reaped_cpu: Duration,
    /// The energy of its own threads, where the system knows it.
    pub energy: Option<Joules>,
}

/// The time since boot, suspends included.
pub(crate) fn uptime() -> Duration {
    system::CLOCK_WITH_SLEEP.now().map(Duration::from).unwrap_or_default()
}
