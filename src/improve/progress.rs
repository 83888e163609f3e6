//! All that the search of one method has found so far. A campaign saves it between the method's turns.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::edit::Patch;
use super::evaluator::Evaluation;
use super::outcome::{Proposal, Variant, VariantOutcome};
use super::validation::MEASUREMENT_PAIRS;
use crate::domain::cost::{Cost, count};
use crate::domain::method::Method;
use crate::domain::unit::UnitId;

/// The user is warned of weak tests if more than half of the single-edit variants pass. The warning needs at
/// least this many such variants.
const MIN_EDITS_FOR_WARNING: usize = 5;

#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    /// In the JVM's form.
    method: String,
    /// Relative to the project's root.
    pub file: PathBuf,
    /// The units that test the variants.
    pub units: Vec<UnitId>,
    /// What one run of those units costs in a warm JVM.
    pub run_cost: Cost,
    /// The same in a new JVM. Until the search has started, both are what the units cost while they were sampled.
    pub cold_run_cost: Cost,
    pub noise: Option<f64>,
    pub unexecuted_statements: usize,
    pub trials: Vec<Trial>,
    /// The variants that may be real gains, the best first.
    pub promising: Vec<Evaluation>,
    /// The finalists that have been validated, whether accepted or rejected.
    pub checked: Vec<Patch>,
    /// The best first, each with its diff in the source's own encoding.
    pub accepted: Vec<(Proposal, Vec<u8>)>,
    pub rejected: Vec<String>,
    notices: Vec<String>,
    /// The budget has ended the search before it had tried all its variants.
    pub is_cut_short: bool,
    /// What the method's turns in a campaign have cost.
    pub spent: Cost,
}

/// A patch that the search has tried.
#[derive(Serialize, Deserialize)]
pub struct Trial {
    pub patch: Patch,
    /// The variant's cost divided by the original's, or `None` if it failed.
    pub ratio: Option<f64>,
    pub variant: Variant,
}

impl Progress {
    pub fn new(method: &Method, file: PathBuf) -> Self {
        Self { method: method.0.to_string(), file, ..Self::default() }
    }

    pub fn method(&self) -> Method {
        Method(self.method.as_str().into())
    }

    /// What it costs to measure one finalist, in pairs of runs in new JVMs.
    pub fn measurement_cost(&self) -> Cost {
        self.cold_run_cost * (2 * MEASUREMENT_PAIRS) as f64
    }

    pub fn add_notice(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }

    /// Of the variants with one statement edit that were tested: how many passed, and how many there are. Rewrites
    /// do not count, since they are meant to pass.
    pub fn survivors(&self) -> (usize, usize) {
        use VariantOutcome::{Differs, Duplicate, Passed, Uncompilable};
        let single = self.trials.iter().filter(|it| matches!(it.patch[..], [edit] if !edit.is_rewrite()));
        let outcomes =
            single.map(|it| it.variant.outcome).filter(|it| !matches!(it, Uncompilable | Duplicate));
        (outcomes.clone().filter(|it| matches!(it, Passed | Differs)).count(), outcomes.count())
    }

    /// The notices so far, and warnings about how far the result can be trusted.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = self.notices.clone();
        if self.is_cut_short {
            notices
                .push(format!("the budget ended the search after {}", count(self.trials.len(), "variant")));
        }
        let (survivors, all) = self.survivors();
        if all >= MIN_EDITS_FOR_WARNING && 2 * survivors > all {
            notices.push(format!(
                "the tests are too weak to trust a patch: {survivors} of {all} random edits pass them"
            ));
        }
        if !self.accepted.is_empty() && self.unexecuted_statements > 0 {
            notices.push(format!(
                "no test executes {} of the method",
                count(self.unexecuted_statements, "statement")
            ));
        }
        if self.accepted.iter().any(|(patch, _)| patch.compared_inputs == 0) {
            let cause = "since no call could be recorded and made again";
            notices.push(format!("old and new were compared by the tests alone, {cause}"));
        }
        notices
    }
}
