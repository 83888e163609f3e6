//! One module's part in a run: which of its units are to run, and its rounds so far. `verdict` says what
//! the rounds add up to.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use super::attempt::Attempt;
use super::round_run::RoundRun;
use super::sharding::ExcludedUnits;
use super::verdict::{self, ModuleResults};
use crate::adapters::{Module, SkippedCases, Unit};
use crate::domain::history::History;
use crate::domain::unit::UnitId;
use crate::select::{Selection, Selections};

/// Units that take no longer than this, all together, cost next to nothing beside the build that came before.
const NEGLIGIBLE_TIME: Duration = Duration::from_millis(250);

pub struct ModuleRun {
    module: Module,
    selections: Selections,
    /// The units that are left out because they have passed with the same inputs.
    left_out: HashSet<UnitId>,
    /// The same for single cases, in the units that run.
    left_out_cases: SkippedCases,
    /// The units that run whole only because that costs next to nothing.
    cheap_units: HashSet<UnitId>,
    excluded: ExcludedUnits,
    rounds: Vec<RoundRun>,
    /// How many rounds, from the first, have final results that no rerun can change.
    final_round_count: usize,
    /// The units that were not rerun or hunted, because nothing suggests that they are flaky.
    presumed_stable: BTreeSet<UnitId>,
    /// The units whose result may be due to greentest's order. `Some` and empty if a round failed with no
    /// failing case.
    order_suspects: Option<Vec<UnitId>>,
    is_done: bool,
}

impl ModuleRun {
    pub fn new(module: Module, selections: Selections, excluded: ExcludedUnits) -> Self {
        Self {
            module,
            selections,
            left_out: HashSet::new(),
            left_out_cases: SkippedCases::new(),
            cheap_units: HashSet::new(),
            excluded,
            rounds: Vec::new(),
            final_round_count: 0,
            presumed_stable: BTreeSet::new(),
            order_suspects: None,
            is_done: false,
        }
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    pub fn excluded(&self) -> &ExcludedUnits {
        &self.excluded
    }

    /// The units that are left out because they have passed with the same inputs.
    pub fn left_out(&self) -> &HashSet<UnitId> {
        &self.left_out
    }

    /// How the unit's inputs compare with its stored passes.
    pub fn selection(&self, unit: &UnitId) -> &Selection {
        self.selections.units.get(unit).unwrap_or(&Selection::NoPass)
    }

    /// Leaves out the unaffected units. The exception is an order-dependent unit that is affected, or that follows
    /// an affected unit: the order-dependent unit runs, and so does every unit before it.
    pub fn leave_out_unaffected(&mut self, history: &History) {
        let units: Vec<&UnitId> = history.tests_of(&self.module.id).collect();
        let is_unaffected = |unit: &UnitId| *self.selection(unit) == Selection::Unaffected;
        let first_affected = units.iter().position(|unit| !is_unaffected(unit)).unwrap_or(units.len());
        let last_dependent = units.iter().rposition(|unit| history.units[*unit].order_dependent);
        let required_count = last_dependent.filter(|&last| last >= first_affected).map_or(0, |last| last + 1);
        if !self.must_run_whole(history)
            || (self.module.control.can_omit_unaffected && !self.module.is_named_or_debugged)
        {
            let optional =
                || units[required_count..].iter().copied().filter(|unit| !self.excluded.contains(unit));
            let cases =
                |unit: &UnitId| Some((unit.clone(), self.selections.unaffected_cases.get(unit)?.clone()));
            let left_out = optional().filter(|unit| is_unaffected(unit)).cloned().collect();
            (self.left_out, self.left_out_cases) = (left_out, optional().filter_map(cases).collect());
        }
    }

    /// Runs all the tests of a process that has to start anyway, if those that were left out cost next to nothing.
    /// Only then can a clash between two of its tests show. `time` gives a unit's time, if it is known.
    pub fn take_back_cheap_units(&mut self, time: impl Fn(&UnitId) -> Option<Duration>) {
        for units in &self.module.control.processes {
            let has_to_start =
                units.iter().any(|unit| !self.left_out.contains(unit) && !self.excluded.contains(unit));
            let is_incomplete =
                |unit: &&UnitId| self.left_out.contains(*unit) || self.left_out_cases.contains_key(*unit);
            let incomplete: Vec<&UnitId> = units.iter().filter(is_incomplete).collect();
            let total: Option<Duration> = incomplete.iter().map(|unit| time(unit)).sum();
            if has_to_start && total.is_some_and(|total| total <= NEGLIGIBLE_TIME) {
                for unit in incomplete {
                    self.left_out_cases.remove(unit);
                    self.cheap_units.extend(self.left_out.take(unit));
                }
            }
        }
    }

    /// Whether another unit has failed in this unit's process. The two may clash, with either one failing by chance.
    pub fn has_failure_beside(&self, unit: &UnitId) -> bool {
        let mut process = self.module.control.processes.iter().filter(|units| units.contains(unit)).flatten();
        process.any(|other| self.results().attempts(other).any(Attempt::has_failed))
    }

    /// Whether the unit is unaffected, and runs only because it costs next to nothing.
    pub fn is_cheap_unit(&self, unit: &UnitId) -> bool {
        self.cheap_units.contains(unit)
    }

    /// The cases that are left out of these units, because they have passed with the same inputs.
    pub fn left_out_cases(&self, units: &[UnitId]) -> SkippedCases {
        units.iter().filter_map(|unit| Some((unit.clone(), self.left_out_cases.get(unit)?.clone()))).collect()
    }

    pub fn is_unaffected_case(&self, unit: &UnitId, case: &str) -> bool {
        self.selections.unaffected_cases.get(unit).is_some_and(|cases| cases.contains(case))
    }

    /// Whether each of these units has a pass for its current inputs, or is known to hold no test.
    pub fn are_up_to_date(&self, units: &[UnitId], history: &History) -> bool {
        let listed: HashSet<&UnitId> = units.iter().collect();
        let mut units = self.module.units.iter().filter(|unit| listed.contains(&unit.id));
        units.all(|unit| needs_no_run(unit, &self.selections, history))
    }

    /// Whether greentest cannot choose among the units: the user named them, the tool cannot leave any out, or no
    /// unit is known to hold a test.
    pub fn must_run_whole(&self, history: &History) -> bool {
        let Module { id, is_named_or_debugged, control, .. } = &self.module;
        *is_named_or_debugged || control.cannot_omit_units.is_some() || history.tests_of(id).next().is_none()
    }

    /// The units with tests that this run is responsible for, in the tool's own order.
    pub fn tests<'a>(&'a self, history: &'a History) -> impl Iterator<Item = &'a UnitId> {
        history.tests_of(&self.module.id).filter(|unit| !self.excluded.contains(unit))
    }

    /// The units that are still to run. A unit that the gate stopped is among them.
    pub fn pending_units<'a>(&'a self, history: &'a History) -> impl Iterator<Item = &'a UnitId> {
        let mut dispatched: HashSet<&UnitId> = HashSet::new();
        for round in &self.rounds {
            let was_dispatched = |unit: &&UnitId| round.gate_answer(unit).unwrap_or(round.passed.is_some());
            dispatched.extend(round.spec.units.iter().filter(was_dispatched));
        }
        self.tests(history).filter(move |unit| !dispatched.contains(unit) && !self.left_out.contains(unit))
    }

    pub fn rounds(&self) -> &[RoundRun] {
        &self.rounds
    }

    pub fn results(&self) -> ModuleResults<'_> {
        ModuleResults::new(&self.rounds, self.module.is_named_or_debugged)
    }

