//! One search from start to end, and what its finalists have to get through: minimising, fresh measurements, and Maven.

use std::path::Path;

use anyhow::{Result, ensure};
use meters::Joules;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use similar::TextDiff;

use super::edit::{Deck, Patch};
use super::outcome::{Fate, Improvement, Proposal};
use super::search::Searcher;
use super::stand::Stand;
use super::target::Target;
use super::trials::{Judgement, Trials};
use super::{Goal, Wishes};
use crate::budget::Budget;
use crate::cost::{Cost, count};
use crate::gauge::Gauge;
use crate::interrupt;
use crate::notice::some_of;
use crate::sampling::Sampling;
use crate::statistics::{deviation, t_95};
use crate::summary::SCHEMA;
use crate::tools::lab::{Classes, Lab};

/// Beyond this, hardly any gain could be told from chance.
const LOUDEST_NOISE: f64 = 0.35;
/// Of fresh JVMs, for the reported gain.
const PAIRS: usize = 8;
const SMALLEST_SURE_GAIN: f64 = 0.01;
const DIVERSE: usize = 5;
/// Each costs as much as many variants.
const REJECTIONS: usize = 3;
/// If more than half of so many single edits pass, the tests say little about the method.
const ENOUGH_EDITS: usize = 5;

/// Runs the whole suite under Maven with this source. The inner error says what failed.
pub type Validation<'a> = &'a dyn Fn(&[u8]) -> Result<Result<(), String>>;

pub struct Improver<'a> {
    pub wishes: Wishes,
    pub gauge: &'a Gauge,
    pub lab: &'a Lab,
    pub sampling: &'a Sampling,
    /// What one build with the whole suite costs.
    pub build: Cost,
    pub validate: Validation<'a>,
    pub say: &'a dyn Fn(String),
}

struct Finals<'a> {
    improver: &'a Improver<'a>,
    trials: Trials<'a>,
    entered: Vec<(Patch, Classes)>,
    result: Improvement,
}

impl Improver<'_> {
    pub fn improve(&self, target: Target) -> Result<Improvement> {
        let mut random = ChaCha8Rng::seed_from_u64(self.wishes.seed);
        let testers = target.testers(self.sampling, self.wishes.select, &mut random.clone());
        let stand = Stand::new(self.lab, self.sampling, self.gauge, testers);
        let (trials, left_out) = Trials::prepare(target, stand, self.wishes.fitness)?;
        let mut finals = Finals { improver: self, result: self.blank(&trials), trials, entered: Vec::new() };
        let notices = &mut finals.result.notices;
        if !left_out.is_empty() {
            notices.push(format!(
                "{} passes only under Maven, and so tests only the finalists",
                some_of(&left_out)
            ));
        }
        let deck = Deck::new(finals.trials.target.subject.edits());
        if deck.is_empty() {
            notices.push(
                "every statement that the tests execute holds a throw, a check, a lock or a close".to_owned(),
            );
            return Ok(finals.result);
        }
        finals.trials.find_noise()?;
        let noise = *finals.result.noise.insert(finals.trials.noise);
        if noise > LOUDEST_NOISE {
            let cure = "close other programs, or give the method a test that runs for longer";
            finals
                .result
                .notices
                .push(format!("the original varies by {:.0}% against itself; {cure}", 100.0 * noise));
            return Ok(finals.result);
        }
        let (units, all) = (count(finals.result.units.len(), "unit"), finals.result.suite_units);
        (self.say)(format!("Testing variants with {units} of {all}. The noise is {:.1}%.", 100.0 * noise));
        random.set_stream(1);
        finals.search(Searcher { deck, random })?;
        finals.hold()?;
        Ok(finals.sum_up())
    }

    fn blank(&self, trials: &Trials<'_>) -> Improvement {
        Improvement {
            schema: SCHEMA,
            command: "improve",
            meter: self.gauge.meter.into(),
            method: trials.target.method.to_string(),
            file: trials.target.file.clone(),
            wishes: self.wishes,
            units: trials.stand.testers.iter().filter(|it| it.is_chosen).map(|it| it.unit.clone()).collect(),
            suite_units: self.sampling.passed.len(),
            noise: None,
            survival: None,
            patches: Vec::new(),
            rejected: Vec::new(),
            notices: Vec::new(),
            spent_joules: None,
            seconds: 0.0,
            variants: Vec::new(),
        }
    }
}

