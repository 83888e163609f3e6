//! Runs the units. [`RunState`] takes every decision and is pure; [`LiveRun`] connects it to a
//! tool, the meter and the reporters; [`simulate`] connects it to predictions instead, for `plan`.

mod attempt;
mod budget_tracker;
mod deciding;
mod elsewhere;
mod energy_accounts;
pub mod events;
mod hunting;
mod jit;
mod lineup;
mod live_run;
mod measuring;
mod module_run;
mod rerunning;
mod round_run;
mod settling;
mod simulation;
mod sources;
mod state;
mod summing_up;
#[cfg(test)]
mod tests;
mod warnings;

pub use live_run::LiveRun;
pub use measuring::Measurement;
pub use rerunning::{RerunPolicy, Reruns};
pub use simulation::simulate;
pub use sources::Sources;
pub use state::RunState;

use crate::domain::budget::Budget;
use crate::domain::shard::SuitePart;
use crate::domain::summary::Action;
use crate::plan::order::{Order, Strategy};

/// What becomes of a unit that has passed with the same inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unaffected {
    LeftOut,
    /// It gets what the others leave of the budget.
    RunLast,
    Run,
}

/// What the user wants of a run.
#[derive(Clone, Debug)]
pub struct Policy {
    pub suite_part: SuitePart,
    pub unaffected: Unaffected,
    pub order: Order,
    pub budget: Option<Budget>,
    pub bail: bool,
    pub require_complete: bool,
    pub isolate: bool,
    pub reruns: Reruns,
    /// Run only the suspects of flakiness, for so many rounds.
    pub hunt: Option<u32>,
    /// Repeat every unit to build its profile, rather than run it once.
    pub measurement: Option<Measurement>,
}

impl Policy {
    pub fn action(&self) -> Action {
        match (&self.measurement, self.hunt) {
            (Some(_), _) => Action::Measure,
            (_, Some(_)) => Action::Hunt,
            _ => Action::Run,
        }
    }

    pub fn is_serial(&self) -> bool {
        self.isolate || self.measurement.is_some()
    }

    /// Whether every test is to run just as the tool would run it.
    pub fn is_faithful(&self) -> bool {
        let is_own_order = self.unaffected == Unaffected::Run && self.order.strategy == Strategy::Original;
        self.isolate || (is_own_order && self.measurement.is_none())
    }

    /// Whether the gate may ever say no.
    pub fn is_gated(&self) -> bool {
        self.budget.is_some() || self.bail
    }
}
