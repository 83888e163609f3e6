//! Builds the [`Summary`] of a finished run: each unit's outcome with the reason for it, and the energy
//! figures.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::time::Duration;

use meters::{Joules, Kind, Usage};

use super::attempt::Attempt;
use super::budget_tracker::{BudgetTracker, Shortfall};
use super::energy_accounts::Entry;
use super::initial_state::InitialState;
use super::module_run::ModuleRun;
use super::modules::Modules;
use super::ranking::Ranking;
use super::verdict::{self, Strictness};
use super::{Policy, Unaffected, order_check};
use crate::adapters::ToolResult;
use crate::domain::budget::Budget;
use crate::domain::build_kind::BuildKind;
use crate::domain::cost::{Cost, Energy, Time};
use crate::domain::exit::Exit;
use crate::domain::history::{History, Subject};
use crate::domain::summary::{
    Action, Cases, Deferral, EnergySplit, FixtureSummary, RerunSavings, Summary, UnitSummary, Verdict,
};
use crate::domain::unit::{FixtureId, Outcome, UnitId};
use crate::plan::predict::{CostEstimator, Estimate, Forecast, Price};
use crate::select::Selection;

/// A read-only view of everything that the summary is made from.
pub struct Summarizer<'a> {
    pub policy: &'a Policy,
    pub build: BuildKind,
    pub forecast: &'a Forecast,
    pub initial: &'a InitialState,
    pub modules: &'a Modules,
    pub ranking: &'a Ranking,
    pub budget: Option<&'a BudgetTracker>,
    /// Every unit that has started, in that order, once for each of its rounds.
    pub started: &'a [UnitId],
}

