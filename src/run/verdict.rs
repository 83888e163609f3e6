//! The rules that turn attempts into a verdict, from one test case up to the run's exit code.
//!
//! greentest reorders tests, leaves some out and reruns others. That must neither break a project that
//! passes under the plain command, nor hide a failure. So:
//!
//! 1. A round that ran as the plain command would have is the module's *reference round*. If there is one,
//!    its results override those of the other rounds. Otherwise any failure stands.
//! 2. A rerun can mark an earlier failure as flaky. It never adds a failure. A JIT trial, which repeats a
//!    round with the quick compiler to compare the cost, neither marks a flake nor adds a failure.
//! 3. A flaky unit fails the run only under `--flaky-fails`.
//! 4. A unit earns a pass, which lets later runs skip it, only if it never failed or flaked in a round that
//!    counts.
//!
//! Which rounds are run is decided in `reruns`, `order_check` and `round_planner`.

use std::collections::BTreeSet;

use super::attempt::Attempt;
use super::events::Purpose;
use super::round_run::RoundRun;
use crate::adapters::{Case, Status};
use crate::domain::exit::Exit;
use crate::domain::history::History;
use crate::domain::summary::{Action, Summary, UnitSummary, Verdict};
use crate::domain::unit::{Outcome, UnitId};

/// The case names under which Surefire's providers report a failure outside any test method.
const CLASS_LEVEL_CASES: [&str; 3] = ["", "initializationError", "classMethod"];

/// Adds a test case's result to an attempt.
///
/// If the tool reruns failures by itself, a pass under the name of a failed case makes that case flaky.
/// Otherwise the pass belongs to another case with the same name, and the failure stands.
pub fn record_case(attempt: &mut Attempt, case: &Case, tool_reruns: bool) {
    attempt.record(case);
    if tool_reruns && case.status == Status::Passed && attempt.failing.remove(&case.name).is_some() {
        attempt.flaked.insert(case.name.clone());
    }
}

/// The outcome of one attempt on its own. An attempt in which no test ran is skipped, not passed.
pub fn attempt_outcome(attempt: &Attempt) -> Outcome {
    match attempt {
        _ if attempt.has_failed() => Outcome::Failed,
        _ if !attempt.flaked.is_empty() => Outcome::Flaky,
        Attempt { passed: 0, .. } => Outcome::Skipped,
        _ => Outcome::Passed,
    }
}

/// Whether the round's own passes and failures count towards the verdict.
pub fn counts(round: &RoundRun) -> bool {
    !matches!(round.purpose, Purpose::JitTrial | Purpose::Rerun)
}

/// Whether the unit's result in this round can change the verdict. It cannot in a JIT trial, or when the
/// unit is rerun only because it may have caused another unit's failure.
pub fn can_change_verdict(round: &RoundRun, unit: &UnitId) -> bool {
    counts(round) || round.targets.contains(unit)
}

/// Marks failures in the earlier `rounds` as flaky, where the last round targeted the same unit and the
/// failing cases passed. `rounds` are those whose results are not final yet.
pub fn mark_flakes(rounds: &mut [RoundRun]) {
    let Some((last, earlier)) = rounds.split_last_mut() else { return };
    for round in earlier.iter_mut().filter(|round| counts(round) && round.has_failing_case()) {
        for unit in last.targets.iter().filter(|_| !last.failed_without_failing_case()) {
            // If case `a` fails first and case `b` fails in the rerun, the unit has never passed, so `a` stays
            // failed. A hunt's rounds count, so there `a` is marked flaky and `b` still fails the unit.
            if let (Some(attempt), Some(later)) = (round.attempts.get_mut(unit), last.attempts.get(unit))
                && (counts(last) || !later.has_failed())
            {
                mark_flaky_cases(attempt, later);
            }
        }
        round.only_flaked = !round.has_failing_case();
    }
}

/// Moves the cases that have passed in the `later` attempt from `failing` to `flaked`.
fn mark_flaky_cases(attempt: &mut Attempt, later: &Attempt) {
    let cases: Vec<String> =
        attempt.failing.keys().filter(|case| has_passed_later(attempt, case, later)).cloned().collect();
    attempt.failing.retain(|case, _| !cases.contains(case));
    attempt.passed = if cases.is_empty() { attempt.passed } else { attempt.passed.max(later.passed) };
    attempt.flaked.extend(cases);
}

