//! Stores the state of the last build's input and output files, so that the next run can tell what has
//! changed.
//!
//! Files are compared by content, so an old record is never wrong: it only shows more changes.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cached_build::CachedBuild;
use crate::domain::unit::Fingerprint;
use crate::inputs::snapshot::{self, Change, Snapshot};
use crate::inputs::{self, environment};
use crate::platform::cache_file;
use crate::platform::own_paths::OwnPaths;

const FILE: &str = "last-build.json";

/// The files that a build reads and writes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Footprint {
    /// Maven itself, its settings, and what it has fetched from repositories.
    #[serde(skip)]
    pub set_up: Vec<PathBuf>,
    /// Folders of sources, or single files. Clutter, such as an editor's files, is left out.
    pub trees: Vec<PathBuf>,
    /// Folders in which every file counts, whatever its name.
    pub whole_trees: Vec<PathBuf>,
    /// `files` holds the paths that the build was seen to use, and `listed` the folders that it was seen to
    /// list.
    pub files: Vec<PathBuf>,
    pub listed: Vec<PathBuf>,
    pub build_folders: Vec<PathBuf>,
    /// The outputs that the tests use: the class folders.
    pub outputs: Vec<PathBuf>,
    /// When Maven would next check a remote repository for updates.
    pub expiry: Option<SystemTime>,
}

impl Footprint {
    /// Drops the trees that lie inside another tree, and those that the build generates.
    pub fn tidy(mut self) -> Self {
        for trees in [&mut self.trees, &mut self.whole_trees] {
            *trees = trees.iter().map(|tree| snapshot::without_parent_steps(tree)).collect();
            trees.retain(|tree| !self.build_folders.iter().any(|folder| tree.starts_with(folder)));
        }
        for paths in [&mut self.trees, &mut self.whole_trees, &mut self.outputs] {
            paths.sort();
            paths.dedup_by(|path, above| path.starts_with(above));
        }
        self
    }

    fn sources(&self, own_paths: &OwnPaths) -> Vec<PathBuf> {
        let mut sources = snapshot::paths_below_without_clutter(&self.trees, &self.build_folders, own_paths);
        sources.extend(snapshot::paths_below(&self.whole_trees, &self.build_folders, own_paths));
        sources.extend(
            self.listed
                .iter()
                .flat_map(|folder| snapshot::entries(folder, own_paths))
                .chain(self.files.clone()),
        );
        let is_built = |path: &PathBuf| self.outputs.iter().chain(&self.build_folders).any(|it| it == path);
        sources.retain(|path| !is_built(path));
        sources
    }

    fn outputs(&self, own_paths: &OwnPaths) -> Vec<PathBuf> {
        snapshot::paths_below(&self.outputs, &[], own_paths)
    }
}

