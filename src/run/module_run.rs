//! A module's rounds so far, and the verdict that they give: our order must neither break a green
//! project nor hide a failure.

use std::collections::{BTreeSet, HashSet};

use super::attempt::Attempt;
use super::elsewhere::Elsewhere;
use super::round_run::RoundRun;
use crate::adapters::{Module, Unit};
use crate::domain::build_kind::JitTier;
use crate::domain::history::History;
use crate::domain::unit::{Outcome, UnitId};
use crate::run::events::Purpose;
use crate::select::{Selection, Selections};

pub struct ModuleRun {
    pub module: Module,
    selections: Selections,
    /// The units that are left out for having passed with the same inputs.
    pub unaffected: HashSet<UnitId>,
    pub elsewhere: Elsewhere,
    pub rounds: Vec<RoundRun>,
    /// So many of them have their final results.
    pub settled: usize,
    /// The units that were not repeated, for being no suspects of flakiness.
    pub spared: BTreeSet<UnitId>,
    pub done: bool,
    /// Units whose result may be our order's doing. `Some` and empty if a round failed and no unit did.
    pub suspects: Option<Vec<UnitId>>,
}

impl ModuleRun {
    pub fn new(module: Module, selections: Selections, elsewhere: Elsewhere) -> Self {
        Self {
            module,
            selections,
            unaffected: HashSet::new(),
            elsewhere,
            rounds: Vec::new(),
            settled: 0,
            spared: BTreeSet::new(),
            done: false,
            suspects: None,
        }
    }

    /// What the unit's earlier passes say.
    pub fn selection(&self, unit: &UnitId) -> &Selection {
        self.selections.get(unit).unwrap_or(&Selection::NoPass)
    }

    /// A unit that depends on the order depends on all that come before it, and needs them to run.
    pub fn leave_out_unaffected(&mut self, history: &History) {
        let units: Vec<&UnitId> = history.tests_of(&self.module.id).collect();
        let is_unaffected = |unit: &UnitId| *self.selection(unit) == Selection::Unaffected;
        let first_affected = units.iter().position(|unit| !is_unaffected(unit)).unwrap_or(units.len());
        let last_dependent = units.iter().rposition(|unit| history.units[*unit].order_dependent);
        let needed = last_dependent.filter(|&last| last >= first_affected).map_or(0, |last| last + 1);
        if !self.must_run_whole(history) {
            let ours = units[needed..].iter().copied().filter(|unit| !self.elsewhere.has(unit));
            self.unaffected = ours.filter(|unit| is_unaffected(unit)).cloned().collect();
        }
    }

    /// Whether a unit has earned a pass: it ran and never failed, or was found to hold no test. A round
    /// that failed with no failing test vouches for nothing; and a test that was skipped may have been
    /// skipped for another's failure.
    pub fn has_earned_pass(&self, unit: &UnitId, history: &History) -> bool {
        let is_clean = |attempt: &Attempt| match attempt.outcome() {
            Outcome::Passed | Outcome::Skipped if attempt.skipped > 0 => {
                !self.counted().any(RoundRun::had_failure)
            }
            outcome => outcome == Outcome::Passed,
        };
        let is_sound = self.counted().all(|round| round.passed == Some(true) || round.had_failure());
        let has_run = self.attempts(unit).next().is_some()
            || history.units.get(unit).is_some_and(|record| record.has_no_tests);
        // A name may have picked only some of its tests.
        is_sound && has_run && !self.module.asked_for && self.attempts(unit).all(is_clean)
    }

    /// As a class does whose set-up finds that it cannot run here.
    pub fn reported_no_test(&self, unit: &UnitId) -> bool {
        let is_empty = |attempt: &Attempt| attempt.outcome() == Outcome::Skipped && attempt.skipped == 0;
        !self.module.asked_for && self.attempts(unit).all(is_empty)
    }

    /// Whether each of these units has a pass that holds, or plainly no test.
    pub fn is_proven(&self, units: &[UnitId], history: &History) -> bool {
        let listed: HashSet<&UnitId> = units.iter().collect();
        let mut units = self.module.units.iter().filter(|unit| listed.contains(&unit.id));
        units.all(|unit| needs_no_run(unit, &self.selections, history))
    }

    /// Whether there is nothing for us to choose.
    pub fn must_run_whole(&self, history: &History) -> bool {
        let Module { id, asked_for, control, .. } = &self.module;
        *asked_for || control.cannot_trim.is_some() || history.tests_of(id).next().is_none()
    }

    pub fn is_running(&self) -> bool {
        self.rounds.last().is_some_and(|round| round.passed.is_none())
    }

    pub fn running(&mut self) -> Option<&mut RoundRun> {
        self.rounds.last_mut().filter(|round| round.passed.is_none())
    }

    /// The round that ran as the tool would have, if there is one. Its results are the last word.
    fn authority(&self) -> Option<usize> {
        let is_as_tool = |round: &RoundRun| round.faithful || round.purpose == Purpose::OrderCheck;
        self.rounds.iter().position(|round| is_as_tool(round) && round.unfinished.is_empty())
    }

    pub fn judge(&self) -> Option<&RoundRun> {
        self.authority().map(|round| &self.rounds[round])
    }

    pub fn is_judged(&self) -> bool {
        self.authority().is_some()
    }

