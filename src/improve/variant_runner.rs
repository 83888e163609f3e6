//! Runs units against one variant after another, and measures the cost. It keeps a warm JVM for each module.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::outcome::VariantOutcome;
use crate::domain::cost::Cost;
use crate::domain::method::Method;
use crate::domain::unit::UnitId;
use crate::improve::sampling::Sampling;
use crate::jvm::lab::{CallComparison, CompiledClasses, Lab, NoReply, RecordedCall, Runner, RunnerOptions};
use crate::platform::gauge::Gauge;

/// The timeout for a unit whose time on the original is not known.
const UNTIMED_TIMEOUT: Duration = Duration::from_mins(10);
/// A unit times out after twice its time on the original, plus this grace period.
const GRACE: Duration = Duration::from_secs(1);
/// Replaces `GRACE` in a new JVM, which must first load its libraries.
const COLD_GRACE: Duration = Duration::from_secs(8);

/// A unit that reaches the target method, or is chosen to test its variants, or both.
pub struct TestUnit {
    pub unit: UnitId,
    class: String,
    /// An index into `Sampling::modules`.
    module: usize,
    pub reaches_method: bool,
    pub is_chosen: bool,
    /// How long the unit takes on the original method.
    baseline_time: Duration,
    latest_time: Duration,
    runs: u32,
    failures: u32,
}

impl TestUnit {
    pub fn new(unit: UnitId, class: &str, module: usize, reaches_method: bool, is_chosen: bool) -> Self {
        Self {
            unit,
            class: class.to_owned(),
            module,
            reaches_method,
            is_chosen,
            baseline_time: Duration::ZERO,
            latest_time: Duration::ZERO,
            runs: 0,
            failures: 0,
        }
    }

    /// The expected time that this unit takes to expose one failing variant. Units with the lowest value run
    /// first.
    fn seconds_per_failure(&self) -> f64 {
        let prior = if self.reaches_method { 1.0 } else { 0.001 };
        self.baseline_time.as_secs_f64() * f64::from(self.runs + 2) / (f64::from(self.failures) + prior)
    }
}

pub struct VariantRunner<'a> {
    lab: &'a Lab,
    sampling: &'a Sampling,
    gauge: &'a Gauge,
    pub test_units: Vec<TestUnit>,
    /// The running JVMs, by module index.
    runners: HashMap<usize, Runner>,
    options: RunnerOptions,
}

/// The result of running the tests on one variant.
pub struct VariantRun {
    pub failure: Option<VariantOutcome>,
    /// `None` if the meter gave no figure.
    pub cost: Option<Cost>,
    /// A JVM had to be started for this run, which inflates the cost.
    pub was_cold: bool,
}

impl<'a> VariantRunner<'a> {
    pub fn new(lab: &'a Lab, sampling: &'a Sampling, gauge: &'a Gauge, test_units: Vec<TestUnit>) -> Self {
        Self {
            lab,
            sampling,
            gauge,
            test_units,
            runners: HashMap::new(),
            options: RunnerOptions { is_lightweight: true, uses_quick_jit: true },
        }
    }

    /// Runs and times every unit on the instrumented original. Units that fail here pass only under Maven:
    /// they are removed, and returned. If any unit fails, all are tried again with
    /// `RunnerOptions::is_lightweight` off, and that option stays off if fewer units then fail.
    pub fn check_units(&mut self, instrumented: &CompiledClasses) -> Result<Vec<UnitId>> {
        let mut failing = self.failing_units(instrumented)?;
        if !failing.is_empty() {
            self.options.is_lightweight = false;
            let still_failing = self.failing_units(instrumented)?;
            self.options.is_lightweight = still_failing.len() >= failing.len();
            if !self.options.is_lightweight {
                failing = still_failing;
            }
        }
        self.test_units.retain(|test_unit| !failing.contains(&test_unit.unit));
        Ok(failing)
    }

    fn failing_units(&mut self, classes: &CompiledClasses) -> Result<Vec<UnitId>> {
        self.runners.clear();
        let mut failing = Vec::new();
        for index in 0..self.test_units.len() {
            let TestUnit { module, .. } = self.test_units[index];
            if !self.runners.contains_key(&module) {
                self.runner(module)?.0.load(classes)?;
            }
            if self.run_one(index, UNTIMED_TIMEOUT).is_some() {
                failing.push(self.test_units[index].unit.clone());
            }
        }
        self.save_baseline_times();
        Ok(failing)
    }

    /// Saves each unit's latest time as its `baseline_time`. This is done after every run of the original,
    /// not just the first: the first run is slow (a cold JVM, instrumented code), and would make the timeouts
    /// too long.
    pub fn save_baseline_times(&mut self) {
        self.test_units.iter_mut().for_each(|test_unit| test_unit.baseline_time = test_unit.latest_time);
    }

