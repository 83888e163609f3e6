//! A module's rounds so far, and the verdict that they give: our order must neither break a green
//! project nor hide a failure.

use std::collections::{HashMap, HashSet};

use super::attempt::Attempt;
use crate::events::Purpose;
use crate::history::History;
use crate::pace::Jit;
use crate::select::{Standing, Standings};
use crate::tools::{Module, Round, Unit};
use crate::unit::{FixtureId, Outcome, UnitId};

pub struct RoundRun {
    pub round: Round,
    pub purpose: Purpose,
    /// The round was set up just as the tool would have done.
    faithful: bool,
    /// Its units did not come in the order, or in the company, that the tool would give them.
    is_rearranged: bool,
    /// The gate's answers.
    pub gate: HashMap<UnitId, bool>,
    pub attempts: HashMap<UnitId, Attempt>,
    pub started: Vec<UnitId>,
    /// `None` while it runs.
    pub passed: Option<bool>,
    fixtures: HashMap<u32, FixtureId>,
    pub loaded: HashSet<u32>,
}

impl RoundRun {
    pub fn new(mut round: Round, purpose: Purpose, module: &Module) -> Self {
        // A tool that overlaps its units has to take them apart for the meter or the gate.
        let is_split = round.serial || (round.gated && round.pinned < round.units.len());
        let is_rearranged = round.reordered || (is_split && module.control.overlaps);
        let faithful = !(round.trimmed || is_rearranged) && round.jit == Jit::Own;
        if !is_rearranged {
            round.pinned = round.units.len();
        }
        let (gate, attempts, started, fixtures, loaded) = Default::default();
        Self {
            round,
            purpose,
            faithful,
            is_rearranged,
            gate,
            attempts,
            started,
            passed: None,
            fixtures,
            loaded,
        }
    }

    pub fn answer(&mut self, unit: &UnitId, may_start: bool) {
        self.faithful &= may_start;
        self.gate.insert(unit.clone(), may_start);
    }

    pub fn attempt(&mut self, unit: &UnitId) -> &mut Attempt {
        self.attempts.entry(unit.clone()).or_insert_with(|| {
            self.started.push(unit.clone());
            Attempt::new(self.faithful, self.round.jit)
        })
    }

    pub fn has_failure(&self) -> bool {
        self.attempts.values().any(Attempt::has_failed)
    }

    pub fn is_trial(&self) -> bool {
        self.purpose == Purpose::JitTrial
    }

    pub fn was_stopped(&self, unit: &UnitId) -> bool {
        self.gate.get(unit) == Some(&false)
    }

    /// Whether a unit of this round neither ran nor was stopped: it holds no test, or the round broke off.
    pub fn never_reached(&self, unit: &UnitId) -> bool {
        !self.attempts.contains_key(unit) && !self.was_stopped(unit)
    }

    /// Whether a further round makes sense: this one ran something, and did not break off.
    pub fn can_be_followed(&self, history: &History) -> bool {
        let is_missed = |unit: &UnitId| !history.units[unit].hollow && self.never_reached(unit);
        let broke_off = self.passed == Some(false) && self.round.units.iter().any(is_missed);
        self.purpose == Purpose::Testing && !self.started.is_empty() && !broke_off
    }

    /// Names the fixture that the tool knows by `number`. Nothing in a process names it for good,
    /// so it keeps the name that its first user had for it last time, unless another has that now.
    pub fn fixture(&mut self, unit: &UnitId, number: u32, known: &[FixtureId]) -> FixtureId {
        let place = self.attempt(unit).fixtures.len();
        if !self.fixtures.contains_key(&number) {
            let fresh = (1..=usize::MAX).map(|count| FixtureId::new(format!("{unit}#{count}")));
            let name = known
                .get(place)
                .cloned()
                .into_iter()
                .chain(fresh)
                .find(|name| !self.fixtures.values().any(|used| used == name));
            self.fixtures.extend(name.map(|name| (number, name)));
        }
        let name = self.fixtures[&number].clone();
        let used = &mut self.attempt(unit).fixtures;
        if !used.contains(&name) {
            used.push(name.clone());
        }
        name
    }
}

pub struct ModuleRun {
    pub module: Module,
    standings: Standings,
    /// The units that are left out for having passed with the same inputs.
    pub unaffected: HashSet<UnitId>,
    pub rounds: Vec<RoundRun>,
    pub done: bool,
    /// Units whose result may be our order's doing. `Some` and empty if a round failed and no unit did.
    pub suspects: Option<Vec<UnitId>>,
}

