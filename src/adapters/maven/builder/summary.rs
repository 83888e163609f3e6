//! Sums up what a build was made from, so that the next run can tell whether any of it has changed.

use std::path::{Path, PathBuf};

use super::{Builder, Notes, guess_footprint};
use crate::adapters::maven::build_request::BuildResult;
use crate::adapters::maven::build_snapshot::Footprint;
use crate::adapters::maven::lifecycle::Lifecycle;
use crate::adapters::maven::observed::Observed;
use crate::adapters::maven::stale;
use crate::inputs::trace::Trace;
use crate::platform::project;

/// What is saved of a build that went through all its steps.
pub struct BuildSummary {
    pub footprint: Footprint,
    pub lifecycle: Lifecycle,
    pub observed: Observed,
    pub skipped_checks: Vec<String>,
}

impl Builder<'_> {
    /// A narrow compile keeps the summary of the last whole build. Once a source has been edited, that
    /// build's checks count as skipped.
    pub(super) fn after_narrow(&self, ended: &BuildResult, trace: Option<&Trace>) -> Option<BuildSummary> {
        let (record, changes) = self.snapshot.last().filter(|_| ended.failed_goal.is_none())?;
        let Notes { lifecycle, mut observed, skipped_checks, .. } = record.notes.clone();
        if let Some(trace) = trace {
            observed.check_is_complete(trace);
            if let Some(steps) = &mut observed.steps {
                steps.add(trace, &lifecycle, &self.untraced_folders(ended));
            }
        }
        let skipped_checks = if changes.sources.is_empty() { skipped_checks } else { lifecycle.checks() };
        let set_up =
            record.set_up.paths().map(Path::to_owned).chain(ended.footprint.set_up.clone()).collect();
        Some(BuildSummary {
            footprint: Footprint { set_up, ..record.footprint.clone() },
            lifecycle,
            observed,
            skipped_checks,
        })
    }

    /// The footprint that Maven reported, plus the paths that greentest can find without Maven.
    fn known_footprint(&self, ended: &BuildResult) -> Footprint {
        let mut footprint = ended.footprint.clone();
        // Add the whole project, since with `-pl` Maven reports only some of the modules.
        let mut guess = guess_footprint(&self.maven.root);
        footprint.trees.append(&mut guess.trees);
        footprint.build_folders.append(&mut guess.build_folders);
        footprint.set_up.extend(self.set_up.clone());
        // A pom may name the whole module as a resource folder, for the sake of one file. Treat such a folder
        // as an ordinary tree of sources, in which clutter does not count.
        let modules = footprint.build_folders.clone();
        let holds_a_module = |folder: &mut PathBuf| modules.iter().any(|build| build.starts_with(&*folder));
        footprint.trees.extend(footprint.whole_trees.extract_if(.., holds_a_module));
        footprint
    }

    /// The folders that are left out of the trace. Maven itself reports the files that it took from the local
    /// repository.
    fn untraced_folders(&self, ended: &BuildResult) -> Vec<PathBuf> {
        vec![ended.repository.clone(), self.maven.home.clone()]
    }

    pub(super) fn observe(&self, trace: &Trace, ended: &BuildResult) -> Observed {
        let known = self.known_footprint(ended);
        let ignored_folders = [self.untraced_folders(ended), known.outputs.clone()].concat();
        Observed::new(trace, &ended.steps, &self.maven.root, &known, &ignored_folders)
    }

    /// `None` unless the build went through the whole lifecycle. `set_up` lists the files that the Maven
    /// which ran the build has loaded.
    pub(super) fn after_whole(
        &self,
        ended: &BuildResult,
        mut traced: Option<(Observed, &Trace)>,
        set_up: &[PathBuf],
    ) -> Option<BuildSummary> {
        let (mut footprint, mut lifecycle) = (self.known_footprint(ended), ended.lifecycle.clone()?);
        footprint.set_up.extend_from_slice(set_up);
        if let Some((observed, trace)) = &mut traced {
            if let Some((record, _)) = self.snapshot.last() {
                observed.keep(&record.notes.observed);
            }
            let steps = observed.steps.get_or_insert_default();
            steps.add(trace, &lifecycle, &self.untraced_folders(ended));
            steps.judge_unknown_steps(trace, &lifecycle);
            footprint.files.extend(observed.files.iter().cloned());
            footprint.listed.extend(observed.folders.iter().cloned());
        } else {
            self.add_plausible_inputs(&mut footprint, &lifecycle, &ended.repository);
        }
        self.note_current_classes(&mut lifecycle);
        Some(BuildSummary {
            footprint: footprint.tidy(),
            lifecycle,
            observed: traced.map(|(observed, _)| observed).unwrap_or_default(),
            skipped_checks: Vec::new(),
        })
    }

    /// Adds every file that an untraced step may have read: any file of the project's repository, and any
    /// that the step's parameters name.
    fn add_plausible_inputs(
        &self,
        footprint: &mut Footprint,
        lifecycle: &Lifecycle,
        local_repository: &Path,
    ) {
        let top = project::repository_top(&self.maven.root);
        footprint.trees.push(top.to_owned());
        if lifecycle.reads_git || lifecycle.unknown_steps().next().is_some() {
            footprint.files.extend(project::git_log(top));
        }
        for path in
            lifecycle.named_paths.iter().map(|path| path.canonicalize().unwrap_or_else(|_| path.clone()))
        {
            let is_built = footprint.build_folders.iter().any(|folder| path.starts_with(folder));
            let holds_a_module = footprint.build_folders.iter().any(|folder| folder.starts_with(&path));
            let is_source_root = lifecycle.compilations.iter().any(|it| it.roots.contains(&path));
            if is_built || holds_a_module || is_source_root || path.starts_with(local_repository) {
                continue;
            }
            // Read a whole folder only if it is near the project. One that is far away, such as a cache or a
            // JDK, could take minutes to read.
            if path.is_dir() && path.starts_with(top.parent().unwrap_or(top)) {
                footprint.whole_trees.push(path);
            } else {
                footprint.files.push(path);
            }
        }
    }

    /// Sets each compilation's `is_current`. Its classes are current if this build compiled them, or if they
    /// were current after the last build and have not become stale since.
    fn note_current_classes(&self, lifecycle: &mut Lifecycle) {
        let still_current: Vec<&PathBuf> = self.snapshot.last().map_or_else(Vec::new, |(record, changes)| {
            let (all, stale) =
                (&record.notes.lifecycle.compilations, stale::find(&record.notes.lifecycle, changes));
            let current =
                all.iter().filter(|it| it.is_current && stale.iter().all(|other| other.step != it.step));
            current.map(|it| &it.output).collect()
        });
        for compilation in &mut lifecycle.compilations {
            compilation.is_current = still_current.contains(&&compilation.output)
                || stale::were_all_compiled(compilation, &self.snapshot.sources, self.snapshot.opened);
        }
    }
}