    /// The round whose failure is the module's.
    pub fn verdict(&self, flaky_fails: bool) -> Option<usize> {
        let failed = match self.authority() {
            Some(round) => self.rounds[round].has_failed().then_some(round),
            None => self.rounds.iter().position(|round| round.counts() && round.has_failed()),
        };
        failed.or_else(|| self.rounds.iter().position(|round| flaky_fails && round.is_excused))
    }

    pub fn attempts<'a>(&'a self, unit: &'a UnitId) -> impl Iterator<Item = &'a Attempt> {
        self.counted().filter_map(|round| round.attempts.get(unit))
    }

    pub fn counted(&self) -> impl DoubleEndedIterator<Item = &RoundRun> {
        self.rounds.iter().filter(|round| round.counts())
    }

    /// How often a unit has run, reruns included.
    pub fn times_run(&self, unit: &UnitId) -> usize {
        self.rounds.iter().filter(|round| !round.is_trial() && round.attempts.contains_key(unit)).count()
    }

    /// Whether a unit has been repeated for another's sake.
    pub fn has_kept_company(&self, unit: &UnitId) -> bool {
        self.rounds.iter().any(|round| !round.targets.is_empty() && round.attempts.contains_key(unit))
    }

    /// How many reruns, or rounds of a hunt, a unit has had. One that another's failure kept it from is none.
    pub fn turns(&self, unit: &UnitId) -> u32 {
        let was_its_turn = |round: &&RoundRun| {
            let has_run = |unit: &UnitId| round.attempts.contains_key(unit);
            round.targets.contains(unit)
                && (has_run(unit) || round.passed == Some(true) || !round.targets.iter().any(has_run))
        };
        self.rounds.iter().filter(was_its_turn).map(|_| 1).sum()
    }

    pub fn trial(&self) -> Option<&RoundRun> {
        self.rounds.iter().find(|round| round.is_trial())
    }

    /// Whether a unit failed with the quick JIT and not with the project's own.
    pub fn blames_the_jit(&self) -> bool {
        let Some(judge) = self.judge() else { return false };
        let mut passed = judge.attempts.iter().filter(|(_, attempt)| !attempt.has_failed());
        passed.any(|(unit, _)| {
            self.attempts(unit).any(|attempt| attempt.jit == JitTier::Quick && attempt.has_failed())
        })
    }

    /// The attempt that gives a unit its outcome.
    pub fn standing<'a>(&'a self, unit: &'a UnitId) -> Option<&'a Attempt> {
        let judged = self.judge().and_then(|round| round.attempts.get(unit));
        judged
            .or_else(|| self.attempts(unit).find(|attempt| attempt.has_failed()))
            .or_else(|| self.attempts(unit).next())
    }

    pub fn flakes<'a>(&'a self, unit: &'a UnitId) -> BTreeSet<&'a String> {
        self.attempts(unit).flat_map(|attempt| &attempt.flaked).collect()
    }

    pub fn outcome(&self, unit: &UnitId) -> Option<Outcome> {
        let outcome = self.standing(unit)?.outcome();
        Some(if outcome == Outcome::Failed || self.flakes(unit).is_empty() {
            outcome
        } else {
            Outcome::Flaky
        })
    }

    /// The cases by which a unit has failed, if nothing but its own inputs can be the cause.
    pub fn own_failures(&self, unit: &UnitId) -> Option<Vec<String>> {
        let attempt = self.standing(unit).filter(|attempt| attempt.has_failed() && !self.module.asked_for)?;
        let is_own =
            attempt.as_tool_would || (attempt.inherits.is_empty() && !attempt.may_be_the_jits_fault());
        (is_own && !attempt.crashed).then(|| attempt.failing.keys().cloned().collect())
    }

    pub fn has_failure(&self) -> bool {
        self.rounds
            .iter()
            .flat_map(|round| &round.started)
            .any(|unit| self.standing(unit).is_some_and(Attempt::has_failed))
    }

    /// Units that have not had their chance yet.
    pub fn waiting<'a>(&'a self, history: &'a History) -> impl Iterator<Item = &'a UnitId> {
        let had_chance: HashSet<&UnitId> = self
            .rounds
            .iter()
            .flat_map(|round| {
                round
                    .round
                    .units
                    .iter()
                    .filter(|unit| round.gate.get(unit).map_or(round.passed.is_some(), |&yes| yes))
            })
            .collect();
        self.tests(history).filter(move |unit| !had_chance.contains(unit) && !self.unaffected.contains(unit))
    }

    /// Those that this run is responsible for.
    pub fn tests<'a>(&'a self, history: &'a History) -> impl Iterator<Item = &'a UnitId> {
        history.tests_of(&self.module.id).filter(|unit| !self.elsewhere.has(unit))
    }

    /// Whether the round's units ran in one process, where they can share a fixture.
    pub fn shares_fixtures(&self, round: &RoundRun) -> bool {
        let control = &self.module.control;
        !control.process_per_unit && (round.round.serial || !control.overlaps)
    }
}

pub fn needs_no_run(unit: &Unit, selections: &Selections, history: &History) -> bool {
    let is_hollow =
        !unit.may_hold_tests && history.units.get(&unit.id).is_some_and(|record| record.has_no_tests);
    is_hollow || selections.get(&unit.id) == Some(&Selection::Unaffected)
}
