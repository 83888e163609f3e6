//! What selection asks of the store.

use std::collections::HashMap;

use super::pass_recorder::{Failure, Pass};
use crate::domain::input::Fact;
use crate::domain::unit::{Fingerprint, UnitId};

/// Where earlier passes are kept. What it cannot give counts as missing, so that the unit runs.
pub trait PassStore {
    /// The latest first.
    fn passes(&self, unit: &UnitId) -> Vec<Pass>;
    fn failures(&self) -> HashMap<UnitId, Failure>;
    fn chunk(&self, id: Fingerprint) -> Option<Vec<Fingerprint>>;
    fn fact(&self, id: Fingerprint) -> Option<Fact>;

    /// Calls `read`, which is going to ask for a great deal.
    fn reading(&self, read: &mut dyn FnMut()) {
        read();
    }
}
