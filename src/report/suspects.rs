//! What `greentest flaky` prints.

use std::fmt::{self, Display, Formatter};

use super::console::{FAINT, STRONG, WARNING, escape_controls};
use crate::domain::cost::count;
use crate::flaky::FlakinessScore;

const MAX_LISTED: usize = 50;

/// Lists the tests by their score. A suspect is listed however low that is.
pub struct SuspectsReport<'a>(pub &'a [FlakinessScore]);

impl Display for SuspectsReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let tests = self.0;
        if tests.is_empty() {
            return write!(f, "Found no Java, Kotlin or Rust tests here; name their folder with --dir.");
        }
        writeln!(f, "{STRONG}{:>6} {:7}  test{STRONG:#}", "chance", "")?;
        let mut by_score: Vec<&FlakinessScore> = tests.iter().collect();
        by_score.sort_by(|a, b| b.score.total_cmp(&a.score));
        let listed = by_score.iter().enumerate().filter(|&(rank, test)| rank < MAX_LISTED || test.suspect);
        let listed: Vec<&FlakinessScore> = listed.map(|(_, test)| *test).collect();
        for test in &listed {
            let (label, reasons) =
                (if test.suspect { "suspect" } else { "" }, escape_controls(&test.reasons.join(", ")));
            let (percent, id) = (100.0 * test.score, escape_controls(&test.id));
            writeln!(f, "{percent:>5.1}% {WARNING}{label:7}{WARNING:#}  {id}  {FAINT}{reasons}{FAINT:#}")?;
        }
        if tests.len() > listed.len() {
            writeln!(f, "and {} more, which --json lists", tests.len() - listed.len())?;
        }
        let suspects = tests.iter().filter(|test| test.suspect).count();
        write!(f, "\n{}: {}.", count(tests.len(), "test"), count(suspects, "suspect"))?;
        if suspects > 0 {
            write!(
                f,
                "\nA suspect needs a known cause of flakiness as well as a chance, so a long or slow test may rank above one.\nA suspect that fails is run again; `greentest flaky --hunt` repeats them now."
            )?;
        }
        if tests.iter().any(|test| !test.validated) {
            write!(
                f,
                "\nRust tests are scored by rules, which are unvalidated: there are no labelled ones."
            )?;
        }
        Ok(())
    }
}
