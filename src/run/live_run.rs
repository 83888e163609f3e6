//! Connects the [`RunState`] to the world: the tool's reports in, meter readings taken at them, and
//! events out.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::time::{Duration, Instant};

use meters::{Calibration, Kind, Meter, Recorder, Usage};

use super::attempt::Attempt;
use super::energy_accounts::{Accounts, EnergyAccounts, Entry};
use super::sources::Sources;
use super::state::{RunState, Upcoming};
use super::summing_up::add_usage;
use super::warnings;
use crate::adapters::{AdapterEvent, FixtureStep, Module, Request, Scheduler, Status, Step, ToolResult};
use crate::domain::build_kind::BuildKind;
use crate::domain::cost::Cost;
use crate::domain::history::{ModuleRecord, Sample, Subject};
use crate::domain::notice::Notice;
use crate::domain::summary::{Action, Summary};
use crate::domain::unit::{ModuleId, Outcome, UnitId};
use crate::inputs::InputState;
use crate::platform::interrupt;
use crate::run::events::{Event, Listener, Progress};
use crate::select::{ModuleSelection, Selections, Selector};

/// Drawing costs energy too.
const PROGRESS_EVERY: Duration = Duration::from_millis(450);

pub struct LiveRun {
    accounts: EnergyAccounts,
    meter: Kind,
    sources: Sources,
    selector: Selector,
    /// Of the modules that are not done.
    selections: HashMap<ModuleId, ModuleSelection>,
    /// What `has_nothing_to_run` has worked out, for if the module is then ready in that very world.
    judged: Vec<(Rc<InputState>, (Selections, ModuleSelection))>,
    last_progress: Instant,
    stage: Stage,
}

/// The machine and those who listen to it.
struct Stage {
    machine: RunState,
    request: Request,
    listeners: Vec<Box<dyn Listener>>,
    said: Vec<Notice>,
}

impl LiveRun {
    pub fn new(
        machine: RunState,
        sources: Sources,
        selector: Selector,
        meter: Meter,
        request: Request,
        listeners: Vec<Box<dyn Listener>>,
    ) -> Self {
        let stage = Stage { machine, request, listeners, said: Vec::new() };
        Self {
            meter: meter.kind(),
            accounts: EnergyAccounts::open(Recorder::start(meter)),
            sources,
            selector,
            selections: HashMap::new(),
            judged: Vec::new(),
            last_progress: Instant::now(),
            stage,
        }
    }

    fn end_overhead(&mut self, subject: &Subject) {
        self.accounts.bill_gap(Some(subject.clone()));
        self.accounts.close(subject, self.stage.request.cleans, 1);
    }

    fn round_ends(&mut self, module: &ModuleId, passed: bool) {
        let machine = &mut self.stage.machine;
        machine.round_ends(module, passed);
        let Some(run) = machine.index_of(module).map(|index| &machine.modules[index]) else { return };
        let Some(round) = run.rounds.last() else { return };
        let untimed: Vec<UnitId> =
            round.started.iter().filter(|unit| !round.attempts[*unit].timed).cloned().collect();
        // Later rounds find the build tool warm, and units that nobody timed are in the gaps.
        let is_typical =
            (run.rounds.len() == 1 || round.is_trial()) && untimed.is_empty() && !run.module.asked_for;
        let times = if run.module.control.process_per_unit {
            round.started.len()
        } else {
            round.started.len().min(1)
        };
        self.accounts.round_ends(&round.started);
        self.accounts.bill_gap(Some(Subject::Close(module.clone())));
        for subject in [Subject::Launch(module.clone()), Subject::Close(module.clone())] {
            self.accounts.close(&subject, self.stage.request.cleans, if is_typical { times } else { 0 });
        }
        for unit in &untimed {
            self.stage.unit_finished(unit, None);
        }
    }

