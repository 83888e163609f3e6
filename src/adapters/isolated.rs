//! `--isolate`: invokes another tool once for each unit, and bills the unit for all of it.

use anyhow::Result;

use super::{
    Case, Control, Director, Ending, Job, Module, Report, Request, Round, Start, Status, Step, Survey, Tool,
    rounds,
};
use crate::domain::exit::Exit;
use crate::domain::unit::{ModuleId, UnitId};
use crate::platform::interrupt;

pub struct Isolated {
    tool: Box<dyn Tool>,
    request: Request,
}

impl Tool for Isolated {
    fn request(&self) -> &Request {
        &self.request
    }

    fn run_plainly(&self, json: bool) -> Result<Exit> {
        self.tool.run_plainly(json)
    }

    fn drive(&mut self, job: &Job, director: &mut dyn Director) -> Result<Ending> {
        let (survey, ending) = Survey::of(self.tool.as_mut(), job.selects, &|_, _| false)?;
        for notice in survey.notices {
            director.hear(Report::Notice(notice));
        }
        if !ending.exit.is_success() {
            return Ok(ending);
        }
        director.hear(Report::Projects { names: survey.projects, builder: None });
        for (module, world) in survey.modules {
            let control = Control {
                cannot_trim: module.control.cannot_trim,
                cannot_rerun: Some("--isolate runs each unit once"),
                overlaps: true,
                ..Control::default()
            };
            let isolated = Module { control, ..module.clone() };
            let failure = rounds::play(isolated, world, director, |round, director| {
                self.run_round(&module, round, director)
            })?;
            if failure.is_some() || interrupt::signal().is_some() {
                return Ok(failure.unwrap_or(ending));
            }
        }
        Ok(ending)
    }
}

impl Isolated {
    pub fn new(tool: Box<dyn Tool>) -> Self {
        Self { request: Request { isolated: true, ..tool.request().clone() }, tool }
    }

    /// Returns the first invocation that failed.
    fn run_round(
        &mut self,
        module: &Module,
        round: Round,
        director: &mut dyn Director,
    ) -> Result<Option<Ending>> {
        if !round.serial || module.control.cannot_trim.is_some() {
            return self.invoke(module, round, director);
        }
        let mut failure = None;
        for unit in round.units {
            let is_test = module.units.iter().any(|known| known.id == unit && known.may_hold_tests);
            if !is_test || !director.may_start(&unit) {
                continue;
            }
            director.hear(Report::UnitStarts { unit: unit.clone(), start: Start::default() });
            let alone = Round { units: vec![unit.clone()], trimmed: true, pinned: 1, ..Round::default() };
            let ending = self.invoke(module, alone, director)?;
            if interrupt::signal().is_some() {
                break;
            }
            director.hear(Report::UnitEnds(unit));
            failure = failure.or(ending);
        }
        Ok(failure)
    }

    fn invoke(&mut self, module: &Module, round: Round, outer: &mut dyn Director) -> Result<Option<Ending>> {
        let alone = round.units.first().filter(|_| round.trimmed).cloned();
        let mut solo = Solo { module: &module.id, round: Some(round), outer, saw_failure: false };
        let job = Job { partial: true, only: Some(module.project.clone()), ..Job::default() };
        let ending = self.tool.drive(&job, &mut solo)?;
        let failed = !ending.exit.is_success() && interrupt::signal().is_none();
        if let Some(unit) = alone.filter(|_| failed && !solo.saw_failure) {
            let case = Case::failed("", "the build failed", ending.last_words.clone());
            outer.hear(Report::Case { unit, case });
        }
        Ok(failed.then_some(ending))
    }
}

/// Runs one round in one module, and passes on the results but not the timing.
struct Solo<'a> {
    module: &'a ModuleId,
    round: Option<Round>,
    outer: &'a mut dyn Director,
    saw_failure: bool,
}

impl Director for Solo<'_> {
    fn hear(&mut self, report: Report) {
        if let Report::Case { case, .. } = &report {
            self.saw_failure |= case.status == Status::Failed;
        }
        if matches!(report, Report::Case { .. } | Report::Used { .. } | Report::Notice(_) | Report::Waiting) {
            self.outer.hear(report);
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