impl Summarizer<'_> {
    fn history(&self) -> &History {
        &self.forecast.history
    }

    /// The summary without its energy figures, which come from [`add_usage`] or [`Self::add_profiles`].
    /// `interrupted` are the units that started and never ended.
    pub fn summarize(
        &self,
        action: Action,
        meter: Kind,
        result: ToolResult,
        interrupted: &HashSet<UnitId>,
    ) -> Summary {
        let mut summary = Summary::new(action, meter, result.exit);
        (summary.failure_output, summary.log, summary.budget) =
            (result.failure_output, result.log, self.policy.budget);
        (summary.build, summary.skipped_checks) = (Some(self.build), result.skipped_checks);
        summary.shard = self.policy.suite_part.shard().cloned();

        // The units of modules that the build did not reach are listed only if the build failed.
        let unreached =
            self.modules.unreached().map(|module| &module.id).filter(|_| !result.exit.is_success());
        let listed =
            self.modules.reached_ids().chain(unreached).flat_map(|module| self.history().tests_of(module));
        let mut seen = HashSet::new();
        let units = self.started.iter().chain(listed).filter(|&unit| seen.insert(unit));
        summary.tests =
            units.map(|unit| self.summarize_unit(unit, action, interrupted.contains(unit))).collect();
        summary.tests.sort_by_key(|unit| unit.outcome.is_left_out());
        summary.unchecked = self.modules.reached().iter().flat_map(order_check::unchecked_units).collect();

        let strictness = Strictness {
            flaky_fails: self.policy.reruns.flaky_fails,
            require_complete: self.policy.require_complete,
        };
        (summary.verdict, summary.exit) = verdict::of_run(&summary, result.exit, strictness);
        // Under `--failed`, the units that failed may be gone, or outside this build. Running nothing is no pass.
        let has_run_nothing = self.started.is_empty() && summary.tests.iter().any(UnitSummary::is_missed);
        if self.policy.only_failed && has_run_nothing && summary.verdict == Verdict::Passed {
            (summary.verdict, summary.exit) = (Verdict::Incomplete, Exit::INCOMPLETE);
        }
        summary
    }

    fn summarize_unit(&self, unit: &UnitId, action: Action, was_interrupted: bool) -> UnitSummary {
        let record = &self.history().units[unit];
        let run = self.modules.get(&record.module);
        let attempts = run.map_or(0, |run| run.results().times_run(unit));
        let attempt = run.and_then(|run| run.results().reported_attempt(unit, was_interrupted));
        let (profile, estimate) = (self.forecast.profile(unit), self.forecast.estimate(unit));
        let shortfall = self.budget.and_then(|budget| Some((budget, budget.shortfall(unit)?)));
        let deferral = shortfall
            .filter(|_| run.is_some() && attempt.is_none())
            .map(|(budget, shortfall)| self.deferral(unit, budget, shortfall));
        let suite_part = &self.policy.suite_part;
        let is_excluded = run.map_or_else(|| !suite_part.has(unit), |run| run.excluded().contains(unit));
        let belongs_to_other_run = is_excluded && !self.policy.only_failed;
        let shard = suite_part.shard().map(|shard| match run {
            Some(run) if run.module().control.cannot_omit_units.is_some() => {
                shard.by_hash(run.module().id.as_str())
            }
            _ => shard.of(unit),
        });
        let (outcome, reason) = match (run, attempt, deferral) {
            (Some(run), Some(_), _) if action == Action::Plan => (Outcome::Planned, self.why_run(run, unit)),
            (Some(run), Some(attempt), _) => (
                run.results().outcome(unit).unwrap_or(verdict::attempt_outcome(attempt)),
                self.why_run(run, unit),
            ),
            (Some(run), ..) if run.left_out().contains(unit) => {
                (Outcome::Unaffected, run.selection(unit).reason())
            }
            (Some(run), ..) if is_excluded && self.policy.only_failed => match run.selection(unit) {
                selection @ Selection::Unaffected => (Outcome::Unaffected, selection.reason()),
                _ => (Outcome::NotRun, "--failed left it out".to_owned()),
            },
            _ if belongs_to_other_run => {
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
            own_joules: None,
            meter_joules: None,
            seconds: None,
            apportioned: false,
            attempts: if action == Action::Plan { 0 } else { attempts },
            cases: run
                .zip(attempt)
                .map(|(run, attempt)| cases(attempt, run.results().flaky_cases(unit)))
                .unwrap_or_default(),
            samples: profile.map_or(0, |profile| profile.samples),
            profile_joules: profile.map(|profile| profile.mean.joules),
            deviation_joules: profile.and_then(|profile| profile.deviation),
            interval_joules: estimate.map(Estimate::interval).or_else(|| profile?.interval()),
            predicted: estimate.is_some(),
            chance: self.ranking.failure_chance(unit),
            order_dependent: record.order_dependent,
            deferral,
            shard,
            belongs_to_other_run: belongs_to_other_run && outcome == Outcome::NotRun,
        }
    }

    fn why_run(&self, run: &ModuleRun, unit: &UnitId) -> String {
        let selection = run.selection(unit);
        let leaves_out = self.policy.unaffected == Unaffected::LeftOut;
        let is_affected = *selection != Selection::Unaffected && self.policy.unaffected != Unaffected::Run;
        let reason = match (self.policy.budget, run.module().control.cannot_omit_units) {
            _ if self.policy.only_failed && self.policy.suite_part.has(unit) => "failed when it last ran",
            (_, None) if self.policy.only_failed => "a unit that depends on the order needs it",
            (_, Some(cause)) if self.policy.only_failed => {
                return format!("cannot be left out, since {cause}");
            }
            _ if !self.policy.suite_part.has(unit) && run.module().control.cannot_omit_units.is_none() => {
                "another shard's, but run for the sake of a unit that may depend on the order"
            }
            _ if run.module().is_named_or_debugged => "asked for by name",
            _ if self.policy.hunt.is_some() && run.presumed_stable().contains(unit) => {
                "run for the sake of a suspect"
            }
            _ if self.policy.hunt.is_some() => "is suspected of flakiness",
            _ if run.is_cheap_unit(unit) => {
                "unaffected, but costs next to nothing in a process that runs anyway"
            }
            _ if run.left_out().contains(unit) => {
                "unaffected, but run to judge another unit in the tool's own order"
            }
            (_, Some(cause)) if leaves_out && !run.module().control.can_omit_unaffected => {
                return format!("cannot be left out, since {cause}");
            }
            _ if is_affected && (leaves_out || *selection != Selection::NoPass) => return selection.reason(),
            _ if self.history().units[unit].order_dependent => {
                "depends on the order, so it runs after all that the tool puts before it"
            }
            _ if leaves_out => "a unit that depends on the order needs it",
            (None, _) => "every unit is selected",
            _ if self.initial.was_deferred(unit) => "deferred by an earlier run",
            _ if self.forecast.estimate(unit).is_some() => "has no profile, and is predicted to fit",
            _ if self.initial.had_no_profile(unit) => "has no profile, so it starts while budget remains",
            _ => "predicted to fit in the budget",
        };
        reason.to_owned()
    }

    fn why_not_run(&self, run: &ModuleRun, unit: &UnitId) -> &'static str {
        match &self.policy.measurement {
            _ if run.presumed_stable().contains(unit) => "is not suspected of flakiness",
            _ if !run.is_done() => "the run was cut short",
            Some(measurement) if !measurement.resumed_runs.is_empty() => "measured before the interruption",
            _ if self.policy.bail => "--bail stopped at the first failure",
            _ => "the tool stopped before it, after a failure",
        }
    }

    fn why_deferred(&self, deferral: Deferral, estimate: Option<Estimate>) -> String {
        let format_amount = |amount: f64| match self.policy.budget {
            Some(Budget::Time(_)) => Time(Duration::from_secs_f64(amount)).to_string(),
            _ => Energy(Joules(amount)).to_string(),
        };
        if let (Some(price), Some(Estimate { spread, .. })) = (deferral.price, estimate) {
            let (price, left) = (format_amount(price), format_amount(deferral.left));
            return format!(
                "has no profile: predicted to take {price}, or up to {spread:.0} times that, with {left} left"
            );
        }
        match deferral {
            Deferral { needs: Some(needs), .. } => format!("can never fit: it needs a budget of {needs}"),
            Deferral { price: Some(price), left, .. } => {
                format!("predicted to take {}, with {} left", format_amount(price), format_amount(left))
            }
            Deferral { price: None, .. } => "has no profile, and no budget remained".to_owned(),
        }
    }

    /// Describes a deferral. If the unit would not fit even as the only one, says which budget it needs.
    fn deferral(&self, unit: &UnitId, budget: &BudgetTracker, shortfall: Shortfall) -> Deferral {
        let is_known = self.forecast.profile(unit).is_some();
        let mut price_alone =
            CostEstimator::default().charge(self.forecast, self.history().with_prerequisites(unit));
        price_alone.overhead += self.forecast.fixed_cost(self.modules.reached_ids()).unwrap_or_default();
        let (needs, exceeds_limit) = match budget.limit() {
            Budget::Energy(limit) => {
                (Budget::Energy(price_alone.total().joules), price_alone.total().joules > limit)
            }
            Budget::Time(limit) => (Budget::Time(price_alone.total().time), price_alone.total().time > limit),
            Budget::Share(limit) => {
                let share = price_alone.tests.joules.0 / self.full_price().tests.joules.0;
                (Budget::Share(share), share > limit)
            }
        };
        Deferral {
            price: self.forecast.cost(unit).map(|_| shortfall.price),
            left: shortfall.left.max(0.0),
            needs: (is_known && exceeds_limit).then_some(needs),
        }
    }

    /// What running every unit once would cost, beyond the fixed cost.
    fn full_price(&self) -> Price {
        CostEstimator::default().charge(
            self.forecast,
            self.modules.reached_ids().flat_map(|module| self.history().tests_of(module)),
        )
    }

    /// How many units were repeated, how many were not, and the energy saved by not repeating the latter. A hunt
    /// is compared with running every unit for the same number of rounds. Any other run is compared with rerunning
    /// each failure as often as the rerun limit allows.
    pub fn repeats(&self) -> Option<RerunSavings> {
        let (mut repeated, mut spared, mut saved) = (0, 0, Some(Joules::default()));
        for run in self.modules.reached() {
            let targets: HashSet<&UnitId> = run.rounds().iter().flat_map(|round| &round.targets).collect();
            let not_repeated = || run.presumed_stable().iter().filter(|unit| !run.was_repeated(unit));
            let price = CostEstimator::default().charge(self.forecast, not_repeated());
            let is_known = not_repeated().all(|unit| self.forecast.profile(unit).is_some());
            // Count the overhead only if no unit was repeated. Otherwise the units that were not repeated would
            // have shared a process with the repeated units, at no extra overhead.
            let cost_per_repeat = if targets.is_empty() { price.total() } else { price.tests };
            let rounds_hunted =
                targets.iter().map(|unit| run.times_targeted(unit)).max().filter(|_| self.budget.is_some());
            let times =
                self.policy.hunt.map_or(self.policy.reruns.limit, |rounds| rounds_hunted.unwrap_or(rounds));
            saved = saved.filter(|_| is_known).map(|saved| saved + cost_per_repeat.joules * f64::from(times));
            (repeated, spared) = (repeated + targets.len(), spared + not_repeated().count());
        }
        (repeated + spared > 0).then_some(RerunSavings { repeated, spared, saved_joules: saved })
    }

    /// Fills in the energy figures from the profiles. `price` is the predicted cost of the units that would run.
    /// If it is `None`, the cost of all units is used.
    pub fn add_profiles(&self, summary: &mut Summary, price: Option<Price>) {
        let price = price.unwrap_or_else(|| self.full_price());
        let mut all_known = true;
        for unit in &mut summary.tests {
            let (profile, cost) = (self.forecast.profile(&unit.id), self.forecast.cost(&unit.id));
            all_known &= cost.is_some()
                || unit.belongs_to_other_run
                || matches!(unit.outcome, Outcome::Deferred | Outcome::Unaffected);
            unit.joules = cost.map(|cost| cost.joules);
            unit.own_joules = unit.joules;
            unit.meter_joules = profile.and_then(|profile| profile.meter_joules);
            unit.seconds = cost.map(|cost| cost.time.as_secs_f64());
            unit.apportioned = profile.is_some_and(|profile| profile.apportioned);
        }
        let counted = summary.tests.iter().filter(|unit| !unit.outcome.is_left_out());
        let fixtures: BTreeSet<&FixtureId> =
            counted.flat_map(|unit| &self.history().units[&unit.id].fixtures).collect();
        let profiled =
            |id: &FixtureId| FixtureSummary::new(id, self.forecast.fixture(id).map(|cost| cost.joules));
        summary.fixtures = fixtures.into_iter().map(profiled).collect();
        let tests = all_known.then_some(price.tests);
        // With no build, take the fixed cost as zero. Such a run only checks the files for changes, which is never
        // sampled and costs next to nothing.
        let fixed = match self.build {
            BuildKind::None => Some(Cost::default()),
            _ => self.forecast.fixed_cost(self.modules.reached_ids()),
        };
        let overhead = fixed.map(|fixed| fixed + price.overhead);
        let total = tests.zip(overhead).map(|(tests, overhead)| tests + overhead);
        let [total_joules, tests, overhead] =
            [total, tests, overhead].map(|cost| cost.map(|cost| cost.joules));
        summary.joules = EnergySplit { total: total_joules, tests, overhead };
        summary.seconds = total.map(|total| total.time.as_secs_f64());
    }
}

