//! The state of a run. [`RunState`] records what the adapter reports, and delegates each decision to another file
//! in `run`, such as `round_planner`. `RunState` reads no clock and no meter, and reads sources only through a
//! function or a `Sources` that its caller supplies, so `greentest plan` and the tests can drive it.

use std::path::Path;
use std::slice;
use std::time::Duration;

use super::attempt::Attempt;
use super::context::{Context, Spent};
use super::events::Purpose;
use super::initial_state::InitialState;
use super::module_run::{ModuleRun, needs_no_run};
use super::modules::{ExpectedModule, Modules};
use super::round_planner::RoundPlanner;
use super::sharding::ExcludedUnits;
use super::sources::{Source, Sources};
use super::summary::Summarizer;
use super::{Policy, Unaffected, history_updates, jit, order_check, verdict, warnings};
use crate::adapters::{Case, FixtureStep, Module, Start, Step};
use crate::domain::build_kind::{BuildKind, JitTier};
use crate::domain::cost::Cost;
use crate::domain::history::{History, ModuleRecord, RunId, Sample, Subject};
use crate::domain::notice::Notice;
use crate::domain::unit::{FixtureId, ModuleId, UnitId};
use crate::flaky::Predictor;
use crate::plan::order;
use crate::plan::predict::Forecast;
use crate::select::{Selection, Selections};

/// Reads a unit's source, given its id and, if it has one, its file.
pub type ReadSource<'a> = &'a mut dyn FnMut(&UnitId, Option<&Path>) -> Source;

pub struct RunState {
    id: RunId,
    policy: Policy,
    build: BuildKind,
    forecast: Forecast,
    initial: InitialState,
    modules: Modules,
    planner: RoundPlanner,
    output: Output,
}

/// What the run has to report to its listeners.
#[derive(Default)]
struct Output {
    notices: Vec<Notice>,
    jit_choices: Vec<(ModuleId, Option<JitTier>)>,
    /// Every unit that has started, in that order, once for each of its rounds.
    started: Vec<UnitId>,
}

// Construction and access.
impl RunState {
    pub fn new(policy: Policy, forecast: Forecast, predictor: Predictor, id: RunId) -> Self {
        Self {
            id,
            build: BuildKind::Cold,
            initial: InitialState::new(&forecast),
            modules: Modules::default(),
            planner: RoundPlanner::new(policy.budget, predictor),
            output: Output::default(),
            policy,
            forecast,
        }
    }

    pub(super) fn id(&self) -> RunId {
        self.id
    }

    pub(super) fn policy(&self) -> &Policy {
        &self.policy
    }

    pub(super) fn build(&self) -> BuildKind {
        self.build
    }

    pub(super) fn forecast(&self) -> &Forecast {
        &self.forecast
    }

    pub(super) fn history(&self) -> &History {
        &self.forecast.history
    }

    pub(super) fn modules(&self) -> &Modules {
        &self.modules
    }

    /// How many attempts have begun, in all rounds together.
    pub(super) fn started_count(&self) -> usize {
        self.output.started.len()
    }

    pub(super) fn latest_attempt(&self, unit: &UnitId) -> Option<&Attempt> {
        self.modules.latest_attempt(unit, self.history())
    }

    pub(super) fn summarizer(&self) -> Summarizer<'_> {
        Summarizer {
            policy: &self.policy,
            build: self.build,
            forecast: &self.forecast,
            initial: &self.initial,
            modules: &self.modules,
            ranking: self.planner.ranking(),
            budget: self.planner.budget(),
            started: &self.output.started,
        }
    }

    pub(super) fn add_notices(&mut self, notices: Vec<Notice>) {
        self.output.notices.extend(notices);
    }

    pub(super) fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.output.notices)
    }

    /// The choices of JIT that have not been stored yet.
    pub(super) fn take_jit_choices(&mut self) -> Vec<(ModuleId, Option<JitTier>)> {
        std::mem::take(&mut self.output.jit_choices)
    }
}

