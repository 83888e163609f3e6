//! From the order of all units to the list for one round.

use std::collections::{HashMap, HashSet};

use crate::adapters::Round;
use crate::domain::history::{History, RunId};
use crate::domain::unit::{FixtureId, ModuleId, UnitId};
use crate::flaky::model::terms::Terms;
use crate::plan::order::{self, Item, Order, Strategy};
use crate::plan::predict::Forecast;

/// Which unit deserves a budget most, across modules.
#[derive(Default)]
pub struct Ranking {
    pub terms: HashMap<UnitId, Terms>,
    /// Each unit's chance of failure, as it was before it ran.
    pub chances: HashMap<UnitId, Option<f64>>,
    ranks: HashMap<UnitId, usize>,
}

impl Ranking {
    /// Sorts `units`, which come in the tool's own order. The ranks are kept from one module to the
    /// next, until a unit turns up that the last run did not know.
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
            order::by_promise(units, |&unit| (self.chances.get(unit).copied().flatten(), joules(unit)));
            // The longest wait first, so that repeated runs get round the whole suite.
            units.sort_by_key(|unit| forecast.history.units[unit].deferred_since.unwrap_or(RunId(i64::MAX)));
        }
    }
}

/// Every unit, just as the tool would run them.
pub fn whole(history: &History, module: &ModuleId) -> Round {
    let units = history.modules[module].units.clone();
    Round { pinned: units.len(), units, ..Round::default() }
}

/// A round of the units in `tiers`, one tier after another if `may_reorder`.
///
/// Units that are taken to hold no test come along, in case they do.
pub fn round(history: &History, module: &ModuleId, tiers: &[&[&UnitId]], may_reorder: bool) -> Round {
    let needs = tiers
        .iter()
        .copied()
        .flatten()
        .filter(|unit| history.units[unit].order_dependent)
        .map(|unit| history.with_needs(unit));
    let pinned = needs.max_by_key(Vec::len).unwrap_or_default();
    let mut listed: HashSet<&UnitId> = HashSet::new();
    let mut ours: Vec<&UnitId> =
        pinned.iter().copied().chain(tiers.iter().flat_map(|tier| by_fixture(history, tier))).collect();
    ours.retain(|unit| listed.insert(unit));

    let all = &history.modules[module].units;
    let reordered = may_reorder && !ours.iter().copied().eq(all.iter().filter(|unit| listed.contains(unit)));
    let is_hollow = |unit: &&UnitId| history.units[*unit].has_no_tests;
    let units: Vec<UnitId> = if reordered {
        ours.into_iter().chain(all.iter().filter(is_hollow)).cloned().collect()
    } else {
        all.iter().filter(|unit| listed.contains(unit) || is_hollow(unit)).cloned().collect()
    };
    let pinned = pinned
        .last()
        .and_then(|&last| units.iter().position(|unit| unit == last))
        .map_or(0, |place| place + 1);
    Round { trimmed: units.len() < all.len(), reordered, pinned, units, ..Round::default() }
}

/// Moves the users of a fixture up behind its first, since a cache may drop it if they are apart.
fn by_fixture<'a>(history: &History, units: &[&'a UnitId]) -> Vec<&'a UnitId> {
    let mut first_user: HashMap<&FixtureId, usize> = HashMap::new();
    let mut placed: Vec<(usize, &UnitId)> = Vec::new();
    for (place, &unit) in units.iter().enumerate() {
        let fixture = history.units[unit].fixtures.first();
        placed.push((fixture.map_or(place, |fixture| *first_user.entry(fixture).or_insert(place)), unit));
    }
    placed.sort_by_key(|&(place, _)| place);
    placed.into_iter().map(|(_, unit)| unit).collect()
}
