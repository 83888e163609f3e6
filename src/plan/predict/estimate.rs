//! Estimates the cost of a unit that has no samples, from the measured units with the most similar source.

use meters::Joules;

use super::Forecast;
use crate::domain::cost::Cost;
use crate::domain::unit::UnitId;
use crate::flaky::model::cost::Estimator;
use crate::flaky::model::text::TextFeatures;

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub median: Cost,
    /// Nine real costs in ten lie between `median / spread` and `median * spread`.
    pub spread: f64,
}

impl Estimate {
    pub fn interval(self) -> [Joules; 2] {
        [self.median.joules / self.spread, self.median.joules * self.spread]
    }
}

impl Forecast {
    /// Estimates those of `units` that have no profile. If every unit has a profile, no source is read.
    pub fn estimate_missing(
        &mut self,
        units: &[UnitId],
        mut read: impl FnMut(&UnitId, &Self) -> TextFeatures,
    ) {
        let unknown: Vec<&UnitId> = units.iter().filter(|unit| self.profile(unit).is_none()).collect();
        if unknown.is_empty() {
            return;
        }
        let mut known: Vec<&UnitId> = self.profiles.keys().collect();
        known.sort();
        let all = || unknown.iter().chain(&known).copied();
        let texts: Vec<TextFeatures> = all().map(|unit| read(unit, self)).collect();
        let estimator = Estimator::new(&texts.iter().collect::<Vec<_>>());
        let amounts = |amount: fn(Cost) -> f64| -> Vec<Option<f64>> {
            all().map(|unit| Some(amount(self.profile(unit)?.mean)).filter(|&amount| amount > 0.0)).collect()
        };
        // A test that sleeps takes time and little energy, so estimate energy and time separately.
        let (joules, seconds) = (amounts(|cost| cost.joules.0), amounts(|cost| cost.time.as_secs_f64()));
        let estimate = |index: usize| {
            let (joules, seconds) =
                (estimator.estimate(index, &joules)?, estimator.estimate(index, &seconds)?);
            let time = std::time::Duration::try_from_secs_f64(seconds.median).ok()?;
            let median = Cost { joules: Joules(joules.median), time };
            Some((unknown[index].clone(), Estimate { median, spread: joules.spread.max(seconds.spread) }))
        };
        let estimates: Vec<_> = (0..unknown.len()).filter_map(estimate).collect();
        self.estimates.extend(estimates);
    }

    /// `None` once the unit has a profile.
    pub fn estimate(&self, unit: &UnitId) -> Option<Estimate> {
        self.estimates.get(unit).copied().filter(|_| self.profile(unit).is_none())
    }

    /// The unit's mean cost by its profile, or else the median of its estimate.
    pub fn cost(&self, unit: &UnitId) -> Option<Cost> {
        self.profile(unit).map(|profile| profile.mean).or_else(|| Some(self.estimate(unit)?.median))
    }
}
