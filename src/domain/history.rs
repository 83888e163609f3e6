//! What is known from earlier runs: the modules, the units and their cost samples. This is plain data, which
//! `store` loads and saves, and `plan` and `run` read.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use meters::Joules;

use crate::domain::build_kind::{BuildKind, JitTier};
use crate::domain::cost::Cost;
use crate::domain::failure_history::FailureHistory;
use crate::domain::saving::ComparedRun;
use crate::domain::unit::{Fingerprint, FixtureId, ModuleId, UnitId};

/// The time at which a run started, in Unix nanoseconds. Unlike a counter, it stays unique when stores are merged.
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

/// What a span of a run's time and energy is charged to. Everything but units and fixtures is overhead.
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
    /// The run that took the sample, and the sample's number within that run.
    pub id: (RunId, u32),
    pub cost: Cost,
    pub meter_joules: Option<Joules>,
    /// The fingerprint of the unit's source when the sample was taken.
    pub source: Fingerprint,
    /// The sample includes one-off work that later ones reuse: a cold JVM, Spring's first context, a build after
    /// `clean`.
    pub cold: bool,
    pub failed: bool,
    /// The energy is a share of a meter reading that covered more than this subject.
    pub apportioned: bool,
    /// The kind of build that the run had.
    pub build: BuildKind,
    /// The JIT tier of the test JVM, if the subject ran in one.
    pub jit: JitTier,
}

/// What is stored with a sample so that it can serve another meter than its own.
#[derive(Clone, Copy, Debug)]
pub struct SampleBasis {
    /// The model needs these two: the CPU time, and the time lost to other programs.
    pub cpu: Duration,
    pub waiting: Duration,
    /// What the `rusage` meter would have measured.
    pub process_joules: Option<Joules>,
}

/// What is remembered about one unit between runs.
#[derive(Clone, Debug)]
pub struct UnitRecord {
    pub module: ModuleId,
    /// Relative to the project's root, so that the path is the same in every git worktree.
    pub path: Option<PathBuf>,
    pub source: Fingerprint,
    /// The unit is named like a test but holds no tests, as an abstract class or a helper does.
    pub has_no_tests: bool,
    /// The unit's framework cannot skip it at the gate: once it is in the list of tests, it runs.
    pub unstoppable: bool,
    pub fixtures: Vec<FixtureId>,
    /// If the unit is deferred, the run whose budget first deferred it.
    pub deferred_since: Option<RunId>,
    /// The fingerprint of the unit's source when it last passed, or was skipped by its framework. It is
    /// [`UnitRecord::NOT_YET_WRITTEN`] for a unit that was added to a known module and has not passed yet.
    pub last_passed_source: Option<Fingerprint>,
    /// If the unit fails in the build tool's original order, a fingerprint of the failing cases and their
    /// messages.
    pub original_order_failure: Option<Fingerprint>,
    /// The unit last failed in an order that greentest chose, and no order check followed.
    pub unchecked_failure: bool,
    /// A fingerprint of how the unit's inputs, in the last run, differed from its nearest pass. When this field or
    /// `source` changes, `original_order_failure` and `unchecked_failure` are reset.
    pub changes: Fingerprint,
    /// The unit has had one outcome in greentest's order and another in the build tool's.
    pub order_dependent: bool,
    pub failure_history: FailureHistory,
}

impl UnitRecord {
    /// Stands for the source of a unit before the unit existed. Adding a unit then counts as editing it.
    pub const NOT_YET_WRITTEN: Fingerprint = Fingerprint(-1);

    pub fn new(module: ModuleId) -> Self {
        Self {
            module,
            path: None,
            source: Fingerprint::default(),
            has_no_tests: false,
            unstoppable: false,
            fixtures: Vec::new(),
            deferred_since: None,
            last_passed_source: None,
            original_order_failure: None,
            unchecked_failure: false,
            changes: Fingerprint::default(),
            order_dependent: false,
            failure_history: FailureHistory::default(),
        }
    }

    /// Whether the unit can be a spare: a round lists it in case budget is left, and the gate skips it otherwise.
    pub fn can_stop_at_gate(&self) -> bool {
        !self.order_dependent && !self.unstoppable
    }

