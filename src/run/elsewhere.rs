//! The units of a module that are for other runs, such as other shards, to run.

use std::collections::HashSet;

use crate::adapters::{Module, Round};
use crate::domain::history::History;
use crate::domain::shard::SuitePart;
use crate::domain::unit::UnitId;

#[derive(Default)]
pub struct Elsewhere {
    units: HashSet<UnitId>,
    /// Nothing of the module is left for this run.
    pub is_all: bool,
}

impl Elsewhere {
    /// `units` are in the tool's own order. One that depends on the order keeps all before it here.
    pub fn among(suite_part: &SuitePart, units: &[UnitId], history: &History) -> Self {
        let has_needs = |unit: &UnitId| {
            suite_part.has(unit) && history.units.get(unit).is_some_and(|it| it.order_dependent)
        };
        let rest = &units[units.iter().rposition(has_needs).unwrap_or(0)..];
        let others: HashSet<UnitId> = rest.iter().filter(|unit| !suite_part.has(unit)).cloned().collect();
        Self { is_all: !others.is_empty() && others.len() == units.len(), units: others }
    }

    /// A module that cannot be taken apart goes to one run as a whole.
    pub fn of(suite_part: &SuitePart, module: &Module, history: &History) -> Self {
        let units: Vec<UnitId> = module.units.iter().map(|unit| unit.id.clone()).collect();
        let is_ours = match suite_part {
            SuitePart::Whole => true,
            _ if module.control.cannot_trim.is_none() => return Self::among(suite_part, &units, history),
            SuitePart::Shard(shard) => shard.by_hash(module.id.as_str()) == shard.index,
            SuitePart::Only(ours) => {
                ours.iter().any(|unit| history.units.get(unit).is_none_or(|it| it.module == module.id))
            }
        };
        if is_ours { Self::default() } else { Self { units: units.into_iter().collect(), is_all: true } }
    }

    pub fn has(&self, unit: &UnitId) -> bool {
        self.units.contains(unit)
    }

    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    pub fn take_out_of(&self, mut round: Round) -> Round {
        round.pinned -= round.units[..round.pinned].iter().filter(|unit| self.has(unit)).count();
        round.trimmed |= round.units.extract_if(.., |unit| self.has(unit)).count() > 0;
        round
    }
}
