//! Reads a [`History`] from the store.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use meters::{Joules, Kind, Model};
use rusqlite::{Row, params};

use super::{Store, subject};
use crate::domain::build_kind::{BuildKind, JitTier};
use crate::domain::cost::Cost;
use crate::domain::history::{FailingRun, History, ModuleRecord, RunId, Sample, UnitRecord};
use crate::domain::hotspot::Hotspots;
use crate::domain::saving::{ComparedRun, Comparison};
use crate::domain::unit::{Fingerprint, FixtureId, ModuleId, UnitId};

/// A profile uses only this many of the latest samples of its `Subject` (a unit, a fixture or a kind of overhead),
/// so that the profile follows changes to the code. `measure --runs` can raise the number.
const SAMPLE_WINDOW: u32 = 100;

/// How many failing runs are loaded. Older ones describe a suite that has since changed too much.
const FAILING_RUNS: u32 = 200;

/// How many of the runs that savings are stated against are loaded. Baselines come first.
const MAX_REFERENCES: u32 = 100;

impl Store {
    /// Loads the history for `self.scope`. If the scope's meter is the energy model, `model` recomputes each
    /// sample's energy. `model` must be the one that is calibrated for this machine.
    pub fn history(&self, model: Option<Model>) -> Result<History> {
        let mut history = History::default();
        let loaded =
            self.load_modules_and_units(&mut history).and_then(|()| self.load_samples(&mut history, model));
        let loaded = loaded.and_then(|()| self.load_full_runs(&mut history));
        loaded.map_err(|error| {
            self.explain_error(error, "cannot read the store, which `greentest forget` deletes")
        })?;
        Ok(history)
    }

    /// Fails if a row cannot be parsed, or if a run's id is out of range.
    pub(super) fn check_rows(&self) -> Result<()> {
        let each = |table: &str, read: &dyn Fn(&Row<'_>) -> Result<()>| {
            let mut rows = self.connection.prepare(&format!("SELECT * FROM {table}"))?;
            rows.query_and_then([], read)?.collect::<Result<()>>()
        };
        each("unit", &|row| unit_record(row).map(drop))?;
        each("sample", &|row| sample(row, None).map(drop))?;
        each("hotspots", &|row| Ok(serde_json::from_str::<Hotspots>(text(row, "methods")?).map(drop)?))?;
        each("run", &|row| {
            let comparison: Option<String> = row.get("comparison")?;
            Ok(comparison.map(|text| serde_json::from_str::<Comparison>(&text)).transpose().map(drop)?)
        })?;
        each("unit_list", &|row| Ok(serde_json::from_str::<Vec<String>>(text(row, "names")?).map(drop)?))?;
        each("common_outcome", &|row| Ok(serde_json::from_str::<Vec<i64>>(text(row, "lists")?).map(drop)?))?;
        // A new run's id must exceed every other, so reject an id that leaves no room above it.
        each("run", &|row| {
            ensure!((0..i64::MAX / 2).contains(&row.get("id")?), "a run is dated wrongly");
            Ok(())
        })
    }

    fn load_modules_and_units(&self, history: &mut History) -> Result<()> {
        let mut modules = self.connection.prepare("SELECT * FROM module WHERE mode = ?")?;
        let mut rows = modules.query([&self.scope.mode])?;
        while let Some(row) = rows.next()? {
            let record = ModuleRecord {
                project: row.get("project")?,
                units: Vec::new(),
                process_per_unit: row.get("process_per_unit")?,
                needs_packaging: row.get("needs_packaging")?,
            };
            history.modules.insert(ModuleId::new(text(row, "name")?), record);
        }
        let mut units = self.connection.prepare("SELECT * FROM unit WHERE mode = ? ORDER BY position")?;
        let mut rows = units.query([&self.scope.mode])?;
        while let Some(row) = rows.next()? {
            let (id, record) = (UnitId::new(text(row, "name")?), unit_record(row)?);
            let is_listed = row.get::<_, Option<i64>>("position")?.is_some();
            if let Some(module) = history.modules.get_mut(&record.module).filter(|_| is_listed) {
                module.units.push(id.clone());
            }
            history.units.insert(id, record);
        }
        let mut jits =
            self.connection.prepare("SELECT module, quick FROM jit WHERE machine = ? AND mode = ?")?;
        let read = |row: &Row<'_>| Ok((ModuleId::new(row.get::<_, String>(0)?), jit(row.get(1)?)));
        history.jits =
            jits.query_map([&self.scope.machine, &self.scope.mode], read)?.collect::<Result<_, _>>()?;
        Ok(())
    }

