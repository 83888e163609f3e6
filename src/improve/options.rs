//! The options of `greentest improve`. The comments on the enums' variants are its `--help` text.

use clap::ValueEnum;
use serde::Serialize;

use crate::domain::budget::Budget;
use crate::domain::cost::Cost;

/// What the user wants of a search.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct SearchOptions {
    pub search: Search,
    pub population: u32,
    pub generations: u32,
    pub seed: u64,
    pub select: TestSelection,
    pub fitness: Fitness,
    pub goal: Goal,
    pub budget: Option<Budget>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Search {
    /// Genetic programming
    Gp,
    /// Local search
    Ls,
}

/// Which units test the variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TestSelection {
    /// Those that were seen to reach the method
    Affected,
    /// Those from which the class graph leads to its class
    Static,
    /// A random subset, for comparison
    Random,
    All,
}

/// What the search minimises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Fitness {
    Energy,
    Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Goal {
    /// The patch that gains most
    Best,
    /// The first one that holds up
    First,
    /// Up to five different ones
    Diverse,
}

impl Fitness {
    /// The figure to minimise. It is never zero, so ratios of it are defined.
    pub(super) fn of(self, cost: Cost) -> f64 {
        match self {
            Self::Energy => cost.joules.0,
            Self::Time => cost.time.as_secs_f64(),
        }
        .max(f64::MIN_POSITIVE)
    }
}
