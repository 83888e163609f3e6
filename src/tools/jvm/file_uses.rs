//! Which of the files that a test JVM touches are inputs. What a test only writes, or made itself, is not.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Jars;
use super::uses::Node;
use crate::input::{Input, Kind};
use crate::world::World;

#[derive(Default)]
pub struct FileUses {
    /// The JDK's home, which counts as a whole, and the kernel's files, which are clocks and chance.
    ignored: Vec<PathBuf>,
    /// Leftovers lie in these two.
    build: PathBuf,
    temporary: PathBuf,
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
    Kind::Product.of("a leftover")
}

impl FileUses {
    pub fn new(root: &Path, build: &Path) -> Self {
        let ignored = ["/dev", "/proc", "/sys"].map(PathBuf::from).into();
        Self { ignored, build: build.to_owned(), root: root.to_owned(), ..Self::default() }
    }

    pub fn jdk(&mut self, home: &Path, temporary: &Path) {
        self.ignored.push(home.to_owned());
        temporary.clone_into(&mut self.temporary);
    }

    pub fn makes(&mut self, path: &Path, makers: Vec<Node>) {
        self.made.insert(path.to_owned(), makers);
    }

    pub fn appends(&mut self, path: &Path) {
        self.appended.insert(path.to_owned());
    }

    /// A project may itself lie in the temporary folder.
    fn is_scratch(&self, path: &Path) -> bool {
        let is_in = |folder: &PathBuf| {
            path.starts_with(folder) && !(path.starts_with(&self.root) && self.root.starts_with(folder))
        };
        [&self.build, &self.temporary].into_iter().any(is_in)
    }

    pub fn uses(&mut self, kind: Kind, path: &Path, exists: bool, world: &World) -> FileUse {
        let is_surefires = |part: &Path| {
            part.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"surefire"))
        };
        let is_ignored = Jars::is_agent(path)
            || (self.ignored.iter().any(|folder| path.starts_with(folder)) && !path.starts_with(&self.root));
        // What other programs have left there is chance too.
        let is_chance = kind == Kind::Listing && path == self.temporary && !path.starts_with(&self.root);
        if is_ignored || is_chance || (self.is_scratch(path) && path.ancestors().take(2).any(is_surefires)) {
            return FileUse::Nothing;
        }
        if let Some(made) = path.ancestors().find(|above| self.made.contains_key(*above)) {
            return if kind == Kind::Presence {
                FileUse::Nothing
            } else {
                FileUse::MadeBy(self.made[made].clone())
            };
        }
        let input = world.path(kind, path);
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
        let is_written =
            |file: &PathBuf| file == path || (input.kind == Kind::Listing && file.parent() == Some(path));
        match input.kind {
            Kind::Presence if is_output => None,
            _ if path.starts_with(&self.build) && self.made.keys().chain(&self.appended).any(is_written) => {
                Some(leftover())
            }
            _ if path.exists() == *existed => Some(input.clone()),
            _ => Some(Kind::Doubt.of(format!("{input} came or went while the tests ran"))),
        }
    }
}
