//! `improve --top`: shares one budget among the searches of several methods.
//!
//! In the first round, each method has a turn with an equal part of half the budget, unless merely starting its search
//! would cost more than that. In the second, the searches that are not complete go on, the most promising first, and
//! each turn gets half of what is left. Enough is always kept back to measure one finalist of each method that has any,
//! and to have Maven test a few of them.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::evaluator::{BASELINE_RUNS, MIN_GAIN};
use super::improver::Improver;
use super::outcome::Improvement;
use super::progress::Progress;
use super::sampling::Ranking;
use super::search_run::SearchRun;
use super::target::Target;
use crate::domain::cost::{Cost, Energy, Time};
use crate::domain::unit::Fingerprint;
use crate::platform::{cache_file, interrupt};

/// How many builds the budget is kept back for. Most finalists are rejected by their measurements, and need none.
const MAX_BUILDS_KEPT_BACK: usize = 2;

/// It is saved after each turn and at Ctrl-C, and deleted when it is complete.
#[derive(Serialize, Deserialize)]
pub struct Campaign {
    /// Stands for the project's files and the options. A saved campaign is resumed only under the same key.
    key: Fingerprint,
    /// The hottest first.
    methods: Vec<Entry>,
    /// The methods that are still to have a turn in this round, by index.
    turns: VecDeque<usize>,
    is_second_round: bool,
    /// The cost so far, sampling included.
    pub spent: Cost,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    progress: Progress,
    /// The most of its units' energy that the samples allow the method to take. No patch can save more.
    max_gain: f64,
    /// Nothing is left to do for the method.
    is_complete: bool,
}

impl Entry {
    fn awaits_validation(&self) -> bool {
        !self.is_complete && !self.progress.promising.is_empty()
    }

    /// What a turn costs before its first variant: a run for coverage and one to warm up, each in a new JVM, and the
    /// runs that measure the noise.
    fn start_cost(&self) -> Cost {
        self.progress.cold_run_cost * 2.0 + self.progress.run_cost * BASELINE_RUNS as f64
    }

    /// The higher the better: first the energy that the best variant seems to save, and then `max_gain`.
    fn promise(&self) -> (f64, f64) {
        let gain = self.progress.promising.first().map_or(0.0, |best| 1.0 - best.ratio);
        (gain * self.progress.run_cost.joules.0, self.max_gain)
    }
}

impl Campaign {
    /// Where a campaign is saved, in greentest's folder for a checkout.
    pub fn file(checkout: &Path) -> PathBuf {
        checkout.join("campaign.json")
    }

    pub fn saved(file: &Path, key: Fingerprint) -> Option<Self> {
        cache_file::read(file).filter(|campaign: &Self| campaign.key == key)
    }

    /// A campaign for the `size` hottest methods that leave room for edits.
    pub fn new(key: Fingerprint, size: usize, ranking: &Ranking, improver: &Improver<'_>) -> Result<Self> {
        let mut methods = Vec::new();
        for (method, hotspot) in ranking.methods.iter().zip(&ranking.hotspots.methods) {
            if methods.len() == size || hotspot.samples == 0 {
                break;
            }
            let target = Target::open(improver.sampling, method, improver.lab, improver.root)?;
            let Some(target) = target.filter(Target::has_room_for_edits) else { continue };
            let cold_run: Cost =
                hotspot.units.iter().filter_map(|unit| ranking.unit_costs.get(unit)).copied().sum();
            let mut progress = Progress::new(method, target.file);
            (progress.run_cost, progress.cold_run_cost) = (cold_run, cold_run);
            let max_gain = ranking.max_joules[method].0 / cold_run.joules.0.max(f64::MIN_POSITIVE);
            let is_complete = max_gain < MIN_GAIN;
            if is_complete {
                let share = 100.0 * max_gain;
                progress.add_notice(format!(
                    "not searched: it takes about {share:.1}% of the energy of the units that reach it, so no gain could be measured"
                ));
            }
            methods.push(Entry { progress, max_gain, is_complete });
        }
        let turns = (0..methods.len()).filter(|&index| !methods[index].is_complete).collect();
        Ok(Self { key, methods, turns, is_second_round: false, spent: improver.spent() })
    }

