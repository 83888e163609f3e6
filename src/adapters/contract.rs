//! The contract between an [`Adapter`], which drives one build tool, and the [`Scheduler`], which decides what
//! runs.
//!
//! The adapter builds the project and announces each module with [`AdapterEvent::ModuleReady`]. It then calls
//! [`Scheduler::next_step`], runs the [`Round`] that it is given and reports what happens, until the step is
//! [`Step::Done`].

use crate::domain::build_kind::{BuildKind, JitTier};
use crate::domain::cost::Time;
use crate::domain::exit::Exit;
use crate::domain::input::Input;
use crate::domain::notice::Notice;
use crate::domain::unit::{ModuleId, Outcome, UnitId, UnitKind};
use crate::inputs::InputState;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

pub trait Adapter {
    fn request(&self) -> &Request;

    /// Runs the tests as the user would have without greentest. With `json`, the tool's output goes to stderr,
    /// which leaves stdout for greentest's JSON.
    fn run_plainly(&self, json: bool) -> Result<Exit>;

    /// Builds the project and runs the rounds that `scheduler` asks for.
    ///
    /// An error means that no test has run, so that the plain command can take over.
    fn drive(&mut self, job: &Job, scheduler: &mut dyn Scheduler) -> Result<ToolResult>;
}

/// What the user's arguments ask of the tool.
#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Request {
    pub arguments: Vec<OsString>,
    pub unit_kind: UnitKind,
    /// The arguments that choose tests by name or by group.
    pub filters: Vec<String>,
    /// The arguments that change what a unit does. Each mode has its own profiles.
    pub mode: String,
    /// The goal, if any, that may publish code. The tests then run in the tool's own order, and all of them run
    /// unless the user asks for selection.
    pub publishes: Option<String>,
    /// The build may send code to others, so every test runs whatever the user asks.
    pub releases: bool,
    /// The build starts by deleting its earlier output.
    pub cleans: bool,
    /// Until it sends [`AdapterEvent::Projects`], the adapter only does compiling that the plain command would do too.
    pub starts_by_compiling: bool,
    /// The tool is invoked once for each unit.
    pub isolated: bool,
    /// The tool writes to the console itself.
    pub shows_build: bool,
}

/// What greentest wants of one call of [`Adapter::drive`].
#[derive(Clone, Debug, Default)]
pub struct Job {
    /// Tests may be left out, so a build cache must not record this build as one whose tests have passed.
    pub partial: bool,
    /// Units that have passed with the same inputs are left out.
    pub selects: bool,
    /// Only one thing runs at a time, so that the meter's readings belong to that thing alone.
    pub serial: bool,
    /// No test may run, even in a module where the adapter cannot control which tests the tool runs.
    pub dry: bool,
    /// The name of the only project whose tests are wanted. The whole build has been run already.
    pub only: Option<String>,
    /// A test that runs for longer is ended, and fails.
    pub test_timeout: Option<Duration>,
}

/// How a call of [`Adapter::drive`] ended.
pub struct ToolResult {
    pub exit: Exit,
    /// The end of the tool's output, to show when no failing test explains its exit code.
    pub failure_output: String,
    /// The file with all the tool's output, unless that went to the console.
    pub log: Option<PathBuf>,
    /// The build's checks that were skipped, and so have not seen the latest edits, each as `plugin:goal`.
    pub skipped_checks: Vec<String>,
}

/// Decides what runs, and receives the adapter's events.
pub trait Scheduler {
    fn handle(&mut self, event: AdapterEvent);

    /// Asked when a module is ready, and again after each of its rounds.
    fn next_step(&mut self, module: &ModuleId) -> Step;

    /// The gate: asked just before a unit would start. Within a round, a unit gets the same answer every time.
    fn may_start(&mut self, unit: &UnitId) -> bool;

    /// A unit's outcome from its attempts so far, if it has had any.
    fn outcome(&self, _: &UnitId) -> Option<Outcome> {
        None
    }

    /// The `Coverage` inputs in the passes of the units that are left out of a module which has just become ready.
    fn coverage_of_unaffected(&self, _: &ModuleId) -> Vec<Input> {
        Vec::new()
    }

