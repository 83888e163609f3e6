//! The methods that the tests' energy goes into. Serialised, this is stored, and is part of a `--json` document.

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
    /// Of the tests in one round, on average.
    pub joules: Joules,
    /// By `own_joules`, the costliest first.
    pub methods: Vec<Hotspot>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hotspot {
    /// Such as `com.acme.Cart#total(int, List)`.
    pub id: String,
    /// Spent in it, and in the libraries that it calls.
    pub own_joules: Joules,
    /// With the project's methods under it too.
    pub total_joules: Joules,
    pub samples: usize,
    /// The units that reach it, those that spend most there first.
    pub units: Vec<UnitId>,
    /// Set if it is a candidate for mocking.
    pub mock: Option<Mock>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mock {
    /// How many units pass through the method while they test something else.
    pub units: usize,
    pub saved_joules: Joules,
}
