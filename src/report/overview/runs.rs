//! The past runs in a report: their list, their trend and their total savings.

use jiff::Timestamp;
use meters::Joules;
use serde::Serialize;

use crate::domain::history::PastRun;
use crate::domain::intensity::{Grams, Intensity};
use crate::domain::saving::{ComparedRun, NetSaving};
use crate::domain::statistics::median;

/// A trend compares at most this many recent runs with as many before them.
const TREND_RUNS: usize = 10;

#[derive(Serialize)]
pub struct Run {
    pub time: Timestamp,
    pub verdict: String,
    /// The run was a `measure`, so `joules` is the mean of its rounds.
    pub measurement: bool,
    pub full: bool,
    pub joules: Option<Joules>,
    pub test_joules: Option<Joules>,
    pub full_run_joules: Option<Joules>,
    /// What the plain command would have used, if that can be estimated.
    pub plain_joules: Option<Joules>,
    pub ran: u32,
    pub unaffected: u32,
}

/// The median energy of the most recent runs, and of the runs before those. Each group has `runs` runs.
#[derive(Clone, Copy, Serialize)]
pub struct Trend {
    pub runs: usize,
    pub recent_joules: Joules,
    pub earlier_joules: Joules,
}

/// The saving of all runs together, net of all that they have spent.
#[derive(Clone, Copy, Serialize)]
pub struct NetSavings {
    #[serde(flatten)]
    pub saving: NetSaving,
    pub runs: usize,
    pub grams: Grams,
}

impl NetSavings {
    pub fn of(runs: &[PastRun], intensity: Intensity) -> Option<Self> {
        let runs: Vec<&ComparedRun> = runs.iter().filter_map(|run| run.compared.as_ref()).collect();
        NetSaving::total(&runs).map(|saving| Self {
            saving,
            runs: runs.len(),
            grams: intensity.of(saving.joules),
        })
    }
}

/// How much less the runs that left out unaffected units have used than the last full run before each. Only the JSON
/// shows it.
#[derive(Clone, Copy, Serialize)]
pub struct Savings {
    pub runs: usize,
    pub full_run_joules: Joules,
    pub joules: Joules,
    pub grams: Grams,
    /// The energy that `measure` has used. It is not subtracted from `joules`.
    pub measuring_joules: Joules,
}

impl Run {
    pub fn all(runs: &[PastRun]) -> Vec<Self> {
        let references = ComparedRun::references(runs.iter().filter_map(|run| run.compared.as_ref()));
        runs.iter().map(|run| Self::new(run, &references)).collect()
    }

    fn new(run: &PastRun, references: &[&ComparedRun]) -> Self {
        Self {
            time: run.id.time(),
            verdict: run.verdict.clone(),
            measurement: run.is_measurement,
            full: run.is_full,
            joules: run.joules,
            test_joules: run.test_joules,
            full_run_joules: run.full_run_joules,
            plain_joules: run.compared.as_ref().and_then(|it| Some(it.saving(references)?.plain_joules)),
            ran: run.ran,
            unaffected: run.unaffected,
        }
    }
}

impl Trend {
    pub fn of(runs: &[PastRun]) -> Option<Self> {
        let latest: Vec<f64> = runs.iter().rev().filter_map(|run| Some(run.joules?.0)).collect();
        let runs = Some((latest.len() / 2).min(TREND_RUNS)).filter(|&runs| runs > 0)?;
        let [recent_joules, earlier_joules] =
            [0, runs].map(|from| Joules(median(latest[from..from + runs].to_vec())));
        Some(Self { runs, recent_joules, earlier_joules })
    }
}

impl Savings {
    pub fn of(runs: &[PastRun], intensity: Intensity) -> Self {
        let pairs: Vec<(Joules, Joules)> =
            runs.iter().filter_map(|run| run.full_run_joules.zip(run.joules)).collect();
        let joules = pairs.iter().map(|&(full, used)| full - used).sum();
        Self {
            runs: pairs.len(),
            full_run_joules: pairs.iter().map(|pair| pair.0).sum(),
            joules,
            grams: intensity.of(joules),
            measuring_joules: runs
                .iter()
                .filter(|run| run.is_measurement)
                .filter_map(|run| run.spent_joules)
                .sum(),
        }
    }
}
