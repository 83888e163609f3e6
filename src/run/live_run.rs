//! Connects the [`RunState`] to a real run. [`LiveRun`] takes the adapter's events and questions, starts or ends
//! the meter's spans at each event, and sends the results on to the listeners: the store, the terminal and the
//! report files.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use meters::{Calibration, Kind, Meter, Recorder, Usage};

use super::attempt::Attempt;
use super::energy_accounts::{EnergyAccounts, Entry, FinalAccounts};
use super::module_run::ModuleRun;
use super::running_tests::RunningTests;
use super::sources::Sources;
use super::state::RunState;
use super::summary::add_usage;
use super::{jit, verdict, warnings};
use crate::adapters::{AdapterEvent, FixtureStep, Module, Request, Scheduler, Status, Step, ToolResult};
use crate::domain::build_kind::BuildKind;
use crate::domain::cost::Cost;
use crate::domain::history::{Sample, SampleBasis, Subject};
use crate::domain::input::Input;
use crate::domain::notice::Notice;
use crate::domain::summary::{Action, Summary};
use crate::domain::unit::{ModuleId, Outcome, UnitId};
use crate::inputs::InputState;
use crate::plan::predict::CostEstimator;
use crate::platform::interrupt;
use crate::run::events::{Event, Listener, Progress};
use crate::select::{PassCollector, Selections, Selector};

/// Progress is reported no more often than this, since drawing it costs energy too.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(450);

pub struct LiveRun {
    accounts: EnergyAccounts,
    meter: Kind,
    sources: Sources,
    selector: Selector,
    /// For each module that is not done, what is needed to record its passes.
    selections: HashMap<ModuleId, PassCollector>,
    /// The selections that `has_nothing_to_run` has computed. A selection is reused if its module then becomes
    /// ready with the same `InputState` object.
    early_selections: Vec<(ModuleId, Rc<InputState>, (Selections, PassCollector))>,
    running: RunningTests,
    /// The units that ran and found no test.
    empty_units: HashSet<UnitId>,
    last_progress: Instant,
    dispatcher: Dispatcher,
}

/// Holds the run's state, and sends events about it to the listeners.
struct Dispatcher {
    state: RunState,
    request: Request,
    listeners: Vec<Box<dyn Listener>>,
    shown_notices: Vec<Notice>,
}

impl LiveRun {
    pub fn new(
        state: RunState,
        sources: Sources,
        selector: Selector,
        meter: Meter,
        request: Request,
        listeners: Vec<Box<dyn Listener>>,
    ) -> Self {
        let dispatcher = Dispatcher { state, request, listeners, shown_notices: Vec::new() };
        Self {
            meter: meter.kind(),
            accounts: EnergyAccounts::open(Recorder::start(meter)),
            sources,
            selector,
            selections: HashMap::new(),
            early_selections: Vec::new(),
            running: RunningTests::default(),
            empty_units: HashSet::new(),
            last_progress: Instant::now(),
            dispatcher,
        }
    }

    fn pass_collector(&mut self, unit: &UnitId) -> Option<&mut PassCollector> {
        self.selections.get_mut(&self.dispatcher.state.history().units.get(unit)?.module)
    }

    fn end_overhead(&mut self, subject: &Subject) {
        self.accounts.bill_overhead(Some(subject.clone()));
        self.accounts.close(subject, self.dispatcher.request.cleans, 1);
    }

    fn round_ends(&mut self, module: &ModuleId, passed: bool) {
        let state = &mut self.dispatcher.state;
        state.round_ends(module, passed);
        let Some(run) = state.modules().get(module) else { return };
        let Some(round) = run.rounds().last() else { return };
        let untimed: Vec<UnitId> =
            round.started.iter().filter(|unit| !round.attempts[*unit].is_timed).cloned().collect();
        // Keep the round's overhead as a sample only if it is typical. It is not typical in a later round, where
        // the build tool is already warm, or if a unit was not timed, since that unit's cost is then mixed into
        // the overhead.
        let is_typical = (run.rounds().len() == 1 || round.is_jit_trial())
            && untimed.is_empty()
            && !run.module().is_named_or_debugged;
        let occurrences = if run.module().control.process_per_unit {
            round.started.len()
        } else {
            round.started.len().min(1)
        };
        round.started.iter().for_each(|unit| self.running.end_unit(unit));
        self.accounts.round_ends(&round.started);
        self.accounts.bill_overhead(Some(Subject::Close(module.clone())));
        for subject in [Subject::Launch(module.clone()), Subject::Close(module.clone())] {
            self.accounts.close(
                &subject,
                self.dispatcher.request.cleans,
                if is_typical { occurrences } else { 0 },
            );
        }
        for unit in &untimed {
            self.dispatcher.unit_finished(unit, None);
        }
    }

