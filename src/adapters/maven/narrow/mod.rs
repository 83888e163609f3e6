//! The narrow compile: goes through the steps of the last whole build, and repeats only what the changes need.
//!
//! It compiles the changed sources and their dependants, and repeats the steps that copy resources or write a
//! manifest. Whenever it cannot tell that a whole build would give the same files, it gives an [`Obstacle`].

mod batch;
mod dependants;
mod libraries;
mod other_steps;
mod outlines;
mod source;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::slice;

pub use outlines::Outlines;

use self::batch::Batch;
use self::dependants::Dependants;
use super::build_snapshot::Changes;
use super::class_files::{is_class, is_java};
use super::lifecycle::{Compilation, Lifecycle, Step};
use super::observed::Observed;
use super::plugins::Role;
use super::processors::Processors;
use crate::inputs::snapshot::{self, Change, Snapshot};
use crate::jvm::protocol::Reply;
use crate::platform::own_paths::OwnPaths;

/// Why the whole lifecycle has to run. The text is worded to follow the word "since" in a message.
pub type Obstacle = String;

/// What is known of the last build, and what has changed since.
#[derive(Clone, Copy)]
pub struct LastBuild<'a> {
    pub lifecycle: &'a Lifecycle,
    pub observed: &'a Observed,
    pub outlines: &'a Outlines,
    pub sources: &'a Snapshot,
    pub outputs: &'a Snapshot,
    pub changes: &'a Changes,
    pub root: &'a Path,
    /// greentest's own folder for the checkout.
    pub checkout: &'a Path,
}

pub struct NarrowBuild<'a> {
    pub last: LastBuild<'a>,
    steps_left: slice::Iter<'a, Step>,
    /// The batch that the resident is compiling.
    batch: Option<Batch<'a>>,
    dependants: Dependants,
    /// The folders that may differ from the last build's by now.
    touched: BTreeSet<&'a Path>,
    /// The numbers of the steps that have been repeated.
    repeated: Vec<usize>,
    /// The class files written so far, which are deleted again unless the build gets as far as the tests.
    installed: Vec<PathBuf>,
}

impl<'a> NarrowBuild<'a> {
    pub fn new(last: LastBuild<'a>) -> Result<Self, Obstacle> {
        last.check_steps_can_be_left_out()?;
        for (path, change) in &last.changes.sources {
            last.check_change(path, *change)?;
        }
        if let Some((path, _)) = last.changes.outputs.first() {
            return Err(format!("{} is not as the last build left it", last.name(path)));
        }
        last.check_classes_are_current()?;
        last.check_steps_ignore(&last.changed_sources().collect::<Vec<_>>(), false, &[])?;
        Ok(Self {
            last,
            steps_left: last.lifecycle.steps.iter(),
            batch: None,
            dependants: Dependants::default(),
            touched: BTreeSet::new(),
            repeated: Vec::new(),
            installed: Vec::new(),
        })
    }

    /// The resident's next instruction. It must have carried out the one before without a failure.
    pub fn next_instruction(&mut self) -> Result<Reply, Obstacle> {
        if let Some(mut batch) = self.batch.take() {
            if batch.review(&mut self.dependants)? {
                return Ok(self.compile(batch));
            }
            batch.install(&mut self.installed)?;
        }
        while let Some(step) = self.steps_left.next() {
            if let Some(compilation) = self.last.lifecycle.compilation(step) {
                let Some(batch) = self.start_batch(compilation)? else { continue };
                if batch.has_sources() {
                    return Ok(self.compile(batch));
                }
                batch.install(&mut self.installed)?;
            } else if self.has_to_repeat(step) {
                self.touched.insert(&step.output);
                self.repeated.push(step.number);
                return Ok(Reply::Repeat { step: step.number });
            }
        }
        self.check_changed_outputs()?;
        self.installed.clear();
        Ok(Reply::RunTests)
    }

    fn compile(&mut self, batch: Batch<'a>) -> Reply {
        self.batch.insert(batch).instruction()
    }

