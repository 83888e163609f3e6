//! What every hardware meter provides: reports of energy over time, or the reason why it cannot.

use std::io;
use std::time::{Duration, Instant};

use crate::{Joules, Watts};

/// How long a meter may stay silent before it counts as dead. The slowest known meters publish every 2.1 s.
pub(crate) const METER_TIMEOUT: Duration = Duration::from_secs(5);

/// The energy used between two moments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Report {
    pub from: Instant,
    pub until: Instant,
    pub energy: Joules,
    /// How often the meter publishes. It cannot resolve anything shorter.
    pub period: Duration,
}

/// A meter of the whole CPU package.
pub(crate) trait Source: Send {
    /// What has been published since the last call. Each report begins where the one before it ended,
    /// unless an error came between them.
    fn read(&mut self, now: Instant) -> io::Result<Vec<Report>>;

    /// How soon the meter needs reading again, if that is sooner than usual.
    fn poll_within(&self) -> Option<Duration> {
        None
    }

    /// The id of the child process that reads the meter, if there is one. Its CPU time is not counted as the
    /// measured program's.
    fn reader_process(&self) -> Option<u32>;

    /// See [`Meter::power_limit`](crate::Meter::power_limit).
    fn power_limit(&self) -> Option<Watts> {
        None
    }

    /// A human-readable description of what is being read.
    fn describe(&self) -> String;
}

/// Why a meter cannot be used, and what would make it usable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Unavailable {
    reason: String,
    cures: Vec<String>,
}

impl Unavailable {
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), cures: Vec::new() }
    }

    pub(crate) fn cure(mut self, cure: impl Into<String>) -> Self {
        self.cures.push(cure.into());
        self
    }

    /// The cause, as a lower-case fragment.
    #[must_use]
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Alternative remedies, the simplest first. Empty if the machine simply lacks the meter.
    #[must_use]
    pub fn cures(&self) -> &[String] {
        &self.cures
    }
}
