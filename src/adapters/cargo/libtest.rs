//! Parses libtest's human-readable output, since a stable toolchain offers no other format.
//!
//! Tests can print anything between libtest's lines. So each test's result line only serves to time the units. A
//! unit counts as passed only if the exit code and the closing summary agree.

use std::collections::HashMap;

use anstream::adapter::strip_str;

use crate::adapters::process_monitor::Tail;
use crate::adapters::{Case, Status};

/// A summary line with a larger count than this is ignored, on the assumption that a test printed it.
const MAX_TEST_COUNT: usize = 1_000_000;

/// The counts of the closing `test result:` line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub passed: usize,
    pub failed: usize,
    pub ignored: usize,
}

impl Counts {
    pub fn total(self) -> usize {
        self.passed + self.failed + self.ignored
    }
}

/// What was done with a test, as its result line says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestMode {
    Run,
    Ignored,
    /// A doctest that is marked `no_run`.
    Compile,
    /// A doctest that is marked `compile_fail`.
    CompileFail,
}

/// What one process has printed so far.
#[derive(Default)]
pub struct LibtestOutput {
    /// The counts of each summary line. There can be several, since rustdoc prints a summary for each group of
    /// doctests.
    pub summaries: Vec<Counts>,
    /// The names of the failed tests, from the list under `failures:` that comes just before each summary.
    pub failed: Vec<String>,
    pub tail: Tail,
    /// The mode of each test that has a result line.
    pub modes: HashMap<String, TestMode>,
    /// libtest has announced its tests, and has not printed their summary yet.
    pub is_running_tests: bool,
    /// What each failed test printed, by the test's name.
    captured: HashMap<String, Tail>,
    section: Section,
}

#[derive(Default)]
enum Section {
    #[default]
    Other,
    Captured(String),
    FailedNames(Vec<String>),
}

impl LibtestOutput {
    /// Parses one line. If it is a test's result, returns the test's name and status.
    pub fn read(&mut self, raw: &str) -> Option<(String, Status)> {
        let line = strip_str(raw).to_string();
        let text = line.trim_end();
        if let Some(counts) = parse_summary(text) {
            self.summaries.push(counts);
            self.is_running_tests = false;
            if let Section::FailedNames(names) = std::mem::take(&mut self.section) {
                self.failed.extend(names);
            }
        } else if matches!(self.section, Section::Other) && text.starts_with("running ") {
            self.is_running_tests = true;
        } else if text == "failures:" {
            self.section = Section::FailedNames(Vec::new());
        } else if let Some(name) =
            text.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"))
        {
            self.section = Section::Captured(name.to_owned());
        } else {
            match &mut self.section {
                Section::Captured(name) => self.captured.entry(name.clone()).or_default().push(line.clone()),
                Section::FailedNames(names) => names.extend(text.strip_prefix("    ").map(str::to_owned)),
                Section::Other => {}
            }
        }
        let result = matches!(self.section, Section::Other).then(|| parse_result_line(text)).flatten();
        self.tail.push(line);
        let (name, status, mode) = result?;
        self.modes.insert(name.clone(), mode);
        Some((name, status))
    }

    pub fn has_counted_nothing(&self) -> bool {
        !self.summaries.is_empty() && self.summaries.iter().all(|counts| counts.total() == 0)
    }

    /// The results of a process whose tests were not listed beforehand. The summaries say how many there are, so the
    /// names on the result lines are used only if they add up to that.
    pub fn cases(&self, has_succeeded: bool) -> Vec<Case> {
        let total: usize = self.summaries.iter().map(|counts| counts.total()).sum();
        let mut cases: Vec<Case> = if self.modes.len() == total {
            let status = |mode| if mode == TestMode::Ignored { Status::Skipped } else { Status::Passed };
            let others = self.modes.iter().filter(|(name, _)| has_succeeded || !self.failed.contains(name));
            others.map(|(name, &mode)| Case::new(name, status(mode))).collect()
        } else {
            let counts = self
                .summaries
                .iter()
                .flat_map(|it| [(Status::Passed, it.passed), (Status::Skipped, it.ignored)]);
            counts.flat_map(|(status, count)| std::iter::repeat_n(Case::new("", status), count)).collect()
        };
        cases.sort_by(|a, b| a.name.cmp(&b.name));
        cases.extend(self.failed.iter().filter(|_| !has_succeeded).map(|name| self.failure(name)));
        cases
    }

    /// A failed test, with what it printed. The case's `trace` holds only where the test panicked, so it is the
    /// same whenever the test fails in the same way.
    pub fn failure(&self, name: &str) -> Case {
        let output = self.captured.get(name).map(Tail::text).unwrap_or_default();
        let (location, message) = explain(&output);
        let trace =
            location.map_or_else(|| "failed".to_owned(), |location| format!("panicked at {location}"));
        Case { message, location: location.map(str::to_owned), ..Case::failed(name, trace, &output) }
    }
}

