//! The [`RunState`]'s two decisions: which round comes next, and whether a unit may start.

use std::collections::HashSet;
use std::slice;
use std::time::Duration;

use super::attempt::Attempt;
use super::budget_tracker::{Outlook, Refusal, Spent};
use super::module_run::ModuleRun;
use super::round_run::RoundRun;
use super::state::{RunState, Upcoming};
use super::{Unaffected, lineup};
use crate::adapters::{Round, Step};
use crate::domain::budget::Budget;
use crate::domain::cost::Cost;
use crate::domain::history::{History, Subject};
use crate::domain::notice::Notice;
use crate::domain::shard::SuitePart;
use crate::domain::unit::{ModuleId, UnitId};
use crate::plan::order::Strategy;
use crate::plan::predict::{CostEstimator, Forecast};
use crate::run::events::Purpose;
use crate::select::Selection;

/// A measurement of one module among many announces its cost if it takes this long.
const LONG: Duration = Duration::from_secs(10);

/// A round that has been decided on.
pub struct Next {
    pub round: Round,
    pub purpose: Purpose,
    pub targets: Vec<UnitId>,
}

impl RunState {
    pub(super) fn next_step(&mut self, module: &ModuleId, spent: Spent) -> Step {
        let Some(index) = self.index_of(module) else { return Step::Done { verdict: None } };
        self.forecast.refresh(slice::from_ref(module));
        self.judge_jit_trial(index);
        let repeat = match self.policy.hunt {
            Some(rounds) => self.hunting_round(index, rounds, spent),
            None => self.rerun(index, spent),
        };
        let Some(Next { mut round, purpose, targets }) = repeat.or_else(|| self.new_round(index, spent))
        else {
            return self.conclude(index);
        };

        round.jit = self.jit_for(&self.modules[index], &round, purpose);
        let (run, history) = (&mut self.modules[index], &self.forecast.history);
        // A profile is for the runs that follow an edit, and those record. A repeat has nothing new to record.
        round.is_proven = matches!(purpose, Purpose::Rerun | Purpose::Hunting { number: 2.., .. })
            || (self.policy.measurement.is_none() && run.is_proven(&round.units, history));
        round.serial = self.policy.is_serial() && purpose != Purpose::OrderCheck;
        round.gated = self.policy.is_gated() && !run.must_run_whole(history) && purpose != Purpose::Rerun;
        round.is_budgeted = round.gated && self.budget_tracker.is_some();
        let started = RoundRun::new(round, purpose, targets, &run.module);
        let step = Step::Round(started.round.clone());
        run.rounds.push(started);
        if let Some(budget_tracker) = &mut self.budget_tracker {
            budget_tracker.round_starts(module);
        }
        step
    }

    fn new_round(&mut self, index: usize, spent: Spent) -> Option<Next> {
        self.settle(index);
        let next = self.order_check(index, spent).or_else(|| match self.policy.measurement {
            _ if self.policy.hunt.is_some() => None,
            Some(_) => self.jit_trial(&self.modules[index]).or_else(|| self.measuring_round(index)),
            None => {
                let round = self.testing_round(index, spent)?;
                Some((self.modules[index].elsewhere.take_out_of(round), Purpose::Testing))
            }
        });
        next.map(|(round, purpose)| Next { round, purpose, targets: Vec::new() })
    }

