//! Scores each variant during the search, by comparing its cost with the original's on the same tests. The
//! measurement is quick and rough; `validation` makes the careful one.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Fitness;
use super::edit::{Edit, Patch};
use super::outcome::{Variant, VariantOutcome};
use super::target::Target;
use super::variant_runner::{VariantRun, VariantRunner};
use crate::domain::cost::Cost;
use crate::domain::statistics::{deviation, median};
use crate::domain::unit::UnitId;
use crate::jvm::lab::{CompiledClasses, RecordedCall};
use crate::platform::interrupt;

/// How many times the original is run before the search starts. Also how many of its latest runs make up the
/// baseline: their median is what each variant is compared with.
pub const BASELINE_RUNS: usize = 5;
/// If one run of the original takes at least this many seconds, it is run only three times before the search,
/// since long runs vary less.
const LONG_RUN_SECONDS: u64 = 3;
/// A run that takes less than this varies so much that two variants take several turns to be compared, not one.
const SHORT_RUN: Duration = Duration::from_millis(300);
const SHORT_RUN_REPEATS: usize = 4;
/// No smaller share of the cost counts as a gain, however low the noise is.
pub const MIN_GAIN: f64 = 0.03;

pub struct Evaluator<'a> {
    pub target: Target,
    pub variant_runner: VariantRunner<'a>,
    pub fitness: Fitness,
    pub original: CompiledClasses,
    /// Calls that the tests made to the original method. They are replayed on a variant, to check that it
    /// behaves as the original does.
    calls: Vec<RecordedCall>,
    /// The fitness (energy or time) of each run of the original, oldest first.
    baseline: Vec<f64>,
    /// What one run of the original costs.
    pub original_cost: Cost,
    /// The standard deviation of the original's first runs, as a share of their median.
    pub noise: f64,
    best_ratio: f64,
    pub rewrite_groups: Vec<Patch>,
    /// The evaluation of each distinct bytecode, so that equivalent patches are tested once.
    evaluations: HashMap<CompiledClasses, Evaluation>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Evaluation {
    /// The first patch that gave this bytecode.
    pub patch: Patch,
    /// The variant's cost divided by the original's. Infinite if the variant failed.
    pub ratio: f64,
    /// It has passed every check of the search, and is worth measuring in new JVMs.
    pub is_promising: bool,
    pub compared_inputs: usize,
}

impl<'a> Evaluator<'a> {
    /// Runs the tests on the instrumented original, to learn which statements they execute and to record
    /// calls. Also returns the units that are left out because they pass only under Maven.
    pub fn prepare(
        mut target: Target,
        mut variant_runner: VariantRunner<'a>,
        fitness: Fitness,
    ) -> Result<(Self, Vec<UnitId>)> {
        let [original, instrumented] =
            [target.method_source.source.clone(), target.method_source.instrumented()].map(|source| {
                let compiled = target.compiler.compile(&source)?;
                compiled.map_err(|error| {
                    anyhow!("{} does not compile outside Maven: {error}", target.file.display())
                })
            });
        let original = original?;
        let left_out = variant_runner.check_units(&instrumented?)?;
        ensure!(
            variant_runner.test_units.iter().any(|it| it.reaches_method)
                && variant_runner.test_units.iter().any(|it| it.is_chosen),
            "no unit that reaches {} passes outside Surefire, so no variant can be tested",
            target.method
        );
        let (executed, calls) = variant_runner.coverage()?;
        target.method_source.executed = executed;
        let evaluations = HashMap::from([(
            original.clone(),
            Evaluation { patch: Patch::new(), ratio: 1.0, is_promising: false, compared_inputs: 0 },
        )]);
        Ok((
            Self {
                rewrite_groups: target.method_source.rewrite_groups(),
                target,
                variant_runner,
                fitness,
                original,
                calls,
                baseline: Vec::new(),
                original_cost: Cost::default(),
                noise: 0.0,
                best_ratio: 1.0,
                evaluations,
            },
            left_out,
        ))
    }

    /// Runs the original several times, to set the baseline and `noise`.
    pub fn measure_noise(&mut self) -> Result<()> {
        while self.baseline.len()
            < if self.original_cost.time.as_secs() < LONG_RUN_SECONDS { BASELINE_RUNS } else { 3 }
        {
            self.measure_original()?;
        }
        // If there were five runs, ignore the costliest, so that one disturbed run cannot raise `noise`
        // enough to cancel the search.
        let mut fitnesses = self.baseline.clone();
        fitnesses.sort_by(f64::total_cmp);
        fitnesses.truncate(BASELINE_RUNS - 1);
        self.noise = deviation(&fitnesses).unwrap_or_default() / median(fitnesses);
        Ok(())
    }

    /// A variant whose ratio is below this may be a real gain.
    pub fn threshold(&self) -> f64 {
        1.0 - (2.0 * self.noise).clamp(MIN_GAIN, 0.25)
    }

    /// `None` if the patched source does not compile.
    pub fn compile(&self, patch: &[Edit]) -> Result<Option<CompiledClasses>> {
        Ok(self.target.compiler.compile(&self.target.method_source.patched(patch))?.ok())
    }