/// Whether a case that failed in `attempt` has passed in `later`. Being skipped there is not enough, and a
/// crash is never a flake.
fn has_passed_later(attempt: &Attempt, case: &str, later: &Attempt) -> bool {
    let Some(passing) = later.passing.as_ref().filter(|_| !attempt.crashed) else { return false };
    // A case may pass under a different name from the one that it failed under. If a class's set-up failed, its
    // methods pass. If the source of the parameters of `a` failed, `a[1]` passes. A test whose result line is garbled may
    // pass with no name.
    let is_part_of_case = |name: &String| {
        let suffix = name.strip_prefix(case);
        name.is_empty()
            || CLASS_LEVEL_CASES.contains(&case)
            || suffix.is_some_and(|suffix| suffix.starts_with([' ', '[', '(', '$']))
    };
    let is_complete_pass =
        !later.has_failed() && (later.skipped <= attempt.skipped || CLASS_LEVEL_CASES.contains(&case));
    (passing.contains(case) && !later.failing.contains_key(case))
        || (is_complete_pass && passing.iter().any(is_part_of_case))
}

/// What a module's rounds so far add up to, for each unit and for the module.
#[derive(Clone, Copy)]
pub struct ModuleResults<'a> {
    rounds: &'a [RoundRun],
    /// The user named the tests or is debugging them, so only some of a unit's tests may have run.
    is_filtered: bool,
}

impl<'a> ModuleResults<'a> {
    pub fn new(rounds: &'a [RoundRun], is_filtered: bool) -> Self {
        Self { rounds, is_filtered }
    }

