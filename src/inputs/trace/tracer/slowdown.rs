//! Notices when calls come so fast that tracing slows the program down noticeably.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The tracer adds roughly 10 µs to a call, and so half a second to this many.
const CALLS: usize = 50_000;

/// If `CALLS` calls come within this time, tracing has taken at least a quarter of it.
const PERIOD: Duration = Duration::from_secs(2);

/// Looks at the latest calls, and not at the program's whole life. A resident Maven is idle for most of its life,
/// and is still running when its trace is read.
#[derive(Default)]
pub struct SlowdownDetector {
    /// When each of the latest calls was made, oldest first.
    times: VecDeque<Instant>,
}

impl SlowdownDetector {
    /// Counts a call that was made at `now`. Returns whether the program is being slowed down.
    pub fn count_call(&mut self, now: Instant) -> bool {
        self.times.push_back(now);
        self.times.len() == CALLS && self.times.pop_front().is_some_and(|oldest| now - oldest < PERIOD)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a slowdown is noticed in these series of calls, each given as a count and the microseconds between two.
    fn is_noticed(series: &[(usize, u64)]) -> bool {
        let (mut detector, mut now) = (SlowdownDetector::default(), Instant::now());
        series.iter().flat_map(|&(count, gap)| std::iter::repeat_n(gap, count)).any(|gap| {
            now += Duration::from_micros(gap);
            detector.count_call(now)
        })
    }

    #[test]
    fn many_quick_calls_are_noticed_even_after_an_idle_hour() {
        assert!(is_noticed(&[(1000, 3_600_000), (CALLS, 30)]));
    }

    #[test]
    fn a_few_quick_calls_or_many_slow_ones_are_not() {
        assert!(!is_noticed(&[(CALLS - 1, 10)]));
        assert!(!is_noticed(&[(4 * CALLS, 50)]));
    }
}
