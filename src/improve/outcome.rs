//! The result of a search. Serialised, [`Improvement`] and [`CampaignResult`] are the `--json` documents.

use std::path::PathBuf;

use meters::Joules;
use serde::{Deserialize, Serialize};

use super::SearchOptions;
use crate::domain::summary::{MeterUsed, SCHEMA};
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
    /// The tests' energy in one run of the suite.
    pub suite_joules: Joules,
    /// The standard deviation of repeated runs of the original, as a share of their median.
    pub noise: Option<f64>,
    /// Of the variants with one statement edit that compiled to new bytecode, the share that passed the tests.
    pub survival: Option<f64>,
    /// The best first. Empty if there is no reliable improvement.
    pub patches: Vec<Proposal>,
    /// The diff of each patch, in the source's own encoding.
    #[serde(skip)]
    pub diffs: Vec<Vec<u8>>,
    /// For each finalist that failed validation, its edits and the reason.
    pub rejected: Vec<String>,
    pub notices: Vec<String>,
    /// The energy that the whole command used or, in a campaign, this method's turns.
    pub spent_joules: Option<Joules>,
    pub seconds: f64,
    /// In the order in which the search tried them.
    pub variants: Vec<Variant>,
}

#[derive(Serialize)]
pub struct CampaignResult {
    pub schema: u32,
    pub command: &'static str,
    pub meter: MeterUsed,
    /// The hottest first.
    pub methods: Vec<Improvement>,
    /// The cost of the whole campaign, with what it spent before it was interrupted.
    pub spent_joules: Option<Joules>,
    pub seconds: f64,
    /// As in [`Proposal`], for the best patches of all methods together.
    pub break_even_runs: Option<f64>,
}

impl Improvement {
    /// Works out when each patch has paid for a command that used `spent`.
    pub fn set_break_even(&mut self, spent: Option<Joules>) {
        for patch in &mut self.patches {
            patch.break_even_runs = break_even_runs(spent, patch.saved_joules);
        }
    }
}

impl CampaignResult {
    pub fn new(
        mut methods: Vec<Improvement>,
        meter: MeterUsed,
        spent_joules: Option<Joules>,
        seconds: f64,
    ) -> Self {
        for method in &mut methods {
            method.set_break_even(spent_joules);
        }
        let saved = methods.iter().filter_map(|it| it.patches.first()).map(|patch| patch.saved_joules).sum();
        let break_even_runs = break_even_runs(spent_joules, saved);
        Self { schema: SCHEMA, command: "campaign", meter, methods, spent_joules, seconds, break_even_runs }
    }
}

fn break_even_runs(spent: Option<Joules>, saved: Joules) -> Option<f64> {
    spent.filter(|_| saved.0 > 0.0).map(|spent| (spent.0 / saved.0).ceil())
}

/// A patch that passed validation.
#[derive(Serialize, Deserialize)]
pub struct Proposal {
    pub diff: String,
    pub edits: Vec<String>,
    /// What the patch saves, as a share of the cost of the units that reach the method.
    pub gain: f64,
    /// The 95% confidence interval of `gain`.
    pub interval: [f64; 2],
    /// The saving in one run of the units that reach the method, and so in one run of the suite.
    pub saved_joules: Joules,
    /// How many runs it takes for the savings to equal the energy that the whole command used.
    pub break_even_runs: Option<f64>,
    /// The number of calls, recorded or mutated, on which the original and the patched method behaved alike.
    pub compared_inputs: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Variant {
    pub edits: Vec<String>,
    #[serde(rename = "fate")]
    pub outcome: VariantOutcome,
    /// The variant's cost divided by the original's, by the search's rough measurement.
    pub ratio: Option<f64>,
    /// The energy of the first run of the tests on this variant.
    pub test_joules: Option<Joules>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
