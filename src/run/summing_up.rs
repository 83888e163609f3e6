//! Turns a finished [`RunState`] into the run's [`Summary`].

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use meters::{Joules, Kind, Usage};

use super::Unaffected;
use super::attempt::Attempt;
use super::budget_tracker::{BudgetTracker, Refusal};
use super::module_run::ModuleRun;
use super::state::RunState;
use crate::adapters::ToolResult;
use crate::domain::budget::Budget;
use crate::domain::build_kind::BuildKind;
use crate::domain::cost::{Cost, Energy, Time};
use crate::domain::exit::Exit;
use crate::domain::shard::{Shard, SuitePart};
use crate::domain::summary::{
    Action, Cases, Deferral, Repeats, Saving, Split, Summary, UnitSummary, Verdict,
};
use crate::domain::unit::{Fingerprint, ModuleId, Outcome, UnitId};
use crate::plan::predict::{CostEstimator, Estimate, Price};
use crate::select::Selection;

impl RunState {
    /// All but the energy, which depends on what the run was for. `cut` names units that never ended.
    pub(super) fn sum_up(
        &self,
        action: Action,
        meter: Kind,
        result: ToolResult,
        cut: &HashSet<UnitId>,
    ) -> Summary {
        let mut summary = Summary::new(action, meter, result.exit);
        (summary.last_words, summary.log, summary.budget) =
            (result.last_words, result.log, self.policy.budget);
        (summary.build, summary.skipped_checks) = (Some(self.build), result.skipped_checks);
        summary.shard = self.policy.suite_part.shard().cloned();

        let unreached = self
            .passed_over
            .iter()
            .chain(&self.ahead)
            .map(|next| &next.module)
            .filter(|_| !result.exit.is_success());
        let listed = self
            .modules
            .iter()
            .map(|run| &run.module.id)
            .chain(unreached)
            .flat_map(|module| self.history().tests_of(module));
        let mut seen = HashSet::new();
        let units = self.started.iter().chain(listed).filter(|&unit| seen.insert(unit));
        summary.tests = units.map(|unit| self.describe(unit, action, cut.contains(unit))).collect();
        summary.tests.sort_by_key(|unit| unit.outcome.is_left_out());
        summary.unchecked = self.modules.iter().flat_map(unchecked).collect();

        let has = |outcome| summary.with(outcome).next().is_some();
        let nothing_fitted =
            has(Outcome::Deferred) && summary.tests.iter().all(|unit| unit.outcome.is_left_out());
        let is_partial = has(Outcome::Deferred)
            || (summary.tests.iter().any(UnitSummary::is_missed)
                && matches!(action, Action::Run | Action::Plan));
        (summary.verdict, summary.exit) = match result.exit {
            exit if has(Outcome::Failed) => (Verdict::Failed, exit),
            // The tool passes the flakes that it has rerun by itself.
            exit if has(Outcome::Flaky) && self.policy.reruns.flaky_fails => {
                (Verdict::Failed, if exit.is_success() { Exit::FAILURE } else { exit })
            }
            exit if !exit.is_success() => (Verdict::BuildFailed, exit),
            _ if nothing_fitted || (is_partial && self.policy.require_complete) => {
                (Verdict::Incomplete, Exit::INCOMPLETE)
            }
            exit => (Verdict::Passed, exit),
        };
        summary
    }