    /// Energy from different meters is never mixed. The model, however, needs only CPU and wall time, which every
    /// sample has, so the model can recompute the energy of samples from any meter. One `measure` with root rights
    /// thus also serves later runs that cannot read an energy counter.
    ///
    /// On Apple silicon, later runs use `rusage` instead. A sample from `powermetrics` holds that meter's figure too.
    fn load_samples(&self, history: &mut History, model: Option<Model>) -> Result<()> {
        let scope = &self.scope;
        let model = model.filter(|_| scope.meter == Kind::Model);
        let rounds = "SELECT max(?, coalesce(max(rounds), 0)) FROM run WHERE id = (SELECT max(id) FROM run WHERE measuring)";
        let window: u32 = self.connection.query_one(rounds, [SAMPLE_WINDOW], |row| row.get(0))?;
        let mut profiles = self.connection.prepare(
            "SELECT id, kind, name, meter FROM profile WHERE machine = ? AND mode = ? AND isolated = ? AND (meter = ? OR ?)",
        )?;
        let mut samples = self.connection.prepare(
            "SELECT * FROM sample WHERE profile = ? AND (process_joules NOT NULL OR NOT ?)
                ORDER BY run DESC, number DESC LIMIT ?",
        )?;
        let is_rusage = scope.meter == Kind::Rusage;
        let mut rows = profiles.query(params![
            scope.machine,
            scope.mode,
            scope.isolated,
            scope.meter.name(),
            model.is_some() || is_rusage
        ])?;
        while let Some(row) = rows.next()? {
            let Some(subject) = subject(text(row, "kind")?, text(row, "name")?) else { continue };
            let all = history.samples.entry(subject).or_default();
            let takes_process_joules = is_rusage && text(row, "meter")? != scope.meter.name();
            let mut rows = samples.query(params![row.get::<_, i64>("id")?, takes_process_joules, window])?;
            while let Some(row) = rows.next()? {
                let mut sample = sample(row, model)?;
                if takes_process_joules {
                    sample.cost.joules = Joules(row.get("process_joules")?);
                    sample.meter_joules = Some(sample.cost.joules);
                }
                all.push(sample);
            }
            all.sort_by_key(|sample| sample.id);
            all.drain(..all.len().saturating_sub(window as usize));
        }
        Ok(())
    }

    fn load_full_runs(&self, history: &mut History) -> Result<()> {
        let scope = &self.scope;
        let mut runs = self.connection.prepare(
            "SELECT extent, joules, max(id) FROM run WHERE extent NOT NULL AND joules NOT NULL
             AND machine = ? AND meter = ? AND mode = ? AND isolated = ? GROUP BY extent",
        )?;
        let rows = runs
            .query_map(params![scope.machine, scope.meter.name(), scope.mode, scope.isolated], |row| {
                Ok((Fingerprint(row.get(0)?), Joules(row.get(1)?)))
            })?;
        history.full_runs = rows.collect::<Result<_, _>>()?;
        let mut references = self.connection.prepare(
            "SELECT * FROM run WHERE machine = ? AND meter = ? AND mode = ? AND isolated = ?
             AND comparison -> 'reference' != 'null' ORDER BY comparison ->> '$.reference[0]', id DESC LIMIT ?",
        )?;
        let row = params![scope.machine, scope.meter.name(), scope.mode, scope.isolated, MAX_REFERENCES];
        history.references = references
            .query_map(row, compared_run)?
            .filter_map(Result::transpose)
            .collect::<Result<_, _>>()?;
        Ok(())
    }

    /// The latest failing runs in this mode, on any machine.
    pub fn failing_runs(&self) -> Result<Vec<FailingRun>> {
        let mut outcomes = self.connection.prepare(
            "SELECT run, unit, outcome = 'failed', chance FROM outcome WHERE run IN (
                 SELECT id FROM run WHERE verdict = 'failed' AND mode = ? ORDER BY id DESC LIMIT ?)",
        )?;
        let mut rows = outcomes.query(params![self.scope.mode, FAILING_RUNS])?;
        let mut runs: BTreeMap<i64, FailingRun> = BTreeMap::new();
        while let Some(row) = rows.next()? {
            let (run, unit) = (runs.entry(row.get(0)?).or_default(), UnitId::new(text(row, "unit")?));
            run.failed.extend(row.get::<_, bool>(2)?.then(|| unit.clone()));
            run.chances.extend(row.get::<_, Option<f64>>(3)?.map(|chance| (unit, chance)));
        }
        Ok(runs.into_values().collect())
    }

    /// The interrupted runs of `measure` that can be resumed: those that asked for the same `rounds`, and that
    /// started after the last `measure` to finish.
    pub fn unfinished_measurement(&self, rounds: Option<u32>) -> Result<Vec<RunId>> {
        let scope = &self.scope;
        let mut runs = self.connection.prepare(
            "WITH alike AS (SELECT * FROM run WHERE measuring AND machine = ? AND meter = ? AND mode = ? AND isolated = ?)
             SELECT id FROM alike WHERE rounds IS ? AND id > (SELECT coalesce(max(id), 0) FROM alike WHERE verdict NOT NULL)",
        )?;
        let ids = runs.query_map(
            params![scope.machine, scope.meter.name(), scope.mode, scope.isolated, rounds],
            |row| row.get(0).map(RunId),
        )?;
        Ok(ids.collect::<Result<_, _>>()?)
    }
}

