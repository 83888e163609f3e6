//! The order check: when a result may be due to how greentest ran the tests (their order, the units left
//! out, or the JIT), the module runs again in the tool's own order. `verdict` lets that round override the
//! earlier ones.
//!
//! A whole module is costly, so where it can settle the matter, one failed unit first runs alone.

use std::collections::HashSet;

use super::attempt::Attempt;
use super::budget_tracker::BudgetTracker;
use super::context::Context;
use super::events::Purpose;
use super::module_run::ModuleRun;
use super::round_builder::{self, PlannedRound};
use super::round_run::RoundRun;
use crate::domain::build_kind::JitTier;
use crate::domain::history::History;
use crate::domain::notice::Notice;
use crate::domain::shard::SuitePart;
use crate::domain::unit::UnitId;

/// The *order suspects*: the units whose results in `rounds` call for an order check. They are unrelated to the
/// suspects of flakiness. `None` if no check is needed; `Some` and empty if a round failed with no failing case.
pub fn find_suspects(run: &ModuleRun, rounds: &[&RoundRun], history: &History) -> Option<Vec<UnitId>> {
    if run.results().reference_round().is_some() {
        return None;
    }
    if matches!(rounds.last()?.purpose, Purpose::RunAlone | Purpose::OrderCheck) {
        // There is still no reference round: only one unit ran, or a flake cut the order check short. Keep the same
        // order suspects, so that `plan` can go on.
        return run.order_suspects().map(<[UnitId]>::to_vec);
    }
    rounds.iter().filter_map(|round| order_suspects_in(run, round, history)).reduce(|mut all, more| {
        let new: Vec<UnitId> = more.into_iter().filter(|unit| !all.contains(unit)).collect();
        all.extend(new);
        all
    })
}

fn order_suspects_in(run: &ModuleRun, round: &RoundRun, history: &History) -> Option<Vec<UnitId>> {
    let is_order_suspect = |unit: &&UnitId| {
        let (attempt, record) = (&round.attempts[*unit], &history.units[*unit]);
        // An edit explains a failure, unless the quick JIT could also have caused the failure, or greentest
        // changed which units ran at the same time, or the unit used state that another had left in greentest's order.
        let has_reordered_state = round.spec.reordered && !attempt.used_state_of.is_empty();
        let is_explained_by_edit = attempt.has_failed()
            && (record.is_edited() || run.selection(unit).is_edited())
            && !attempt.may_have_failed_from_jit()
            && !has_changed_overlap(run, round)
            && !has_reordered_state;
        // No check is needed if the result matches the one known from the tool's order. A unit that fails there
        // but passed here does need one: greentest's order may have hidden the failure.
        let matches_result_in_tool_order = attempt.failure_fingerprint() == record.original_order_failure;
        !(attempt.is_like_plain_run
            || is_explained_by_edit
            || matches_result_in_tool_order
            || (attempt.has_failed() && has_run_in_usual_process(run, round, unit)))
    };
    let suspects: Vec<UnitId> = round.started.iter().filter(is_order_suspect).cloned().collect();
    (!suspects.is_empty() || round.failed_without_failing_case()).then_some(suspects)
}

/// Whether greentest has changed which units ran at the same time. Reordering the tool's processes does not.
fn has_changed_overlap(run: &ModuleRun, round: &RoundRun) -> bool {
    let control = &run.module().control;
    round.is_separated
        || (round.spec.reordered && control.runs_units_concurrently && control.processes.is_empty())
}

/// Whether a unit's process ran all the tests that it would under the tool, and every process that the tool starts
/// before it had run too. An order check could then only repeat them: it cannot undo what a later process has left
/// on disk.
fn has_run_in_usual_process(run: &ModuleRun, round: &RoundRun, unit: &UnitId) -> bool {
    let processes = &run.module().control.processes;
    let Some(index) = processes.iter().position(|units| units.contains(unit)) else { return false };
    let earlier: HashSet<&UnitId> = round.started.iter().take_while(|other| *other != unit).collect();
    let has_run_whole = |unit: &UnitId| round.attempts.get(unit).is_some_and(|it| it.unaffected.is_empty());
    !round.is_separated
        && processes[..=index].iter().flatten().all(has_run_whole)
        && processes[..index].iter().flatten().all(|unit| earlier.contains(unit))
}

