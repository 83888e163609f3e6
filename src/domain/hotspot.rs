//! The result of `greentest hotspots`: the methods in which the tests spend their energy. These types are stored
//! as JSON and printed by `--json`, so their fields must keep their names.

use jiff::Timestamp;
use meters::Joules;
use serde::{Deserialize, Serialize};

use crate::domain::summary::MeterUsed;
use crate::domain::unit::UnitId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hotspots {
    pub time: Timestamp,
    pub meter: MeterUsed,
    pub rounds: u32,
    pub samples: usize,
    /// The tests' mean energy for one round.
    pub joules: Joules,
    /// By `own_joules`, the costliest first.
    pub methods: Vec<Hotspot>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hotspot {
    /// Such as `com.acme.Cart#total(int, List)`.
    pub id: String,
    /// Energy spent in the method itself and in the libraries that it calls.
    pub own_joules: Joules,
    /// `own_joules`, plus the energy of the project's methods that this method calls.
    pub total_joules: Joules,
    pub samples: usize,
    /// The units that call the method, starting with the one that spends most in it.
    pub units: Vec<UnitId>,
    /// Set if the method is a candidate for mocking.
    pub mock: Option<Mock>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mock {
    /// How many units call the method while they test something else.
    pub units: usize,
    pub saved_joules: Joules,
}
