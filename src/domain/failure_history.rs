//! How recently a unit failed, and which of its test cases are known to be flaky. Ordering and reruns use this.
//!
//! A test case *flips* when it fails and then passes with the same inputs.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// Once a unit has passed this many times in a row, it counts as fixed, and its failures and flips are forgotten.
const PASSES_UNTIL_FIXED: u32 = 100;

/// Stored as JSON, so the fields must keep their names, and a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct FailureHistory {
    /// The cases that have failed and then passed with the same inputs.
    pub flips: BTreeSet<String>,
    /// How often the unit has passed since it last failed or was flaky. `None` if it has never failed or been
    /// flaky, or if it counts as fixed.
    pub passes_since: Option<u32>,
    /// How often the unit has been flaky since it last passed at the first attempt.
    pub flakes_in_a_row: u32,
}

impl FailureHistory {
    pub fn record_pass(&mut self) {
        self.flakes_in_a_row = 0;
        self.passes_since =
            self.passes_since.map(|passes| passes + 1).filter(|&passes| passes < PASSES_UNTIL_FIXED);
        if self.passes_since.is_none() {
            self.flips.clear();
        }
    }

    pub fn record_failure(&mut self) {
        self.passes_since = Some(0);
    }

    /// Records a run in which `cases` failed and then passed.
    pub fn record_flake(&mut self, cases: impl IntoIterator<Item = String>) {
        self.record_failure();
        self.flakes_in_a_row += 1;
        self.flips.extend(cases);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flip_is_forgotten_after_a_hundred_passes() {
        let mut failure_history = FailureHistory::default();
        failure_history.record_flake(["a".to_owned()]);
        (0..99).for_each(|_| failure_history.record_pass());
        assert_eq!((failure_history.flips.len(), failure_history.flakes_in_a_row), (1, 0));
        failure_history.record_pass();
        assert_eq!(failure_history, FailureHistory::default());
    }
}
