//! Tests many commits at once, and finds the ones that broke something. Serialised, [`Batch`] is the `--json` document.

mod bisection;
mod blame;
mod worktree;

use meters::Joules;
use serde::Serialize;

pub use bisection::{Origin, bisect};
pub use blame::Blame;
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
    /// By all of them together.
    pub spent_joules: Option<Joules>,
    pub tip: Summary,
}

#[derive(Serialize)]
pub struct Culprit {
    pub cause: Cause,
    /// The one that did it; or several that it is among, if some of them do not build.
    pub commits: Vec<Commit>,
    /// Empty if it is the build that fails.
    pub units: Vec<UnitId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Commit,
    /// It fails at the range's base too.
    Earlier,
    /// It passed at the tip when it ran again by itself.
    NotRepeated,
}
