//! Which of the tests in the sources a unit runs, and which of them a reported case is.

use std::collections::HashMap;
use std::path::Path;

use super::lexer::Language;
use super::reach::Found;
use crate::domain::history::History;
use crate::domain::unit::UnitId;

/// What a framework may call a test.
pub struct Names {
    /// The classes between the top-level one and the method, as `Empty$Again`.
    nested: String,
    method: String,
}

impl From<&Found> for Names {
    fn from(test: &Found) -> Self {
        let nested = test.class.split_once('$').map_or("", |(_, nested)| nested);
        Self { nested: nested.to_owned(), method: test.method.clone() }
    }
}

/// For each unit that has any, the places of its tests in `tests`.
pub fn by_unit(tests: &[Found], history: &History) -> HashMap<UnitId, Vec<usize>> {
    let mut by_class: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut by_file: HashMap<&Path, Vec<usize>> = HashMap::new();
    for (place, test) in tests.iter().enumerate() {
        match test.language {
            Language::Rust => by_file.entry(&test.file).or_default().push(place),
            _ => by_class.entry(test.top_level()).or_default().push(place),
        }
    }
    let members = |unit: &UnitId, path: Option<&Path>| match path.and_then(|path| by_file.get(path)) {
        Some(_) if unit.as_str().contains("/doc:") => Vec::new(),
        Some(places) => best(places, |place| module_match(unit.as_str(), &tests[place])),
        None => {
            let class = unit.as_str().rsplit('/').next().and_then(|name| name.split('@').next());
            let places = class.and_then(|class| by_class.get(class)).map_or(&[][..], Vec::as_slice);
            // Two modules may each have a class of one name.
            best(places, |place| Some(Some(tests[place].file.as_path()) == path))
        }
    };
    let units = history.units.iter().map(|(unit, record)| (unit, members(unit, record.path.as_deref())));
    units.filter(|(_, places)| !places.is_empty()).map(|(unit, places)| (unit.clone(), places)).collect()
}

/// The tests among `places` that a case may be, by its name. Frameworks add parameters and labels to that.
pub fn of_case(case: &str, places: &[usize], names: &[Names]) -> Vec<usize> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let holds = |name: &str| {
        let is_whole = |(at, _): (usize, &str)| {
            !case[..at].ends_with(is_in_word) && !case[at + name.len()..].starts_with(is_in_word)
        };
        !name.is_empty() && case.match_indices(name).any(is_whole)
    };
    best(places, |place| {
        let Names { nested, method } = &names[place];
        holds(method).then(|| (method.len(), holds(nested), nested.is_empty()))
    })
}

/// How much of the end of a unit's name is a test's path within its file. Macros such as `rstest` make
/// a module of a test.
fn module_match(unit: &str, test: &Found) -> Option<usize> {
    let ends_in = |path: &str| unit.strip_suffix(path).is_some_and(|rest| rest.ends_with(['/', ':']));
    let own = format!("{}::{}", test.class, test.method);
    let mut paths = [own.trim_start_matches(':'), &test.class].into_iter();
    paths.find(|path| path.is_empty() || ends_in(path)).map(str::len)
}

/// Those with the highest merit, of those that have any.
fn best<Merit: Ord>(places: &[usize], merit: impl Fn(usize) -> Option<Merit>) -> Vec<usize> {
    let highest = places.iter().filter_map(|&place| merit(place)).max();
    places.iter().copied().filter(|&place| highest.is_some() && merit(place) == highest).collect()
}
