//! The state of a run, and how each thing that the tool does changes it. `deciding` says what runs
//! next. Neither reads a clock, a file or a meter.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use super::attempt::Attempt;
use super::budget_tracker::BudgetTracker;
use super::elsewhere::Elsewhere;
use super::lineup::Ranking;
use super::module_run::{ModuleRun, needs_no_run};
use super::sources::{Source, Sources};
use super::{Policy, Unaffected};
use crate::adapters::{Case, FixtureStep, Module, Start};
use crate::domain::build_kind::{BuildKind, JitTier};
use crate::domain::cost::Cost;
use crate::domain::history::{History, ModuleRecord, RunId, Sample, Subject, UnitRecord};
use crate::domain::notice::Notice;
use crate::domain::unit::{FixtureId, ModuleId, UnitId};
use crate::flaky::Predictor;
use crate::plan::order;
use crate::plan::predict::Forecast;
use crate::run::events::Purpose;
use crate::select::{Selection, Selections};

/// Gives a unit's source, from its name and perhaps its file.
pub type Reader<'a> = &'a mut dyn FnMut(&UnitId, Option<&Path>) -> Source;

/// A module that the build has not reached, as the last run knew it.
pub struct Upcoming {
    pub project: String,
    pub module: ModuleId,
    elsewhere: Elsewhere,
}

impl Upcoming {
    /// Those that this run is responsible for.
    pub fn tests<'a>(&'a self, history: &'a History) -> impl Iterator<Item = &'a UnitId> {
        history.tests_of(&self.module).filter(|unit| !self.elsewhere.has(unit))
    }
}

pub struct RunState {
    pub(super) policy: Policy,
    pub(super) forecast: Forecast,
    pub(super) predictor: Predictor,
    /// Whether any unit had a profile when the run began.
    pub(super) has_profiles: bool,
    pub(super) id: RunId,
    pub(super) modules: Vec<ModuleRun>,

    pub(super) ahead: Vec<Upcoming>,
    /// Modules that the build went past without testing.
    pub(super) passed_over: Vec<Upcoming>,
    pub(super) budget_tracker: Option<BudgetTracker>,
    /// Every unit that has started, in that order; repeats included.
    pub(super) started: Vec<UnitId>,
    /// What there is to say, until someone takes it.
    pub(super) notices: Vec<Notice>,
    /// Units that came to this run deferred, or with no profile.
    pub(super) was_waiting: HashSet<UnitId>,
    pub(super) was_unknown: HashSet<UnitId>,
    pub(super) ranking: Ranking,
    builds_in_turn: bool,
    pub(super) cost_is_announced: bool,
    pub(super) build: BuildKind,
    /// Choices that are to be kept, until someone takes them.
    pub(super) jits_chosen: Vec<(ModuleId, Option<JitTier>)>,
}

impl RunState {
    pub fn new(policy: Policy, forecast: Forecast, predictor: Predictor, id: RunId) -> Self {
        let (modules, ahead, passed_over, started, notices, was_waiting, was_unknown, ranking) =
            Default::default();
        let budget_tracker = policy.budget.map(BudgetTracker::new);
        Self {
            policy,
            has_profiles: forecast.guess().is_some(),
            forecast,
            predictor,
            id,
            modules,
            ahead,
            passed_over,
            budget_tracker,
            started,
            notices,
            was_waiting,
            was_unknown,
            ranking,
            builds_in_turn: true,
            cost_is_announced: false,
            build: BuildKind::Cold,
            jits_chosen: Vec::new(),
        }
    }

    pub(super) fn history(&self) -> &History {
        &self.forecast.history
    }

