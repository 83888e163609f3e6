//! Stores passes, which let a unit be skipped. Also stores each unit's latest failure: if the unit later passes
//! with the same inputs, it is known to be flaky.
//!
//! A pass is a list of chunks, and a chunk is a list of facts. Passes, chunks and facts are each identified by a
//! fingerprint of its content, so passes share the chunks that they have in common.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use rusqlite::{Connection, Params, Row, TransactionBehavior, params};

use super::Store;
use crate::domain::history::RunId;
use crate::domain::input::{Fact, InputKind, Part};
use crate::domain::unit::{Fingerprint, UnitId};
use crate::select::{Failure, NewPasses, Pass, PassStore};

/// How many passes a unit keeps: enough for the git branches that a developer switches between.
const MAX_PASSES_PER_UNIT: u32 = 32;

/// Once in this many runs, the chunks and facts that no pass or failure refers to are deleted.
const GC_EVERY_RUNS: i64 = 100;

fn to_blob(ids: &[Fingerprint]) -> Vec<u8> {
    ids.iter().flat_map(|id| id.0.to_le_bytes()).collect()
}

fn read_ids(row: &Row<'_>, column: usize) -> rusqlite::Result<Vec<Fingerprint>> {
    let (ids, _) = row.get_ref(column)?.as_blob()?.as_chunks();
    Ok(ids.iter().map(|&id| Fingerprint(i64::from_le_bytes(id))).collect())
}

fn query_rows<T>(
    connection: &Connection,
    query: &str,
    parameters: impl Params,
    read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    connection.prepare_cached(query)?.query_map(parameters, read)?.collect()
}

/// Each pass, chunk and fact is checked against its id, so that a damaged store cannot cause a unit to be skipped.
impl PassStore for Store {
    fn passes(&self, unit: &UnitId) -> Vec<Pass> {
        let query = "SELECT id, rules, chunks FROM pass WHERE unit = ? ORDER BY run DESC";
        let read = |row: &Row<'_>| {
            Ok((row.get(0)?, Pass { rules: Fingerprint(row.get(1)?), chunks: read_ids(row, 2)? }))
        };
        let passes: Vec<(i64, Pass)> =
            query_rows(&self.connection, query, [unit.as_str()], read).unwrap_or_default();
        passes.into_iter().filter(|(id, pass)| pass.id().0 == *id).map(|(_, pass)| pass).collect()
    }

    fn failures(&self) -> HashMap<UnitId, Failure> {
        let read = |row: &Row<'_>| {
            let inputs = Pass { rules: Fingerprint(row.get(1)?), chunks: read_ids(row, 2)? };
            let cases = serde_json::from_str(row.get_ref(3)?.as_str()?).unwrap_or_default();
            Ok((UnitId::new(row.get_ref(0)?.as_str()?), Failure { inputs, cases }))
        };
        let failures =
            query_rows(&self.connection, "SELECT unit, rules, chunks, cases FROM failure", [], read);
        failures.into_iter().flatten().collect()
    }

    fn chunk(&self, id: Fingerprint) -> Option<Vec<Fingerprint>> {
        let facts = query_rows(&self.connection, "SELECT facts FROM chunk WHERE id = ?", [id.0], |row| {
            read_ids(row, 0)
        });
        facts.ok()?.pop().filter(|facts| Fingerprint::of_ids(facts.iter().copied()) == id)
    }

    fn fact(&self, id: Fingerprint) -> Option<Fact> {
        let read = |row: &Row<'_>| {
            let (kind, name) = (InputKind::named(row.get_ref(0)?.as_str()?), row.get_ref(1)?.as_str()?);
            let state = Fingerprint(row.get(2)?);
            Ok(kind.map(|kind| Fact { input: kind.of(name), state }))
        };
        let facts =
            query_rows(&self.connection, "SELECT kind, name, state FROM fact WHERE id = ?", [id.0], read);
        facts.ok()?.pop()?.filter(|fact| fact.id() == id)
    }

    fn parts(&self, fact: Fingerprint) -> Vec<Part> {
        let read = |row: &Row<'_>| {
            let (kind, name) = (InputKind::named(row.get_ref(0)?.as_str()?), row.get_ref(1)?.as_str()?);
            let (state, mask) = (Fingerprint(row.get(2)?), row.get(3)?);
            Ok(kind.map(|kind| Part { input: kind.of(name), state, mask }))
        };
        let query = "SELECT kind, name, state, mask FROM part WHERE fact = ?";
        query_rows(&self.connection, query, [fact.0], read).into_iter().flatten().flatten().collect()
    }

    fn in_read_transaction(&self, read: &mut dyn FnMut()) {
        // Run `read` inside one transaction. Otherwise each of a hundred thousand look-ups would take the store's
        // lock.
        let _snapshot = self.connection.unchecked_transaction();
        read();
    }
}

