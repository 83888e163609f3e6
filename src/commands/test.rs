//! `run`, `measure`, `plan` and `flaky --hunt`.

use std::ffi::OsString;

use anyhow::Result;
use meters::{Kind, Meter, Model};

use super::{detect, meter};
use crate::events::{Event, Listener};
use crate::exit::{Exit, UsageError, misuse};
use crate::flaky::Predictor;
use crate::history::RunId;
use crate::interrupt;
use crate::notice::Notice;
use crate::order::Strategy;
use crate::portion::Portion;
use crate::predict::Forecast;
use crate::project::{self, Project};
use crate::report::{self, Console, Terminal};
use crate::run::{self, Conductor, Machine, Measurement, Policy, RerunPolicy, Reruns, Sources, Unaffected};
use crate::select::{Select, Selector};
use crate::settings::Settings;
use crate::store::machine::ThisMachine;
use crate::store::{Scope, Store};
use crate::summary::{Action, Summary};
use crate::tools::{Director, Job, Report, Request, Survey, Tool};

const HUNTING_ROUNDS: u32 = 10;

pub fn test(action: Action, settings: &Settings, words: &[OsString]) -> Result<Exit> {
    let (project, tool) = detect::detect(settings, words)?;
    let policy = policy(action, settings, tool.request())?;
    let machine = ThisMachine::new(&project.home);
    let options = meter::options(&settings.everywhere, &machine);
    interrupt::listen()?;

    let mut invocation =
        Invocation { action, settings, project, tool, policy, machine, model: options.model };
    let console = Console::new(settings.everywhere.json);
    let lock = project::lock(&invocation.project.checkout, || console.notice(&Notice::Queued));
    let (meter, notice) = meter::open(settings.everywhere.meter, &options);
    let kind = meter.kind();
    let result = lock.and_then(|lock| match lock {
        Some(_held) => invocation.carry_out(meter, notice),
        None => Ok(Summary::new(action, kind, Exit::SUCCESS)),
    });
    let mut summary = match result {
        Err(_) if interrupt::signal().is_some() => Summary::new(action, kind, Exit::SUCCESS),
        Err(error) if !matches!(action, Action::Plan | Action::Hunt) && !error.is::<UsageError>() => {
            invocation.fall_back(&error, kind)?
        }
        result => result?,
    };
    if let Some(signal) = interrupt::signal() {
        summary.interrupt(signal);
    }
    if settings.everywhere.json {
        report::print_json(&summary);
    }
    Ok(summary.exit)
}

fn policy(action: Action, settings: &Settings, request: &Request) -> Result<Policy> {
    let Settings { choosing, measuring, .. } = settings;
    let is_measuring = action == Action::Measure;
    let budget = choosing.budget.0.filter(|_| !is_measuring);
    let hunt = (action == Action::Hunt).then(|| measuring.runs.unwrap_or(HUNTING_ROUNDS));
    let unaffected = match (choosing.select, budget) {
        _ if is_measuring || hunt.is_some() || request.ships.is_some() => Unaffected::Run,
        (Some(Select::All), _) => Unaffected::Run,
        (None, Some(_)) => Unaffected::RunLast,
        _ => Unaffected::LeftOut,
    };
    let mut policy = Policy {
        unaffected,
        order: settings.order(),
        budget,
        bail: choosing.bail && !is_measuring && hunt.is_none(),
        require_complete: choosing.require_complete,
        isolate: request.isolated,
        reruns: Reruns {
            policy: if is_measuring { RerunPolicy::None } else { choosing.rerun_policy },
            limit: choosing.reruns,
            flaky_fails: choosing.flaky_fails,
        },
        hunt,
        portion: Portion::Whole,
        measurement: is_measuring.then(|| Measurement { rounds: measuring.runs, resumes: Vec::new() }),
    };
    if let Some(goal) = &request.ships {
        if policy.budget.is_some() {
            misuse!(
                "`{goal}` may ship code, so every test must run and a budget is refused; drop it, or give `--budget none`"
            );
        }
        if action != Action::Run || policy.isolate {
            misuse!(
                "`plan`, `measure`, `--hunt` and `--isolate` would carry out `{goal}` with tests left out or repeated; give only `clean` and `test`"
            );
        }
        (policy.order.strategy, policy.bail) = (Strategy::Original, false);
    }
    Ok(policy)
}

