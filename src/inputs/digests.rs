//! Caches the fingerprints of files' contents. A file is read again only if its [`Stamp`] has changed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use super::files::{self, COARSEST_CLOCK, Stamp, stamp};
use crate::domain::unit::Fingerprint;
use crate::platform::cache_file;

/// Smaller files are not cached between runs, since reading one takes about as long as looking it up.
const MIN_CACHED_BYTES: u64 = 64 * 1024;

/// A cache of file fingerprints. Clones share one cache.
#[derive(Clone, Default)]
pub struct Digests(Rc<RefCell<DigestCache>>);

#[derive(Default)]
struct DigestCache {
    files: HashMap<PathBuf, (Stamp, Fingerprint)>,
    /// The file that keeps the fingerprints of large files between runs, and the time when this run read it.
    cache: Option<(PathBuf, SystemTime)>,
    needs_saving: bool,
}

impl Digests {
    /// A cache that is saved in the checkout's folder when it is dropped. Saving it matters for doctests, whose
    /// inputs include the whole compiler.
    pub fn cached_in(checkout: &Path) -> Self {
        let file = checkout.join("digests.json");
        let files = cache_file::read(&file).unwrap_or_default();
        Self(Rc::new(RefCell::new(DigestCache {
            files,
            cache: Some((file, SystemTime::now())),
            needs_saving: false,
        })))
    }

    /// The fingerprint of a file's content and permissions. If the path is not a regular file, the fingerprint
    /// only says what is there, such as a folder or nothing.
    pub fn content(&self, path: &Path) -> Fingerprint {
        // Open only regular files, since opening a FIFO would wait for ever.
        let Some(metadata) = fs::metadata(path).ok().filter(Metadata::is_file) else {
            return files::presence(path);
        };
        let (stamp, mut known) = (stamp(&metadata), self.0.borrow_mut());
        if let Some(&(_, state)) = known.files.get(path).filter(|(cached_stamp, _)| *cached_stamp == stamp) {
            return state;
        }
        let mut hasher = blake3::Hasher::new();
        hasher.update(&files::permissions(&metadata).to_le_bytes());
        match File::open(path).and_then(|file| hasher.update_reader(file)) {
            Ok(hasher) => {
                let state = hasher.finalize().into();
                known.files.insert(path.to_owned(), (stamp, state));
                known.needs_saving |= metadata.len() >= MIN_CACHED_BYTES;
                state
            }
            Err(error) => files::failure(&error),
        }
    }
}

impl Drop for DigestCache {
    fn drop(&mut self) {
        let Some((file, loaded_at)) = self.cache.as_ref().filter(|_| self.needs_saving) else { return };
        self.files.retain(|path, &mut (cached_stamp @ (_, length, changed), _)| {
            length >= MIN_CACHED_BYTES
                && changed + COARSEST_CLOCK < *loaded_at
                && path.to_str().is_some()
                && fs::metadata(path).is_ok_and(|now| stamp(&now) == cached_stamp)
        });
        cache_file::write(file, &self.files);
    }
}
