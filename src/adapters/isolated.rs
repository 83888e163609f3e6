//! `--isolate`: wraps another adapter, invokes the build tool once for each unit, and counts the whole invocation
//! as that unit's cost.

use std::time::Duration;

use anyhow::Result;

use super::{
    Adapter, AdapterEvent, Case, Control, DryRun, Job, Module, Request, Round, Scheduler, Start, Status,
    Step, ToolResult, rounds,
};
use crate::domain::exit::Exit;
use crate::domain::unit::{ModuleId, UnitId};
use crate::platform::interrupt;

pub struct Isolated {
    tool: Box<dyn Adapter>,
    request: Request,
    test_timeout: Option<Duration>,
}

impl Adapter for Isolated {
    fn request(&self) -> &Request {
        &self.request
    }

    fn run_plainly(&self, json: bool) -> Result<Exit> {
        self.tool.run_plainly(json)
    }

    fn drive(&mut self, job: &Job, scheduler: &mut dyn Scheduler) -> Result<ToolResult> {
        self.test_timeout = job.test_timeout;
        let (dry_run, result) = DryRun::of(self.tool.as_mut(), job.selects, &|_, _| false)?;
        for notice in dry_run.notices {
            scheduler.handle(AdapterEvent::Notice(notice));
        }
        if !result.exit.is_success() {
            return Ok(result);
        }
        scheduler.handle(AdapterEvent::Projects { names: dry_run.projects, builder: None });
        for (module, input_state) in dry_run.modules {
            let control = Control {
                cannot_omit_units: module.control.cannot_omit_units,
                cannot_rerun: Some("--isolate runs each unit once"),
                runs_units_concurrently: true,
                ..Control::default()
            };
            let isolated = Module { control, ..module.clone() };
            let failure = rounds::run_all(isolated, input_state, scheduler, |round, scheduler| {
                self.run_round(&module, round, scheduler)
            })?;
            if failure.is_some() || interrupt::signal().is_some() {
                return Ok(failure.unwrap_or(result));
            }
        }
        Ok(result)
    }
}

impl Isolated {
    pub fn new(tool: Box<dyn Adapter>) -> Self {
        Self { request: Request { isolated: true, ..tool.request().clone() }, tool, test_timeout: None }
    }

    /// Returns the result of the first invocation that failed, if any did.
    fn run_round(
        &mut self,
        module: &Module,
        round: Round,
        scheduler: &mut dyn Scheduler,
    ) -> Result<Option<ToolResult>> {
        if !round.serial || module.control.cannot_omit_units.is_some() {
            return self.invoke(module, round, scheduler);
        }
        let mut failure = None;
        for unit in round.units {
            let may_be_test = module.units.iter().any(|known| known.id == unit && known.may_hold_tests);
            if !may_be_test || !scheduler.may_start(&unit) {
                continue;
            }
            scheduler.handle(AdapterEvent::UnitStarts { unit: unit.clone(), start: Start::default() });
            let alone = Round { units: vec![unit.clone()], trimmed: true, pinned: 1, ..Round::default() };
            let result = self.invoke(module, alone, scheduler)?;
            if interrupt::signal().is_some() {
                break;
            }
            scheduler.handle(AdapterEvent::UnitEnds(unit));
            failure = failure.or(result);
        }
        Ok(failure)
    }

    /// Invokes the build tool for one round. Returns the result only if the invocation failed.
    fn invoke(
        &mut self,
        module: &Module,
        round: Round,
        outer: &mut dyn Scheduler,
    ) -> Result<Option<ToolResult>> {
        let alone = round.units.first().filter(|_| round.trimmed).cloned();
        let mut single_round =
            SingleRoundScheduler { module: &module.id, round: Some(round), outer, saw_failure: false };
        let job = Job {
            partial: true,
            only: Some(module.project.clone()),
            test_timeout: self.test_timeout,
            ..Job::default()
        };
        let result = self.tool.drive(&job, &mut single_round)?;
        let failed = !result.exit.is_success() && interrupt::signal().is_none();
        if let Some(unit) = alone.filter(|_| failed && !single_round.saw_failure) {
            let case = Case::failed("", "the build failed", result.failure_output.clone());
            outer.handle(AdapterEvent::Case { unit, case });
        }
        Ok(failed.then_some(result))
    }
}

/// Has the wrapped adapter run one round of one module. It forwards the results to `outer`, but not the events that
/// time the units, since `Isolated` times the whole invocation.
struct SingleRoundScheduler<'a> {
    module: &'a ModuleId,
    round: Option<Round>,
    outer: &'a mut dyn Scheduler,
    saw_failure: bool,
}

impl Scheduler for SingleRoundScheduler<'_> {
    fn handle(&mut self, event: AdapterEvent) {
        if let AdapterEvent::Case { case, .. } = &event {
            self.saw_failure |= case.status == Status::Failed;
        }
        if matches!(
            event,
            AdapterEvent::CaseStarts { .. }
                | AdapterEvent::CasePauses { .. }
                | AdapterEvent::Case { .. }
                | AdapterEvent::UnitIsEmpty(_)
                | AdapterEvent::Used { .. }
                | AdapterEvent::Notice(_)
                | AdapterEvent::Waiting
        ) {
            self.outer.handle(event);
        }
    }

    fn next_step(&mut self, module: &ModuleId) -> Step {
        if module != self.module {
            return Step::Done { verdict: None };
        }
        self.round.take().map_or(Step::Done { verdict: Some(0) }, Step::Round)
    }

    fn may_start(&mut self, _: &UnitId) -> bool {
        true
    }
}