    /// Takes all the turns that are left, and returns each method's result.
    pub fn run(mut self, improver: &Improver<'_>, file: &Path) -> Result<Vec<Improvement>> {
        while let Some(&index) = self.turns.front() {
            let before = improver.spent();
            let result = self.take_turn(index, improver);
            self.spent = improver.spent();
            let entry = &mut self.methods[index];
            entry.progress.spent += self.spent.saturating_sub(before);
            if interrupt::signal().is_some() {
                cache_file::write(file, &self);
                (improver.print_progress)("The campaign is saved. The same command resumes it.".to_owned());
                anyhow::bail!("interrupted");
            }
            // One method that cannot be searched does not end the campaign.
            if let Err(error) = result {
                entry.progress.add_notice(format!("{error:#}"));
                entry.is_complete = true;
            }
            self.turns.pop_front();
            if self.turns.is_empty() && !self.is_second_round {
                self.start_second_round();
            }
            cache_file::write(file, &self);
        }
        let _ = std::fs::remove_file(file);
        Ok(self.methods.into_iter().map(|entry| improver.result(entry.progress)).collect())
    }

    fn start_second_round(&mut self) {
        let mut open: Vec<usize> =
            (0..self.methods.len()).filter(|&it| !self.methods[it].is_complete).collect();
        let promise = |&index: &usize| self.methods[index].promise();
        open.sort_by(|a, b| {
            promise(b).0.total_cmp(&promise(a).0).then(promise(b).1.total_cmp(&promise(a).1))
        });
        (self.turns, self.is_second_round) = (open.into(), true);
    }

    /// The share of the budget that is neither spent nor kept back.
    fn free_share(&self, improver: &Improver<'_>) -> f64 {
        let waiting = self.methods.iter().filter(|entry| entry.awaits_validation());
        let builds = improver.build * waiting.clone().count().min(MAX_BUILDS_KEPT_BACK) as f64;
        let measurements = waiting.map(|entry| entry.start_cost() + entry.progress.measurement_cost());
        1.0 - improver.share_of_budget(improver.spent() + measurements.sum() + builds)
    }

    fn take_turn(&mut self, index: usize, improver: &Improver<'_>) -> Result<()> {
        let free = self.free_share(improver);
        let open = self.methods.iter().filter(|entry| !entry.is_complete).count();
        let parts = if self.is_second_round { self.turns.len().min(2) } else { self.turns.len() + open };
        let (entry, share) = (&mut self.methods[index], free / parts as f64);
        let (start, validation) = (entry.start_cost(), improver.validation_cost(&entry.progress));
        // A turn has to leave at least as much for variants as it takes to start.
        let least = start * 2.0 + validation;
        let is_over_budget = if entry.awaits_validation() {
            improver.share_of_budget(improver.spent() + validation) > 1.0
        } else {
            improver.share_of_budget(least) > free
                || (!self.is_second_round && improver.share_of_budget(start) > share)
        };
        if is_over_budget {
            if self.is_second_round && entry.progress.trials.is_empty() {
                let needed = format!("{} in {}", Energy(least.joules), Time(least.time));
                entry
                    .progress
                    .add_notice(format!("not searched: that would take {needed} or more; raise --budget"));
            }
            return Ok(());
        }
        let method = entry.progress.method();
        (improver.print_progress)(format!("\nImproving {method}."));
        let target = Target::open(improver.sampling, &method, improver.lab, improver.root)?;
        let Some(mut search) =
            SearchRun::start(improver, target.context("its source has gone")?, &mut entry.progress)?
        else {
            entry.is_complete = true;
            return Ok(());
        };
        let is_complete = search.search(share)?;
        if is_complete || self.is_second_round {
            search.check_finalists()?;
            entry.is_complete = true;
        }
        Ok(())
    }
}
