//! What is worth saying once a run is over.

use std::num::NonZero;
use std::thread;

use meters::Usage;

use super::state::RunState;
use crate::domain::budget::Budget;
use crate::domain::notice::Notice;
use crate::domain::summary::{Action, Summary, UnitSummary, Verdict};
use crate::domain::unit::UnitId;

/// Other programs' share of all CPU time at which a measurement is skewed.
const BUSY: f64 = 0.15;

/// How far past its budget a run goes before that is said.
const OVERSPENT: f64 = 1.1;

/// A unit with less than this share of the tests' energy is noisy, and does not matter.
const NEGLIGIBLE: f64 = 0.02;

pub fn after(machine: &RunState, summary: &Summary, total: Usage) -> Vec<Notice> {
    let is_ignored = summary.verdict == Verdict::Failed && summary.exit.is_success();
    let mut warnings = vec![
        is_ignored.then_some(Notice::FailureIgnored),
        unmeasured(machine, summary),
        summary.budget.filter(|_| !machine.started.is_empty()).and_then(|budget| overspent(budget, total)),
    ];
    if summary.command == Action::Measure {
        warnings.extend([outliers(machine, summary), busy(total)]);
    }
    warnings.into_iter().flatten().collect()
}

fn unmeasured(machine: &RunState, summary: &Summary) -> Option<Notice> {
    let is_untimed =
        |unit: &&UnitSummary| unit.attempts == 1 && machine.latest(&unit.id).is_some_and(|it| !it.timed);
    Some(summary.tests.iter().filter(is_untimed).count()).filter(|&units| units > 0).map(Notice::Unmeasured)
}

fn overspent(budget: Budget, total: Usage) -> Option<Notice> {
    let is_over = match budget {
        Budget::Energy(limit) => total.joules? > limit * OVERSPENT,
        Budget::Time(limit) => total.wall > limit.mul_f64(OVERSPENT),
        Budget::Share(_) => false,
    };
    is_over.then_some(Notice::Overspent { budget })
}

fn outliers(machine: &RunState, summary: &Summary) -> Option<Notice> {
    let floor = summary.joules.tests? * NEGLIGIBLE;
    let matters = |unit: &&UnitId| {
        machine.forecast.profile(unit).is_some_and(|it| it.outliers > 0 && it.mean.joules >= floor)
    };
    let units: Vec<UnitId> = summary.tests.iter().map(|unit| &unit.id).filter(matters).cloned().collect();
    (!units.is_empty()).then_some(Notice::Outliers(units))
}

fn busy(total: Usage) -> Option<Notice> {
    let cores = thread::available_parallelism().map_or(1, NonZero::get) as f64;
    let share = total.other_cpu.div_duration_f64(total.wall) / cores;
    (share > BUSY).then_some(Notice::BusyMachine(share.min(1.0)))
}