    /// What the instrumented original recorded: the statements that ran, and calls to compare variants on.
    pub fn coverage(&mut self) -> Result<(BTreeSet<usize>, Vec<RecordedCall>)> {
        let (mut executed, mut calls) = (BTreeSet::new(), Vec::new());
        for runner in self.runners.values_mut() {
            let (module_executed, module_calls) = runner.coverage()?;
            executed.extend(module_executed);
            calls.extend(module_calls);
        }
        // Stop the JVMs, since `check_units` may have changed `options` after they started.
        self.runners.clear();
        Ok((executed, calls))
    }

    /// Runs the chosen units until one fails, starting with those that expose failures most cheaply.
    pub fn run_chosen(&mut self, classes: &CompiledClasses) -> Result<VariantRun> {
        self.test_units.sort_by(|a, b| a.seconds_per_failure().total_cmp(&b.seconds_per_failure()));
        self.run(classes, |test_unit| test_unit.is_chosen)
    }

    /// Runs the units that reach the method in new JVMs, with the project's own JIT settings.
    pub fn run_in_fresh_jvms(&mut self, classes: &CompiledClasses) -> Result<VariantRun> {
        self.runners.clear();
        self.options.uses_quick_jit = false;
        let run = self.run(classes, |test_unit| test_unit.reaches_method);
        self.options.uses_quick_jit = true;
        self.runners.clear();
        run
    }

    /// Compares two versions of `method` on `calls`. If the JVM gives no result, that counts as a difference.
    pub fn compare(
        &mut self,
        method: &Method,
        old: &CompiledClasses,
        new: &CompiledClasses,
        calls: &[RecordedCall],
    ) -> Result<CallComparison> {
        let module = self
            .test_units
            .iter()
            .filter(|it| it.reaches_method)
            .map(|it| it.module)
            .max()
            .context("no unit is left")?;
        let runner = self.runner(module)?.0;
        let comparison = runner.compare(&method.0, old, new, calls);
        if comparison.is_err() || runner.has_stray_thread {
            self.runners.remove(&module);
        }
        Ok(comparison.unwrap_or(CallComparison { differs: true, matching_calls: 0 }))
    }

    fn run(&mut self, classes: &CompiledClasses, is_wanted: fn(&TestUnit) -> bool) -> Result<VariantRun> {
        let indices: Vec<usize> =
            (0..self.test_units.len()).filter(|&index| is_wanted(&self.test_units[index])).collect();
        let mut cold_modules = BTreeSet::new();
        for module in indices.iter().map(|&index| self.test_units[index].module).collect::<BTreeSet<_>>() {
            let (runner, is_new) = self.runner(module)?;
            cold_modules.extend(is_new.then_some(module));
            if runner.load(classes).is_err() {
                self.runners.remove(&module);
                return Ok(VariantRun {
                    failure: Some(VariantOutcome::Crashed),
                    cost: None,
                    was_cold: false,
                });
            }
        }
        let was_cold = !cold_modules.is_empty();
        let (failure, cost) = self.gauge.measure(|| {
            indices.into_iter().find_map(|index| {
                let test_unit = &mut self.test_units[index];
                let grace = if cold_modules.contains(&test_unit.module) { COLD_GRACE } else { GRACE };
                // The original was timed only with the quick JIT (the optimising compiler off). With any
                // other JIT setting those times do not apply, so use the long timeout.
                let timeout = if self.options.uses_quick_jit {
                    2 * test_unit.baseline_time + grace
                } else {
                    UNTIMED_TIMEOUT
                };
                test_unit.runs += 1;
                self.run_one(index, timeout).inspect(|_| self.test_units[index].failures += 1)
            })
        });
        Ok(VariantRun { failure, cost, was_cold })
    }

    /// Runs one unit. Returns how it failed, or `None` if it passed.
    fn run_one(&mut self, index: usize, timeout: Duration) -> Option<VariantOutcome> {
        let (test_unit, start) = (&mut self.test_units[index], Instant::now());
        let Some(runner) = self.runners.get_mut(&test_unit.module) else {
            return Some(VariantOutcome::Crashed);
        };
        let result = runner.run_test_class(&test_unit.class, timeout);
        test_unit.latest_time = start.elapsed();
        if result.is_err() || runner.has_stray_thread {
            self.runners.remove(&test_unit.module);
        }
        match result {
            Ok(passes) => (!passes).then_some(VariantOutcome::Failed),
            Err(NoReply::TimedOut) => Some(VariantOutcome::TimedOut),
            Err(NoReply::Exited) => Some(VariantOutcome::Crashed),
        }
    }

    /// The module's JVM, started if need be, and whether this call started it.
    fn runner(&mut self, module: usize) -> Result<(&mut Runner, bool)> {
        Ok(match self.runners.entry(module) {
            Entry::Occupied(runner) => (runner.into_mut(), false),
            Entry::Vacant(entry) => {
                let jvm = self.sampling.modules[module].jvm.as_ref().context("the module was not sampled")?;
                (entry.insert(Runner::start(self.lab, jvm, self.options)?), true)
            }
        })
    }
}
