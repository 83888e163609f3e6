//! `greentest watch`: runs the tests once, and again whenever a file is saved.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use super::detect;
use crate::cli::settings::Settings;
use crate::domain::exit::Exit;
use crate::domain::summary::Action;
use crate::inputs;
use crate::inputs::snapshot::{self, Snapshot};
use crate::platform::interrupt;
use crate::platform::own_paths::OwnPaths;
use crate::report::{self, Console};

/// A save or a checkout causes a burst of events. The burst is over once there has been no event for this long.
const DEBOUNCE: Duration = Duration::from_millis(100);

/// Extensions of source files. Tests may write files while they run, but rarely source files, so a change to a
/// source file is always treated as the user's edit.
const SOURCE_EXTENSIONS: [&str; 14] =
    ["java", "kt", "groovy", "scala", "rs", "py", "go", "js", "ts", "c", "cpp", "h", "rb", "sh"];

/// The settings are read anew for each run.
pub fn watch(settings: &dyn Fn() -> Result<Settings>, tool_args: &[OsString]) -> Result<Exit> {
    let first = settings()?;
    let (project, _) = detect::detect(&first, tool_args)?;
    let console = Console::new(first.general.json);
    interrupt::listen()?;
    let mut tree = WatchedTree::new(project.root, project.home, project.own_paths)?;
    super::test(Action::Run, &first, tool_args)?;
    let mut folders_written_before = HashSet::new();
    loop {
        // If files in one folder change during two runs in a row, assume that the runs wrote those files, and
        // start no further run for them. Source files are the exception.
        let written = tree.changes()?;
        let is_code = |path: &Path| {
            path.extension().is_some_and(|it| SOURCE_EXTENSIONS.iter().any(|known| it == *known))
        };
        let is_written_by_runs =
            |path: &Path| !is_code(path) && folders_written_before.contains(&path.with_file_name(""));
        let mut saved = written.iter().find(|path| !is_written_by_runs(path)).cloned();
        folders_written_before = written.iter().map(|path| path.with_file_name("")).collect();
        if saved.is_none() && interrupt::signal().is_none() {
            console.line(format_args!("\nWatching {}. Ctrl-C ends it.", tree.root.display()));
        }
        while saved.is_none() && tree.wait_for_events() {
            saved = tree.changes()?.into_iter().next();
        }
        let (Some(saved), None) = (saved, interrupt::signal()) else {
            return Ok(interrupt::signal().map_or(Exit::FAILURE, Exit::signalled));
        };
        console
            .line(format_args!("\n{} changed.", saved.strip_prefix(&tree.root).unwrap_or(&saved).display()));
        // On an error, print it and keep watching: the settings file or a pom may be only half edited.
        let settings = settings().inspect(|settings| tree.own_paths.extend(detect::output_files(settings)));
        if let Err(error) = settings.and_then(|settings| super::test(Action::Run, &settings, tool_args)) {
            report::print_error(&error);
        }
    }
}

/// Watches the project's files. An event only triggers a check; the files' content decides whether anything
/// changed.
struct WatchedTree {
    root: PathBuf,
    home: PathBuf,
    own_paths: OwnPaths,
    files: Snapshot,
    watcher: RecommendedWatcher,
    events: Receiver<()>,
}

impl WatchedTree {
    fn new(root: PathBuf, home: PathBuf, own_paths: OwnPaths) -> Result<Self> {
        let (sender, events) = mpsc::sync_channel(1);
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            // Ignore reads, which greentest's own checks cause.
            if !event.is_ok_and(|event| matches!(event.kind, EventKind::Access(_))) {
                let _ = sender.try_send(());
            }
        });
        let watcher = watcher.context("cannot watch files; on Linux, raise fs.inotify.max_user_instances")?;
        let mut tree = Self { root, home, own_paths, files: Snapshot::default(), watcher, events };
        tree.changes()?;
        Ok(tree)
    }

    /// The files that have changed since the last call.
    fn changes(&mut self) -> Result<Vec<PathBuf>> {
        let home = self.home.clone();
        let is_build_output = |path: &Path| {
            (path.ends_with("target") && path.with_file_name("pom.xml").is_file())
                || path.ends_with("__pycache__")
                || path.join("CACHEDIR.TAG").exists()
        };
        let skip = move |path: &Path| {
            path == home || path.file_name().is_some_and(snapshot::is_clutter) || is_build_output(path)
        };
        let (folders, files): (Vec<PathBuf>, Vec<PathBuf>) =
            inputs::unignored(&self.root, &self.own_paths, skip).partition(|path| path.is_dir());
        // Linux needs a watch for each folder, so only the folders listed above are watched, which leaves out
        // build output. On macOS each watch is costly, so one recursive watch is used.
        let (folders, mode) = if cfg!(target_os = "macos") {
            (vec![self.root.clone()], RecursiveMode::Recursive)
        } else {
            (folders, RecursiveMode::NonRecursive)
        };
        for folder in folders {
            let watched = self.watcher.watch(&folder, mode);
            watched.or_else(|error| if folder.exists() { Err(error) } else { Ok(()) }).with_context(
                || format!("cannot watch {}; on Linux, raise fs.inotify.max_user_watches", folder.display()),
            )?;
        }
        let now = self.files.retake(files.into_iter().chain([self.root.join(".env")]));
        let changes = self.files.changes(&now).map(|(path, _)| path.to_owned()).collect();
        self.files = now;
        Ok(changes)
    }

    /// Waits for a burst of events to end. Returns false after Ctrl-C.
    fn wait_for_events(&self) -> bool {
        let mut has_events = false;
        while interrupt::signal().is_none() {
            match self.events.recv_timeout(if has_events { DEBOUNCE } else { 2 * DEBOUNCE }) {
                Ok(()) => has_events = true,
                Err(_) if has_events => return true,
                Err(_) => {}
            }
        }
        false
    }
}
