//! What is printed when a run, a measurement or a plan is complete.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use meters::Joules;

use super::console::{BAD, FAINT, GOOD, STRONG, WARNING, escape_controls, or_dash};
use super::counts::counts;
use super::failures::Failures;
use super::{content, meter_label, reasons};
use crate::domain::budget::Budget;
use crate::domain::build_kind::BuildKind;
use crate::domain::cost::{Energy, Time, count};
use crate::domain::notice::abbreviate_list;
use crate::domain::shard::Shard;
use crate::domain::summary::{Action, RerunSavings, Summary, UnitSummary, Verdict};
use crate::domain::unit::{Outcome, UnitKind};

/// How many units a list shows. For the rest, the list refers the reader to `--json`.
const MAX_LISTED: usize = 20;
const COSTLIEST: usize = 5;

/// A quicker test is not listed among the slowest.
const SLOW_SECONDS: f64 = 0.1;

pub struct RunSummary<'a> {
    pub summary: &'a Summary,
    /// The command that runs the same tests in the build tool's original order.
    pub order_check: &'a str,
    pub unit_kind: UnitKind,
    pub failures: &'a Failures,
}

impl Display for RunSummary<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let summary = self.summary;
        if summary.verdict == Verdict::BuildFailed && !summary.failure_output.is_empty() {
            writeln!(f, "\n{}", summary.failure_output)?;
        }
        match summary.command {
            Action::Run => self.costliest(f).and_then(|()| self.slowest(f)).and_then(|()| self.reasons(f))?,
            Action::Hunt => self.costliest(f)?,
            Action::Measure => self.profiles(f).and_then(|()| self.fixtures(f))?,
            Action::Plan => self.plan(f)?,
        }
        if summary.command != Action::Plan {
            self.list(f, "Deferred", Outcome::Deferred, |unit| escape_controls(&unit.reason))?;
        }
        self.list(f, "Flaky", Outcome::Flaky, |unit| {
            format!("{} failed, then passed when rerun", first_case_names(&unit.cases.flaky))
                .trim_start()
                .to_owned()
        })?;
        self.failed(f)?;
        self.unfinished(f)?;
        if !summary.unchecked.is_empty() {
            writeln!(
                f,
                "\nOur order may have changed how {} ended. To check:\n  {}",
                escape_controls(&abbreviate_list(&summary.unchecked)),
                self.order_check
            )?;
        }
        self.totals(f)
    }
}

