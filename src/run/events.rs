//! The events that a run sends to its listeners (the store, the terminal and the report files) as it goes.

use std::time::Duration;

use anyhow::Result;
use meters::{Joules, Usage};

use crate::adapters::Case;
use crate::domain::build_kind::JitTier;
use crate::domain::history::{History, Sample, SampleBasis, Subject};
use crate::domain::notice::Notice;
use crate::domain::summary::{RunningTest, Summary};
use crate::domain::unit::{FixtureId, ModuleId, Outcome, UnitId};
use crate::select::NewPasses;

/// Why a round is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Testing,
    /// Runs the module again in the tool's own order, to check a result that greentest's order may have caused.
    OrderCheck,
    /// One failed unit runs alone, which may make an order check needless.
    RunAlone,
    /// Runs failed units again, together with the units that may have made them fail. A rerun can mark an earlier
    /// failure as flaky. It never adds a failure.
    Rerun,
    /// A round of `greentest flaky --hunt`.
    Hunting {
        number: u32,
        of: u32,
    },
    /// Repeats the first round of a measurement with the quick JIT. This round does not affect the verdict.
    JitTrial,
    /// A round of `greentest measure`. `of` is the total number of rounds, which is known only if the user has
    /// fixed the number of rounds.
    Measuring {
        number: u32,
        of: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    /// The longest-running test comes first.
    pub running: &'a [RunningTest],
    pub joules: Joules,
    pub started: usize,
    pub waiting: usize,
    pub time_left: Option<Duration>,
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    RoundStarts {
        module: &'a ModuleId,
        purpose: Purpose,
    },
    UnitStarts(&'a UnitId),
    CaseEnded {
        unit: &'a UnitId,
        case: &'a Case,
    },
    UnitFinished {
        unit: &'a UnitId,
        outcome: Outcome,
        usage: Option<Usage>,
    },
    /// Set-up that units share has been loaded. Its energy is not in any unit's `usage`.
    FixtureLoaded {
        fixture: &'a FixtureId,
        usage: Option<Usage>,
    },
    Progress(Progress<'a>),
    /// A sample has been taken that is typical enough to store.
    Sampled {
        subject: &'a Subject,
        sample: &'a Sample,
        basis: SampleBasis,
    },
    /// The history of a module's units has changed. `is_whole` is false if the user named only some of the
    /// units.
    HistoryUpdated {
        history: &'a History,
        module: &'a ModuleId,
        is_whole: bool,
    },
    /// The JIT for a module's later runs. `None` if the quick JIT is not to be used at all.
    JitChosen {
        module: &'a ModuleId,
        jit: Option<JitTier>,
    },
    /// Units have passed with these inputs.
    PassesRecorded(&'a NewPasses),
    /// A unit has failed with no changed input to explain it, so its stored passes cannot be trusted.
    PassContradicted(&'a UnitId),
    Notice(&'a Notice),
    Finished(&'a Summary),
}

pub trait Listener {
    /// A listener that returns an error gets no further events, and the run goes on.
    fn handle(&mut self, event: Event<'_>) -> Result<()>;
}
