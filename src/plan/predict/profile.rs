//! A unit's profile: the mean of its samples, and how precise that mean is.

use meters::Joules;

use crate::domain::cost::Cost;
use crate::domain::history::{RunId, Sample};
use crate::domain::statistics::{deviation, median, t_95};
use crate::domain::unit::Fingerprint;

/// Once an edited source has this many samples, the samples of its earlier versions are ignored.
const SAMPLES_TO_REPLACE_OLD: usize = 3;

#[derive(Clone, Debug)]
pub struct Profile {
    /// Without the shared fixtures that the unit uses.
    pub mean: Cost,
    /// The mean energy of the whole CPU package, before other programs' share is subtracted.
    pub meter_joules: Option<Joules>,
    pub deviation: Option<Joules>,
    /// Half the width of the mean's 95% interval.
    pub margin: Option<Joules>,
    /// How many samples there are of the current source.
    pub samples: usize,
    /// How many of those samples are in the mean. A sample that failed or paid for a cold start is left out if
    /// there is a better sample.
    pub used: usize,
    pub outliers: usize,
    /// At least one sample in the mean is a share of a reading that covered more than this unit.
    pub apportioned: bool,
    /// The mean rests on samples that failed or paid for a cold start, since there are no others.
    pub is_flawed: bool,
    /// How much more the unit costs when it runs first in its process. `None` unless the unit has samples both
    /// from running first and from running later.
    pub warm_up: Option<Cost>,
}

impl Profile {
    pub fn of<'a>(samples: impl IntoIterator<Item = &'a Sample>, source: Fingerprint) -> Option<Self> {
        let (fresh, old): (Vec<&Sample>, Vec<&Sample>) =
            samples.into_iter().partition(|sample| sample.source == source);
        let (used, old) = (typical(&fresh), typical(&old));
        let mean = match (mean_cost(&used), mean_cost(&old)) {
            (Some(new), Some(old)) if used.len() < SAMPLES_TO_REPLACE_OLD => {
                // Blend in the mean of the samples from earlier versions of the source. That mean counts as half a
                // sample when there is one new sample, and its weight halves with each further new sample.
                let weight = 1.0 / f64::from(1 << used.len());
                let old_share = weight / (weight + used.len() as f64);
                new * (1.0 - old_share) + old * old_share
            }
            (new, old) => new.or(old)?,
        };
        let joules: Vec<f64> = used.iter().map(|sample| sample.cost.joules.0).collect();
        let deviation = deviation(&joules);
        let cold: Vec<&Sample> =
            fresh.iter().copied().filter(|sample| sample.cold && !sample.failed).collect();
        let seen_warm = used.first().is_some_and(|sample| !sample.cold);
        let meter_total: Option<Joules> = used.iter().map(|sample| sample.meter_joules).sum();
        Some(Self {
            mean,
            meter_joules: meter_total.filter(|_| !used.is_empty()).map(|total| total / used.len() as f64),
            deviation: deviation.map(Joules),
            margin: deviation
                .map(|deviation| Joules(t_95(used.len() - 1) * deviation / (used.len() as f64).sqrt())),
            samples: fresh.len(),
            used: used.len(),
            outliers: count_outliers(&joules),
            apportioned: used.iter().any(|sample| sample.apportioned),
            is_flawed: used.iter().any(|sample| sample.cold || sample.failed),
            warm_up: mean_cost(&cold).filter(|_| seen_warm).map(|cold| cold.saturating_sub(mean)),
        })
    }

    /// The profile from the samples of run `first` and later runs. `None` if none of those is typical.
    pub fn since(samples: &[&Sample], first: RunId) -> Option<Self> {
        let newer: Vec<&Sample> =
            typical(samples).into_iter().filter(|sample| sample.id.0 >= first).collect();
        let source = newer.last()?.source;
        Self::of(newer.into_iter().filter(|sample| sample.source == source), source)
    }

    pub fn interval(&self) -> Option<[Joules; 2]> {
        self.margin.map(|margin| [Joules((self.mean.joules - margin).0.max(0.0)), self.mean.joules + margin])
    }

    /// Whether the margin is at most the fraction `share` of the mean. At least three samples are required, since
    /// two can agree by luck.
    pub fn has_margin_within(&self, share: f64) -> bool {
        self.used >= 3 && self.margin.is_some_and(|margin| margin <= self.mean.joules * share)
    }
}

