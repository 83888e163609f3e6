//! All that a clean build's result depends on: files, links and variables.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::process::Command;
use std::time::{Duration, SystemTime};

use crate::edit::{Edit, FAILING};
use crate::support::{Run, Sandbox};

/// Paths start at the project's root, and may leave it.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tree {
    pub files: BTreeMap<String, String>,
    links: BTreeMap<String, String>,
    pub variables: BTreeMap<&'static str, String>,
    /// Files whose edits the plain command would miss if their times were set back.
    pub timed: BTreeSet<String>,
    /// Whenever a key's file is edited, the value's file is touched.
    pub touches: BTreeMap<&'static str, &'static str>,
}

/// Before any file of the project was written.
pub fn long_ago() -> SystemTime {
    SystemTime::now() - Duration::from_hours(24)
}

pub fn set_time(project: &Sandbox, path: &str, time: SystemTime) {
    File::open(project.root().join(path)).unwrap().set_modified(time).unwrap();
}

impl Tree {
    #[expect(clippy::needless_pass_by_value, reason = "most texts are numbers or temporaries")]
    pub fn file(&mut self, path: &str, text: impl ToString) {
        self.files.insert(path.to_owned(), text.to_string());
    }

    pub fn link(&mut self, path: &str, target: String) {
        self.links.insert(path.to_owned(), target);
    }

    /// A folder for each value of a number, for links to point at. An edit then changes nothing but a link.
    pub fn link_targets(&mut self, folder: &str) {
        for value in 1..=FAILING {
            self.file(&format!("{folder}/{value}/number"), value);
        }
    }

    /// Writes only what differs, as an editor or git does.
    pub fn write(&self, before: &Self, project: &Sandbox, edit: Option<Edit>) {
        let root = project.root();
        for (path, text) in self.files.iter().filter(|(path, text)| before.files.get(*path) != Some(text)) {
            let time = match edit {
                Some(Edit::SameTime(_)) => Some(fs::metadata(root.join(path)).unwrap().modified().unwrap()),
                Some(Edit::EarlierTime(_)) => Some(long_ago()),
                _ => None,
            };
            project.write(path, text);
            if let Some(time) = time {
                set_time(project, path, time);
            }
            if let Some(other) = self.touches.get(path.as_str()).filter(|it| before.files.contains_key(**it))
            {
                set_time(project, other, SystemTime::now());
            }
        }
        for path in before.files.keys().filter(|path| !self.files.contains_key(*path)) {
            fs::remove_file(root.join(path)).unwrap();
        }
        for (path, target) in self.links.iter().filter(|(path, to)| before.links.get(*path) != Some(to)) {
            if before.links.contains_key(path) {
                fs::remove_file(root.join(path)).unwrap();
            }
            symlink(target, root.join(path)).unwrap();
        }
    }

    pub fn run(&self, mut command: Command) -> Run {
        command.envs(&self.variables).output().unwrap().into()
    }
}
