//! What greentest has saved, net of all that it has spent, against what the plain command would have used.
//!
//! The plain command is not run beside every run, so its energy is estimated from *references*: the runs of
//! `measure --baseline` or, failing those, several undisturbed runs of every unit.

use meters::Joules;
use serde::{Deserialize, Serialize};

use super::history::RunId;
use super::statistics::median;
use super::unit::Fingerprint;

/// The estimate is the median of this many references, those nearest in time. Full runs need that many, since one
/// may have paid for a first build.
const REFERENCES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// The plain command, as `measure --baseline` has run it.
    Baseline,
    /// greentest's own runs of every unit.
    FullRuns,
}

/// How a run compares with the plain command.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Comparison {
    /// Runs can be compared if they have the same key, which stands for their folder, arguments and shard.
    pub key: Fingerprint,
    pub units: usize,
    /// The share of a full run that the plain command would have got through: it stops after a failure. `None` if
    /// the run did another job than the plain command, as under a budget or when the build failed.
    pub share: Option<f64>,
    /// The energy of compiling that the plain command would have done in the very same way.
    pub compiling: Joules,
    /// The energy of work that the plain command would not have done at all: repeated units, or a whole measurement.
    pub extra: Joules,
    /// Set if the run is a reference, with its energy other than for compiling.
    pub reference: Option<(Basis, Joules)>,
}

#[derive(Clone, Debug)]
pub struct ComparedRun {
    pub id: RunId,
    pub machine: String,
    pub spent: Joules,
    pub comparison: Comparison,
}

/// Energy saved, which is negative if greentest has used more.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct NetSaving {
    pub joules: Joules,
    /// What the plain command would have used.
    pub plain_joules: Joules,
    pub basis: Basis,
}

impl ComparedRun {
    /// `None` if there is too little to go by, or the run did not do the plain command's job.
    pub fn saving(&self, references: &[&Self]) -> Option<NetSaving> {
        let Comparison { key, units, share, compiling, .. } = self.comparison;
        let estimate = |basis: Basis, needed: usize| {
            let alike = references.iter().filter(|it| it.comparison.key == key && it.machine == self.machine);
            let mut found: Vec<(u64, f64)> = alike
                .filter_map(|it| {
                    let (_, joules) = it.comparison.reference.filter(|&(its_basis, _)| its_basis == basis)?;
                    // A suite that has shrunk costs less. One that has grown may cost more, but that is not claimed.
                    let then = it.comparison.units;
                    let scale = if units < then { units as f64 / then as f64 } else { 1.0 };
                    Some((it.id.0.abs_diff(self.id.0), joules.0 * scale))
                })
                .collect();
            found.sort_by_key(|&(distance, _)| distance);
            let nearest: Vec<f64> = found.iter().take(REFERENCES).map(|&(_, joules)| joules).collect();
            (nearest.len() >= needed).then(|| (basis, Joules(median(nearest))))
        };
        let (basis, full) = estimate(Basis::Baseline, 1).or_else(|| estimate(Basis::FullRuns, REFERENCES))?;
        let plain_joules = full * share? + compiling;
        Some(NetSaving { joules: plain_joules - self.spent, plain_joules, basis })
    }

    /// The references among some runs.
    pub fn references<'a>(runs: impl IntoIterator<Item = &'a Self>) -> Vec<&'a Self> {
        runs.into_iter().filter(|run| run.comparison.reference.is_some()).collect()
    }
}

impl NetSaving {
    /// The saving of all these runs together. A run with no saving of its own counts as having cost what the plain
    /// command would have, plus its extra work. `None` if no run has a saving of its own.
    pub fn total(runs: &[&ComparedRun]) -> Option<Self> {
        let references = ComparedRun::references(runs.iter().copied());
        let savings: Vec<Option<Self>> = runs.iter().map(|run| run.saving(&references)).collect();
        let all = || savings.iter().flatten().map(|saving| saving.basis);
        let basis = all().find(|&basis| basis == Basis::FullRuns).or(all().next())?;
        let plain = |(run, saving): (&&ComparedRun, &Option<Self>)| {
            saving.map_or(run.spent - run.comparison.extra, |saving| saving.plain_joules)
        };
        let plain_joules: Joules = runs.iter().zip(&savings).map(plain).sum();
        Some(Self { joules: plain_joules - runs.iter().map(|run| run.spent).sum(), plain_joules, basis })
    }

    /// The saving as a fraction of the plain command's energy.
    pub fn share(self) -> f64 {
        self.joules.0 / self.plain_joules.0.max(f64::MIN_POSITIVE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(spent: f64, comparison: Comparison) -> ComparedRun {
        ComparedRun { id: RunId(0), machine: String::new(), spent: Joules(spent), comparison }
    }

    fn whole() -> Comparison {
        Comparison { units: 10, share: Some(1.0), ..Comparison::default() }
    }

    fn full(joules: f64) -> ComparedRun {
        run(joules, Comparison { reference: Some((Basis::FullRuns, Joules(joules))), ..whole() })
    }

    fn baseline(joules: f64) -> ComparedRun {
        let reference = Some((Basis::Baseline, Joules(joules)));
        run(joules, Comparison { share: None, extra: Joules(joules), reference, ..whole() })
    }

    fn total(runs: &[ComparedRun]) -> Option<(f64, f64)> {
        NetSaving::total(&Vec::from_iter(runs)).map(|it| (it.joules.0, it.plain_joules.0))
    }

    #[test]
    fn one_costly_full_run_is_no_basis_and_three_are() {
        let mut runs = vec![full(400.0), run(10.0, whole()), full(100.0)];
        assert_eq!(total(&runs), None);
        runs.push(full(90.0));
        assert_eq!(total(&runs), Some((-200.0, 400.0)));
    }

    #[test]
    fn every_run_counts_and_only_the_plain_commands_own_work_is_credited() {
        let saved_by =
            |spent, comparison| total(&[baseline(100.0), run(0.0, whole()), run(spent, comparison)]);
        let table = [
            ("an edit", 30.0, Comparison { compiling: Joules(20.0), ..whole() }, 90.0),
            ("an order check", 130.0, whole(), -30.0),
            ("an early failure", 10.0, Comparison { share: Some(0.25), ..whole() }, 15.0),
            ("a budget, with a rerun", 10.0, Comparison { share: None, extra: Joules(3.0), ..whole() }, -3.0),
            ("other arguments", 10.0, Comparison { key: Fingerprint(1), ..whole() }, 0.0),
            ("half of the suite is gone", 10.0, Comparison { units: 5, ..whole() }, 40.0),
        ];
        for (case, spent, comparison, saved) in table {
            assert_eq!(saved_by(spent, comparison).map(|(saved, _)| saved), Some(saved), "{case}");
        }
    }
}
