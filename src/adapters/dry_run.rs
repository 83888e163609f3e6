//! Has an adapter build the project and list its units, without running any. `greentest plan` and `--isolate` start
//! this way.

use std::rc::Rc;

use anyhow::Result;

use super::{Adapter, AdapterEvent, Job, Module, Scheduler, Step, ToolResult};
use crate::domain::build_kind::BuildKind;
use crate::domain::notice::Notice;
use crate::domain::unit::{ModuleId, UnitId};
use crate::inputs::InputState;

/// What the adapter reported.
#[derive(Default)]
pub struct DryRun {
    pub projects: Vec<String>,
    pub modules: Vec<(Module, Rc<InputState>)>,
    pub notices: Vec<Notice>,
    pub build: BuildKind,
}

/// Whether none of a module's units would run.
type NothingToRun<'a> = &'a dyn Fn(&Module, &Rc<InputState>) -> bool;

struct DryRunScheduler<'a> {
    dry_run: DryRun,
    has_nothing_to_run: NothingToRun<'a>,
}

impl DryRun {
    pub fn of(
        tool: &mut dyn Adapter,
        selects: bool,
        has_nothing_to_run: NothingToRun<'_>,
    ) -> Result<(Self, ToolResult)> {
        let mut scheduler = DryRunScheduler { dry_run: Self::default(), has_nothing_to_run };
        let result =
            tool.drive(&Job { partial: true, selects, dry: true, ..Job::default() }, &mut scheduler)?;
        Ok((scheduler.dry_run, result))
    }
}

impl Scheduler for DryRunScheduler<'_> {
    fn handle(&mut self, event: AdapterEvent) {
        match event {
            AdapterEvent::Projects { names, .. } => self.dry_run.projects = names,
            AdapterEvent::ModuleReady(module, input_state) => {
                self.dry_run.modules.push((module, input_state));
            }
            AdapterEvent::Notice(notice) => self.dry_run.notices.push(notice),
            AdapterEvent::Building(build) => self.dry_run.build = build,
            _ => {}
        }
    }

    fn next_step(&mut self, _: &ModuleId) -> Step {
        Step::Done { verdict: None }
    }

    fn may_start(&mut self, _: &UnitId) -> bool {
        false
    }

    fn has_nothing_to_run(&mut self, module: &Module, input_state: &Rc<InputState>) -> bool {
        (self.has_nothing_to_run)(module, input_state)
    }
}
