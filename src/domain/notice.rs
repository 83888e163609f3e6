//! The warnings and notes that greentest prints besides results. Each text gives the symptom, its cause and what to
//! try.

use std::fmt;
use std::time::Duration;

use crate::domain::budget::Budget;
use crate::domain::build_kind::JitTier;
use crate::domain::cost::{Cost, Energy, Time, count};
use crate::domain::input::Input;
use crate::domain::summary::RunningTest;
use crate::domain::unit::{ModuleId, UnitId};

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// Another greentest process holds the lock on this checkout.
    LockBusy,
    MeterUnavailable {
        meter: &'static str,
        reason: String,
        cures: Vec<String>,
    },
    MeterFailed(String),
    /// greentest cannot work here, so the plain command runs.
    PlainCommand {
        cause: String,
        dropped: Vec<&'static str>,
    },
    /// The build tool succeeded, but ran no step that greentest could observe.
    NoBuildEvents {
        output: String,
    },
    UnknownSetUp {
        module: String,
        cause: String,
    },
    NoAgent {
        cause: String,
    },
    StoreFailed(String),
    /// A file that the user asked for is incomplete.
    OutputFailed(String),
    /// A carbon forecast is missing or incomplete.
    NoForecast(String),
    CannotOrder {
        cause: &'static str,
    },
    CannotStop {
        cause: &'static str,
    },
    CannotTrim {
        cause: &'static str,
    },
    /// The user named the tests or is debugging them, so the budget does not apply.
    AskedByName,
    StaticSelection {
        is_fallback: bool,
    },
    IncompleteRecord {
        cause: String,
    },
    /// These inputs, in sorted order, have changed twice in a row for this many units.
    KeepsChanging {
        inputs: Vec<Input>,
        units: usize,
    },
    PartialCoverage,
    /// The coverage data that greentest holds could not be handed to the coverage tool.
    CoverageLost(String),
    OrderOverridden(ModuleId),
    RunningAlone(UnitId),
    CheckingOrder {
        module: ModuleId,
        suspects: Vec<UnitId>,
    },
    OrderDependent(UnitId),
    /// `why` says what makes the failed tests look flaky, such as "sleeps". It is `None` if the policy is to rerun
    /// every failure.
    Rerunning {
        unit: UnitId,
        why: Option<String>,
    },
    NoRerun {
        unit: UnitId,
        cause: &'static str,
    },
    PossibleRace(UnitId),
    /// Surefire's reports could not be updated to show the reruns.
    ReportsUnmarked(String),
    /// A source file or folder could not be read for flakiness scoring.
    UnreadableSource(String),
    /// This many units got no energy figure.
    Unmeasured(usize),
    /// Tests failed, but the build tool reports success.
    FailureIgnored,
    Resuming,
    ExpectedCost {
        what: String,
        rounds: u32,
        exact: bool,
        cost: Cost,
    },
    Outliers(Vec<UnitId>),
    /// `measure` has given up on making a module's profiles precise.
    TooNoisy {
        module: ModuleId,
        is_machine_busy: bool,
    },
    /// Other programs' share of the machine's CPU time.
    BusyMachine(f64),
    Overspent {
        budget: Budget,
    },
    /// A budget was spent only on units that had passed with the same inputs.
    RanOnlyUnaffected,
    /// These arguments choose tests, and have chosen none.
    FilterMatchedNothing(Vec<String>),
    /// `--failed` has found no failure on record.
    NothingFailed,
    /// `--failed` has left out these units, which have no pass for their current inputs.
    LeftOutByFailed(Vec<UnitId>),
    /// A test has run for far longer than expected. `usual` is the time of its whole unit, if that has a profile.
    MayHang {
        test: RunningTest,
        usual: Option<Duration>,
    },
    CannotTimeOut(ModuleId),
    /// A test JVM was ended to stop a test of this unit.
    JvmEnded(UnitId),
    /// The unit left a process running.
    Leaked(UnitId),
    /// A test binary or a command is run again, untraced.
    Untraced {
        name: String,
        why: String,
    },
    ResidentStays {
        process: u32,
        idle: Duration,
    },
    ResidentIsBusy,
    ResidentLost,
    NoResident {
        plugin: String,
    },
    /// A step failed with the options that greentest gives Maven's JVM, and passed without them.
    NoTuning {
        plugin: String,
    },
    WholeLifecycle {
        cause: String,
    },
    /// The result of trying the quick JIT on a module. `ratios` holds the energy and time under the quick JIT, as
    /// multiples of those under the project's default JIT, and is `None` if the outcomes differed or could not be
    /// measured.
    JitTried {
        module: ModuleId,
        chosen: JitTier,
        ratios: Option<(f64, f64)>,
    },
}