    /// Sends a finished module's passes and failures to the store. Sends nothing under `--failed`, which makes no
    /// order check: a unit may have passed only because the unit that breaks it was left out.
    fn record_passes(&mut self, module: &ModuleId) {
        let state = &mut self.dispatcher.state;
        if state.policy().only_failed {
            return;
        }
        let (Some(mut selection), Some(index)) =
            (self.selections.remove(module), state.modules().index_of(module))
        else {
            return;
        };
        for (unit, cases) in selection.earlier_failures() {
            let run = &state.modules()[index];
            if run.results().has_passed_every_case(unit, state.history()) && !run.has_failure_beside(unit) {
                state.record_flips(unit, cases);
            }
        }
        let results = state.modules()[index].results();
        let units = || results.counted_rounds().flat_map(|round| &round.started);
        units()
            .filter(|unit| results.reported_no_test(unit))
            .for_each(|unit| selection.reported_no_test(unit));
        let failed = units().filter_map(|unit| Some((unit.clone(), results.own_failures(unit)?))).collect();
        let new_passes = selection.new_passes(|unit| results.has_earned_pass(unit, state.history()), failed);
        self.dispatcher.emit(Event::PassesRecorded(&new_passes));
    }

    /// Records the meter's latest results, and sends pending notices, JIT choices and progress to the
    /// listeners.
    fn flush(&mut self) {
        for entry in self.accounts.take_completed() {
            self.dispatcher.record_entry(&entry);
        }
        for notice in self.dispatcher.state.take_notices() {
            self.dispatcher.show_notice(notice);
        }
        for (module, jit) in self.dispatcher.state.take_jit_choices() {
            self.dispatcher.emit(Event::JitChosen { module: &module, jit });
        }
        if self.last_progress.elapsed() >= PROGRESS_INTERVAL {
            self.last_progress = Instant::now();
            self.report_progress();
        }
    }

    fn report_progress(&mut self) {
        let forecast = self.dispatcher.state.forecast();
        // Count the unit's fixtures too, since it may be the one that loads them.
        let usual_time = |unit: &UnitId| {
            forecast.profile(unit).map(|_| CostEstimator::default().charge(forecast, [unit]).total().time)
        };
        if let Some(warning) = self.running.next_warning(usual_time) {
            self.dispatcher.show_notice(warning);
        }
        let (waiting, time_left) = self.dispatcher.state.remaining_work();
        self.dispatcher.emit(Event::Progress(Progress {
            running: &self.running.list(),
            joules: self.accounts.spent().total.joules,
            started: self.dispatcher.state.started_count(),
            waiting,
            time_left,
        }));
    }

