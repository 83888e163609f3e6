//! The summary's counts of tests and of units, in the build tool's words.

use crate::domain::cost::count;
use crate::domain::summary::{Cases, Summary};
use crate::domain::unit::{Outcome, UnitKind};

/// Such as "43 tests: 41 passed, 2 skipped. 5 classes: 3 passed, 2 unaffected." Only the tests of units that ran
/// are counted.
pub fn counts(summary: &Summary, kind: UnitKind) -> String {
    if summary.tests.is_empty() {
        return "No tests.".to_owned();
    }
    let units = Outcome::ALL.map(|outcome| (summary.with(outcome).count(), outcome.name()));
    let units = sentence(&kind.count(summary.tests.len()), &units);
    let sum =
        |number: fn(&Cases) -> usize| summary.tests.iter().map(|unit| number(&unit.cases)).sum::<usize>();
    let tests = [
        // A flaky test has also passed.
        (sum(|cases| cases.passed.saturating_sub(cases.flaky.len())), "passed"),
        (sum(|cases| cases.flaky.iter().filter(|name| !cases.failed.contains(name)).count()), "flaky"),
        (sum(|cases| cases.failed.len()), "failed"),
        (sum(|cases| cases.skipped), if kind == UnitKind::RustModule { "ignored" } else { "skipped" }),
        (sum(|cases| cases.unaffected), "unaffected"),
    ];
    match tests.iter().map(|(number, _)| number).sum() {
        total if total == 0 || kind == UnitKind::ListedName => units,
        total => format!("{} {units}", sentence(&count(total, "test"), &tests)),
    }
}

fn sentence(total: &str, parts: &[(usize, &str)]) -> String {
    let parts =
        parts.iter().filter(|(number, _)| *number > 0).map(|(number, word)| format!("{number} {word}"));
    format!("{total}: {}.", parts.collect::<Vec<_>>().join(", "))
}
