//! Where a project is, and where greentest keeps its data for the project. By default that is outside the project's
//! tree.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{env, thread};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

use crate::domain::unit::Fingerprint;
use crate::platform::interrupt;
use crate::platform::own_paths::OwnPaths;

/// The folder in greentest's home that has a subfolder for each checkout.
pub const CHECKOUTS: &str = "checkouts";

pub struct Project {
    /// Where the tool is started.
    pub dir: PathBuf,
    /// The top of the build, which is `dir` or above it.
    pub root: PathBuf,
    /// All of greentest's stored data.
    pub home: PathBuf,
    /// The database of this project's passes, profiles and history, which its git worktrees share.
    pub store: PathBuf,
    /// greentest's folder for this checkout alone, with its lock, build log and caches.
    pub checkout: PathBuf,
    /// The paths that a search for inputs leaves out: `home`, and the files that the run writes.
    pub own_paths: OwnPaths,
}

impl Project {
    /// `tool` is part of the project's identity, since one folder can hold both a Maven and a Cargo project.
    /// `output_files` are the files that the user has asked the run to write.
    pub fn new(dir: PathBuf, root: PathBuf, tool: &str, output_files: Vec<PathBuf>) -> Self {
        let home = home();
        let mut own_paths = OwnPaths::default();
        own_paths.extend(output_files.into_iter().chain([home.clone()]));
        let folder = |kind: &str, path: &Path| {
            home.join(kind).join(Fingerprint::of(path.join(tool).as_os_str().as_bytes()).to_string())
        };
        let store =
            folder("projects", &in_main_worktree(&root).unwrap_or_else(|| root.clone())).join("store.sqlite");
        Self { store, checkout: folder(CHECKOUTS, &root), dir, root, home, own_paths }
    }

    pub fn log(&self) -> PathBuf {
        self.checkout.join("build.log")
    }
}

/// Locks a checkout's folder. If another greentest holds the lock, calls `waiting` once and waits. The lock lasts
/// until the returned file is dropped. Returns `None` after Ctrl-C.
pub fn lock(checkout: &Path, waiting: impl FnOnce()) -> Result<Option<File>> {
    create_private(checkout)?;
    let path = checkout.join("lock");
    let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    let mut waiting = Some(waiting);
    while interrupt::signal().is_none() {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) => waiting.take().map_or((), |say| say()),
            Err(TryLockError::Error(error)) => {
                return Err(error).with_context(|| format!("cannot lock {}", path.display()));
            }
        }
        thread::sleep(std::time::Duration::from_millis(100));
    }
    Ok(None)
}

/// The folder for all of greentest's data: `GREENTEST_HOME`, or else `greentest` in the user's folder for state.
pub fn home() -> PathBuf {
    let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    // Read `XDG_STATE_HOME` here, since the `etcetera` crate would ignore it on macOS, and on any system if it
    // holds a relative path.
    let state = || variable("XDG_STATE_HOME").unwrap_or_else(default_state_folder);
    let home = variable("GREENTEST_HOME").unwrap_or_else(|| state().join("greentest"));
    std::path::absolute(&home).unwrap_or(home)
}

/// `~/.local/state` on Linux. macOS has no folder for state, so there it is `~/Library/Application Support`.
fn default_state_folder() -> PathBuf {
    match etcetera::base_strategy::choose_native_strategy() {
        Ok(folders) => folders.state_dir().unwrap_or_else(|| folders.data_dir()),
        // The user has no home folder, as can happen in a container.
        Err(_) => "/.local/state".into(),
    }
}

/// Creates a folder and its missing parents, so that only the user can enter them.
pub fn create_private(folder: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| {
        format!("cannot create {}; set GREENTEST_HOME to a folder that you can write", folder.display())
    })
}

/// The top of the git checkout that `folder` is in, and the checkout's git directory. This does not run git.
fn repository(folder: &Path) -> Option<(&Path, PathBuf)> {
    let top = folder.ancestors().find(|folder| folder.join(".git").exists())?;
    let link = fs::read_to_string(top.join(".git")).ok();
    Some((
        top,
        top.join(link.as_ref().and_then(|link| link.strip_prefix("gitdir:")).map_or(".git", str::trim)),
    ))
}

/// The top of the git checkout that `folder` is in, or else `folder`.
pub fn repository_top(folder: &Path) -> &Path {
    repository(folder).map_or(folder, |(top, _)| top)
}

/// Git's reflog of `HEAD`, which grows with each commit and checkout.
pub fn git_log(folder: &Path) -> Option<PathBuf> {
    Some(repository(folder)?.1.join("logs/HEAD"))
}

/// If `root` is in a linked git worktree, the path of the same folder in the main worktree.
fn in_main_worktree(root: &Path) -> Option<PathBuf> {
    let (top, git_dir) = repository(root)?;
    let common =
        git_dir.join(fs::read_to_string(git_dir.join("commondir")).ok()?.trim()).canonicalize().ok()?;
    let main = if common.ends_with(".git") { common.parent()? } else { &common };
    Some(main.iter().chain(root.strip_prefix(top).ok()?).collect())
}
