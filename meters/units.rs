//! Energy and power, as types that cannot be mistaken for each other.

use std::iter::Sum;
use std::ops::{Add, AddAssign, Div, Mul, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

const JOULES_PER_MILLIWATT_HOUR: f64 = 3.6;

/// An amount of energy.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Joules(pub f64);

/// A rate of energy use.
///
/// ```
/// use meters::{Joules, Watts};
/// use std::time::Duration;
///
/// let energy = Watts(45.0) * Duration::from_secs(64);
/// assert_eq!(energy, Joules::from_milliwatt_hours(800.0));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Watts(pub f64);

impl Joules {
    /// Converts from milliwatt-hours.
    #[must_use]
    pub fn from_milliwatt_hours(milliwatt_hours: f64) -> Self {
        Self(milliwatt_hours * JOULES_PER_MILLIWATT_HOUR)
    }

    /// Converts to milliwatt-hours.
    #[must_use]
    pub fn milliwatt_hours(self) -> f64 {
        self.0 / JOULES_PER_MILLIWATT_HOUR
    }
}

impl Add for Joules {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl AddAssign for Joules {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl Sub for Joules {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Mul<f64> for Joules {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self(self.0 * factor)
    }
}

impl Div<f64> for Joules {
    type Output = Self;

    fn div(self, divisor: f64) -> Self {
        Self(self.0 / divisor)
    }
}

impl Sum for Joules {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        // An empty sum of `f64` is -0.0, which would be printed with its sign.
        parts.fold(Self(0.0), Add::add)
    }
}

impl Mul<Duration> for Watts {
    type Output = Joules;

    fn mul(self, time: Duration) -> Joules {
        Joules(self.0 * time.as_secs_f64())
    }
}

/// `part` divided by `whole`, or `None` if `whole` is zero.
pub(crate) fn fraction(part: Duration, whole: Duration) -> Option<f64> {
    (!whole.is_zero()).then(|| part.div_duration_f64(whole))
}

/// Asserts that an energy is known, and right to a nanojoule.
#[cfg(test)]
#[track_caller]
pub(crate) fn assert_joules(actual: impl Into<Option<Joules>>, expected: f64) {
    let actual = actual.into();
    assert!(
        actual.is_some_and(|joules| (joules.0 - expected).abs() < 1e-9),
        "{actual:?} is not {expected} J"
    );
}

#[cfg(test)]
pub(crate) const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}
