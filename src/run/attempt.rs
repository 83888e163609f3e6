//! One unit's test cases in one round, and the outcome that they add up to.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::adapters::{Case, Status};
use crate::domain::build_kind::JitTier;
use crate::domain::unit::{Fingerprint, FixtureId, Outcome, UnitId};

/// What Surefire's providers call a failure outside any test.
const WHOLE_CLASS: [&str; 3] = ["", "initializationError", "classMethod"];

#[derive(Clone, Debug, Default)]
pub struct Attempt {
    /// Nothing that we did can have changed what ran before it.
    pub as_tool_would: bool,
    /// It was seen to start, so it can be measured.
    pub timed: bool,
    pub unstoppable: bool,
    pub crashed: bool,
    pub jit: JitTier,
    pub process: Option<u32>,
    /// The units whose leavings it was seen to use.
    pub inherits: Vec<UnitId>,
    pub fixtures: Vec<FixtureId>,
    pub passed: usize,
    pub skipped: usize,
    /// Each failing case, with the first line of why.
    pub failing: BTreeMap<String, String>,
    /// The cases that failed, and have passed since.
    pub flaked: BTreeSet<String>,
    /// The names of the cases that passed, where they are needed to excuse an earlier attempt.
    pub passing: Option<HashSet<String>>,
}

impl Attempt {
    pub fn new(as_tool_would: bool, jit: JitTier) -> Self {
        Self { as_tool_would, jit, ..Self::default() }
    }

    /// Without `reruns`, a pass under the name of a failed case is another case of that name.
    pub fn record(&mut self, case: &Case, reruns: bool) {
        match case.status {
            Status::Skipped => self.skipped += 1,
            Status::Failed => {
                self.failing.insert(case.name.clone(), case.trace.lines().take(1).collect());
                self.crashed |= case.is_crash;
            }
            Status::Passed => {
                self.passed += 1;
                self.passing.iter_mut().for_each(|names| names.extend([case.name.clone()]));
                if reruns && self.failing.remove(&case.name).is_some() {
                    self.flaked.insert(case.name.clone());
                }
            }
        }
    }

    /// Whether a case that failed here has passed in a `later` attempt. To be skipped there is not enough.
    pub fn is_redeemed(&self, case: &str, later: &Self) -> bool {
        let Some(passing) = later.passing.as_ref().filter(|_| !self.crashed) else { return false };
        // What failed may have been a class's set-up, or the source of a test's parameters. Doctests pass unnamed.
        let is_part = |name: &String| {
            let rest = name.strip_prefix(case);
            name.is_empty()
                || WHOLE_CLASS.contains(&case)
                || rest.is_some_and(|it| it.starts_with([' ', '[', '(', '$']))
        };
        let is_whole = !later.has_failed() && (later.skipped <= self.skipped || WHOLE_CLASS.contains(&case));
        (passing.contains(case) && !later.failing.contains_key(case))
            || (is_whole && passing.iter().any(is_part))
    }

    /// Turns the failures that a `later` attempt has redeemed into flakes.
    pub fn excuse(&mut self, later: &Self) {
        let cases: Vec<String> =
            self.failing.keys().filter(|case| self.is_redeemed(case, later)).cloned().collect();
        self.failing.retain(|case, _| !cases.contains(case));
        self.passed = if cases.is_empty() { self.passed } else { self.passed.max(later.passed) };
        self.flaked.extend(cases);
    }

    pub fn has_failed(&self) -> bool {
        !self.failing.is_empty()
    }

    /// Whether it failed in a way that slower code or larger stack frames could cause.
    pub fn may_be_the_jits_fault(&self) -> bool {
        let signs = ["timeout", "timed out", "time-out", "stackoverflowerror", "outofmemoryerror"];
        let shows_sign = |why: &String| signs.iter().any(|sign| why.to_lowercase().contains(sign));
        self.jit == JitTier::Quick && self.failing.values().any(shows_sign)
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
            _ if !self.flaked.is_empty() => Outcome::Flaky,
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
    fn only_a_pass_of_what_failed_excuses_it() {
        let is_excused = |failed: &str, cases: &[(&str, Status)]| {
            let (mut first, mut later) = (Attempt::default(), Attempt::default());
            first.record(&Case::new(failed, Failed), false);
            later.passing = Some(HashSet::new());
            for &(name, status) in cases {
                later.record(&Case::new(name, status), false);
            }
            first.excuse(&later);
            first.outcome() == Outcome::Flaky
        };
        assert!(is_excused("a", &[("a", Passed)]) && is_excused("a", &[("a[1]", Passed)]));
        assert!(is_excused("", &[("a", Passed)]) && !is_excused("", &[("a", Skipped)]));
        assert!(!is_excused("a", &[("a", Skipped), ("a b", Passed)]) && !is_excused("a", &[("ab", Passed)]));
        assert!(
            !is_excused("a [7]", &[("a [8]", Passed)]) && !is_excused("a", &[("a", Passed), ("a", Failed)])
        );
    }

    #[test]
    fn zero_tests_is_no_pass() {
        assert_eq!(outcome(false, &[]), Outcome::Skipped);
        assert_eq!(outcome(false, &[("a", Skipped)]), Outcome::Skipped);
        assert_eq!(outcome(false, &[("a", Skipped), ("b", Passed)]), Outcome::Passed);
    }
}