    /// A build that packages has jars on its class paths that no later build will have again.
    fn keep_passes(&mut self, module: &ModuleId) {
        let machine = &mut self.stage.machine;
        let (Some(mut selection), Some(index), None) =
            (self.selections.remove(module), machine.index_of(module), &self.stage.request.publishes)
        else {
            return;
        };
        for (unit, cases) in selection.earlier_failures() {
            let run = &machine.modules[index];
            if run.has_earned_pass(unit, machine.history())
                && run.standing(unit).is_some_and(|it| it.skipped == 0)
            {
                machine.flipped(unit, cases);
            }
        }
        let run = &machine.modules[index];
        let units = || run.counted().flat_map(|round| &round.started);
        units().filter(|unit| run.reported_no_test(unit)).for_each(|unit| selection.reported_no_test(unit));
        let failed = units().filter_map(|unit| Some((unit.clone(), run.own_failures(unit)?))).collect();
        let new_passes = selection.new_passes(|unit| run.has_earned_pass(unit, machine.history()), failed);
        self.stage.emit(Event::PassesRecorded(&new_passes));
    }

    /// Takes in what the meter has settled, and passes on what the machine has to say.
    fn catch_up(&mut self) {
        for entry in self.accounts.collect() {
            self.stage.settle(&entry);
        }
        for notice in std::mem::take(&mut self.stage.machine.notices) {
            self.stage.say(notice);
        }
        for (module, jit) in std::mem::take(&mut self.stage.machine.jits_chosen) {
            self.stage.emit(Event::JitChosen { module: &module, jit });
        }
        if self.last_progress.elapsed() >= PROGRESS_EVERY {
            self.last_progress = Instant::now();
            let (waiting, time_left) = self.stage.machine.remaining();
            let progress = Progress {
                joules: self.accounts.spent().total.joules,
                started: self.stage.machine.started.len(),
                waiting,
                time_left,
            };
            self.stage.emit(Event::Progress(progress));
        }
    }

    /// Ends the run. Also returns what its measurements say about this machine's power.
    pub fn finish(mut self, result: ToolResult) -> (Summary, Calibration) {
        let signal = interrupt::signal();
        if signal.is_none() && result.exit.is_success() {
            self.end_overhead(&Subject::Tail);
            self.stage.forget_untested();
        }
        let Self { accounts, meter, mut stage, .. } = self;
        let Accounts { last, all, recording } = accounts.finish();
        for entry in &last {
            stage.settle(entry);
        }
        let modules: Vec<ModuleId> = stage.machine.modules.iter().map(|run| run.module.id.clone()).collect();
        stage.machine.forecast.refresh(&modules);
        let unfinished =
            stage.machine.modules.iter().filter(|run| !run.done).map(|run| run.module.id.clone());
        unfinished.collect::<Vec<_>>().iter().for_each(|module| stage.remember(module));

        let action = stage.machine.policy.action();
        let cut: HashSet<UnitId> =
            all.iter().filter(|entry| !entry.is_complete()).filter_map(|entry| entry.payer.clone()).collect();
        let mut summary = stage.machine.sum_up(action, meter, result, &cut);
        match action {
            Action::Measure => stage.machine.add_profiles(&mut summary, None),
            _ => add_usage(&mut summary, &by_unit(&all), recording.total),
        }
        summary.spent_joules = recording.total.joules;
        if signal.is_none() && stage.request.publishes.is_none() {
            stage.machine.add_saving(&mut summary);
        }
        summary.reruns = stage.machine.repeats();
        if let Some(signal) = signal {
            summary.interrupt(signal);
        }

        let fault = recording.fault.map(Notice::MeterFailed);
        let warnings = warnings::after(&stage.machine, &summary, recording.total);
        for notice in std::mem::take(&mut stage.machine.notices).into_iter().chain(fault).chain(warnings) {
            stage.say(notice);
        }
        summary.record(&stage.said);
        stage.emit(Event::Finished(&summary));
        (summary, recording.calibration)
    }
}

