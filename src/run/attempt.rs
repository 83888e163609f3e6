//! One unit's test cases in one round, and the outcome that they add up to.

use std::collections::BTreeMap;

use crate::pace::Jit;
use crate::tools::{Case, Status};
use crate::unit::{Fingerprint, FixtureId, Outcome};

#[derive(Clone, Debug, Default)]
pub struct Attempt {
    /// Nothing that we did can have changed what ran before it.
    pub as_tool_would: bool,
    /// It was seen to start, so it can be measured.
    pub timed: bool,
    pub unstoppable: bool,
    pub jit: Jit,
    pub fixtures: Vec<FixtureId>,
    pub passed: usize,
    pub skipped: usize,
    /// Each failing case, with the first line of why.
    pub failing: BTreeMap<String, String>,
    recovered: bool,
}

impl Attempt {
    pub fn new(as_tool_would: bool, jit: Jit) -> Self {
        Self { as_tool_would, jit, ..Self::default() }
    }

    /// Without `reruns`, a pass under the name of a failed case is another case of that name.
    pub fn record(&mut self, case: &Case, reruns: bool) {
        match case.status {
            Status::Skipped => self.skipped += 1,
            Status::Failed => {
                self.failing.insert(case.name.clone(), case.trace.lines().take(1).collect());
            }
            Status::Passed => {
                self.passed += 1;
                self.recovered |= reruns && self.failing.remove(&case.name).is_some();
            }
        }
    }

    pub fn has_failed(&self) -> bool {
        !self.failing.is_empty()
    }

    /// Whether it failed in a way that slower code or larger stack frames could cause.
    pub fn may_be_the_jits_fault(&self) -> bool {
        let signs = ["timeout", "timed out", "time-out", "stackoverflowerror", "outofmemoryerror"];
        let shows_sign = |why: &String| signs.iter().any(|sign| why.to_lowercase().contains(sign));
        self.jit == Jit::Quick && self.failing.values().any(shows_sign)
    }

    /// Tells one way of failing from another.
    pub fn failure(&self) -> Option<Fingerprint> {
        let text: String = self.failing.iter().flat_map(|(name, why)| [name, "\n", why, "\n"]).collect();
        self.has_failed().then(|| Fingerprint::of(text.as_bytes()))
    }

    /// A unit in which no test ran has not passed.
    pub fn outcome(&self) -> Outcome {
        match self {
            _ if self.has_failed() => Outcome::Failed,
            Self { recovered: true, .. } => Outcome::Flaky,
            Self { passed: 0, .. } => Outcome::Skipped,
            _ => Outcome::Passed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Status::{Failed, Passed, Skipped};

    fn outcome(reruns: bool, cases: &[(&str, Status)]) -> Outcome {
        let mut attempt = Attempt::default();
        for &(name, status) in cases {
            attempt.record(&Case::new(name, status), reruns);
        }
        attempt.outcome()
    }

    #[test]
    fn flaky_means_that_the_very_same_case_failed_and_then_passed_on_a_rerun() {
        assert_eq!(outcome(true, &[("a", Failed), ("a", Passed)]), Outcome::Flaky);
        assert_eq!(outcome(false, &[("a", Failed), ("a", Passed)]), Outcome::Failed);
        assert_eq!(outcome(true, &[("a [1]", Failed), ("a", Passed)]), Outcome::Failed);
        assert_eq!(outcome(true, &[("a", Failed), ("a", Passed), ("a", Failed)]), Outcome::Failed);
    }

    #[test]
    fn zero_tests_is_no_pass() {
        assert_eq!(outcome(false, &[]), Outcome::Skipped);
        assert_eq!(outcome(false, &[("a", Skipped)]), Outcome::Skipped);
        assert_eq!(outcome(false, &[("a", Skipped), ("b", Passed)]), Outcome::Passed);
    }
}
