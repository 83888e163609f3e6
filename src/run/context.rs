//! The read-only view of a run that the round planner, the reruns, the order check and the budget work from.

use meters::Joules;

use super::Policy;
use super::modules::Modules;
use crate::domain::cost::Cost;
use crate::domain::history::History;
use crate::plan::predict::Forecast;

/// What the run has cost so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub total: Cost,
    /// The part of the total that has been billed to units and their fixtures.
    pub tests: Joules,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub policy: &'a Policy,
    pub forecast: &'a Forecast,
    pub modules: &'a Modules,
    pub spent: Spent,
}

impl<'a> Context<'a> {
    pub fn history(self) -> &'a History {
        &self.forecast.history
    }
}