impl Scheduler for LiveRun {
    fn handle(&mut self, report: AdapterEvent) {
        if interrupt::was_suspended() {
            self.accounts.disturb();
        }
        let machine = &mut self.stage.machine;
        match report {
            AdapterEvent::Installing(true) => self.accounts.bill_gap(Some(Subject::Startup)),
            AdapterEvent::Installing(false) => self.accounts.bill_gap(None),
            AdapterEvent::Resident(process) => self.accounts.adopt(process),
            AdapterEvent::Building(build) => machine.build = build,
            AdapterEvent::Projects { names, builder } => {
                machine.forecast.expect(machine.build);
                machine.expect(&names, builder.is_none(), &mut |unit, path| self.sources.read(unit, path));
                self.accounts.builder = builder;
                self.end_overhead(&Subject::Startup);
            }
            AdapterEvent::ModuleReady(module, input_state) => {
                let build = Subject::Build(module.id.clone());
                let known = self.judged.extract_if(.., |(its, _)| Rc::ptr_eq(its, &input_state)).next();
                let (selections, selection) =
                    known.map_or_else(|| self.selector.select(&module, input_state), |(_, it)| it);
                self.selections.insert(module.id.clone(), selection);
                machine.module_ready(module, selections, &mut |unit, path| self.sources.read(unit, path));
                if machine.policy.budget.is_some() {
                    machine.estimate(&mut self.sources);
                }
                self.end_overhead(&build);
            }
            AdapterEvent::NoTests(unit) => machine.has_no_tests(&unit),
            AdapterEvent::UnitStarts { unit, start } => {
                machine.unit_starts(&unit, start);
                let Some(module) = machine.history().units.get(&unit).map(|record| record.module.clone())
                else {
                    return;
                };
                self.stage.emit(Event::UnitStarts(&unit));
                self.accounts.unit_starts(&unit, start, Subject::Launch(module));
            }
            AdapterEvent::Case { unit, case } => {
                machine.case(&unit, &case);
                if !machine.has_no_say(&unit) {
                    if case.status == Status::Failed && machine.contradicts_a_pass(&unit) {
                        self.stage.emit(Event::Refuted(&unit));
                    }
                    self.stage.emit(Event::CaseEnded { unit: &unit, case: &case });
                }
                // Cases come by the ten thousand, and settle nothing.
                return;
            }
            AdapterEvent::Fixture { unit, number, step } => {
                match (machine.fixture(&unit, number, step), step) {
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
                let module = machine.history().units.get(&unit).map(|record| &record.module);
                if let Some(selection) = module.and_then(|module| self.selections.get_mut(module)) {
                    selection.used(unit, inputs);
                }
            }
            AdapterEvent::Inherits { unit, from } => machine.inherits(&unit, from),
            AdapterEvent::RoundEnds { module, passed } => self.round_ends(&module, passed),
            AdapterEvent::Notice(notice) => self.stage.say(notice),
            AdapterEvent::Waiting => {}
        }
        self.catch_up();
    }

    fn next_step(&mut self, module: &ModuleId) -> Step {
        let step = self.stage.machine.next_step(module, self.accounts.spent());
        self.catch_up();
        let machine = &self.stage.machine;
        match (&step, machine.index_of(module).and_then(|index| machine.modules[index].rounds.last())) {
            (Step::Round(_), Some(round)) if !round.round.units.is_empty() => {
                let purpose = round.purpose;
                self.stage.emit(Event::RoundStarts { module, purpose });
            }
            (Step::Done { .. }, _) => self.keep_passes(module),
            _ => {}
        }
        self.stage.remember(module);
        step
    }

    fn may_start(&mut self, unit: &UnitId) -> bool {
        !self.stage.machine.policy.is_gated() || self.stage.machine.may_start(unit, self.accounts.spent())
    }

    fn outcome(&self, unit: &UnitId) -> Option<Outcome> {
        let machine = &self.stage.machine;
        machine.modules[machine.index_of(&machine.history().units.get(unit)?.module)?].outcome(unit)
    }

    fn has_nothing_to_run(&mut self, module: &Module, input_state: &Rc<InputState>) -> bool {
        let (selections, selection) = self.selector.select(module, input_state.clone());
        let has_nothing_to_run = self.stage.machine.has_nothing_to_run(module, &selections);
        self.judged.push((input_state.clone(), (selections, selection)));
        // Once one module needs a build, all get new worlds.
        self.judged.retain(|_| has_nothing_to_run);
        has_nothing_to_run
    }
}

impl Stage {
    fn emit(&mut self, event: Event<'_>) {
        emit(&mut self.listeners, &mut self.machine.notices, event);
    }

