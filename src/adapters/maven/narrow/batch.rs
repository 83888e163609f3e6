//! The sources that a narrow compile takes from one compilation. They are compiled into a scratch folder, again
//! and with their dependants if a declaration turns out to have changed, and their classes then replace the old.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::dependants::{Dependants, Sources};
use super::source::{self, Source};
use super::{LastBuild, Obstacle};
use crate::adapters::maven::class_files::{classes_of, files_in, is_class, is_class_of, is_java};
use crate::adapters::maven::lifecycle::Compilation;
use crate::adapters::maven::processors::Processors;
use crate::domain::unit::Fingerprint;
use crate::jvm::bytecode::CompiledClass;
use crate::jvm::protocol::Reply;

/// Paths of sources are relative to their source roots, and those of classes to their output folder.
pub struct Batch<'a> {
    last: LastBuild<'a>,
    compilation: &'a Compilation,
    sources: BTreeSet<PathBuf>,
    has_removed_sources: bool,
    /// The files that annotation processors have made, and that they have to make again.
    expected: Vec<PathBuf>,
}

/// False for the two kinds of source that describe a module or a package.
pub fn declares_classes(source: &Path) -> bool {
    !source.ends_with("module-info.java") && !source.ends_with("package-info.java")
}

impl<'a> Batch<'a> {
    pub fn new(
        last: LastBuild<'a>,
        compilation: &'a Compilation,
        dependants: &mut Dependants,
    ) -> Result<Self, Obstacle> {
        let (mut sources, mut removed, mut redeclared) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        for path in last.changed_sources() {
            let Some(source) = compilation.relative_source_path(path) else { continue };
            if !path.exists() {
                removed.insert(source.to_owned());
                continue;
            }
            sources.insert(source.to_owned());
            if last.lifecycle.is_seen_by_processors(compilation) && last.outlines.has_changed(path) {
                redeclared.insert(source.to_owned());
            }
        }
        let has_removed_sources = !removed.is_empty();
        let mut batch = Self { last, compilation, sources, has_removed_sources, expected: Vec::new() };
        batch.clear_scratch();
        for classes in classes_of(&redeclared, &compilation.output).values() {
            dependants.add_changed(compilation, classes)?;
        }
        for (source, classes) in classes_of(&removed, &compilation.output) {
            dependants.add_changed(compilation, &classes)?;
            batch.remove_source(&source, &classes)?;
        }
        if dependants.may_be_in(compilation) {
            batch.add_dependants(dependants)?;
        }
        Ok(batch)
    }

    pub fn has_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    pub fn instruction(&self) -> Reply {
        self.clear_scratch();
        let sources = self.sources.iter().cloned().collect();
        Reply::Compile { step: self.compilation.step, scratch: self.scratch(), sources }
    }

    fn scratch(&self) -> PathBuf {
        self.last.checkout.join("compiled")
    }

    fn new_classes(&self) -> PathBuf {
        self.scratch().join("classes")
    }

    fn clear_scratch(&self) {
        let _ = fs::remove_dir_all(self.scratch());
    }

    fn remove_source(&self, source: &Path, classes: &BTreeSet<PathBuf>) -> Result<(), Obstacle> {
        self.delete(classes)?;
        // An import of a whole package names none of its classes, and fails once the package is empty.
        let others = fs::read_dir(self.compilation.output.join(source.with_file_name(""))).into_iter();
        let mut others = others.flatten().flatten().map(|entry| entry.path());
        if classes.is_empty()
            || !others.any(|it| is_class(&it) && declares_classes(&it.with_extension("java")))
        {
            return Err(format!("{} is gone", source.display()));
        }
        Ok(())
    }

