//! What the operating system knows of CPU time. Each system's file provides the same four things:
//!
//! - `ProcessTree`, which reads this process and its descendants, parents before their children, and how
//!   long they have waited for a CPU;
//! - `SystemCpu`, which reads the busy time of all CPUs together;
//! - `process_energy`, for a system that accounts energy to processes;
//! - `CLOCK_WITH_SLEEP`, a clock that keeps running during a suspend, unlike [`Instant`](std::time::Instant).

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;

use std::collections::HashMap;
use std::time::Duration;

pub(crate) use self::system::{ProcessTree, SystemCpu, process_energy};
use crate::Joules;

/// One reading of a process. All its figures count from the process's start.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Process {
    pub id: u32,
    pub parent: u32,
    /// The CPU time of its own threads.
    pub cpu: Duration,
    /// The CPU time of the children that it has reaped, including the descendants that those children reaped.
    pub reaped_cpu: Duration,
    /// The energy of its own threads, where the system knows it.
    pub energy: Option<Joules>,
}

/// How long threads have run, and how long they have been ready to run without getting a CPU.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Scheduling {
    pub running: Duration,
    pub waiting: Duration,
}

/// Turns the totals of a changing set of threads or processes into their increase.
#[derive(Default)]
struct SchedulingTotals(HashMap<u32, Scheduling>);

impl SchedulingTotals {
    fn advance(&mut self, totals: impl Iterator<Item = (u32, Scheduling)>) -> Scheduling {
        let before = std::mem::replace(&mut self.0, totals.collect());
        self.0.iter().fold(Scheduling::default(), |sum, (id, now)| {
            let then = before.get(id).copied().unwrap_or_default();
            Scheduling {
                running: sum.running + now.running.saturating_sub(then.running),
                waiting: sum.waiting + now.waiting.saturating_sub(then.waiting),
            }
        })
    }
}

/// The time since boot, suspends included.
pub(crate) fn uptime() -> Duration {
    system::CLOCK_WITH_SLEEP.now().map(Duration::from).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_family_holds_grandchildren_after_their_parents_but_not_an_excluded_branch() {
        let mut process_tree = ProcessTree::without(None);
        process_tree.read();
        let script = "sh -c 'echo $$; read -r _'; exit";
        let mut child = Command::new("sh")
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let branch = [std::process::id(), child.id(), line.parse().unwrap()];
        let found = |process_tree: &mut ProcessTree| -> Vec<_> {
            process_tree.read().iter().map(|process| process.id).filter(|id| branch.contains(id)).collect()
        };

        assert_eq!(found(&mut process_tree), branch);
        assert_eq!(found(&mut ProcessTree::without(Some(child.id()))), branch[..1]);
        child.wait().unwrap();
        assert_eq!(found(&mut process_tree), branch[..1]);
    }
}