    /// Compiles and tests a patch. Returns its score for the search, and its entry for the report.
    pub fn evaluate(&mut self, patch: &Patch) -> Result<(Evaluation, Variant)> {
        let edits = self.target.method_source.describe(patch);
        let mut variant =
            Variant { edits, outcome: VariantOutcome::Uncompilable, ratio: None, test_joules: None };
        let mut evaluation = Evaluation {
            patch: patch.clone(),
            ratio: f64::INFINITY,
            is_promising: false,
            compared_inputs: 0,
        };
        let Some(classes) = self.compile(patch)? else { return Ok((evaluation, variant)) };
        if let Some(earlier) = self.evaluations.get(&classes) {
            return Ok((
                Evaluation { patch: patch.clone(), ..earlier.clone() },
                Variant { outcome: VariantOutcome::Duplicate, ..variant },
            ));
        }
        let run = self.variant_runner.run_chosen(&classes)?;
        variant.test_joules = run.cost.map(|cost| cost.joules);
        match self.screen(&classes, run, &mut evaluation)? {
            Ok(ratio) => {
                (evaluation.ratio, variant.ratio, variant.outcome) =
                    (ratio, Some(ratio), VariantOutcome::Passed);
            }
            Err(outcome) => variant.outcome = outcome,
        }
        ensure!(interrupt::signal().is_none(), "interrupted");
        self.best_ratio = self.best_ratio.min(evaluation.ratio);
        self.evaluations.insert(classes, evaluation.clone());
        Ok((evaluation, variant))
    }

    /// Turns a variant's first run into its cost ratio, or into the way in which it failed. A promising
    /// variant must also behave as the original does on the recorded calls.
    fn screen(
        &mut self,
        classes: &CompiledClasses,
        run: VariantRun,
        evaluation: &mut Evaluation,
    ) -> Result<Result<f64, VariantOutcome>> {
        let mut ratio = match self.warm_cost(classes, run)? {
            Ok(cost) => self.fitness.of(cost) / self.baseline_median(),
            Err(outcome) => return Ok(Err(outcome)),
        };
        // A ratio that beats the best so far is more often due to luck, or to a drop in the machine's load,
        // than to a real gain. So measure the original and the variant again, and keep the worst ratio.
        for _ in 0..self.repeats() {
            if ratio >= self.best_ratio.min(self.threshold()) {
                break;
            }
            let original = self.measure_original()?;
            let run = self.variant_runner.run_chosen(classes)?;
            match self.warm_cost(classes, run)? {
                Ok(cost) => ratio = ratio.max(self.fitness.of(cost) / original),
                Err(outcome) => return Ok(Err(outcome)),
            }
        }
        // A group of rewrites is promising whatever its ratio. Short tests spend most of their energy in code that
        // the JIT has not compiled yet, and a warm JVM does not show what a rewrite saves there.
        let is_promising = ratio < self.threshold() || self.rewrite_groups.contains(&evaluation.patch);
        if is_promising && !self.behaves_like_original(classes, evaluation)? {
            return Ok(Err(VariantOutcome::Differs));
        }
        evaluation.is_promising = is_promising;
        Ok(Ok(ratio))
    }

    /// Whether the recorded calls have the same results on a variant. Notes how many were compared.
    pub fn behaves_like_original(
        &mut self,
        classes: &CompiledClasses,
        evaluation: &mut Evaluation,
    ) -> Result<bool> {
        if self.calls.is_empty() {
            return Ok(true);
        }
        let comparison =
            self.variant_runner.compare(&self.target.method, &self.original, classes, &self.calls)?;
        evaluation.compared_inputs = comparison.matching_calls;
        Ok(!comparison.differs)
    }

    /// Whether `variant` costs measurably less than `other`, when the two take turns. Their ratios from the search
    /// cannot tell, since a finalist is the luckiest of many. One that fails here counts as the costlier.
    pub fn is_cheaper(&mut self, variant: &CompiledClasses, other: &CompiledClasses) -> Result<bool> {
        let mut fitnesses = [Vec::new(), Vec::new()];
        for _ in 0..self.repeats() {
            for (classes, fitnesses) in [variant, other].into_iter().zip(&mut fitnesses) {
                let run = self.variant_runner.run_chosen(classes)?;
                fitnesses.push(self.warm_cost(classes, run)?.map_or(f64::MAX, |cost| self.fitness.of(cost)));
            }
        }
        let [fitness, other_fitness] = fitnesses.map(median);
        Ok((other_fitness - fitness) / self.baseline_median() > 1.0 - self.threshold())
    }

    fn repeats(&self) -> usize {
        if self.original_cost.time < SHORT_RUN { SHORT_RUN_REPEATS } else { 1 }
    }

    /// The cost of `run`, or how it failed. If `run` had to start a JVM, or the meter gave no figure for it,
    /// the tests are run once more and that result is used instead.
    fn warm_cost(
        &mut self,
        classes: &CompiledClasses,
        mut run: VariantRun,
    ) -> Result<Result<Cost, VariantOutcome>> {
        if run.failure.is_none() && (run.was_cold || run.cost.is_none()) {
            run = self.variant_runner.run_chosen(classes)?;
        }
        match (run.failure, run.cost) {
            (Some(outcome), _) => Ok(Err(outcome)),
            (None, Some(cost)) => Ok(Ok(cost)),
            (None, None) => bail!("the meter gives no figure; see `greentest doctor`"),
        }
    }

    /// Adds one run of the original to the baseline, and returns its fitness. Gives up after three failures.
    fn measure_original(&mut self) -> Result<f64> {
        let original = self.original.clone();
        for _ in 0..3 {
            let run = self.variant_runner.run_chosen(&original)?;
            if let Ok(cost) = self.warm_cost(&original, run)? {
                self.variant_runner.save_baseline_times();
                self.original_cost = cost;
                self.baseline.push(self.fitness.of(cost));
                return Ok(self.fitness.of(cost));
            }
        }
        bail!(
            "the unchanged method no longer passes: a test is flaky, or a variant has damaged the copy's files"
        )
    }

    fn baseline_median(&self) -> f64 {
        median(self.baseline[self.baseline.len().saturating_sub(BASELINE_RUNS)..].to_vec())
    }
}