    /// Whether the budget, if there is one, can pay for these units in a fresh process.
    pub(super) fn affords<'a>(&self, units: impl IntoIterator<Item = &'a UnitId>, spent: Spent) -> bool {
        self.budget_tracker.as_ref().is_none_or(|budget_tracker| {
            budget_tracker.affords(
                &outlook(budget_tracker.budget, &self.forecast, &self.modules, &self.ahead, spent),
                units,
            )
        })
    }

    /// Shares out the budget, if there is one, and returns the units that have got some.
    pub(super) fn allot(&mut self, candidates: &[&UnitId], spent: Spent) -> Option<&[UnitId]> {
        let budget_tracker = self.budget_tracker.as_mut()?;
        budget_tracker.allot(
            &outlook(budget_tracker.budget, &self.forecast, &self.modules, &self.ahead, spent),
            candidates,
        );
        Some(budget_tracker.promised())
    }

    fn conclude(&mut self, index: usize) -> Step {
        let run = &mut self.modules[index];
        run.done = true;
        let is_left_out = |unit: &UnitId| run.attempts(unit).next().is_none();
        let is_chosen_by_us = !(run.unaffected.is_empty() && run.elsewhere.is_empty())
            || self.budget_tracker.is_some()
            || self.policy.hunt.is_some();
        if run.module.has_coverage
            && is_chosen_by_us
            && self.forecast.history.tests_of(&run.module.id).any(is_left_out)
        {
            self.notices.push(Notice::PartialCoverage);
        }
        for unit in self
            .budget_tracker
            .iter()
            .filter(|_| self.policy.hunt.is_none())
            .flat_map(|budget_tracker| budget_tracker.refusals.keys())
        {
            let record = self.forecast.history.units.get_mut(unit);
            if let Some(record) = record.filter(|record| record.module == run.module.id) {
                record.deferred_since.get_or_insert(self.id);
            }
        }
        Step::Done { verdict: run.verdict(self.policy.reruns.flaky_fails) }
    }

    /// If the budget cannot pay for the check, the results stand as they are.
    fn order_check(&mut self, index: usize, spent: Spent) -> Option<(Round, Purpose)> {
        let is_judged = matches!(self.policy.suite_part, SuitePart::Only(_));
        let suspects = self.modules[index].suspects.clone().filter(|_| !is_judged)?;
        let module = self.modules[index].module.id.clone();
        // If an edit explains the failures, all that is in question is how we arranged the affected units.
        let run = &self.modules[index];
        let is_explained =
            |unit: &UnitId| run.selection(unit).is_edited() && run.attempts(unit).any(Attempt::has_failed);
        let mut round = lineup::whole(self.history(), &module);
        if !suspects.is_empty() && suspects.iter().all(is_explained) {
            round.units.retain(|unit| !run.unaffected.contains(unit) && !run.elsewhere.has(unit));
            (round.trimmed, round.pinned) = (round.units.len() < round.pinned, round.units.len());
        }
        if !self.affords(round.units.iter().filter(|unit| !self.history().units[*unit].has_no_tests), spent) {
            return None;
        }
        self.notices.push(Notice::CheckingOrder { module, suspects });
        Some((round, Purpose::OrderCheck))
    }

    fn measuring_round(&mut self, index: usize) -> Option<(Round, Purpose)> {
        let (run, measurement) = (&self.modules[index], self.policy.measurement.as_ref()?);
        let next = measurement.next_round(run, &self.forecast, self.policy.order.seed)?;
        if run.rounds.iter().filter(|round| !round.is_trial()).count() == 1 && !self.cost_is_announced {
            let is_long = |it: &Notice| matches!(it, Notice::ExpectedCost { cost, .. } if cost.time >= LONG);
            let expected = measurement.expected(&self.forecast, slice::from_ref(&run.module.id), 1);
            self.notices.extend(expected.filter(is_long));
        }
        Some(next)
    }

    fn testing_round(&mut self, index: usize, spent: Spent) -> Option<Round> {
        let (run, history) = (&self.modules[index], &self.forecast.history);
        if run.elsewhere.is_all || (self.policy.bail && self.modules.iter().any(ModuleRun::has_failure)) {
            return None;
        }
        match run.counted().next_back() {
            Some(last) if last.purpose == Purpose::Testing && !last.unfinished.is_empty() => {
                let units: Vec<&UnitId> = last.unfinished.iter().collect();
                return Some(lineup::round(history, &run.module.id, &[&units], last.round.reordered));
            }
            // Another round can spend what is left of a budget.
            Some(last) if self.budget_tracker.is_some() && last.can_be_followed(history) => {}
            Some(_) => return None,
            None if run.must_run_whole(history) => {
                let untrimmable = run.module.control.cannot_trim.map(|cause| Notice::CannotTrim { cause });
                let why = run.module.asked_for.then_some(Notice::AskedByName).or(untrimmable);
                self.notices.extend(why.filter(|_| self.budget_tracker.is_some()));
                return Some(lineup::whole(history, &run.module.id));
            }
            None => {}
        }
        self.chosen_round(index, spent)
    }

    /// Ranks all that may still run, here and in later modules, and takes this module's share.
    fn chosen_round(&mut self, index: usize, spent: Spent) -> Option<Round> {
        let (module, history) = (&self.modules[index].module, &self.forecast.history);
        let wants_order = self.policy.order.strategy != Strategy::Original;
        let obstacle = module.control.cannot_order.filter(|_| wants_order);
        self.notices.extend(obstacle.map(|cause| Notice::CannotOrder { cause }));
        let may_reorder = wants_order && obstacle.is_none();

        let mut candidates = waiting(history, &self.modules, &self.ahead);
        self.ranking.sort(&mut candidates, self.policy.order, &self.forecast);
        if self.budget_tracker.is_some() && self.policy.unaffected != Unaffected::Run {
            put_affected_first(&mut candidates, history, &self.modules);
        }
        let is_ours = |unit: &&UnitId| history.units[*unit].module == module.id;
        let Some(budget_tracker) = &mut self.budget_tracker else {
            candidates.retain(is_ours);
            return (!candidates.is_empty())
                .then(|| lineup::round(history, &module.id, &[&candidates], may_reorder));
        };

        let outlook = outlook(budget_tracker.budget, &self.forecast, &self.modules, &self.ahead, spent);
        budget_tracker.allot(&outlook, &candidates);
        let mut chosen: Vec<&UnitId> = budget_tracker.promised().iter().filter(is_ours).collect();
        if let Some(cause) = module.control.cannot_stop {
            self.notices.push(Notice::CannotStop { cause });
            candidates.clear();
            if self.forecast.guess().is_none() {
                // With nothing to go by and no gate, one unit has to show what units cost.
                chosen.truncate(1);
            }
        }
        candidates.retain(|unit| is_ours(unit) && history.units[*unit].can_be_spare());
        let spares = budget_tracker.spares(&outlook, &candidates);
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
        // A failure that the tool is going to rerun may not be one.
        let has_bailed = self.policy.bail && !run.module.reruns && round.has_failure();
        let is_budgeted = matches!(round.purpose, Purpose::Testing | Purpose::Hunting { .. })
            && run.module.control.cannot_stop.is_none();
        let answer = match &mut self.budget_tracker {
            Some(budget_tracker) if is_budgeted && !has_bailed => {
                let needs = self.forecast.history.with_needs(unit);
                if needs.iter().any(|need| round.was_stopped(need)) {
                    let price = budget_tracker.weigh(CostEstimator::default().charge(&self.forecast, needs));
                    budget_tracker.refuse(unit, Refusal { price, left: 0.0 });
                    false
                } else {
                    budget_tracker.admit(
                        &outlook(budget_tracker.budget, &self.forecast, &self.modules, &self.ahead, spent),
                        unit,
                    )
                }
            }
            _ => !has_bailed,
        };
        if let Some(round) = self.modules[index].running() {
            round.answer(unit, answer);
        }
        answer
    }
}

