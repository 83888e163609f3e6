//! What earlier runs have taught: plain data, which the store keeps and the stages read.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;
use meters::Joules;

use crate::domain::build_kind::{BuildKind, JitTier};
use crate::domain::cost::Cost;
use crate::domain::failure_history::FailureHistory;
use crate::domain::unit::{Fingerprint, FixtureId, ModuleId, UnitId};

/// When a run started, in Unix nanoseconds, so that the runs of many stores fit into one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunId(pub i64);

impl RunId {
    pub fn at(time: Timestamp) -> Self {
        Self(time.as_nanosecond().try_into().unwrap_or(i64::MAX))
    }

    pub fn time(self) -> Timestamp {
        Timestamp::from_second(self.0 / 1_000_000_000).unwrap_or_default()
    }
}

/// What a stretch of a run is billed to. Everything but units and fixtures is overhead.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Unit(UnitId),
    Fixture(FixtureId),
    /// From greentest's start until the tool has read the project.
    Startup,
    /// From the previous module's last test until this module is compiled.
    Build(ModuleId),
    /// Starting the test process, and the gaps between its units.
    Launch(ModuleId),
    /// From the last unit's end until the test process has gone.
    Close(ModuleId),
    /// From the last module's last test until the tool exits.
    Tail,
}

/// One measurement of a subject.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// The run that took it, and its number there.
    pub id: (RunId, u32),
    pub cost: Cost,
    pub meter_joules: Option<Joules>,
    /// The unit's source at the time.
    pub source: Fingerprint,
    /// It paid for what later ones reuse: a cold JVM, Spring's first context, a build after `clean`.
    pub cold: bool,
    pub failed: bool,
    pub apportioned: bool,
    /// The kind of build that the run had.
    pub build: BuildKind,
    /// The test JVM's, for what is spent in one.
    pub jit: JitTier,
}

#[derive(Clone, Debug)]
pub struct UnitRecord {
    pub module: ModuleId,
    /// Relative to the project's root, so that worktrees agree.
    pub path: Option<PathBuf>,
    pub source: Fingerprint,
    /// Named like a test, but holds none: an abstract class or a helper.
    pub has_no_tests: bool,
    /// Its framework gives no way to stop it once it is in the list.
    pub unstoppable: bool,
    pub fixtures: Vec<FixtureId>,
    pub deferred_since: Option<RunId>,
    /// The source that last passed, or was skipped by its framework.
    pub passed_as: Option<Fingerprint>,
    /// How this source fails in the tool's own order, if it does.
    pub own_failure: Option<Fingerprint>,
    /// It last failed in an order of ours, and that was not checked.
    pub unchecked_failure: bool,
    /// How its inputs differed from its latest pass in the last run. The two above hold only while this does.
    pub changes: Fingerprint,
    /// It has ended differently in our order and in the tool's.
    pub order_dependent: bool,
    pub failure_history: FailureHistory,
}

impl UnitRecord {
    pub fn new(module: ModuleId) -> Self {
        Self {
            module,
            path: None,
            source: Fingerprint::default(),
            has_no_tests: false,
            unstoppable: false,
            fixtures: Vec::new(),
            deferred_since: None,
            passed_as: None,
            own_failure: None,
            unchecked_failure: false,
            changes: Fingerprint::default(),
            order_dependent: false,
            failure_history: FailureHistory::default(),
        }
    }

    /// Whether it can be listed on the chance that it fits, to be stopped at the gate if not.
    pub fn can_be_spare(&self) -> bool {
        !self.order_dependent && !self.unstoppable
    }

    pub fn is_edited(&self) -> bool {
        self.passed_as.is_some_and(|passed| passed != self.source)
    }
}

#[derive(Clone, Debug, Default)]
pub struct ModuleRecord {
    pub project: String,
    /// In the tool's own order.
    pub units: Vec<UnitId>,
    pub process_per_unit: bool,
}

