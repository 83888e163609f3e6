//! Runs one search from start to end: measures the noise, tries patches within the budget, and has the
//! finalists validated.

use anyhow::Result;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::edit::{EditPool, Patch};
use super::evaluator::Evaluator;
use super::outcome::{Improvement, Proposal, VariantOutcome};
use super::search::Searcher;
use super::target::Target;
use super::validation::{MEASUREMENT_PAIRS, RunSuite, minimise, validate_finalist};
use super::variant_runner::VariantRunner;
use super::{Goal, SearchOptions};
use crate::domain::budget::Budget;
use crate::domain::cost::{Cost, count};
use crate::domain::notice::abbreviate_list;
use crate::domain::summary::SCHEMA;
use crate::improve::sampling::Sampling;
use crate::jvm::lab::{CompiledClasses, Lab};
use crate::platform::gauge::Gauge;

/// No search starts if `Evaluator::noise` is above this, since hardly any gain could be told from chance.
const MAX_NOISE: f64 = 0.35;
/// How many patches `--goal diverse` looks for.
const MAX_DIVERSE_PATCHES: usize = 5;
/// Validation stops after this many finalists are rejected, since validating one finalist costs as much as
/// testing many variants.
const MAX_REJECTIONS: usize = 3;
/// The user is warned of weak tests if more than half of the single-edit variants pass. The warning needs at
/// least this many such variants.
const MIN_EDITS_FOR_WARNING: usize = 5;

pub struct Improver<'a> {
    pub options: SearchOptions,
    pub gauge: &'a Gauge,
    pub lab: &'a Lab,
    pub sampling: &'a Sampling,
    /// What one build with the whole suite costs.
    pub build: Cost,
    pub validate: RunSuite<'a>,
    /// Prints a line of progress.
    pub print_progress: &'a dyn Fn(String),
}

/// The state of a search in progress.
struct SearchRun<'a> {
    improver: &'a Improver<'a>,
    evaluator: Evaluator<'a>,
    /// The finalists that have been validated, whether accepted or rejected.
    checked: Vec<(Patch, CompiledClasses)>,
    result: Improvement,
}

