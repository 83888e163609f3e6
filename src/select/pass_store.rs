//! The interface through which selection reads stored passes. `store` implements it.

use std::collections::HashMap;

use super::pass_recorder::{Failure, Pass};
use crate::domain::input::{Fact, Part};
use crate::domain::unit::{Fingerprint, UnitId};

/// Whatever the store cannot read counts as missing, so that the unit runs.
pub trait PassStore {
    /// A unit's passes, the latest first.
    fn passes(&self, unit: &UnitId) -> Vec<Pass>;
    fn failures(&self) -> HashMap<UnitId, Failure>;
    /// The ids of a chunk's facts.
    fn chunk(&self, id: Fingerprint) -> Option<Vec<Fingerprint>>;
    fn fact(&self, id: Fingerprint) -> Option<Fact>;
    /// The parts that the input of a fact had.
    fn parts(&self, fact: Fingerprint) -> Vec<Part>;

    /// Calls `read`, which is going to make many look-ups, so that the store can do them in one transaction.
    fn in_read_transaction(&self, read: &mut dyn FnMut()) {
        read();
    }
}