    /// Ends the run. Returns the summary, and a calibration of this machine's power from the run's measurements.
    pub fn finish(mut self, result: ToolResult) -> (Summary, Calibration) {
        let signal = interrupt::signal();
        if signal.is_none() && result.exit.is_success() {
            self.end_overhead(&Subject::Tail);
            self.dispatcher.clear_untested_modules();
        }
        let Self { accounts, meter, mut dispatcher, running, empty_units, .. } = self;
        let FinalAccounts { last, all, recording } = accounts.finish();
        for entry in &last {
            dispatcher.record_entry(entry);
        }
        dispatcher.state.refresh_forecast();
        let unfinished = dispatcher
            .state
            .modules()
            .reached()
            .iter()
            .filter(|run| !run.is_done())
            .map(|run| run.module().id.clone());
        unfinished.collect::<Vec<_>>().iter().for_each(|module| dispatcher.save_history(module));

        let action = dispatcher.state.policy().action();
        let interrupted: HashSet<UnitId> =
            all.iter().filter(|entry| !entry.is_complete()).filter_map(|entry| entry.payer.clone()).collect();
        let summarizer = dispatcher.state.summarizer();
        let mut summary = summarizer.summarize(action, meter, result, &interrupted);
        match action {
            Action::Measure => summarizer.add_profiles(&mut summary, None),
            _ => add_usage(&mut summary, &all, recording.total),
        }
        for unit in summary.tests.iter_mut().filter(|unit| empty_units.contains(&unit.id)) {
            unit.cases.skipped = 0;
        }
        summary.unfinished = running.list();
        summary.spent_joules = recording.total.joules;
        if signal.is_none() && dispatcher.request.publishes.is_none() {
            summarizer.compare_with_last_full_run(&mut summary);
        }
        if signal.is_none() {
            let is_compiling =
                |entry: &&Entry| entry.subject == Subject::Startup && dispatcher.request.starts_by_compiling;
            let compiling = all.iter().filter(is_compiling).filter_map(|entry| entry.usage?.joules).sum();
            let is_quiet = warnings::busy_machine(recording.total).is_none();
            summarizer.compare_with_plain_command(&mut summary, dispatcher.state.id(), compiling, is_quiet);
        }
        summary.reruns = summarizer.repeats();
        if let Some(signal) = signal {
            summary.interrupt(signal);
        }

        let fault = recording.fault.map(Notice::MeterFailed);
        let warnings = warnings::after_run(&dispatcher.state, &dispatcher.request, &summary, recording.total);
        for notice in dispatcher.state.take_notices().into_iter().chain(fault).chain(warnings) {
            dispatcher.show_notice(notice);
        }
        summary.record(&dispatcher.shown_notices);
        dispatcher.emit(Event::Finished(&summary));
        (summary, recording.calibration)
    }
}

impl Scheduler for LiveRun {
    fn handle(&mut self, event: AdapterEvent) {
        if interrupt::was_suspended() {
            self.accounts.disturb();
        }
        self.running.handle(&event);
        let state = &mut self.dispatcher.state;
        match event {
            AdapterEvent::Installing(true) => self.accounts.bill_overhead(Some(Subject::Startup)),
            AdapterEvent::Installing(false) => self.accounts.bill_overhead(None),
            AdapterEvent::Resident(process) => self.accounts.adopt(process),
            AdapterEvent::Building(build) => state.set_build(build),
            AdapterEvent::Projects { names, builder } => {
                state.forecast_for_build();
                state
                    .add_projects(&names, builder.is_some(), &mut |unit, path| self.sources.read(unit, path));
                self.accounts.builder = builder;
                self.end_overhead(&Subject::Startup);
            }
            AdapterEvent::ModuleReady(module, input_state) => {
                let build = Subject::Build(module.id.clone());
                let early_selection = self
                    .early_selections
                    .extract_if(.., |(id, inputs, _)| *id == module.id && Rc::ptr_eq(inputs, &input_state))
                    .next();
                let (selections, selection) = early_selection
                    .map_or_else(|| self.selector.select(&module, &input_state), |(.., early)| early);
                self.selections.insert(module.id.clone(), selection);
                state.module_ready(module, selections, &mut |unit, path| self.sources.read(unit, path));
                if state.policy().budget.is_some() {
                    state.estimate_new_units(&mut self.sources);
                }
                self.end_overhead(&build);
            }
            AdapterEvent::NoTests(unit) => state.record_no_tests(&unit),
            AdapterEvent::UnitStarts { unit, start } => {
                state.unit_starts(&unit, start);
                let Some(module) = state.history().units.get(&unit).map(|record| record.module.clone())
                else {
                    return;
                };
                self.dispatcher.emit(Event::UnitStarts(&unit));
                self.accounts.unit_starts(&unit, start, Subject::Launch(module));
            }
            AdapterEvent::Case { unit, case } => {
                state.record_case(&unit, &case);
                if state.affects_verdict(&unit) {
                    if case.status == Status::Failed && state.failure_contradicts_pass(&unit, &case.name) {
                        self.dispatcher.emit(Event::PassContradicted(&unit));
                    }
                    self.dispatcher.emit(Event::CaseEnded { unit: &unit, case: &case });
                }
                // There can be tens of thousands of cases, and none ends a meter span, so skip the flush.
                return;
            }
            AdapterEvent::CaseStarts { .. } | AdapterEvent::CasePauses { .. } => return,
            AdapterEvent::UnitIsEmpty(unit) => drop(self.empty_units.insert(unit)),
            AdapterEvent::Fixture { unit, number, step } => {
                match (state.record_fixture(&unit, number, step), step) {
                    (Some((fixture, cold)), FixtureStep::Loading) => {
                        self.accounts.fixture_starts(&unit, fixture, cold);
                    }
                    (Some((fixture, _)), _) => self.accounts.fixture_ends(&unit, fixture),
                    (None, _) => {}
                }
            }
            AdapterEvent::UnitPauses(unit) => self.accounts.unit_pauses(&unit),
            AdapterEvent::UnitEnds(unit) => self.accounts.unit_ends(&unit),
            AdapterEvent::Used { unit, inputs } => {
                if let Some(collector) = self.pass_collector(&unit) {
                    collector.used(&unit, inputs);
                }
            }
            AdapterEvent::CasesUsed { unit, shared, cases } => {
                if let Some(collector) = self.pass_collector(&unit) {
                    collector.cases_used(&unit, shared, cases);
                }
            }
            AdapterEvent::Inherits { unit, from } => state.record_shared_state(&unit, from),
            AdapterEvent::RoundEnds { module, passed } => self.round_ends(&module, passed),
            AdapterEvent::Notice(notice) => self.dispatcher.show_notice(notice),
            AdapterEvent::Waiting => {}
        }
        self.flush();
    }

