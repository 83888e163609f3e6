//! What a module's rounds teach, once no rerun can change their results.

use super::attempt::Attempt;
use super::module_run::ModuleRun;
use super::round_run::RoundRun;
use super::state::RunState;
use crate::domain::build_kind::JitTier;
use crate::domain::history::History;
use crate::domain::notice::Notice;
use crate::domain::unit::{Outcome, UnitId};
use crate::run::events::Purpose;

impl RunState {
    pub(super) fn settle(&mut self, index: usize) {
        let (run, history) = (&mut self.modules[index], &mut self.forecast.history);
        let is_refused =
            |unit: &UnitId| self.budget_tracker.as_ref().is_some_and(|it| it.refusals.contains_key(unit));
        let from = std::mem::replace(&mut run.settled, run.rounds.len());
        for round in run.rounds[from..].iter_mut().filter(|round| round.is_excused) {
            let is_missed = |unit: &&UnitId| {
                let has_broken_off = round.never_reached(unit) && round.passed == Some(false);
                (has_broken_off || round.was_stopped(unit))
                    && !history.units[*unit].has_no_tests
                    && !is_refused(unit)
            };
            round.unfinished = round.round.units.iter().filter(is_missed).cloned().collect();
        }
        let rounds = || run.rounds[from..].iter().filter(|round| round.counts());
        let Some(last) = rounds().next_back() else { return };
        let suspects = match last.purpose {
            _ if run.is_judged() => None,
            // A flake has cut it short.
            Purpose::OrderCheck => run.suspects.clone(),
            _ => rounds().filter_map(|round| run.find_suspects(round, history)).reduce(|mut all, more| {
                let new: Vec<UnitId> = more.into_iter().filter(|unit| !all.contains(unit)).collect();
                all.extend(new);
                all
            }),
        };
        self.notices.extend(run.find_order_dependent(history).into_iter().map(Notice::OrderDependent));
        for round in rounds() {
            let is_race = |unit: &&UnitId| {
                let record = &history.units[*unit];
                let is_new =
                    self.has_profiles && record.passed_as.is_none() && self.was_unknown.contains(*unit);
                !round.attempts[*unit].flaked.is_subset(&record.failure_history.flips)
                    && (is_new || record.is_edited() || run.selection(unit).is_edited())
            };
            self.notices.extend(round.started.iter().filter(is_race).cloned().map(Notice::PossibleRace));
            run.remember(round, history);
        }
        run.suspects = suspects;
        let module = run.module.id.clone();
        if run.blames_the_jit() && history.jits.contains_key(&module) {
            self.notices.push(Notice::JitTried { module, chosen: JitTier::Own, ratios: None });
            self.choose_jit(index, None);
        }
    }
}

impl ModuleRun {
    fn find_suspects(&self, round: &RoundRun, history: &History) -> Option<Vec<UnitId>> {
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
        (!suspects.is_empty() || round.failed_unexplained()).then_some(suspects)
    }

    /// Marks the units that have ended otherwise in the tool's order, and returns the new ones among them.
    fn find_order_dependent(&self, history: &mut History) -> Vec<UnitId> {
        let Some(judge) = self.judge() else { return Vec::new() };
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

    fn remember(&self, round: &RoundRun, history: &mut History) {
        let left_out = round.round.units.iter().filter(|unit| !round.attempts.contains_key(unit));
        for unit in left_out.chain(&round.started) {
            let Some(record) = history.units.get_mut(unit) else { continue };
            let Some(attempt) = round.attempts.get(unit) else {
                // A shared process asks only about classes that hold tests.
                record.has_no_tests &= !round.was_stopped(unit) || self.module.control.process_per_unit;
                record.has_no_tests |=
                    round.passed == Some(true) && round.never_reached(unit) && !round.had_failure();
                continue;
            };
            record.has_no_tests = false;
            record.deferred_since = None;
            record.unchecked_failure = attempt.has_failed()
                && !attempt.as_tool_would
                && !attempt.may_be_the_jits_fault()
                && attempt.failure() != record.own_failure;
            record.unstoppable = attempt.unstoppable;
            if self.shares_fixtures(round) {
                record.fixtures.clone_from(&attempt.fixtures);
            }
            match attempt.outcome() {
                _ if !attempt.flaked.is_empty() => {
                    record.failure_history.flaked(attempt.flaked.iter().cloned());
                }
                Outcome::Failed => record.failure_history.failed(),
                Outcome::Passed => {
                    record.passed_as = Some(record.source);
                    record.failure_history.passed();
                }
                Outcome::Skipped => record.passed_as = Some(record.source),
                _ => {}
            }
            if attempt.as_tool_would && !self.module.asked_for {
                record.own_failure = attempt.failure();
            }
        }
    }
}
