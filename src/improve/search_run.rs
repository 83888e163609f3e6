//! The search of one method, while its JVMs are running: measures the noise, tries patches, and has the finalists
//! validated. All that it finds goes into a [`Progress`], from which a later `SearchRun` can go on.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::Goal;
use super::edit::Patch;
use super::evaluator::Evaluator;
use super::improver::Improver;
use super::outcome::VariantOutcome;
use super::progress::{Progress, Trial};
use super::search::Searcher;
use super::target::Target;
use super::validation::{minimise, validate_finalist};
use super::variant_runner::VariantRunner;
use crate::domain::cost::count;
use crate::domain::notice::abbreviate_list;
use crate::jvm::lab::CompiledClasses;
use crate::platform::interrupt;

/// No search starts if `Evaluator::noise` is above this, since hardly any gain could be told from chance.
const MAX_NOISE: f64 = 0.35;
/// How many patches `--goal diverse` looks for.
const MAX_DIVERSE_PATCHES: usize = 5;
/// Validation stops after this many finalists are rejected, since validating one finalist costs as much as
/// testing many variants.
const MAX_REJECTIONS: usize = 3;

pub struct SearchRun<'a> {
    improver: &'a Improver<'a>,
    evaluator: Evaluator<'a>,
    progress: &'a mut Progress,
    random: ChaCha8Rng,
}

impl<'a> SearchRun<'a> {
    /// `None` if the method cannot be searched. A notice in `progress` then says why.
    pub fn start(
        improver: &'a Improver<'a>,
        target: Target,
        progress: &'a mut Progress,
    ) -> Result<Option<Self>> {
        let Improver { options, lab, sampling, gauge, .. } = improver;
        let mut random = ChaCha8Rng::seed_from_u64(options.seed);
        let test_units = target.test_units(sampling, options.select, &mut random.clone());
        let variant_runner = VariantRunner::new(lab, sampling, gauge, test_units);
        let (mut evaluator, left_out) = Evaluator::prepare(target, variant_runner, options.fitness)?;
        ensure!(interrupt::signal().is_none(), "interrupted");
        let chosen = evaluator.variant_runner.test_units.iter().filter(|it| it.is_chosen);
        progress.units = chosen.map(|it| it.unit.clone()).collect();
        progress.unexecuted_statements = evaluator.target.method_source.unexecuted_statements();
        if !left_out.is_empty() {
            let units = abbreviate_list(&left_out);
            progress.add_notice(format!("{units} passes only under Maven, and so tests only the finalists"));
        }
        if evaluator.target.method_source.edit_pool().is_empty() {
            let cause = "holds a throw, a check, a lock or a close, or is needed for the method to compile";
            progress.add_notice(format!("every statement that the tests execute {cause}"));
            return Ok(None);
        }
        let before = improver.spent();
        evaluator.variant_runner.run_chosen(&evaluator.original)?;
        progress.cold_run_cost = improver.spent().saturating_sub(before);
        evaluator.measure_noise()?;
        (progress.noise, progress.run_cost) = (Some(evaluator.noise), evaluator.original_cost);
        let noise = 100.0 * evaluator.noise;
        if evaluator.noise > MAX_NOISE {
            let advice = "close other programs, or give the method a test that runs for longer";
            progress.add_notice(format!("the original varies by {noise:.0}% against itself; {advice}"));
            return Ok(None);
        }
        let (units, all) = (count(progress.units.len(), "unit"), sampling.passed.len());
        (improver.print_progress)(format!(
            "Testing variants with {units} of {all}. The noise is {noise:.1}%."
        ));
        random.set_stream(1);
        Ok(Some(Self { improver, evaluator, progress, random }))
    }

    /// Tries patches until the search is complete, or has used `share` of the budget. Returns whether it is complete.
    pub fn search(&mut self, share: f64) -> Result<bool> {
        let improver = self.improver;
        let budget_used = || improver.share_of_budget(improver.spent());
        let (end, earlier_trials, mut search_error) =
            (budget_used() + share, self.progress.trials.len(), None);
        let edit_pool = self.evaluator.target.method_source.edit_pool();
        self.progress.is_cut_short = false;
        Searcher { edit_pool, random: self.random.clone() }.run(&improver.options, &mut |patch| {
            // The same seed and the same results lead to the same patches. So a search that is resumed starts from
            // the beginning, and gets back to where it was at no cost.
            if let Some(trial) = self.progress.trials[..earlier_trials].iter().find(|it| it.patch == *patch) {
                return Some(trial.ratio.unwrap_or(f64::INFINITY));
            }
            if budget_used() > end || !self.can_afford(3) {
                self.progress.is_cut_short = true;
                return None;
            }
            self.try_patch(patch).unwrap_or_else(|error| search_error.replace(error).and(None))
        });
        search_error.map_or(Ok(!self.progress.is_cut_short), Err)
    }

