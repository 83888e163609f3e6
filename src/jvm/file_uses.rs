//! Which of the files that a test JVM touches are inputs. What a test only writes, or made itself, is not.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Jars;
use super::uses::Node;
use crate::domain::input::{Input, InputKind};
use crate::inputs::InputState;
use crate::inputs::trace::harmless;

#[derive(Default)]
pub struct FileUses {
    /// Where this execution of Surefire keeps its own files.
    surefire_folders: Vec<PathBuf>,
    /// Leftovers lie in these two.
    build: PathBuf,
    temporary: PathBuf,
    /// The temporary folder as the JVM was told it, if that is through a link, as on macOS.
    temporary_link: Option<PathBuf>,
    root: PathBuf,
    /// Paths whose content this JVM has decided, each with the scopes that did.
    made: HashMap<PathBuf, Vec<Node>>,
    appended: HashSet<PathBuf>,
    /// Whether each input's path was there when it was first used.
    found: HashMap<Input, (PathBuf, bool)>,
}

pub enum FileUse {
    Input(Input),
    /// It counts for whatever those who made it used.
    MadeBy(Vec<Node>),
    Nothing,
}

/// Stands for a file in the build folder that tests read and then write. It is either theirs from an earlier run,
/// or the build has made it from the module's files.
pub fn leftover() -> Input {
    InputKind::Product.of("a leftover")
}

impl FileUses {
    pub fn new(root: &Path, build: &Path, surefire_folders: Vec<PathBuf>) -> Self {
        Self { surefire_folders, build: build.to_owned(), root: root.to_owned(), ..Self::default() }
    }

    pub fn set_temporary(&mut self, folder: &Path) {
        self.temporary = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        self.temporary_link = (folder.is_absolute() && self.temporary != folder).then(|| folder.to_owned());
    }

    /// One spelling for a temporary file, whether or not the test has resolved the link.
    fn resolved(&self, path: &Path) -> PathBuf {
        let inside = self.temporary_link.as_ref().and_then(|link| path.strip_prefix(link).ok());
        inside.map_or_else(|| path.to_owned(), |inside| self.temporary.iter().chain(inside).collect())
    }

    pub fn makes(&mut self, path: &Path, makers: Vec<Node>) {
        self.made.insert(self.resolved(path), makers);
    }

    pub fn appends(&mut self, path: &Path) {
        self.appended.insert(self.resolved(path));
    }

    /// A project may itself lie in the temporary folder.
    fn is_scratch(&self, path: &Path) -> bool {
        let is_in = |folder: &PathBuf| {
            path.starts_with(folder) && !(path.starts_with(&self.root) && self.root.starts_with(folder))
        };
        [&self.build, &self.temporary].into_iter().any(is_in)
    }

    pub fn uses(&mut self, kind: InputKind, path: &Path, exists: bool, input_state: &InputState) -> FileUse {
        let path = &*self.resolved(path);
        let is_ignored = Jars::is_agent(path)
            || harmless::path(path)
            || self.surefire_folders.iter().any(|folder| path.starts_with(folder));
        // What other programs have left there is chance too.
        let is_chance = kind == InputKind::Listing && path == self.temporary && !path.starts_with(&self.root);
        if is_ignored || is_chance {
            return FileUse::Nothing;
        }
        // A path with `..` in it may lead out of a folder that the test has made.
        let mut above = path.ancestors().take_while(|above| !above.ends_with(".."));
        if let Some(made) = above.find(|above| self.made.contains_key(*above)) {
            return if kind == InputKind::Presence {
                FileUse::Nothing
            } else {
                FileUse::MadeBy(self.made[made].clone())
            };
        }
        let input = input_state.path(kind, path);
        self.found.entry(input.clone()).or_insert_with(|| (path.to_owned(), exists));
        FileUse::Input(input)
    }

    /// What an input comes to, now that the JVM has ended.
    pub fn settle(&self, input: &Input) -> Option<Input> {
        let Some((path, existed)) = self.found.get(input) else { return Some(input.clone()) };
        // Looking before writing is no use of a log, a folder or a leftover. But a test that writes
        // its expected result only if that is missing will read it next time.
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
