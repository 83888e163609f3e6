//! Tells which class files come from which source.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::inputs::snapshot;
use crate::jvm::class_file::ClassFacts;
use crate::platform::own_paths::OwnPaths;

pub fn is_java(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "java")
}

pub fn is_class(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "class")
}

/// The files at any depth in `folder`, relative to it.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = snapshot::paths_below(&[folder.to_owned()], &[], &OwnPaths::default());
    let files = paths.iter().filter(|path| path.is_file());
    files.filter_map(|file| Some(file.strip_prefix(folder).ok()?.to_owned())).collect()
}

/// For each of the `sources`, the class files in `folder` that say they are from it. The sources are relative to
/// their source roots, and the classes to `folder`.
///
/// A source has none if the pom excludes it, if its package does not match its folder, or if javac is told to omit
/// source names.
pub fn classes_of(sources: &BTreeSet<PathBuf>, folder: &Path) -> BTreeMap<PathBuf, BTreeSet<PathBuf>> {
    let mut classes: BTreeMap<_, _> = sources.iter().map(|it| (it.clone(), BTreeSet::new())).collect();
    for package in sources.iter().map(|source| source.with_file_name("")).collect::<BTreeSet<_>>() {
        for entry in fs::read_dir(folder.join(&package)).into_iter().flatten().flatten() {
            let class = package.join(entry.file_name());
            if let Some(known) = stated_source(&class, folder).and_then(|it| classes.get_mut(&it)) {
                known.insert(class);
            }
        }
    }
    classes
}

/// Whether a file in `folder` is a class of one of the `sources`, going by its name or else by what it says.
pub fn is_class_of(sources: &HashSet<&Path>, file: &Path, folder: &Path) -> bool {
    let top_level = file.file_stem().and_then(|stem| stem.to_str()?.split('$').next()).unwrap_or_default();
    is_class(file)
        && (sources.contains(&*file.with_file_name(format!("{top_level}.java")))
            || stated_source(file, folder).is_some_and(|source| sources.contains(&*source)))
}

fn stated_source(class: &Path, folder: &Path) -> Option<PathBuf> {
    let facts = is_class(class).then(|| ClassFacts::read(&folder.join(class)))??;
    Some(class.with_file_name(facts.source_file?))
}