    fn next_step(&mut self, module: &ModuleId) -> Step {
        let step = self.dispatcher.state.next_step(module, self.accounts.spent());
        self.flush();
        let state = &self.dispatcher.state;
        match (&step, state.modules().get(module).and_then(|run| run.rounds().last())) {
            (Step::Round(_), Some(round)) if !round.spec.units.is_empty() => {
                let purpose = round.purpose;
                self.dispatcher.emit(Event::RoundStarts { module, purpose });
            }
            (Step::Done { .. }, _) => self.record_passes(module),
            _ => {}
        }
        self.dispatcher.save_history(module);
        step
    }

    fn may_start(&mut self, unit: &UnitId) -> bool {
        !self.dispatcher.state.policy().is_gated()
            || self.dispatcher.state.may_start(unit, self.accounts.spent())
    }

    fn outcome(&self, unit: &UnitId) -> Option<Outcome> {
        let state = &self.dispatcher.state;
        state.modules().of_unit(unit, state.history())?.results().outcome(unit)
    }

    fn coverage_of_unaffected(&self, module: &ModuleId) -> Vec<Input> {
        let known = self.selections.get(module).zip(self.dispatcher.state.modules().get(module));
        known
            .map(|(collector, run)| self.selector.coverage(collector, run.left_out().iter()))
            .unwrap_or_default()
    }

    fn has_nothing_to_run(&mut self, module: &Module, input_state: &Rc<InputState>) -> bool {
        let (selections, selection) = self.selector.select(module, input_state);
        let has_nothing_to_run = self.dispatcher.state.has_nothing_to_run(module, &selections);
        self.early_selections.push((module.id.clone(), input_state.clone(), (selections, selection)));
        // Once one module needs a build, every module gets a new `InputState`, so drop all the early selections:
        // none can be reused.
        self.early_selections.retain(|_| has_nothing_to_run);
        has_nothing_to_run
    }
}

impl Dispatcher {
    fn emit(&mut self, event: Event<'_>) {
        self.state.add_notices(emit(&mut self.listeners, event));
    }

