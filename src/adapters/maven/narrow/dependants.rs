//! Finds the sources that may compile differently because a class's declarations have changed.
//!
//! It goes by the sources' text, since a class file has no trace of an import, of a name that a new class would
//! hide, or under some compilers of a constant that was inlined.
//!
//! A source can also depend on a class that it does not name: `shop.cart().total()` depends on `Cart`. But it then
//! names a class, here `Shop`, whose declarations lead to `Cart`. So such a class counts as changed too.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::libraries::Libraries;
use super::source::{self, Source};
use super::{LastBuild, Obstacle};
use crate::adapters::maven::class_files::{classes_of, files_in, is_class};
use crate::adapters::maven::lifecycle::Compilation;

/// A compilation's sources, by their paths relative to their source roots.
pub type Sources = BTreeMap<PathBuf, Source>;

#[derive(Default)]
pub struct Dependants {
    /// The words in the simple names of the classes that count as changed.
    names: HashSet<String>,
    /// The output folders in which a declaration has changed.
    outputs: BTreeSet<PathBuf>,
    /// The packages that those classes may be in, each as in `com/acme/`.
    packages: BTreeSet<String>,
}

impl Dependants {
    /// Notes that the declarations of these classes have changed, or that the classes are new or gone.
    pub fn add_changed<'c>(
        &mut self,
        compilation: &Compilation,
        classes: impl IntoIterator<Item = &'c PathBuf>,
    ) -> Result<(), Obstacle> {
        self.outputs.insert(compilation.output.clone());
        for class in classes {
            let name = class.file_stem().unwrap_or_default().to_string_lossy();
            if source::words(name.rsplit('$').next().unwrap_or_default()).next().is_none() {
                return Err(format!("greentest cannot search the sources for the name {name}"));
            }
            // The name of a local or anonymous class starts with a digit, and no other source can use it.
            let words = source::words(&name).filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
            self.names.extend(words.map(str::to_owned));
        }
        Ok(())
    }

    /// Whether any declaration has changed.
    pub fn have_cause(&self) -> bool {
        !self.outputs.is_empty()
    }

    pub fn may_be_in(&self, compilation: &Compilation) -> bool {
        compilation.class_path.iter().chain([&compilation.output]).any(|entry| self.outputs.contains(entry))
    }

    /// The `sources` that name a changed class, or a class that leads to one.
    pub fn find(
        &mut self,
        last: &LastBuild<'_>,
        compilation: &Compilation,
        sources: &Sources,
    ) -> Result<BTreeSet<PathBuf>, Obstacle> {
        // Each dependant has the words of its declarations here, until its own classes count as changed.
        let mut dependants: BTreeMap<&PathBuf, Vec<&str>> = BTreeMap::new();
        loop {
            for (path, source) in sources {
                if !dependants.contains_key(path) && source.words().any(|word| self.names.contains(word)) {
                    dependants.insert(path, source.declaration_words());
                }
            }
            let mut leading = BTreeSet::new();
            for (&path, declared) in &mut dependants {
                if declared.iter().any(|&word| self.names.contains(word)) {
                    declared.clear();
                    leading.insert(path.clone());
                }
            }
            if leading.is_empty() {
                break;
            }
            self.add_changed(compilation, classes_of(&leading, &compilation.output).values().flatten())?;
        }
        self.add_packages(sources);
        self.check_libraries(last, compilation)?;
        Ok(dependants.into_keys().cloned().collect())
    }

    /// A class in a named package cannot refer to one in the unnamed package, so that one is left out.
    fn add_packages(&mut self, sources: &Sources) {
        let folders = sources.keys().filter_map(|source| source.parent()).filter(|it| *it != Path::new(""));
        for package in folders.map(|folder| format!("{}/", folder.display())).collect::<BTreeSet<_>>() {
            if !self.packages.iter().any(|above| package.starts_with(above)) {
                self.packages.insert(package);
            }
        }
    }

    /// Checks that no class without a source leads to a changed class.
    fn check_libraries(&self, last: &LastBuild<'_>, compilation: &Compilation) -> Result<(), Obstacle> {
        let is_compiled = |entry: &PathBuf| last.lifecycle.compilations.iter().any(|it| it.output == *entry);
        let (folders, mut jars): (Vec<_>, Vec<_>) =
            compilation.class_path.iter().filter(|it| !is_compiled(it)).partition(|entry| !entry.is_file());
        if let Some(folder) = folders.iter().find(|folder| files_in(folder).iter().any(|file| is_class(file)))
        {
            return Err(format!("the classes in {} may refer to a changed class", last.name(folder)));
        }
        jars.retain(|jar| jar.extension().is_none_or(|it| it != "pom"));
        let words = Libraries::words(&jars, &self.packages, last.checkout)
            .map_err(|error| format!("a jar on the class path cannot be read ({error})"))?;
        let name = words.iter().find(|&word| self.names.contains(word));
        name.map_or(Ok(()), |name| Err(format!("a jar on the class path refers to {name}")))
    }
}
