//! Decides which round of a module comes next, and whether a unit may start.
//!
//! The next round is the first of these that is needed:
//!
//! 1. a rerun of failed units (`reruns`), or the next round of a hunt (`hunt`);
//! 2. an order check (`order_check`);
//! 3. for `greentest measure`, a JIT trial (`jit`) or a measuring round (`measurement`);
//! 4. otherwise, a round of the units that have not run yet, as far as the budget allows (`budget_tracker`).

use std::collections::HashSet;
use std::slice;
use std::time::Duration;

use super::budget_tracker::BudgetTracker;
use super::context::Context;
use super::events::Purpose;
use super::measurement::Measurement;
use super::module_run::ModuleRun;
use super::ranking::Ranking;
use super::round_builder::{self, PlannedRound, Repeat};
use super::round_run::RoundRun;
use super::{Unaffected, hunt, jit, order_check, reruns};
use crate::adapters::Round;
use crate::domain::budget::Budget;
use crate::domain::history::History;
use crate::domain::notice::Notice;
use crate::domain::unit::{ModuleId, UnitId};
use crate::flaky::Predictor;
use crate::plan::order::Strategy;
use crate::plan::predict::Forecast;
use crate::select::Selection;

/// After a module's first measuring round, the cost of its remaining rounds is announced if they will take at
/// least this long, unless the total cost was announced at the start.
const LONG_MEASUREMENT: Duration = Duration::from_secs(10);

pub struct RoundPlanner {
    ranking: Ranking,
    budget: Option<BudgetTracker>,
    flakiness: Predictor,
    has_announced_cost: bool,
}

impl RoundPlanner {
    pub fn new(budget: Option<Budget>, flakiness: Predictor) -> Self {
        let budget = budget.map(BudgetTracker::new);
        Self { ranking: Ranking::default(), budget, flakiness, has_announced_cost: false }
    }

    pub fn ranking(&self) -> &Ranking {
        &self.ranking
    }

    pub fn ranking_mut(&mut self) -> &mut Ranking {
        &mut self.ranking
    }

    pub fn budget(&self) -> Option<&BudgetTracker> {
        self.budget.as_ref()
    }

    pub fn budget_mut(&mut self) -> Option<&mut BudgetTracker> {
        self.budget.as_mut()
    }

    pub fn is_deferred(&self, unit: &UnitId) -> bool {
        self.budget().is_some_and(|budget| budget.shortfall(unit).is_some())
    }

    /// The notice of what measuring these modules is expected to cost, if that is known.
    pub fn announce_cost(
        &mut self,
        measurement: &Measurement,
        forecast: &Forecast,
        modules: &[ModuleId],
    ) -> Option<Notice> {
        let notice = measurement.expected_cost(forecast, modules, 0);
        self.has_announced_cost = notice.is_some();
        notice
    }

    /// The next rerun, or the next round of a hunt.
    pub fn repeat_round(
        &mut self,
        context: Context<'_>,
        run: &ModuleRun,
        notices: &mut Vec<Notice>,
    ) -> Repeat {
        match context.policy.hunt {
            Some(rounds) => hunt::plan(context, run, rounds, &self.flakiness, self.budget.as_mut()),
            None => reruns::plan(context, run, &self.flakiness, self.budget(), notices),
        }
    }

    /// The next round when no rerun or hunt round is due: an order check, a JIT trial, a measuring round or a
    /// testing round. `None` if the module is done.
    pub fn next_non_repeat_round(
        &mut self,
        context: Context<'_>,
        run: &ModuleRun,
        notices: &mut Vec<Notice>,
    ) -> Option<PlannedRound> {
        order_check::plan(context, run, self.budget(), notices).or_else(|| {
            match &context.policy.measurement {
                _ if context.policy.hunt.is_some() => None,
                Some(measurement) => jit::plan_trial(context.policy, run)
                    .or_else(|| self.measuring_round(context, run, measurement, notices)),
                None => {
                    let round = self.testing_round(context, run, notices)?;
                    Some(PlannedRound::new(run.excluded().remove_from(round), Purpose::Testing))
                }
            }
        })
    }

