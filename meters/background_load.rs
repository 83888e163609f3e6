//! Estimates the CPU time of other programs, so that their energy is not charged to ours.
//!
//! That estimate is the machine's busy time minus our processes' CPU time. The first is sampled at scheduler
//! ticks while the second is exact, so over a few milliseconds their difference is pure noise. The difference
//! is taken over about the last second instead, and counts only if it exceeds what noise and a quiet
//! machine's daemons would give.

use std::collections::VecDeque;
use std::time::Duration;

use crate::units::fraction;

/// The machine's busy time is read at most this often.
const STEP: Duration = Duration::from_millis(200);
const REMEMBERED_STEPS: usize = 4;

/// Other programs count only if their CPU time exceeds what a quiet machine shows. That is the sum of three
/// parts, and this is the first: a few scheduler ticks of noise.
const QUIET_TICKS: Duration = Duration::from_millis(30);
/// The second part: a tenth of a CPU, for daemons.
const QUIET_LOAD: f64 = 0.1;
/// The third part: work that the kernel does for our processes, as a share of their CPU time.
const QUIET_SHARE_OF_OURS: f64 = 0.05;

#[derive(Default)]
pub(crate) struct BackgroundLoad {
    steps: VecDeque<Step>,
    current: Step,
    /// The number of CPUs that other programs keep busy.
    load: f64,
}

#[derive(Clone, Copy, Default)]
struct Step {
    wall: Duration,
    ours: Duration,
    machine: Duration,
}

impl BackgroundLoad {
    /// Estimates other programs' CPU time in an interval of length `wall`, in which our processes used
    /// `ours`.
    ///
    /// `machine` gives the machine's busy time since it last returned a figure. It is not called until a
    /// `STEP` has passed since that figure.
    pub fn cpu(
        &mut self,
        wall: Duration,
        ours: Duration,
        machine: impl FnOnce() -> Option<Duration>,
    ) -> Duration {
        self.current.wall += wall;
        self.current.ours += ours;
        if self.current.wall >= STEP
            && let Some(machine) = machine()
        {
            self.steps.push_front(Step { machine, ..std::mem::take(&mut self.current) });
            self.steps.truncate(REMEMBERED_STEPS);
            self.load = self.recent_load();
        }
        wall.mul_f64(self.load)
    }

    fn recent_load(&self) -> f64 {
        let sum = |part: fn(&Step) -> Duration| self.steps.iter().map(part).sum::<Duration>();
        let (wall, ours) = (sum(|step| step.wall), sum(|step| step.ours));
        let theirs = sum(|step| step.machine).saturating_sub(ours);
        let quiet = QUIET_TICKS + wall.mul_f64(QUIET_LOAD) + ours.mul_f64(QUIET_SHARE_OF_OURS);
        fraction(theirs, wall).filter(|_| theirs > quiet).unwrap_or(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::ms;

    #[test]
    fn tick_noise_on_a_quiet_machine_is_no_load_even_in_short_windows() {
        let mut background_load = BackgroundLoad::default();
        let mut busy = [230, 170, 240, 200, 220].into_iter().map(ms);
        assert!((0..200).all(|_| background_load.cpu(ms(5), ms(5), || busy.next()).is_zero()));
        assert_eq!(busy.next(), None);
    }

    #[test]
    fn a_busy_neighbour_is_spread_over_short_windows_and_forgotten_when_it_stops() {
        let mut background_load = BackgroundLoad::default();
        assert_eq!(background_load.cpu(ms(250), ms(250), || Some(ms(750))), ms(500));
        assert_eq!(background_load.cpu(ms(5), ms(5), || None), ms(10));
        let later = (0..4).map(|_| background_load.cpu(ms(250), ms(250), || Some(ms(250))));
        assert_eq!(later.last(), Some(Duration::ZERO));
    }
}
