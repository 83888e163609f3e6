//! Decides which of the files that a test JVM touches are inputs. A file that tests only write, or that they
//! created earlier in the same JVM, is not an input.

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use super::Jars;
use super::uses::Node;
use crate::domain::input::{Input, InputKind};
use crate::inputs::InputState;
use crate::inputs::trace::harmless;

#[derive(Default)]
pub struct FileUses {
    /// The paths whose use is not recorded: the folders in which this execution of Surefire keeps its own files, and
    /// the jars that count by their entries.
    exempt: Vec<PathBuf>,
    /// The module's build folder. Files from earlier runs are expected there and in the temporary folder.
    build: PathBuf,
    temporary: PathBuf,
    /// The temporary folder as the JVM names it, if that path goes through a symbolic link, as on macOS.
    temporary_link: Option<PathBuf>,
    root: PathBuf,
    /// The paths that this JVM has created, overwritten or deleted, each with the units that did so.
    made: HashMap<PathBuf, Vec<Node>>,
    appended: HashSet<PathBuf>,
    /// For each input: its path, and whether the path existed when it was first used.
    found: HashMap<Input, (PathBuf, bool)>,
}

pub enum FileUse {
    Input(Input),
    /// These units wrote the file, so the reader depends on all that they used.
    MadeBy(Vec<Node>),
    Nothing,
}

/// A placeholder for a file in the build folder that tests read and then write. An earlier test run may have
/// left the file, or the build may have made it from the module's data files and pom. So `Inputs::with_shared`
/// records those files as the inputs instead.
pub fn leftover() -> Input {
    InputKind::Product.of("a leftover")
}

impl FileUses {
    pub fn new(root: &Path, build: &Path, exempt: Vec<PathBuf>) -> Self {
        Self { exempt, build: build.to_owned(), root: root.to_owned(), ..Self::default() }
    }

    pub fn set_temporary(&mut self, folder: &Path) {
        self.temporary = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        self.temporary_link = (folder.is_absolute() && self.temporary != folder).then(|| folder.to_owned());
    }

    /// Replaces `temporary_link` at the start of `path` with the real folder. A temporary file then has the same
    /// path whether or not the test has resolved the link.
    fn resolved(&self, path: &Path) -> PathBuf {
        let inside = self.temporary_link.as_ref().and_then(|link| path.strip_prefix(link).ok());
        inside.map_or_else(|| path.to_owned(), |inside| self.temporary.iter().chain(inside).collect())
    }

    /// Rewrites `made/../file` as `file`, for each folder that tests have made. If that folder is a symbolic link,
    /// the agent also reports the path that it really leads to.
    fn without_steps_out_of_made_folders(&self, path: &Path) -> PathBuf {
        let mut plain = PathBuf::new();
        for component in path.components() {
            if component == Component::ParentDir && self.made_above(&plain).is_some() {
                plain.pop();
            } else {
                plain.push(component);
            }
        }
        plain
    }

    /// The writers of a path, or of a folder above it, if tests have made that. Stops at a `..`, which may lead out
    /// of such a folder.
    fn made_above(&self, path: &Path) -> Option<&Vec<Node>> {
        path.ancestors().take_while(|above| !above.ends_with("..")).find_map(|above| self.made.get(above))
    }

    pub fn record_write(&mut self, path: &Path, writers: Vec<Node>) {
        self.made.insert(self.resolved(path), writers);
    }

    pub fn appends(&mut self, path: &Path) {
        self.appended.insert(self.resolved(path));
    }

    /// Whether a path is in the build folder or the temporary folder. A project's own files do not count,
    /// even if the whole project lies in the temporary folder.
    fn is_scratch(&self, path: &Path) -> bool {
        let is_in = |folder: &PathBuf| {
            path.starts_with(folder) && !(path.starts_with(&self.root) && self.root.starts_with(folder))
        };
        [&self.build, &self.temporary].into_iter().any(is_in)
    }

    pub fn record_use(
        &mut self,
        kind: InputKind,
        path: &Path,
        exists: bool,
        input_state: &InputState,
    ) -> FileUse {
        let path = &*self.without_steps_out_of_made_folders(&self.resolved(path));
        let is_ignored = Jars::is_agent(path)
            || harmless::path(path)
            || self.exempt.iter().any(|exempt| path.starts_with(exempt));
        // A listing of the temporary folder shows other programs' files, which differ in every run.
        let is_shared_listing =
            kind == InputKind::Listing && path == self.temporary && !path.starts_with(&self.root);
        if is_ignored || is_shared_listing {
            return FileUse::Nothing;
        }
        if let Some(writers) = self.made_above(path) {
            return if kind == InputKind::Presence {
                FileUse::Nothing
            } else {
                FileUse::MadeBy(writers.clone())
            };
        }
        let input = input_state.path(kind, path);
        self.found.entry(input.clone()).or_insert_with(|| (path.to_owned(), exists));
        FileUse::Input(input)
    }

    /// What to record for an input once the JVM has ended, when all writes are known. `None` if those writes show
    /// that it is not an input.
    pub fn final_input(&self, input: &Input) -> Option<Input> {
        let Some((path, existed)) = self.found.get(input) else { return Some(input.clone()) };
        // Checking that a log, a folder or a scratch file exists before writing it does not make it an input. Any
        // other file that is checked remains an input: a test that writes its expected result only if the file is
        // missing will read the file next time.
        let is_output = self.appended.contains(path)
            || (self.made.contains_key(path) && (path.is_dir() || self.is_scratch(path)));
        let is_written = |file: &PathBuf| {
            file == path || (input.kind == InputKind::Listing && file.parent() == Some(path))
        };
        match input.kind {
            InputKind::Presence if is_output => None,
            _ if path.starts_with(&self.build) && self.made.keys().chain(&self.appended).any(is_written) => {
                Some(leftover())
            }
            _ if path.exists() == *existed => Some(input.clone()),
            _ => Some(InputKind::Doubt.of(format!("{input} came or went while the tests ran"))),
        }
    }
}