    pub(super) fn expect(&mut self, projects: &[String], builds_in_turn: bool, read: Reader<'_>) {
        self.builds_in_turn = builds_in_turn;
        let history = &self.forecast.history;
        for project in projects {
            let mut modules: Vec<ModuleId> = history.modules_of(project).cloned().collect();
            modules.sort();
            if modules.is_empty() {
                modules.push(ModuleId::new(project));
            }
            for module in modules {
                let units = history.modules.get(&module).map_or(&[][..], |record| &record.units);
                let elsewhere = Elsewhere::among(&self.policy.suite_part, units, history);
                self.ahead.push(Upcoming { project: project.clone(), module, elsewhere });
            }
        }
        let modules: Vec<ModuleId> = self.ahead.iter().map(|next| next.module.clone()).collect();
        // The first module's sources are read when it is ready, which is before any are needed.
        for unit in modules.iter().skip(1).flat_map(|module| history.tests_of(module)) {
            self.ranking.terms.insert(unit.clone(), read(unit, history.units[unit].path.as_deref()).terms);
            self.ranking.chances.insert(unit.clone(), order::chance(unit, &history.units[unit], None));
        }
        if let Some(measurement) = &self.policy.measurement {
            let expected = measurement.expected(&self.forecast, &modules, 0);
            self.cost_is_announced = expected.is_some();
            self.notices.extend(expected);
        }
    }

    pub(super) fn module_ready(&mut self, module: Module, selections: Selections, read: Reader<'_>) {
        let place = self.ahead.iter().position(|next| next.project == module.project);
        if let Some(place) = place.filter(|_| self.builds_in_turn) {
            self.passed_over.extend(self.ahead.drain(..place));
        }
        self.ahead.retain(|next| next.module != module.id);
        let history = &mut self.forecast.history;
        if !module.control.can_choose_jit || module.asked_for {
            history.jits.remove(&module.id);
        }
        for unit in &module.units {
            let source = read(&unit.id, unit.source.as_deref());
            let record =
                history.units.entry(unit.id.clone()).or_insert_with(|| UnitRecord::new(module.id.clone()));
            let standing = selections.get(&unit.id).unwrap_or(&Selection::NoPass);
            if record.source != source.fingerprint || record.changes != standing.changes() {
                (record.own_failure, record.unchecked_failure) = (None, false);
                record.changes = standing.changes();
            }
            if record.source != source.fingerprint {
                record.source = source.fingerprint;
                record.has_no_tests = !unit.may_hold_tests;
            }
            // It may have inherited a test since it was found to hold none.
            let is_unproven = *standing == Selection::NoPass && self.policy.unaffected == Unaffected::LeftOut;
            if unit.may_hold_tests && (is_unproven || matches!(standing, Selection::Changed(..))) {
                record.has_no_tests = false;
            }
            record.path = source.path;
            self.ranking.terms.insert(unit.id.clone(), source.terms);
            self.ranking.chances.insert(unit.id.clone(), order::chance(&unit.id, record, Some(standing)));
        }
        let units = module.units.iter().map(|unit| unit.id.clone()).collect();
        let record = ModuleRecord {
            project: module.project.clone(),
            units,
            process_per_unit: module.control.process_per_unit,
        };
        history.modules.insert(module.id.clone(), record);
        self.forecast.refresh(std::slice::from_ref(&module.id));
        let ids = module.units.iter().map(|unit| unit.id.clone());
        self.was_waiting
            .extend(ids.clone().filter(|unit| self.forecast.history.units[unit].deferred_since.is_some()));
        self.was_unknown.extend(ids.filter(|unit| self.forecast.profile(unit).is_none()));
        let elsewhere = Elsewhere::of(&self.policy.suite_part, &module, self.history());
        let mut run = ModuleRun::new(module, selections, elsewhere);
        if self.policy.unaffected == Unaffected::LeftOut {
            run.leave_out_unaffected(&self.forecast.history);
        }
        for unit in &run.unaffected {
            self.forecast.history.units.entry(unit.clone()).and_modify(|record| record.deferred_since = None);
        }
        self.modules.push(run);
    }

