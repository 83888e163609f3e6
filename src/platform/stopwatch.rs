//! Measures how long a test has run, without the time for which the run was suspended, as by Ctrl-Z.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// While tests run, the clock is read several times a second. So a longer gap between two readings means that
/// greentest was suspended, and only this much of the gap counts.
const LONGEST_GAP: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct Stopwatch {
    start: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { start: read_clock() }
    }

    pub fn elapsed(self) -> Duration {
        read_clock().saturating_sub(self.start)
    }
}

/// The time that has counted since this thread's first reading.
fn read_clock() -> Duration {
    thread_local! {
        static LAST_READING: Cell<(Instant, Duration)> = Cell::new((Instant::now(), Duration::ZERO));
    }
    let (then, total) = LAST_READING.get();
    let now = Instant::now();
    let total = total + (now - then).min(LONGEST_GAP);
    LAST_READING.set((now, total));
    total
}
