//! A unit's track record: when it last failed, and which of its cases have flipped.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// After this many passes in a row, a unit is taken to have been mended.
const MENDED: u32 = 100;

/// It is stored as JSON, so a field that is added needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct FailureHistory {
    /// The cases that have failed and then passed with the same inputs.
    pub flips: BTreeSet<String>,
    /// The passes since it last failed or flaked, if it ever has.
    pub passes_since: Option<u32>,
    pub flakes_in_a_row: u32,
}

impl FailureHistory {
    pub fn passed(&mut self) {
        self.flakes_in_a_row = 0;
        self.passes_since = self.passes_since.map(|passes| passes + 1).filter(|&passes| passes < MENDED);
        if self.passes_since.is_none() {
            self.flips.clear();
        }
    }

    pub fn failed(&mut self) {
        self.passes_since = Some(0);
    }

    pub fn flaked(&mut self, cases: impl IntoIterator<Item = String>) {
        self.failed();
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
        failure_history.flaked(["a".to_owned()]);
        (0..99).for_each(|_| failure_history.passed());
        assert_eq!((failure_history.flips.len(), failure_history.flakes_in_a_row), (1, 0));
        failure_history.passed();
        assert_eq!(failure_history, FailureHistory::default());
    }
}
