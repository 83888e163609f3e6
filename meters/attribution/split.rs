//! The arithmetic of attribution: dividing a slice of time among spans, and a report's energy among slices.

use std::time::Duration;

use crate::cpu_tracker::CpuUse;
use crate::units::fraction;
use crate::{Joules, Watts};

/// A stretch of time, and the CPU time within it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Times {
    pub wall: Duration,
    pub ours: Duration,
    /// Other programs' CPU time, if the meter sees their energy.
    pub theirs: Duration,
    /// The part of `wall` that our processes lost to other programs.
    pub waiting: Duration,
    /// The system's own figure for our processes' energy, or zero if it has none.
    pub process_energy: Joules,
}

impl Times {
    pub fn busy(self) -> Duration {
        self.ours + self.theirs
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            wall: self.wall + other.wall,
            ours: self.ours + other.ours,
            theirs: self.theirs + other.theirs,
            waiting: self.waiting + other.waiting,
            process_energy: self.process_energy + other.process_energy,
        }
    }

    /// Removes and returns the first `wall` of this stretch, assuming an even load.
    pub fn split_off(&mut self, wall: Duration) -> Self {
        let part = fraction(wall, self.wall).unwrap_or(1.0);
        let take = |whole: &mut Duration| {
            let taken = whole.mul_f64(part).min(*whole);
            *whole = whole.saturating_sub(taken);
            taken
        };
        self.wall = self.wall.saturating_sub(wall);
        let process_energy = self.process_energy * part;
        self.process_energy = self.process_energy - process_energy;
        let [ours, theirs, waiting] = [&mut self.ours, &mut self.theirs, &mut self.waiting].map(take);
        Self { wall, ours, theirs, waiting, process_energy }
    }
}

/// Energy, with and without other programs' share.
#[derive(Clone, Copy, Debug)]
pub(super) struct Energy {
    pub ours: Joules,
    pub metered: Joules,
}

/// The part of `energy`, used during `whole`, that belongs to `part`.
///
/// Idle power is drawn no matter which program runs, so it is divided by wall time. Energy above idle is divided
/// between us and other programs by the system's figure for our processes. If there is none, it is divided by CPU
/// time, which prices a slow, efficient core like a fast one.
pub(super) fn energy_of(part: Times, whole: Times, energy: Joules, idle: Watts) -> Energy {
    let by_wall = |time: Duration| fraction(time, whole.wall).unwrap_or(0.0);
    let above_idle = Joules((energy - idle * whole.wall).0.max(0.0));
    let (ours, theirs) = match fraction(part.theirs, whole.theirs) {
        Some(their_share) if whole.process_energy.0 > 0.0 => {
            let all_ours = Joules(whole.process_energy.0.min(above_idle.0));
            (
                all_ours * (part.process_energy.0 / whole.process_energy.0),
                (above_idle - all_ours) * their_share,
            )
        }
        _ => (
            above_idle * fraction(part.ours, whole.busy()).unwrap_or(by_wall(part.wall)),
            above_idle * fraction(part.theirs, whole.busy()).unwrap_or(0.0),
        ),
    };
    let idle_energy = |time: Duration| (energy - above_idle) * by_wall(time);
    Energy {
        ours: idle_energy(part.wall.saturating_sub(part.waiting)) + ours,
        metered: idle_energy(part.wall) + ours + theirs,
    }
}

/// The share of each open span, given the process, if any, that each span was begun with. The shares add up
/// to one.
///
/// A process's CPU time counts for the span that names it, or else for the span that names its nearest
/// ancestor. Spans that name no process take the CPU time that is left.
pub(super) fn shares(span_processes: &[Option<u32>], work: &[CpuUse]) -> Vec<f64> {
    let mut weights = vec![0.0; span_processes.len()];
    for work in work {
        let owner = work.ancestry.iter().copied().find(|&id| span_processes.contains(&Some(id)));
        let claimants = span_processes.iter().filter(|&&process| process == owner).count();
        for (weight, _) in weights.iter_mut().zip(span_processes).filter(|&(_, &process)| process == owner) {
            *weight += work.cpu.as_secs_f64() / claimants as f64;
        }
    }
    let total: f64 = weights.iter().sum();
    let equal = 1.0 / span_processes.len() as f64;
    weights.into_iter().map(|weight| if total > 0.0 { weight / total } else { equal }).collect()
}
