//! The modules of a run: those that the build has reached, and those that it is expected to reach.

use std::ops::{Index, IndexMut};

use super::Policy;
use super::attempt::Attempt;
use super::module_run::ModuleRun;
use super::sharding::ExcludedUnits;
use crate::domain::history::{History, UnitRecord};
use crate::domain::unit::{ModuleId, UnitId};

/// A module that the build has not reached. Its units are known only from earlier runs.
pub struct ExpectedModule {
    pub project: String,
    pub id: ModuleId,
    excluded: ExcludedUnits,
}

impl ExpectedModule {
    /// The units with tests that this run is responsible for.
    pub fn tests<'a>(&'a self, history: &'a History) -> impl Iterator<Item = &'a UnitId> {
        history.tests_of(&self.id).filter(|unit| !self.excluded.contains(unit))
    }
}

/// Indexing gives a module that the build has reached.
#[derive(Default)]
pub struct Modules {
    reached: Vec<ModuleRun>,
    upcoming: Vec<ExpectedModule>,
    /// The modules that the build went past without testing.
    bypassed: Vec<ExpectedModule>,
    /// Projects are built while tests run, so their modules may become ready in any order.
    builds_concurrently: bool,
}

impl Modules {
    /// Expects the modules that these projects had in earlier runs, or one module for a new project.
    pub fn add_projects(
        &mut self,
        projects: &[String],
        builds_concurrently: bool,
        policy: &Policy,
        history: &History,
    ) {
        self.builds_concurrently = builds_concurrently;
        for project in projects {
            let mut ids: Vec<ModuleId> = history.modules_of(project).cloned().collect();
            ids.retain(|id| policy.packages || !history.modules[id].needs_packaging);
            ids.sort();
            if ids.is_empty() {
                ids.push(ModuleId::new(project));
            }
            for id in ids {
                let units = history.modules.get(&id).map_or(&[][..], |record| &record.units);
                let excluded = ExcludedUnits::among(&policy.suite_part, units, history);
                self.upcoming.push(ExpectedModule { project: project.clone(), id, excluded });
            }
        }
    }

    /// Adds a module that is ready. If projects are built in order, also marks as bypassed the earlier projects'
    /// modules that never became ready.
    pub fn add_reached(&mut self, run: ModuleRun) {
        let position = self.upcoming.iter().position(|next| next.project == run.module().project);
        if let Some(position) = position.filter(|_| !self.builds_concurrently) {
            self.bypassed.extend(self.upcoming.drain(..position));
        }
        self.upcoming.retain(|next| next.id != run.module().id);
        self.reached.push(run);
    }

    pub fn reached(&self) -> &[ModuleRun] {
        &self.reached
    }

    pub fn reached_ids(&self) -> impl Iterator<Item = &ModuleId> {
        self.reached.iter().map(|run| &run.module().id)
    }

    pub fn upcoming(&self) -> &[ExpectedModule] {
        &self.upcoming
    }

    /// The units of the upcoming modules that this run is responsible for.
    pub fn upcoming_tests<'a>(&'a self, history: &'a History) -> impl Iterator<Item = &'a UnitId> {
        self.upcoming.iter().flat_map(|next| next.tests(history))
    }

    /// The bypassed modules, then the upcoming ones.
    pub fn unreached(&self) -> impl Iterator<Item = &ExpectedModule> {
        self.bypassed.iter().chain(&self.upcoming)
    }

    pub fn take_unreached(&mut self) -> Vec<ExpectedModule> {
        self.bypassed.drain(..).chain(self.upcoming.drain(..)).collect()
    }

    pub fn index_of(&self, module: &ModuleId) -> Option<usize> {
        self.reached.iter().rposition(|run| run.module().id == *module)
    }

    pub fn get(&self, module: &ModuleId) -> Option<&ModuleRun> {
        self.index_of(module).map(|index| &self.reached[index])
    }

    pub fn of_unit(&self, unit: &UnitId, history: &History) -> Option<&ModuleRun> {
        self.get(&history.units.get(unit)?.module)
    }

    /// The index of the module that a unit runs in. A unit that no module listed, such as one from a suite
    /// file, is added to `history` under the latest module that is not done.
    pub fn register_unit(&self, unit: &UnitId, history: &mut History) -> Option<usize> {
        let listed = history.units.get(unit).map(|record| record.module.clone());
        let module =
            listed.or_else(|| Some(self.reached.iter().rfind(|run| !run.is_done())?.module().id.clone()))?;
        history.units.entry(unit.clone()).or_insert_with(|| UnitRecord::new(module.clone()));
        self.index_of(&module)
    }

    /// The unit's latest attempt, in a round of any kind.
    pub fn latest_attempt(&self, unit: &UnitId, history: &History) -> Option<&Attempt> {
        self.of_unit(unit, history)?.rounds().iter().rev().find_map(|round| round.attempts.get(unit))
    }
}

impl Index<usize> for Modules {
    type Output = ModuleRun;

    fn index(&self, index: usize) -> &ModuleRun {
        &self.reached[index]
    }
}

impl IndexMut<usize> for Modules {
    fn index_mut(&mut self, index: usize) -> &mut ModuleRun {
        &mut self.reached[index]
    }
}