struct Invocation<'a> {
    action: Action,
    settings: &'a Settings,
    project: Project,
    tool: Box<dyn Tool>,
    policy: Policy,
    machine: ThisMachine,
    model: Model,
}

impl Invocation<'_> {
    /// An error means that no test has run.
    fn carry_out(&mut self, meter: Meter, notice: Option<Notice>) -> Result<Summary> {
        let request = self.tool.request().clone();
        let scope = Scope {
            machine: self.machine.name.clone(),
            meter: meter.kind(),
            mode: request.mode.clone(),
            isolated: self.policy.isolate,
        };
        let store = Store::open(&self.project.store, scope.clone())?;
        let archive = Box::new(Store::open(&self.project.store, scope)?);
        let selector = Selector { archive, rules: self.settings.rules.clone() };
        let selects = self.policy.unaffected == Unaffected::LeftOut;
        let mut history = store.history(Some(self.model))?;
        if self.policy.is_faithful() {
            history.jits.clear();
        }
        let forecast = Forecast::new(history, request.cleans);
        let (sources, predictor) = (Sources::new(&self.project.root), Predictor::new(&self.project.root));
        let mut terminal = Terminal::new(
            self.action,
            &meter.kind().into(),
            self.policy.budget,
            &request,
            &self.settings.everywhere,
        );
        let mut notices = Vec::from_iter(notice);

        if self.action == Action::Plan {
            let kind = meter.kind();
            drop(meter);
            let machine = Machine::new(self.policy.clone(), forecast, predictor, RunId(i64::MAX));
            let (survey, ending) = Survey::of(self.tool.as_mut(), selects, &|module, world| {
                machine.is_settled(module, &selector.select(module, world.clone()).0)
            })?;
            let (summary, notices) =
                run::rehearse(machine, sources, &selector, survey, ending, kind, notices);
            notices
                .iter()
                .map(Event::Notice)
                .chain([Event::Finished(&summary)])
                .try_for_each(|event| terminal.hear(event))?;
            return Ok(summary);
        }

        if let Some(measurement) = &mut self.policy.measurement {
            measurement.resumes = store.unfinished_measurement(measurement.rounds)?;
            measurement.resumes.retain(|&run| forecast.history.has_units_from(run));
            notices.extend((!measurement.resumes.is_empty()).then_some(Notice::Resuming));
        }
        let journal = store.begin_run(
            self.action,
            self.policy.measurement.as_ref().and_then(|measurement| measurement.rounds),
        )?;
        let machine = Machine::new(self.policy.clone(), forecast, predictor, journal.run);
        let mut conductor = Conductor::new(
            machine,
            sources,
            selector,
            meter,
            request,
            vec![Box::new(journal), Box::new(terminal)],
        );
        for notice in notices {
            conductor.hear(Report::Notice(notice));
        }
        let job = Job {
            selects,
            partial: selects
                || self.policy.hunt.is_some()
                || self.policy.is_gated()
                || self.policy.is_serial(),
            serial: self.policy.is_serial(),
            ..Job::default()
        };
        let ending = self.tool.drive(&job, &mut conductor)?;
        let (summary, calibration) = conductor.finish(ending);
        if let Err(error) = self.machine.calibrate(&calibration) {
            Console::new(self.settings.everywhere.json).notice(&Notice::StoreFailed(format!("{error:#}")));
        }
        Ok(summary)
    }

    /// greentest's trouble never blocks tests.
    fn fall_back(&self, error: &anyhow::Error, meter: Kind) -> Result<Summary> {
        let asked = [
            (self.policy.budget.is_some(), "the budget"),
            (self.policy.bail, "--bail"),
            (self.policy.reruns.flaky_fails, "--flaky-fails"),
            (self.policy.isolate, "--isolate"),
        ];
        let dropped = asked.into_iter().filter_map(|(is_asked, what)| is_asked.then_some(what));
        let notice = Notice::PlainCommand {
            cause: format!("{error:#}"),
            dropped: dropped.chain(["greentest's order", "energy figures"]).collect(),
        };
        let json = self.settings.everywhere.json;
        Console::new(json).notice(&notice);
        let mut summary = Summary::new(self.action, meter, self.tool.run_plainly(json)?);
        summary.record(&[notice]);
        Ok(summary)
    }
}
