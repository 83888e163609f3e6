//! The report that `greentest improve` prints at its end.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::Fitness;
use super::outcome::{Improvement, Proposal, VariantOutcome};
use crate::domain::cost::{Energy, Time, count};
use crate::report::console::{GOOD, STRONG, WARNING, escape_controls, or_dash};
use crate::report::meter_label;

pub struct ImprovementReport<'a>(pub &'a Improvement);

impl Display for ImprovementReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let result = self.0;
        let outcomes = VariantOutcome::ALL.map(|(outcome, words)| {
            (result.variants.iter().filter(|it| it.outcome == outcome).count(), words)
        });
        let outcomes: Vec<String> = outcomes
            .iter()
            .filter(|it| it.0 > 0)
            .map(|(number, words)| format!("{number} {words}"))
            .collect();
        if !outcomes.is_empty() {
            writeln!(f, "\nOf {}, {}.", count(result.variants.len(), "variant"), outcomes.join(", "))?;
        }
        result.rejected.iter().try_for_each(|why| writeln!(f, "Turned down: {why}."))?;
        result.patches.iter().try_for_each(|patch| self.write_patch(f, patch))?;
        if result.patches.is_empty() {
            writeln!(
                f,
                "\n{STRONG}No reliable improvement{STRONG:#} for {}.",
                escape_controls(&result.method)
            )?;
        }
        result.notices.iter().try_for_each(|notice| writeln!(f, "{WARNING}warning:{WARNING:#} {notice}"))?;
        let (energy, time) =
            (or_dash(result.spent_joules.map(Energy)), Time(Duration::from_secs_f64(result.seconds)));
        write!(f, "The search took {energy} in {time}, {}.", meter_label(&result.meter))?;
        match result.patches.first().and_then(|patch| patch.break_even_runs) {
            Some(runs) => write!(f, " That is won back in {runs} runs of those units."),
            None => Ok(()),
        }
    }
}

impl ImprovementReport<'_> {
    fn write_patch(&self, f: &mut Formatter<'_>, patch: &Proposal) -> fmt::Result {
        let [gain, low, high] = [patch.gain, patch.interval[0], patch.interval[1]].map(|share| 100.0 * share);
        let what = if self.0.options.fitness == Fitness::Time { "time" } else { "energy" };
        write!(f, "\n{}", String::from_utf8_lossy(&patch.diff))?;
        writeln!(
            f,
            "\n{GOOD}Saves {gain:.0}%{GOOD:#} (95% interval: {low:.0}% to {high:.0}%) of the {what} of the units that reach the method."
        )?;
        let inputs = count(patch.compared_inputs, "input");
        writeln!(
            f,
            "The whole suite passes under Maven, and old and new agree on {inputs}. It has not been applied: review it."
        )
    }
}
