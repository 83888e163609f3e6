//! The report that `greentest batch` prints at its end: which commits broke what.

use std::fmt::{self, Display, Formatter};

use super::{Batch, Cause, Commit};
use crate::domain::cost::{Energy, count};
use crate::domain::notice::some_of;
use crate::report::console::{BAD, DOUBTFUL, STRONG, plain};
use crate::report::meter_label;

pub struct Blame<'a>(pub &'a Batch);

impl Display for Blame<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let batch = self.0;
        for culprit in &batch.culprits {
            let what = if culprit.units.is_empty() {
                "the build".to_owned()
            } else {
                plain(&some_of(&culprit.units))
            };
            match (culprit.cause, &culprit.commits[..]) {
                (Cause::Commit, [commit]) => {
                    writeln!(f, "\n{BAD}This commit broke{BAD:#} {what}:\n  {commit}")?;
                }
                (Cause::Commit, commits) => {
                    writeln!(f, "\n{BAD}One of these broke{BAD:#} {what}; only the last could be tested:")?;
                    commits.iter().try_for_each(|commit| writeln!(f, "  {commit}"))?;
                }
                (Cause::Earlier, _) => writeln!(f, "\n{BAD}Broken before the range:{BAD:#} {what}.")?,
                (Cause::NotRepeated, _) => writeln!(
                    f,
                    "\n{DOUBTFUL}No commit is named for{DOUBTFUL:#} {what}, which passed when repeated alone: it is flaky, or another unit breaks it."
                )?,
            }
        }
        let (commits, builds) = (count(batch.commits.len(), "commit"), count(batch.builds, "build"));
        write!(f, "\n{STRONG}Batch {}.{STRONG:#} {commits} in {builds}", batch.verdict.name())?;
        match batch.spent_joules {
            Some(joules) => write!(f, ", for {}, {}.", Energy(joules), meter_label(&batch.tip.meter)),
            None => write!(f, "."),
        }
    }
}

impl Display for Commit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:.10} {}", self.id, plain(&self.subject))
    }
}
