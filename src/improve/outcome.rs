//! The result of a search. Serialised, [`Improvement`] is the `--json` document.

use std::path::PathBuf;

use meters::Joules;
use serde::{Serialize, Serializer};

use super::SearchOptions;
use crate::domain::summary::MeterUsed;
use crate::domain::unit::UnitId;

#[derive(Serialize)]
pub struct Improvement {
    pub schema: u32,
    pub command: &'static str,
    pub meter: MeterUsed,
    pub method: String,
    pub file: PathBuf,
    #[serde(flatten)]
    pub options: SearchOptions,
    /// The units that tested the variants.
    pub units: Vec<UnitId>,
    pub suite_units: usize,
    /// The standard deviation of repeated runs of the original, as a share of their median.
    pub noise: Option<f64>,
    /// Of the single-edit variants that compiled to new bytecode, the share that passed the tests.
    pub survival: Option<f64>,
    /// The best first. Empty if there is no reliable improvement.
    pub patches: Vec<Proposal>,
    /// For each finalist that failed validation, its edits and the reason.
    pub rejected: Vec<String>,
    pub notices: Vec<String>,
    /// The energy that the whole command used.
    pub spent_joules: Option<Joules>,
    pub seconds: f64,
    /// In the order in which the search tried them.
    pub variants: Vec<Variant>,
}

/// A patch that passed validation.
#[derive(Serialize)]
pub struct Proposal {
    /// In the source's own encoding.
    #[serde(serialize_with = "as_lossy_string")]
    pub diff: Vec<u8>,
    pub edits: Vec<String>,
    /// What the patch saves, as a share of the cost of the units that reach the method.
    pub gain: f64,
    /// The 95% confidence interval of `gain`.
    pub interval: [f64; 2],
    /// The saving in one run of the units that reach the method.
    pub saved_joules: Joules,
    /// How many runs of the units that reach the method it takes for the savings to equal the energy that the
    /// search used.
    pub break_even_runs: Option<f64>,
    /// The number of calls, recorded or mutated, on which the original and the patched method behaved alike.
    pub compared_inputs: usize,
}

#[derive(Serialize)]
pub struct Variant {
    pub edits: Vec<String>,
    #[serde(rename = "fate")]
    pub outcome: VariantOutcome,
    /// The variant's cost divided by the original's, by the search's rough measurement.
    pub ratio: Option<f64>,
    /// The energy of the first run of the tests on this variant.
    pub test_joules: Option<Joules>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum VariantOutcome {
    Uncompilable,
    /// The variant has the same bytecode as the original or an earlier variant.
    Duplicate,
    Failed,
    TimedOut,
    /// The JVM exited, or ran out of memory.
    Crashed,
    /// The variant passed the tests, but behaved differently from the original on a recorded or mutated call.
    Differs,
    Passed,
}

impl VariantOutcome {
    /// Each outcome with its words in the report, in the report's order.
    pub const ALL: [(Self, &str); 7] = [
        (Self::Passed, "passed"),
        (Self::Failed, "failed"),
        (Self::Differs, "passed but behaved differently"),
        (Self::TimedOut, "timed out"),
        (Self::Crashed, "crashed"),
        (Self::Uncompilable, "did not compile"),
        (Self::Duplicate, "were duplicates"),
    ];
}

fn as_lossy_string<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
