//! `greentest batch`: tests a range of commits with one run at its tip, and bisects only if that run fails.
//! Serialised, [`Batch`] is the `--json` document.

mod bisection;
mod report;
mod worktree;

use meters::Joules;
use serde::Serialize;

pub use bisection::{Origin, bisect};
pub use report::BatchReport;
pub use worktree::{Commit, Range, Worktree};

use crate::domain::summary::{Summary, Verdict};
use crate::domain::unit::UnitId;

#[derive(Serialize)]
pub struct Batch {
    pub schema: u32,
    pub command: &'static str,
    pub verdict: Verdict,
    /// Oldest first.
    pub commits: Vec<Commit>,
    pub culprits: Vec<Culprit>,
    pub builds: usize,
    /// The energy of all the builds together.
    pub spent_joules: Option<Joules>,
    /// The summary of the run at the newest commit.
    pub tip: Summary,
}

/// Failures that have the same origin.
#[derive(Serialize)]
pub struct Culprit {
    pub cause: Cause,
    /// The commit that caused the failures; or several candidates, if some could not be tested. Empty unless
    /// the cause is [`Cause::Commit`].
    pub commits: Vec<Commit>,
    /// The units that fail. Empty if the build itself fails.
    pub units: Vec<UnitId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A commit in the range introduced the failure.
    Commit,
    /// The range's base has the failure too.
    Earlier,
    /// The failure did not recur when it was run again by itself at the tip.
    NotRepeated,
}
