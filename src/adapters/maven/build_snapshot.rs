//! What the last build was made from and what it made, kept from one run to the next.
//!
//! It goes by content, so it is never wrong, however old: it can only have drifted.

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
    /// The tool, its settings and what it has fetched.
    #[serde(skip)]
    pub set_up: Vec<PathBuf>,
    /// Folders of sources, or single files. Clutter, such as an editor's files, is left out.
    pub trees: Vec<PathBuf>,
    /// Folders in which every file counts, whatever its name.
    pub whole_trees: Vec<PathBuf>,
    /// Paths that the build was seen to use, and folders that it was seen to list.
    pub files: Vec<PathBuf>,
    pub listed: Vec<PathBuf>,
    pub build_folders: Vec<PathBuf>,
    /// What of the build's work the tests use.
    pub outputs: Vec<PathBuf>,
    /// When the tool would look for news by itself.
    pub expiry: Option<SystemTime>,
}

impl Footprint {
    /// Drops the trees that another covers, and those that the build generates.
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
        let mut sources = snapshot::below(&self.trees, &self.build_folders, own_paths);
        sources.extend(snapshot::all_below(&self.whole_trees, &self.build_folders, own_paths));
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
        snapshot::all_below(&self.outputs, &[], own_paths)
    }
}

/// Tells one way of invoking a tool from another: greentest, the folder, the environment and these words.
pub fn key(dir: &Path, words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Fingerprint {
    use std::os::unix::fs::MetadataExt;
    let ourselves = std::env::current_exe().and_then(fs::metadata).and_then(|file| file.modified()).ok();
    // A resident would be left in the old folder, if a new one has taken its name.
    let place = format!("{ourselves:?} {} {:?}", dir.display(), fs::metadata(dir).map(|it| it.ino()).ok());
    Fingerprint::of_ids([
        Fingerprint::of(place.as_bytes()),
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
    /// What the adapter wants to know of it later.
    pub notes: Notes,
    /// There is none if the build, or a later one, did not succeed.
    pub answer: Option<CachedBuild>,
}

/// How the files differ from the record's.
pub struct Drift {
    pub has_new_set_up: bool,
    pub sources: Vec<(PathBuf, Change)>,
    pub outputs: Vec<(PathBuf, Change)>,
}

/// The last build, and the files as they are before the next.
pub struct BuildSnapshot<Notes> {
    file: PathBuf,
    root: PathBuf,
    own_paths: OwnPaths,
    key: Fingerprint,
    /// Before the next build began.
    pub opened: SystemTime,
    /// However it was invoked and set up.
    pub previous: Option<(Record<Notes>, Drift)>,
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
            (record, Drift { has_new_set_up, sources, outputs })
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
    pub fn last(&self) -> Option<&(Record<Notes>, Drift)> {
        self.previous.as_ref().filter(|(record, drift)| {
            record.key == self.key
                && !drift.has_new_set_up
                && record.footprint.expiry.is_none_or(|expiry| self.opened < expiry)
        })
    }

    /// The record, if nothing at all has changed since.
    pub fn unchanged(&self) -> Option<&Record<Notes>> {
        let (record, drift) = self.last()?;
        (drift.sources.is_empty() && drift.outputs.is_empty()).then_some(record)
    }

    /// These files now; those that were written while the build ran are in doubt.
    pub fn set_up_now(&self, paths: impl IntoIterator<Item = PathBuf>) -> Snapshot {
        let mut now = self.set_up.retake(paths);
        // The rest are downloads, or were not known beforehand and so are not the project's.
        let known: HashSet<&Path> = self.set_up.paths().collect();
        now.doubt(self.set_up.touched(&now).into_iter().filter(|path| known.contains(&**path)));
        now
    }

    /// Notes a build that went through all its steps. `spoilt` are outputs that something else has changed since.
    pub fn built(
        self,
        footprint: Footprint,
        notes: Notes,
        answer: Option<CachedBuild>,
        spoilt: Vec<PathBuf>,
    ) {
        let mut sources = self.sources.retake(footprint.sources(&self.own_paths));
        let mut touched = self.sources.touched(&sources);
        if !touched.is_empty() {
            // What git ignores and the run wrote, such as a log, is taken to be the run's own, unless the build takes it.
            let tracked: HashSet<PathBuf> =
                inputs::unignored(&self.root, &self.own_paths, |_| false).collect();
            let is_taken = |path: &PathBuf| {
                footprint.files.contains(path)
                    || footprint.whole_trees.iter().any(|tree| path.starts_with(tree))
            };
            let is_source = |inside: &Path| inside.iter().any(|part| part == "src");
            touched.retain(|path| {
                !path.exists()
                    || tracked.contains(path)
                    || is_taken(path)
                    || path.strip_prefix(&self.root).map_or(true, is_source)
            });
            sources.doubt(touched);
        }
        let mut outputs = self.outputs.retake(footprint.outputs(&self.own_paths));
        outputs.doubt(spoilt);
        let set_up = self.set_up_now(footprint.set_up.iter().cloned());
        cache_file::write(
            &self.file,
            &Record { key: self.key, footprint, set_up, sources, outputs, notes, answer },
        );
    }

    /// Notes a build that broke off. Whatever broke it may do so again with the same files.
    pub fn failed(self) {
        if let Some((record, _)) = self.previous {
            cache_file::write(&self.file, &Record { answer: None, ..record });
        }
    }
}

pub fn forget(checkout: &Path) {
    let _ = fs::remove_file(checkout.join(FILE));
}
