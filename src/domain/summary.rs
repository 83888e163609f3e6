//! The result of `run`, `measure` or `plan`. Serialised, it is the `--json` document, which scripts depend on: add
//! fields freely, but never change an existing field. An unknown figure is `null`, never 0.

use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use meters::{Joules, Kind};
use serde::{Deserialize, Serialize, Serializer};

use crate::domain::budget::Budget;
use crate::domain::build_kind::BuildKind;
use crate::domain::exit::Exit;
use crate::domain::notice::Notice;
use crate::domain::saving::{Comparison, NetSaving};
use crate::domain::shard::Shard;
use crate::domain::unit::{Fingerprint, FixtureId, Outcome, UnitId};

pub const SCHEMA: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    BuildFailed,
    Incomplete,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::BuildFailed => "build-failed",
            Self::Incomplete => "incomplete",
        }
    }
}

impl Serialize for Verdict {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Run,
    Measure,
    Plan,
    Hunt,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MeterUsed {
    pub name: String,
    pub measured: bool,
}

impl From<Kind> for MeterUsed {
    fn from(kind: Kind) -> Self {
        Self { name: kind.name().to_owned(), measured: kind.is_measured() }
    }
}

/// A run's energy, split into tests and overhead.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct EnergySplit {
    pub total: Option<Joules>,
    pub tests: Option<Joules>,
    pub overhead: Option<Joules>,
}

/// Energy saved compared with the last full run of the same modules. It is negative if this run cost more.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Saving {
    pub joules: Joules,
    pub full_run_joules: Joules,
}

/// What was saved by repeating only the units that are suspected of being flaky.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct RerunSavings {
    /// Units that were rerun after a failure, or hunted.
    pub repeated: usize,
    /// Units that were not repeated, because they are not suspects.
    pub spared: usize,
    /// The energy that it would have taken to repeat the units that `spared` counts, according to their profiles.
    pub saved_joules: Option<Joules>,
}

/// A test that has started and not ended.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RunningTest {
    pub unit: UnitId,
    /// `None` if only the unit is known, or if the unit is between its tests.
    pub name: Option<String>,
    pub seconds: f64,
}

impl fmt::Display for RunningTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.unit)?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub schema: u32,
    pub command: Action,
    pub verdict: Verdict,
    pub time: Timestamp,
    pub meter: MeterUsed,
    /// For `run`, this run's energy; for `measure`, the mean of a full run; for `plan`, the prediction.
    pub joules: EnergySplit,
    pub seconds: Option<f64>,
    /// What this invocation itself used, all rounds together.
    pub spent_joules: Option<Joules>,
    /// Set if units were skipped as unaffected, and there is an earlier full run to compare with.
    pub saving: Option<Saving>,
    /// The saving against the plain command, if there is enough to go by.
    pub net_saving: Option<NetSaving>,
    /// Set in a hunt, and whenever a failed unit was rerun, or was not rerun because it is not a suspect.
    pub reruns: Option<RerunSavings>,
    pub budget: Option<Budget>,
    pub shard: Option<Shard>,
    pub fallback: bool,
    pub interrupted: bool,
    /// The tests that were running when the run was cut short.
    pub unfinished: Vec<RunningTest>,
    /// `None` if the plain command ran.
    pub build: Option<BuildKind>,
    /// The build's checks that were skipped, and so have not run on the latest edits. Each is written as
    /// `plugin:goal`.
    pub skipped_checks: Vec<String>,
    /// Units whose result may be due to greentest's order, and was not checked in the build tool's original order.
    pub unchecked: Vec<UnitId>,
    pub notices: Vec<String>,
    pub tests: Vec<UnitSummary>,
    /// The set-up that the units share, such as Spring contexts.
    pub fixtures: Vec<FixtureSummary>,
    #[serde(skip)]
    pub comparison: Option<Comparison>,
    /// If every unit ran: a fingerprint of the run's modules and shard. Savings are computed against a full run
    /// with the same key.
    #[serde(skip)]
    pub full_run_key: Option<Fingerprint>,
    #[serde(skip)]
    pub exit: Exit,
    /// The end of the build tool's output, which is shown if the build failed.
    #[serde(skip)]
    pub failure_output: String,
    #[serde(skip)]
    pub log: Option<PathBuf>,
}