    /// Whether none of a module's units would run, so that it need not be built.
    fn has_nothing_to_run(&mut self, _: &Module, _: &Rc<InputState>) -> bool {
        false
    }
}

/// What an adapter reports to the scheduler.
pub enum AdapterEvent {
    /// One-off work, such as compiling greentest's own jars, begins (`true`) or ends (`false`). Its cost says
    /// nothing about the next run.
    Installing(bool),
    /// The process id of the resident that is going to build for this run. An earlier run started it.
    Resident(u32),
    /// What kind of build this is. Without this event, the build counts as a cold one.
    Building(BuildKind),
    /// The projects that will be built, in order. If they are built while tests run, `builder` is the id of the
    /// process that builds them.
    Projects {
        names: Vec<String>,
        builder: Option<u32>,
    },
    /// A module is built and its tests can start. The `InputState` gives the current state of its inputs.
    ModuleReady(Module, Rc<InputState>),
    /// A listed unit has turned out to hold no test.
    NoTests(UnitId),
    /// A unit may start and stop several times in a round. The costs of its parts add up.
    UnitStarts {
        unit: UnitId,
        start: Start,
    },
    /// Sent only if the adapter can tell which test is running.
    CaseStarts {
        unit: UnitId,
        name: String,
    },
    /// A test is no longer running, and its result is still to come.
    CasePauses {
        unit: UnitId,
        name: String,
    },
    Case {
        unit: UnitId,
        case: Case,
    },
    /// The unit has run and found no test. Its one skipped case only serves to earn it a pass.
    UnitIsEmpty(UnitId),
    /// A unit uses or loads a fixture. `number` tells apart the fixtures of one round.
    Fixture {
        unit: UnitId,
        number: u32,
        step: FixtureStep,
    },
    /// The unit has more to do later, or its results are still to come.
    UnitPauses(UnitId),
    UnitEnds(UnitId),
    /// What a unit's result depends on. This is sent only after the unit's process has ended cleanly, though the
    /// unit may have failed.
    Used {
        unit: UnitId,
        inputs: Vec<Input>,
    },
    /// Like `Used`, for the unit's [selectable cases](Control::selectable_cases) that have run. Each is given by its
    /// id, and depends on its own inputs and on the `shared` ones.
    CasesUsed {
        unit: UnitId,
        shared: Vec<Input>,
        cases: Vec<(UnitId, Vec<Input>)>,
    },
    /// `unit` has used state that the units in `from` left in its process.
    Inherits {
        unit: UnitId,
        from: Vec<UnitId>,
    },
    RoundEnds {
        module: ModuleId,
        passed: bool,
    },
    Notice(Notice),
    /// Sent at intervals while the adapter waits for the tool.
    Waiting,
}

/// How a unit starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Start {
    /// The id of the process that runs the unit, if it is known.
    pub process: Option<u32>,
    /// The unit is the first in a process that other units will share.
    pub cold: bool,
    /// The unit started without asking the gate, so a budget could not have held it back.
    pub unstoppable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FixtureStep {
    Used,
    Loading,
    Loaded,
}

/// The units that the tool runs together, and that are selected and ordered together.
#[derive(Clone, Debug)]
pub struct Module {
    pub id: ModuleId,
    pub project: String,
    /// In the tool's own order.
    pub units: Vec<Unit>,
    pub control: Control,
    /// The user named these units or is debugging them, so they all run.
    pub is_named_or_debugged: bool,
    /// The tool reruns failures by itself, so a failing case may yet pass.
    pub reruns: bool,
    /// A later step of this build will report what the tests have covered.
    pub has_coverage: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub id: UnitId,
    pub source: Option<PathBuf>,
    /// False if the unit clearly holds no test. Such a unit is still handed to the tool.
    pub may_hold_tests: bool,
}