/// Fills in the energy and time that each unit and fixture used in this run.
pub fn add_usage(summary: &mut Summary, entries: &[Entry], total: Usage) {
    let by_unit = sum_usages(entries, |entry| entry.payer.as_ref());
    let by_subject = sum_usages(entries, |entry| Some(&entry.subject));
    let fixtures = by_subject.iter().filter_map(|(subject, usage)| match subject {
        Subject::Fixture(id) => Some(FixtureSummary::new(id, usage.joules)),
        _ => None,
    });
    summary.fixtures = fixtures.collect();
    summary.fixtures.sort_by(|a, b| a.id.cmp(&b.id));
    for unit in &mut summary.tests {
        unit.own_joules = by_subject.get(&Subject::Unit(unit.id.clone())).and_then(|usage| usage.joules);
        if let Some(usage) = by_unit.get(&unit.id) {
            (unit.joules, unit.meter_joules, unit.apportioned) =
                (usage.joules, usage.meter_joules, usage.apportioned);
            unit.seconds = (!usage.disturbed).then_some(usage.wall.as_secs_f64());
        }
    }
    let tests: Option<Joules> =
        summary.tests.iter().filter(|unit| unit.attempts > 0).map(|unit| unit.joules).sum();
    let overhead = total.joules.zip(tests).map(|(total, tests)| total - tests);
    summary.joules = EnergySplit { total: total.joules, tests, overhead };
    summary.seconds = Some(total.wall.as_secs_f64());
}

fn sum_usages<'a, K: Eq + Hash>(
    entries: &'a [Entry],
    key: impl Fn(&'a Entry) -> Option<&'a K>,
) -> HashMap<&'a K, Usage> {
    let mut usages: HashMap<&K, Usage> = HashMap::new();
    for (key, usage) in entries.iter().filter_map(|entry| key(entry).zip(entry.usage)) {
        usages.entry(key).and_modify(|earlier| *earlier = earlier.and(usage)).or_insert(usage);
    }
    usages
}

fn cases(attempt: &Attempt, flaky_cases: BTreeSet<&String>) -> Cases {
    Cases {
        passed: attempt.passed,
        skipped: attempt.skipped,
        failed: attempt.failing.keys().cloned().collect(),
        flaky: flaky_cases.into_iter().cloned().collect(),
        unaffected: attempt.unaffected.len(),
        timed: attempt.timed.clone(),
    }
}
