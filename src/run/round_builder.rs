//! Turns a choice of units into the list that the adapter gets for one round.

use std::collections::{HashMap, HashSet};

use super::events::Purpose;
use crate::adapters::Round;
use crate::domain::history::History;
use crate::domain::unit::{FixtureId, ModuleId, UnitId};

/// A round that has been decided on, and has not started.
pub struct PlannedRound {
    pub spec: Round,
    pub purpose: Purpose,
    /// The units that a rerun or a hunt is for. Empty in any other round.
    pub targets: Vec<UnitId>,
}

impl PlannedRound {
    pub fn new(spec: Round, purpose: Purpose) -> Self {
        Self { spec, purpose, targets: Vec::new() }
    }
}

/// The decision on a rerun, or on the next round of a hunt.
#[derive(Default)]
pub struct Repeat {
    pub round: Option<PlannedRound>,
    /// The units that are not repeated, because nothing suggests that they are flaky.
    pub presumed_stable: Vec<UnitId>,
}

/// A round of every unit, just as the tool would run them.
pub fn whole_module(history: &History, module: &ModuleId) -> Round {
    let units = history.modules[module].units.clone();
    Round { pinned: units.len(), units, ..Round::default() }
}

/// A round of the units in `groups`: one group after another if `may_reorder`, and otherwise in the tool's
/// own order.
///
/// An order-dependent unit and all the units before it go first, in the tool's order. Units that are believed to
/// hold no test are listed too, in case they hold a test after all.
pub fn of_units(history: &History, module: &ModuleId, groups: &[&[&UnitId]], may_reorder: bool) -> Round {
    let order_dependent = groups.iter().copied().flatten().filter(|unit| history.units[unit].order_dependent);
    let pinned =
        order_dependent.map(|unit| history.with_prerequisites(unit)).max_by_key(Vec::len).unwrap_or_default();
    let mut listed: HashSet<&UnitId> = HashSet::new();
    let mut chosen: Vec<&UnitId> = pinned
        .iter()
        .copied()
        .chain(groups.iter().flat_map(|group| cluster_by_fixture(history, group)))
        .collect();
    chosen.retain(|unit| listed.insert(unit));

    let all = &history.modules[module].units;
    let reordered =
        may_reorder && !chosen.iter().copied().eq(all.iter().filter(|unit| listed.contains(unit)));
    let has_no_tests = |unit: &&UnitId| history.units[*unit].has_no_tests;
    let units: Vec<UnitId> = if reordered {
        chosen.into_iter().chain(all.iter().filter(has_no_tests)).cloned().collect()
    } else {
        all.iter().filter(|unit| listed.contains(unit) || has_no_tests(unit)).cloned().collect()
    };
    let pinned = pinned
        .last()
        .and_then(|&last| units.iter().position(|unit| unit == last))
        .map_or(0, |index| index + 1);
    let presumed_empty =
        all.iter().filter(|unit| has_no_tests(unit) && !listed.contains(unit)).cloned().collect();
    Round { trimmed: units.len() < all.len(), reordered, pinned, units, presumed_empty, ..Round::default() }
}

/// Moves the units that use a fixture up to follow the first unit that uses it. If those units ran far apart, the
/// framework's cache might drop the fixture in between.
fn cluster_by_fixture<'a>(history: &History, units: &[&'a UnitId]) -> Vec<&'a UnitId> {
    let mut first_user: HashMap<&FixtureId, usize> = HashMap::new();
    let mut by_position: Vec<(usize, &UnitId)> = Vec::new();
    for (index, &unit) in units.iter().enumerate() {
        let fixture = history.units[unit].fixtures.first();
        by_position
            .push((fixture.map_or(index, |fixture| *first_user.entry(fixture).or_insert(index)), unit));
    }
    by_position.sort_by_key(|&(index, _)| index);
    by_position.into_iter().map(|(_, unit)| unit).collect()
}
