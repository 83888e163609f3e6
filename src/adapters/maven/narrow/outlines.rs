//! Keeps the [outline](Source::outline) of each source that an annotation processor or a plugin can see, as it
//! was at the last build.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::source::Source;
use crate::adapters::maven::build_snapshot::Changes;
use crate::adapters::maven::lifecycle::Lifecycle;
use crate::adapters::maven::observed::Observed;
use crate::domain::unit::Fingerprint;
use crate::inputs::changed_since;
use crate::inputs::snapshot::Snapshot;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outlines(BTreeMap<PathBuf, Fingerprint>);

impl Outlines {
    /// The outlines after a build that began at `began`. `earlier` has those of the build before it, and what had
    /// changed since.
    pub fn after_build(
        lifecycle: &Lifecycle,
        observed: &Observed,
        sources: &Snapshot,
        began: SystemTime,
        earlier: Option<(&Self, &Changes)>,
    ) -> Self {
        let mut known = earlier.map(|(outlines, _)| outlines.0.clone()).unwrap_or_default();
        for (path, _) in earlier.iter().flat_map(|(_, changes)| &changes.sources) {
            known.remove(path);
        }
        let seen: Vec<_> =
            lifecycle.compilations.iter().filter(|it| lifecycle.is_seen_by_processors(it)).collect();
        let outline = |path: &Path| {
            // If the source was edited while the build ran, the processors may have seen either version.
            let read = || Some(Source::read(path)?.outline()).filter(|_| !changed_since(path, began));
            Some((path.to_owned(), known.get(path).copied().or_else(read)?))
        };
        let is_seen = |path: &&Path| {
            observed.outline_readers.contains_key(*path)
                || seen.iter().any(|it| it.relative_source_path(path).is_some())
        };
        Self(sources.paths().filter(is_seen).filter_map(outline).collect())
    }

    /// Also true if the outline at the last build is not known.
    pub fn has_changed(&self, path: &Path) -> bool {
        Source::read(path).is_none_or(|source| self.0.get(path) != Some(&source.outline()))
    }
}
