//! Fingerprints of files' contents, each worked out once for as long as the file is not touched.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use super::files::{self, COARSEST_CLOCK, Stamp, stamp};
use crate::domain::unit::Fingerprint;
use crate::platform::cache_file;

/// A smaller file is read again about as fast as it is looked up.
const SMALLEST_KEPT: u64 = 64 * 1024;

#[derive(Clone, Default)]
pub struct Digests(Rc<RefCell<Known>>);

#[derive(Default)]
struct Known {
    files: HashMap<PathBuf, (Stamp, Fingerprint)>,
    /// Where those of large files are kept between runs, and when this run read them from there.
    cache: Option<(PathBuf, SystemTime)>,
    has_news: bool,
}

impl Digests {
    /// Remembers large files from one run to the next: doctests read the whole compiler.
    pub fn kept_in(checkout: &Path) -> Self {
        let file = checkout.join("digests.json");
        let files = cache_file::read(&file).unwrap_or_default();
        Self(Rc::new(RefCell::new(Known { files, cache: Some((file, SystemTime::now())), has_news: false })))
    }

    /// A file's content and permissions; or, for any other path, what is there.
    pub fn content(&self, path: &Path) -> Fingerprint {
        // Opening a FIFO would wait for ever.
        let Some(metadata) = fs::metadata(path).ok().filter(Metadata::is_file) else {
            return files::presence(path);
        };
        let (stamp, mut known) = (stamp(&metadata), self.0.borrow_mut());
        if let Some(&(_, state)) = known.files.get(path).filter(|(then, _)| *then == stamp) {
            return state;
        }
        let mut hasher = blake3::Hasher::new();
        hasher.update(&files::permissions(&metadata).to_le_bytes());
        match File::open(path).and_then(|file| hasher.update_reader(file)) {
            Ok(hasher) => {
                let state = hasher.finalize().into();
                known.files.insert(path.to_owned(), (stamp, state));
                known.has_news |= metadata.len() >= SMALLEST_KEPT;
                state
            }
            Err(error) => files::failure(&error),
        }
    }
}

impl Drop for Known {
    fn drop(&mut self) {
        let Some((file, opened)) = self.cache.as_ref().filter(|_| self.has_news) else { return };
        self.files.retain(|path, &mut (then @ (_, length, changed), _)| {
            length >= SMALLEST_KEPT
                && changed + COARSEST_CLOCK < *opened
                && path.to_str().is_some()
                && fs::metadata(path).is_ok_and(|now| stamp(&now) == then)
        });
        cache_file::write(file, &self.files);
    }
}