    fn say(&mut self, notice: Notice) {
        if !self.said.contains(&notice) {
            self.emit(Event::Notice(&notice));
            self.said.push(notice);
        }
    }

    fn unit_finished(&mut self, unit: &UnitId, usage: Option<Usage>) {
        if let Some(outcome) = self.machine.latest(unit).map(Attempt::outcome) {
            self.emit(Event::UnitFinished { unit, outcome, usage });
        }
    }

    /// A unit is shown as finished only once its sample is safe.
    fn settle(&mut self, entry: &Entry) {
        self.keep_sample(entry);
        if let Subject::Unit(unit) = &entry.subject {
            self.machine.billed(unit);
            self.unit_finished(unit, entry.usage);
        }
    }

    /// If the entry says something about the next run.
    fn keep_sample(&mut self, entry: &Entry) {
        let (id, build) = ((self.machine.id, entry.number), self.machine.build);
        let jit = self.machine.jit_of(&entry.subject, entry.payer.as_ref()).unwrap_or_default();
        let mut sample = Sample { id, cold: entry.cold, build, jit, ..Sample::default() };
        if let Subject::Unit(unit) = &entry.subject {
            sample.source = self.machine.history().units[unit].source;
            sample.failed = self.machine.latest(unit).is_some_and(Attempt::has_failed);
        }
        // A build that packages or deploys has another overhead than one that only tests.
        let is_usual_build = self.request.publishes.is_none() && build != BuildKind::None;
        let is_typical = entry.times > 0 && (entry.payer.is_some() || is_usual_build);
        let Some((usage, joules)) = entry
            .usage
            .filter(|usage| is_typical && !usage.disturbed)
            .and_then(|usage| Some((usage, usage.joules?)))
        else {
            return;
        };
        let share = (entry.times as f64).recip();
        sample.cost = Cost { joules, time: usage.wall } * share;
        sample.meter_joules = usage.meter_joules.map(|joules| joules * share);
        sample.apportioned = usage.apportioned;
        self.emit(Event::Sampled { subject: &entry.subject, sample: &sample, cpu: usage.cpu.mul_f64(share) });
        self.machine.learn(entry.subject.clone(), sample);
    }

    fn remember(&mut self, module: &ModuleId) {
        let RunState { forecast, modules, notices, .. } = &mut self.machine;
        let is_named = modules.iter().any(|run| run.module.id == *module && run.module.asked_for);
        let is_whole = !is_named && self.request.publishes.is_none();
        emit(&mut self.listeners, notices, Event::Learned { history: &forecast.history, module, is_whole });
    }

    /// The next plan keeps nothing for modules that a whole build never tested.
    fn forget_untested(&mut self) {
        if self.machine.modules.is_empty() {
            return;
        }
        let mut untested = std::mem::take(&mut self.machine.passed_over);
        untested.append(&mut self.machine.ahead);
        for Upcoming { project, module, .. } in untested {
            let empty = ModuleRecord { project, ..ModuleRecord::default() };
            self.machine.forecast.history.modules.insert(module.clone(), empty);
            self.remember(&module);
        }
    }
}

fn emit(listeners: &mut Vec<Box<dyn Listener>>, notices: &mut Vec<Notice>, event: Event<'_>) {
    listeners.retain_mut(|listener| {
        listener
            .handle(event)
            .map_err(|error| notices.push(Notice::StoreFailed(format!("{error:#}"))))
            .is_ok()
    });
}

fn by_unit(entries: &[Entry]) -> HashMap<UnitId, Usage> {
    let mut usages: HashMap<UnitId, Usage> = HashMap::new();
    for (unit, usage) in entries.iter().filter_map(|entry| entry.payer.clone().zip(entry.usage)) {
        usages.entry(unit).and_modify(|earlier| *earlier = earlier.and(usage)).or_insert(usage);
    }
    usages
}