impl Improver<'_> {
    pub fn improve(&self, target: Target) -> Result<Improvement> {
        let mut random = ChaCha8Rng::seed_from_u64(self.options.seed);
        let test_units = target.test_units(self.sampling, self.options.select, &mut random.clone());
        let variant_runner = VariantRunner::new(self.lab, self.sampling, self.gauge, test_units);
        let (evaluator, left_out) = Evaluator::prepare(target, variant_runner, self.options.fitness)?;
        let mut run = SearchRun {
            improver: self,
            result: self.empty_result(&evaluator),
            evaluator,
            checked: Vec::new(),
        };
        let notices = &mut run.result.notices;
        if !left_out.is_empty() {
            notices.push(format!(
                "{} passes only under Maven, and so tests only the finalists",
                abbreviate_list(&left_out)
            ));
        }
        let edit_pool = EditPool::new(run.evaluator.target.method_source.edits());
        if edit_pool.is_empty() {
            notices.push(
                "every statement that the tests execute holds a throw, a check, a lock or a close".to_owned(),
            );
            return Ok(run.result);
        }
        run.evaluator.measure_noise()?;
        let noise = *run.result.noise.insert(run.evaluator.noise);
        if noise > MAX_NOISE {
            let advice = "close other programs, or give the method a test that runs for longer";
            run.result
                .notices
                .push(format!("the original varies by {:.0}% against itself; {advice}", 100.0 * noise));
            return Ok(run.result);
        }
        let (units, all) = (count(run.result.units.len(), "unit"), run.result.suite_units);
        (self.print_progress)(format!(
            "Testing variants with {units} of {all}. The noise is {:.1}%.",
            100.0 * noise
        ));
        random.set_stream(1);
        run.search(Searcher { edit_pool, random })?;
        run.check_finalists()?;
        Ok(run.finish())
    }

    fn empty_result(&self, evaluator: &Evaluator<'_>) -> Improvement {
        Improvement {
            schema: SCHEMA,
            command: "improve",
            meter: self.gauge.meter.into(),
            method: evaluator.target.method.to_string(),
            file: evaluator.target.file.clone(),
            options: self.options,
            units: evaluator
                .variant_runner
                .test_units
                .iter()
                .filter(|it| it.is_chosen)
                .map(|it| it.unit.clone())
                .collect(),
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

impl SearchRun<'_> {
    fn search(&mut self, mut searcher: Searcher) -> Result<()> {
        let (options, mut search_error) = (self.improver.options, None);
        searcher.run(&options, &mut |patch| {
            self.try_patch(patch).unwrap_or_else(|error| search_error.replace(error).and(None))
        });
        search_error.map_or(Ok(()), Err)
    }

    /// Evaluates one patch for the searcher. Returns its cost ratio, or `None` to end the search.
    fn try_patch(&mut self, patch: &Patch) -> Result<Option<f64>> {
        let (options, tried) = (self.improver.options, self.result.variants.len());
        if !self.can_afford(3) {
            self.result
                .notices
                .push(format!("the budget ended the search after {}", count(tried, "variant")));
            return Ok(None);
        }
        let (evaluation, variant) = self.evaluator.evaluate(patch)?;
        self.result.variants.push(variant);
        if (tried + 1) % options.population as usize == 0 {
            let best = self
                .evaluator
                .promising()
                .first()
                .map(|best| format!("the best seems to save {:.0}%", 100.0 * (1.0 - best.ratio)));
            (self.improver.print_progress)(format!(
                "{:>8} variants; {}",
                tried + 1,
                best.as_deref().unwrap_or("none is better")
            ));
        }
        if options.goal == Goal::First && evaluation.ratio < self.evaluator.threshold() {
            self.check_finalists()?;
        }
        Ok((self.result.patches.is_empty()).then_some(evaluation.ratio))
    }

    /// Whether the budget allows `runs` more runs of the tests, and then the validation of one finalist.
    fn can_afford(&self, runs: usize) -> bool {
        let Improver { gauge, build, options, .. } = self.improver;
        // Validation costs about four warm runs for each measurement pair: a pair is two runs in fresh JVMs,
        // and each of those costs about twice as much as a warm run.
        let needed =
            gauge.spent() + self.evaluator.original_cost * (runs + 4 * MEASUREMENT_PAIRS) as f64 + *build;
        match options.budget {
            None => true,
            Some(Budget::Energy(joules)) => needed.joules <= joules,
            Some(Budget::Time(time)) => needed.time <= time,
            Some(Budget::Share(share)) => needed.joules <= build.joules * share,
        }
    }

    /// Validates the promising variants, best first, until enough are accepted or too many rejected. Skips a
    /// patch that contains all of an earlier finalist's edits, or that minimises to an earlier finalist's
    /// bytecode.
    fn check_finalists(&mut self) -> Result<()> {
        let wanted = if self.improver.options.goal == Goal::Diverse { MAX_DIVERSE_PATCHES } else { 1 };
        for finalist in self.evaluator.promising() {
            let Improvement { patches, rejected, .. } = &self.result;
            let is_over = patches.len() == wanted || rejected.len() == MAX_REJECTIONS;
            if is_over || !(self.checked.is_empty() || self.can_afford(0)) {
                break;
            }
            if self
                .checked
                .iter()
                .any(|(earlier, _)| earlier.iter().all(|edit| finalist.patch.contains(edit)))
            {
                continue;
            }
            let finalist = minimise(&mut self.evaluator, finalist)?;
            let classes = self.evaluator.compile(&finalist.patch)?;
            let Some(classes) = classes.filter(|classes| self.checked.iter().all(|it| it.1 != *classes))
            else {
                continue;
            };
            self.checked.push((finalist.patch.clone(), classes.clone()));
            let edits: Vec<String> = finalist
                .patch
                .iter()
                .map(|&edit| self.evaluator.target.method_source.describe(edit))
                .collect();
            (self.improver.print_progress)(format!("Checking: {}.", edits.join(", ")));
            match validate_finalist(&mut self.evaluator, &finalist, &classes, self.improver.validate)? {
                Ok(proposal) => self.result.patches.push(Proposal { edits, ..proposal }),
                Err(why) => self.result.rejected.push(format!("{}: {why}", edits.join(", "))),
            }
        }
        Ok(())
    }

    /// Completes the result with `survival` (the share of single-edit variants that pass), and with warnings
    /// about how far the tests can be trusted.
    fn finish(self) -> Improvement {
        let mut result = self.result;
        let was_tested = |outcome: &VariantOutcome| {
            !matches!(outcome, VariantOutcome::Uncompilable | VariantOutcome::Duplicate)
        };
        let outcomes: Vec<VariantOutcome> = result
            .variants
            .iter()
            .filter(|it| it.edits.len() == 1)
            .map(|it| it.outcome)
            .filter(was_tested)
            .collect();
        let survivors = outcomes
            .iter()
            .filter(|outcome| matches!(outcome, VariantOutcome::Passed | VariantOutcome::Differs))
            .count();
        result.survival = (!outcomes.is_empty()).then(|| survivors as f64 / outcomes.len() as f64);
        if outcomes.len() >= MIN_EDITS_FOR_WARNING && 2 * survivors > outcomes.len() {
            let all = outcomes.len();
            result.notices.push(format!(
                "the tests are too weak to trust a patch: {survivors} of {all} random edits pass them"
            ));
        }
        if !result.patches.is_empty() {
            let unexecuted =
                self.evaluator.target.method_source.statements.iter().filter(|it| !it.is_executed).count();
            let unexecuted = (unexecuted > 0)
                .then(|| format!("no test executes {} of the method", count(unexecuted, "statement")));
            let has_no_comparison = result.patches.iter().any(|patch| patch.compared_inputs == 0);
            let no_comparison = "old and new were compared by the tests alone, since no call could be recorded and made again";
            result
                .notices
                .extend(unexecuted.into_iter().chain(has_no_comparison.then(|| no_comparison.to_owned())));
        }
        result.patches.sort_by(|a, b| b.gain.total_cmp(&a.gain));
        result
    }
}