/// The location and message of the first panic in a failed test's output. If the test did not panic, as when it
/// returned an error, the message is the last line.
fn explain(output: &str) -> (Option<&str>, String) {
    let mut lines = output.lines();
    let location = lines.find_map(|line| Some(line.split_once(" panicked at ")?.1.trim_end_matches(':')));
    if location.is_none() {
        return (None, output.trim_end().lines().next_back().unwrap_or("failed").to_owned());
    }
    let ends_message = |line: &str| {
        ["note: run with `RUST_BACKTRACE", "stack backtrace:", "thread '"]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let message = lines.take_while(|line| !ends_message(line)).collect::<Vec<_>>().join("\n");
    (location, message.trim_end().to_owned())
}

/// Parses a test's result line, such as `test NAME ... ok`. The name may be followed by a remark such as
/// ` - should panic`, and `ignored` by a reason.
fn parse_result_line(line: &str) -> Option<(String, Status, TestMode)> {
    let (name, result) = line.strip_prefix("test ")?.split_once(" ... ")?;
    let (name, mode) = match name.rsplit_once(" - ") {
        Some((name, "compile")) => (name, TestMode::Compile),
        Some((name, "compile fail")) => (name, TestMode::CompileFail),
        Some((name, "should panic")) => (name, TestMode::Run),
        _ => (name, TestMode::Run),
    };
    let (status, mode) = match result.split(',').next()? {
        "ok" => (Status::Passed, mode),
        "FAILED" => (Status::Failed, mode),
        "ignored" => (Status::Skipped, TestMode::Ignored),
        _ => return None,
    };
    Some((name.to_owned(), status, mode))
}

/// Parses a summary line, such as `test result: ok. 3 passed; 0 failed; 1 ignored; 0 measured; ...`
fn parse_summary(line: &str) -> Option<Counts> {
    let (_, counts) = line.split_once("test result: ")?.1.split_once(". ")?;
    let count = |label: &str| {
        let count = counts.split("; ").find_map(|part| part.strip_suffix(label)?.trim().parse().ok());
        count.filter(|&count| count <= MAX_TEST_COUNT)
    };
    Some(Counts { passed: count("passed")?, failed: count("failed")?, ignored: count("ignored")? })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const OUTPUT: &str = "
running 4 tests
test cart::adds ... \x1b[32mok\x1b[0m
test cart::overflows - should panic ... ok
test cart::slow ... ignored, takes an hour
test cart::totals ... FAILED

failures:

---- cart::totals stdout ----
test cart::fake ... ok
thread 'cart::totals' (4711) panicked at src/cart.rs:9:5:
off by one

failures:
    cart::totals

test result: FAILED. 2 passed; 1 failed; 1 ignored; 0 measured; 7 filtered out; finished in 0.00s
";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn garbled_output_never_gives_a_count_beyond_reason(at: prop::sample::Index, junk in "[0-9]{0,22}|[-: .\n\x1b\\[é]{0,9}") {
            let mut libtest_output = LibtestOutput::default();
            let (before, after) = OUTPUT.split_at(at.index(OUTPUT.len()));
            for line in [before, &junk, after].concat().replace("2 passed", &format!("{junk}2 passed")).split_inclusive('\n') {
                libtest_output.read(line);
            }
            prop_assert!(libtest_output.summaries.iter().all(|it| it.passed.max(it.failed).max(it.ignored) <= MAX_TEST_COUNT));
        }
    }

    #[test]
    fn reads_results_failures_and_the_summary() {
        let mut libtest_output = LibtestOutput::default();
        let results: Vec<_> =
            OUTPUT.split_inclusive('\n').filter_map(|line| libtest_output.read(line)).collect();
        let expected = [
            ("adds", Status::Passed),
            ("overflows", Status::Passed),
            ("slow", Status::Skipped),
            ("totals", Status::Failed),
        ];
        assert_eq!(results, expected.map(|(name, status)| (format!("cart::{name}"), status)));
        assert_eq!(libtest_output.summaries, [Counts { passed: 2, failed: 1, ignored: 1 }]);
        assert_eq!(libtest_output.failed, ["cart::totals"]);
        let failure = libtest_output.failure("cart::totals");
        assert_eq!(failure.trace, "panicked at src/cart.rs:9:5");
        assert_eq!((failure.location.as_deref(), &*failure.message), (Some("src/cart.rs:9:5"), "off by one"));
        assert!(failure.output.contains("off by one") && !failure.output.contains("test result"));
    }

    #[test]
    fn a_failure_is_explained_with_or_without_a_panic() {
        let table = [
            (
                "thread 'a' panicked at a.rs:1:2:\nleft\nright\nnote: run with `RUST_BACKTRACE=1`\n",
                Some("a.rs:1:2"),
                "left\nright",
            ),
            ("thread 'a' panicked at a.rs:1:2:\nno\nstack backtrace:\n   0: a\n", Some("a.rs:1:2"), "no"),
            ("chatter\nError: NotFound\n\n", None, "Error: NotFound"),
            ("", None, "failed"),
        ];
        for (output, location, message) in table {
            assert_eq!(explain(output), (location, message.to_owned()));
        }
    }
}