impl Notice {
    /// Whether some tests ran as under the plain build command, outside greentest's control.
    pub fn is_fallback(&self) -> bool {
        matches!(self, Self::PlainCommand { .. } | Self::NoBuildEvents { .. } | Self::UnknownSetUp { .. })
    }

    /// Whether something is wrong, rather than merely worth knowing.
    pub fn is_warning(&self) -> bool {
        !matches!(
            self,
            Self::LockBusy
                | Self::CannotOrder { .. }
                | Self::CannotStop { .. }
                | Self::AskedByName
                | Self::StaticSelection { is_fallback: false }
                | Self::KeepsChanging { .. }
                | Self::RunningAlone(_)
                | Self::CheckingOrder { .. }
                | Self::Rerunning { .. }
                | Self::NoRerun { .. }
                | Self::Resuming
                | Self::RanOnlyUnaffected
                | Self::NothingFailed
                | Self::MayHang { usual: None, .. }
                | Self::Untraced { .. }
                | Self::ResidentStays { .. }
                | Self::ResidentIsBusy
                | Self::NoTuning { .. }
                | Self::WholeLifecycle { .. }
                | Self::JitTried { .. }
                | Self::ExpectedCost { .. }
        )
    }
}

impl fmt::Display for Notice {
    #[expect(clippy::too_many_lines, reason = "it is a table of texts")]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LockBusy => write!(f, "another greentest is running in this checkout; waiting for it"),
            Self::MeterUnavailable { meter, reason, cures } => {
                write!(f, "the {meter} meter cannot be used, so energy is modelled: {reason}")?;
                cures.iter().try_for_each(|cure| write!(f, "\n  {cure}"))
            }
            Self::MeterFailed(fault) => {
                write!(f, "some energy went unmeasured: {fault}; see `greentest doctor`")
            }
            Self::PlainCommand { cause, dropped } => {
                write!(f, "{cause}\nRunning the plain command instead, without {}.", dropped.join(", "))
            }
            Self::NoBuildEvents { output } => {
                write!(
                    f,
                    "the build ran no step that greentest could see, so nothing was ordered or budgeted\n{output}"
                )
            }
            Self::UnknownSetUp { module, cause } => write!(
                f,
                "{module} is left to its tool, with no order, budget or profile: {cause}; greentest knows Surefire 2.12.4 to 3.6"
            ),
            Self::NoAgent { cause } => {
                write!(f, "without greentest's agent, classes are not measured one by one: {cause}")
            }
            Self::StoreFailed(cause) => write!(f, "the rest of this run will not be remembered: {cause}"),
            Self::OutputFailed(cause) | Self::NoForecast(cause) => f.write_str(cause),
            Self::CannotOrder { cause } => write!(f, "the tool keeps its own order, since {cause}"),
            Self::CannotStop { cause } => write!(f, "what runs is chosen beforehand, since {cause}"),
            Self::CannotTrim { cause } => write!(f, "the budget cannot leave anything out, since {cause}"),
            Self::AskedByName => write!(f, "tests that are named or debugged all run, whatever the budget"),
            Self::StaticSelection { is_fallback: true } => write!(
                f,
                "with no agent in the test JVM, every class runs after any change to a class, a file or a variable; `--select static` runs fewer, but cannot see reflection"
            ),
            Self::StaticSelection { is_fallback: false } => write!(
                f,
                "classes are selected from the class graph, which cannot see reflection; `--select all` runs every one"
            ),
            Self::IncompleteRecord { cause } => write!(f, "some classes will run every time, since {cause}"),
            Self::KeepsChanging { inputs, units } => {
                let names: Vec<String> = inputs.iter().map(Input::to_string).collect();
                let (verb, them) = if inputs.len() == 1 { ("changes", "it") } else { ("change", "them") };
                write!(f, "{} {verb} from run to run, which makes {units} units run", names.join(" and "))?;
                write!(f, "; if no result depends on {them}, add to greentest.toml:")?;
                inputs.chunk_by(|a, b| a.kind == b.kind).try_for_each(|alike| {
                    let names = toml::Value::from(alike.iter().map(|it| &*it.name).collect::<Vec<_>>());
                    write!(f, "\n  {} = {names}", alike[0].ignoring_key().unwrap_or_default())
                })
            }
            Self::CoverageLost(cause) => write!(f, "the coverage report will be incomplete: {cause}"),
            Self::PartialCoverage => write!(
                f,
                "the coverage report will be partial, since some tests are left out; `--select all --budget none` runs them all"
            ),
            Self::OrderOverridden(module) => write!(
                f,
                "{module} did not run in the planned order: it has a ClassOrderer, or several test engines that take turns"
            ),
            Self::RunningAlone(unit) => {
                write!(f, "running {unit} alone, in case greentest's order or JIT made it fail")
            }
            Self::CheckingOrder { module, suspects } if suspects.is_empty() => {
                write!(f, "running {module} in the tool's own order, in case ours made it fail")
            }
            Self::CheckingOrder { module, suspects } => {
                write!(f, "running {module} in the tool's own order, to judge {}", abbreviate_list(suspects))
            }
            Self::OrderDependent(unit) => write!(
                f,
                "{unit} ends differently in another order, or is flaky; from now on it runs after all that the tool puts before it"
            ),
            Self::Rerunning { unit, why: Some(why) } => {
                write!(f, "running {unit} again, since what failed may be flaky: it {why}")
            }
            Self::Rerunning { unit, why: None } => write!(f, "running {unit} again, as every failed unit is"),
            Self::NoRerun { unit, cause } => write!(f, "{unit} is not run again, since {cause}"),
            Self::PossibleRace(unit) => write!(
                f,
                "{unit} has flaked for the first time, on code that was just edited: a possible new race; `greentest flaky --hunt` repeats it"
            ),
            Self::ReportsUnmarked(cause) => {
                write!(f, "Surefire's reports may show only the last attempt at a class: {cause}")
            }
            Self::UnreadableSource(cause) => write!(f, "some sources are not scored: {cause}"),
            Self::Unmeasured(units) => write!(
                f,
                "{} ran where greentest cannot see one start and end, and got no energy figure; try `greentest measure`, or --isolate",
                count(*units, "unit")
            ),
            Self::FailureIgnored => {
                write!(
                    f,
                    "tests failed, yet the tool reports success, so its exit code stands; look for testFailureIgnore or -fn"
                )
            }
            Self::Resuming => write!(f, "resuming the measurement that was interrupted"),
            Self::ExpectedCost { what, rounds, exact, cost } => write!(
                f,
                "measuring {what} takes {}{}: about {} and {}; Ctrl-C stops it, and the same command resumes",
                if *exact { "" } else { "up to " },
                count(*rounds as usize, "more round"),
                Time(cost.time),
                Energy(cost.joules),
            ),
            Self::Outliers(units) => write!(
                f,
                "outliers in {}: another program, or set-up that several units share; close other programs, or try --isolate",
                abbreviate_list(units)
            ),
            Self::TooNoisy { module, is_machine_busy } => write!(
                f,
                "measuring {module} has stopped, since its samples vary too much for more rounds to give 10% precision: {}; --runs N measures for longer",
                if *is_machine_busy {
                    "other programs are using the machine"
                } else {
                    "the tests' own work varies, or they are very short"
                }
            ),
            Self::BusyMachine(share) => write!(
                f,
                "other programs used {:.0}% of this machine's CPU time, which skews the profiles; measure when it is quiet",
                share * 100.0
            ),
            Self::Overspent { budget } => {
                write!(
                    f,
                    "the run went well past its budget of {budget}, since no build or test is cut short; `greentest measure` sharpens the predictions"
                )
            }
            Self::ResidentStays { process, idle } => write!(
                f,
                "Maven stays in memory for the next run (process {process}), until it has been idle for {}; `greentest stop` ends it, and --no-resident does without",
                Time(*idle)
            ),
            Self::ResidentIsBusy => write!(f, "a resident Maven is building; waiting for it"),
            Self::ResidentLost => write!(
                f,
                "the resident Maven died while tests ran, perhaps for want of memory; the next run starts a new one"
            ),
            Self::NoResident { plugin } => write!(
                f,
                "{plugin} failed in a Maven that had built before, and not in a new one; so this project gets a new Maven each time, until its set-up changes"
            ),
            Self::NoTuning { plugin } => write!(
                f,
                "{plugin} failed with greentest's options for Maven's JVM, and not without them; so this project does without, until its set-up changes"
            ),
            Self::WholeLifecycle { cause } => write!(f, "the whole lifecycle runs, since {cause}"),
            Self::JitTried { module, chosen, ratios } => {
                let verb = if *chosen == JitTier::Quick { "gets the quick JIT" } else { "keeps its own JIT" };
                match ratios {
                    Some((energy, time)) => write!(
                        f,
                        "{module} {verb}: with the quick one its tests took {energy:.2} of the energy and {time:.2} of the time"
                    ),
                    None => write!(
                        f,
                        "{module} {verb}: with the quick one its tests ended differently, or could not be measured"
                    ),
                }
            }
            Self::Untraced { name, why } => write!(f, "running {name} again without tracing, since {why}"),
            Self::RanOnlyUnaffected => write!(
                f,
                "no change affects the tests that ran, but a budget runs all that it can pay for; add `--select affected` to make it only a ceiling"
            ),
            Self::FilterMatchedNothing(filters) => {
                write!(f, "no test matches `{}`, so none ran; check the spelling", filters.join(" "))
            }
            Self::NothingFailed => {
                write!(f, "no failure is on record, so the tests are selected as without --failed")
            }
            Self::LeftOutByFailed(units) => write!(
                f,
                "--failed left out tests that have not passed with their current inputs: {}; run without --failed to test them",
                abbreviate_list(units)
            ),
            Self::MayHang { test, usual } => {
                write!(f, "{test} has been running for {}", Time(Duration::from_secs_f64(test.seconds)))?;
                if let Some(usual) = usual {
                    write!(f, ", and all of {} usually takes {}", test.unit, Time(*usual))?;
                }
                write!(f, "; --test-timeout ends a test that hangs")
            }
            Self::CannotTimeOut(module) => write!(
                f,
                "--test-timeout does not apply to {module}, whose tests run inside Maven or without greentest's agent"
            ),
            Self::JvmEnded(unit) => write!(
                f,
                "the test JVM had to be ended after a timeout in {unit}, so any later tests of that class did not run"
            ),
            Self::Leaked(unit) => {
                write!(f, "{unit} left a process running, whose energy may be billed to later units")
            }
        }
    }
}

/// "a, b, c and 4 more".
pub fn abbreviate_list(items: &[impl ToString]) -> String {
    let (named, rest) = items.split_at(items.len().min(3));
    let named = named.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if rest.is_empty() { named } else { format!("{named} and {} more", rest.len()) }
}
