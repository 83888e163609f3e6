//! Estimates how much longer our work has taken because other programs held the CPUs. Idle power for that time is
//! not ours: the same work would have been done by then on a quiet machine.

use std::num::NonZero;
use std::thread;
use std::time::Duration;

use crate::os::Scheduling;
use crate::units::fraction;

/// The scheduler's figures are read at most this often, since a JVM has dozens of threads to read.
const STEP: Duration = Duration::from_millis(100);
/// A reading with less running time than this is mostly noise.
const MIN_RUNNING: Duration = Duration::from_millis(2);

pub(crate) struct Waiting {
    cpus: f64,
    /// For how long our threads have lately been ready to run, for each second that they ran.
    stretch: f64,
    since_reading: Duration,
}

impl Default for Waiting {
    fn default() -> Self {
        Self::with_cpus(thread::available_parallelism().map_or(1, NonZero::get))
    }
}

impl Waiting {
    fn with_cpus(cpus: usize) -> Self {
        Self { cpus: cpus as f64, stretch: 1.0, since_reading: STEP }
    }

    /// The time lost in an interval of length `wall`, in which our processes used `cpu` and other programs were
    /// busy. `read` gives the scheduler's figures since it was last called.
    pub fn lost(&mut self, wall: Duration, cpu: Duration, read: impl FnOnce() -> Scheduling) -> Duration {
        self.since_reading += wall;
        if self.since_reading >= STEP {
            self.since_reading = Duration::ZERO;
            let Scheduling { running, waiting } = read();
            if running >= MIN_RUNNING {
                self.stretch = (running + waiting).div_duration_f64(running);
            }
        }
        // On a quiet machine, the time in which no thread was ready would be the same. In the rest, the threads that
        // were ready would each have had a CPU, as far as there are enough.
        let ready_threads = fraction(cpu, wall).unwrap_or(0.0) * self.stretch;
        let asleep = wall.mul_f64(1.0 - ready_threads.min(1.0));
        wall.saturating_sub(asleep + cpu.div_f64(ready_threads.clamp(1.0, self.cpus)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::ms;

    #[test]
    fn only_time_spent_waiting_for_other_programs_is_lost() {
        // Wall time, CPU time, time spent waiting for a CPU, and the time lost; all on two CPUs.
        for (case, wall, cpu, waiting, lost) in [
            ("one thread that gets a fifth of a CPU", 1000, 200, 800, 800),
            ("the same, asleep for half of the time", 1000, 100, 400, 400),
            ("two such threads", 1000, 400, 1600, 800),
            ("eight threads that wait only for each other", 1000, 2000, 6000, 0),
            ("a thread that finds a free CPU", 1000, 1000, 0, 0),
            ("a sleep", 1000, 0, 0, 0),
        ] {
            let scheduling = || Scheduling { running: ms(cpu), waiting: ms(waiting) };
            let found = Waiting::with_cpus(2).lost(ms(wall), ms(cpu), scheduling);
            assert!(found.abs_diff(ms(lost)) < ms(1), "{case}: {found:?}");
        }
    }
}
