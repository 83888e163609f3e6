//! Has a tool build the project and name its units, without running any.

use std::rc::Rc;

use anyhow::Result;

use super::{Director, Ending, Job, Module, Report, Step, Tool};
use crate::notice::Notice;
use crate::pace::Build;
use crate::unit::{ModuleId, UnitId};
use crate::world::World;

#[derive(Default)]
pub struct Survey {
    pub projects: Vec<String>,
    pub modules: Vec<(Module, Rc<World>)>,
    pub notices: Vec<Notice>,
    pub build: Build,
}

impl Survey {
    pub fn of(tool: &mut dyn Tool, selects: bool) -> Result<(Self, Ending)> {
        let mut survey = Self::default();
        let ending = tool.drive(&Job { partial: true, selects, dry: true, ..Job::default() }, &mut survey)?;
        Ok((survey, ending))
    }
}

impl Director for Survey {
    fn hear(&mut self, report: Report) {
        match report {
            Report::Projects { names, .. } => self.projects = names,
            Report::ModuleReady(module, world) => self.modules.push((module, world)),
            Report::Notice(notice) => self.notices.push(notice),
            Report::Building(build) => self.build = build,
            _ => {}
        }
    }

    fn next_step(&mut self, _: &ModuleId) -> Step {
        Step::Done { verdict: None }
    }

    fn may_start(&mut self, _: &UnitId) -> bool {
        false
    }
}
