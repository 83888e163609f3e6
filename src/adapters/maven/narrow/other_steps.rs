//! Decides whether the steps that a narrow compile leaves out would have done nothing new.

use std::path::Path;

use super::{LastBuild, Obstacle};
use crate::adapters::maven::class_files::{is_class, is_java};
use crate::adapters::maven::lifecycle::Step;
use crate::adapters::maven::plugins::{self, Role};
use crate::adapters::maven::step_uses::StepUses;

impl LastBuild<'_> {
    /// Checks that no step has to run whatever the change.
    pub(super) fn check_steps_can_be_left_out(&self) -> Result<(), Obstacle> {
        let why_always_run = match &self.observed.steps {
            Some(uses) => uses.why_always_run.clone(),
            None => self.lifecycle.unknown_steps().next().map(cannot_tell),
        };
        let gate = self.lifecycle.has_coverage_gate().then(|| "it has a coverage gate".to_owned());
        self.observed.why_inputs_unknown.clone().or(why_always_run).or(gate).map_or(Ok(()), Err)
    }

    /// Checks that no step cares about the `changed` paths, which are sources or outputs, unless the narrow
    /// compile does that step's work. `repeated` has the numbers of the steps that it has repeated.
    pub(super) fn check_steps_ignore(
        &self,
        changed: &[&Path],
        has_new_declarations: bool,
        repeated: &[usize],
    ) -> Result<(), Obstacle> {
        let is_code = |path: &Path| is_java(path) || is_class(path);
        let has_only_new_bodies = !has_new_declarations && changed.iter().all(|path| is_code(path));
        for step in &self.lifecycle.steps {
            let may_matter = |path: &Path| match step.role {
                Role::Tests | Role::Check | Role::CoverageGate | Role::WritesManifest => false,
                Role::Compiler => !is_code(path) && !path.is_dir(),
                // A changed source makes the step repeat.
                Role::Resources => {
                    !(self.changed_sources().any(|source| source == path)
                        || step.excludes_class(path)
                        || repeated.contains(&step.number) && path.starts_with(&step.output))
                }
                Role::Indifferent => !has_only_new_bodies,
                Role::Unknown => true,
            };
            if self.observed.steps.is_none() {
                self.check_untraced_step(step, has_only_new_bodies)?;
            } else if let Some(path) =
                changed.iter().find(|path| may_matter(path) && self.has_used(step, path))
            {
                return Err(format!("{} uses {}", step.name, self.name(path)));
            }
        }
        Ok(())
    }

    fn check_untraced_step(&self, step: &Step, has_only_new_bodies: bool) -> Result<(), Obstacle> {
        let is_in_roots = |path: &Path| step.roots.iter().any(|root| path.starts_with(root));
        let may_care = match step.role {
            Role::Resources => self.possible_resources().any(is_in_roots),
            Role::Indifferent => !has_only_new_bodies && !plugins::ignores_code(&step.name),
            _ => false,
        };
        if may_care && !step.is_skipped { Err(cannot_tell(step)) } else { Ok(()) }
    }

    /// Checks what the unknown steps use outside the sources and the class folders, such as their own output.
    pub(super) fn check_unknown_steps_are_up_to_date(&self) -> Result<(), Obstacle> {
        let changed = self.observed.steps.as_ref().and_then(StepUses::changed_for_unknown_steps);
        changed.map_or(Ok(()), |path| Err(format!("{} has changed, and a plugin uses it", self.name(&path))))
    }

    pub(super) fn has_used(&self, step: &Step, path: &Path) -> bool {
        self.observed.steps.as_ref().is_some_and(|uses| uses.covers(step, path))
    }

    /// Whether a step other than the compiler was seen to put this file in place.
    pub(super) fn is_from_other_step(&self, file: &Path) -> bool {
        let Some(uses) = &self.observed.steps else { return false };
        self.lifecycle.steps.iter().any(|step| match step.role {
            Role::Compiler => false,
            // This step only looks at a copy that is up to date.
            Role::Resources => uses.covers(step, file) && !step.excludes_class(file),
            _ => uses.has_written(step, file),
        })
    }
}

fn cannot_tell(step: &Step) -> Obstacle {
    format!("without tracing greentest cannot tell what the change means to {}", step.name)
}