impl ModuleRun {
    pub fn new(module: Module, standings: Standings) -> Self {
        Self {
            module,
            standings,
            unaffected: HashSet::new(),
            rounds: Vec::new(),
            done: false,
            suspects: None,
        }
    }

    /// What the unit's earlier passes say.
    pub fn selection(&self, unit: &UnitId) -> &Standing {
        self.standings.get(unit).unwrap_or(&Standing::Unproven)
    }

    /// A unit that depends on the order depends on all that come before it, and needs them to run.
    pub fn leave_out_unaffected(&mut self, history: &History) {
        let units: Vec<&UnitId> = history.tests_of(&self.module.id).collect();
        let is_unaffected = |unit: &UnitId| *self.selection(unit) == Standing::Unaffected;
        let first_affected = units.iter().position(|unit| !is_unaffected(unit)).unwrap_or(units.len());
        let last_dependent = units.iter().rposition(|unit| history.units[*unit].order_dependent);
        let needed = last_dependent.filter(|&last| last >= first_affected).map_or(0, |last| last + 1);
        if !self.must_run_whole(history) {
            self.unaffected =
                units[needed..].iter().copied().filter(|unit| is_unaffected(unit)).cloned().collect();
        }
    }

    /// Whether a unit has earned a pass: it ran and never failed, or was found to hold no test. A round
    /// that failed with no failing test vouches for nothing; and a test that was skipped may have been
    /// skipped for another's failure.
    pub fn has_earned_pass(&self, unit: &UnitId, history: &History) -> bool {
        let is_clean = |attempt: &Attempt| match attempt.outcome() {
            Outcome::Passed | Outcome::Skipped if attempt.skipped > 0 => {
                !self.counted().any(RoundRun::has_failure)
            }
            outcome => outcome == Outcome::Passed,
        };
        let is_sound = self.counted().all(|round| round.passed == Some(true) || round.has_failure());
        let has_run = self.attempts(unit).next().is_some()
            || history.units.get(unit).is_some_and(|record| record.hollow);
        // A name may have picked only some of its tests.
        is_sound && has_run && !self.module.asked_for && self.attempts(unit).all(is_clean)
    }

    /// Whether each of these units has a pass that holds, or plainly no test.
    pub fn is_proven(&self, units: &[UnitId], history: &History) -> bool {
        let listed: HashSet<&UnitId> = units.iter().collect();
        let mut units = self.module.units.iter().filter(|unit| listed.contains(&unit.id));
        units.all(|unit| needs_no_run(unit, &self.standings, history))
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
        self.rounds.iter().position(|round| round.faithful || round.purpose == Purpose::OrderCheck)
    }

    pub fn is_judged(&self) -> bool {
        self.authority().is_some()
    }

    /// The round whose failure, if it failed, is the module's.
    pub fn verdict(&self) -> Option<usize> {
        self.authority()
            .or_else(|| self.rounds.iter().position(|round| round.passed == Some(false) && !round.is_trial()))
    }

    pub fn attempts<'a>(&'a self, unit: &'a UnitId) -> impl Iterator<Item = &'a Attempt> {
        self.counted().filter_map(|round| round.attempts.get(unit))
    }

    /// The rounds whose results count.
    fn counted(&self) -> impl Iterator<Item = &RoundRun> {
        self.rounds.iter().filter(|round| !round.is_trial())
    }

    pub fn trial(&self) -> Option<&RoundRun> {
        self.rounds.iter().find(|round| round.is_trial())
    }

    /// Whether a unit failed with the quick JIT and not with the project's own.
    pub fn blames_the_jit(&self) -> bool {
        let Some(judge) = self.authority().map(|round| &self.rounds[round]) else { return false };
        let mut passed = judge.attempts.iter().filter(|(_, attempt)| !attempt.has_failed());
        passed.any(|(unit, _)| {
            self.attempts(unit).any(|attempt| attempt.jit == Jit::Quick && attempt.has_failed())
        })
    }

