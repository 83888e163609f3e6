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
            affected.len() >= units.div_ceil(MIN_SHARE).max(2)
                && (input.kind != InputKind::File || is_generated(&input.name))
        });
        let units = self.0.values().flatten().collect::<HashSet<_>>().len();
        (units > 0).then(|| Notice::KeepsChanging { inputs: self.0.into_keys().collect(), units })
    }
}