/// The samples to use. A sample that failed or paid for a cold start is used only when there is no better sample.
fn typical<'a>(samples: &[&'a Sample]) -> Vec<&'a Sample> {
    let flaws = |sample: &Sample| (sample.failed, sample.cold);
    let fewest = samples.iter().map(|sample| flaws(sample)).min();
    samples.iter().copied().filter(|sample| Some(flaws(sample)) == fewest).collect()
}

fn mean_cost(samples: &[&Sample]) -> Option<Cost> {
    Cost::mean(samples.iter().map(|sample| sample.cost))
}

/// Counts values far from the median, by Iglewicz and Hoaglin's modified z-score. A value that differs from the
/// median by 25% or less is never counted: it is not worth a warning, however well the other values agree.
fn count_outliers(values: &[f64]) -> usize {
    if values.len() < 4 {
        return 0;
    }
    let middle = median(values.to_vec());
    let distances: Vec<f64> = values.iter().map(|value| (value - middle).abs()).collect();
    let limit = (3.5 * median(distances.clone()) / 0.6745).max(middle / 4.0);
    distances.iter().filter(|&&distance| distance > limit).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Fingerprint = Fingerprint(0);

    fn sample(joules: f64) -> Sample {
        Sample { cost: Cost { joules: Joules(joules), ..Cost::default() }, ..Sample::default() }
    }

    fn near(joules: Joules, expected: f64) -> bool {
        (joules.0 - expected).abs() < 1e-3
    }

    #[test]
    fn gives_mean_deviation_and_students_interval() {
        let profile = Profile::of(&[8.0, 9.0, 10.0, 11.0, 12.0].map(sample), NOW).unwrap();
        assert!(near(profile.mean.joules, 10.0) && near(profile.deviation.unwrap(), 1.5811));
        assert!(near(profile.margin.unwrap(), 1.963));
        assert!(profile.has_margin_within(0.2) && !profile.has_margin_within(0.1));
    }

    #[test]
    fn one_sample_has_no_interval_and_none_has_no_profile() {
        assert!(Profile::of(&[sample(1.0)], NOW).unwrap().margin.is_none());
        assert!(Profile::of(&[], NOW).is_none());
    }

    #[test]
    fn a_sample_that_paid_for_warm_up_counts_only_when_it_is_alone() {
        let cold = Sample { cold: true, ..sample(9.0) };
        assert!(near(Profile::of(std::slice::from_ref(&cold), NOW).unwrap().mean.joules, 9.0));
        let profile = Profile::of(&[cold, sample(2.0), Sample { failed: true, ..sample(0.1) }], NOW).unwrap();
        assert!(near(profile.mean.joules, 2.0) && near(profile.warm_up.unwrap().joules, 7.0));
        assert_eq!((profile.samples, profile.used), (3, 1));
    }

    #[test]
    fn an_edited_units_old_samples_fade() {
        let mut samples = vec![Sample { source: Fingerprint(1), ..sample(100.0) }; 50];
        for expected in [100.0, 40.0, 20.0, 10.0] {
            assert!(near(Profile::of(&samples, NOW).unwrap().mean.joules, expected));
            samples.push(sample(10.0));
        }
    }

    #[test]
    fn only_a_value_far_from_the_rest_is_an_outlier() {
        assert_eq!(count_outliers(&[10.0, 10.1, 9.9, 10.0, 30.0]), 1);
        assert_eq!(count_outliers(&[10.0, 10.0, 10.0, 10.0, 11.0]), 0);
    }
}
