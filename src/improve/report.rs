//! The reports that `greentest improve` prints at its end.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use meters::Joules;

use super::Fitness;
use super::outcome::{CampaignResult, Improvement, Proposal, VariantOutcome};
use crate::domain::cost::{Energy, Time, count};
use crate::domain::summary::MeterUsed;
use crate::report::console::{GOOD, STRONG, WARNING, escape_controls, or_dash};
use crate::report::{Row, Table, meter_label};

pub struct ImprovementReport<'a>(pub &'a Improvement);

pub struct CampaignReport<'a>(pub &'a CampaignResult);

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
        result.patches.iter().try_for_each(|patch| write_patch(f, result, patch))?;
        if result.patches.is_empty() {
            writeln!(
                f,
                "\n{STRONG}No reliable improvement{STRONG:#} for {}.",
                escape_controls(&result.method)
            )?;
        }
        write_notices(f, result)?;
        write!(f, "The search took {}.", total_cost(result.spent_joules, result.seconds, &result.meter))
    }
}

impl Display for CampaignReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let CampaignResult { methods, spent_joules, seconds, meter, break_even_runs, .. } = self.0;
        for result in methods.iter().filter(|result| !result.patches.is_empty()) {
            result.patches.iter().try_for_each(|patch| write_patch(f, result, patch))?;
            write_notices(f, result)?;
        }
        let headings = &["variants", "spent", "gain", "saves in a run", "method"];
        match Table::new("Methods searched", headings, usize::MAX, methods.iter().map(row)) {
            Some(table) => writeln!(f, "\n{table}")?,
            None => writeln!(f, "\nNo sample fell in a method that leaves room for edits.")?,
        }
        write!(f, "The campaign took {}.", total_cost(*spent_joules, *seconds, meter))?;
        break_even_runs.iter().try_for_each(|runs| {
            write!(f, " With the best patch of each method, that is won back in {runs} runs of the suite.")
        })
    }
}

fn row(result: &Improvement) -> Row {
    let best = result.patches.first();
    let figures = vec![
        result.variants.len().to_string(),
        or_dash(result.spent_joules.map(Energy)),
        or_dash(best.map(|patch| format!("{:.0}%", 100.0 * patch.gain))),
        or_dash(best.map(|patch| Energy(patch.saved_joules))),
    ];
    let turned_down = result.rejected.first().map(|why| format!("turned down: {why}"));
    let why_none = turned_down.or_else(|| result.notices.first().cloned()).filter(|_| best.is_none());
    Row { figures, name: result.method.clone(), remark: why_none.unwrap_or_default() }
}

fn total_cost(joules: Option<Joules>, seconds: f64, meter: &MeterUsed) -> String {
    let time = Time(Duration::from_secs_f64(seconds));
    format!("{} in {time}, {}", or_dash(joules.map(Energy)), meter_label(meter))
}

fn write_notices(f: &mut Formatter<'_>, result: &Improvement) -> fmt::Result {
    result.notices.iter().try_for_each(|notice| writeln!(f, "{WARNING}warning:{WARNING:#} {notice}"))
}

fn write_patch(f: &mut Formatter<'_>, result: &Improvement, patch: &Proposal) -> fmt::Result {
    let [gain, low, high] = [patch.gain, patch.interval[0], patch.interval[1]].map(|share| 100.0 * share);
    let what = if result.options.fitness == Fitness::Time { "time" } else { "energy" };
    write!(f, "\n{}", patch.diff)?;
    writeln!(
        f,
        "\n{GOOD}Saves {gain:.0}%{GOOD:#} (95% interval: {low:.0}% to {high:.0}%) of the {what} of the units that reach the method."
    )?;
    let (saved, suite) = (Energy(patch.saved_joules), Energy(result.suite_joules));
    write!(f, "That is {saved} in one run of the suite, whose tests take {suite}.")?;
    patch
        .break_even_runs
        .iter()
        .try_for_each(|runs| write!(f, " The search has paid for itself after {runs} runs."))?;
    let inputs = count(patch.compared_inputs, "input");
    writeln!(
        f,
        "\nThe whole suite passes under Maven, and old and new agree on {inputs}. It has not been applied: review it."
    )
}
