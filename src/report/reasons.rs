//! Says in a few lines why the units ran.

use std::collections::HashMap;

use super::console::escape_controls;
use crate::domain::summary::Summary;
use crate::domain::unit::UnitKind;

const MAX_REASONS: usize = 2;

/// The most common reasons, such as "9 classes: the variable PATH changed".
pub fn lines(summary: &Summary, kind: UnitKind) -> Vec<String> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for unit in summary.tests.iter().filter(|unit| unit.attempts > 0) {
        *counts.entry(&unit.reason).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by(|(a, a_count), (b, b_count)| b_count.cmp(a_count).then(a.cmp(b)));
    let (common, rest) = counts.split_at(counts.len().min(MAX_REASONS));
    let line =
        |(reason, count): &(&str, usize)| format!("{}: {}", kind.count(*count), escape_controls(reason));
    let mut lines: Vec<String> = common.iter().map(line).collect();
    if !rest.is_empty() {
        let count = rest.iter().map(|(_, count)| count).sum();
        lines.push(format!("{}: other reasons, which --json gives", kind.count(count)));
    }
    lines
}
