//! Computes the figures of `greentest report` from the store's data. Serialised, [`Overview`] is that command's
//! `--json` document.

mod increase;
mod machines;
mod runs;

use std::collections::HashMap;

use jiff::Timestamp;
use meters::Joules;
use serde::Serialize;

pub use increase::{EarlierProfiles, Increase, IncreaseCheck};
pub use machines::MachineProfiles;
pub use runs::{NetSavings, Run, Savings, Trend};

use crate::domain::history::PastRun;
use crate::domain::hotspot::Hotspots;
use crate::domain::intensity::EmissionFactor;
use crate::domain::summary::{EnergySplit, FixtureSummary, MeterUsed, SCHEMA};
use crate::domain::unit::{ModuleId, UnitId};

#[derive(Serialize)]
pub struct Overview {
    schema: u32,
    command: &'static str,
    pub time: Timestamp,
    pub project: String,
    pub meter: MeterUsed,
    pub machines: usize,
    /// The energy of a full run, according to the profiles.
    pub joules: EnergySplit,
    /// Both `modules` and `tests` are sorted with the costliest first.
    pub modules: Vec<ModuleRow>,
    pub tests: Vec<UnitRow>,
    /// The set-up that units share, the costliest first.
    pub fixtures: Vec<FixtureSummary>,
    /// Oldest first.
    pub runs: Vec<Run>,
    pub trend: Option<Trend>,
    pub savings: Savings,
    pub net_savings: Option<NetSavings>,
    pub carbon: EmissionFactor,
    pub hotspots: Option<Hotspots>,
    pub against: Option<IncreaseCheck>,
}

#[derive(Serialize)]
pub struct ModuleRow {
    pub id: ModuleId,
    pub units: usize,
    /// The energy of the module's units and their shared fixtures.
    pub joules: Joules,
    /// The energy of building the module, and the overhead of its test processes.
    pub overhead_joules: Joules,
}

#[derive(Serialize)]
pub struct UnitRow {
    pub id: UnitId,
    pub module: ModuleId,
    /// The unit's outcome when it last ran.
    pub outcome: Option<String>,
    pub profile_joules: Option<Joules>,
    pub deviation_joules: Option<Joules>,
    pub interval_joules: Option<[Joules; 2]>,
    pub seconds: Option<f64>,
    /// How many samples the mean is computed from.
    pub samples: usize,
    /// The machine on which the profile was measured.
    pub machine: Option<String>,
    /// Every sample failed or included a cold start.
    pub flawed: bool,
    pub flaky_runs: u32,
    pub flaky_cases: Vec<String>,
    pub order_dependent: bool,
}

/// What the store has besides profiles.
pub struct Records {
    pub runs: Vec<PastRun>,
    /// How each unit last ended, and in how many runs it was flaky.
    pub outcomes: HashMap<UnitId, (String, u32)>,
    pub hotspots: Option<Hotspots>,
}

impl Overview {
    pub fn new(
        project: String,
        machines: &MachineProfiles,
        records: Records,
        carbon: EmissionFactor,
    ) -> Self {
        let mut tests: Vec<UnitRow> =
            machines.units().map(|unit| UnitRow::new(unit, machines, &records)).collect();
        let joules = |unit: &UnitRow| unit.profile_joules.map_or(-1.0, |joules| joules.0);
        tests.sort_by(|a, b| joules(b).total_cmp(&joules(a)).then(a.id.cmp(&b.id)));
        let row = |id: &ModuleId| ModuleRow {
            id: id.clone(),
            units: machines.history().tests_of(id).count(),
            joules: machines.tests(id).joules,
            overhead_joules: machines.overhead(id).joules,
        };
        let mut modules: Vec<ModuleRow> =
            machines.modules().map(row).filter(|module| module.units > 0).collect();
        modules.sort_by(|a, b| b.joules.0.total_cmp(&a.joules.0).then(a.id.cmp(&b.id)));
        let mut fixtures: Vec<_> = machines.modules().flat_map(|module| machines.fixtures(module)).collect();
        fixtures.sort_by(|(_, a), (_, b)| b.joules.0.total_cmp(&a.joules.0));
        let fixtures =
            fixtures.into_iter().map(|(id, cost)| FixtureSummary::new(id, Some(cost.joules))).collect();
        let test_joules: Joules = modules.iter().map(|module| module.joules).sum();
        let total = machines.full_run().map(|run| run.joules);
        Self {
            schema: SCHEMA,
            command: "report",
            time: Timestamp::now(),
            project,
            meter: machines.meter.into(),
            machines: machines.count(),
            joules: EnergySplit {
                total,
                tests: Some(test_joules),
                overhead: total.map(|total| total - test_joules),
            },
            modules,
            tests,
            runs: Run::all(&records.runs),
            trend: Trend::of(&records.runs),
            savings: Savings::of(&records.runs, carbon.grams_per_kwh),
            net_savings: NetSavings::of(&records.runs, carbon.grams_per_kwh),
            fixtures,
            carbon,
            hotspots: records.hotspots,
            against: None,
        }
    }

    /// The flaky units, starting with the one that was flaky in the most runs.
    pub fn flaky(&self) -> Vec<&UnitRow> {
        let is_flaky = |unit: &&UnitRow| unit.flaky_runs > 0 || !unit.flaky_cases.is_empty();
        let mut units: Vec<&UnitRow> = self.tests.iter().filter(is_flaky).collect();
        units.sort_by_key(|unit| std::cmp::Reverse(unit.flaky_runs));
        units
    }

    /// `joules` as a fraction of all the tests' energy.
    pub fn share(&self, joules: Joules) -> f64 {
        self.joules.tests.filter(|all| all.0 > 0.0).map_or(0.0, |all| joules.0 / all.0)
    }
}

impl UnitRow {
    fn new(id: &UnitId, machines: &MachineProfiles, records: &Records) -> Self {
        let (machine, profile) = machines.profile(id).unzip();
        let record = &machines.history().units[id];
        let (outcome, flaky_runs) = records.outcomes.get(id).cloned().unzip();
        Self {
            id: id.clone(),
            module: record.module.clone(),
            outcome,
            profile_joules: profile.map(|profile| profile.mean.joules),
            deviation_joules: profile.and_then(|profile| profile.deviation),
            interval_joules: profile.and_then(crate::plan::predict::Profile::interval),
            seconds: profile.map(|profile| profile.mean.time.as_secs_f64()),
            samples: profile.map_or(0, |profile| profile.used),
            machine: machine.map(str::to_owned),
            flawed: profile.is_some_and(|profile| profile.is_flawed),
            flaky_runs: flaky_runs.unwrap_or_default(),
            flaky_cases: record.failure_history.flips.iter().cloned().collect(),
            order_dependent: record.order_dependent,
        }
    }
}