    /// The rounds that [count](counts), oldest first.
    pub fn counted_rounds(self) -> impl DoubleEndedIterator<Item = &'a RoundRun> {
        self.rounds.iter().filter(|round| counts(round))
    }

    /// The unit's attempts in the rounds that count, oldest first.
    pub fn attempts(self, unit: &UnitId) -> impl Iterator<Item = &'a Attempt> {
        self.counted_rounds().filter_map(|round| round.attempts.get(unit))
    }

    fn reference_index(self) -> Option<usize> {
        let qualifies = |round: &RoundRun| round.is_like_plain_run || round.purpose == Purpose::OrderCheck;
        self.rounds.iter().position(|round| qualifies(round) && round.unfinished.is_empty())
    }

    /// The first round that ran as the plain command would have, or as an order check, and that no flake
    /// cut short. Its results override those of the other rounds.
    pub fn reference_round(self) -> Option<&'a RoundRun> {
        self.reference_index().map(|index| &self.rounds[index])
    }

    /// The index of the round that makes the module fail. `None` if the module passes.
    pub fn failing_round(self, flaky_fails: bool) -> Option<usize> {
        let failed = match self.reference_index() {
            Some(index) => self.rounds[index].has_failed().then_some(index),
            None => self.rounds.iter().position(|round| counts(round) && round.has_failed()),
        };
        failed.or_else(|| self.rounds.iter().position(|round| flaky_fails && round.only_flaked))
    }

    /// The attempt that gives a unit its outcome: the one in the reference round, or else the first that
    /// failed, or else the first.
    pub fn deciding_attempt(self, unit: &UnitId) -> Option<&'a Attempt> {
        self.reference_round()
            .and_then(|round| round.attempts.get(unit))
            .or_else(|| self.attempts(unit).find(|attempt| attempt.has_failed()))
            .or_else(|| self.attempts(unit).next())
    }

    /// The attempt that the summary shows. A unit that was interrupted the only time it ran has none, unless
    /// it had failed by then: the cases that it did not get to might have failed.
    pub fn reported_attempt(self, unit: &UnitId, was_interrupted: bool) -> Option<&'a Attempt> {
        self.deciding_attempt(unit)
            .filter(|attempt| !was_interrupted || self.times_run(unit) > 1 || attempt.has_failed())
    }

    /// How often a unit has run, including reruns but not a JIT trial.
    pub fn times_run(self, unit: &UnitId) -> usize {
        self.rounds.iter().filter(|round| !round.is_jit_trial() && round.attempts.contains_key(unit)).count()
    }

    /// The unit's cases that failed and then passed, in any round that counts.
    pub fn flaky_cases(self, unit: &UnitId) -> BTreeSet<&'a String> {
        self.attempts(unit).flat_map(|attempt| &attempt.flaked).collect()
    }

    /// The deciding attempt's outcome, except that a unit with a flaky case is flaky unless it has failed.
    pub fn outcome(self, unit: &UnitId) -> Option<Outcome> {
        let outcome = attempt_outcome(self.deciding_attempt(unit)?);
        let is_flaky = outcome != Outcome::Failed && !self.flaky_cases(unit).is_empty();
        Some(if is_flaky { Outcome::Flaky } else { outcome })
    }

    pub fn has_failed_unit(self) -> bool {
        let mut units = self.rounds.iter().flat_map(|round| &round.started);
        units.any(|unit| self.deciding_attempt(unit).is_some_and(Attempt::has_failed))
    }

    /// Whether a pass may be stored for the unit: it ran and never failed, or it is known to hold no test.
    ///
    /// No unit earns one if a round failed with no failing case, since any unit may be the cause. A unit
    /// with a skipped case earns none if any case in the module failed, since that may be why it was skipped.
    pub fn has_earned_pass(self, unit: &UnitId, history: &History) -> bool {
        let is_clean = |attempt: &Attempt| match attempt_outcome(attempt) {
            Outcome::Passed | Outcome::Skipped if attempt.skipped > 0 => {
                !self.counted_rounds().any(RoundRun::had_failing_case)
            }
            outcome => outcome == Outcome::Passed,
        };
        let failures_are_explained =
            self.counted_rounds().all(|round| round.passed == Some(true) || round.had_failing_case());
        let has_result = self.attempts(unit).next().is_some()
            || history.units.get(unit).is_some_and(|record| record.has_no_tests);
        failures_are_explained && has_result && !self.is_filtered && self.attempts(unit).all(is_clean)
    }

    /// Whether the unit earned a pass with no case skipped. If so, any case that failed in an earlier run
    /// with the same inputs is flaky.
    pub fn has_passed_every_case(self, unit: &UnitId, history: &History) -> bool {
        self.has_earned_pass(unit, history)
            && self.deciding_attempt(unit).is_some_and(|attempt| attempt.skipped == 0)
    }

    /// Whether no attempt at the unit reported any case, as when a class's set-up finds that it cannot run
    /// on this machine.
    pub fn reported_no_test(self, unit: &UnitId) -> bool {
        let is_empty =
            |attempt: &Attempt| attempt_outcome(attempt) == Outcome::Skipped && attempt.skipped == 0;
        !self.is_filtered && self.attempts(unit).all(is_empty)
    }

    /// The unit's failing cases, if only its own inputs can be the cause: not a crash, and not greentest's
    /// order or choice of JIT.
    pub fn own_failures(self, unit: &UnitId) -> Option<Vec<String>> {
        let attempt =
            self.deciding_attempt(unit).filter(|attempt| attempt.has_failed() && !self.is_filtered)?;
        let is_own = attempt.is_like_plain_run
            || (attempt.used_state_of.is_empty() && !attempt.may_have_failed_from_jit());
        (is_own && !attempt.crashed).then(|| attempt.failing.keys().cloned().collect())
    }
}

/// The options that make a run fail where the tool itself passed.
#[derive(Clone, Copy)]
pub struct Strictness {
    pub flaky_fails: bool,
    pub require_complete: bool,
}

