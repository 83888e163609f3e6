//! What a search comes to. Serialised, [`Improvement`] is the `--json` document.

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
    /// Those that tested the variants.
    pub units: Vec<UnitId>,
    pub suite_units: usize,
    /// The standard deviation of the original against itself, as a share.
    pub noise: Option<f64>,
    /// The share that passed, of the single edits that compiled to something new.
    pub survival: Option<f64>,
    /// The best first. Empty if there is no reliable improvement.
    pub patches: Vec<Proposal>,
    /// Why each other finalist was turned down.
    pub rejected: Vec<String>,
    pub notices: Vec<String>,
    /// By the whole command.
    pub spent_joules: Option<Joules>,
    pub seconds: f64,
    /// In the order in which the search tried them.
    pub variants: Vec<Variant>,
}

#[derive(Serialize)]
pub struct Proposal {
    /// In the source's own encoding.
    #[serde(serialize_with = "lossily")]
    pub diff: Vec<u8>,
    pub edits: Vec<String>,
    /// The share that it saves in the units that reach the method, with its 95% interval.
    pub gain: f64,
    pub interval: [f64; 2],
    /// In one run of those units.
    pub saved_joules: Joules,
    /// After so many such runs, the search has paid for itself.
    pub break_even_runs: Option<f64>,
    /// Recorded and nudged calls on which old and new did the same.
    pub compared_inputs: usize,
}

#[derive(Serialize)]
pub struct Variant {
    pub edits: Vec<String>,
    pub fate: Fate,
    /// Its cost against the original's, by the search's rough measure.
    pub ratio: Option<f64>,
    /// What its first run of the tests took.
    pub test_joules: Option<Joules>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    Uncompilable,
    /// It has the bytecode of the original or of an earlier variant.
    Duplicate,
    Failed,
    TimedOut,
    /// It exited, or ran out of memory.
    Crashed,
    /// It passed, but gives another result on some input.
    Differs,
    Passed,
}

impl Fate {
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

fn lossily<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&String::from_utf8_lossy(bytes))
}
