//! Profiles a Maven project's tests: runs them under Flight Recorder, while measuring each unit's energy.
//! `samples` brings the two together. `ranking` then divides the energy among methods, and `test_waste` finds the part
//! that the tests themselves waste.

mod ranking;
mod samples;
mod test_waste;

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use meters::Span;

pub use ranking::Ranking;
pub use test_waste::TestWasteReport;

use crate::adapters::{
    Adapter, AdapterEvent, FixtureStep, Job, Maven, Module, Round, Scheduler, Status, Step, ToolResult,
};
use crate::domain::input::InputKind;
use crate::domain::method::Method;
use crate::domain::notice::Notice;
use crate::domain::unit::{ModuleId, UnitId};
use crate::jvm::bytecode::ClassPath;
use crate::jvm::lab::{Lab, TestJvm};
use crate::platform::gauge::Gauge;

/// The results of running the whole suite for one or more rounds.
#[derive(Default)]
pub struct Sampling {
    pub modules: Vec<SampledModule>,
    unit_runs: Vec<UnitRun>,
    /// Each loading of a Spring context, in order, with the unit that needed it.
    context_loads: Vec<(UnitId, Span)>,
    /// The units that executed each method. This is exact: it comes from the first round's probes, not from
    /// stack samples.
    pub units_by_method: HashMap<Method, BTreeSet<UnitId>>,
    pub passed: BTreeSet<UnitId>,
    pub failed: BTreeSet<UnitId>,
    pub notices: Vec<Notice>,
}

pub struct SampledModule {
    pub module: Module,
    pub classes: ClassPath,
    pub jvm: Option<TestJvm>,
    /// The process ids of the module's test JVMs.
    pub processes: BTreeSet<u32>,
    rounds: usize,
    has_failed: bool,
}

/// One run of a unit. Its times are since the Unix epoch, as Flight Recorder's are.
struct UnitRun {
    unit: UnitId,
    span: Span,
    start: Duration,
    first_test_end: Option<Duration>,
    end: Option<Duration>,
}

/// The scheduler that runs every module for `rounds` rounds, or until it fails, and fills in a [`Sampling`].
struct Sampler<'a> {
    sampling: Sampling,
    gauge: &'a Gauge,
    rounds: usize,
    is_sampled: bool,
    /// The span of the Spring context that is loading.
    context_load: Option<Span>,
}

impl Sampling {
    /// Runs the suite `rounds` times. With no `lab`, the tests run without Flight Recorder. Nothing goes into
    /// the store.
    pub fn take(
        maven: &mut Maven,
        gauge: &Gauge,
        lab: Option<&Lab>,
        rounds: u32,
    ) -> Result<(Self, ToolResult)> {
        let mut sampler = Sampler {
            sampling: Self::default(),
            gauge,
            rounds: rounds as usize,
            is_sampled: lab.is_some(),
            context_load: None,
        };
        maven.samples_into = lab.map(|lab| lab.folder.clone());
        let result =
            maven.drive(&Job { partial: true, serial: lab.is_some(), ..Job::default() }, &mut sampler)?;
        let mut sampling = sampler.sampling;
        sampling.passed.retain(|unit| !sampling.failed.contains(unit));
        for module in &mut sampling.modules {
            module.jvm = maven.test_jvms.get_mut().remove(&module.module.id);
            if let Some((jvm, lab)) = module.jvm.as_mut().zip(lab) {
                let folders = jvm.class_path.iter().filter(|entry| !entry.is_file()).cloned().collect();
                module.classes = ClassPath::new(&jvm.folder, folders);
                let added =
                    lab.junit_jars(&module.processes).into_iter().filter(|jar| !jvm.class_path.contains(jar));
                jvm.class_path.extend(added.collect::<Vec<_>>());
            }
        }
        Ok((sampling, result))
    }

    /// A module that has `class` as main code. `None` for a class of the tests or of a library.
    pub fn owning_module(&self, class: &str) -> Option<&SampledModule> {
        let is_test = |file: &std::path::Path| {
            self.modules
                .iter()
                .filter_map(|it| it.jvm.as_ref())
                .any(|jvm| file.starts_with(&jvm.test_classes))
        };
        self.modules.iter().find(|it| it.classes.file(class).is_some_and(|file| !is_test(&file)))
    }