    pub fn start_round(&mut self, round: RoundRun) {
        self.rounds.push(round);
    }

    pub fn current_round(&self) -> Option<&RoundRun> {
        self.rounds.last().filter(|round| round.passed.is_none())
    }

    pub fn current_round_mut(&mut self) -> Option<&mut RoundRun> {
        self.rounds.last_mut().filter(|round| round.passed.is_none())
    }

    /// Ends the current round, which may show failures in earlier rounds to be flaky.
    pub fn end_round(&mut self, passed: bool) {
        if let Some(round) = self.current_round_mut() {
            round.passed = Some(passed);
        }
        verdict::mark_flakes(&mut self.rounds[self.final_round_count..]);
    }

    /// How many rounds, from the first, have final results that no rerun can change.
    pub fn final_round_count(&self) -> usize {
        self.final_round_count
    }

    /// Makes the results of all rounds so far final. For each round whose failures all turned out to be flaky,
    /// notes the units that did not run because of those failures.
    pub fn finalize_rounds(&mut self, history: &History, is_deferred: impl Fn(&UnitId) -> bool) {
        let first = std::mem::replace(&mut self.final_round_count, self.rounds.len());
        for round in self.rounds[first..].iter_mut().filter(|round| round.only_flaked) {
            let is_unfinished = |unit: &&UnitId| {
                let was_cut_off = round.never_reached(unit) && round.passed == Some(false);
                (was_cut_off || round.was_stopped(unit))
                    && !history.units[*unit].has_no_tests
                    && !is_deferred(unit)
            };
            round.unfinished = round.spec.units.iter().filter(is_unfinished).cloned().collect();
        }
    }

    /// How many rounds have targeted the unit, as reruns or in a hunt. A round does not count if another
    /// target's failure kept the unit from running.
    pub fn times_targeted(&self, unit: &UnitId) -> u32 {
        let has_targeted = |round: &&RoundRun| {
            let has_run = |unit: &UnitId| round.attempts.contains_key(unit);
            round.targets.contains(unit)
                && (has_run(unit) || round.passed == Some(true) || !round.targets.iter().any(has_run))
        };
        self.rounds.iter().filter(has_targeted).map(|_| 1).sum()
    }

    /// Whether the unit has run in a rerun or a hunt, as a target or not.
    pub fn was_repeated(&self, unit: &UnitId) -> bool {
        self.rounds.iter().any(|round| !round.targets.is_empty() && round.attempts.contains_key(unit))
    }

    /// The units that were not rerun or hunted, because nothing suggests that they are flaky.
    pub fn presumed_stable(&self) -> &BTreeSet<UnitId> {
        &self.presumed_stable
    }

    pub fn add_presumed_stable(&mut self, units: Vec<UnitId>) {
        self.presumed_stable.extend(units);
    }

    /// `Some` while the module needs an order check.
    pub fn order_suspects(&self) -> Option<&[UnitId]> {
        self.order_suspects.as_deref()
    }

    pub fn set_order_suspects(&mut self, suspects: Option<Vec<UnitId>>) {
        self.order_suspects = suspects;
    }

    pub fn is_done(&self) -> bool {
        self.is_done
    }

    pub fn mark_done(&mut self) {
        self.is_done = true;
    }

    /// Whether the round's units ran one after another in one process, where they can share a fixture.
    pub fn shares_fixtures(&self, round: &RoundRun) -> bool {
        let control = &self.module.control;
        !control.process_per_unit && (round.spec.serial || !control.runs_units_concurrently)
    }
}

/// Whether the unit has a pass for its current inputs, or is known to hold no test.
pub fn needs_no_run(unit: &Unit, selections: &Selections, history: &History) -> bool {
    let has_no_tests =
        !unit.may_hold_tests && history.units.get(&unit.id).is_some_and(|record| record.has_no_tests);
    has_no_tests || selections.units.get(&unit.id) == Some(&Selection::Unaffected)
}