// What the adapter and the meter report.
impl RunState {
    pub(super) fn set_build(&mut self, build: BuildKind) {
        self.build = build;
    }

    /// Bases the predicted overhead on earlier builds of the same kind as this run's.
    pub(super) fn forecast_for_build(&mut self) {
        self.forecast.set_build_kind(self.build);
    }

    /// Notes which projects will be built, so that a budget can be shared with modules that are not ready.
    pub(super) fn add_projects(
        &mut self,
        projects: &[String],
        builds_concurrently: bool,
        read: ReadSource<'_>,
    ) {
        let history = &self.forecast.history;
        self.modules.add_projects(projects, builds_concurrently, &self.policy, history);
        let modules: Vec<ModuleId> = self.modules.upcoming().iter().map(|next| next.id.clone()).collect();
        // Read the sources of the later modules' units now, for ranking. Skip the first module: its sources are
        // read when it is ready, which is before any unit is ranked.
        for unit in modules.iter().skip(1).flat_map(|module| history.tests_of(module)) {
            let record = &history.units[unit];
            let terms = read(unit, record.path.as_deref()).terms;
            self.planner.ranking_mut().insert(unit, terms, order::chance(unit, record, None));
        }
        if let Some(measurement) = &self.policy.measurement {
            self.output.notices.extend(self.planner.announce_cost(measurement, &self.forecast, &modules));
        }
    }

    pub(super) fn module_ready(&mut self, module: Module, selections: Selections, read: ReadSource<'_>) {
        let leaves_out_unaffected = self.policy.unaffected == Unaffected::LeftOut;
        self.output.notices.extend(selections.advice.clone().filter(|_| leaves_out_unaffected));
        let history = &mut self.forecast.history;
        history_updates::record_module(history, &module, self.policy.packages);
        history_updates::record_added_units(history, &module, &selections);
        for unit in &module.units {
            let source = read(&unit.id, unit.source.as_deref());
            let selection = selections.units.get(&unit.id).unwrap_or(&Selection::NoPass);
            let record = history_updates::record_unit(
                history,
                &module.id,
                unit,
                &source,
                selection,
                leaves_out_unaffected,
            );
            let chance = order::chance(&unit.id, record, Some(selection));
            self.planner.ranking_mut().insert(&unit.id, source.terms, chance);
        }
        self.forecast.refresh(slice::from_ref(&module.id));
        self.initial.add_module(&module, &self.forecast);

        let history = &mut self.forecast.history;
        let excluded = ExcludedUnits::of(&self.policy.suite_part, &module, history);
        let mut run = ModuleRun::new(module, selections, excluded);
        if leaves_out_unaffected {
            run.leave_out_unaffected(history);
            // A budget gives each unit a process of its own, where it could show no clash.
            if self.policy.budget.is_none() {
                run.take_back_cheap_units(|unit| Some(self.forecast.profile(unit)?.mean.time));
            }
        }
        let history = &mut self.forecast.history;
        for unit in run.left_out() {
            history.units.entry(unit.clone()).and_modify(|record| record.deferred_since = None);
        }
        self.modules.add_reached(run);
    }

    /// Estimates the cost of the latest module's pending units that have no profile. A first run estimates
    /// nothing: it could only compare with the few units that it has measured itself.
    pub(super) fn estimate_new_units(&mut self, sources: &mut Sources) {
        let Some(run) = self.modules.reached().last().filter(|_| self.initial.had_profiles()) else { return };
        let units: Vec<UnitId> = run.pending_units(self.history()).cloned().collect();
        self.forecast.estimate_missing(&units, |unit, forecast| {
            sources.text(unit, forecast.history.units[unit].path.as_deref())
        });
    }

    fn register_unit(&mut self, unit: &UnitId) -> Option<usize> {
        self.modules.register_unit(unit, &mut self.forecast.history)
    }