impl Finals<'_> {
    fn search(&mut self, mut searcher: Searcher) -> Result<()> {
        let (wishes, mut fault) = (self.improver.wishes, None);
        searcher.run(&wishes, &mut |patch| {
            self.step(patch).unwrap_or_else(|error| fault.replace(error).and(None))
        });
        fault.map_or(Ok(()), Err)
    }

    fn step(&mut self, patch: &Patch) -> Result<Option<f64>> {
        let (wishes, tried) = (self.improver.wishes, self.result.variants.len());
        if !self.can_afford(3) {
            self.result
                .notices
                .push(format!("the budget ended the search after {}", count(tried, "variant")));
            return Ok(None);
        }
        let (judgement, variant) = self.trials.judge(patch)?;
        self.result.variants.push(variant);
        if (tried + 1) % wishes.population as usize == 0 {
            let best = self
                .trials
                .promising()
                .first()
                .map(|best| format!("the best seems to save {:.0}%", 100.0 * (1.0 - best.ratio)));
            (self.improver.say)(format!(
                "{:>8} variants; {}",
                tried + 1,
                best.as_deref().unwrap_or("none is better")
            ));
        }
        if wishes.goal == Goal::First && judgement.ratio < self.trials.threshold() {
            self.hold()?;
        }
        Ok((self.result.patches.is_empty()).then_some(judgement.ratio))
    }

    /// Whether so many more laps leave enough for one finalist.
    fn can_afford(&self, laps: usize) -> bool {
        let Improver { gauge, build, wishes, .. } = self.improver;
        // A lap in a fresh JVM costs about as much again.
        let needed = gauge.spent() + self.trials.lap * (laps + 4 * PAIRS) as f64 + *build;
        match wishes.budget {
            None => true,
            Some(Budget::Energy(joules)) => needed.joules <= joules,
            Some(Budget::Time(time)) => needed.time <= time,
            Some(Budget::Share(share)) => needed.joules <= build.joules * share,
        }
    }

    fn hold(&mut self) -> Result<()> {
        let wanted = if self.improver.wishes.goal == Goal::Diverse { DIVERSE } else { 1 };
        for finalist in self.trials.promising() {
            let Improvement { patches, rejected, .. } = &self.result;
            let is_over = patches.len() == wanted || rejected.len() == REJECTIONS;
            if is_over || !(self.entered.is_empty() || self.can_afford(0)) {
                break;
            }
            if self
                .entered
                .iter()
                .any(|(earlier, _)| earlier.iter().all(|edit| finalist.patch.contains(edit)))
            {
                continue;
            }
            let finalist = self.minimise(finalist)?;
            let classes = self.trials.compile(&finalist.patch)?;
            let Some(classes) = classes.filter(|classes| self.entered.iter().all(|it| it.1 != *classes))
            else {
                continue;
            };
            self.entered.push((finalist.patch.clone(), classes.clone()));
            let edits: Vec<String> =
                finalist.patch.iter().map(|&edit| self.trials.target.subject.describe(edit)).collect();
            (self.improver.say)(format!("Checking: {}.", edits.join(", ")));
            match self.examine(&finalist, &classes)? {
                Ok(proposal) => self.result.patches.push(Proposal { edits, ..proposal }),
                Err(why) => self.result.rejected.push(format!("{}: {why}", edits.join(", "))),
            }
        }
        Ok(())
    }

    /// Takes out each edit in turn, and leaves it out unless the loss can be measured.
    fn minimise(&mut self, mut finalist: Judgement) -> Result<Judgement> {
        let threshold = self.trials.threshold();
        let limit = (finalist.ratio + 1.0 - threshold).min(threshold);
        for place in (0..finalist.patch.len()).rev() {
            let mut shorter = finalist.patch.clone();
            shorter.remove(place);
            let (judgement, _) = self.trials.judge(&shorter)?;
            if judgement.ratio < limit {
                finalist = judgement;
            }
        }
        Ok(finalist)
    }

    /// The search's figures are not used: the best of many noisy tries always looks good.
    fn examine(&mut self, finalist: &Judgement, classes: &Classes) -> Result<Result<Proposal, String>> {
        let (fitness, original) = (self.improver.wishes.fitness, self.trials.original.clone());
        let (mut logs, mut saved) = (Vec::new(), Joules::default());
        for pair in 0..PAIRS {
            let mut costs = [Cost::default(); 2];
            for side in [pair % 2, 1 - pair % 2] {
                let lap = self.trials.stand.fresh_lap([&original, classes][side])?;
                ensure!(interrupt::signal().is_none(), "interrupted");
                let (None, Some(cost)) = (lap.failure, lap.cost) else {
                    return Ok(Err("in a fresh JVM, a unit failed or the meter gave no figure".to_owned()));
                };
                costs[side] = cost;
            }
            logs.push((fitness.of(costs[1]) / fitness.of(costs[0])).ln());
            saved += (costs[0].joules - costs[1].joules) / PAIRS as f64;
            // Giving up early cannot make a gain look surer than it is.
            if logs.len() >= PAIRS / 2 && gain(&logs).0 < 2.0 * SMALLEST_SURE_GAIN {
                break;
            }
        }
        let (gain, interval) = gain(&logs);
        if logs.len() < PAIRS || interval[0] < SMALLEST_SURE_GAIN {
            let [low, high] = interval.map(|share| 100.0 * share);
            return Ok(Err(format!("measured afresh, it saves between {low:.0}% and {high:.0}%")));
        }
        let Target { file, subject, .. } = &self.trials.target;
        let patched = subject.patched(&finalist.patch);
        if let Err(why) = (self.improver.validate)(&patched)? {
            return Ok(Err(why));
        }
        let diff = diff(file, &subject.source, &patched)?;
        let compared_inputs = finalist.compared_inputs;
        Ok(Ok(Proposal {
            diff,
            edits: Vec::new(),
            gain,
            interval,
            saved_joules: saved,
            break_even_runs: None,
            compared_inputs,
        }))
    }

    fn sum_up(self) -> Improvement {
        let mut result = self.result;
        let is_new = |fate: &Fate| !matches!(fate, Fate::Uncompilable | Fate::Duplicate);
        let fates: Vec<Fate> = result
            .variants
            .iter()
            .filter(|it| it.edits.len() == 1)
            .map(|it| it.fate)
            .filter(is_new)
            .collect();
        let survivors = fates.iter().filter(|fate| matches!(fate, Fate::Passed | Fate::Differs)).count();
        result.survival = (!fates.is_empty()).then(|| survivors as f64 / fates.len() as f64);
        if fates.len() >= ENOUGH_EDITS && 2 * survivors > fates.len() {
            let all = fates.len();
            result.notices.push(format!(
                "the tests are too weak to trust a patch: {survivors} of {all} random edits pass them"
            ));
        }
        if !result.patches.is_empty() {
            let idle = self.trials.target.subject.statements.iter().filter(|it| !it.is_executed).count();
            let idle =
                (idle > 0).then(|| format!("no test executes {} of the method", count(idle, "statement")));
            let is_blind = result.patches.iter().any(|patch| patch.compared_inputs == 0);
            let blind = "old and new were compared by the tests alone, since no call could be recorded and made again";
            result.notices.extend(idle.into_iter().chain(is_blind.then(|| blind.to_owned())));
        }
        result.patches.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        result
    }
}

/// The tab ends a name that has spaces in it.
fn diff(file: &Path, old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let mut diff = format!("--- a/{0}\t\n+++ b/{0}\t\n", file.display()).into_bytes();
    // Hunk by hunk, since the writer of a whole diff replaces what is not UTF-8.
    TextDiff::from_lines(old, new).unified_diff().iter_hunks().try_for_each(|hunk| hunk.to_writer(&mut diff))?;
    Ok(diff)
}

/// The share saved and its 95% interval, from the logarithms of some ratios.
fn gain(logs: &[f64]) -> (f64, [f64; 2]) {
    let count = logs.len() as f64;
    let mean = logs.iter().sum::<f64>() / count;
    let margin = t_95(logs.len() - 1) * deviation(logs).unwrap_or_default() / count.sqrt();
    (1.0 - mean.exp(), [1.0 - (mean + margin).exp(), 1.0 - (mean - margin).exp()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gain_is_of_the_geometric_mean() {
        let (gain, [low, high]) = gain(&[0.4_f64, 0.625, 0.5, 0.5].map(f64::ln));
        assert!((gain - 0.5).abs() < 1e-9 && (low - 0.332).abs() < 1e-3 && (high - 0.626).abs() < 1e-3);
    }
}
