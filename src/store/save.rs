//! Writes a run to the store as its events arrive.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{TransactionBehavior, params};

use super::{Store, columns, outcomes};
use crate::domain::build_kind::JitTier;
use crate::domain::history::{History, RunId, Sample, SampleBasis, Subject};
use crate::domain::summary::{Action, Summary};
use crate::domain::unit::ModuleId;
use crate::run::events::{Event, Listener};

const UNWRITABLE: &str = "cannot write to the store; check that its disk has room";

/// A listener that writes one run's events to the store.
pub struct RunWriter {
    store: Store,
    pub run: RunId,
}

impl Store {
    /// Adds a row for a new run. `rounds` is the number of rounds that `measure --runs` asked for, if any.
    pub fn begin_run(self, action: Action, rounds: Option<u32>) -> Result<RunWriter> {
        let scope = &self.scope;
        // The new id exceeds every stored one, even one imported from a machine whose clock is ahead.
        let run = self.connection.query_one(
            "INSERT INTO run (id, started_at, machine, meter, mode, isolated, measuring, rounds)
             VALUES (max(?, coalesce((SELECT max(id) FROM run) + 1 + abs(random() % 1000), 0)), unixepoch(), ?, ?, ?, ?, ?, ?)
             RETURNING id",
            params![
                RunId::at(Timestamp::now()).0,
                scope.machine,
                scope.meter.name(),
                scope.mode,
                scope.isolated,
                action == Action::Measure,
                rounds
            ],
            |row| row.get(0).map(RunId),
        );
        Ok(RunWriter { run: run.map_err(|error| self.explain_error(error.into(), UNWRITABLE))?, store: self })
    }
}

impl Listener for RunWriter {
    fn handle(&mut self, event: Event<'_>) -> Result<()> {
        let saved = match event {
            Event::Sampled { subject, sample, basis } => self.add_sample(subject, sample, basis),
            Event::HistoryUpdated { history, module, is_whole } => {
                self.save_module(history, module, is_whole)
            }
            Event::JitChosen { module, jit } => self.save_jit(module, jit),
            Event::PassesRecorded(new_passes) => self.store.save_passes(new_passes, self.run),
            Event::PassContradicted(unit) => self.store.revoke_passes(unit, self.run),
            Event::Finished(summary) => self.end_run(summary).and_then(|()| self.store.collect_garbage()),
            _ => Ok(()),
        };
        saved.map_err(|error| self.store.explain_error(error, UNWRITABLE))
    }
}

impl RunWriter {
    fn add_sample(&mut self, subject: &Subject, sample: &Sample, basis: SampleBasis) -> Result<()> {
        let Store { connection, scope, .. } = &mut self.store;
        let (kind, name) = columns(subject);
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let profile: i64 = transaction
            .prepare_cached(
                "INSERT INTO profile (machine, mode, isolated, meter, kind, name) VALUES (?, ?, ?, ?, ?, ?)
                 ON CONFLICT DO UPDATE SET id = id RETURNING id",
            )?
            .query_one(
                params![scope.machine, scope.mode, scope.isolated, scope.meter.name(), kind, name],
                |row| row.get(0),
            )?;
        transaction
            .prepare_cached(
                "INSERT OR REPLACE INTO sample VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            )?
            .execute(params![
                profile,
                sample.id.0.0,
                sample.id.1,
                sample.cost.joules.0,
                sample.meter_joules.map(|joules| joules.0),
                basis.cpu.as_secs_f64(),
                sample.cost.time.as_secs_f64(),
                sample.source.0,
                sample.cold,
                sample.failed,
                sample.apportioned,
                sample.build.name(),
                sample.jit == JitTier::Quick,
                basis.waiting.as_secs_f64(),
                basis.process_joules.map(|joules| joules.0),
            ])?;
        Ok(transaction.commit()?)
    }

    /// Saves a module's units. `is_whole` says that the module's list of units is complete. A unit that is no
    /// longer listed keeps its row, in case a branch that has the unit is checked out again.
    fn save_module(&mut self, history: &History, module: &ModuleId, is_whole: bool) -> Result<()> {
        let Store { connection, scope, .. } = &mut self.store;
        let Some(record) = history.modules.get(module) else { return Ok(()) };
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if is_whole {
            let row = params![
                scope.mode,
                module.as_str(),
                record.project,
                record.process_per_unit,
                self.run.0,
                record.needs_packaging
            ];
            transaction.execute("INSERT OR REPLACE INTO module VALUES (?, ?, ?, ?, ?, ?)", row)?;
            transaction
                .execute("UPDATE unit SET position = NULL WHERE mode = ? AND module = ?", &row[..2])?;
        }
        let mut save = transaction.prepare_cached(
            "INSERT OR REPLACE INTO unit VALUES (?1, ?2, ?3, coalesce(?4, (SELECT position FROM unit WHERE mode = ?1 AND name = ?2)),
             ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)",
        )?;
        for (position, id) in (0_i64..).zip(&record.units) {
            let unit = &history.units[id];
            save.execute(params![
                scope.mode,
                id.as_str(),
                module.as_str(),
                is_whole.then_some(position),
                unit.path.as_ref().map(|path| path.to_string_lossy()),
                unit.source.0,
                unit.has_no_tests,
                unit.unstoppable,
                serde_json::to_string(&unit.fixtures)?,
                unit.deferred_since.map(|run| run.0),
                unit.last_passed_source.map(|source| source.0),
                unit.original_order_failure.map(|failure| failure.0),
                unit.order_dependent,
                unit.unchecked_failure,
                unit.changes.0,
                serde_json::to_string(&unit.failure_history)?,
            ])?;
        }
        drop(save);
        Ok(transaction.commit()?)
    }

    fn save_jit(&self, module: &ModuleId, jit: Option<JitTier>) -> Result<()> {
        let Store { connection, scope, .. } = &self.store;
        let row = params![scope.machine, scope.mode, module.as_str(), jit == Some(JitTier::Quick)];
        match jit {
            Some(_) => connection.execute("INSERT OR REPLACE INTO jit VALUES (?, ?, ?, ?)", row)?,
            None => connection
                .execute("DELETE FROM jit WHERE machine = ? AND mode = ? AND module = ?", &row[..3])?,
        };
        Ok(())
    }

    fn end_run(&mut self, summary: &Summary) -> Result<()> {
        let transaction = self.store.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute(
            "UPDATE run SET verdict = ?, joules = ?, test_joules = ?, seconds = ?, extent = ?, spent_joules = ?,
             baseline_joules = ?, comparison = ? WHERE id = ?",
            params![
                (!summary.interrupted).then_some(summary.verdict.name()),
                summary.joules.total.map(|joules| joules.0),
                summary.joules.tests.map(|joules| joules.0),
                summary.seconds,
                summary.full_run_key.map(|full_run_key| full_run_key.0),
                summary.spent_joules.map(|joules| joules.0),
                summary.saving.map(|saving| saving.full_run_joules.0),
                summary.comparison.as_ref().map(serde_json::to_string).transpose()?,
                self.run.0,
            ],
        )?;
        outcomes::save(&transaction, self.run, &summary.tests)?;
        Ok(transaction.commit()?)
    }
}