    fn describe(&self, unit: &UnitId, action: Action, is_cut: bool) -> UnitSummary {
        let record = &self.history().units[unit];
        let run = self.index_of(&record.module).map(|index| &self.modules[index]);
        let attempts = run.map_or(0, |run| run.times_run(unit));
        // Half a unit is no pass.
        let attempt = run
            .and_then(|run| run.standing(unit))
            .filter(|attempt| !is_cut || attempts > 1 || attempt.has_failed());
        let (profile, estimate) = (self.forecast.profile(unit), self.forecast.estimate(unit));
        let refusal = self
            .budget_tracker
            .as_ref()
            .and_then(|budget_tracker| Some((budget_tracker, *budget_tracker.refusals.get(unit)?)));
        let deferral = refusal
            .filter(|_| run.is_some() && attempt.is_none())
            .map(|(budget_tracker, refusal)| self.deferral(unit, budget_tracker, refusal));
        let suite_part = &self.policy.suite_part;
        let is_elsewhere = run.map_or_else(|| !suite_part.has(unit), |run| run.elsewhere.has(unit));
        let shard = suite_part.shard().map(|shard| match run {
            Some(run) if run.module.control.cannot_trim.is_some() => shard.by_hash(run.module.id.as_str()),
            _ => shard.of(unit),
        });
        let (outcome, reason) = match (run, attempt, deferral) {
            (Some(run), Some(_), _) if action == Action::Plan => (Outcome::Planned, self.why_run(run, unit)),
            (Some(run), Some(attempt), _) => {
                (run.outcome(unit).unwrap_or(attempt.outcome()), self.why_run(run, unit))
            }
            (Some(run), ..) if run.unaffected.contains(unit) => {
                (Outcome::Unaffected, run.selection(unit).reason())
            }
            _ if is_elsewhere => {
                let reason = shard.map(|shard| format!("belongs to shard {shard}"));
                (Outcome::NotRun, reason.unwrap_or_else(|| "is not among those in question".to_owned()))
            }
            (_, _, Some(deferral)) => (Outcome::Deferred, self.why_deferred(deferral, estimate)),
            (None, ..) => (Outcome::NotRun, "the build did not reach its module".to_owned()),
            (Some(run), ..) => (Outcome::NotRun, self.why_not_run(run, unit).to_owned()),
        };
        UnitSummary {
            id: unit.clone(),
            outcome,
            reason,
            joules: None,
            meter_joules: None,
            seconds: None,
            apportioned: false,
            attempts: if action == Action::Plan { 0 } else { attempts },
            cases: run
                .zip(attempt)
                .map(|(run, attempt)| cases(attempt, run.flakes(unit)))
                .unwrap_or_default(),
            samples: profile.map_or(0, |profile| profile.samples),
            profile_joules: profile.map(|profile| profile.mean.joules),
            deviation_joules: profile.and_then(|profile| profile.deviation),
            interval_joules: estimate.map(Estimate::interval).or_else(|| profile?.interval()),
            predicted: estimate.is_some(),
            chance: self.ranking.chances.get(unit).copied().flatten(),
            order_dependent: record.order_dependent,
            deferral,
            shard,
            is_elsewhere: is_elsewhere && outcome == Outcome::NotRun,
        }
    }

    fn why_run(&self, run: &ModuleRun, unit: &UnitId) -> String {
        let selection = run.selection(unit);
        let selects = self.policy.unaffected == Unaffected::LeftOut;
        let is_affected = *selection != Selection::Unaffected && self.policy.unaffected != Unaffected::Run;
        let reason = match (self.policy.budget, run.module.control.cannot_trim) {
            _ if !self.policy.suite_part.has(unit) && run.module.control.cannot_trim.is_none() => {
                "another shard's, but run for the sake of a unit that may depend on the order"
            }
            _ if run.module.asked_for => "asked for by name",
            _ if self.policy.hunt.is_some() && run.spared.contains(unit) => "run for the sake of a suspect",
            _ if self.policy.hunt.is_some() => "is suspected of flakiness",
            _ if run.unaffected.contains(unit) => {
                "unaffected, but run to judge another unit in the tool's own order"
            }
            (_, Some(cause)) if selects => return format!("cannot be left out, since {cause}"),
            _ if is_affected && (selects || *selection != Selection::NoPass) => return selection.reason(),
            _ if self.history().units[unit].order_dependent => {
                "depends on the order, so it runs after all that the tool puts before it"
            }
            _ if selects => "a unit that depends on the order needs it",
            (None, _) => "every unit is selected",
            _ if self.was_waiting.contains(unit) => "deferred by an earlier run",
            _ if self.forecast.estimate(unit).is_some() => "has no profile, and is predicted to fit",
            _ if self.was_unknown.contains(unit) => "has no profile, so it starts while budget remains",
            _ => "predicted to fit in the budget",
        };
        reason.to_owned()
    }

