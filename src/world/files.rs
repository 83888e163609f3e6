//! The states of files and folders.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use ignore::WalkBuilder;

use super::own::is_ours;
use crate::unit::Fingerprint;

/// The files that this run has hashed, so that the modules of a build read a jar once.
#[derive(Clone, Default)]
pub struct Digests(Rc<RefCell<HashMap<PathBuf, (Stamp, Fingerprint)>>>);

/// A file's inode, length and last change.
pub type Stamp = (u64, u64, SystemTime);

pub fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.ino(), metadata.len(), last_change(metadata))
}

impl Digests {
    pub fn content(&self, path: &Path) -> Fingerprint {
        // Opening a FIFO would wait for ever.
        let Some(metadata) = fs::metadata(path).ok().filter(Metadata::is_file) else { return presence(path) };
        let stamp = stamp(&metadata);
        if let Some(&(_, known)) = self.0.borrow().get(path).filter(|(known, _)| *known == stamp) {
            return known;
        }
        let mut hasher = blake3::Hasher::new();
        hasher.update(&[u8::from(is_executable(&metadata))]);
        let state = match File::open(path).and_then(|file| hasher.update_reader(file)) {
            Ok(hasher) => hasher.finalize().into(),
            Err(error) => failure(&error),
        };
        self.0.borrow_mut().insert(path.to_owned(), (stamp, state));
        state
    }
}

pub fn presence(path: &Path) -> Fingerprint {
    match fs::metadata(path) {
        Ok(file) if file.is_file() => {
            Fingerprint::of(format!("{} {}", file.len(), is_executable(&file)).as_bytes())
        }
        Ok(other) => Fingerprint::of(if other.is_dir() { b"folder" } else { b"device" }),
        Err(error) => failure(&error),
    }
}

pub fn listing(path: &Path) -> Fingerprint {
    let names = fs::read_dir(path).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().into_encoded_bytes())).collect::<io::Result<Vec<_>>>()
    });
    names.map_or_else(
        |error| failure(&error),
        |mut names| {
            names.sort();
            Fingerprint::of_all(names)
        },
    )
}

fn failure(error: &io::Error) -> Fingerprint {
    Fingerprint::of(format!("{:?}", error.kind()).as_bytes())
}

fn is_executable(metadata: &Metadata) -> bool {
    metadata.permissions().mode() & 0o100 != 0
}

/// The inode's time, which no program can set back.
pub fn last_change(metadata: &Metadata) -> SystemTime {
    let [seconds, nanoseconds] = [metadata.ctime(), metadata.ctime_nsec()].map(i64::unsigned_abs);
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds) + Duration::from_nanos(nanoseconds)
}

/// Whether a file, or a link to it, has been touched. A missing one has not.
pub fn changed_since(path: &Path, time: SystemTime) -> bool {
    [fs::metadata(path), fs::symlink_metadata(path)].iter().flatten().any(|found| last_change(found) > time)
}

/// The files under a folder that git would not ignore, and any `.env`, which tests read all the same.
/// Folders for which `skip` holds are not entered.
pub fn unignored(folder: &Path, skip: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Vec<PathBuf> {
    unignored_entries(folder, skip).filter(|path| path.is_file()).chain([folder.join(".env")]).collect()
}

/// The folders too.
pub fn unignored_entries(
    folder: &Path,
    skip: impl Fn(&Path) -> bool + Send + Sync + 'static,
) -> impl Iterator<Item = PathBuf> {
    let mut walk = WalkBuilder::new(folder);
    // Only the project's own rules count: a home folder that is a repository often ignores everything.
    walk.standard_filters(false).git_ignore(true).require_git(false).follow_links(true);
    walk.filter_entry(move |entry| {
        entry.file_name() != ".git" && !is_ours(entry.path()) && !skip(entry.path())
    });
    walk.build().flatten().map(ignore::DirEntry::into_path)
}
