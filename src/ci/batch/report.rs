//! The report that `greentest batch` prints at its end: which commits broke what.

use std::fmt::{self, Display, Formatter};

use super::{Batch, Cause, Commit};
use crate::domain::cost::{Energy, count};
use crate::domain::notice::abbreviate_list;
use crate::report::console::{BAD, STRONG, WARNING, escape_controls};
use crate::report::meter_label;

pub struct BatchReport<'a>(pub &'a Batch);

impl Display for BatchReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let batch = self.0;
        for culprit in &batch.culprits {
            let what = if culprit.units.is_empty() {
                "the build".to_owned()
            } else {
                escape_controls(&abbreviate_list(&culprit.units))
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
                    "\n{WARNING}No commit is named for{WARNING:#} {what}, which passed when repeated alone: it is flaky, or another unit breaks it."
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
        write!(f, "{:.10} {}", self.id, escape_controls(&self.subject))
    }
}