    fn why_not_run(&self, run: &ModuleRun, unit: &UnitId) -> &'static str {
        match &self.policy.measurement {
            _ if run.spared.contains(unit) => "is not suspected of flakiness",
            _ if !run.done => "the run was cut short",
            Some(measurement) if !measurement.resumes.is_empty() => "measured before the interruption",
            _ if self.policy.bail => "--bail stopped at the first failure",
            _ => "the tool stopped before it, after a failure",
        }
    }

    fn why_deferred(&self, deferral: Deferral, estimate: Option<Estimate>) -> String {
        let show = |amount: f64| match self.policy.budget {
            Some(Budget::Time(_)) => Time(Duration::from_secs_f64(amount)).to_string(),
            _ => Energy(Joules(amount)).to_string(),
        };
        if let (Some(price), Some(Estimate { spread, .. })) = (deferral.price, estimate) {
            let (price, left) = (show(price), show(deferral.left));
            return format!(
                "has no profile: predicted to take {price}, or up to {spread:.0} times that, with {left} left"
            );
        }
        match deferral {
            Deferral { needs: Some(needs), .. } => format!("can never fit: it needs a budget of {needs}"),
            Deferral { price: Some(price), left, .. } => {
                format!("predicted to take {}, with {} left", show(price), show(left))
            }
            Deferral { price: None, .. } => "has no profile, and no budget remained".to_owned(),
        }
    }

    fn deferral(&self, unit: &UnitId, budget_tracker: &BudgetTracker, refusal: Refusal) -> Deferral {
        let is_known = self.forecast.profile(unit).is_some();
        let mut alone = CostEstimator::default().charge(&self.forecast, self.history().with_needs(unit));
        alone.overhead += self.forecast.fixed_cost(self.module_ids()).unwrap_or_default();
        let (needs, too_much) = match budget_tracker.budget {
            Budget::Energy(limit) => (Budget::Energy(alone.total().joules), alone.total().joules > limit),
            Budget::Time(limit) => (Budget::Time(alone.total().time), alone.total().time > limit),
            Budget::Share(limit) => {
                let share = alone.tests.joules.0 / self.full_price().tests.joules.0;
                (Budget::Share(share), share > limit)
            }
        };
        Deferral {
            price: self.forecast.cost(unit).map(|_| refusal.price),
            left: refusal.left.max(0.0),
            needs: (is_known && too_much).then_some(needs),
        }
    }

    fn module_ids(&self) -> impl Iterator<Item = &ModuleId> {
        self.modules.iter().map(|run| &run.module.id)
    }

    /// What running every unit once would cost, beyond the fixed cost.
    fn full_price(&self) -> Price {
        CostEstimator::default()
            .charge(&self.forecast, self.module_ids().flat_map(|module| self.history().tests_of(module)))
    }

    /// Notes whether this is a full run, or else what leaving out the unaffected units saves against one.
    pub(super) fn add_saving(&self, summary: &mut Summary) {
        let mut modules: Vec<&str> = self.module_ids().map(ModuleId::as_str).collect();
        modules.sort_unstable();
        let shard = self.policy.suite_part.shard().map(Shard::key);
        let extent = Fingerprint::of_all(modules.into_iter().chain(shard.as_deref()));
        // A run that broke off, or ran a unit twice, is no measure of either.
        let is_partial = summary.verdict == Verdict::BuildFailed
            || summary.tests.iter().any(UnitSummary::is_missed)
            || matches!(self.policy.suite_part, SuitePart::Only(_))
            || self.modules.iter().any(|run| run.module.asked_for);
        if summary.with(Outcome::Unaffected).next().is_none() {
            let is_once = summary.command == Action::Measure
                || summary.tests.iter().all(|unit| unit.attempts == 1 || unit.is_elsewhere);
            summary.extent = (is_once && !is_partial).then_some(extent);
        } else if let (Some(&full), Some(total), false) =
            (self.history().full_runs.get(&extent), summary.joules.total, is_partial)
        {
            summary.saving = Some(Saving { joules: full - total, full_run_joules: full });
        }
    }

    /// A hunt is set against as many rounds of every unit; a run against rerunning each failure to the limit.
    pub(super) fn repeats(&self) -> Option<Repeats> {
        let (mut repeated, mut spared, mut saved) = (0, 0, Some(Joules::default()));
        for run in &self.modules {
            let targets: HashSet<&UnitId> = run.rounds.iter().flat_map(|round| &round.targets).collect();
            let idle = || run.spared.iter().filter(|unit| !run.has_kept_company(unit));
            let price = CostEstimator::default().charge(&self.forecast, idle());
            let is_known = idle().all(|unit| self.forecast.profile(unit).is_some());
            // They would have shared a process with the suspects.
            let once = if targets.is_empty() { price.total() } else { price.tests };
            let hunted =
                targets.iter().map(|unit| run.turns(unit)).max().filter(|_| self.budget_tracker.is_some());
            let times = self.policy.hunt.map_or(self.policy.reruns.limit, |rounds| hunted.unwrap_or(rounds));
            saved = saved.filter(|_| is_known).map(|saved| saved + once.joules * f64::from(times));
            (repeated, spared) = (repeated + targets.len(), spared + idle().count());
        }
        (repeated + spared > 0).then_some(Repeats { repeated, spared, saved_joules: saved })
    }

    /// Fills in what the profiles say a run of the listed units costs. `price` is theirs, or everything's.
    pub(super) fn add_profiles(&self, summary: &mut Summary, price: Option<Price>) {
        let price = price.unwrap_or_else(|| self.full_price());
        let mut all_known = true;
        for unit in &mut summary.tests {
            let (profile, cost) = (self.forecast.profile(&unit.id), self.forecast.cost(&unit.id));
            all_known &= cost.is_some()
                || unit.is_elsewhere
                || matches!(unit.outcome, Outcome::Deferred | Outcome::Unaffected);
            unit.joules = cost.map(|cost| cost.joules);
            unit.meter_joules = profile.and_then(|profile| profile.meter_joules);
            unit.seconds = cost.map(|cost| cost.time.as_secs_f64());
            unit.apportioned = profile.is_some_and(|profile| profile.apportioned);
        }
        let tests = all_known.then_some(price.tests);
        // With no build, a run only looks at the files. That is never sampled, and costs next to nothing.
        let fixed = match self.build {
            BuildKind::None => Some(Cost::default()),
            _ => self.forecast.fixed_cost(self.module_ids()),
        };
        let overhead = fixed.map(|fixed| fixed + price.overhead);
        let total = tests.zip(overhead).map(|(tests, overhead)| tests + overhead);
        let [total_joules, tests, overhead] =
            [total, tests, overhead].map(|cost| cost.map(|cost| cost.joules));
        summary.joules = Split { total: total_joules, tests, overhead };
        summary.seconds = total.map(|total| total.time.as_secs_f64());
    }
}

