//! Runs the units: decides on each module's rounds, and turns their results into a verdict.
//!
//! [`RunState`] holds a run's state and reads no clock or meter. [`LiveRun`] connects it to an adapter, the
//! meter and the listeners. For `greentest plan`, [`simulate`] connects it to predictions instead.
//!
//! | Question | Module |
//! |---|---|
//! | Which round comes next? May a unit start? | `round_planner`, with `ranking` and `round_builder` |
//! | How does a budget defer a unit? | `budget_tracker` |
//! | When is a failure rerun? | `reruns` |
//! | When does a module run again in the tool's order? | `order_check` |
//! | Has a unit passed, failed or flaked? What is the exit code? | `verdict` |
//! | Which units belong to other shards, or are left out by `--failed`? | `sharding` |
//! | What do `measure` and `flaky --hunt` run, and under which JIT? | `measurement`, `hunt`, `jit` |
//! | What has happened so far? | `modules`, `module_run`, `round_run`, `attempt` |
//! | Which tests are running, and does one hang? | `running_tests` |
//! | What is energy billed to? | `energy_accounts` |
//! | What is kept and reported? | `history_updates`, `summary`, `comparison`, `warnings`, `events` |

mod attempt;
mod budget_tracker;
mod comparison;
mod context;
mod energy_accounts;
pub mod events;
mod history_updates;
mod hunt;
mod initial_state;
mod jit;
mod live_run;
mod measurement;
mod module_run;
mod modules;
mod order_check;
mod ranking;
mod reruns;
mod round_builder;
mod round_planner;
mod round_run;
mod running_tests;
mod sharding;
mod simulation;
mod sources;
mod state;
mod summary;
#[cfg(test)]
mod tests;
mod verdict;
pub mod warnings;

pub use live_run::LiveRun;
pub use measurement::Measurement;
pub use reruns::{RerunPolicy, Reruns};
pub use simulation::simulate;
pub use sources::Sources;
pub use state::RunState;

use crate::domain::budget::Budget;
use crate::domain::history::History;
use crate::domain::shard::SuitePart;
use crate::domain::summary::Action;
use crate::domain::unit::Fingerprint;
use crate::plan::order::{Order, Strategy};

/// What becomes of a unit that has passed with the same inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unaffected {
    LeftOut,
    /// The unit runs if the affected units leave enough of the budget.
    RunLast,
    Run,
}

/// What the user wants of a run.
#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent settings")]
pub struct Policy {
    pub suite_part: SuitePart,
    /// `--failed` has narrowed `suite_part` to the units that failed last.
    pub only_failed: bool,
    pub unaffected: Unaffected,
    pub order: Order,
    pub budget: Option<Budget>,
    pub bail: bool,
    pub require_complete: bool,
    pub isolate: bool,
    /// The build goes beyond testing, as `mvn verify` does.
    pub packages: bool,
    pub reruns: Reruns,
    /// Run only the units that are suspected of flakiness, for this many rounds.
    pub hunt: Option<u32>,
    /// See [`Comparison::key`](crate::domain::saving::Comparison::key).
    pub request_key: Fingerprint,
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

    /// Narrows the run to the units that failed last, even if they have a pass. Returns false, and changes
    /// nothing, if there are none.
    pub fn narrow_to_failed(&mut self, history: &History) -> bool {
        let failed = sharding::failed_last(history);
        self.only_failed = !failed.is_empty();
        if self.only_failed {
            (self.suite_part, self.unaffected) = (SuitePart::Only(failed), Unaffected::Run);
        }
        self.only_failed
    }

    /// Whether units run one at a time, so that they do not share the meter.
    pub fn is_serial(&self) -> bool {
        self.isolate || self.measurement.is_some()
    }

    /// Whether every test is to run just as the tool would run it.
    pub fn is_like_plain_run(&self) -> bool {
        let is_tool_order = self.unaffected == Unaffected::Run && self.order.strategy == Strategy::Original;
        self.isolate || (is_tool_order && self.measurement.is_none())
    }

    /// Whether the gate may stop a unit from starting.
    pub fn is_gated(&self) -> bool {
        self.budget.is_some() || self.bail
    }
}