/// The units that may still run, in the tool's own order. One whose needs have run without it is
/// not among them: it could only run with them again.
fn waiting<'a>(history: &'a History, modules: &'a [ModuleRun], ahead: &'a [Upcoming]) -> Vec<&'a UnitId> {
    let here = modules.iter().filter(|run| !run.done).flat_map(|run| run.waiting(history));
    let mut units: Vec<&UnitId> = here.chain(ahead.iter().flat_map(|next| next.tests(history))).collect();
    let all: HashSet<&UnitId> = units.iter().copied().collect();
    units.retain(|unit| history.with_needs(unit).iter().all(|need| all.contains(need)));
    units
}

/// A later module is not compiled yet. Its units may be affected if an edit has turned up so far, or if
/// they have never passed.
fn put_affected_first(units: &mut [&UnitId], history: &History, modules: &[ModuleRun]) {
    let is_edited = |run: &ModuleRun| run.module.units.iter().any(|unit| run.selection(&unit.id).is_edited());
    let has_edit = modules.iter().any(is_edited);
    units.sort_by_cached_key(|&unit| {
        let record = &history.units[unit];
        match modules.iter().find(|run| run.module.id == record.module).map(|run| run.selection(unit)) {
            Some(Selection::NoPass | Selection::Changed(..)) => 0,
            None if record.passed_as.is_none() => 0,
            None if has_edit => 1,
            _ => 2,
        }
    });
}

fn outlook<'a>(
    budget: Budget,
    forecast: &'a Forecast,
    modules: &[ModuleRun],
    ahead: &[Upcoming],
    spent: Spent,
) -> Outlook<'a> {
    let open = modules.iter().filter(|run| run.is_running() && !run.module.control.process_per_unit);
    let closing: Cost = open.map(|run| forecast.module(&run.module.id).close).sum();
    let building: Cost = ahead.iter().map(|next| forecast.module(&next.module).build).sum();
    let owed = closing + building + forecast.overhead(&Subject::Tail).unwrap_or_default();

    let history = &forecast.history;
    let reached = modules.iter().flat_map(|run| run.tests(history));
    let units = reached.chain(ahead.iter().flat_map(|next| next.tests(history)));
    let needs_suite = matches!(budget, Budget::Share(_)) && forecast.guess().is_some();
    let suite = needs_suite.then(|| CostEstimator::default().charge(forecast, units).tests.joules);
    Outlook { forecast, spent, owed, suite }
}
