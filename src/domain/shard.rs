//! Which units a run is responsible for: the whole suite, one CI shard (`--shard`), or a list of units.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use crate::domain::unit::{Fingerprint, UnitId};

#[derive(Clone, Debug, Default)]
pub enum SuitePart {
    #[default]
    Whole,
    Shard(Shard),
    /// Only these units. `batch` and `--failed` use this for units that have already failed in another run, so no
    /// order check is made.
    Only(HashSet<UnitId>),
}

/// One of `count` parts of a suite. A unit's shard depends only on its name and on the shared plan, never on local
/// history, so all machines agree and each unit is in exactly one shard.
#[derive(Clone, Debug, Serialize)]
pub struct Shard {
    /// Counted from 1.
    pub index: u32,
    pub count: u32,
    /// The shard of each unit that `--shard-plan` lists. Other units are assigned by hash.
    #[serde(skip)]
    pub planned: BTreeMap<UnitId, u32>,
}

impl Shard {
    /// The shard for a name, by its hash. Never change this function: the jobs of one pipeline may run different
    /// releases of greentest, and must still agree on each unit's shard.
    pub fn by_hash(&self, name: &str) -> u32 {
        let hash = Fingerprint::of(name.as_bytes()).0.rem_euclid(self.count.into());
        u32::try_from(hash).unwrap_or_default() + 1
    }

    /// The index of the shard that runs `unit`.
    pub fn of(&self, unit: &UnitId) -> u32 {
        self.planned.get(unit).copied().unwrap_or_else(|| self.by_hash(unit.as_str()))
    }

    /// Identifies this shard's set of units, so that a run is compared only with runs of the same units.
    pub fn key(&self) -> String {
        let planned = self.planned.iter().filter(|(_, shard)| **shard == self.index);
        format!(
            "{}/{} {}",
            self.index,
            self.count,
            Fingerprint::of_all(planned.map(|(unit, _)| unit.as_str()))
        )
    }
}

impl SuitePart {
    pub fn shard(&self) -> Option<&Shard> {
        if let Self::Shard(shard) = self { Some(shard) } else { None }
    }

    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Whole)
    }

    pub fn has(&self, unit: &UnitId) -> bool {
        match self {
            Self::Whole => true,
            Self::Shard(shard) => shard.of(unit) == shard.index,
            Self::Only(units) => units.contains(unit),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_same_in_every_release() {
        let shard = Shard { index: 1, count: 1000, planned: BTreeMap::new() };
        // BLAKE3 of nothing starts af 13 49 b9 f5 f9 a1 a6.
        let expected =
            i64::from_le_bytes([0xaf, 0x13, 0x49, 0xb9, 0xf5, 0xf9, 0xa1, 0xa6]).rem_euclid(1000) + 1;
        assert_eq!(i64::from(shard.by_hash("")), expected);
    }
}