/// A run that came to an end.
#[derive(Clone, Debug)]
pub struct PastRun {
    pub id: RunId,
    pub verdict: String,
    pub is_measurement: bool,
    pub is_full: bool,
    pub joules: Option<Joules>,
    pub test_joules: Option<Joules>,
    /// What it used itself, all rounds together.
    pub spent_joules: Option<Joules>,
    /// The last full run before it, if it left out unaffected units.
    pub baseline_joules: Option<Joules>,
    pub ran: u32,
    pub unaffected: u32,
}

/// A run in which units failed.
#[derive(Clone, Debug, Default)]
pub struct FailingRun {
    pub failed: Vec<UnitId>,
    /// The chances of failure by which `--order auto` placed the units then.
    pub chances: HashMap<UnitId, f64>,
}

/// A project's past under one machine, meter and mode.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub modules: HashMap<ModuleId, ModuleRecord>,
    pub units: HashMap<UnitId, UnitRecord>,
    /// Oldest first.
    pub samples: HashMap<Subject, Vec<Sample>>,
    /// What the last run of every unit cost, for each set of modules that has had one.
    pub full_runs: HashMap<Fingerprint, Joules>,
    /// The modules whose tests end alike under both JITs, each with the better one for a run of them all.
    pub jits: HashMap<ModuleId, JitTier>,
}

impl History {
    /// Adds a sample, or replaces it if a unit that had ended went on.
    pub fn add(&mut self, subject: Subject, sample: Sample) {
        let samples = self.samples.entry(subject).or_default();
        samples.pop_if(|last| last.id == sample.id);
        samples.push(sample);
    }

    pub fn samples_of(&self, subject: &Subject) -> &[Sample] {
        self.samples.get(subject).map_or(&[], Vec::as_slice)
    }

    pub fn jit(&self, module: &ModuleId) -> JitTier {
        self.jits.get(module).copied().unwrap_or_default()
    }

    /// A subject's samples under its module's JIT. Those under the other serve only where there are none.
    pub fn samples_in(&self, module: &ModuleId, subject: &Subject) -> Vec<&Sample> {
        let (all, jit) = (self.samples_of(subject), self.jit(module));
        let any_alike = all.iter().any(|sample| sample.jit == jit);
        all.iter().filter(|sample| !any_alike || sample.jit == jit).collect()
    }

    pub fn modules_of(&self, project: &str) -> impl Iterator<Item = &ModuleId> {
        self.modules.iter().filter(move |(_, module)| module.project == project).map(|(id, _)| id)
    }

    pub fn has_units_from(&self, run: RunId) -> bool {
        let mut of_units = self.samples.iter().filter(|(subject, _)| matches!(subject, Subject::Unit(_)));
        of_units.any(|(_, samples)| samples.iter().any(|sample| sample.id.0 == run))
    }

    /// A module's units that hold tests, in the tool's own order.
    pub fn tests_of<'a>(&'a self, module: &ModuleId) -> impl Iterator<Item = &'a UnitId> + use<'a> {
        let units = self.modules.get(module).map_or(&[][..], |record| &record.units);
        units.iter().filter(|unit| !self.units[unit].has_no_tests)
    }

    /// What must run for a unit's result to mean something: itself, and if it depends on the
    /// order, every unit that the tool would run before it.
    pub fn with_needs<'a>(&'a self, unit: &'a UnitId) -> Vec<&'a UnitId> {
        let record = &self.units[unit];
        let earlier =
            self.tests_of(&record.module).take_while(|other| record.order_dependent && *other != unit);
        earlier.chain([unit]).collect()
    }
}

/// A sample as it was taken.
pub struct RawSample {
    pub run: RunId,
    pub machine: String,
    pub kind: String,
    pub name: String,
    pub joules: Joules,
    pub meter_joules: Option<Joules>,
    pub cpu_seconds: f64,
    pub seconds: f64,
    pub cold: bool,
    pub failed: bool,
    pub apportioned: bool,
}