    /// Returns the unit's attempt in the current round, creating the attempt if there is none yet. Also returns
    /// whether the tool reruns failures by itself.
    fn current_attempt(&mut self, unit: &UnitId) -> Option<(&mut Attempt, bool)> {
        let index = self.register_unit(unit)?;
        let tool_reruns = self.modules[index].module().reruns;
        let round = self.modules[index].current_round_mut()?;
        if !round.attempts.contains_key(unit) {
            self.output.started.push(unit.clone());
            if let Some(budget) = self.planner.budget_mut() {
                budget.release(unit);
            }
        }
        Some((round.attempt(unit), tool_reruns))
    }

    pub(super) fn record_no_tests(&mut self, unit: &UnitId) {
        if let Some(record) = self.forecast.history.units.get_mut(unit) {
            record.has_no_tests = true;
            if let Some(budget) = self.planner.budget_mut() {
                budget.release(unit);
            }
        }
    }

    pub(super) fn unit_starts(&mut self, unit: &UnitId, start: Start) {
        if let Some((attempt, _)) = self.current_attempt(unit) {
            attempt.is_timed = true;
            attempt.unstoppable = start.unstoppable;
            attempt.process = start.process;
        }
    }

    /// Notes that a unit has used state that `others` left in its process.
    pub(super) fn record_shared_state(&mut self, unit: &UnitId, others: Vec<UnitId>) {
        let round = self.register_unit(unit).and_then(|index| self.modules[index].current_round_mut());
        if let Some(attempt) = round.and_then(|round| round.attempts.get_mut(unit)) {
            attempt.used_state_of.extend(others);
        }
    }

    pub(super) fn record_case(&mut self, unit: &UnitId, case: &Case) {
        if let Some((attempt, tool_reruns)) = self.current_attempt(unit) {
            verdict::record_case(attempt, case, tool_reruns);
        }
    }

    /// Passes the step on to the current round's `record_fixture`, if the round's units can share fixtures.
    pub(super) fn record_fixture(
        &mut self,
        unit: &UnitId,
        number: u32,
        step: FixtureStep,
    ) -> Option<(FixtureId, bool)> {
        let index = self.register_unit(unit)?;
        let run = &mut self.modules[index];
        let is_shared = run.shares_fixtures(run.rounds().last()?);
        let round = run.current_round_mut().filter(|_| is_shared)?;
        round.record_fixture(unit, number, step, &self.forecast.history.units[unit].fixtures)
    }

    pub(super) fn add_sample(&mut self, subject: Subject, sample: Sample) {
        self.forecast.add_sample(subject, sample);
    }

    /// Notes that the unit's real cost is in [`Spent`], so the budget can drop its predicted cost.
    pub(super) fn unit_billed(&mut self, unit: &UnitId) {
        if let Some(budget) = self.planner.budget_mut() {
            budget.unit_billed(unit);
        }
    }

    pub(super) fn round_ends(&mut self, module: &ModuleId, passed: bool) {
        let Some(index) = self.modules.index_of(module) else { return };
        let run = &mut self.modules[index];
        run.end_round(passed);
        let Some(round) = run.rounds().last() else { return };
        if let Some(budget) = self.planner.budget_mut() {
            budget.round_ends(module, &round.spec.units);
        }
        if round.spec.reordered
            && round.purpose == Purpose::Testing
            && !run.module().control.runs_units_concurrently
            && round.ran_out_of_order()
        {
            self.output.notices.push(Notice::OrderOverridden(module.clone()));
        }
    }

    /// Notes that cases which failed in an earlier run have passed with the same inputs. That makes them
    /// flaky, unless the unit depends on the order.
    pub(super) fn record_flips(&mut self, unit: &UnitId, cases: &[String]) {
        let record = self.forecast.history.units.get_mut(unit);
        if let Some(record) = record.filter(|record| !record.order_dependent) {
            record.failure_history.flips.extend(cases.iter().cloned());
        }
    }

    /// Recomputes the profiles of the modules that the build has reached, with this run's samples.
    pub(super) fn refresh_forecast(&mut self) {
        self.forecast.refresh(&self.modules.reached_ids().cloned().collect::<Vec<_>>());
    }

    pub(super) fn take_unreached_modules(&mut self) -> Vec<ExpectedModule> {
        self.modules.take_unreached()
    }

