//! Makes a whole build compile what it has to.
//!
//! The compiler plugin goes by the files' times. It passes over a source that kept its time, takes an IDE's
//! classes for its own, and in some releases leaves the users of a changed signature as they were.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::lifecycle::{Compilation, Lifecycle};
use crate::tools::memory::Drift;
use crate::world::last_change;
use crate::world::snapshot::{self, Snapshot};

/// A module's class folders, as the build left them for its tests.
pub struct Outputs {
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
    ready: SystemTime,
}

impl Outputs {
    pub fn now(folders: Vec<PathBuf>) -> Self {
        Self { ready: SystemTime::now(), files: snapshot::below(&folders, &[]), folders }
    }

    /// The classes and copied resources that an IDE or a test has changed since. What tests merely keep there
    /// is no work of the build's.
    pub fn spoilt(&self, sources: &Snapshot) -> impl Iterator<Item = PathBuf> {
        let is_copy = |file: &Path| {
            let inside = self.folders.iter().find_map(|folder| file.strip_prefix(folder).ok());
            inside.is_some_and(|inside| sources.paths().any(|source| source.ends_with(inside)))
        };
        let has_changed = |file: &&PathBuf| {
            fs::metadata(file).map_or(true, |now| now.is_file() && last_change(&now) > self.ready)
        };
        self.files.iter().filter(has_changed).filter(move |file| is_class(file) || is_copy(file)).cloned()
    }
}

/// Deletes the classes of each compilation that has drifted, and of all that depend on one. `sources` are
/// the last build's.
pub fn delete_classes(lifecycle: &Lifecycle, drift: &Drift, sources: &Snapshot) {
    // A weaver might find no source changed, and leave the new classes unwoven.
    if lifecycle.stranger.is_some() {
        return;
    }
    let mut stale: HashSet<&PathBuf> = HashSet::new();
    for compilation in &lifecycle.compilations {
        let is_its_class = |path: &Path| path.starts_with(&compilation.output) && is_class(path);
        if drift.sources.iter().any(|(path, _)| compilation.inside(path).is_some())
            || drift.outputs.iter().any(|(path, _)| is_its_class(path))
            || compilation.class_path.iter().any(|entry| stale.contains(entry))
        {
            stale.insert(&compilation.output);
            delete(compilation, sources.paths().chain(drift.sources.iter().map(|(path, _)| &**path)));
        }
    }
}

fn is_class(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "class")
}

/// Only classes that are named after one of the `sources`, since others may have been put there in another way.
fn delete<'a>(compilation: &Compilation, sources: impl Iterator<Item = &'a Path>) {
    let stems: HashSet<PathBuf> = sources
        .filter_map(|source| compilation.inside(source))
        .map(|it| compilation.output.join(it.with_extension("")))
        .collect();
    for class in
        snapshot::below(std::slice::from_ref(&compilation.output), &[]).iter().filter(|path| is_class(path))
    {
        let top_level =
            class.file_stem().and_then(|stem| stem.to_str()?.split('$').next()).unwrap_or_default();
        if stems.contains(&class.with_file_name(top_level)) {
            // If it stays, the build is as it would be without us.
            let _ = fs::remove_file(class);
        }
    }
}