/// `None` if the run's energy is unknown. A run from before comparisons were stored claims no saving.
pub(super) fn compared_run(row: &Row<'_>) -> rusqlite::Result<Option<ComparedRun>> {
    let Some(spent) = row.get::<_, Option<f64>>("spent_joules")?.map(Joules) else { return Ok(None) };
    let stored =
        row.get::<_, Option<String>>("comparison")?.and_then(|text| serde_json::from_str(&text).ok());
    let extra = if row.get("measuring")? { spent } else { Joules::default() };
    let comparison = stored.unwrap_or(Comparison { extra, ..Comparison::default() });
    Ok(Some(ComparedRun { id: RunId(row.get("id")?), machine: row.get("machine")?, spent, comparison }))
}

fn text<'a>(row: &'a Row<'_>, column: &str) -> Result<&'a str> {
    Ok(row.get_ref(column)?.as_str()?)
}

fn jit(is_quick: bool) -> JitTier {
    if is_quick { JitTier::Quick } else { JitTier::ProjectDefault }
}

fn unit_record(row: &Row<'_>) -> Result<UnitRecord> {
    let fingerprint = |column| row.get::<_, Option<i64>>(column).map(|value| value.map(Fingerprint));
    Ok(UnitRecord {
        module: ModuleId::new(text(row, "module")?),
        path: row.get::<_, Option<String>>("path")?.map(PathBuf::from),
        source: Fingerprint(row.get("source")?),
        has_no_tests: row.get("hollow")?,
        unstoppable: row.get("unstoppable")?,
        fixtures: serde_json::from_str::<Vec<String>>(text(row, "fixtures")?)?
            .iter()
            .map(FixtureId::new)
            .collect(),
        deferred_since: row.get::<_, Option<i64>>("deferred_since")?.map(RunId),
        last_passed_source: fingerprint("passed_as")?,
        original_order_failure: fingerprint("own_failure")?,
        unchecked_failure: row.get("unchecked_failure")?,
        changes: Fingerprint(row.get("changes")?),
        order_dependent: row.get("order_dependent")?,
        failure_history: serde_json::from_str(text(row, "track")?)?,
    })
}

fn sample(row: &Row<'_>, model: Option<Model>) -> Result<Sample> {
    let time = Duration::try_from_secs_f64(row.get("seconds")?)?;
    let cpu = Duration::try_from_secs_f64(row.get("cpu_seconds")?)?;
    let waiting = Duration::try_from_secs_f64(row.get("waiting_seconds")?)?;
    let modelled = model.map(|model| model.energy(cpu, time.saturating_sub(waiting)));
    Ok(Sample {
        id: (RunId(row.get("run")?), row.get("number")?),
        cost: Cost { joules: modelled.unwrap_or(Joules(row.get("joules")?)), time },
        meter_joules: modelled.or(row.get::<_, Option<f64>>("meter_joules")?.map(Joules)),
        source: Fingerprint(row.get("source")?),
        cold: row.get("cold")?,
        failed: row.get("failed")?,
        apportioned: row.get("apportioned")?,
        build: BuildKind::named(text(row, "build")?).unwrap_or_default(),
        jit: jit(row.get("quick_jit")?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::history::{SampleBasis, Subject};
    use crate::domain::summary::Action;
    use crate::run::events::{Event, Listener};
    use crate::store::ProfileConditions;

    #[test]
    fn rusage_takes_its_own_figure_from_another_meters_samples_and_the_model_leaves_out_waiting() {
        let folder = tempfile::tempdir().unwrap();
        let open = |meter| {
            Store::open(
                &folder.path().join("store"),
                ProfileConditions { meter, ..ProfileConditions::default() },
            )
            .unwrap()
        };
        let mut writer = open(Kind::Powermetrics).begin_run(Action::Measure, None).unwrap();
        let [cpu, waiting, time] = [1, 3, 4].map(Duration::from_secs);
        for (number, process_joules) in [(0, Some(Joules(5.0))), (1, None)] {
            let sample = Sample {
                id: (writer.run, number),
                cost: Cost { joules: Joules(9.0), time },
                ..Sample::default()
            };
            let basis = SampleBasis { cpu, waiting, process_joules };
            writer.handle(Event::Sampled { subject: &Subject::Tail, sample: &sample, basis }).unwrap();
        }
        let joules = |meter| -> Vec<Joules> {
            let history = open(meter).history(Some(Model::default())).unwrap();
            history.samples_of(&Subject::Tail).iter().map(|sample| sample.cost.joules).collect()
        };
        assert_eq!(joules(Kind::Rusage), [Joules(5.0)]);
        assert_eq!(joules(Kind::Model), [Model::default().energy(cpu, cpu); 2]);
        assert_eq!(joules(Kind::Powercap), []);
    }
}
