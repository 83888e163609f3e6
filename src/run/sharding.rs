//! Finds the units of a module that are outside this run's [`SuitePart`], such as those of other shards, and
//! the units that `--failed` runs.

use std::collections::HashSet;

use crate::adapters::{Module, Round};
use crate::domain::history::{History, Subject};
use crate::domain::shard::SuitePart;
use crate::domain::unit::UnitId;

/// The units that failed or flaked when they last ran. An interrupted round updates no failure history, so a failed
/// last sample counts too.
pub fn failed_last(history: &History) -> HashSet<UnitId> {
    let has_failed = |unit: &&UnitId| {
        history.units[*unit].failure_history.passes_since == Some(0)
            || history.samples_of(&Subject::Unit((*unit).clone())).last().is_some_and(|sample| sample.failed)
    };
    history.modules.keys().flat_map(|module| history.tests_of(module)).filter(has_failed).cloned().collect()
}

#[derive(Default)]
pub struct ExcludedUnits {
    units: HashSet<UnitId>,
    is_whole_module: bool,
}

impl ExcludedUnits {
    /// `units` are in the tool's own order. If one of this run's units depends on the order, no unit before
    /// it is excluded.
    pub fn among(suite_part: &SuitePart, units: &[UnitId], history: &History) -> Self {
        let needs_earlier_units = |unit: &UnitId| {
            suite_part.has(unit) && history.units.get(unit).is_some_and(|record| record.order_dependent)
        };
        let rest = &units[units.iter().rposition(needs_earlier_units).unwrap_or(0)..];
        let excluded: HashSet<UnitId> = rest.iter().filter(|unit| !suite_part.has(unit)).cloned().collect();
        Self { is_whole_module: !excluded.is_empty() && excluded.len() == units.len(), units: excluded }
    }

    /// The module's units that are outside `suite_part`. If the tool cannot leave units out, the whole module goes
    /// to one shard.
    pub fn of(suite_part: &SuitePart, module: &Module, history: &History) -> Self {
        let units: Vec<UnitId> = module.units.iter().map(|unit| unit.id.clone()).collect();
        let is_included = match suite_part {
            SuitePart::Whole => true,
            _ if module.control.cannot_omit_units.is_none() => {
                return Self::among(suite_part, &units, history);
            }
            SuitePart::Shard(shard) => shard.by_hash(module.id.as_str()) == shard.index,
            SuitePart::Only(included) => included
                .iter()
                .any(|unit| history.units.get(unit).is_none_or(|record| record.module == module.id)),
        };
        if is_included {
            Self::default()
        } else {
            Self { units: units.into_iter().collect(), is_whole_module: true }
        }
    }

    pub fn contains(&self, unit: &UnitId) -> bool {
        self.units.contains(unit)
    }

    /// Whether nothing of the module is left for this run.
    pub fn is_whole_module(&self) -> bool {
        self.is_whole_module
    }

    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    pub fn remove_from(&self, mut round: Round) -> Round {
        round.pinned -= round.units[..round.pinned].iter().filter(|unit| self.contains(unit)).count();
        round.trimmed |= round.units.extract_if(.., |unit| self.contains(unit)).count() > 0;
        round
    }
}