    /// Decides how a planned round runs (its JIT, its gate, and whether inputs are recorded), and tells the
    /// budget that its process is starting.
    pub fn start_round(&mut self, context: Context<'_>, run: &ModuleRun, planned: PlannedRound) -> RoundRun {
        let PlannedRound { mut spec, purpose, targets } = planned;
        let (policy, history) = (context.policy, context.history());
        if matches!(purpose, Purpose::Testing | Purpose::RunAlone) {
            spec.skipped_cases = run.left_out_cases(&spec.units);
        }
        spec.trimmed |= !spec.skipped_cases.is_empty();
        spec.jit = jit::for_round(policy, history, run, &spec, purpose);
        // Skip recording inputs where nothing new would be learnt: in a rerun, in a hunt's later rounds, or if
        // every unit is up to date. A measurement records inputs even for units that are up to date, since its
        // profiles have to predict the runs that follow an edit, and those runs pay for recording.
        spec.skips_recording = matches!(purpose, Purpose::Rerun | Purpose::Hunting { number: 2.., .. })
            || (policy.measurement.is_none() && run.are_up_to_date(&spec.units, history));
        spec.serial = policy.is_serial() && !matches!(purpose, Purpose::RunAlone | Purpose::OrderCheck);
        spec.gated = policy.is_gated() && !run.must_run_whole(history) && purpose != Purpose::Rerun;
        spec.is_budgeted = spec.gated && self.budget.is_some();
        if let Some(budget) = &mut self.budget {
            budget.round_starts(&run.module().id);
        }
        RoundRun::new(spec, purpose, targets, run.module().control.runs_units_concurrently)
    }

    /// Whether a unit of a gated round may start. It may not after a failure under `--bail`, or if the budget
    /// cannot pay for it.
    pub fn may_start(
        &mut self,
        context: Context<'_>,
        run: &ModuleRun,
        round: &RoundRun,
        unit: &UnitId,
    ) -> bool {
        // If the tool reruns failures by itself, a failing case may still pass, so it is too early to bail.
        let has_bailed = context.policy.bail && !run.module().reruns && round.has_failing_case();
        let is_budgeted = matches!(round.purpose, Purpose::Testing | Purpose::Hunting { .. })
            && run.module().control.cannot_stop.is_none();
        match &mut self.budget {
            Some(budget) if is_budgeted && !has_bailed => budget.admit(context, round, unit),
            _ => !has_bailed,
        }
    }

    fn measuring_round(
        &self,
        context: Context<'_>,
        run: &ModuleRun,
        measurement: &Measurement,
        notices: &mut Vec<Notice>,
    ) -> Option<PlannedRound> {
        let next = measurement.next_round(run, context.forecast, context.policy.order.seed)?;
        if run.rounds().iter().filter(|round| !round.is_jit_trial()).count() == 1 && !self.has_announced_cost
        {
            let is_long = |notice: &Notice| match notice {
                Notice::ExpectedCost { cost, .. } => cost.time >= LONG_MEASUREMENT,
                _ => false,
            };
            let expected = measurement.expected_cost(context.forecast, slice::from_ref(&run.module().id), 1);
            notices.extend(expected.filter(is_long));
        }
        Some(next)
    }

    fn testing_round(
        &mut self,
        context: Context<'_>,
        run: &ModuleRun,
        notices: &mut Vec<Notice>,
    ) -> Option<Round> {
        let (module, history) = (run.module(), context.history());
        let has_failure = || context.modules.reached().iter().any(|run| run.results().has_failed_unit());
        if run.excluded().is_whole_module() || (context.policy.bail && has_failure()) {
            return None;
        }
        match run.results().counted_rounds().next_back() {
            // A flake cut the last round short, so run the rest of it.
            Some(last) if last.purpose == Purpose::Testing && !last.unfinished.is_empty() => {
                let units: Vec<&UnitId> = last.unfinished.iter().collect();
                return Some(round_builder::of_units(history, &module.id, &[&units], last.spec.reordered));
            }
            // Another round can spend what is left of a budget.
            Some(last) if self.budget.is_some() && allows_another_testing_round(last, history) => {}
            Some(_) => return None,
            // Only unaffected units can be left out, so all the others run, whatever the budget.
            None if run.must_run_whole(history) && !run.left_out().is_empty() => {
                let affected: Vec<&UnitId> = run.pending_units(history).collect();
                return (!affected.is_empty())
                    .then(|| round_builder::of_units(history, &module.id, &[&affected], false));
            }
            None if run.must_run_whole(history) => {
                let cannot_omit_units =
                    module.control.cannot_omit_units.map(|cause| Notice::CannotTrim { cause });
                let reason = module.is_named_or_debugged.then_some(Notice::AskedByName).or(cannot_omit_units);
                notices.extend(reason.filter(|_| self.budget.is_some()));
                return Some(round_builder::whole_module(history, &module.id));
            }
            None => {}
        }
        self.ranked_round(context, run, notices)
    }

