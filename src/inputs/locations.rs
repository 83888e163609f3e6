//! Names paths by the role of their folder, so that a pass holds on a machine where that folder is elsewhere. A jar
//! in Maven's local repository, for example, is named `<local repository>/org/acme/tax.jar` on every machine.

use std::cmp::Reverse;
use std::env;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::platform::project;

const PROJECT: &str = "<project>";
const CHECKOUT: &str = "<checkout>";
const HOME: &str = "~";

/// Folders with their labels, the longest path first. A label may have a second entry, with links resolved.
#[derive(Clone, Serialize, Deserialize)]
pub struct Locations {
    root: PathBuf,
    folders: Vec<(String, PathBuf)>,
}

impl Locations {
    /// The project's `root`, its git checkout, the user's home, and the homes of Cargo and rustup.
    pub fn new(root: &Path) -> Self {
        let mut locations = Self { root: root.to_owned(), folders: Vec::new() };
        locations.add(PROJECT, root);
        locations.add(CHECKOUT, project::repository_top(root));
        let home = env::var_os("HOME").map(PathBuf::from);
        for (label, variable, default) in
            [("<Cargo's home>", "CARGO_HOME", ".cargo"), ("<rustup's home>", "RUSTUP_HOME", ".rustup")]
        {
            let folder =
                env::var_os(variable).map(PathBuf::from).or(home.as_ref().map(|it| it.join(default)));
            locations.add(label, &folder.unwrap_or_default());
        }
        locations.add(HOME, &home.unwrap_or_default());
        locations
    }

    /// If two labels have the same folder, the one that was added first names it, unless that is the user's home.
    pub fn add(&mut self, label: &str, folder: &Path) {
        let given: PathBuf = folder.components().collect();
        let resolved = folder.canonicalize().ok().filter(|resolved| *resolved != given);
        let spellings = [given].into_iter().chain(resolved);
        let usable = spellings.filter(|it| it.is_absolute() && it.parent().is_some());
        self.folders.extend(usable.map(|folder| (label.to_owned(), folder)));
        self.folders.sort_by_key(|(label, folder)| (Reverse(folder.as_os_str().len()), label == HOME));
    }

    /// The text with a label in place of each folder's path.
    pub fn portable(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (label, folder) in &self.folders {
            if let Some(folder) = folder.to_str().filter(|folder| text.contains(folder)) {
                text = text.replace(folder, label);
            }
        }
        text
    }

    /// A path's name. In the checkout it is relative to the project's root, so that in another worktree it means
    /// that worktree's file. In another labelled folder it starts with the label. Otherwise it is the path itself.
    pub fn name(&self, path: &Path) -> PathBuf {
        let labelled = self.folders.iter().find_map(|(label, it)| Some((label, path.strip_prefix(it).ok()?)));
        match labelled {
            None => path.components().collect(),
            Some((label, _)) if label == PROJECT || label == CHECKOUT => self.relative_name(path),
            Some((label, inside)) => Path::new(label).components().chain(inside.components()).collect(),
        }
    }

    fn relative_name(&self, path: &Path) -> PathBuf {
        let relative = self.root.ancestors().enumerate().find_map(|(levels, above)| {
            Some(PathBuf::from("../".repeat(levels)).join(path.strip_prefix(above).ok()?))
        });
        let name: PathBuf = relative.as_deref().unwrap_or(path).components().collect();
        // A folder of the project may have a label's name, as `~` has after a slip in a script.
        if self.folders.iter().any(|(label, _)| name.starts_with(label)) {
            Path::new(".").join(name)
        } else {
            name
        }
    }

    /// The inverse of [`name`](Self::name).
    pub fn path(&self, name: &str) -> PathBuf {
        let (first, rest) = name.split_once('/').unwrap_or((name, ""));
        match self.folders.iter().find(|(label, _)| label == first) {
            Some((_, folder)) => folder.iter().chain(Path::new(rest)).collect(),
            None => self.root.join(name),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Whether a path belongs to the project's checkout, and not to another labelled folder that lies in it.
    pub fn is_in_checkout(&self, path: &Path) -> bool {
        let innermost = self.folders.iter().find(|(_, folder)| path.starts_with(folder));
        innermost.is_some_and(|(label, _)| label == PROJECT || label == CHECKOUT)
    }

    /// Whether a path is the project's root or another labelled folder that exists, or lies above one.
    pub fn is_above_a_folder(&self, path: &Path) -> bool {
        self.root.starts_with(path) || self.folders.iter().any(|(_, it)| it.starts_with(path) && it.is_dir())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_means_the_same_file_wherever_its_folder_is() {
        let locations = |root: &str, repository: &str| {
            let mut locations = Locations::new(root.as_ref());
            locations.add("<jars>", repository.as_ref());
            locations
        };
        let (here, there) = (locations("/a/shop", "/a/shop/.m2"), locations("/b", "/var/m2/"));
        for (path, name, moved) in [
            ("/a/shop/pom.xml", "pom.xml", "/b/pom.xml"),
            ("/a/shop/.m2/tax.jar", "<jars>/tax.jar", "/var/m2/tax.jar"),
            ("/a/shop/<jars>/tax.jar", "./<jars>/tax.jar", "/b/<jars>/tax.jar"),
            ("/a/shopping", "/a/shopping", "/a/shopping"),
        ] {
            assert_eq!(here.name(path.as_ref()).as_os_str(), name);
            assert_eq!(there.path(name), Path::new(moved));
        }
        assert_eq!(here.portable("-Da=/a/shop/.m2/x:/a/shop"), there.portable("-Da=/var/m2/x:/b"));
    }
}
