//! Turns a cumulative energy counter into reports, and learns how often the counter is updated. Both RAPL
//! meters use it. Wraparound is already corrected when a count gets here: `powercap` does that itself, and
//! for `perf` the kernel does.
//!
//! RAPL updates every millisecond, so a reading is practically current. A counter that a host feeds to a
//! virtual machine may stand still for seconds and then jump. Such a counter is polled often enough to see
//! when it jumps, so that the energy goes to the time in which it was used.

use std::time::{Duration, Instant};
use std::{io, thread};

use crate::source::{Report, Source};
use crate::{Joules, Unavailable, Watts};

/// How long to wait for a counter to advance, before deciding that it does not work.
pub(crate) const LIVENESS_TIMEOUT: Duration = Duration::from_millis(300);
/// The shortest pause between polls. A counter that updates faster than this needs no extra polling.
const FASTEST_POLL: Duration = Duration::from_millis(2);
const POLLS_PER_PERIOD: u32 = 8;
/// The update period is estimated from this many of the latest updates.
const REMEMBERED_UPDATES: usize = 8;

/// Hardware that counts energy.
pub(crate) trait EnergyRegister: Send {
    /// The energy counted since the last call, corrected for wraparound. Zero if the counter has not been
    /// updated.
    fn increase(&mut self, now: Instant) -> io::Result<Joules>;

    /// See [`Source::reader_process`].
    fn reader_process(&self) -> Option<u32> {
        None
    }

    /// See [`Source::power_limit`].
    fn power_limit(&self) -> Option<Watts> {
        None
    }

    /// See [`Source::describe`].
    fn describe(&self) -> String;
}

pub(crate) struct Counter<R> {
    register: R,
    /// When the register was last seen to advance; `None` after an error.
    advanced_at: Option<Instant>,
    /// How long the register was seen to stand still after each of its latest updates, newest first.
    pauses: [Duration; REMEMBERED_UPDATES],
}

impl<R: EnergyRegister> Counter<R> {
    /// Waits for the register to advance, and fails if it does not: a driver may list a counter that never
    /// advances.
    pub fn open(mut register: R) -> Result<Self, Unavailable> {
        let deadline = Instant::now() + LIVENESS_TIMEOUT;
        loop {
            let now = Instant::now();
            if register.increase(now).map_err(|error| Unavailable::new(error.to_string()))? > Joules(0.0) {
                return Ok(Self::new(register, now));
            }
            if now > deadline {
                return Err(Unavailable::new(format!("the counter stands still ({})", register.describe())));
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    fn new(register: R, now: Instant) -> Self {
        // Start by assuming a slow counter, which needs polling. If the counter is fast, the first few polls
        // overwrite these assumed pauses.
        let mut pauses = [FASTEST_POLL; REMEMBERED_UPDATES];
        pauses[0] = Duration::ZERO;
        Self { register, advanced_at: Some(now), pauses }
    }

    fn period(&self) -> Duration {
        self.pauses.into_iter().max().unwrap_or_default()
    }
}

impl<R: EnergyRegister> Source for Counter<R> {
    fn read(&mut self, now: Instant) -> io::Result<Vec<Report>> {
        let energy = self.register.increase(now).inspect_err(|_| self.advanced_at = None)?;
        let Some(from) = self.advanced_at else {
            // This increase began at an unknown time, so it serves only as a new baseline.
            self.advanced_at = Some(now);
            return Ok(Vec::new());
        };
        if energy <= Joules(0.0) {
            self.pauses[0] = now - from;
            return Ok(Vec::new());
        }
        let report = Report { from, until: now, energy, period: self.period() };
        self.advanced_at = Some(now);
        self.pauses.rotate_right(1);
        self.pauses[0] = Duration::ZERO;
        Ok(vec![report])
    }

    fn poll_within(&self) -> Option<Duration> {
        let period = self.period();
        (period >= FASTEST_POLL).then(|| (period / POLLS_PER_PERIOD).max(FASTEST_POLL))
    }

    fn reader_process(&self) -> Option<u32> {
        self.register.reader_process()
    }

    fn power_limit(&self) -> Option<Watts> {
        self.register.power_limit()
    }

    fn describe(&self) -> String {
        self.register.describe()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::ms;

    /// Gives whatever it was last told to; `None` is an error.
    impl EnergyRegister for Option<Joules> {
        fn increase(&mut self, _: Instant) -> io::Result<Joules> {
            self.ok_or_else(|| io::Error::other("gone"))
        }

        fn describe(&self) -> String {
            String::new()
        }
    }

    fn read(counter: &mut Counter<Option<Joules>>, now: Instant, joules: f64) -> Vec<Report> {
        counter.register = Some(Joules(joules));
        counter.read(now).unwrap()
    }

    #[test]
    fn a_counter_that_always_moves_is_taken_as_current_and_left_alone() {
        let start = Instant::now();
        let mut counter = Counter::new(None, start);
        for poll in 1..=8 {
            read(&mut counter, start + ms(poll), 0.1);
        }
        assert_eq!(read(&mut counter, start + ms(250), 5.0)[0].period, Duration::ZERO);
        assert_eq!(counter.poll_within(), None);
    }

    #[test]
    fn the_period_of_a_slow_counter_is_learned_and_its_jumps_are_watched_for() {
        let start = Instant::now();
        let mut counter = Counter::new(None, start);
        assert_eq!(read(&mut counter, start + ms(2000), 0.0), []);
        let jump = Report { from: start, until: start + ms(2100), energy: Joules(42.0), period: ms(2000) };
        assert_eq!(read(&mut counter, jump.until, 42.0), [jump]);
        assert_eq!(counter.poll_within(), Some(ms(250)));
    }

    #[test]
    fn after_an_error_the_next_reading_is_only_a_baseline() {
        let start = Instant::now();
        let mut counter = Counter::new(None, start);
        assert!(counter.read(start + ms(10)).is_err());
        assert_eq!(read(&mut counter, start + ms(20), 900.0), []);
        assert_eq!(read(&mut counter, start + ms(30), 1.0)[0].from, start + ms(20));
    }
}