    /// Evaluates one patch for the searcher. Returns its cost ratio, or `None` to end the search.
    fn try_patch(&mut self, patch: &Patch) -> Result<Option<f64>> {
        let (evaluation, variant) = self.evaluator.evaluate(patch)?;
        let (options, ratio) = (self.improver.options, evaluation.ratio);
        let is_promising = evaluation.is_promising && variant.outcome == VariantOutcome::Passed;
        let Progress { trials, promising, .. } = &mut *self.progress;
        trials.push(Trial { patch: patch.clone(), ratio: ratio.is_finite().then_some(ratio), variant });
        if is_promising {
            promising.insert(promising.partition_point(|it| it.ratio <= ratio), evaluation);
        }
        if trials.len() % options.population as usize == 0 {
            let best = promising
                .first()
                .filter(|it| it.ratio < self.evaluator.threshold())
                .map(|it| format!("the best seems to save {:.0}%", 100.0 * (1.0 - it.ratio)));
            let best = best.as_deref().unwrap_or("none is better");
            (self.improver.print_progress)(format!("{:>8} variants; {best}", trials.len()));
        }
        if options.goal == Goal::First && is_promising {
            self.check_finalists()?;
        }
        Ok(self.progress.accepted.is_empty().then_some(ratio))
    }

    /// Whether the budget allows `runs` more runs of the tests, and then the validation of one finalist.
    fn can_afford(&self, runs: usize) -> bool {
        let (improver, run) = (self.improver, self.evaluator.original_cost);
        improver
            .share_of_budget(improver.spent() + run * runs as f64 + improver.validation_cost(self.progress))
            <= 1.0
    }

    /// Validates the promising variants, best first, until enough are accepted or too many rejected. Skips a
    /// patch that contains all of an earlier finalist's edits, or that minimises to an earlier finalist's
    /// bytecode.
    pub fn check_finalists(&mut self) -> Result<()> {
        let wanted = if self.improver.options.goal == Goal::Diverse { MAX_DIVERSE_PATCHES } else { 1 };
        for finalist in self.progress.promising.clone() {
            let Progress { accepted, rejected, checked, .. } = &*self.progress;
            let is_over = accepted.len() == wanted || rejected.len() == MAX_REJECTIONS;
            if is_over || !(checked.is_empty() || self.can_afford(0)) {
                break;
            }
            if checked.iter().any(|earlier| earlier.iter().all(|edit| finalist.patch.contains(edit))) {
                continue;
            }
            let finalist = minimise(&mut self.evaluator, finalist)?;
            let Some(classes) = self.compile_if_unchecked(&finalist.patch)? else { continue };
            let edits = abbreviate_list(&self.evaluator.target.method_source.describe(&finalist.patch));
            (self.improver.print_progress)(format!("Checking: {edits}."));
            let result = validate_finalist(&mut self.evaluator, &finalist, &classes, self.improver.validate)?;
            // A build that has been interrupted looks like one that has failed.
            ensure!(interrupt::signal().is_none(), "interrupted");
            self.progress.checked.push(finalist.patch);
            match result {
                Ok(accepted) => self.progress.accepted.push(accepted),
                Err(why) => self.progress.rejected.push(format!("{edits}: {why}")),
            }
            self.progress.accepted.sort_by(|a, b| b.0.gain.total_cmp(&a.0.gain));
        }
        Ok(())
    }

    /// `None` if the patch gives the bytecode of a finalist that has been checked.
    fn compile_if_unchecked(&self, patch: &Patch) -> Result<Option<CompiledClasses>> {
        let classes = self.evaluator.compile(patch)?;
        for earlier in &self.progress.checked {
            if self.evaluator.compile(earlier)? == classes {
                return Ok(None);
            }
        }
        Ok(classes)
    }
}
