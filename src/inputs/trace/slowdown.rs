//! Judges whether tracing has slowed a program enough to make it miss a time limit.

use std::time::Duration;

/// The tracer logs an [`Event::Calls`](super::Event::Calls) after each series of this many system calls.
pub const CALLS_PER_EVENT: u32 = 5000;

/// Roughly how much time the tracer adds to one system call.
const DELAY_PER_CALL: Duration = Duration::from_micros(10);

/// Every program makes a burst of calls as it starts, so a shorter delay than this is disregarded.
const MIN_DELAY: Duration = Duration::from_millis(500);

/// Whether tracing these `calls` has taken a large share of the `period` in which they were made.
pub fn is_significant(calls: u32, period: Duration) -> bool {
    DELAY_PER_CALL * calls > (period / 4).max(MIN_DELAY)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_delay_counts_if_it_is_both_long_and_a_large_share() {
        assert!(is_significant(60_000, Duration::from_secs(2)));
        assert!(!is_significant(60_000, Duration::from_secs(3)));
        assert!(!is_significant(40_000, Duration::from_millis(500)));
    }
}