    fn delete<'c>(&self, classes: impl IntoIterator<Item = &'c PathBuf>) -> Result<(), Obstacle> {
        classes.into_iter().map(|class| self.compilation.output.join(class)).try_for_each(|class| {
            fs::remove_file(&class)
                .map_err(|error| format!("{} cannot be deleted ({error})", class.display()))
        })
    }

    /// For each source, its classes in the scratch folder and in the output folder.
    fn classes(&self) -> impl Iterator<Item = (PathBuf, BTreeSet<PathBuf>, BTreeSet<PathBuf>)> + use<> {
        let sources = self.sources.iter().filter(|it| declares_classes(it)).cloned().collect();
        let (new, old) =
            (classes_of(&sources, &self.new_classes()), classes_of(&sources, &self.compilation.output));
        new.into_iter().zip(old.into_values()).map(|((source, new), old)| (source, new, old))
    }

    /// Compares the compiled classes with the old ones, and returns whether the batch has to be compiled again.
    pub fn review(&mut self, dependants: &mut Dependants) -> Result<bool, Obstacle> {
        let (mut has_changed, mut has_lost_class, size) = (false, false, self.sources.len());
        for (source, new, old) in self.classes() {
            // The narrow compile replaces the pom's `includes`, so it cannot tell whether they take a new source.
            if new.is_empty() || (old.is_empty() && self.compilation.has_includes) {
                return Err(format!("greentest cannot tell which classes {} gives", source.display()));
            }
            let (new, old) =
                (interfaces(new, &self.new_classes())?, interfaces(old, &self.compilation.output)?);
            if new != old {
                dependants.add_changed(self.compilation, new.keys().chain(old.keys()))?;
                // javac has found these on its class path, so it has not noticed any use of them that is left.
                let lost: Vec<&PathBuf> = old.keys().filter(|class| !new.contains_key(*class)).collect();
                (has_changed, has_lost_class) = (true, has_lost_class || !lost.is_empty());
                self.delete(lost)?;
            }
        }
        if has_changed {
            self.add_dependants(dependants)?;
        }
        Ok(has_lost_class || self.sources.len() > size)
    }

    fn add_dependants(&mut self, dependants: &mut Dependants) -> Result<(), Obstacle> {
        let Compilation { roots, generated_sources, output, .. } = self.compilation;
        if self.last.lifecycle.overlaps_another(self.compilation) {
            return Err(format!("several compiler steps share {} or its sources", self.last.name(output)));
        }
        let mut sources = Sources::new();
        read_sources(generated_sources, &mut sources)?;
        let generated: BTreeSet<PathBuf> = sources.keys().cloned().collect();
        for root in roots.iter().filter(|root| *root != generated_sources) {
            read_sources(root, &mut sources)?;
        }
        let found = dependants.find(&self.last, self.compilation, &sources)?;
        self.sources.extend(found.difference(&generated).cloned());
        let is_affected = self.has_sources() || self.has_removed_sources || !found.is_empty();
        if is_affected && self.compilation.processors >= Processors::Isolating {
            self.expect_generated_files(&sources, &generated);
        }
        Ok(())
    }

    /// Nothing says which source a generated file comes from, so a file that is no longer generated would go
    /// unnoticed. This adds the sources that they probably come from, and [`Self::install`] checks that all the
    /// files have been made again.
    fn expect_generated_files(&mut self, sources: &Sources, generated: &BTreeSet<PathBuf>) {
        let written: HashSet<&Path> =
            sources.keys().filter(|it| !generated.contains(*it)).map(|it| &**it).collect();
        let named: HashSet<&str> = generated.iter().flat_map(|path| sources[path].words()).collect();
        let is_needed = |path: &&&Path| {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            self.compilation.processors == Processors::Aggregating
                || source::words(&name).all(|word| named.contains(word))
        };
        self.sources.extend(written.iter().filter(is_needed).map(|path| path.to_path_buf()));

        let output = &self.compilation.output;
        self.expected = files_in(output);
        self.expected.retain(|file| {
            !(is_class_of(&written, file, output)
                || self.last.is_from_other_step(&output.join(file))
                || self.last.sources.paths().any(|resource| resource.ends_with(file)))
        });
    }

    /// Replaces the sources' classes with the compiled ones, and adds their paths to `installed`.
    pub fn install(&self, installed: &mut Vec<PathBuf>) -> Result<(), Obstacle> {
        let (scratch, output) = (self.new_classes(), &self.compilation.output);
        let classes: Vec<_> = self.classes().collect();
        // All else that javac has written must be as it was: what the processors generate, and the classes of any
        // source that javac has chosen to compile too.
        let own: HashSet<&PathBuf> = classes.iter().flat_map(|(_, new, _)| new).collect();
        for file in files_in(&scratch).iter().chain(&self.expected).filter(|file| !own.contains(file)) {
            if fs::read(scratch.join(file)).ok() != fs::read(output.join(file)).ok() {
                return Err(format!("{} may have to change too", self.last.name(&output.join(file))));
            }
        }
        let cannot_write = |error: io::Error| format!("{} cannot be written ({error})", output.display());
        for (source, new, old) in &classes {
            self.delete(old.difference(new))?;
            self.tell_plugin(source, new, old).map_err(cannot_write)?;
            // Maven decides whether a source is stale from the class of the same name. Write that class last, so
            // that the source still looks stale if greentest is killed halfway.
            let mut new = Vec::from_iter(new);
            new.sort_by_key(|class| **class == source.with_extension("class"));
            for class in new {
                installed.push(output.join(class));
                fs::create_dir_all(output.join(class.with_file_name("")))
                    .and_then(|()| fs::write(output.join(class), fs::read(scratch.join(class))?))
                    .map_err(cannot_write)?;
            }
        }
        Ok(())
    }

    /// Adds what is new to the compiler plugin's lists of sources and classes. Otherwise a plain `mvn test` would
    /// keep the classes, and run their tests, after the source has been deleted.
    fn tell_plugin(&self, source: &Path, new: &BTreeSet<PathBuf>, old: &BTreeSet<PathBuf>) -> io::Result<()> {
        let append = |list: &str, path: &Path| {
            let list = self.compilation.status_folder.join(list);
            match File::options().append(true).open(list) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
                list => writeln!(list?, "{}", path.display()),
            }
        };
        let paths = self.compilation.roots.iter().map(|root| root.join(source));
        paths
            .filter(|path| old.is_empty() && path.exists())
            .try_for_each(|it| append("inputFiles.lst", &it))?;
        new.difference(old).try_for_each(|class| append("createdFiles.lst", class))
    }
}

/// The interface of each class that another source can use.
fn interfaces(classes: BTreeSet<PathBuf>, folder: &Path) -> Result<BTreeMap<PathBuf, Fingerprint>, Obstacle> {
    let mut interfaces = BTreeMap::new();
    for class in classes {
        let interface = fs::read(folder.join(&class)).ok().and_then(|bytes| CompiledClass::interface(&bytes));
        let interface = interface.ok_or_else(|| format!("{} cannot be read", class.display()))?;
        interfaces.extend((interface != Fingerprint::default()).then_some((class, interface)));
    }
    Ok(interfaces)
}

fn read_sources(root: &Path, sources: &mut Sources) -> Result<(), Obstacle> {
    for path in files_in(root).into_iter().filter(|path| is_java(path)) {
        let source =
            Source::read(&root.join(&path)).ok_or_else(|| format!("{} cannot be read", path.display()))?;
        if sources.insert(path.clone(), source).is_some() {
            return Err(format!("{} is in two source folders", path.display()));
        }
    }
    Ok(())
}