    /// `None` if no change affects the compilation.
    fn start_batch(&mut self, compilation: &'a Compilation) -> Result<Option<Batch<'a>>, Obstacle> {
        let is_affected =
            self.last.has_changed_sources(compilation) || self.dependants.may_be_in(compilation);
        match &compilation.processors {
            Processors::FromReactor(name) if is_affected || self.has_touched_class_path(compilation) => {
                Err(format!("the annotation processor {name} may run code that has changed"))
            }
            _ if !is_affected => Ok(None),
            Processors::Undeclared(name) => {
                Err(format!("the annotation processor {name} may need every source"))
            }
            _ => {
                self.touched.insert(&compilation.output);
                Batch::new(self.last, compilation, &mut self.dependants).map(Some)
            }
        }
    }

    fn has_touched_class_path(&self, compilation: &Compilation) -> bool {
        compilation.class_path.iter().any(|entry| self.touched.contains(&**entry))
    }

    fn has_to_repeat(&self, step: &Step) -> bool {
        let last = self.last;
        match step.role {
            _ if step.is_skipped => false,
            Role::Resources => last.possible_resources().any(|path| last.has_used(step, path)),
            // A manifest names the packages that the code uses. An edit to a body matters only if the tests can
            // see the manifest, but a new declaration may also make the step fail.
            Role::WritesManifest => {
                let is_its_code = |it: &&Compilation| {
                    it.step < step.number && last.lifecycle.steps[it.step].build_folder == step.build_folder
                };
                last.lifecycle
                    .compilations
                    .iter()
                    .filter(is_its_code)
                    .any(|it| self.has_touched_class_path(it))
                    && (self.dependants.have_cause() || last.has_output_named("MANIFEST.MF".as_ref()))
            }
            _ => false,
        }
    }

    /// Checks that no step which was left out uses a file that this build has changed.
    fn check_changed_outputs(&self) -> Result<(), Obstacle> {
        let folders: Vec<PathBuf> = self.touched.iter().copied().map(Path::to_owned).collect();
        let now = self.last.outputs.retake(snapshot::paths_below(&folders, &[], &OwnPaths::default()));
        let changed = self.last.outputs.changes(&now).map(|(path, _)| path);
        let outputs = changed.filter(|path| folders.iter().any(|folder| path.starts_with(folder)));
        let changed: Vec<&Path> = outputs.chain(self.last.changed_sources()).collect();
        self.last.check_steps_ignore(&changed, self.dependants.have_cause(), &self.repeated)?;
        self.last.check_unknown_steps_are_up_to_date()
    }
}

impl Drop for NarrowBuild<'_> {
    /// If the classes of an unfinished build stayed, Maven would take their sources to be up to date, and leave
    /// out work that this build has not done.
    fn drop(&mut self) {
        for class in &self.installed {
            let _ = fs::remove_file(class);
        }
    }
}

impl<'a> LastBuild<'a> {
    fn name(&self, path: &Path) -> String {
        path.strip_prefix(self.root).unwrap_or(path).display().to_string()
    }

    fn changed_sources(&self) -> impl Iterator<Item = &'a Path> + use<'a> {
        self.changes.sources.iter().map(|(path, _)| &**path)
    }

    fn has_changed_sources(&self, compilation: &Compilation) -> bool {
        self.changed_sources().any(|path| compilation.relative_source_path(path).is_some())
    }

    /// The changed paths that a step may have to copy. An edited Java source is not among them, since
    /// [`Self::check_change`] refuses one that has a copy.
    fn possible_resources(&self) -> impl Iterator<Item = &'a Path> + use<'a> {
        let changes = self.changes.sources.iter();
        changes.filter(|(path, change)| !is_java(path) || *change == Change::Added).map(|(path, _)| &**path)
    }

    fn has_output_named(&self, file: &OsStr) -> bool {
        self.outputs.paths().any(|path| path.file_name() == Some(file))
    }

    /// Checks that the path is a source of one compilation, a resource, or a new folder for either.
    fn check_change(&self, path: &Path, change: Change) -> Result<(), Obstacle> {
        let outline_reader =
            self.observed.outline_readers.get(path).filter(|_| self.outlines.has_changed(path));
        if let Some(reader) = self.observed.source_readers.get(path).or(outline_reader) {
            return Err(format!("{reader} reads {}", self.name(path)));
        }
        let steps = &self.lifecycle.steps;
        let is_in_roots = |step: &Step| step.roots.iter().any(|root| path.starts_with(root));
        let is_known = if path.is_dir() {
            change == Change::Added && steps.iter().any(is_in_roots)
        } else if is_java(path) {
            let owners = self.lifecycle.compilations.iter().filter_map(|it| it.relative_source_path(path));
            // A source that is also copied as a resource would need its copy updated.
            owners.count() == 1
                && batch::declares_classes(path)
                && !self.has_output_named(path.file_name().unwrap_or_default())
        } else {
            // Only a trace shows that no other step reads a resource. javac may read one that is a class.
            path.is_file()
                && !is_class(path)
                && self.observed.steps.is_some()
                && steps.iter().any(|step| step.role == Role::Resources && is_in_roots(step))
        };
        match change {
            _ if is_known => Ok(()),
            Change::Added => Err(format!("{} is new", self.name(path))),
            Change::Removed => Err(format!("{} is gone", self.name(path))),
            Change::Edited => Err(format!("{} changed", self.name(path))),
        }
    }

    /// Checks that the changes affect no classes that may have been compiled with other build settings. Maven
    /// would compile those again under the current set-up.
    fn check_classes_are_current(&self) -> Result<(), Obstacle> {
        // If the processors have not run under the trace, it is not known which files they read.
        let has_changed_resource = self.changed_sources().any(|path| !is_java(path) && path.is_file());
        let affected = self.lifecycle.with_dependants(|compilation| {
            self.has_changed_sources(compilation)
                || (has_changed_resource && compilation.processors != Processors::None)
        });
        affected.iter().find(|it| !it.is_current).map_or(Ok(()), |old| {
            Err(format!(
                "the classes in {} may have been compiled under another set-up",
                self.name(&old.output)
            ))
        })
    }
}
