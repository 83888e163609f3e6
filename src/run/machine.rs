//! The state machine of a run: told what the tool did and what has been spent, it says what runs
//! next. It reads no clock, file or meter.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use super::Policy;
use super::allowance::{Allowance, Outlook, Refusal, Spent};
use super::attempt::Attempt;
use super::lineup::{self, Ranking};
use super::module_run::{ModuleRun, RoundRun};
use super::sources::Source;
use crate::budget::Budget;
use crate::cost::Cost;
use crate::events::Purpose;
use crate::history::{History, ModuleRecord, RunId, Sample, Subject, UnitRecord};
use crate::notice::Notice;
use crate::order::Strategy;
use crate::predict::{Forecast, Tab};
use crate::tools::{Case, FixtureStep, Module, Round, Start, Step};
use crate::unit::{FixtureId, ModuleId, UnitId};

/// Gives a unit's source, from its name and perhaps its file.
pub type Reader<'a> = &'a mut dyn FnMut(&UnitId, Option<&Path>) -> Source;

pub struct Machine {
    pub(super) policy: Policy,
    pub(super) forecast: Forecast,
    pub(super) id: RunId,
    pub(super) modules: Vec<ModuleRun>,
    /// Modules that the build has not reached, as the last run knew them, with their projects.
    pub(super) ahead: Vec<(String, ModuleId)>,
    /// Modules that the build went past without testing.
    pub(super) passed_over: Vec<(String, ModuleId)>,
    pub(super) allowance: Option<Allowance>,
    /// Every unit that has started, in that order; repeats included.
    pub(super) started: Vec<UnitId>,
    /// What there is to say, until someone takes it.
    pub(super) notices: Vec<Notice>,
    /// Units that came to this run deferred, or with no profile.
    pub(super) was_waiting: HashSet<UnitId>,
    pub(super) was_unknown: HashSet<UnitId>,
    ranking: Ranking,
    builds_in_turn: bool,
    cost_is_announced: bool,
}

impl Machine {
    pub fn new(policy: Policy, forecast: Forecast, id: RunId) -> Self {
        let (modules, ahead, passed_over, started, notices, was_waiting, was_unknown, ranking) =
            Default::default();
        let allowance = policy.budget.map(Allowance::new);
        Self {
            policy,
            forecast,
            id,
            modules,
            ahead,
            passed_over,
            allowance,
            started,
            notices,
            was_waiting,
            was_unknown,
            ranking,
            builds_in_turn: true,
            cost_is_announced: false,
        }
    }

    pub(super) fn history(&self) -> &History {
        &self.forecast.history
    }

    pub(super) fn expect(&mut self, projects: &[String], builds_in_turn: bool, read: Reader<'_>) {
        self.builds_in_turn = builds_in_turn;
        let history = &self.forecast.history;
        for project in projects {
            let mut known: Vec<&ModuleId> = history
                .modules
                .iter()
                .filter(|(_, module)| module.project == *project)
                .map(|(id, _)| id)
                .collect();
            known.sort();
            let unknown = known.is_empty().then(|| ModuleId::new(project));
            self.ahead
                .extend(known.into_iter().cloned().chain(unknown).map(|module| (project.clone(), module)));
        }
        // The first module's sources are read when it is ready, which is before any are needed.
        for unit in self.ahead.iter().skip(1).flat_map(|(_, module)| history.tests_of(module)) {
            self.ranking.terms.insert(unit.clone(), read(unit, history.units[unit].path.as_deref()).terms);
        }
        let modules: Vec<ModuleId> = self.ahead.iter().map(|(_, module)| module.clone()).collect();
        let expected = self
            .policy
            .measurement
            .as_ref()
            .and_then(|measurement| measurement.expected(&self.forecast, &modules, 0));
        self.cost_is_announced = expected.is_some();
        self.notices.extend(expected);
    }

