//! Deletes stale class files before a whole build, so that it produces the same classes as a clean build.
//!
//! The compiler plugin goes by modification times. So it misses an edited source that kept its time, accepts
//! classes that an IDE compiled, and in some releases does not recompile the users of a changed signature.
//! Nor does it notice most changes to its own configuration.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::class_files::{files_in, is_class, is_class_of};
use super::lifecycle::{Compilation, Lifecycle};
use super::processors::Processors;
use crate::adapters::maven::build_snapshot::Changes;
use crate::inputs::snapshot::{self, Snapshot};
use crate::inputs::{changed_since, last_change};
use crate::platform::own_paths::OwnPaths;

/// A module's class folders, as the build left them for its tests.
pub struct Outputs {
    folders: Vec<PathBuf>,
    files: Vec<PathBuf>,
    ready: SystemTime,
}

impl Outputs {
    pub fn now(folders: Vec<PathBuf>, own_paths: &OwnPaths) -> Self {
        Self { ready: SystemTime::now(), files: snapshot::paths_below(&folders, &[], own_paths), folders }
    }

    /// The classes and copied resources that an IDE or a test has changed since the build. Other files that
    /// tests write in the class folders are not the build's outputs, and are ignored.
    pub fn modified(&self, sources: &Snapshot) -> impl Iterator<Item = PathBuf> {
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

/// The compilations whose classes may differ from those of a clean build.
pub fn find<'a>(lifecycle: &'a Lifecycle, changes: &Changes) -> Vec<&'a Compilation> {
    let is_source =
        |path: &Path| lifecycle.compilations.iter().any(|it| it.relative_source_path(path).is_some());
    // An annotation processor may read any file, as Lombok reads `lombok.config`.
    let has_other_change = changes.sources.iter().any(|(path, _)| !is_source(path));
    lifecycle.with_dependants(|compilation| {
        let is_own_class = |path: &Path| path.starts_with(&compilation.output) && is_class(path);
        changes.has_new_set_up
            || changes.sources.iter().any(|(path, _)| compilation.relative_source_path(path).is_some())
            || changes.outputs.iter().any(|(path, _)| is_own_class(path))
            || (has_other_change && compilation.processors != Processors::None)
    })
}

/// Deletes the classes of the stale compilations. `sources` is the snapshot of the source files from the last
/// build.
pub fn delete_classes(lifecycle: &Lifecycle, changes: &Changes, sources: &Snapshot) {
    // Delete nothing if the build has an unknown step. That step may be a bytecode weaver, which could see
    // that no source has changed and leave the recompiled classes unwoven.
    if lifecycle.unknown_steps().next().is_some() {
        return;
    }
    for compilation in find(lifecycle, changes) {
        for class in
            classes(compilation, sources.paths().chain(changes.sources.iter().map(|(path, _)| &**path)))
        {
            // If the file cannot be deleted, the build is no worse than without greentest.
            let _ = fs::remove_file(class);
        }
    }
}

/// Whether the build that started at `began` has written all the classes of these `sources`.
pub fn were_all_compiled(compilation: &Compilation, sources: &Snapshot, began: SystemTime) -> bool {
    classes(compilation, sources.paths()).iter().all(|class| changed_since(class, began))
}

/// The compilation's class files that come from one of the `sources`. Any other class file may have come from
/// something other than the compiler.
fn classes<'a>(compilation: &Compilation, sources: impl Iterator<Item = &'a Path>) -> Vec<PathBuf> {
    let sources: HashSet<&Path> = sources.filter_map(|it| compilation.relative_source_path(it)).collect();
    let files = files_in(&compilation.output).into_iter();
    let classes = files.filter(|file| is_class_of(&sources, file, &compilation.output));
    classes.map(|class| compilation.output.join(class)).collect()
}