impl Summary {
    /// A summary that holds nothing but the build tool's exit code.
    pub fn new(command: Action, meter: Kind, exit: Exit) -> Self {
        Self {
            schema: SCHEMA,
            command,
            verdict: if exit.is_success() { Verdict::Passed } else { Verdict::Failed },
            time: Timestamp::now(),
            shard: None,
            meter: meter.into(),
            joules: EnergySplit::default(),
            seconds: None,
            spent_joules: None,
            saving: None,
            net_saving: None,
            fixtures: Vec::new(),
            comparison: None,
            reruns: None,
            full_run_key: None,
            budget: None,
            fallback: false,
            interrupted: false,
            unfinished: Vec::new(),
            build: None,
            skipped_checks: Vec::new(),
            unchecked: Vec::new(),
            notices: Vec::new(),
            tests: Vec::new(),
            exit,
            failure_output: String::new(),
            log: None,
        }
    }

    pub fn record(&mut self, notices: &[Notice]) {
        self.fallback = notices.iter().any(Notice::is_fallback);
        self.notices = notices.iter().map(ToString::to_string).collect();
    }

    pub fn interrupt(&mut self, signal: i32) {
        (self.verdict, self.exit, self.interrupted) = (Verdict::Incomplete, Exit::signalled(signal), true);
    }

    pub fn with(&self, outcome: Outcome) -> impl Iterator<Item = &UnitSummary> {
        self.tests.iter().filter(move |unit| unit.outcome == outcome)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct UnitSummary {
    pub id: UnitId,
    pub outcome: Outcome,
    pub reason: String,
    /// In a run, this includes the fixtures that the unit has loaded. `own_joules` never does.
    pub joules: Option<Joules>,
    pub own_joules: Option<Joules>,
    pub meter_joules: Option<Joules>,
    pub seconds: Option<f64>,
    /// The unit's energy is a share of a reading: it ran alongside another unit, or was shorter than the meter's
    /// period.
    pub apportioned: bool,
    pub attempts: usize,
    pub cases: Cases,
    pub samples: usize,
    /// The profile's mean, which leaves out shared fixtures.
    pub profile_joules: Option<Joules>,
    pub deviation_joules: Option<Joules>,
    /// The 95% interval of the profile's mean, or the 90% interval of a prediction.
    pub interval_joules: Option<[Joules; 2]>,
    /// The unit has no samples. The interval, and in a plan `joules` and `seconds`, are predicted from its source.
    pub predicted: bool,
    /// The estimated chance of failure that `--order auto` used for this unit.
    #[serde(skip)]
    pub chance: Option<f64>,
    pub order_dependent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deferral: Option<Deferral>,
    /// In a sharded run, the shard that the unit belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<u32>,
    /// The unit did not run because another run, such as another shard, is responsible for it.
    #[serde(skip)]
    pub belongs_to_other_run: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct FixtureSummary {
    pub id: FixtureId,
    /// What the terminal calls it.
    pub name: String,
    pub joules: Option<Joules>,
}

impl FixtureSummary {
    pub fn new(id: &FixtureId, joules: Option<Joules>) -> Self {
        Self { id: id.clone(), name: id.description(), joules }
    }
}

impl UnitSummary {
    /// Whether the unit should have run here and did not, which makes the run incomplete.
    pub fn is_missed(&self) -> bool {
        matches!(self.outcome, Outcome::Deferred | Outcome::NotRun) && !self.belongs_to_other_run
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Cases {
    pub passed: usize,
    pub skipped: usize,
    pub failed: Vec<String>,
    pub flaky: Vec<String>,
    /// The cases that were left out, in a unit whose other cases ran.
    pub unaffected: usize,
    /// The cases that ran, where the build tool's adapter can time them.
    pub timed: Vec<TimedCase>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TimedCase {
    pub name: String,
    pub seconds: f64,
}

/// Why a unit did not fit the budget. The figures are seconds under a time budget, and otherwise joules.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Deferral {
    /// The unit's cost, including what it would have had to start or load. `None` if it has no profile or
    /// estimate.
    pub price: Option<f64>,
    /// What remained of the budget.
    pub left: f64,
    /// The budget that the unit needs. Set only if the current budget is too small even for this unit alone.
    pub needs: Option<Budget>,
}