    /// Records that a module has no units.
    pub(super) fn clear_module(&mut self, module: &ExpectedModule) {
        let empty = ModuleRecord { project: module.project.clone(), ..ModuleRecord::default() };
        self.forecast.history.modules.insert(module.id.clone(), empty);
    }
}

// What the adapter asks.
impl RunState {
    /// Decides on the module's next round, or finishes the module.
    pub(super) fn next_step(&mut self, module: &ModuleId, spent: Spent) -> Step {
        let Some(index) = self.modules.index_of(module) else { return Step::Done { verdict: None } };
        self.forecast.refresh(slice::from_ref(module));
        if let Some(choice) = jit::evaluate_trial(&self.modules[index], self.history(), self.id) {
            self.apply_jit_choice(module, choice);
        }

        // Reruns come first, since they can still change the results that every other decision rests on.
        let (planner, context, notices) = self.borrow_for_planning(spent);
        let repeat = planner.repeat_round(context, &context.modules[index], notices);
        self.modules[index].add_presumed_stable(repeat.presumed_stable);
        let next = repeat.round.or_else(|| {
            self.finalize_results(index);
            let (planner, context, notices) = self.borrow_for_planning(spent);
            planner.next_non_repeat_round(context, &context.modules[index], notices)
        });
        let Some(next) = next else { return self.finish_module(index) };

        let (planner, context, _) = self.borrow_for_planning(spent);
        let round = planner.start_round(context, &context.modules[index], next);
        let step = Step::Round(round.spec.clone());
        self.modules[index].start_round(round);
        step
    }

    /// The gate. Within a round, a unit gets the same answer every time.
    pub(super) fn may_start(&mut self, unit: &UnitId, spent: Spent) -> bool {
        let Some(index) = self.register_unit(unit) else { return true };
        let (planner, context, _) = self.borrow_for_planning(spent);
        let run = &context.modules[index];
        let Some(round) = run.rounds().last().filter(|round| round.spec.gated) else { return true };
        if let Some(answer) = round.gate_answer(unit) {
            return answer;
        }
        let answer = planner.may_start(context, run, round, unit);
        if let Some(round) = self.modules[index].current_round_mut() {
            round.record_gate_answer(unit, answer);
        }
        answer
    }

    /// Whether none of a module's units would run, so that it need not be built.
    pub fn has_nothing_to_run(&self, module: &Module, selections: &Selections) -> bool {
        let excluded = ExcludedUnits::of(&self.policy.suite_part, module, self.history());
        let mut included = module.units.iter().filter(|unit| !excluded.contains(&unit.id));
        self.policy.unaffected == Unaffected::LeftOut
            && included.all(|unit| needs_no_run(unit, selections, self.history()))
    }

    /// Whether the result of a unit that is running can change the verdict.
    pub(super) fn affects_verdict(&mut self, unit: &UnitId) -> bool {
        let round = self.register_unit(unit).and_then(|index| self.modules[index].current_round());
        round.is_none_or(|round| verdict::can_change_verdict(round, unit))
    }

    /// Whether a failure of this unit means that its stored passes cannot be trusted: no changed input is known
    /// that would explain the failure. Also true if the user named the tests or is debugging them, since the
    /// inputs cannot be compared then.
    pub(super) fn failure_contradicts_pass(&mut self, unit: &UnitId, case: &str) -> bool {
        self.register_unit(unit).map(|index| &self.modules[index]).is_some_and(|run| {
            run.module().is_named_or_debugged
                || run.is_unaffected_case(unit, case)
                || matches!(
                    run.selection(unit),
                    Selection::Unaffected | Selection::Always(_) | Selection::AlwaysRun
                )
        })
    }