    /// Estimates the units of the module that has just become ready which have no profile. A first run has only
    /// its own first units to go by, which would say little.
    pub(super) fn estimate(&mut self, sources: &mut Sources) {
        let Some(run) = self.modules.last().filter(|_| self.has_profiles) else { return };
        let units: Vec<UnitId> = run.waiting(self.history()).cloned().collect();
        self.forecast.estimate_missing(&units, |unit, forecast| {
            sources.text(unit, forecast.history.units[unit].path.as_deref())
        });
    }

    pub(super) fn index_of(&self, module: &ModuleId) -> Option<usize> {
        self.modules.iter().rposition(|run| run.module.id == *module)
    }

    /// The module that a unit runs in. A unit that nobody listed, as from a suite file, joins the latest.
    pub(super) fn index_for(&mut self, unit: &UnitId) -> Option<usize> {
        let history = &mut self.forecast.history;
        let listed = history.units.get(unit).map(|record| record.module.clone());
        let module =
            listed.or_else(|| Some(self.modules.iter().rfind(|run| !run.done)?.module.id.clone()))?;
        history.units.entry(unit.clone()).or_insert_with(|| UnitRecord::new(module.clone()));
        self.index_of(&module)
    }

    fn attempt(&mut self, unit: &UnitId) -> Option<(&mut Attempt, bool)> {
        let index = self.index_for(unit)?;
        let reruns = self.modules[index].module.reruns;
        let round = self.modules[index].running()?;
        if !round.attempts.contains_key(unit) {
            self.started.push(unit.clone());
            if let Some(budget_tracker) = &mut self.budget_tracker {
                budget_tracker.release(unit);
            }
        }
        Some((round.attempt(unit), reruns))
    }

    pub(super) fn has_no_tests(&mut self, unit: &UnitId) {
        if let Some(record) = self.forecast.history.units.get_mut(unit) {
            record.has_no_tests = true;
            if let Some(budget_tracker) = &mut self.budget_tracker {
                budget_tracker.release(unit);
            }
        }
    }

    pub(super) fn unit_starts(&mut self, unit: &UnitId, start: Start) {
        if let Some((attempt, _)) = self.attempt(unit) {
            attempt.timed = true;
            attempt.unstoppable = start.unstoppable;
            attempt.process = start.process;
        }
    }

    pub(super) fn inherits(&mut self, unit: &UnitId, from: Vec<UnitId>) {
        let round = self.index_for(unit).and_then(|index| self.modules[index].running());
        if let Some(attempt) = round.and_then(|round| round.attempts.get_mut(unit)) {
            attempt.inherits.extend(from);
        }
    }

    pub(super) fn case(&mut self, unit: &UnitId, case: &Case) {
        if let Some((attempt, reruns)) = self.attempt(unit) {
            attempt.record(case, reruns);
        }
    }

    /// Notes that a unit uses a fixture. If the step is a boundary of the fixture's own cost, returns
    /// the fixture and whether it is the first in its process. Loading one again, after a test has
    /// spoiled it, is that unit's own cost.
    pub(super) fn fixture(
        &mut self,
        unit: &UnitId,
        number: u32,
        step: FixtureStep,
    ) -> Option<(FixtureId, bool)> {
        let index = self.index_for(unit)?;
        let run = &mut self.modules[index];
        let is_shared = run.shares_fixtures(run.rounds.last()?);
        let round = run.running().filter(|_| is_shared)?;
        let name = round.fixture(unit, number, &self.forecast.history.units[unit].fixtures);
        let is_first = round.loaded.is_empty();
        (step == FixtureStep::Loaded || (step == FixtureStep::Loading && round.loaded.insert(number)))
            .then_some((name, is_first))
    }

    pub(super) fn learn(&mut self, subject: Subject, sample: Sample) {
        self.forecast.learn(subject, sample);
    }

    pub(super) fn billed(&mut self, unit: &UnitId) {
        if let Some(budget_tracker) = &mut self.budget_tracker {
            budget_tracker.billed(unit);
        }
    }