impl RunSummary<'_> {
    fn by_energy(&self) -> Vec<(&UnitSummary, Joules)> {
        let mut units: Vec<_> =
            self.summary.tests.iter().filter_map(|unit| Some((unit, unit.joules?))).collect();
        units.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));
        units
    }

    /// Lists units and fixtures, each with the figure on its own line, or the sum of its lines if it ran again.
    fn costliest(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let units = self.summary.tests.iter().filter_map(|unit| {
            let attempts =
                if unit.attempts > 1 { format!(" in {} attempts", unit.attempts) } else { String::new() };
            Some((format!("{}{attempts}", unit.id), unit.own_joules?))
        });
        let fixtures = self.summary.fixtures.iter().filter_map(|it| Some((it.name.clone(), it.joules?)));
        let mut rows: Vec<(String, Joules)> = units.chain(fixtures).collect();
        rows.sort_by(|(_, a), (_, b)| b.0.total_cmp(&a.0));
        let all: Joules = rows.iter().map(|&(_, joules)| joules).sum();
        if rows.len() > 1 && all.0 > 0.0 {
            writeln!(f, "\n{STRONG}Costliest{STRONG:#}")?;
            for (name, joules) in rows.into_iter().take(COSTLIEST) {
                let (energy, percent) = (Energy(joules), 100.0 * joules.0 / all.0);
                writeln!(f, "{energy:>12} {percent:>3.0}%  {}", escape_controls(&name))?;
            }
        }
        Ok(())
    }

    /// The fixtures' profiles, in a plan or after a measurement.
    fn fixtures(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.summary.fixtures.is_empty() {
            writeln!(f, "\n{STRONG}Shared set-up{STRONG:#}")?;
        }
        self.summary.fixtures.iter().try_for_each(|fixture| {
            writeln!(f, "{:>12}  {}", or_dash(fixture.joules.map(Energy)), escape_controls(&fixture.name))
        })
    }

    fn slowest(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let cases =
            self.summary.tests.iter().flat_map(|unit| unit.cases.timed.iter().map(move |case| (unit, case)));
        let mut slow: Vec<_> = cases.filter(|(_, case)| case.seconds >= SLOW_SECONDS).collect();
        slow.sort_by(|(_, a), (_, b)| b.seconds.total_cmp(&a.seconds));
        if !slow.is_empty() {
            writeln!(f, "\n{STRONG}Slowest tests{STRONG:#}")?;
        }
        slow.iter().take(COSTLIEST).try_for_each(|(unit, case)| {
            let name = escape_controls(&format!("{} {}", unit.id, case.name));
            writeln!(f, "{:>12}  {name}", time(Some(case.seconds)))
        })
    }

    fn reasons(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let lines = reasons::lines(self.summary, self.unit_kind);
        if !lines.is_empty() {
            writeln!(f, "\n{STRONG}Why each ran{STRONG:#}")?;
        }
        lines.iter().try_for_each(|line| writeln!(f, "  {line}"))
    }

    fn profiles(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let units = self.by_energy();
        if !units.is_empty() {
            writeln!(
                f,
                "\n{STRONG}{:>12} {:>11} {:>12} {:>8} {:>8}  unit{STRONG:#}",
                "mean", "deviation", "95% interval", "time", "samples"
            )?;
        }
        for (unit, joules) in units {
            let margin = unit
                .interval_joules
                .filter(|_| joules.0 > 0.0)
                .map(|[_, top]| format!("±{:.0}%", 100.0 * (top.0 / joules.0 - 1.0)));
            let deviation = or_dash(unit.deviation_joules.map(Energy));
            writeln!(
                f,
                "{:>12} {deviation:>11} {:>12} {:>8} {:>8}  {}",
                Energy(joules),
                or_dash(margin),
                time(unit.seconds),
                unit.samples,
                escape_controls(unit.id.as_str())
            )?;
        }
        Ok(())
    }

    fn plan(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.summary.tests.iter().any(|unit| unit.outcome != Outcome::Unaffected) {
            writeln!(
                f,
                "\n{STRONG}{:>5} {:>11} {:>11} {:>8}  unit{STRONG:#}",
                "#", "predicted", "together", "time"
            )?;
        }
        let mut together = Some(Joules::default());
        for (position, unit) in (1..).zip(self.summary.with(Outcome::Planned)) {
            together = together.zip(unit.joules).map(|(sum, joules)| sum + joules);
            let (energy, together) = (planned_energy(unit), or_dash(together.map(Energy)));
            writeln!(
                f,
                "{position:>5} {energy:>11} {together:>11} {:>8}  {}  {FAINT}{}{FAINT:#}",
                time(unit.seconds),
                escape_controls(unit.id.as_str()),
                escape_controls(&unit.reason)
            )?;
        }
        for (position, unit) in self.summary.with(Outcome::Deferred).enumerate() {
            if position == 0 {
                writeln!(f, "{WARNING}----- cut-off: the budget defers the rest -----{WARNING:#}")?;
            }
            let energy = planned_energy(unit);
            writeln!(
                f,
                "{:>5} {energy:>11} {:>11} {:>8}  {}  {FAINT}{}{FAINT:#}",
                "",
                "",
                time(unit.seconds),
                escape_controls(unit.id.as_str()),
                escape_controls(&unit.reason)
            )?;
        }
        for unit in self.summary.tests.iter().filter(|unit| unit.predicted).take(MAX_LISTED) {
            let [low, high] = unit.interval_joules.unwrap_or_default().map(Energy);
            writeln!(
                f,
                "? {} is predicted from its source: {low} to {high}.",
                escape_controls(unit.id.as_str())
            )?;
        }
        self.fixtures(f)?;
        self.list(f, "Unaffected", Outcome::Unaffected, |unit| escape_controls(&unit.reason))
    }

    fn list(
        &self,
        f: &mut Formatter<'_>,
        title: &str,
        outcome: Outcome,
        detail: impl Fn(&UnitSummary) -> String,
    ) -> fmt::Result {
        let mut units: Vec<&UnitSummary> = self.summary.with(outcome).collect();
        if units.is_empty() {
            return Ok(());
        }
        // A unit that exceeds the whole budget will not run next time either, so it is always listed.
        let never_fits = |unit: &UnitSummary| unit.deferral.is_some_and(|deferral| deferral.needs.is_some());
        units.sort_by_key(|unit| !never_fits(unit));
        let shown = if outcome.is_left_out() {
            MAX_LISTED.max(units.iter().filter(|unit| never_fits(unit)).count())
        } else {
            units.len()
        };
        writeln!(f, "\n{STRONG}{title}{STRONG:#}")?;
        for unit in units.iter().take(shown) {
            writeln!(f, "  {}  {FAINT}{}{FAINT:#}", escape_controls(unit.id.as_str()), detail(unit))?;
        }
        if units.len() > shown {
            writeln!(f, "  and {} more, which --json lists", units.len() - shown)?;
        }
        Ok(())
    }

    fn failed(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.summary.with(Outcome::Failed).next().is_some() {
            writeln!(f, "\n{STRONG}Failed{STRONG:#}")?;
        }
        for unit in self.summary.with(Outcome::Failed) {
            for case in &unit.cases.failed {
                writeln!(f, "  {}", escape_controls(format!("{} {case}", unit.id).trim_end()))?;
                self.failures.brief(&unit.id, case).iter().try_for_each(|line| writeln!(f, "    {line}"))?;
            }
        }
        Ok(())
    }

    fn unfinished(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.summary.unfinished.is_empty() {
            writeln!(f, "\n{STRONG}Still running when the run was cut short{STRONG:#}")?;
        }
        self.summary.unfinished.iter().try_for_each(|test| {
            writeln!(
                f,
                "  {}  {FAINT}for {}{FAINT:#}",
                escape_controls(&test.to_string()),
                time(Some(test.seconds))
            )
        })
    }

    fn savings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let summary = self.summary;
        if let Some(saving) = summary.net_saving {
            let verbs =
                if summary.command == Action::Plan { ["Would save", "Would use"] } else { ["Saved", "Used"] };
            writeln!(f, "{}.", content::net_saving(saving, verbs))?;
        }
        let Some(RerunSavings { repeated, spared: spared @ 1.., saved_joules }) = summary.reruns else {
            return Ok(());
        };
        let (spared, saved) = (self.unit_kind.count(spared), saved_joules.map(Energy));
        match (summary.command, saved) {
            (Action::Hunt, saved) => {
                write!(f, "Repeated {} and left out {spared}. ", count(repeated, "suspect"))?;
                match saved {
                    Some(saved) => {
                        writeln!(f, "Saved {saved} against repeating everything, by the profiles.")
                    }
                    None => writeln!(f, "What that saved is unknown until they have all run once."),
                }
            }
            (_, Some(saved)) => {
                writeln!(
                    f,
                    "Not rerun, as no flake is suspected: {spared}. Saved up to {saved} against rerunning every failure."
                )
            }
            (_, None) => writeln!(f, "Not rerun, as no flake is suspected: {spared}."),
        }
    }

    fn totals(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let summary = self.summary;
        let (style, verdict) = match summary.verdict {
            _ if summary.interrupted => (WARNING, "Interrupted"),
            Verdict::Passed if summary.command == Action::Plan => (STRONG, "Plan"),
            Verdict::Passed => (GOOD, "Passed"),
            Verdict::Failed => (BAD, "Failed"),
            Verdict::BuildFailed => (BAD, "Build failed"),
            Verdict::Incomplete => (WARNING, "Incomplete"),
        };
        writeln!(f, "\n{style}{verdict}.{style:#} {}", counts(summary, self.unit_kind))?;
        if let Some(Shard { index, count: all, .. }) = summary.shard {
            let others = summary.tests.iter().filter(|unit| unit.belongs_to_other_run).count();
            writeln!(f, "This is shard {index} of {all}. The others have {}.", self.unit_kind.count(others))?;
        }

        match summary.build {
            Some(BuildKind::None) => {
                writeln!(f, "Nothing has changed since the last build, so there was none.")?;
            }
            Some(BuildKind::Narrow) => {
                writeln!(f, "Only what the edits affect was built, by the resident Maven.")?;
            }
            _ => {}
        }
        if !summary.skipped_checks.is_empty() {
            writeln!(
                f,
                "Skipped checks: {}. --no-narrow runs them.",
                escape_controls(&summary.skipped_checks.join(", "))
            )?;
        }

        let [total, tests, overhead] = [summary.joules.total, summary.joules.tests, summary.joules.overhead]
            .map(|joules| joules.map_or_else(|| "unknown".to_owned(), |joules| Energy(joules).to_string()));
        let what = match summary.command {
            Action::Run | Action::Hunt => "Energy",
            Action::Measure => "A full run",
            Action::Plan => "Predicted",
        };
        let limit = summary.budget.map(|budget| format!(" against a budget of {budget}")).unwrap_or_default();
        let lasting = summary.seconds.map(|_| format!(" in {}", time(summary.seconds))).unwrap_or_default();
        writeln!(
            f,
            "{what}: {total}{lasting}{limit} (tests {tests}, overhead {overhead}), {}.",
            meter_label(&summary.meter)
        )?;
        self.savings(f)?;
        if let Some(spent) = summary.spent_joules.filter(|_| summary.command == Action::Measure) {
            writeln!(f, "Measuring took {}.", Energy(spent))?;
        }
        if summary.command == Action::Plan && summary.joules.total.is_none() {
            writeln!(f, "`greentest measure`, or any run, fills in what is unknown.")?;
        }
        if summary.verdict == Verdict::Incomplete
            && !summary.interrupted
            && summary.with(Outcome::Deferred).next().is_some()
            && summary.tests.iter().all(|unit| unit.outcome.is_left_out())
        {
            let why = match summary.budget {
                Some(Budget::Share(_)) => "each unit costs more than that share of the suite",
                _ => "the build tool's overhead counts against it too",
            };
            writeln!(f, "The budget lets no test run: {why}.")?;
        }
        match &summary.log {
            Some(log) if matches!(summary.verdict, Verdict::Failed | Verdict::BuildFailed) => {
                writeln!(f, "The build's output: {}", log.display())
            }
            _ => Ok(()),
        }
    }
}

fn first_case_names(cases: &[String]) -> String {
    cases.iter().take(3).map(|case| escape_controls(case)).collect::<Vec<_>>().join(", ")
}

/// A unit's planned energy, with `?` in front if it is predicted from source rather than from samples.
fn planned_energy(unit: &UnitSummary) -> String {
    format!("{}{}", if unit.predicted { "?" } else { "" }, or_dash(unit.joules.map(Energy)))
}

fn time(seconds: Option<f64>) -> String {
    or_dash(seconds.map(|seconds| Time(Duration::from_secs_f64(seconds))))
}