impl Store {
    pub(super) fn save_passes(&mut self, new_passes: &NewPasses, run: RunId) -> Result<()> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let execute = |query: &str, parameters: &[&dyn rusqlite::ToSql]| {
            transaction.prepare_cached(query)?.execute(parameters)
        };
        for (unit, pass) in &new_passes.passes {
            let row = params![unit.as_str(), pass.id().0, run.0, pass.rules.0, to_blob(&pass.chunks)];
            execute("INSERT OR REPLACE INTO pass VALUES (?, ?, ?, ?, ?, false)", row)?;
            execute(
                "DELETE FROM pass WHERE rowid IN (SELECT rowid FROM pass WHERE unit = ? ORDER BY run DESC LIMIT -1 OFFSET ?)",
                params![unit.as_str(), MAX_PASSES_PER_UNIT],
            )?;
        }
        for unit in &new_passes.outdated_failures {
            execute("DELETE FROM failure WHERE unit = ?", params![unit.as_str()])?;
        }
        for (unit, Failure { inputs, cases }) in &new_passes.failures {
            let row = params![
                unit.as_str(),
                inputs.rules.0,
                to_blob(&inputs.chunks),
                serde_json::to_string(cases)?,
                run.0
            ];
            execute("INSERT OR REPLACE INTO failure VALUES (?, ?, ?, ?, ?, false)", row)?;
        }
        let lists =
            new_passes.passes.values().chain(new_passes.failures.values().map(|failure| &failure.inputs));
        let (mut seen, mut facts) = (HashSet::new(), Vec::new());
        for chunk in lists.flat_map(|pass| &pass.chunks).filter(|&&chunk| seen.insert(chunk)) {
            // A chunk that `new_passes` lacks was read from the store, and so is saved already.
            if let Some(ids) = new_passes.chunks.get(chunk)
                && execute("INSERT OR IGNORE INTO chunk VALUES (?, ?)", params![chunk.0, to_blob(ids)])? > 0
            {
                facts.extend(ids);
            }
        }
        facts.sort_unstable_by_key(|id: &Fingerprint| id.0);
        facts.dedup();
        for id in facts {
            let Fact { input, state } = &new_passes.facts[&id];
            let row = params![id.0, input.kind.name(), &*input.name, state.0];
            if execute("INSERT OR IGNORE INTO fact VALUES (?, ?, ?, ?)", row)? == 0 {
                continue;
            }
            for Part { input, state, mask } in new_passes.parts.get(&id).into_iter().flatten() {
                let row = params![id.0, input.kind.name(), &*input.name, state.0, mask];
                execute("INSERT OR REPLACE INTO part VALUES (?, ?, ?, ?, ?)", row)?;
            }
        }
        Ok(transaction.commit()?)
    }

    /// Deletes the passes of a unit that failed although a pass matched its inputs, and records `run` so that no
    /// import can restore those passes. The passes of the unit's cases go too.
    pub(super) fn revoke_passes(&self, unit: &UnitId, run: RunId) -> Result<()> {
        self.connection
            .execute("INSERT OR REPLACE INTO refutation VALUES (?, ?)", params![unit.as_str(), run.0])?;
        let query = "DELETE FROM pass WHERE unit = ?1 OR (unit >= ?1 || char(9) AND unit < ?1 || char(10))";
        Ok(self.connection.execute(query, [unit.as_str()]).map(drop)?)
    }

    pub(super) fn collect_garbage(&mut self) -> Result<()> {
        let runs: i64 = self.connection.query_one("SELECT count(*) FROM run", [], |row| row.get(0))?;
        if runs % GC_EVERY_RUNS == 0 { delete_unused_facts(&mut self.connection) } else { Ok(()) }
    }
}

/// Deletes the chunks, facts and parts that no pass or failure refers to.
pub(super) fn delete_unused_facts(connection: &mut Connection) -> Result<()> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let chunks = "SELECT chunks FROM pass UNION ALL SELECT chunks FROM failure";
    for (table, lists) in [("chunk", chunks), ("fact", "SELECT facts FROM chunk")] {
        let mut used = HashSet::new();
        query_rows(&transaction, lists, [], |row| read_ids(row, 0).map(|ids| used.extend(ids)))?;
        let all = query_rows(&transaction, &format!("SELECT id FROM {table}"), [], |row| {
            row.get(0).map(Fingerprint)
        })?;
        for id in all.iter().filter(|id| !used.contains(*id)) {
            transaction.prepare_cached(&format!("DELETE FROM {table} WHERE id = ?"))?.execute([id.0])?;
        }
    }
    transaction.execute("DELETE FROM part WHERE fact NOT IN (SELECT id FROM fact)", [])?;
    Ok(transaction.commit()?)
}