    /// Shows a notice, unless it has been shown before.
    fn show_notice(&mut self, notice: Notice) {
        if !self.shown_notices.contains(&notice) {
            self.emit(Event::Notice(&notice));
            self.shown_notices.push(notice);
        }
    }

    fn unit_finished(&mut self, unit: &UnitId, usage: Option<Usage>) {
        if let Some(outcome) = self.state.latest_attempt(unit).map(verdict::attempt_outcome) {
            self.emit(Event::UnitFinished { unit, outcome, usage });
        }
    }

    /// Records a complete entry. A unit is shown as finished only after its sample has been stored.
    fn record_entry(&mut self, entry: &Entry) {
        self.record_sample(entry);
        if let Subject::Unit(unit) = &entry.subject {
            self.state.unit_billed(unit);
            self.unit_finished(unit, entry.usage);
        } else if let Subject::Fixture(fixture) = &entry.subject {
            self.emit(Event::FixtureLoaded { fixture, usage: entry.usage });
        }
    }

    /// Stores the entry as a sample, if it is typical enough to predict later runs.
    fn record_sample(&mut self, entry: &Entry) {
        let (id, build) = ((self.state.id(), entry.number), self.state.build());
        let jit =
            jit::of_subject(self.state.modules(), self.state.history(), &entry.subject, entry.payer.as_ref())
                .unwrap_or_default();
        let mut sample = Sample { id, cold: entry.cold, build, jit, ..Sample::default() };
        if let Subject::Unit(unit) = &entry.subject {
            // A profile is of the whole unit.
            if self.state.latest_attempt(unit).is_some_and(|attempt| !attempt.unaffected.is_empty()) {
                return;
            }
            sample.source = self.state.history().units[unit].source;
            sample.failed = self.state.latest_attempt(unit).is_some_and(Attempt::has_failed);
        }
        // Take no sample of the overhead if the build packages or deploys, or if no build ran. The overhead then
        // differs from that of a build that only tests.
        let is_usual_build = self.request.publishes.is_none() && build != BuildKind::None;
        let is_typical = entry.occurrences > 0 && (entry.payer.is_some() || is_usual_build);
        let Some((usage, joules)) = entry
            .usage
            .filter(|usage| is_typical && !usage.disturbed)
            .and_then(|usage| Some((usage, usage.joules?)))
        else {
            return;
        };
        let share = (entry.occurrences as f64).recip();
        sample.cost = Cost { joules, time: usage.wall } * share;
        sample.meter_joules = usage.meter_joules.map(|joules| joules * share);
        sample.apportioned = usage.apportioned;
        let basis = SampleBasis {
            cpu: usage.cpu.mul_f64(share),
            waiting: usage.waiting.mul_f64(share),
            process_joules: usage.process_joules.map(|joules| joules * share),
        };
        self.emit(Event::Sampled { subject: &entry.subject, sample: &sample, basis });
        self.state.add_sample(entry.subject.clone(), sample);
    }

    fn save_history(&mut self, module: &ModuleId) {
        let mut modules = self.state.modules().reached().iter().map(ModuleRun::module);
        let is_filtered = modules.any(|reached| reached.id == *module && reached.is_named_or_debugged);
        let is_whole = !is_filtered;
        let failures = emit(
            &mut self.listeners,
            Event::HistoryUpdated { history: self.state.history(), module, is_whole },
        );
        self.state.add_notices(failures);
    }

    /// Records that the modules which a successful build never tested have no units, so that the next run reserves
    /// no budget for those modules.
    fn clear_untested_modules(&mut self) {
        if self.state.modules().reached().is_empty() {
            return;
        }
        for module in self.state.take_unreached_modules() {
            self.state.clear_module(&module);
            self.save_history(&module.id);
        }
    }
}

/// Sends an event to every listener. Drops the listeners that fail, and returns a notice for each.
fn emit(listeners: &mut Vec<Box<dyn Listener>>, event: Event<'_>) -> Vec<Notice> {
    let mut failures = Vec::new();
    listeners.retain_mut(|listener| {
        listener
            .handle(event)
            .map_err(|error| failures.push(Notice::StoreFailed(format!("{error:#}"))))
            .is_ok()
    });
    failures
}
