//! The classes in the class folders of a module and of the modules that it depends on.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::WalkBuilder;

use super::compiled::CompiledClass;
use super::scan;
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::CodeIndex;

/// Classes are named with slashes, such as `com/acme/Cart`, and each is read when it is first asked for.
#[derive(Default)]
pub struct ClassPath {
    /// Each class folder, with the fingerprint of its path relative to the project's root.
    folders: Vec<(PathBuf, Fingerprint)>,
    /// Each class, with the index of the first folder that contains it. A class loader would load the class from
    /// that folder.
    classes: HashMap<Arc<str>, (usize, OnceCell<Box<CompiledClass>>)>,
    sorted: Vec<Arc<str>>,
    /// The files in the folders that are not classes.
    pub resources: Vec<PathBuf>,
}

impl ClassPath {
    pub fn new(root: &Path, folders: Vec<PathBuf>) -> Self {
        let (mut classes, mut resources) = (HashMap::new(), Vec::new());
        for (index, folder) in folders.iter().enumerate() {
            let entries =
                WalkBuilder::new(folder).standard_filters(false).follow_links(true).build().flatten();
            for entry in entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())) {
                let inside = entry.path().strip_prefix(folder).ok().and_then(Path::to_str);
                match inside.and_then(|name| name.strip_suffix(".class")) {
                    Some(name) => drop(classes.entry(name.into()).or_insert((index, OnceCell::new()))),
                    None => resources.push(entry.into_path()),
                }
            }
        }
        let with_fingerprint = |folder: PathBuf| {
            let name =
                Fingerprint::of(folder.strip_prefix(root).unwrap_or(&folder).as_os_str().as_encoded_bytes());
            (folder, name)
        };
        let mut sorted: Vec<Arc<str>> = classes.keys().cloned().collect();
        sorted.sort_unstable();
        Self { folders: folders.into_iter().map(with_fingerprint).collect(), classes, sorted, resources }
    }

    /// The shared copy of a class's name, if the project has such a class.
    pub fn find(&self, name: &str) -> Option<&Arc<str>> {
        self.classes.get_key_value(name).map(|(name, _)| name)
    }

    pub fn starting_with(&self, prefix: &str) -> &[Arc<str>] {
        let later = &self.sorted[self.sorted.partition_point(|name| **name < *prefix)..];
        &later[..later.partition_point(|name| name.starts_with(prefix))]
    }

    /// The classes directly in a package.
    fn classes_in_package(&self, package: &str) -> impl Iterator<Item = &str> {
        let prefix = if package.is_empty() { String::new() } else { format!("{package}/") };
        let below = self.starting_with(&prefix).iter().map(move |name| &name[prefix.len()..]);
        below.filter(|name| !name.contains('/'))
    }

    pub fn has_package(&self, package: &str) -> bool {
        self.classes_in_package(package).next().is_some()
    }

    /// The class that a class loader would read from `file`. `None` if there is none, as when an earlier folder
    /// has a class of the same name.
    pub fn at(&self, file: &Path) -> Option<Arc<str>> {
        let inside =
            |(folder, _): &(PathBuf, _)| file.strip_prefix(folder).ok()?.to_str()?.strip_suffix(".class");
        let name = self.folders.iter().find_map(inside)?;
        self.find(name).filter(|_| self.file(name).is_some_and(|own| own == file)).cloned()
    }

    pub fn file(&self, name: &str) -> Option<PathBuf> {
        Some(self.folders[self.classes.get(name)?.0].0.join(format!("{name}.class")))
    }

    pub fn get(&self, name: &str) -> Option<&CompiledClass> {
        let read = || {
            let bytes = self.file(name).and_then(|file| fs::read(file).ok()).unwrap_or_default();
            Box::new(CompiledClass::read(&bytes, &|name| self.find(name).cloned()))
        };
        Some(self.classes.get(name)?.1.get_or_init(read))
    }

    /// The class that declares a static field, looking in `class` and then in its supertypes. Constants are not
    /// found, since they cannot change.
    pub fn owner_of<'a>(&'a self, class: &'a str, field: &str) -> Option<&'a str> {
        let compiled = self.get(class)?;
        let inherited = || compiled.supertypes.iter().find_map(|parent| self.owner_of(parent, field));
        compiled.statics.iter().any(|own| own == field).then_some(class).or_else(inherited)
    }
}

impl CodeIndex for ClassPath {
    fn file(&self, name: &str) -> Option<PathBuf> {
        Self::file(self, name)
    }

    fn folders(&self) -> Vec<PathBuf> {
        self.folders.iter().map(|(folder, _)| folder.clone()).collect()
    }

    fn state(&self, input: &Input) -> Fingerprint {
        let (class, method) = input.name.split_once('.').unwrap_or((&input.name, ""));
        match input.kind {
            InputKind::Package => return Fingerprint::of_all(self.classes_in_package(class)),
            InputKind::Scan => return Fingerprint::of_all(scan::candidates(self, class).map(|it| &**it)),
            _ => {}
        }
        let Some(compiled) = self.get(class) else { return Fingerprint::default() };
        let folder = || self.folders[self.classes[class].0].1;
        match input.kind {
            InputKind::Method => compiled.method(method).map(|body| body.code).unwrap_or_default(),
            InputKind::Hierarchy => compiled.hierarchy,
            InputKind::Class => Fingerprint::of_ids([folder(), compiled.shape]),
            _ => Fingerprint::of_ids(
                [folder(), compiled.shape].into_iter().chain(compiled.methods.iter().map(|it| it.code)),
            ),
        }
    }
}
