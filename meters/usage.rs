//! What a recording yields: the time and energy of each span, and of the whole.

use std::time::Duration;

use crate::{Calibration, Joules};

/// Identifies one stretch of time in a recording, from [`begin`](crate::Recorder::begin) to
/// [`end`](crate::Recorder::end).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span(pub(crate) u64);

/// The time and energy of one span, or of a whole recording. The default has no time, and unknown energy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Usage {
    /// [`meter_joules`](Self::meter_joules), less other programs' share of the energy above idle, and less the
    /// idle energy of the [`waiting`](Self::waiting) time.
    pub joules: Option<Joules>,
    /// The CPU package's energy. The model and rusage see no other programs, so for those meters this equals
    /// `joules`.
    pub meter_joules: Option<Joules>,
    /// The energy that the system accounts to our processes, where it does so beside a meter of the whole package.
    /// It is what [`Kind::Rusage`](crate::Kind::Rusage) would have measured.
    pub process_joules: Option<Joules>,
    /// The span's length. Unlike energy, it is not split between spans that overlap.
    pub wall: Duration,
    /// The CPU time of this process and its descendants.
    pub cpu: Duration,
    /// The CPU time of other programs, smoothed; zero on a quiet machine.
    pub other_cpu: Duration,
    /// How much shorter the span would have been if other programs had not held the CPUs. Spans that overlap split it.
    pub waiting: Duration,
    /// The longest time between two updates of the meter. Zero if it was updated at every reading.
    pub period: Duration,
    /// The energy is a computed share of a larger measurement, because the span overlapped another, or was
    /// shorter than the meter's update period.
    pub apportioned: bool,
    /// The machine slept, the process was stopped, or the meter failed. The energy is unknown, and the times
    /// should not be stored.
    pub disturbed: bool,
}

impl Usage {
    /// Adds two usages. An energy that is unknown in either is unknown in the sum.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let add = |a: Option<Joules>, b: Option<Joules>| Some(a? + b?);
        Self {
            joules: add(self.joules, other.joules),
            meter_joules: add(self.meter_joules, other.meter_joules),
            process_joules: add(self.process_joules, other.process_joules),
            wall: self.wall + other.wall,
            waiting: self.waiting + other.waiting,
            period: self.period.max(other.period),
            cpu: self.cpu + other.cpu,
            other_cpu: self.other_cpu + other.other_cpu,
            apportioned: self.apportioned || other.apportioned,
            disturbed: self.disturbed || other.disturbed,
        }
    }
}

/// What a [`Recorder`](crate::Recorder) returns when it finishes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recording {
    /// The spans that [`settled`](crate::Recorder::settled) has not already returned.
    pub spans: Vec<(Span, Usage)>,
    /// The whole recording: every span, and the time between them.
    pub total: Usage,
    /// What the recording showed of this machine's power. Empty unless the meter measures the whole CPU
    /// package.
    pub calibration: Calibration,
    /// The first thing that went wrong with the meter.
    pub fault: Option<String>,
}
