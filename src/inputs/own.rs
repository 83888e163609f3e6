//! The paths in a project that greentest itself writes: a home that CI caches, and a run's reports.
//!
//! No test's input is looked for there. Otherwise each run would seem to have changed the project.

use std::path::{Path, PathBuf};
use std::sync::RwLock;

static PATHS: RwLock<Vec<PathBuf>> = RwLock::new(Vec::new());

/// The path must exist.
pub fn claim(path: &Path) {
    if let (Ok(path), Ok(mut paths)) = (path.canonicalize(), PATHS.write())
        && !paths.contains(&path)
    {
        paths.push(path);
    }
}

pub(super) fn is_ours(path: &Path) -> bool {
    PATHS.read().is_ok_and(|paths| paths.iter().any(|ours| ours.as_os_str() == path.as_os_str()))
}
