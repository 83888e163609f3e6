//! The past runs in a report: their list, their trend and their total savings.

use jiff::Timestamp;
use meters::Joules;
use serde::Serialize;

use crate::domain::history::PastRun;
use crate::domain::intensity::{Grams, Intensity};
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

/// The energy that the runs have saved in total. This is an estimate: no full run of the same code was made, so
/// each run is compared with the last full run before it.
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
    pub fn new(run: &PastRun) -> Self {
        Self {
            time: run.id.time(),
            verdict: run.verdict.clone(),
            measurement: run.is_measurement,
            full: run.is_full,
            joules: run.joules,
            test_joules: run.test_joules,
            full_run_joules: run.baseline_joules,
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
            runs.iter().filter_map(|run| run.baseline_joules.zip(run.joules)).collect();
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