    /// The attempt that gives a unit its outcome.
    pub fn standing<'a>(&'a self, unit: &'a UnitId) -> Option<&'a Attempt> {
        let judged = self.authority().and_then(|round| self.rounds[round].attempts.get(unit));
        judged
            .or_else(|| self.attempts(unit).find(|attempt| attempt.has_failed()))
            .or_else(|| self.attempts(unit).next())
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
        history
            .tests_of(&self.module.id)
            .filter(move |unit| !had_chance.contains(unit) && !self.unaffected.contains(unit))
    }

    /// Closes the running round, and writes down what it taught. Returns the units that it has
    /// newly shown to depend on the order.
    pub fn end_round(&mut self, passed: bool, history: &mut History) -> Vec<UnitId> {
        let Some(round) = self.running() else { return Vec::new() };
        round.passed = Some(passed);
        if round.is_trial() {
            return Vec::new();
        }
        self.suspects = self.find_suspects(history);
        let dependent = self.find_order_dependent(history);
        self.remember(history);
        dependent
    }

    fn find_suspects(&self, history: &History) -> Option<Vec<UnitId>> {
        let round = self.rounds.last().filter(|_| !self.is_judged())?;
        let is_suspect = |unit: &&UnitId| {
            let (attempt, record) = (&round.attempts[*unit], &history.units[*unit]);
            // An edit explains a failure, unless we chose what ran beside it. So does failing in just
            // this way in the tool's own order; a unit that no longer does may only have been moved
            // away from the cause.
            let is_edited = record.is_edited() || self.selection(unit).is_edited();
            let explained = (attempt.has_failed()
                && is_edited
                && !attempt.may_be_the_jits_fault()
                && !(self.module.control.overlaps && round.is_rearranged))
                || attempt.failure() == record.own_failure;
            !attempt.as_tool_would && !explained
        };
        let suspects: Vec<UnitId> = round.started.iter().filter(is_suspect).cloned().collect();
        (!suspects.is_empty() || (round.passed == Some(false) && !round.has_failure())).then_some(suspects)
    }

    fn find_order_dependent(&self, history: &mut History) -> Vec<UnitId> {
        let Some(judge) = self.authority().map(|round| &self.rounds[round]) else { return Vec::new() };
        let mut found = Vec::new();
        for unit in &judge.started {
            let Some(record) = history.units.get_mut(unit) else { continue };
            // A failure that an earlier run could not check counts as one of this run's.
            let earlier = (record.unchecked_failure && !self.module.asked_for).then_some(true);
            let attempts = self.attempts(unit).filter(|attempt| !attempt.may_be_the_jits_fault());
            let mut failures = attempts.map(Attempt::has_failed).chain(earlier);
            if !record.order_dependent && failures.any(|failed| failed != judge.attempts[unit].has_failed()) {
                record.order_dependent = true;
                found.push(unit.clone());
            }
        }
        found
    }

    fn remember(&self, history: &mut History) {
        let Some(round) = self.rounds.last() else { return };
        for unit in round.round.units.iter().chain(&round.started) {
            let Some(record) = history.units.get_mut(unit) else { continue };
            let Some(attempt) = round.attempts.get(unit) else {
                // A shared process asks only about classes that hold tests.
                record.hollow &= !round.was_stopped(unit) || self.module.control.process_per_unit;
                record.hollow |=
                    round.passed == Some(true) && round.never_reached(unit) && !round.has_failure();
                continue;
            };
            record.hollow = false;
            record.deferred_since = None;
            record.unchecked_failure = attempt.has_failed()
                && !attempt.as_tool_would
                && !attempt.may_be_the_jits_fault()
                && attempt.failure() != record.own_failure;
            record.unstoppable = attempt.unstoppable;
            if self.shares_fixtures(round) {
                record.fixtures.clone_from(&attempt.fixtures);
            }
            if attempt.outcome() == Outcome::Passed {
                record.passed_as = Some(record.source);
            }
            if attempt.as_tool_would && !self.module.asked_for {
                record.own_failure = attempt.failure();
            }
        }
    }

    /// Whether the round's units ran in one process, where they can share a fixture.
    pub fn shares_fixtures(&self, round: &RoundRun) -> bool {
        let control = &self.module.control;
        !control.process_per_unit && (round.round.serial || !control.overlaps)
    }
}

pub fn needs_no_run(unit: &Unit, standings: &Standings, history: &History) -> bool {
    let is_hollow = !unit.may_hold_tests && history.units.get(&unit.id).is_some_and(|record| record.hollow);
    is_hollow || standings.get(&unit.id) == Some(&Standing::Unaffected)
}
