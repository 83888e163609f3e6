//! Finds the inputs that keep making many units run, such as a variable that holds a build's number, so that the
//! user can vouch for them.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;

use crate::domain::input::{Input, InputKind};
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::inputs::{self, Locations};
use crate::platform::own_paths::OwnPaths;

/// An input is named if it keeps affecting at least one in this many of a module's units.
const MIN_SHARE: usize = 5;

/// This many properties whose names start with the same word are named by one pattern.
const MIN_FOR_PATTERN: usize = 3;

/// For each input, the units for which it has changed twice in a row.
#[derive(Default)]
pub struct RepeatedChanges(BTreeMap<Input, HashSet<UnitId>>);

impl RepeatedChanges {
    pub fn add(&mut self, unit: &UnitId, inputs: Vec<Input>) {
        for input in inputs.into_iter().filter(|input| input.ignoring_key().is_some()) {
            self.0.entry(input).or_default().insert(unit.clone());
        }
    }

    /// `units` is the number of units in the module.
    pub fn advice(mut self, units: usize, locations: &Locations, own_paths: &OwnPaths) -> Option<Notice> {
        let source_names = LazyCell::new(|| -> HashSet<OsString> {
            let sources = inputs::unignored(locations.root(), own_paths, |_| false);
            sources.filter_map(|path| Some(path.file_name()?.to_owned())).collect()
        });
        // A file that someone keeps editing must go on counting, and so must a copy of it, a class or a library.
        let is_generated = |name: &str| {
            let path = locations.path(name);
            locations.is_in_checkout(&path)
                && path
                    .extension()
                    .is_none_or(|it| !["class", "jar", "rlib", "so"].iter().any(|code| it == *code))
                && path.file_name().is_some_and(|name| !source_names.contains(name))
        };
        self.0.retain(|input, affected| {
            affected.len() >= units.div_ceil(MIN_SHARE).max(2).min(units)
                && (input.kind != InputKind::File || is_generated(&input.name))
        });
        let units = self.0.values().flatten().collect::<HashSet<_>>().len();
        (units > 0).then(|| Notice::KeepsChanging {
            inputs: with_patterns(&self.0.into_keys().collect::<Vec<_>>()),
            units,
        })
    }
}

/// Puts a pattern such as `git.*` in place of each family of properties. A plugin sets such a family as a whole, and
/// its other members change too, only less often. Also, an export keeps only a few bits of each value, so some changes
/// go unseen. A list of names would need correcting again and again, and each correction runs every unit.
fn with_patterns(sorted: &[Input]) -> Vec<Input> {
    let family = |input: &Input| {
        input.name.split_once('.').filter(|_| input.kind == InputKind::Property).map(|it| it.0.to_owned())
    };
    let named = |members: &[Input]| match members {
        [first, .., last] if members.len() >= MIN_FOR_PATTERN => {
            let words = first.name.split_inclusive('.').zip(last.name.split_inclusive('.'));
            let prefix: String = words.take_while(|(a, b)| a == b).map(|(word, _)| word).collect();
            vec![InputKind::Property.of(prefix + "*")]
        }
        _ => members.to_vec(),
    };
    sorted.chunk_by(|a, b| family(a).is_some() && family(a) == family(b)).flat_map(named).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_of_properties_is_named_by_its_longest_common_prefix() {
        let names = [
            "app.id",
            "app.time",
            "ci.job.id",
            "ci.job.name",
            "ci.job.url",
            "git.build.time",
            "git.id",
            "git.tag",
        ];
        let advised = |kind: InputKind| with_patterns(&names.map(|name| kind.of(name)));
        let expected = ["app.id", "app.time", "ci.job.*", "git.*"];
        assert_eq!(advised(InputKind::Property), expected.map(|name| InputKind::Property.of(name)));
        assert_eq!(advised(InputKind::File).len(), names.len());
    }
}
