//! What `greentest report` prints.

use std::fmt::{self, Display, Formatter};

use super::console::{BAD, FAINT, GOOD, STRONG, escape_controls};
use super::content::{self, Table};
use crate::report::overview::Overview;

const ROWS: usize = 10;
const SPARKLINE_RUNS: usize = 40;

pub struct TerminalReport<'a>(pub &'a Overview);

impl Display for TerminalReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let overview = self.0;
        writeln!(
            f,
            "{STRONG}{}{STRONG:#}: {}",
            escape_controls(&overview.project),
            content::meter(overview)
        )?;
        writeln!(f, "{}", content::full_run(overview))?;
        content::tables(overview, ROWS).try_for_each(|table| write!(f, "\n{table}"))?;
        writeln!(f, "\n{STRONG}Trend{STRONG:#}  {}\n{}", sparkline(overview), content::trend(overview))?;
        writeln!(f, "\n{}\n{FAINT}{}{FAINT:#}", content::savings(overview), content::carbon(overview))?;
        overview.against.iter().try_for_each(|against| {
            let style = if against.increases.is_empty() { GOOD } else { BAD };
            writeln!(f, "\n{style}{}{style:#}", content::increases_verdict(against))
        })
    }
}

/// A sparkline of energy, with a bar for each of the latest runs.
fn sparkline(overview: &Overview) -> String {
    let joules: Vec<f64> = overview.runs.iter().filter_map(|run| Some(run.joules?.0)).collect();
    let joules = &joules[joules.len().saturating_sub(SPARKLINE_RUNS)..];
    let most = joules.iter().copied().fold(0.0, f64::max);
    let bar = |joules: &f64| "▁▂▃▄▅▆▇".chars().zip(1..).find(|bar| joules * 8.0 <= most * f64::from(bar.1));
    joules.iter().map(|joules| bar(joules).map_or('█', |bar| bar.0)).collect()
}

impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Some((last, headings)) = self.headings.split_last() else { return Ok(()) };
        let width = |(column, heading): (usize, &&str)| {
            self.rows.iter().map(|row| row.figures[column].chars().count()).fold(heading.len(), usize::max)
                + 2
        };
        let widths: Vec<usize> = headings.iter().enumerate().map(width).collect();
        write!(f, "{STRONG}{}{STRONG:#}\n{FAINT}", self.title)?;
        headings.iter().zip(&widths).try_for_each(|(heading, width)| write!(f, "{heading:>width$}"))?;
        writeln!(f, "  {last}{FAINT:#}")?;
        for row in &self.rows {
            row.figures.iter().zip(&widths).try_for_each(|(figure, width)| write!(f, "{figure:>width$}"))?;
            write!(f, "  {}", escape_controls(&row.name))?;
            if !row.remark.is_empty() {
                write!(f, "  {FAINT}{}{FAINT:#}", escape_controls(&row.remark))?;
            }
            writeln!(f)?;
        }
        if self.more > 0 {
            writeln!(f, "  and {} more, which --json lists", self.more)?;
        }
        Ok(())
    }
}
