//! Ranks the units of all modules together. A unit's rank decides both when it runs and how early it gets a share
//! of the budget.

use std::collections::HashMap;

use crate::domain::history::RunId;
use crate::domain::unit::UnitId;
use crate::flaky::model::terms::Terms;
use crate::plan::order::{self, Item, Order, Strategy};
use crate::plan::predict::Forecast;

#[derive(Default)]
pub struct Ranking {
    /// The words in each unit's source, by which the greedy strategies tell how alike two units are.
    terms: HashMap<UnitId, Terms>,
    failure_chances: HashMap<UnitId, Option<f64>>,
    ranks: HashMap<UnitId, usize>,
}

impl Ranking {
    pub fn insert(&mut self, unit: &UnitId, terms: Terms, failure_chance: Option<f64>) {
        self.terms.insert(unit.clone(), terms);
        self.failure_chances.insert(unit.clone(), failure_chance);
    }

    /// The unit's chance of failure, as it was estimated before the unit ran.
    pub fn failure_chance(&self, unit: &UnitId) -> Option<f64> {
        self.failure_chances.get(unit).copied().flatten()
    }

    /// Sorts `units`, which come in the tool's own order. The ranks are kept from one module to the next, and are
    /// computed again only when a unit has no rank yet.
    pub fn sort(&mut self, units: &mut [&UnitId], order: Order, forecast: &Forecast) {
        let joules = |unit: &UnitId| forecast.profile(unit).map(|profile| profile.mean.joules);
        if !units.iter().all(|unit| self.ranks.contains_key(unit)) {
            let no_terms = Terms::default();
            let items = units.iter().map(|&id| Item {
                id,
                terms: self.terms.get(id).unwrap_or(&no_terms),
                joules: joules(id),
            });
            self.ranks = order.arrange(items.collect()).into_iter().cloned().zip(0..).collect();
        }
        units.sort_by_key(|unit| self.ranks[unit]);
        if order.strategy == Strategy::Auto {
            order::sort_by_failure_chance(units, |&unit| (self.failure_chance(unit), joules(unit)));
            // The units that have been deferred longest go first, so that repeated runs cover the whole
            // suite.
            units.sort_by_key(|unit| forecast.history.units[unit].deferred_since.unwrap_or(RunId(i64::MAX)));
        }
    }
}