/// The run's verdict and exit code, from the units' outcomes in `summary` and the tool's exit code.
pub fn of_run(summary: &Summary, tool_exit: Exit, strictness: Strictness) -> (Verdict, Exit) {
    let has = |outcome| summary.with(outcome).next().is_some();
    let nothing_fitted =
        has(Outcome::Deferred) && summary.tests.iter().all(|unit| unit.outcome.is_left_out());
    let is_partial = has(Outcome::Deferred)
        || (summary.tests.iter().any(UnitSummary::is_missed)
            && matches!(summary.command, Action::Run | Action::Plan));
    match tool_exit {
        exit if has(Outcome::Failed) => (Verdict::Failed, exit),
        // The tool exits with 0 after a flake that it has rerun by itself.
        exit if has(Outcome::Flaky) && strictness.flaky_fails => {
            (Verdict::Failed, if exit.is_success() { Exit::FAILURE } else { exit })
        }
        exit if !exit.is_success() => (Verdict::BuildFailed, exit),
        _ if nothing_fitted || (is_partial && strictness.require_complete) => {
            (Verdict::Incomplete, Exit::INCOMPLETE)
        }
        exit => (Verdict::Passed, exit),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::adapters::Round;
    use crate::domain::build_kind::JitTier;
    use Status::{Failed, Passed, Skipped};

    /// Plays a module's rounds, written as `kind results; kind results`.
    ///
    /// In the results, `a+`, `a-` and `a~` mean that case `x` of unit `a` passed, failed or was skipped, and
    /// `a-y` names another case. `a?` starts the unit and reports no case, `a!` crashes it, and `error`
    /// fails the round with no failing case. Reruns and hunts target unit `a`.
    fn play(script: &str) -> Vec<RoundRun> {
        let mut rounds = Vec::new();
        for line in script.split("; ") {
            let (kind, results) = line.split_once(' ').unwrap();
            let (trimmed, target) = (Round { trimmed: true, ..Round::default() }, vec![UnitId::new("a")]);
            let (spec, purpose, targets) = match kind {
                "plain" => (Round::default(), Purpose::Testing, Vec::new()),
                "reordered" => (Round { reordered: true, ..Round::default() }, Purpose::Testing, Vec::new()),
                "check" => (trimmed, Purpose::OrderCheck, Vec::new()),
                "trial" => (Round { jit: JitTier::Quick, ..Round::default() }, Purpose::JitTrial, Vec::new()),
                "rerun" => (trimmed, Purpose::Rerun, target),
                "hunt" => (trimmed, Purpose::Hunting { number: 1, of: 9 }, target),
                _ => panic!("unknown kind of round: {kind}"),
            };
            let mut round = RoundRun::new(spec, purpose, targets, false);
            for result in results.split(' ').filter(|&result| result != "error") {
                let attempt = round.attempt(&UnitId::new(&result[..1]));
                let name = if result.len() > 2 { &result[2..] } else { "x" };
                let case = match &result[1..2] {
                    "+" => Case::new(name, Passed),
                    "-" => Case::new(name, Failed),
                    "~" => Case::new(name, Skipped),
                    "!" => Case::crashed("", ""),
                    _ => continue,
                };
                record_case(attempt, &case, false);
            }
            round.passed = Some(!round.has_failing_case() && !results.contains("error"));
            rounds.push(round);
            mark_flakes(&mut rounds);
        }
        rounds
    }

    #[test]
    fn rounds_add_up_to_a_verdict() {
        use Outcome::{Failed, Flaky, Passed, Skipped};
        // The rounds; then the outcome of `a`, the round that fails the module, that round under
        // `--flaky-fails`, and whether `a` earns a pass.
        let table = [
            ("plain a+", Passed, None, None, true),
            ("plain a-", Failed, Some(0), Some(0), false),
            ("plain a+ b-", Passed, Some(0), Some(0), true),
            ("plain a+ error", Passed, Some(0), Some(0), false),
            ("plain a?", Skipped, None, None, false),
            ("plain a~", Skipped, None, None, true),
            ("plain a~ b-", Skipped, Some(0), Some(0), false),
            // The reference round overrides the others, either way. Without one, any failure stands.
            ("reordered a-; check a+", Passed, None, None, false),
            ("reordered a+; check a-", Failed, Some(1), Some(1), false),
            ("plain a+; reordered a-", Passed, None, None, false),
            ("reordered a-", Failed, Some(0), Some(0), false),
            ("reordered a+; reordered a-", Failed, Some(1), Some(1), false),
            // A rerun makes a flake only of a target that passes outright.
            ("plain a-; rerun a+", Flaky, None, Some(0), false),
            ("plain a-; rerun a-; rerun a+", Flaky, None, Some(0), false),
            ("plain a-; rerun a-", Failed, Some(0), Some(0), false),
            ("plain a-; rerun a~", Failed, Some(0), Some(0), false),
            ("plain a-; rerun a+ error", Failed, Some(0), Some(0), false),
            ("plain a- a+y; rerun a+ a-y", Failed, Some(0), Some(0), false),
            ("plain a!; rerun a+", Failed, Some(0), Some(0), false),
            ("plain a- b-; rerun a+ b+", Flaky, Some(0), Some(0), false),
            ("reordered a-; rerun a+; check a+", Flaky, None, Some(0), false),
            ("reordered a-; rerun a+; check a-", Failed, Some(2), Some(2), false),
            // Neither a rerun nor a JIT trial adds a failure. A hunt does.
            ("reordered b+ a-; rerun b- a+", Flaky, None, Some(0), false),
            ("reordered a+; trial a-", Passed, None, None, true),
            ("hunt a+; hunt a-", Failed, Some(1), Some(1), false),
            ("hunt a+; hunt a-; hunt a+", Flaky, None, Some(1), false),
            ("hunt a- a+y; hunt a+ a-y", Failed, Some(1), Some(1), false),
        ];
        let (unit, history) = (UnitId::new("a"), History::default());
        for (script, outcome, failing_round, if_flaky_fails, earns_pass) in table {
            let rounds = play(script);
            let results = ModuleResults::new(&rounds, false);
            assert_eq!(results.outcome(&unit), Some(outcome), "{script}");
            assert_eq!(results.failing_round(false), failing_round, "{script}");
            assert_eq!(results.failing_round(true), if_flaky_fails, "{script}");
            assert_eq!(results.has_earned_pass(&unit, &history), earns_pass, "{script}");
            assert!(!ModuleResults::new(&rounds, true).has_earned_pass(&unit, &history), "{script}");
        }
    }

    #[test]
    fn a_round_that_a_flake_cut_short_is_no_reference() {
        let mut rounds = play("plain a-; rerun a+; reordered b-");
        rounds[0].unfinished = vec![UnitId::new("b")];
        assert_eq!(ModuleResults::new(&rounds, false).failing_round(false), Some(2));
    }

    #[test]
    fn an_interrupted_unit_is_not_reported_as_passed() {
        for (script, is_reported) in [("plain a+", false), ("plain a-", true), ("plain a+; plain a+", true)] {
            let rounds = play(script);
            let attempt = ModuleResults::new(&rounds, false).reported_attempt(&UnitId::new("a"), true);
            assert_eq!(attempt.is_some(), is_reported, "{script}");
        }
    }

    fn outcome(tool_reruns: bool, cases: &[(&str, Status)]) -> Outcome {
        let mut attempt = Attempt::default();
        for &(name, status) in cases {
            record_case(&mut attempt, &Case::new(name, status), tool_reruns);
        }
        attempt_outcome(&attempt)
    }

    #[test]
    fn flaky_means_that_the_very_same_case_failed_and_then_passed_on_a_rerun() {
        assert_eq!(outcome(true, &[("a", Failed), ("a", Passed)]), Outcome::Flaky);
        assert_eq!(outcome(false, &[("a", Failed), ("a", Passed)]), Outcome::Failed);
        assert_eq!(outcome(true, &[("a [1]", Failed), ("a", Passed)]), Outcome::Failed);
        assert_eq!(outcome(true, &[("a", Failed), ("a", Passed), ("a", Failed)]), Outcome::Failed);
    }

    #[test]
    fn only_a_pass_of_what_failed_makes_it_flaky() {
        let is_flaky = |failed: &str, cases: &[(&str, Status)]| {
            let (mut first, mut later) = (Attempt::default(), Attempt::default());
            first.record(&Case::new(failed, Failed));
            later.passing = Some(HashSet::new());
            for &(name, status) in cases {
                later.record(&Case::new(name, status));
            }
            mark_flaky_cases(&mut first, &later);
            attempt_outcome(&first) == Outcome::Flaky
        };
        assert!(is_flaky("a", &[("a", Passed)]) && is_flaky("a", &[("a[1]", Passed)]));
        assert!(is_flaky("", &[("a", Passed)]) && !is_flaky("", &[("a", Skipped)]));
        assert!(!is_flaky("a", &[("a", Skipped), ("a b", Passed)]) && !is_flaky("a", &[("ab", Passed)]));
        assert!(!is_flaky("a [7]", &[("a [8]", Passed)]) && !is_flaky("a", &[("a", Passed), ("a", Failed)]));
    }

    #[test]
    fn zero_tests_is_no_pass() {
        assert_eq!(outcome(false, &[]), Outcome::Skipped);
        assert_eq!(outcome(false, &[("a", Skipped)]), Outcome::Skipped);
        assert_eq!(outcome(false, &[("a", Skipped), ("b", Passed)]), Outcome::Passed);
    }
}
