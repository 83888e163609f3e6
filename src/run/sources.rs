//! Reads units' sources, and keeps of each only what ordering and profiles need.

use std::fs;
use std::path::{Path, PathBuf};

use crate::model::terms::{Terms, Vocabulary};
use crate::unit::{Fingerprint, UnitId};

#[derive(Default)]
pub struct Source {
    /// Relative to the project's root.
    pub path: Option<PathBuf>,
    pub fingerprint: Fingerprint,
    pub terms: Terms,
}

pub struct Sources {
    root: PathBuf,
    vocabulary: Vocabulary,
}

impl Sources {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), vocabulary: Vocabulary::default() }
    }

    /// A unit with no file has its name for a text.
    pub(super) fn read(&mut self, unit: &UnitId, path: Option<&Path>) -> Source {
        let bytes =
            path.and_then(|path| fs::read(self.root.join(path)).ok()).unwrap_or_else(|| unit.as_str().into());
        Source {
            path: path.map(|path| path.strip_prefix(&self.root).unwrap_or(path).to_owned()),
            fingerprint: Fingerprint::of(&bytes),
            terms: self.vocabulary.count(&String::from_utf8_lossy(&bytes)),
        }
    }
}
