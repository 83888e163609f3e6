//! The rounds of `greentest flaky --hunt`. The units that are suspected of flakiness run over and over,
//! until each has flaked or has had all its rounds.

use super::attempt::Attempt;
use super::budget_tracker::BudgetTracker;
use super::context::Context;
use super::events::Purpose;
use super::module_run::ModuleRun;
use super::round_builder::{self, PlannedRound, Repeat};
use super::round_run::RoundRun;
use crate::domain::unit::UnitId;
use crate::flaky::Predictor;

/// After this many failures in a row, a unit is taken to be broken rather than flaky.
const FAILURES_UNTIL_BROKEN: usize = 4;

/// Plans the next round of a hunt of `rounds` rounds, in which the suspects with the highest scores get the first
/// claim on any budget.
pub fn plan(
    context: Context<'_>,
    run: &ModuleRun,
    rounds: u32,
    flakiness: &Predictor,
    budget: Option<&mut BudgetTracker>,
) -> Repeat {
    if run.final_round_count() > 0 || run.rounds().last().is_some_and(RoundRun::failed_without_failing_case) {
        return Repeat::default();
    }
    let (module, history) = (run.module(), context.history());
    let number = run.rounds().iter().map(|_| 1).sum::<u32>() + 1;
    let flakiness_scores = flakiness.flakiness_scores(history, |unit| context.forecast.seconds(unit));
    let suspicion = |unit: &UnitId| flakiness_scores.highest_score(unit, &history.units[unit]);
    // A unit that the user has named is hunted even if it is not suspected.
    let score = |unit: &UnitId| suspicion(unit).or(module.is_named_or_debugged.then_some(1.0));
    let (mut targets, others): (Vec<&UnitId>, Vec<&UnitId>) =
        history.tests_of(&module.id).partition(|unit| score(unit).is_some());
    targets.retain(|unit| needs_another_round(run, unit, rounds));
    targets.sort_by(|a, b| score(b).unwrap_or(0.0).total_cmp(&score(a).unwrap_or(0.0)));
    if let Some(budget) = budget {
        // From the second round on, reserve budget for the later modules' suspects first. They should each get one
        // round before any suspect in this module gets a second.
        let later_units = context.modules.upcoming().iter().flat_map(|next| history.tests_of(&next.id));
        let later_units = later_units.filter(|unit| number > 1 && suspicion(unit).is_some());
        budget.allocate(context, &later_units.chain(targets.iter().copied()).collect::<Vec<_>>());
        targets.retain(|unit| budget.reserved().contains(unit));
    }

    let (spec, presumed_stable) = if module.control.cannot_omit_units.is_some() {
        (round_builder::whole_module(history, &module.id), Vec::new())
    } else {
        (
            round_builder::of_units(history, &module.id, &[&targets], false),
            others.into_iter().cloned().collect(),
        )
    };
    let round = (!targets.is_empty()).then(|| PlannedRound {
        spec,
        purpose: Purpose::Hunting { number, of: rounds },
        targets: targets.into_iter().cloned().collect(),
    });
    Repeat { round, presumed_stable }
}

/// A unit that fails in its last round gets extra rounds, since it can be shown to be flaky only by passing
/// afterwards.
fn needs_another_round(run: &ModuleRun, unit: &UnitId, rounds: u32) -> bool {
    let attempts: Vec<&Attempt> = run.results().attempts(unit).collect();
    let rounds_had = run.times_targeted(unit);
    match attempts.iter().rev().take_while(|attempt| attempt.has_failed()).count() {
        0 => rounds_had < rounds && run.results().flaky_cases(unit).is_empty(),
        failures => {
            failures < FAILURES_UNTIL_BROKEN
                && (rounds_had as usize) < rounds as usize + FAILURES_UNTIL_BROKEN
        }
    }
}
