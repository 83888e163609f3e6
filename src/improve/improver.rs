//! One search from start to end: what is tried, which finalists are examined, and when it stops.

use anyhow::Result;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::edit::{Deck, Patch};
use super::outcome::{Fate, Improvement, Proposal};
use super::search::Searcher;
use super::target::Target;
use super::trials::Trials;
use super::validation::{PAIRS, Validation, examine, minimise};
use super::variant_runner::VariantRunner;
use super::{Goal, SearchOptions};
use crate::domain::budget::Budget;
use crate::domain::cost::{Cost, count};
use crate::domain::notice::some_of;
use crate::domain::summary::SCHEMA;
use crate::improve::sampling::Sampling;
use crate::jvm::lab::{Classes, Lab};
use crate::platform::gauge::Gauge;

/// Beyond this, hardly any gain could be told from chance.
const LOUDEST_NOISE: f64 = 0.35;
const DIVERSE: usize = 5;
/// Each costs as much as many variants.
const REJECTIONS: usize = 3;
/// If more than half of so many single edits pass, the tests say little about the method.
const ENOUGH_EDITS: usize = 5;

pub struct Improver<'a> {
    pub options: SearchOptions,
    pub gauge: &'a Gauge,
    pub lab: &'a Lab,
    pub sampling: &'a Sampling,
    /// What one build with the whole suite costs.
    pub build: Cost,
    pub validate: Validation<'a>,
    pub say: &'a dyn Fn(String),
}

struct Quest<'a> {
    improver: &'a Improver<'a>,
    trials: Trials<'a>,
    entered: Vec<(Patch, Classes)>,
    result: Improvement,
}

impl Improver<'_> {
    pub fn improve(&self, target: Target) -> Result<Improvement> {
        let mut random = ChaCha8Rng::seed_from_u64(self.options.seed);
        let testers = target.testers(self.sampling, self.options.select, &mut random.clone());
        let stand = VariantRunner::new(self.lab, self.sampling, self.gauge, testers);
        let (trials, left_out) = Trials::prepare(target, stand, self.options.fitness)?;
        let mut quest = Quest { improver: self, result: self.blank(&trials), trials, entered: Vec::new() };
        let notices = &mut quest.result.notices;
        if !left_out.is_empty() {
            notices.push(format!(
                "{} passes only under Maven, and so tests only the finalists",
                some_of(&left_out)
            ));
        }
        let deck = Deck::new(quest.trials.target.subject.edits());
        if deck.is_empty() {
            notices.push(
                "every statement that the tests execute holds a throw, a check, a lock or a close".to_owned(),
            );
            return Ok(quest.result);
        }
        quest.trials.find_noise()?;
        let noise = *quest.result.noise.insert(quest.trials.noise);
        if noise > LOUDEST_NOISE {
            let cure = "close other programs, or give the method a test that runs for longer";
            quest
                .result
                .notices
                .push(format!("the original varies by {:.0}% against itself; {cure}", 100.0 * noise));
            return Ok(quest.result);
        }
        let (units, all) = (count(quest.result.units.len(), "unit"), quest.result.suite_units);
        (self.say)(format!("Testing variants with {units} of {all}. The noise is {:.1}%.", 100.0 * noise));
        random.set_stream(1);
        quest.search(Searcher { deck, random })?;
        quest.hold()?;
        Ok(quest.sum_up())
    }

    fn blank(&self, trials: &Trials<'_>) -> Improvement {
        Improvement {
            schema: SCHEMA,
            command: "improve",
            meter: self.gauge.meter.into(),
            method: trials.target.method.to_string(),
            file: trials.target.file.clone(),
            options: self.options,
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

impl Quest<'_> {
    fn search(&mut self, mut searcher: Searcher) -> Result<()> {
        let (options, mut fault) = (self.improver.options, None);
        searcher.run(&options, &mut |patch| {
            self.step(patch).unwrap_or_else(|error| fault.replace(error).and(None))
        });
        fault.map_or(Ok(()), Err)
    }

    fn step(&mut self, patch: &Patch) -> Result<Option<f64>> {
        let (options, tried) = (self.improver.options, self.result.variants.len());
        if !self.can_afford(3) {
            self.result
                .notices
                .push(format!("the budget ended the search after {}", count(tried, "variant")));
            return Ok(None);
        }
        let (judgement, variant) = self.trials.judge(patch)?;
        self.result.variants.push(variant);
        if (tried + 1) % options.population as usize == 0 {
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
        if options.goal == Goal::First && judgement.ratio < self.trials.threshold() {
            self.hold()?;
        }
        Ok((self.result.patches.is_empty()).then_some(judgement.ratio))
    }

    /// Whether so many more laps leave enough for one finalist.
    fn can_afford(&self, laps: usize) -> bool {
        let Improver { gauge, build, options, .. } = self.improver;
        // A lap in a fresh JVM costs about as much again.
        let needed = gauge.spent() + self.trials.lap * (laps + 4 * PAIRS) as f64 + *build;
        match options.budget {
            None => true,
            Some(Budget::Energy(joules)) => needed.joules <= joules,
            Some(Budget::Time(time)) => needed.time <= time,
            Some(Budget::Share(share)) => needed.joules <= build.joules * share,
        }
    }

    fn hold(&mut self) -> Result<()> {
        let wanted = if self.improver.options.goal == Goal::Diverse { DIVERSE } else { 1 };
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
            let finalist = minimise(&mut self.trials, finalist)?;
            let classes = self.trials.compile(&finalist.patch)?;
            let Some(classes) = classes.filter(|classes| self.entered.iter().all(|it| it.1 != *classes))
            else {
                continue;
            };
            self.entered.push((finalist.patch.clone(), classes.clone()));
            let edits: Vec<String> =
                finalist.patch.iter().map(|&edit| self.trials.target.subject.describe(edit)).collect();
            (self.improver.say)(format!("Checking: {}.", edits.join(", ")));
            match examine(&mut self.trials, &finalist, &classes, self.improver.validate)? {
                Ok(proposal) => self.result.patches.push(Proposal { edits, ..proposal }),
                Err(why) => self.result.rejected.push(format!("{}: {why}", edits.join(", "))),
            }
        }
        Ok(())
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
