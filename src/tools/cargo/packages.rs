//! The workspace's packages, and which depend on which.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// What `cargo metadata --no-deps` prints.
#[derive(Deserialize)]
pub struct Packages {
    #[serde(rename = "packages")]
    all: Vec<Package>,
    workspace_root: PathBuf,
    pub target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    path: Option<PathBuf>,
}

impl Package {
    fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }
}

impl Packages {
    /// Each member's folder.
    pub fn members(&self) -> impl Iterator<Item = &Path> {
        self.all.iter().map(Package::folder)
    }

    pub fn manifests(&self) -> impl Iterator<Item = PathBuf> {
        let own = ["Cargo.toml", "Cargo.lock"].map(|name| self.workspace_root.join(name));
        self.all.iter().map(|package| package.manifest_path.clone()).chain(own)
    }

    /// The folder of the member that a file lies in. A package at the root may share its files with all.
    pub fn owner_of(&self, file: &Path) -> Option<&Path> {
        let around =
            self.members().filter(|folder| file.starts_with(folder) && *folder != self.workspace_root);
        around.max_by_key(|folder| folder.as_os_str().len())
    }

    /// The folders of a member and of all the members that it needs, by path or through `[patch]`.
    pub fn with_dependencies<'a>(&'a self, folder: &'a Path) -> BTreeSet<&'a Path> {
        let (mut found, mut waiting) = (BTreeSet::new(), vec![folder]);
        while let Some(folder) = waiting.pop() {
            let package = self.all.iter().find(|package| package.folder() == folder);
            for dependency in
                package.filter(|_| !found.contains(folder)).iter().flat_map(|it| &it.dependencies)
            {
                let is_meant = |other: &&Package| other.name == dependency.name;
                waiting.extend(
                    dependency.path.as_deref().or(self.all.iter().find(is_meant).map(Package::folder)),
                );
            }
            found.insert(folder);
        }
        found
    }
}
