//! The folder in which a checkout keeps what greentest has worked out from its sources and test binaries.

use std::fs;
use std::path::{Path, PathBuf};

use crate::domain::unit::Fingerprint;
use crate::platform::project;

pub struct Cache(PathBuf);

impl Cache {
    pub fn of(checkout: &Path) -> Self {
        Self(checkout.join("cargo"))
    }

    /// The file for what is known of the thing called `key`. `kind` says what sort of knowledge that is.
    pub(super) fn file(&self, kind: &str, key: &[u8]) -> PathBuf {
        let folder = self.0.join(kind);
        // Without the folder nothing is cached, which only costs time.
        let _ = project::create_private(&folder);
        folder.join(format!("{}.json", Fingerprint::of(key)))
    }

    pub(super) fn files(&self, kind: &str) -> impl Iterator<Item = PathBuf> + use<> {
        fs::read_dir(self.0.join(kind)).into_iter().flatten().flatten().map(|entry| entry.path())
    }

    pub fn forget(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