/// How far the project's set-up lets greentest control a module's tests. Each `cannot_` field is `None` if
/// greentest can do that thing, and otherwise holds the reason why not, for the user to read.
#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Control {
    pub cannot_order: Option<&'static str>,
    /// The gate cannot hold a unit back once the round has begun.
    pub cannot_stop: Option<&'static str>,
    /// No unit can be left out.
    pub cannot_omit_units: Option<&'static str>,
    /// Unaffected units can be left out in spite of `cannot_omit_units`, since their passes hold what is needed.
    pub can_omit_unaffected: bool,
    /// A unit that is left out gives the coverage data in its pass to the build, so the pass must have valid data.
    pub reuses_coverage: bool,
    pub cannot_rerun: Option<&'static str>,
    /// The tool may run units that it has not listed, so passes for the listed units do not show that the module
    /// would pass.
    pub has_unlisted_units: bool,
    pub process_per_unit: bool,
    /// The tool runs units at the same time, so running them one at a time may change their results.
    pub runs_units_concurrently: bool,
    /// The tests run in a virtual machine of their own, whose JIT the user has not chosen.
    pub can_choose_jit: bool,
    /// All the cases of each unit whose cases can be left out one by one.
    pub selectable_cases: HashMap<UnitId, Vec<SelectableCase>>,
    /// If the tool starts several processes, one after another: the units of each, in the tool's own order.
    pub processes: Vec<Vec<UnitId>>,
}

#[derive(Clone, Debug)]
pub struct SelectableCase {
    pub name: String,
    /// What its passes are stored under (see [`UnitId::of_case`]).
    pub id: UnitId,
}

/// For each unit that runs only in part, the names of the cases that are left out.
pub type SkippedCases = HashMap<UnitId, HashSet<String>>;

pub enum Step {
    Round(Round),
    /// The module is finished. `verdict` is the index of the round that decides the module's result: the module
    /// fails if that round failed. With `None`, the module does not fail.
    Done {
        verdict: Option<usize>,
    },
}

/// One run of some of a module's units, in a fresh process.
#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Round {
    pub units: Vec<UnitId>,
    /// Those of `units` that are believed to hold no test. They are listed only in case they do.
    pub presumed_empty: Vec<UnitId>,
    pub skipped_cases: SkippedCases,
    /// Some of the module's units or cases are left out.
    pub trimmed: bool,
    /// The units are not in the tool's own order.
    pub reordered: bool,
    /// This many units at the front of `units` must run just as the tool would run them.
    pub pinned: usize,
    pub serial: bool,
    /// [`Scheduler::may_start`] may refuse a unit, so the adapter has to ask.
    pub gated: bool,
    /// A budget has to be able to stop each unit, even if each unit then needs a process of its own.
    pub is_budgeted: bool,
    pub jit: JitTier,
    /// The units' inputs need not be recorded, for example because each unit has a pass that is still valid.
    pub skips_recording: bool,
}

/// The result of one test in a unit.
#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub status: Status,
    /// Why the test failed, such as a stack trace. Failures with the same first line count as the same failure.
    pub trace: String,
    /// Why the test failed, in brief, such as an assertion's message.
    pub message: String,
    /// Where the test failed, as `file:line`.
    pub location: Option<String>,
    /// What the test printed, if it failed.
    pub output: String,
    /// The test gave no result of its own: its process died, or it timed out. That is never taken for a flake.
    pub is_crash: bool,
    pub time: Option<Duration>,
}

impl Case {
    pub fn new(name: impl Into<String>, status: Status) -> Self {
        Self {
            name: name.into(),
            status,
            trace: String::new(),
            message: String::new(),
            location: None,
            output: String::new(),
            is_crash: false,
            time: None,
        }
    }

    /// A failure whose message is the first line of `trace`.
    pub fn failed(name: impl Into<String>, trace: impl Into<String>, output: impl Into<String>) -> Self {
        let trace = trace.into();
        let message = trace.lines().take(1).collect();
        Self { trace, message, output: output.into(), ..Self::new(name, Status::Failed) }
    }

    pub fn timed_out(name: impl Into<String>, timeout: Duration, output: impl Into<String>) -> Self {
        let trace = format!("timed out after {} (--test-timeout)", Time(timeout));
        Self { is_crash: true, ..Self::failed(name, trace, output) }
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
