//! One run of a project, from taking the checkout's lock to the summary. An `Invocation` connects the store,
//! selection, the adapter and the reporters.

use std::ffi::OsString;

use anyhow::Result;
use meters::{Kind, Meter, Options};

use super::{detect, meter, policy};
use crate::adapters::{Adapter, AdapterEvent, DryRun, Job, Scheduler};
use crate::cli::settings::Settings;
use crate::domain::exit::{Exit, UsageError};
use crate::domain::history::RunId;
use crate::domain::notice::Notice;
use crate::domain::shard::SuitePart;
use crate::domain::summary::{Action, Summary};
use crate::flaky::Predictor;
use crate::plan::predict::Forecast;
use crate::platform::interrupt;
use crate::platform::log_limit::LogLimit;
use crate::platform::project::{self, Project};
use crate::report::{Console, OutputFiles, Terminal};
use crate::run::events::{Event, Listener};
use crate::run::{self, LiveRun, Policy, RunState, Sources, Unaffected};
use crate::select::Selector;
use crate::store::machine::LocalMachine;
use crate::store::{ProfileConditions, Store};

/// Where a run's events go, besides the store.
#[derive(Default)]
pub struct RunOutputs {
    pub files: OutputFiles,
    /// Show no live view or summary on the terminal.
    pub is_quiet: bool,
}

pub struct Invocation<'a> {
    action: Action,
    settings: &'a Settings,
    project: Project,
    tool: Box<dyn Adapter>,
    policy: Policy,
    machine: LocalMachine,
    options: Options,
}

impl<'a> Invocation<'a> {
    pub fn new(
        action: Action,
        settings: &'a Settings,
        tool_args: &[OsString],
        suite_part: SuitePart,
    ) -> Result<Self> {
        let (project, tool) = detect::detect(settings, tool_args)?;
        let policy = policy::policy(action, settings, &project, tool.request(), suite_part)?;
        let machine = LocalMachine::new(&project.home);
        let options = meter::options(&settings.general, &machine);
        Ok(Self { action, settings, project, tool, policy, machine, options })
    }

    pub fn run(mut self, outputs: &RunOutputs) -> Result<Summary> {
        let (action, general) = (self.action, &self.settings.general);
        let lock =
            project::lock(&self.project.checkout, || Console::new(general.json).notice(&Notice::LockBusy));
        let (meter, notice) = meter::open(general.meter, &self.options);
        let kind = meter.kind();
        let result = lock.and_then(|lock| match lock {
            Some(_held) => {
                let _limit = LogLimit::new(self.project.log());
                self.execute(meter, notice, outputs)
            }
            None => Ok(Summary::new(action, kind, Exit::SUCCESS)),
        });
        let mut summary = match result {
            Err(_) if interrupt::signal().is_some() => Summary::new(action, kind, Exit::SUCCESS),
            Err(error) if !matches!(action, Action::Plan | Action::Hunt) && !error.is::<UsageError>() => {
                self.fall_back(&error, kind)?
            }
            result => result?,
        };
        if let Some(signal) = interrupt::signal() {
            summary.interrupt(signal);
        }
        Ok(summary)
    }

