//! When a failed unit is rerun, and which other units run with it. `verdict` says what a rerun's result
//! means.

use std::collections::HashSet;

use clap::ValueEnum;

use super::budget_tracker::BudgetTracker;
use super::context::Context;
use super::events::Purpose;
use super::module_run::ModuleRun;
use super::round_builder::{PlannedRound, Repeat};
use super::round_run::RoundRun;
use crate::adapters::Round;
use crate::domain::history::History;
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::flaky::{FlakinessScores, Predictor};

/// A unit that has flaked this many times without once passing outright may be failing because of an
/// earlier unit. It is rerun with all the units before it.
const SUSPICIOUS_FLAKE_STREAK: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum RerunPolicy {
    /// Those whose failing tests are predicted or known to be flaky
    Predicted,
    /// Every one
    All,
    None,
}

/// The user's settings for reruns.
#[derive(Clone, Copy, Debug)]
pub struct Reruns {
    pub policy: RerunPolicy,
    /// The most reruns that one unit gets.
    pub limit: u32,
    pub flaky_fails: bool,
}

/// Takes the module's earliest round that is not final, and plans a rerun of its failed units.
pub fn plan(
    context: Context<'_>,
    run: &ModuleRun,
    flakiness: &Predictor,
    budget: Option<&BudgetTracker>,
    notices: &mut Vec<Notice>,
) -> Repeat {
    let (module, history) = (run.module(), context.history());
    let Reruns { policy, limit, .. } = context.policy.reruns;
    let Some(round) = run.rounds().get(run.final_round_count()).filter(|round| round.has_failing_case())
    else {
        return Repeat::default();
    };
    // A tool that reruns failures by itself has already done so.
    if policy == RerunPolicy::None || module.reruns {
        return Repeat::default();
    }
    let flakiness_scores = flakiness.flakiness_scores(history, |unit| context.forecast.seconds(unit));
    let (mut targets, mut presumed_stable, mut new_notices) = (Vec::new(), Vec::new(), Vec::new());
    let mut units = HashSet::new();
    let failed = || round.started.iter().filter(|unit| round.attempts[*unit].has_failed());
    for unit in failed() {
        let attempt = &round.attempts[unit];
        // A failure that the quick JIT may have caused is not rerun here: the order check repeats it without
        // the quick JIT.
        if run.times_targeted(unit) >= limit || attempt.may_have_failed_from_jit() {
            continue;
        }
        // There is a reason to expect a flake only if every failing case is suspected.
        let reasons = attempt
            .failing
            .keys()
            .map(|case| flakiness_scores.flaky_reason(unit, &history.units[unit], case));
        let why = reasons.collect::<Option<Vec<String>>>().and_then(|reasons| reasons.into_iter().next());
        if why.is_none() && policy == RerunPolicy::Predicted {
            if module.control.cannot_rerun.is_none() && !attempt.crashed {
                presumed_stable.push(unit.clone());
            }
            continue;
        }
        let units_if_rerun = &units | &with_possible_causes(unit, run, round, history, &flakiness_scores);
        let obstacle = (module.control.cannot_rerun)
            .or(attempt.crashed.then_some("it timed out, or its process ended early"))
            .or_else(|| {
                let is_affordable =
                    budget.is_none_or(|budget| budget.affords(context, units_if_rerun.iter().copied()));
                (!is_affordable).then_some("the budget cannot pay for that")
            });
        if let Some(cause) = obstacle {
            new_notices.push(Notice::NoRerun { unit: unit.clone(), cause });
        } else {
            new_notices.push(Notice::Rerunning { unit: unit.clone(), why });
            targets.push(unit.clone());
            units = units_if_rerun;
        }
    }
    // Under `--bail`, one failure that is not rerun ends the run, so the others are not rerun either.
    if context.policy.bail && targets.len() < failed().count() {
        targets.clear();
        new_notices.retain(|notice| !matches!(notice, Notice::Rerunning { .. }));
    }
    notices.append(&mut new_notices);

    let units: Vec<UnitId> = round.spec.units.iter().filter(|unit| units.contains(unit)).cloned().collect();
    let spec = Round {
        trimmed: units.len() < module.units.len(),
        reordered: round.spec.reordered,
        skipped_cases: round.spec.skipped_cases.clone(),
        jit: round.spec.jit,
        pinned: units.len(),
        units,
        ..Round::default()
    };
    let is_needed = !targets.is_empty() && !spec.units.is_empty();
    Repeat {
        round: is_needed.then_some(PlannedRound { spec, purpose: Purpose::Rerun, targets }),
        presumed_stable,
    }
}

/// A failed unit, and the units that may have made it fail. They are rerun together: alone, a unit that
/// another one breaks would pass, and be taken for flaky.
fn with_possible_causes<'a>(
    unit: &'a UnitId,
    run: &ModuleRun,
    round: &'a RoundRun,
    history: &'a History,
    flakiness_scores: &FlakinessScores,
) -> HashSet<&'a UnitId> {
    let (attempt, control) = (&round.attempts[unit], &run.module().control);
    let flakes_too_often = history.units[unit].failure_history.flakes_in_a_row >= SUSPICIOUS_FLAKE_STREAK;
    // Where units overlap, one that started later can be the cause too.
    let candidates =
        round.started.iter().take_while(|other| control.runs_units_concurrently || *other != unit);
    let may_be_cause = |other: &&UnitId| {
        let other_attempt = &round.attempts[*other];
        let may_share_state = attempt.used_state_of.contains(other)
            || other_attempt.fixtures.iter().any(|fixture| attempt.fixtures.contains(fixture))
            || flakiness_scores.changes_global_state(other);
        flakes_too_often
            || (may_share_state && other_attempt.process == attempt.process && !control.process_per_unit)
    };
    candidates.filter(may_be_cause).chain(history.with_prerequisites(unit)).collect()
}