/// Identifies a way of invoking Maven: the greentest binary, the folder, the environment and the arguments.
pub fn key(dir: &Path, words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Fingerprint {
    use std::os::unix::fs::MetadataExt;
    let executable = std::env::current_exe().and_then(fs::metadata);
    let built_at = executable.map_or([0; 2], |file| [file.mtime(), file.mtime_nsec()]);
    // Include the folder's inode: if the folder has been replaced by another of the same name, a resident
    // still has the old folder as its working folder.
    let inode = fs::metadata(dir).map_or(0, |folder| folder.ino());
    Fingerprint::of_ids([
        Fingerprint::of_all(built_at.map(i64::to_le_bytes)),
        Fingerprint::of_all([dir.as_os_str().as_encoded_bytes(), &inode.to_le_bytes()]),
        environment::inherited(),
        Fingerprint::of_all(words),
    ])
}

/// A build that went through all its steps.
#[derive(Serialize, Deserialize)]
pub struct Record<Notes> {
    key: Fingerprint,
    pub footprint: Footprint,
    pub set_up: Snapshot,
    pub sources: Snapshot,
    pub outputs: Snapshot,
    /// What else the builder needs in the next run.
    pub notes: Notes,
    /// `None` if this build, or a later one, did not succeed or cannot be replayed.
    #[serde(rename = "answer")]
    pub cached_build: Option<CachedBuild>,
}

/// How the files differ from the record's.
pub struct Changes {
    pub has_new_set_up: bool,
    pub sources: Vec<(PathBuf, Change)>,
    pub outputs: Vec<(PathBuf, Change)>,
}

/// The record of the last build, and the state of the files before the next build.
pub struct BuildSnapshot<Notes> {
    file: PathBuf,
    root: PathBuf,
    own_paths: OwnPaths,
    key: Fingerprint,
    /// When the files were examined, which is before the next build begins.
    pub opened: SystemTime,
    /// The last build, even if it had other arguments or another set-up. See also [`Self::last`].
    pub previous: Option<(Record<Notes>, Changes)>,
    set_up: Snapshot,
    pub sources: Snapshot,
    outputs: Snapshot,
}

impl<Notes: Serialize + DeserializeOwned> BuildSnapshot<Notes> {
    /// `guess` is what is known of the footprint without a build.
    pub fn open(
        checkout: &Path,
        root: &Path,
        own_paths: &OwnPaths,
        key: Fingerprint,
        guess: &Footprint,
    ) -> Self {
        let file = checkout.join(FILE);
        let record: Option<Record<Notes>> = cache_file::read(&file);
        let nothing = Snapshot::default();
        let (footprint, [set_up, sources, outputs]) = match &record {
            Some(record) => (&record.footprint, [&record.set_up, &record.sources, &record.outputs]),
            None => (guess, [&nothing; 3]),
        };
        let set_up = set_up.retake(set_up.paths().map(Path::to_owned).chain(guess.set_up.clone()));
        let (sources, outputs) =
            (sources.retake(footprint.sources(own_paths)), outputs.retake(footprint.outputs(own_paths)));
        let previous = record.map(|record| {
            let has_new_set_up = record.set_up.changes(&set_up).next().is_some();
            let [sources, outputs] = [(&record.sources, &sources), (&record.outputs, &outputs)]
                .map(|(then, now)| then.changes(now).map(|(path, how)| (path.to_owned(), how)).collect());
            (record, Changes { has_new_set_up, sources, outputs })
        });
        Self {
            file,
            root: root.to_owned(),
            own_paths: own_paths.clone(),
            key,
            opened: SystemTime::now(),
            previous,
            set_up,
            sources,
            outputs,
        }
    }

    /// The last build, if it was invoked and set up in the same way.
    pub fn last(&self) -> Option<&(Record<Notes>, Changes)> {
        self.previous.as_ref().filter(|(record, changes)| {
            record.key == self.key
                && !changes.has_new_set_up
                && record.footprint.expiry.is_none_or(|expiry| self.opened < expiry)
        })
    }

    /// The record of the last build, if nothing at all has changed since that build.
    pub fn unchanged(&self) -> Option<&Record<Notes>> {
        let (record, changes) = self.last()?;
        (changes.sources.is_empty() && changes.outputs.is_empty()).then_some(record)
    }

    /// A snapshot of these set-up files. A file that was written while the build ran is marked as changed,
    /// since the build may have read either version.
    pub fn set_up_now(&self, paths: impl IntoIterator<Item = PathBuf>) -> Snapshot {
        let mut now = self.set_up.retake(paths);
        // Mark only the files that were known before the build. Any other is a download, or at least is not
        // one of the project's files.
        let known: HashSet<&Path> = self.set_up.paths().collect();
        now.mark_changed(self.set_up.touched(&now).into_iter().filter(|path| known.contains(&**path)));
        now
    }

    /// Saves a build that went through all its steps. `modified_outputs` are outputs that something else has
    /// changed since the build wrote them.
    pub fn built(
        self,
        footprint: Footprint,
        notes: Notes,
        cached_build: Option<CachedBuild>,
        modified_outputs: Vec<PathBuf>,
    ) {
        let mut sources = self.sources.retake(footprint.sources(&self.own_paths));
        let mut touched = self.sources.touched(&sources);
        if !touched.is_empty() {
            // Mark each source that was written during the run as changed, since the build may have read
            // either version. The exception is a file that git ignores and the build does not use, such as a
            // log: the run itself is taken to have written it.
            let tracked: HashSet<PathBuf> =
                inputs::unignored(&self.root, &self.own_paths, |_| false).collect();
            let is_build_input = |path: &PathBuf| {
                footprint.files.contains(path)
                    || footprint.whole_trees.iter().any(|tree| path.starts_with(tree))
            };
            let is_source = |inside: &Path| inside.iter().any(|part| part == "src");
            touched.retain(|path| {
                !path.exists()
                    || tracked.contains(path)
                    || is_build_input(path)
                    || path.strip_prefix(&self.root).map_or(true, is_source)
            });
            sources.mark_changed(touched);
        }
        let mut outputs = self.outputs.retake(footprint.outputs(&self.own_paths));
        outputs.mark_changed(modified_outputs);
        let set_up = self.set_up_now(footprint.set_up.iter().cloned());
        cache_file::write(
            &self.file,
            &Record { key: self.key, footprint, set_up, sources, outputs, notes, cached_build },
        );
    }

    /// Drops the cached build after a failure, which may happen again even if no file changes.
    pub fn failed(self) {
        if let Some((record, _)) = self.previous {
            cache_file::write(&self.file, &Record { cached_build: None, ..record });
        }
    }
}

pub fn forget(checkout: &Path) {
    let _ = fs::remove_file(checkout.join(FILE));
}
