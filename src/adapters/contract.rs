//! The contract between an adapter, which drives one build tool, and the scheduler, which decides what runs.

use crate::domain::build_kind::{BuildKind, JitTier};
use crate::domain::exit::Exit;
use crate::domain::input::Input;
use crate::domain::notice::Notice;
use crate::domain::unit::{ModuleId, Outcome, UnitId};
use crate::inputs::InputState;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;

pub trait Adapter {
    fn request(&self) -> &Request;

    /// Runs the tests as the user would have without greentest. With `json`, stdout stays ours.
    fn run_plainly(&self, json: bool) -> Result<Exit>;

    /// Builds the project and runs the rounds that `scheduler` asks for.
    ///
    /// An error means that no test has run, so that the plain command can take over.
    fn drive(&mut self, job: &Job, scheduler: &mut dyn Scheduler) -> Result<ToolResult>;
}

/// What the user's arguments ask of the tool.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub arguments: Vec<OsString>,
    /// The arguments that change what a unit does. Each mode has its own profiles.
    pub mode: String,
    /// A goal that may ship code, so that every test must run, in the tool's order.
    pub publishes: Option<String>,
    pub cleans: bool,
    /// The tool is invoked once for each unit.
    pub isolated: bool,
    /// The tool writes to the console itself.
    pub shows_build: bool,
}

/// What one invocation is for.
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// Tests may be left out, so no build cache may take this build for a tested one.
    pub partial: bool,
    /// Units that have passed with the same inputs are left out.
    pub selects: bool,
    /// One thing at a time, so that nothing shares the meter.
    pub serial: bool,
    /// No test may run, even where the adapter has lost control.
    pub dry: bool,
    /// The project is built already, and only this one matters.
    pub only: Option<String>,
}

/// How an invocation ended.
pub struct ToolResult {
    pub exit: Exit,
    /// The tool's last words, for when no failing test explains its exit code.
    pub last_words: String,
    /// Where all its output is.
    pub log: Option<PathBuf>,
    /// The checks that have not seen the latest edits, as `plugin:goal`.
    pub skipped_checks: Vec<String>,
}

/// Whoever decides what runs.
pub trait Scheduler {
    fn handle(&mut self, report: AdapterEvent);

    /// Asked when a module is ready, and again after each of its rounds.
    fn next_step(&mut self, module: &ModuleId) -> Step;

    /// The gate. Within a round, a unit gets the same answer every time.
    fn may_start(&mut self, unit: &UnitId) -> bool;

    /// What a unit's attempts so far come to, if it has had one.
    fn outcome(&self, _: &UnitId) -> Option<Outcome> {
        None
    }

    /// Whether none of a module's units would run, so that it need not be built.
    fn has_nothing_to_run(&mut self, _: &Module, _: &Rc<InputState>) -> bool {
        false
    }
}

pub enum AdapterEvent {
    /// One-off work begins or ends, which says nothing about the next run.
    Installing(bool),
    /// A process that an earlier run left is going to work for this one.
    Resident(u32),
    /// Unless this is said, the build is a cold one.
    Building(BuildKind),
    /// The projects that will be built, in order; and if they are built while tests run, by which process.
    Projects {
        names: Vec<String>,
        builder: Option<u32>,
    },
    /// With the state of its inputs.
    ModuleReady(Module, Rc<InputState>),
    /// A listed unit has turned out to hold no test.
    NoTests(UnitId),
    /// A unit may start and end several times in a round; its parts add up.
    UnitStarts {
        unit: UnitId,
        start: Start,
    },
    Case {
        unit: UnitId,
        case: Case,
    },
    /// `number` tells apart the fixtures of one round.
    Fixture {
        unit: UnitId,
        number: u32,
        step: FixtureStep,
    },
    /// The unit has more to do later, or its results are still to come.
    UnitPauses(UnitId),
    UnitEnds(UnitId),
    /// What a unit's result depends on. Its process has ended cleanly, though the unit may have failed.
    Used {
        unit: UnitId,
        inputs: Vec<Input>,
    },
    /// A unit has used state that these others left in its process.
    Inherits {
        unit: UnitId,
        from: Vec<UnitId>,
    },
    RoundEnds {
        module: ModuleId,
        passed: bool,
    },
    Notice(Notice),
    /// Nothing has happened for a moment.
    Waiting,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Start {
    pub process: Option<u32>,
    /// It is the first in a process that others will share.
    pub cold: bool,
    pub unstoppable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixtureStep {
    Used,
    Loading,
    Loaded,
}

#[derive(Clone, Debug)]
pub struct Module {
    pub id: ModuleId,
    pub project: String,
    /// In the tool's own order.
    pub units: Vec<Unit>,
    pub control: Control,
    /// The user named these units or is debugging them, so they all run.
    pub asked_for: bool,
    /// The tool reruns failures by itself, so a failing case may yet pass.
    pub reruns: bool,
    /// A coverage tool is measuring what the tests cover.
    pub has_coverage: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub id: UnitId,
    pub source: Option<PathBuf>,
    /// False if it plainly holds no test. It is handed to the tool all the same.
    pub may_hold_tests: bool,
}

/// How far a set-up lets us steer. Each limit comes with its cause.
#[derive(Clone, Debug, Default)]
pub struct Control {
    pub cannot_order: Option<&'static str>,
    pub cannot_stop: Option<&'static str>,
    pub cannot_trim: Option<&'static str>,
    pub cannot_rerun: Option<&'static str>,
    /// The tool may run units that it has not named, so that no pass speaks for the module.
    pub has_unlisted_units: bool,
    pub process_per_unit: bool,
    /// Running one unit at a time is not what the tool would do, so it may change results.
    pub overlaps: bool,
    /// The tests run in a virtual machine of their own, whose JIT the user has not chosen.
    pub can_choose_jit: bool,
}

pub enum Step {
    Round(Round),
    /// `verdict` counts the round, from 0, whose failure is the module's.
    Done {
        verdict: Option<usize>,
    },
}

/// One pass over some of a module's units, in a fresh process.
#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Round {
    pub units: Vec<UnitId>,
    pub trimmed: bool,
    pub reordered: bool,
    /// So many units at the front must run just as the tool would run them.
    pub pinned: usize,
    pub serial: bool,
    /// The gate may say no.
    pub gated: bool,
    /// A budget has to be able to stop each unit, even if that takes a process for each.
    pub is_budgeted: bool,
    pub jit: JitTier,
    /// All its units have passed with what they use as it is now, so that need not be recorded again.
    pub is_proven: bool,
}

#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub status: Status,
    /// Why it failed.
    pub trace: String,
    /// What it printed, if it failed.
    pub output: String,
    /// It is no test, but the end of the whole process.
    pub is_crash: bool,
}

impl Case {
    pub fn new(name: impl Into<String>, status: Status) -> Self {
        Self { name: name.into(), status, trace: String::new(), output: String::new(), is_crash: false }
    }

    pub fn failed(name: impl Into<String>, trace: impl Into<String>, output: impl Into<String>) -> Self {
        Self { trace: trace.into(), output: output.into(), ..Self::new(name, Status::Failed) }
    }

    pub fn crashed(trace: impl Into<String>, output: impl Into<String>) -> Self {
        Self { is_crash: true, ..Self::failed("", trace, output) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    Failed,
    Skipped,
}
