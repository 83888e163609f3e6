//! Writes the outcomes of a run's units, in a size that grows with the units that ran and not with the suite.
//! `006_compact.sql` describes the tables, and the view `outcome` that reads them.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::{Transaction, params};

use crate::domain::history::RunId;
use crate::domain::summary::UnitSummary;
use crate::domain::unit::{Fingerprint, Outcome};

/// The sorted list of units is cut after each name that hashes to a multiple of this. A new unit then changes only
/// one piece, and the others stay shared with earlier runs.
const MEAN_LIST_LENGTH: i64 = 128;

pub fn save(transaction: &Transaction<'_>, run: RunId, units: &[UnitSummary]) -> Result<()> {
    let key = |unit: &UnitSummary| {
        let may_be_common = unit.attempts == 0 && unit.outcome != Outcome::Deferred;
        may_be_common.then(|| (unit.outcome.name(), unit.chance.map(f64::to_bits)))
    };
    let mut counts: BTreeMap<_, i64> = BTreeMap::new();
    units.iter().filter_map(key).for_each(|key| *counts.entry(key).or_default() += 1);
    let common = counts.into_iter().max_by_key(|&(_, count)| count);
    if let Some(((outcome, chance), count)) = common {
        let lists = serde_json::to_string(&save_lists(transaction, units)?)?;
        let row = params![run.0, outcome, chance.map(f64::from_bits), count, lists];
        transaction.execute("INSERT OR REPLACE INTO common_outcome VALUES (?, ?, ?, ?, ?)", row)?;
    }
    let mut insert = transaction.prepare("INSERT OR REPLACE INTO unit_outcome VALUES (?, ?, ?, ?, ?)")?;
    for unit in units.iter().filter(|unit| common.is_none_or(|(common, _)| key(unit) != Some(common))) {
        let attempts = i64::try_from(unit.attempts)?;
        insert.execute(params![run.0, unit.id.as_str(), unit.outcome.name(), attempts, unit.chance])?;
    }
    Ok(())
}

/// Returns the ids of the list's pieces.
fn save_lists(transaction: &Transaction<'_>, units: &[UnitSummary]) -> Result<Vec<i64>> {
    let mut names: Vec<&str> = units.iter().map(|unit| unit.id.as_str()).collect();
    names.sort_unstable();
    let pieces = names.split_inclusive(|name| Fingerprint::of(name.as_bytes()).0 % MEAN_LIST_LENGTH == 0);
    let save = |piece: &[&str]| {
        let names = serde_json::to_string(piece)?;
        let id = Fingerprint::of(names.as_bytes()).0;
        transaction.execute("INSERT OR IGNORE INTO unit_list VALUES (?, ?)", params![id, names])?;
        Ok(id)
    };
    pieces.map(save).collect()
}