    pub(super) fn module_ready(&mut self, module: Module, read: Reader<'_>) {
        if let Some(place) = self
            .ahead
            .iter()
            .position(|(project, _)| *project == module.project)
            .filter(|_| self.builds_in_turn)
        {
            self.passed_over.extend(self.ahead.drain(..place));
        }
        self.ahead.retain(|(_, id)| *id != module.id);
        let history = &mut self.forecast.history;
        for unit in &module.units {
            let source = read(&unit.id, unit.source.as_deref());
            let record =
                history.units.entry(unit.id.clone()).or_insert_with(|| UnitRecord::new(module.id.clone()));
            if record.source != source.fingerprint {
                (record.source, record.hollow, record.own_failure) =
                    (source.fingerprint, !unit.may_hold_tests, None);
            }
            record.path = source.path;
            self.ranking.terms.insert(unit.id.clone(), source.terms);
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
        self.modules.push(ModuleRun::new(module));
    }

    pub(super) fn index_of(&self, module: &ModuleId) -> Option<usize> {
        self.modules.iter().rposition(|run| run.module.id == *module)
    }

    /// The module that a unit runs in. A unit that nobody listed, as from a suite file, joins the latest.
    fn index_for(&mut self, unit: &UnitId) -> Option<usize> {
        let history = &mut self.forecast.history;
        let listed = history.units.get(unit).map(|record| record.module.clone());
        let module =
            listed.or_else(|| Some(self.modules.iter().rfind(|run| !run.done)?.module.id.clone()))?;
        history.units.entry(unit.clone()).or_insert_with(|| UnitRecord::new(module.clone()));
        self.index_of(&module)
    }

    pub(super) fn next_step(&mut self, module: &ModuleId, spent: Spent) -> Step {
        let Some(index) = self.index_of(module) else { return Step::Done { verdict: None } };
        self.forecast.refresh(std::slice::from_ref(module));
        let next = self.order_check(index, spent).or_else(|| match self.policy.measurement {
            Some(_) => self.measuring_round(index),
            None => Some((self.testing_round(index, spent)?, Purpose::Testing)),
        });
        let Some((mut round, purpose)) = next else { return self.conclude(index) };
        let run = &mut self.modules[index];
        round.serial = self.policy.is_serial() && purpose != Purpose::OrderCheck;
        round.gated = self.policy.is_gated()
            && !run.module.asked_for
            && self.forecast.history.tests_of(module).next().is_some();
        let started = RoundRun::new(round, purpose, &run.module);
        let round = started.round.clone();
        run.rounds.push(started);
        self.allowance.iter_mut().for_each(|allowance| allowance.round_starts(module));
        Step::Round(round)
    }

    fn conclude(&mut self, index: usize) -> Step {
        let run = &mut self.modules[index];
        run.done = true;
        for unit in run
            .module
            .units
            .iter()
            .filter(|unit| self.allowance.as_ref().is_some_and(|it| it.refusals.contains_key(&unit.id)))
        {
            if let Some(record) = self.forecast.history.units.get_mut(&unit.id) {
                record.deferred_since.get_or_insert(self.id);
            }
        }
        Step::Done { verdict: run.verdict() }
    }

    fn order_check(&mut self, index: usize, spent: Spent) -> Option<(Round, Purpose)> {
        let suspects = self.modules[index].suspects.clone()?;
        let module = self.modules[index].module.id.clone();
        let outlook = outlook(self.policy.budget, &self.forecast, &self.modules, &self.ahead, spent);
        if self
            .allowance
            .as_ref()
            .is_some_and(|allowance| !allowance.affords(&outlook, self.history().tests_of(&module)))
        {
            return None;
        }
        let round = lineup::whole(self.history(), &module);
        self.notices.push(Notice::CheckingOrder { module, suspects });
        Some((round, Purpose::OrderCheck))
    }

    fn measuring_round(&mut self, index: usize) -> Option<(Round, Purpose)> {
        let (run, measurement) = (&self.modules[index], self.policy.measurement.as_ref()?);
        let next = measurement.next_round(run, &self.forecast, self.policy.order.seed)?;
        if run.rounds.len() == 1 && !self.cost_is_announced {
            self.notices.extend(measurement.expected(
                &self.forecast,
                std::slice::from_ref(&run.module.id),
                1,
            ));
        }
        Some(next)
    }

    fn testing_round(&mut self, index: usize, spent: Spent) -> Option<Round> {
        let history = &self.forecast.history;
        let ModuleRun { module, rounds, .. } = &self.modules[index];
        if self.policy.bail && self.modules.iter().any(ModuleRun::has_failure) {
            return None;
        }
        if let Some(last) = rounds.last() {
            // Another round can spend what is left of a budget, unless the last one got nowhere.
            let broke_off = last.passed == Some(false)
                && last
                    .round
                    .units
                    .iter()
                    .any(|unit| !history.units[unit].hollow && last.never_reached(unit));
            if self.allowance.is_none()
                || last.purpose == Purpose::OrderCheck
                || last.started.is_empty()
                || broke_off
            {
                return None;
            }
        } else if module.asked_for
            || module.control.cannot_trim.is_some()
            || history.tests_of(&module.id).next().is_none()
        {
            let why = if module.asked_for {
                Some(Notice::AskedByName)
            } else {
                module.control.cannot_trim.map(|cause| Notice::CannotTrim { cause })
            };
            self.notices.extend(why.filter(|_| self.allowance.is_some()));
            return Some(lineup::whole(history, &module.id));
        }

        let wants_order = self.policy.order.strategy != Strategy::Original;
        self.notices.extend(
            module.control.cannot_order.filter(|_| wants_order).map(|cause| Notice::CannotOrder { cause }),
        );
        let may_reorder = wants_order && module.control.cannot_order.is_none();
        let mut candidates = waiting(history, &self.modules, &self.ahead);
        self.ranking.sort(&mut candidates, self.policy.order, &self.forecast);
        let is_ours = |unit: &&UnitId| history.units[*unit].module == module.id;
        let Some(allowance) = &mut self.allowance else {
            candidates.retain(is_ours);
            return Some(lineup::round(history, &module.id, &[&candidates], may_reorder));
        };

        let outlook = outlook(self.policy.budget, &self.forecast, &self.modules, &self.ahead, spent);
        allowance.allot(&outlook, &candidates);
        let mut chosen: Vec<&UnitId> = allowance.promised().iter().filter(is_ours).collect();
        if let Some(cause) = module.control.cannot_stop {
            self.notices.push(Notice::CannotStop { cause });
            // With nothing to go by and no gate, one unit has to show what units cost.
            chosen.truncate(if self.forecast.guess().is_none() { 1 } else { usize::MAX });
            candidates.clear();
        }
        candidates.retain(|unit| {
            is_ours(unit) && !history.units[*unit].order_dependent && !history.units[*unit].unstoppable
        });
        let spares = allowance.spares(&outlook, &candidates);
        candidates.retain(|unit| spares.contains(*unit));
        (!chosen.is_empty()).then(|| lineup::round(history, &module.id, &[&chosen, &candidates], may_reorder))
    }

    pub(super) fn may_start(&mut self, unit: &UnitId, spent: Spent) -> bool {
        let Some(index) = self.index_for(unit) else { return true };
        let run = &self.modules[index];
        let Some(round) = run.rounds.last().filter(|round| round.round.gated) else { return true };
        if let Some(&answer) = round.gate.get(unit) {
            return answer;
        }
        let outlook = outlook(self.policy.budget, &self.forecast, &self.modules, &self.ahead, spent);
        let answer = match &mut self.allowance {
            // A failure that the tool is going to rerun may not be one.
            _ if self.policy.bail && !run.module.reruns && round.has_failure() => false,
            Some(allowance)
                if self.forecast.history.with_needs(unit).iter().any(|need| round.was_stopped(need)) =>
            {
                let needs = Tab::default().charge(&self.forecast, self.forecast.history.with_needs(unit));
                allowance.refuse(unit, Refusal { price: allowance.weigh(needs), left: 0.0 });
                false
            }
            Some(allowance)
                if round.purpose == Purpose::Testing && run.module.control.cannot_stop.is_none() =>
            {
                allowance.admit(&outlook, unit)
            }
            _ => true,
        };
        self.modules[index].running().into_iter().for_each(|round| round.answer(unit, answer));
        answer
    }

    fn attempt(&mut self, unit: &UnitId) -> Option<(&mut Attempt, bool)> {
        let index = self.index_for(unit)?;
        let reruns = self.modules[index].module.reruns;
        let round = self.modules[index].running()?;
        if !round.attempts.contains_key(unit) {
            self.started.push(unit.clone());
            self.allowance.iter_mut().for_each(|allowance| allowance.has_started(unit));
        }
        Some((round.attempt(unit), reruns))
    }

    pub(super) fn unit_starts(&mut self, unit: &UnitId, start: Start) {
        if let Some((attempt, _)) = self.attempt(unit) {
            attempt.timed = true;
            attempt.unstoppable = start.unstoppable;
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
        self.allowance.iter_mut().for_each(|allowance| allowance.billed(unit));
    }

    pub(super) fn round_ends(&mut self, module: &ModuleId, passed: bool) {
        let Some(index) = self.index_of(module) else { return };
        let run = &mut self.modules[index];
        let dependent = run.end_round(passed, &mut self.forecast.history);
        self.notices.extend(dependent.into_iter().map(Notice::OrderDependent));
        let Some(round) = run.rounds.last() else { return };
        self.allowance.iter_mut().for_each(|allowance| allowance.round_ends(module, &round.round.units));
        let planned = round.round.units.iter().filter(|unit| round.attempts.contains_key(unit));
        if round.round.reordered
            && round.purpose == Purpose::Testing
            && !run.module.control.overlaps
            && !planned.eq(&round.started)
        {
            self.notices.push(Notice::OrderOverridden(module.clone()));
        }
    }

    /// The latest attempt at a unit.
    pub(super) fn latest<'a>(&'a self, unit: &'a UnitId) -> Option<&'a Attempt> {
        self.modules[self.index_of(&self.history().units.get(unit)?.module)?].attempts(unit).last()
    }

    /// How many units are expected to start yet, and how long the run will go on, if that can be told.
    pub(super) fn remaining(&self) -> (usize, Option<Duration>) {
        let history = self.history();
        let running =
            self.modules.iter().filter_map(|run| run.rounds.last().filter(|round| round.passed.is_none()));
        let listed = running.flat_map(|round| {
            round.round.units.iter().filter(|unit| round.never_reached(unit) && !history.units[*unit].hollow)
        });
        let mut units: Vec<&UnitId> =
            listed.chain(self.ahead.iter().flat_map(|(_, module)| history.tests_of(module))).collect();
        units.retain(|unit| {
            self.allowance.as_ref().is_none_or(|allowance| !allowance.refusals.contains_key(unit))
        });
        let tests: Option<Cost> = units.iter().map(|unit| Some(self.forecast.profile(unit)?.mean)).sum();
        let modules = self.ahead.iter().map(|(_, module)| self.forecast.module(module));
        let overhead: Cost = modules.map(|costs| costs.build + costs.launch + costs.close).sum();
        let is_open_ended =
            self.policy.measurement.is_some() || (self.modules.is_empty() && units.is_empty());
        (units.len(), tests.filter(|_| !is_open_ended).map(|tests| (tests + overhead).time))
    }
}

/// The units that may still run, in the tool's own order. One whose needs have run without it is
/// not among them: it could only run with them again.
fn waiting<'a>(
    history: &'a History,
    modules: &'a [ModuleRun],
    ahead: &[(String, ModuleId)],
) -> Vec<&'a UnitId> {
    let here = modules.iter().filter(|run| !run.done).flat_map(|run| run.waiting(history));
    let mut units: Vec<&UnitId> =
        here.chain(ahead.iter().flat_map(|(_, module)| history.tests_of(module))).collect();
    let all: HashSet<&UnitId> = units.iter().copied().collect();
    units.retain(|unit| history.with_needs(unit).iter().all(|need| all.contains(need)));
    units
}

fn outlook<'a>(
    budget: Option<Budget>,
    forecast: &'a Forecast,
    modules: &[ModuleRun],
    ahead: &[(String, ModuleId)],
    spent: Spent,
) -> Outlook<'a> {
    let is_open = |run: &&ModuleRun| {
        !run.module.control.process_per_unit && run.rounds.last().is_some_and(|round| round.passed.is_none())
    };
    let closing: Cost = modules.iter().filter(is_open).map(|run| forecast.module(&run.module.id).close).sum();
    let building: Cost = ahead.iter().map(|(_, module)| forecast.module(module).build).sum();
    let owed = closing + building + forecast.overhead(&Subject::Tail).unwrap_or_default();
    let all = modules.iter().map(|run| &run.module.id).chain(ahead.iter().map(|(_, module)| module));
    let needs_suite = matches!(budget, Some(Budget::Share(_))) && forecast.guess().is_some();
    let suite = needs_suite.then(|| {
        Tab::default().charge(forecast, all.flat_map(|module| forecast.history.tests_of(module))).tests.joules
    });
    Outlook { forecast, spent, owed, suite }
}
