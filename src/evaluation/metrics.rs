//! The metrics by which a test order is scored: how early it finds faults, and how it spends energy.

use meters::Joules;
use serde::Serialize;

/// The mean and sample standard deviation of a metric over the seeds.
#[derive(Clone, Copy, Serialize)]
pub struct MeanAndDeviation {
    pub mean: f64,
    pub deviation: f64,
}

impl MeanAndDeviation {
    pub fn of(values: &[f64]) -> Option<Self> {
        let mean = mean(values)?;
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        Some(Self { mean, deviation: (squares / (values.len() - 1).max(1) as f64).sqrt() })
    }
}

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

/// The cost-weighted APFD (average percentage of faults detected) for one fault: the share of the total cost
/// that remains when the fault is found. A fault counts as found halfway through the first unit that reveals
/// it. With equal costs this is plain APFD.
pub fn apfd(order: &[usize], revealing: &[usize], cost: &dyn Fn(usize) -> f64) -> f64 {
    let sum = |units: &[usize]| units.iter().map(|&unit| cost(unit)).sum::<f64>();
    let first = order.iter().position(|unit| revealing.contains(unit));
    first.map_or(0.0, |first| (sum(&order[first..]) - cost(order[first]) / 2.0) / sum(order))
}

/// Two curves for one order, summed over its seeds: see [`Self::joules`] and [`Self::fitting`]. Each array
/// has one entry for each percentage, from 1% at index 0 to 100%.
pub struct EnergyCurves {
    joules: [f64; 100],
    fitting: [f64; 100],
    seeds: f64,
}

impl Default for EnergyCurves {
    fn default() -> Self {
        Self { joules: [0.0; 100], fitting: [0.0; 100], seeds: 0.0 }
    }
}

impl EnergyCurves {
    /// Adds the order that one seed produced, given as the joules of each unit in turn. There must be at
    /// least one unit.
    pub fn add(&mut self, joules: impl Iterator<Item = f64>) {
        let mut total = 0.0;
        let mut cumulative = Vec::new();
        for joules in joules {
            total += joules;
            cumulative.push(total);
        }
        for percent in 1..=100 {
            self.joules[percent - 1] += cumulative[(cumulative.len() * percent).div_ceil(100) - 1];
            let fitting = cumulative.partition_point(|&sum| sum <= total * (percent as f64 / 100.0));
            self.fitting[percent - 1] += fitting as f64 / cumulative.len() as f64;
        }
        self.seeds += 1.0;
    }

    /// The mean energy of the first `percent` of the units, rounded up to a whole unit.
    pub fn joules(&self, percent: usize) -> Joules {
        Joules(self.joules[percent - 1] / self.seeds)
    }

    /// The mean share of the units that can run, in order, on `percent` of the suite's energy.
    pub fn fitting(&self, percent: usize) -> f64 {
        self.fitting[percent - 1] / self.seeds
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_shows_halfway_through_the_first_unit_that_reveals_it() {
        let costs = [1.0, 2.0, 3.0, 4.0];
        assert_eq!(Some(apfd(&[0, 1, 2, 3], &[3, 1], &|unit| costs[unit])), Some(0.8));
        // 1 - 2/4 + 1/8, by Rothermel's formula.
        assert_eq!(Some(apfd(&[0, 1, 2, 3], &[3, 1], &|_| 1.0)), Some(0.625));
    }

    #[test]
    fn the_curves_are_means_over_the_seeds() {
        let mut curves = EnergyCurves::default();
        curves.add([1.0, 2.0, 3.0, 4.0].into_iter());
        curves.add([4.0, 3.0, 2.0, 1.0].into_iter());
        assert_eq!([1, 25, 26, 100].map(|percent| curves.joules(percent)), [2.5, 2.5, 5.0, 10.0].map(Joules));
        assert_eq!([9, 30, 100].map(|percent| Some(curves.fitting(percent))), [0.0, 0.25, 1.0].map(Some));
    }
}