    /// Ranks the pending units of this module and the later ones, shares out the budget among them, and
    /// makes a round of this module's share.
    fn ranked_round(
        &mut self,
        context: Context<'_>,
        run: &ModuleRun,
        notices: &mut Vec<Notice>,
    ) -> Option<Round> {
        let (module, policy, history) = (run.module(), context.policy, context.history());
        let wants_order = policy.order.strategy != Strategy::Original;
        let cannot_order_cause = module.control.cannot_order.filter(|_| wants_order);
        notices.extend(cannot_order_cause.map(|cause| Notice::CannotOrder { cause }));
        let may_reorder = wants_order && cannot_order_cause.is_none();

        let mut candidates = pending_units(context);
        self.ranking.sort(&mut candidates, policy.order, context.forecast);
        if self.budget.is_some() && policy.unaffected != Unaffected::Run {
            put_affected_first(&mut candidates, history, context.modules.reached());
        }
        let is_in_module = |unit: &&UnitId| history.units[*unit].module == module.id;
        let Some(budget) = &mut self.budget else {
            candidates.retain(is_in_module);
            return (!candidates.is_empty())
                .then(|| round_builder::of_units(history, &module.id, &[&candidates], may_reorder));
        };

        budget.allocate(context, &candidates);
        let mut chosen: Vec<&UnitId> = budget.reserved().iter().filter(is_in_module).collect();
        if let Some(cause) = module.control.cannot_stop {
            notices.push(Notice::CannotStop { cause });
            candidates.clear();
            if context.forecast.average_unit_cost().is_none() {
                // With no profile and no gate, run a single unit first to learn what a unit costs.
                chosen.truncate(1);
            }
        }
        candidates.retain(|unit| is_in_module(unit) && history.units[*unit].can_stop_at_gate());
        let spares = budget.spares(context, &candidates);
        candidates.retain(|unit| spares.contains(*unit));
        (!chosen.is_empty())
            .then(|| round_builder::of_units(history, &module.id, &[&chosen, &candidates], may_reorder))
    }
}

/// Whether a further testing round makes sense: `round` ran at least one unit, and no failure ended it early.
fn allows_another_testing_round(round: &RoundRun, history: &History) -> bool {
    let is_missed = |unit: &UnitId| !history.units[unit].has_no_tests && round.never_reached(unit);
    let ended_early = round.passed == Some(false) && round.spec.units.iter().any(is_missed);
    round.purpose == Purpose::Testing && !round.started.is_empty() && !ended_early
}

/// The units of all modules that may still run, in the tool's own order. An order-dependent unit can run only
/// together with the units before it. So it is omitted if any of those is no longer pending.
fn pending_units(context: Context<'_>) -> Vec<&UnitId> {
    let (modules, history) = (context.modules, context.history());
    let reached =
        modules.reached().iter().filter(|run| !run.is_done()).flat_map(|run| run.pending_units(history));
    let mut units: Vec<&UnitId> = reached.chain(modules.upcoming_tests(history)).collect();
    let all: HashSet<&UnitId> = units.iter().copied().collect();
    units.retain(|unit| {
        history.with_prerequisites(unit).iter().all(|prerequisite| all.contains(prerequisite))
    });
    units
}

/// Moves the affected units to the front. A later module is not compiled yet, so which of its units are
/// affected is unknown. In such a module, the units that have not passed with their present source count as affected. The order is: (0)
/// affected units; (1) the other units of later modules, if an edit has been found so far; (2) the rest.
fn put_affected_first(units: &mut [&UnitId], history: &History, reached: &[ModuleRun]) {
    let is_edited =
        |run: &ModuleRun| run.module().units.iter().any(|unit| run.selection(&unit.id).is_edited());
    let has_edit = reached.iter().any(is_edited);
    units.sort_by_cached_key(|&unit| {
        let record = &history.units[unit];
        match reached.iter().find(|run| run.module().id == record.module).map(|run| run.selection(unit)) {
            Some(Selection::NoPass | Selection::Changed(..)) => 0,
            None if record.last_passed_source.is_none() || record.is_edited() => 0,
            None if has_edit => 1,
            _ => 2,
        }
    });
}
