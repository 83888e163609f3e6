//! The warnings that follow from results: after a round, after a module, and after the whole run.

use std::num::NonZero;
use std::thread;

use meters::Usage;

use super::initial_state::InitialState;
use super::module_run::ModuleRun;
use super::round_run::RoundRun;
use super::state::RunState;
use super::{Policy, Unaffected};
use crate::adapters::Request;
use crate::domain::budget::Budget;
use crate::domain::history::History;
use crate::domain::notice::Notice;
use crate::domain::summary::{Action, Summary, UnitSummary, Verdict};
use crate::domain::unit::{Outcome, UnitId};
use crate::select::Selection;

/// A measurement counts as skewed if other programs use more than this share of all CPU time.
const BUSY_CPU_SHARE: f64 = 0.15;

/// A run that spends more than this multiple of its budget gets a warning.
const OVERSPEND_FACTOR: f64 = 1.1;

/// A unit with less than this share of the tests' energy gets no warning for outliers: such a unit's samples are
/// noisy, and matter little.
const NEGLIGIBLE_SHARE: f64 = 0.02;

/// Warns if a case has flaked for the first time in a unit that is new or has been affected by an edit. The change
/// may have introduced a race.
pub fn possible_races(
    run: &ModuleRun,
    round: &RoundRun,
    history: &History,
    initial: &InitialState,
) -> Vec<Notice> {
    let may_be_race = |unit: &&UnitId| {
        let record = &history.units[*unit];
        let is_new =
            initial.had_profiles() && record.last_passed_source.is_none() && initial.had_no_profile(unit);
        !round.attempts[*unit].flaked.is_subset(&record.failure_history.flips)
            && (is_new || record.is_edited() || run.selection(unit).is_edited())
    };
    round.started.iter().filter(may_be_race).cloned().map(Notice::PossibleRace).collect()
}

/// Warns if a coverage report will be made for a module of which greentest has chosen to run only a part. After a
/// failure, the build stops before the report.
pub fn partial_coverage(run: &ModuleRun, policy: &Policy, history: &History) -> Option<Notice> {
    let is_reused = |unit: &UnitId| run.module().control.reuses_coverage && run.left_out().contains(unit);
    let has_not_run = |unit: &UnitId| run.results().attempts(unit).next().is_none() && !is_reused(unit);
    let has_chosen_units = !(run.left_out().is_empty() && run.excluded().is_empty())
        || policy.budget.is_some()
        || policy.hunt.is_some();
    let will_report =
        run.module().has_coverage && run.results().failing_round(policy.reruns.flaky_fails).is_none();
    (will_report && has_chosen_units && history.tests_of(&run.module().id).any(has_not_run))
        .then_some(Notice::PartialCoverage)
}

pub fn after_run(state: &RunState, request: &Request, summary: &Summary, total: Usage) -> Vec<Notice> {
    let is_failure_ignored = summary.verdict == Verdict::Failed && summary.exit.is_success();
    let mut warnings = vec![
        is_failure_ignored.then_some(Notice::FailureIgnored),
        unmeasured(state, summary),
        filter_matched_nothing(state, request, summary),
        left_out_by_failed(state, summary),
        ran_only_unaffected(state, summary),
        summary.budget.filter(|_| state.started_count() > 0).and_then(|budget| overspent(budget, total)),
    ];
    if summary.command == Action::Measure {
        warnings.extend([outliers(state, summary), too_noisy(state, total), busy_machine(total)]);
    }
    warnings.into_iter().flatten().collect()
}

fn filter_matched_nothing(state: &RunState, request: &Request, summary: &Summary) -> Option<Notice> {
    let has_no_test = |unit: &UnitSummary| unit.outcome == Outcome::Skipped && unit.cases.skipped == 0;
    // With `-DskipTests`, the build reaches no module.
    let has_searched = summary.verdict == Verdict::Passed && !state.modules().reached().is_empty();
    (!request.filters.is_empty() && has_searched && summary.tests.iter().all(has_no_test))
        .then(|| Notice::FilterMatchedNothing(request.filters.clone()))
}

fn left_out_by_failed(state: &RunState, summary: &Summary) -> Option<Notice> {
    let policy = state.policy();
    let left_out =
        summary.with(Outcome::NotRun).filter(|unit| policy.only_failed && !policy.suite_part.has(&unit.id));
    let units: Vec<UnitId> = left_out.map(|unit| unit.id.clone()).collect();
    (!units.is_empty()).then_some(Notice::LeftOutByFailed(units))
}

fn ran_only_unaffected(state: &RunState, summary: &Summary) -> Option<Notice> {
    let could_be_left_out = |unit: &UnitSummary| {
        state.modules().of_unit(&unit.id, state.history()).is_some_and(|run| {
            *run.selection(&unit.id) == Selection::Unaffected && !run.must_run_whole(state.history())
        })
    };
    let has_passed_under_budget =
        state.policy().unaffected == Unaffected::RunLast && summary.verdict == Verdict::Passed;
    let mut ran = summary.tests.iter().filter(|unit| unit.attempts > 0);
    (has_passed_under_budget && state.started_count() > 0 && ran.all(could_be_left_out))
        .then_some(Notice::RanOnlyUnaffected)
}

fn unmeasured(state: &RunState, summary: &Summary) -> Option<Notice> {
    let is_untimed = |unit: &&UnitSummary| {
        unit.attempts == 1 && state.latest_attempt(&unit.id).is_some_and(|attempt| !attempt.is_timed)
    };
    Some(summary.tests.iter().filter(is_untimed).count()).filter(|&units| units > 0).map(Notice::Unmeasured)
}

fn overspent(budget: Budget, total: Usage) -> Option<Notice> {
    let is_over = match budget {
        Budget::Energy(limit) => total.joules? > limit * OVERSPEND_FACTOR,
        Budget::Time(limit) => total.wall > limit.mul_f64(OVERSPEND_FACTOR),
        Budget::Share(_) => false,
    };
    is_over.then_some(Notice::Overspent { budget })
}

fn too_noisy(state: &RunState, total: Usage) -> Option<Notice> {
    let measurement = state.policy().measurement.as_ref()?;
    let mut modules = state.modules().reached_ids();
    let module = modules.find(|module| measurement.cannot_converge(state.forecast(), module))?.clone();
    Some(Notice::TooNoisy { module, is_machine_busy: busy_machine(total).is_some() })
}

fn outliers(state: &RunState, summary: &Summary) -> Option<Notice> {
    let min_joules = summary.joules.tests? * NEGLIGIBLE_SHARE;
    let matters = |unit: &&UnitId| {
        state
            .forecast()
            .profile(unit)
            .is_some_and(|profile| profile.outliers > 0 && profile.mean.joules >= min_joules)
    };
    let units: Vec<UnitId> = summary.tests.iter().map(|unit| &unit.id).filter(matters).cloned().collect();
    (!units.is_empty()).then_some(Notice::Outliers(units))
}

pub fn busy_machine(total: Usage) -> Option<Notice> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get) as f64;
    let share = total.other_cpu.div_duration_f64(total.wall) / cores;
    (share > BUSY_CPU_SHARE).then_some(Notice::BusyMachine(share.min(1.0)))
}