    /// Whether the unit's source has changed since it last passed.
    pub fn is_edited(&self) -> bool {
        self.last_passed_source.is_some_and(|passed| passed != self.source)
    }
}

#[derive(Clone, Debug, Default)]
pub struct ModuleRecord {
    pub project: String,
    /// In the tool's own order.
    pub units: Vec<UnitId>,
    pub process_per_unit: bool,
    /// Only builds that go beyond testing have reached the module, as with Failsafe's tests under `mvn verify`.
    pub needs_packaging: bool,
}

/// A run that finished with a verdict.
#[derive(Clone, Debug)]
pub struct PastRun {
    pub id: RunId,
    pub verdict: String,
    pub is_measurement: bool,
    pub is_full: bool,
    pub joules: Option<Joules>,
    pub test_joules: Option<Joules>,
    /// The energy that the invocation itself used, over all its rounds.
    pub spent_joules: Option<Joules>,
    /// The energy of the last full run before this one. Set only if this run skipped unaffected units.
    pub full_run_joules: Option<Joules>,
    pub ran: u32,
    pub unaffected: u32,
    /// `None` if the run's energy is unknown.
    pub compared: Option<ComparedRun>,
}

/// A run in which units failed.
#[derive(Clone, Debug, Default)]
pub struct FailingRun {
    pub failed: Vec<UnitId>,
    /// Each unit's estimated chance of failure, as `--order auto` used it in that run.
    pub chances: HashMap<UnitId, f64>,
}

/// A project's history for one machine, meter and mode (see `store::ProfileConditions`).
#[derive(Clone, Debug, Default)]
pub struct History {
    pub modules: HashMap<ModuleId, ModuleRecord>,
    pub units: HashMap<UnitId, UnitRecord>,
    /// Oldest first.
    pub samples: HashMap<Subject, Vec<Sample>>,
    /// The energy of the latest run of all units, by `Summary::full_run_key`.
    pub full_runs: HashMap<Fingerprint, Joules>,
    /// The latest runs that savings are stated against.
    pub references: Vec<ComparedRun>,
    /// The better JIT tier for running all of a module's tests. A module is here only if its tests had the same
    /// outcomes under both tiers.
    pub jits: HashMap<ModuleId, JitTier>,
}

impl History {
    /// Adds a sample. If the last sample has the same id, it is replaced: that happens when a unit resumes after
    /// it had seemed to end.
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

    /// The subject's samples that were taken with the module's current JIT tier, or all its samples if none was
    /// taken with that tier.
    pub fn samples_in(&self, module: &ModuleId, subject: &Subject) -> Vec<&Sample> {
        let (all, jit) = (self.samples_of(subject), self.jit(module));
        let has_sample_with_jit = all.iter().any(|sample| sample.jit == jit);
        all.iter().filter(|sample| !has_sample_with_jit || sample.jit == jit).collect()
    }

    pub fn modules_of(&self, project: &str) -> impl Iterator<Item = &ModuleId> {
        self.modules.iter().filter(move |(_, module)| module.project == project).map(|(id, _)| id)
    }

    /// Whether `run` took a sample of any unit.
    pub fn has_units_from(&self, run: RunId) -> bool {
        let mut unit_samples = self.samples.iter().filter(|(subject, _)| matches!(subject, Subject::Unit(_)));
        unit_samples.any(|(_, samples)| samples.iter().any(|sample| sample.id.0 == run))
    }

    /// A module's units that hold tests, in the tool's own order.
    pub fn tests_of<'a>(&'a self, module: &ModuleId) -> impl Iterator<Item = &'a UnitId> + use<'a> {
        let units = self.modules.get(module).map_or(&[][..], |record| &record.units);
        units.iter().filter(|unit| !self.units[unit].has_no_tests)
    }

    /// The units that must run for `unit`'s result to be valid: the unit itself, preceded, if it is
    /// order-dependent, by every unit that the build tool would run before it.
    pub fn with_prerequisites<'a>(&'a self, unit: &'a UnitId) -> Vec<&'a UnitId> {
        let record = &self.units[unit];
        let earlier =
            self.tests_of(&record.module).take_while(|other| record.order_dependent && *other != unit);
        earlier.chain([unit]).collect()
    }
}

/// A sample exactly as it is stored, for `report --csv --samples`.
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
