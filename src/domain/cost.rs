//! A cost in energy and wall time, the two quantities that a budget can limit, and their formatting.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Mul};
use std::time::Duration;

use meters::Joules;
use serde::{Deserialize, Serialize};

/// Energy and wall time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    pub joules: Joules,
    pub time: Duration,
}

impl Cost {
    /// `self - other`, where neither the energy nor the time goes below zero.
    pub fn saturating_sub(self, other: Self) -> Self {
        Self {
            joules: Joules((self.joules - other.joules).0.max(0.0)),
            time: self.time.saturating_sub(other.time),
        }
    }

    /// `None` if there are no costs.
    pub fn mean(costs: impl IntoIterator<Item = Self>) -> Option<Self> {
        let (sum, count) =
            costs.into_iter().fold((Self::default(), 0_u32), |(sum, n), cost| (sum + cost, n + 1));
        (count > 0).then(|| sum * f64::from(count).recip())
    }
}

impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { joules: self.joules + other.joules, time: self.time + other.time }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Mul<f64> for Cost {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { joules: self.joules * factor, time: self.time.mul_f64(factor) }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

/// Displays energy in mWh, the usual unit of a budget, to about three digits.
pub struct Energy(pub Joules);

impl fmt::Display for Energy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let milliwatt_hours = self.0.milliwatt_hours();
        let decimals = [100.0, 10.0, 1.0].iter().take_while(|&&step| milliwatt_hours.abs() < step).count();
        f.pad(&format!("{milliwatt_hours:.decimals$} mWh"))
    }
}

/// Displays a duration as `0.31 s`, `2 min 5 s` or `2 h 1 min`.
pub struct Time(pub Duration);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.0.as_secs() {
            0..10 => format!("{:.2} s", self.0.as_secs_f64()),
            10..120 => format!("{:.1} s", self.0.as_secs_f64()),
            seconds @ 120..3600 if seconds % 60 == 0 => format!("{} min", seconds / 60),
            seconds @ 120..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
            seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
        })
    }
}

/// "1 unit", "2 units".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn energy_keeps_three_digits() {
        let shown = [2880.0, 180.0, 7.2, 0.36].map(|joules| Energy(Joules(joules)).to_string());
        assert_eq!(shown, ["800 mWh", "50.0 mWh", "2.00 mWh", "0.100 mWh"]);
    }

    #[test]
    fn time_changes_unit_as_it_grows() {
        let shown =
            [0.31, 45.0, 125.0, 7300.0].map(|seconds| Time(Duration::from_secs_f64(seconds)).to_string());
        assert_eq!(shown, ["0.31 s", "45.0 s", "2 min 5 s", "2 h 1 min"]);
    }
}