    pub(super) fn round_ends(&mut self, module: &ModuleId, passed: bool) {
        let Some(index) = self.index_of(module) else { return };
        let run = &mut self.modules[index];
        run.running().into_iter().for_each(|round| round.passed = Some(passed));
        run.excuse();
        let Some(round) = run.rounds.last() else { return };
        if let Some(budget_tracker) = &mut self.budget_tracker {
            budget_tracker.round_ends(module, &round.round.units);
        }
        let planned = round.round.units.iter().filter(|unit| round.attempts.contains_key(unit));
        if round.round.reordered
            && round.purpose == Purpose::Testing
            && !run.module.control.overlaps
            && !planned.eq(&round.started)
        {
            self.notices.push(Notice::OrderOverridden(module.clone()));
        }
    }

    /// Whether a failure of this unit means that its passes are not to be trusted. Under a filter or a
    /// debugger they cannot be compared, and so are dropped too.
    pub(super) fn contradicts_a_pass(&mut self, unit: &UnitId) -> bool {
        self.index_for(unit).map(|index| &self.modules[index]).is_some_and(|run| {
            run.module.asked_for
                || matches!(
                    run.selection(unit),
                    Selection::Unaffected | Selection::Always(_) | Selection::Named
                )
        })
    }

    /// The latest attempt at a unit.
    pub(super) fn latest<'a>(&'a self, unit: &'a UnitId) -> Option<&'a Attempt> {
        let run = &self.modules[self.index_of(&self.history().units.get(unit)?.module)?];
        run.rounds.iter().rev().find_map(|round| round.attempts.get(unit))
    }

    /// Whether a unit is running only to try a JIT, or to keep another company, so that its result has no say.
    pub(super) fn has_no_say(&mut self, unit: &UnitId) -> bool {
        let round = self.index_for(unit).and_then(|index| self.modules[index].running());
        round.is_some_and(|round| !round.counts() && !round.targets.contains(unit))
    }

    /// Notes that cases which failed in an earlier run have passed, with the same inputs.
    pub(super) fn flipped(&mut self, unit: &UnitId, cases: &[String]) {
        if let Some(record) =
            self.forecast.history.units.get_mut(unit).filter(|record| !record.order_dependent)
        {
            record.failure_history.flips.extend(cases.iter().cloned());
        }
    }

    /// Whether a module would have nothing to run.
    pub fn has_nothing_to_run(&self, module: &Module, selections: &Selections) -> bool {
        let elsewhere = Elsewhere::of(&self.policy.suite_part, module, self.history());
        let mut ours = module.units.iter().filter(|unit| !elsewhere.has(&unit.id));
        self.policy.unaffected == Unaffected::LeftOut
            && ours.all(|unit| needs_no_run(unit, selections, self.history()))
    }

    /// How many units are expected to start yet, and how long the run will go on, if that can be told.
    pub(super) fn remaining(&self) -> (usize, Option<Duration>) {
        let history = self.history();
        let running = self.modules.iter().filter(|run| run.is_running()).filter_map(|run| run.rounds.last());
        let listed = running.flat_map(|round| {
            round
                .round
                .units
                .iter()
                .filter(|unit| round.never_reached(unit) && !history.units[*unit].has_no_tests)
        });
        let mut units: Vec<&UnitId> =
            listed.chain(self.ahead.iter().flat_map(|next| next.tests(history))).collect();
        units.retain(|unit| {
            self.budget_tracker
                .as_ref()
                .is_none_or(|budget_tracker| !budget_tracker.refusals.contains_key(unit))
        });
        let tests: Option<Cost> = units.iter().map(|unit| Some(self.forecast.profile(unit)?.mean)).sum();
        let modules = self.ahead.iter().map(|next| self.forecast.module(&next.module));
        let overhead: Cost = modules.map(|costs| costs.build + costs.launch + costs.close).sum();
        let is_open_ended =
            self.policy.measurement.is_some() || (self.modules.is_empty() && units.is_empty());
        (units.len(), tests.filter(|_| !is_open_ended).map(|tests| (tests + overhead).time))
    }
}