/// Fills in what this run's units used, with the fixtures that each paid for.
pub fn add_usage(summary: &mut Summary, by_unit: &HashMap<UnitId, Usage>, total: Usage) {
    for unit in &mut summary.tests {
        if let Some(usage) = by_unit.get(&unit.id) {
            (unit.joules, unit.meter_joules, unit.apportioned) =
                (usage.joules, usage.meter_joules, usage.apportioned);
            unit.seconds = (!usage.disturbed).then_some(usage.wall.as_secs_f64());
        }
    }
    let tests: Option<Joules> =
        summary.tests.iter().filter(|unit| unit.attempts > 0).map(|unit| unit.joules).sum();
    let overhead = total.joules.zip(tests).map(|(total, tests)| total - tests);
    summary.joules = Split { total: total.joules, tests, overhead };
    summary.seconds = Some(total.wall.as_secs_f64());
}

fn cases(attempt: &Attempt, flakes: BTreeSet<&String>) -> Cases {
    Cases {
        passed: attempt.passed,
        skipped: attempt.skipped,
        failed: attempt.failing.keys().cloned().collect(),
        flaky: flakes.into_iter().cloned().collect(),
    }
}

/// Units that failed, or that may have been spared a failure, and were not judged in the tool's order.
fn unchecked(run: &ModuleRun) -> Vec<UnitId> {
    let failed = |unit: &&UnitId| {
        run.standing(unit).is_some_and(|attempt| attempt.has_failed() && !attempt.as_tool_would)
    };
    let suspects = run.suspects.iter().flatten();
    let mut units: Vec<UnitId> =
        run.rounds.iter().flat_map(|round| &round.started).filter(failed).chain(suspects).cloned().collect();
    units.sort();
    units.dedup();
    units
}
