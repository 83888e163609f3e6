//! What a run tells the terminal and the store, in the order in which it happens.

use std::time::Duration;

use anyhow::Result;
use meters::{Joules, Usage};

use crate::adapters::Case;
use crate::domain::build_kind::JitTier;
use crate::domain::history::{History, Sample, Subject};
use crate::domain::notice::Notice;
use crate::domain::summary::Summary;
use crate::domain::unit::{ModuleId, Outcome, UnitId};
use crate::select::NewPasses;

/// Why a round is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Testing,
    /// The whole module in the tool's own order, to judge a result that ours may have caused.
    OrderCheck,
    /// Failed units again, with what they may have depended on. It can only excuse a failure.
    Rerun,
    Hunting {
        number: u32,
        of: u32,
    },
    /// The first round of a measurement again, with the quick JIT. It has no say in the verdict.
    JitTrial,
    MeasureOptions {
        number: u32,
        of: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct Progress {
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
    Progress(Progress),
    /// A measurement worth keeping, with the CPU time behind it.
    Sampled {
        subject: &'a Subject,
        sample: &'a Sample,
        cpu: Duration,
    },
    /// What is known of a module's units has changed.
    /// `is_whole` is false if the user named only some of them.
    Learned {
        history: &'a History,
        module: &'a ModuleId,
        is_whole: bool,
    },
    /// `None` if the quick one is not to be used at all.
    JitChosen {
        module: &'a ModuleId,
        jit: Option<JitTier>,
    },
    /// Units have passed with these inputs.
    PassesRecorded(&'a NewPasses),
    /// A unit has failed though a pass spoke for it, so its inputs do not decide its result.
    Refuted(&'a UnitId),
    Notice(&'a Notice),
    Finished(&'a Summary),
}

pub trait Listener {
    /// A listener that fails hears no more; the run goes on.
    fn handle(&mut self, event: Event<'_>) -> Result<()>;
}