    fn class_of<'a>(&self, unit: &'a UnitId) -> Option<&'a str> {
        let has_unit = |it: &&SampledModule| it.module.units.iter().any(|other| other.id == *unit);
        self.modules.iter().find(has_unit).map(|module| module.class_of(unit))
    }
}

impl SampledModule {
    /// The test class of one of the module's units.
    pub fn class_of<'a>(&self, unit: &'a UnitId) -> &'a str {
        unit.as_str()[self.module.project.len() + 1..].split('@').next().unwrap_or_default()
    }
}

impl Sampler<'_> {
    fn module(&mut self, id: &ModuleId) -> Option<&mut SampledModule> {
        self.sampling.modules.iter_mut().find(|it| it.module.id == *id)
    }
}

impl Scheduler for Sampler<'_> {
    fn handle(&mut self, event: AdapterEvent) {
        let (sampling, now) = (&mut self.sampling, SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        match event {
            AdapterEvent::ModuleReady(module, _) => {
                let processes = BTreeSet::new();
                sampling.modules.push(SampledModule {
                    module,
                    classes: ClassPath::default(),
                    jvm: None,
                    processes,
                    rounds: 0,
                    has_failed: false,
                });
            }
            AdapterEvent::UnitStarts { unit, start } => {
                sampling.modules.last_mut().into_iter().for_each(|it| it.processes.extend(start.process));
                sampling.unit_runs.push(UnitRun {
                    unit,
                    span: self.gauge.begin(),
                    start: now,
                    first_test_end: None,
                    end: None,
                });
            }
            AdapterEvent::UnitPauses(unit) | AdapterEvent::UnitEnds(unit) => {
                if let Some(unit_run) =
                    sampling.unit_runs.iter_mut().rfind(|it| it.unit == unit && it.end.is_none())
                {
                    self.gauge.end(unit_run.span);
                    unit_run.end = Some(now);
                }
            }
            AdapterEvent::Case { unit, case } if case.status != Status::Skipped => {
                if let Some(unit_run) = sampling.unit_runs.iter_mut().rfind(|it| it.unit == unit) {
                    unit_run.first_test_end.get_or_insert(now);
                }
                let units =
                    if case.status == Status::Passed { &mut sampling.passed } else { &mut sampling.failed };
                units.insert(unit);
            }
            AdapterEvent::Fixture { step: FixtureStep::Loading, .. } => {
                self.context_load = Some(self.gauge.begin());
            }
            AdapterEvent::Fixture { step: FixtureStep::Loaded, unit, .. } => {
                if let Some(span) = self.context_load.take() {
                    self.gauge.end(span);
                    sampling.context_loads.push((unit, span));
                }
            }
            AdapterEvent::Used { unit, inputs } => {
                for input in inputs.into_iter().filter(|input| input.kind == InputKind::Method) {
                    sampling.units_by_method.entry(Method(input.name)).or_default().insert(unit.clone());
                }
            }
            AdapterEvent::RoundEnds { module, passed } => {
                if let Some(module) = self.module(&module) {
                    module.has_failed = !passed;
                }
            }
            AdapterEvent::Notice(notice) if !sampling.notices.contains(&notice) => {
                sampling.notices.push(notice);
            }
            _ => {}
        }
    }

    fn next_step(&mut self, module: &ModuleId) -> Step {
        let (max_rounds, is_sampled) = (self.rounds, self.is_sampled);
        let Some(it) = self.module(module) else { return Step::Done { verdict: None } };
        if it.has_failed || it.rounds == max_rounds || (it.rounds > 0 && it.module.units.is_empty()) {
            return Step::Done { verdict: it.has_failed.then(|| it.rounds - 1) };
        }
        it.rounds += 1;
        let units = it.module.units.iter().map(|unit| unit.id.clone()).collect();
        Step::Round(Round {
            units,
            serial: is_sampled,
            skips_recording: it.rounds > 1 || !is_sampled,
            ..Round::default()
        })
    }

    fn may_start(&mut self, _: &UnitId) -> bool {
        true
    }
}