    /// Carries out the run or the plan. If this returns an error, no test has run.
    fn execute(&mut self, meter: Meter, notice: Option<Notice>, outputs: &RunOutputs) -> Result<Summary> {
        let request = self.tool.request().clone();
        let scope = ProfileConditions {
            machine: self.machine.name.clone(),
            meter: meter.kind(),
            mode: request.mode.clone(),
            isolated: self.policy.isolate,
        };
        let store = Store::open(&self.project.store, scope.clone())?;
        let pass_store = Box::new(Store::open(&self.project.store, scope)?);
        let allows_splitting = self.policy.budget.is_some()
            || self.policy.is_serial()
            || !self.policy.suite_part.is_whole()
            || self.policy.hunt.is_some();
        let own_paths = self.project.own_paths.clone();
        let selector =
            Selector { pass_store, rules: self.settings.rules.clone(), own_paths, allows_splitting };
        let mut history = store.history(Some(self.options.model))?;
        let mut notices = Vec::from_iter(notice);
        let wants_failed = self.settings.selection.failed && self.policy.action() == Action::Run;
        if wants_failed && !self.policy.narrow_to_failed(&history) {
            notices.push(Notice::NothingFailed);
        }
        let selects = self.policy.unaffected == Unaffected::LeftOut || self.policy.only_failed;
        if self.policy.is_like_plain_run() {
            history.jits.clear();
        }
        let forecast = Forecast::new(history, request.cleans);
        let (sources, predictor) = (Sources::new(&self.project.root), Predictor::new(&self.project.root));
        let mut listeners: Vec<Box<dyn Listener>> = vec![Box::new(outputs.files.clone())];
        if !outputs.is_quiet {
            let (meter, options) = (meter.kind().into(), &self.settings.general);
            listeners.push(Box::new(Terminal::new(
                self.action,
                &meter,
                self.policy.budget,
                &request,
                Console::new(options.json),
                options.dir.as_deref(),
            )));
        }

        if self.action == Action::Plan {
            let kind = meter.kind();
            drop(meter);
            let state = RunState::new(self.policy.clone(), forecast, predictor, RunId(i64::MAX));
            let (dry_run, result) = DryRun::of(self.tool.as_mut(), selects, &|module, input_state| {
                state.has_nothing_to_run(module, &selector.select(module, input_state).0)
            })?;
            let (summary, notices) = run::simulate(state, sources, &selector, dry_run, result, kind, notices);
            for event in notices.iter().map(Event::Notice).chain([Event::Finished(&summary)]) {
                listeners.iter_mut().try_for_each(|listener| listener.handle(event))?;
            }
            return Ok(summary);
        }

        if let Some(measurement) = &mut self.policy.measurement {
            measurement.resumed_runs = store.unfinished_measurement(measurement.rounds)?;
            measurement.resumed_runs.retain(|&run| forecast.history.has_units_from(run));
            notices.extend((!measurement.resumed_runs.is_empty()).then_some(Notice::Resuming));
        }
        let run_writer = store.begin_run(
            self.action,
            self.policy.measurement.as_ref().and_then(|measurement| measurement.rounds),
        )?;
        let state = RunState::new(self.policy.clone(), forecast, predictor, run_writer.run);
        listeners.insert(0, Box::new(run_writer));
        let mut live_run = LiveRun::new(state, sources, selector, meter, request, listeners);
        for notice in notices {
            live_run.handle(AdapterEvent::Notice(notice));
        }
        let job = Job {
            selects,
            partial: selects
                || !self.policy.suite_part.is_whole()
                || self.policy.hunt.is_some()
                || self.policy.is_gated()
                || self.policy.is_serial(),
            serial: self.policy.is_serial(),
            test_timeout: self.settings.build.test_timeout.0,
            ..Job::default()
        };
        let result = self.tool.drive(&job, &mut live_run)?;
        let (summary, calibration) = live_run.finish(result);
        if let Err(error) = self.machine.calibrate(&calibration) {
            Console::new(self.settings.general.json).notice(&Notice::StoreFailed(format!("{error:#}")));
        }
        Ok(summary)
    }

    /// Runs the plain build command, so that an error in greentest never blocks the tests.
    fn fall_back(&self, error: &anyhow::Error, meter: Kind) -> Result<Summary> {
        let features = [
            (self.policy.budget.is_some(), "the budget"),
            (self.policy.bail, "--bail"),
            (self.settings.selection.failed, "--failed"),
            (self.settings.build.test_timeout.0.is_some(), "--test-timeout"),
            (self.policy.reruns.flaky_fails, "--flaky-fails"),
            (self.policy.isolate, "--isolate"),
            (self.policy.suite_part.shard().is_some(), "--shard"),
        ];
        let dropped = features.into_iter().filter_map(|(is_asked, what)| is_asked.then_some(what));
        let notice = Notice::PlainCommand {
            cause: format!("{error:#}"),
            dropped: dropped.chain(["greentest's order", "energy figures"]).collect(),
        };
        let json = self.settings.general.json;
        Console::new(json).notice(&notice);
        let mut summary = Summary::new(self.action, meter, self.tool.run_plainly(json)?);
        summary.record(&[notice]);
        Ok(summary)
    }
}
