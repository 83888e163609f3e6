//! Fingerprints what is at a path, other than a file's content, and tells when a file last changed.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ignore::WalkBuilder;

use super::walk;
use crate::domain::unit::Fingerprint;
use crate::platform::own_paths::OwnPaths;

/// The resolution of the coarsest file system's timestamps. If a file was read within this time of its last
/// change, it may have changed again since and kept the same timestamp.
pub(super) const COARSEST_CLOCK: Duration = Duration::from_secs(2);

/// A file's inode, length and [`last_change`]. While the stamp is the same, the content is taken to be the same.
pub type Stamp = (u64, u64, SystemTime);

pub fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.ino(), metadata.len(), last_change(metadata))
}

/// The fingerprint of what is at a path: a file of some length and permissions, a folder, a device, or an error.
pub fn presence(path: &Path) -> Fingerprint {
    match fs::metadata(path) {
        Ok(file) if file.is_file() => {
            Fingerprint::of(format!("{} {}", file.len(), permissions(&file)).as_bytes())
        }
        Ok(other) => Fingerprint::of(if other.is_dir() { b"folder" } else { b"device" }),
        Err(error) => failure(&error),
    }
}

/// The fingerprint of the names in a folder, and of which of them are folders.
pub fn listing(path: &Path) -> Fingerprint {
    let names = || -> io::Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            if !is_tool_cache(entry.file_name().as_ref()) {
                let is_folder = entry.file_type()?.is_dir();
                names.push([entry.file_name().as_encoded_bytes(), &[u8::from(is_folder)]].concat());
            }
        }
        names.sort();
        Ok(names)
    };
    names().map_or_else(|error| failure(&error), Fingerprint::of_all)
}

/// The fingerprint of a symbolic link's target, and of the path that it finally resolves to. All paths that are not
/// links have the same state.
pub fn link(path: &Path) -> Fingerprint {
    let Ok(target) = fs::read_link(path) else { return Fingerprint::default() };
    // Of the resolved path, count only the part after the prefix that it shares with the link's own path, so that
    // checkouts in different places agree.
    let resolved = path.canonicalize().unwrap_or_default();
    let common_components = resolved.iter().zip(path).take_while(|(a, b)| a == b).count();
    let parts = [target.as_os_str()].into_iter().chain(resolved.iter().skip(common_components));
    Fingerprint::of_all(parts.map(std::ffi::OsStr::as_encoded_bytes))
}

/// Whether this is one of the cache folders of Python and pytest, which are not inputs. Python checks each cached
/// module against its source, so the source is recorded as the input. pytest's cache only notes which tests pytest
/// has seen.
pub fn is_tool_cache(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == "__pycache__" || name == ".pytest_cache")
}

pub(super) fn failure(error: &io::Error) -> Fingerprint {
    Fingerprint::of(error.kind().to_string().as_bytes())
}

pub(super) fn permissions(metadata: &Metadata) -> u32 {
    metadata.permissions().mode() & 0o7777
}

/// The file's ctime. Unlike the modification time, no program can set it back.
pub fn last_change(metadata: &Metadata) -> SystemTime {
    let [seconds, nanoseconds] = [metadata.ctime(), metadata.ctime_nsec()].map(i64::unsigned_abs);
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds) + Duration::from_nanos(nanoseconds)
}

/// Whether the file at a path, or the symbolic link there, has changed after `time`. False if the path is missing.
pub fn changed_since(path: &Path, time: SystemTime) -> bool {
    [fs::metadata(path), fs::symlink_metadata(path)].iter().flatten().any(|found| last_change(found) > time)
}

/// The files and folders under a folder that git would not ignore. Folders for which `skip` holds are not entered.
pub fn unignored(
    folder: &Path,
    own_paths: &OwnPaths,
    skip: impl Fn(&Path) -> bool + Send + Sync + 'static,
) -> impl Iterator<Item = PathBuf> {
    let is_ours = own_paths.matcher();
    let mut builder = WalkBuilder::new(folder);
    // Apply only the project's own ignore files, and not those in the folders above it: a home folder that is a
    // git repository often ignores everything.
    builder.standard_filters(false).git_ignore(true).require_git(false);
    let paths =
        walk::paths(builder, move |it| it.file_name() != ".git" && !is_ours(it.path()) && !skip(it.path()));
    paths.into_iter()
}
