//! Has a tool build the project and name its units, without running any.

use std::rc::Rc;

use anyhow::Result;

use super::{Director, Ending, Job, Module, Report, Step, Tool};
use crate::domain::build_kind::Build;
use crate::domain::notice::Notice;
use crate::domain::unit::{ModuleId, UnitId};
use crate::inputs::World;

#[derive(Default)]
pub struct Survey {
    pub projects: Vec<String>,
    pub modules: Vec<(Module, Rc<World>)>,
    pub notices: Vec<Notice>,
    pub build: Build,
}

/// Whether none of a module's units would run.
type Settled<'a> = &'a dyn Fn(&Module, &Rc<World>) -> bool;

struct Surveyor<'a> {
    survey: Survey,
    is_settled: Settled<'a>,
}

impl Survey {
    pub fn of(tool: &mut dyn Tool, selects: bool, is_settled: Settled<'_>) -> Result<(Self, Ending)> {
        let mut surveyor = Surveyor { survey: Self::default(), is_settled };
        let ending =
            tool.drive(&Job { partial: true, selects, dry: true, ..Job::default() }, &mut surveyor)?;
        Ok((surveyor.survey, ending))
    }
}

impl Director for Surveyor<'_> {
    fn hear(&mut self, report: Report) {
        match report {
            Report::Projects { names, .. } => self.survey.projects = names,
            Report::ModuleReady(module, world) => self.survey.modules.push((module, world)),
            Report::Notice(notice) => self.survey.notices.push(notice),
            Report::Building(build) => self.survey.build = build,
            _ => {}
        }
    }

    fn next_step(&mut self, _: &ModuleId) -> Step {
        Step::Done { verdict: None }
    }

    fn may_start(&mut self, _: &UnitId) -> bool {
        false
    }

    fn is_settled(&mut self, module: &Module, world: &Rc<World>) -> bool {
        (self.is_settled)(module, world)
    }
}