/// Plans the order check, if the module needs one. If the budget cannot pay for the check, the results stand as
/// they are.
pub fn plan(
    context: Context<'_>,
    run: &ModuleRun,
    budget: Option<&BudgetTracker>,
    notices: &mut Vec<Notice>,
) -> Option<PlannedRound> {
    // `batch` retests units that failed at another commit, and makes no order check.
    let is_batch_retest = matches!(context.policy.suite_part, SuitePart::Only(_));
    let suspects = run.order_suspects().filter(|_| !is_batch_retest)?;
    let (module, history) = (&run.module().id, context.history());
    let candidates = || suspects.iter().filter(|unit| can_be_judged_alone(run, unit, history));
    if candidates().any(|unit| has_failed_alone(run, unit)) {
        return None;
    }
    let has_tried_alone = run.rounds().iter().any(|round| round.purpose == Purpose::RunAlone);
    if let Some(unit) = candidates().next().filter(|_| !has_tried_alone) {
        if budget.is_some_and(|budget| !budget.affords(context, [unit])) {
            return None;
        }
        notices.push(Notice::RunningAlone(unit.clone()));
        let spec = round_builder::of_units(history, module, &[&[unit]], false);
        return Some(PlannedRound::new(spec, Purpose::RunAlone));
    }

    let mut spec = round_builder::whole_module(history, module);
    // If every order suspect has failed after an edit, do not add the units that were left out. The check then
    // only has to show whether rearranging the affected units caused the failures.
    let failed_after_edit = |unit: &UnitId| {
        run.selection(unit).is_edited() && run.results().attempts(unit).any(Attempt::has_failed)
    };
    if !suspects.is_empty() && suspects.iter().all(failed_after_edit) {
        spec.units.retain(|unit| !run.left_out().contains(unit) && !run.excluded().contains(unit));
        spec.skipped_cases = run.left_out_cases(&spec.units);
        (spec.trimmed, spec.pinned) = (spec.units.len() < spec.pinned, spec.units.len());
    }
    let tests = spec.units.iter().filter(|unit| !history.units[*unit].has_no_tests);
    if budget.is_some_and(|budget| !budget.affords(context, tests)) {
        return None;
    }
    notices.push(Notice::CheckingOrder { module: module.clone(), suspects: suspects.to_vec() });
    Some(PlannedRound::new(spec, Purpose::OrderCheck))
}

/// Whether a unit has failed, and failing alone too would show that the module fails in the tool's order.
///
/// A unit may also fail alone because it needs an earlier unit. So there must be evidence that it needs none, which
/// is a pass in which it used no other unit's state. And some input must have changed since that pass, or the
/// failure itself suggests a need that greentest cannot see.
fn can_be_judged_alone(run: &ModuleRun, unit: &UnitId, history: &History) -> bool {
    run.results().attempts(unit).any(Attempt::has_failed)
        && run.selection(unit).change().is_some_and(|change| change.passed_independently)
        && !history.units[unit].order_dependent
        && run.module().control.cannot_omit_units.is_none()
}

/// Whether a unit has failed with no other unit before it or beside it, under the project's own JIT.
fn has_failed_alone(run: &ModuleRun, unit: &UnitId) -> bool {
    run.results().counted_rounds().any(|round| {
        round.started.first() == Some(unit)
            && round.attempts[unit].has_failed()
            && (round.started.len() == 1 || !run.module().control.runs_units_concurrently)
            && round.spec.jit == JitTier::ProjectDefault
    })
}

/// Marks as order-dependent the units that failed in the reference round and passed in another, or the other way
/// round. Returns the units that were not marked before.
pub fn mark_order_dependent(run: &ModuleRun, history: &mut History) -> Vec<UnitId> {
    let Some(reference) = run.results().reference_round() else { return Vec::new() };
    let mut marked = Vec::new();
    for unit in &reference.started {
        let Some(record) = history.units.get_mut(unit) else { continue };
        // If the unit failed in an earlier run and no order check followed, count that failure as if it had
        // happened in this run, unless the user named these units or is debugging them.
        let earlier_failure =
            (record.unchecked_failure && !run.module().is_named_or_debugged).then_some(true);
        let attempts = run.results().attempts(unit).filter(|attempt| !attempt.may_have_failed_from_jit());
        let mut failures = attempts.map(Attempt::has_failed).chain(earlier_failure);
        if !record.order_dependent && failures.any(|failed| failed != reference.attempts[unit].has_failed()) {
            record.order_dependent = true;
            marked.push(unit.clone());
        }
    }
    marked
}

/// The units whose results were not confirmed in the tool's own order: those that failed in greentest's order, and
/// the order suspects that no check has cleared.
pub fn unchecked_units(run: &ModuleRun) -> Vec<UnitId> {
    let has_unchecked_failure = |unit: &&UnitId| {
        let attempt = run.results().deciding_attempt(unit);
        let has_failed_as_usual = |round: &RoundRun| {
            round.attempts.get(*unit).is_some_and(Attempt::has_failed)
                && has_run_in_usual_process(run, round, unit)
        };
        attempt.is_some_and(|attempt| attempt.has_failed() && !attempt.is_like_plain_run)
            && !run.results().counted_rounds().any(has_failed_as_usual)
    };
    let failed = run.rounds().iter().flat_map(|round| &round.started).filter(has_unchecked_failure);
    let mut units: Vec<UnitId> = failed.chain(run.order_suspects().unwrap_or_default()).cloned().collect();
    units.sort();
    units.dedup();
    units
}
