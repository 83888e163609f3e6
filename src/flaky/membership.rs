//! Matches the tests found in the sources with units, and with the case names that frameworks report.

use std::collections::HashMap;
use std::path::Path;

use super::call_graph::FoundTest;
use super::lexer::Language;
use crate::domain::history::History;
use crate::domain::unit::UnitId;

/// The parts of a test's name that may appear in a reported case name.
pub struct Names {
    /// The classes between the top-level one and the method, such as `Empty$Again`.
    nested: String,
    method: String,
}

impl From<&FoundTest> for Names {
    fn from(test: &FoundTest) -> Self {
        let nested = test.class.split_once('$').map_or("", |(_, nested)| nested);
        Self { nested: nested.to_owned(), method: test.method.clone() }
    }
}

/// Maps each unit that has tests to the indices of those tests in `tests`.
pub fn by_unit(tests: &[FoundTest], history: &History) -> HashMap<UnitId, Vec<usize>> {
    let mut by_class: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut by_file: HashMap<&Path, Vec<usize>> = HashMap::new();
    for (index, test) in tests.iter().enumerate() {
        match test.language {
            Language::Rust => by_file.entry(&test.file).or_default().push(index),
            _ => by_class.entry(test.top_level()).or_default().push(index),
        }
    }
    let members = |unit: &UnitId, path: Option<&Path>| match path.and_then(|path| by_file.get(path)) {
        Some(_) if unit.as_str().contains("/doc:") => Vec::new(),
        Some(indices) => highest_scoring(indices, |index| module_match(unit.as_str(), &tests[index])),
        None => {
            let class = unit.as_str().rsplit('/').next().and_then(|name| name.split('@').next());
            let indices = class.and_then(|class| by_class.get(class)).map_or(&[][..], Vec::as_slice);
            // Two modules may have classes of the same name, so prefer the one in the unit's own file.
            highest_scoring(indices, |index| Some(Some(tests[index].file.as_path()) == path))
        }
    };
    let units = history.units.iter().map(|(unit, record)| (unit, members(unit, record.path.as_deref())));
    units.filter(|(_, indices)| !indices.is_empty()).map(|(unit, indices)| (unit.clone(), indices)).collect()
}

/// The tests among `indices` that best match a reported case name. The match is by whole words, since frameworks
/// add parameters and labels: `addLater(int)[2]` is `addLater`.
pub fn of_case(case: &str, indices: &[usize], names: &[Names]) -> Vec<usize> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let case_mentions = |name: &str| {
        let is_whole = |(at, _): (usize, &str)| {
            !case[..at].ends_with(is_in_word) && !case[at + name.len()..].starts_with(is_in_word)
        };
        !name.is_empty() && case.match_indices(name).any(is_whole)
    };
    highest_scoring(indices, |index| {
        let Names { nested, method } = &names[index];
        case_mentions(method).then(|| (method.len(), case_mentions(nested), nested.is_empty()))
    })
}

/// Scores how well a Rust test matches a unit: the length of the test's module path if the unit's name ends with
/// that path, and otherwise `None`. The path may include the test's own name, since macros such as `rstest` turn a
/// test into a module.
fn module_match(unit: &str, test: &FoundTest) -> Option<usize> {
    let ends_in = |path: &str| unit.strip_suffix(path).is_some_and(|rest| rest.ends_with(['/', ':']));
    let path_with_name = format!("{}::{}", test.class, test.method);
    let mut paths = [path_with_name.trim_start_matches(':'), &test.class].into_iter();
    paths.find(|path| path.is_empty() || ends_in(path)).map(str::len)
}

/// The indices that share the highest score. An index whose score is `None` is never returned.
fn highest_scoring<Score: Ord>(indices: &[usize], score_of: impl Fn(usize) -> Option<Score>) -> Vec<usize> {
    let highest = indices.iter().filter_map(|&index| score_of(index)).max();
    indices.iter().copied().filter(|&index| highest.is_some() && score_of(index) == highest).collect()
}
