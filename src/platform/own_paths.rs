//! The paths that greentest itself writes, which may lie inside the user's project: a `GREENTEST_HOME` that CI
//! caches, and the files of `--junit`, `--events` and `--shard-plan`.
//!
//! Every walk that looks for inputs leaves these paths out. Otherwise each run would seem to have changed the
//! project.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default)]
pub struct OwnPaths(Vec<PathBuf>);

impl OwnPaths {
    /// The paths need not exist yet.
    pub fn extend(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            if !self.0.contains(&path) {
                self.0.push(path);
            }
        }
    }

    /// Returns a function that tells whether a path is one of greentest's own. Make a new matcher for each walk:
    /// this method resolves symbolic links, and so knows only the paths that exist at this moment.
    pub fn matcher(&self) -> impl Fn(&Path) -> bool + Send + Sync + use<> {
        let resolved: Vec<PathBuf> = self.0.iter().flat_map(|path| path.canonicalize()).collect();
        move |path| resolved.iter().any(|own| own.as_os_str() == path.as_os_str())
    }
}