    /// How many units are still expected to start, and how long the run will go on, if that is known.
    pub(super) fn remaining_work(&self) -> (usize, Option<Duration>) {
        let history = self.history();
        let in_current_rounds =
            self.modules.reached().iter().filter_map(ModuleRun::current_round).flat_map(|round| {
                let units = round.spec.units.iter();
                units.filter(|unit| round.never_reached(unit) && !history.units[*unit].has_no_tests)
            });
        let mut units: Vec<&UnitId> = in_current_rounds.chain(self.modules.upcoming_tests(history)).collect();
        units.retain(|unit| !self.planner.is_deferred(unit));
        let tests: Option<Cost> = units.iter().map(|unit| Some(self.forecast.profile(unit)?.mean)).sum();
        let modules = self.modules.upcoming().iter().map(|next| self.forecast.module(&next.id));
        let overhead: Cost = modules.map(|costs| costs.build + costs.launch + costs.close).sum();
        let is_open_ended =
            self.policy.measurement.is_some() || (self.modules.reached().is_empty() && units.is_empty());
        (units.len(), tests.filter(|_| !is_open_ended).map(|tests| (tests + overhead).time))
    }

    /// Makes every round final without drawing conclusions from it. This is for a simulated run, whose
    /// rounds have no real results to check or to record.
    pub(super) fn finalize_simulated_rounds(&mut self) {
        for index in 0..self.modules.reached().len() {
            self.modules[index].finalize_rounds(&self.forecast.history, |_| false);
        }
    }

    /// Borrows three parts of the state at once: the planner, the `Context` that the planner reads, and the list
    /// that it adds notices to.
    fn borrow_for_planning(&mut self, spent: Spent) -> (&mut RoundPlanner, Context<'_>, &mut Vec<Notice>) {
        let context =
            Context { policy: &self.policy, forecast: &self.forecast, modules: &self.modules, spent };
        (&mut self.planner, context, &mut self.output.notices)
    }

    /// Makes the module's latest results final, once no rerun will follow, and draws the conclusions: whether an
    /// order check is needed, what to add to the history, and whether the quick JIT has to be dropped.
    fn finalize_results(&mut self, index: usize) {
        let (run, history) = (&mut self.modules[index], &mut self.forecast.history);
        let first = run.final_round_count();
        run.finalize_rounds(history, |unit| self.planner.is_deferred(unit));
        let rounds: Vec<_> = run.rounds()[first..].iter().filter(|round| verdict::counts(round)).collect();
        if rounds.is_empty() {
            return;
        }
        // Look for order suspects and possible races before `record_round` updates the history. Both are found by
        // comparing these rounds with the earlier history.
        let suspects = order_check::find_suspects(run, &rounds, history);
        let notices = &mut self.output.notices;
        notices
            .extend(order_check::mark_order_dependent(run, history).into_iter().map(Notice::OrderDependent));
        for round in rounds {
            notices.extend(warnings::possible_races(run, round, history, &self.initial));
            history_updates::record_round(history, run, round);
        }
        run.set_order_suspects(suspects);
        if let Some(choice) = jit::drop_if_it_caused_failure(run, history) {
            let module = run.module().id.clone();
            self.apply_jit_choice(&module, choice);
        }
    }

    fn apply_jit_choice(&mut self, module: &ModuleId, choice: jit::Choice) {
        let jit::Choice { jit, ratios } = choice;
        let chosen = jit.unwrap_or(JitTier::ProjectDefault);
        self.output.notices.push(Notice::JitTried { module: module.clone(), chosen, ratios });
        self.forecast.history.jits.remove(module);
        self.forecast.history.jits.extend(jit.map(|jit| (module.clone(), jit)));
        self.forecast.refresh(slice::from_ref(module));
        self.output.jit_choices.push((module.clone(), jit));
    }

    fn finish_module(&mut self, index: usize) -> Step {
        let (run, history) = (&mut self.modules[index], &mut self.forecast.history);
        run.mark_done();
        self.output.notices.extend(warnings::partial_coverage(run, &self.policy, history));
        if let Some(budget) = self.planner.budget().filter(|_| self.policy.hunt.is_none()) {
            history_updates::record_deferrals(history, &run.module().id, budget.deferred_units(), self.id);
        }
        Step::Done { verdict: run.results().failing_round(self.policy.reruns.flaky_fails) }
    }
}
