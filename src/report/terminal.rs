//! The live view: prints a line for each unit, and each failure as soon as it happens. On a terminal it also shows
//! a progress bar.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use meters::Usage;

use super::console::{BAD, Console, FAINT, STRONG, escape_controls, or_dash, style_of};
use super::meter_label;
use super::run_summary::RunSummary;
use crate::adapters::{Case, Request, Status};
use crate::domain::budget::Budget;
use crate::domain::cost::{Energy, Time};
use crate::domain::summary::{Action, MeterUsed};
use crate::domain::unit::{Outcome, UnitId};
use crate::inputs::environment;
use crate::run::events::{Event, Listener, Progress, Purpose};

/// How many of a unit's failing cases are shown with their trace and output. The rest are only named.
const FAILURES_IN_FULL: usize = 10;

/// How many consecutive stack frames are shown. Deeper ones are usually the test framework's.
const MAX_FRAMES: usize = 25;

pub struct Terminal {
    console: Console,
    bar: ProgressBar,
    action: Action,
    budget: Option<Budget>,
    /// The command that runs the same tests in the tool's own order.
    order_check: String,
    running: String,
    failures_shown: HashSet<(UnitId, String)>,
}

impl Terminal {
    pub fn new(
        action: Action,
        meter: &MeterUsed,
        budget: Option<Budget>,
        request: &Request,
        console: Console,
        dir: Option<&Path>,
    ) -> Self {
        let advice = if meter.measured { "" } else { " (`greentest doctor` says why)" };
        let limit = budget.map(|budget| format!("; budget {budget}")).unwrap_or_default();
        console
            .line(format_args!("{STRONG}greentest{STRONG:#}: energy {}{advice}{limit}", meter_label(meter)));

        // Show no progress bar in CI: some CI systems pretend to be a terminal, and keep every redrawn line in
        // their log.
        let shows_bar = io::stderr().is_terminal()
            && !environment::is_ci()
            && !request.shows_build
            && action != Action::Plan;
        let bar = if shows_bar { ProgressBar::new(1) } else { ProgressBar::hidden() };
        if let Ok(style) = ProgressStyle::with_template("[{bar:20}] {wide_msg}") {
            bar.set_style(style.progress_chars("=> "));
        }
        let dir = dir.into_iter().flat_map(|dir| ["--dir".into(), dir.to_string_lossy()]);
        let words: Vec<_> = dir.chain(request.arguments.iter().map(|word| word.to_string_lossy())).collect();
        let words = shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default();
        let order_check =
            format!("greentest run --select all --order original --budget none --rerun-policy none {words}")
                .trim_end()
                .to_owned();
        Self {
            console,
            bar,
            action,
            budget,
            order_check,
            running: "building".to_owned(),
            failures_shown: HashSet::new(),
        }
    }

    fn line(&self, text: impl std::fmt::Display) {
        self.bar.suspend(|| self.console.line(text));
    }

    fn unit_finished(&self, unit: &UnitId, outcome: Outcome, usage: Option<Usage>) {
        let style = style_of(outcome);
        let time = or_dash(usage.map(|usage| Time(usage.wall)));
        let energy = or_dash(usage.and_then(|usage| usage.joules).map(Energy));
        let mark = if usage.is_some_and(|usage| usage.apportioned) { "~" } else { "" };
        let energy = format!("{mark}{energy}");
        self.line(format_args!(
            "{style}{:>8}{style:#} {FAINT}{time:>8} {energy:>11}{FAINT:#}  {}",
            outcome.name(),
            escape_controls(unit.as_str())
        ));
    }

    fn case_failed(&mut self, unit: &UnitId, case: &Case) {
        // Show each failure once, although `measure` and the order check run the failing case again.
        if !self.failures_shown.insert((unit.clone(), case.name.clone())) {
            return;
        }
        let mut lines = vec![format!(
            "{BAD}--- {} {}{BAD:#}",
            escape_controls(unit.as_str()),
            escape_controls(&case.name)
        )];
        if self.failures_shown.iter().filter(|(shown, _)| shown == unit).count() <= FAILURES_IN_FULL {
            lines.extend(shorten_trace(&case.trace).map(|line| format!("    {line}")));
            if !case.output.trim().is_empty() {
                lines.push(format!("    {FAINT}output:{FAINT:#}"));
                lines.extend(case.output.trim_end().lines().map(|line| format!("    {line}")));
            }
        }
        self.line(lines.join("\n"));
    }

    fn progress(&self, progress: Progress) {
        let total = progress.started + progress.waiting;
        let limit = self
            .budget
            .filter(|budget| matches!(budget, Budget::Energy(_)))
            .map(|budget| format!(" of {budget}"));
        let left = progress.time_left.map(|left| format!(", {} left", Time(left)));
        let counts = if total == 0 { String::new() } else { format!("{}/{total}, ", progress.started) };
        self.bar.update(|bar| {
            bar.set_len(total.max(1) as u64);
            bar.set_pos(progress.started as u64);
        });
        let (limit, left) = (limit.unwrap_or_default(), left.unwrap_or_default());
        self.bar.set_message(format!("{counts}{}{limit}{left}: {}", Energy(progress.joules), self.running));
    }
}

impl Listener for Terminal {
    fn handle(&mut self, event: Event<'_>) -> Result<()> {
        match event {
            Event::RoundStarts { module, purpose: Purpose::Measuring { number, of } } => {
                let of = of.map(|of| format!(" of {of}")).unwrap_or_default();
                self.line(format_args!(
                    "{STRONG}{:>8}{STRONG:#} {number}{of}  {}",
                    "round",
                    escape_controls(module.as_str())
                ));
            }
            Event::RoundStarts { module, purpose: Purpose::Hunting { number, of } } => {
                let of = if number <= of { format!(" of {of}") } else { String::new() };
                self.line(format_args!(
                    "{STRONG}{:>8}{STRONG:#} {number}{of}  {}",
                    "round",
                    escape_controls(module.as_str())
                ));
            }
            Event::RoundStarts { module, purpose: Purpose::JitTrial } => {
                self.line(format_args!(
                    "{STRONG}{:>8}{STRONG:#} of the quick JIT  {}",
                    "trial",
                    escape_controls(module.as_str())
                ));
            }
            Event::UnitStarts(unit) => self.running = escape_controls(unit.as_str()),
            Event::CaseEnded { unit, case } if case.status == Status::Failed => self.case_failed(unit, case),
            Event::UnitFinished { unit, outcome, usage } if self.action == Action::Run => {
                self.unit_finished(unit, outcome, usage);
            }
            Event::HistoryUpdated { .. } => "building".clone_into(&mut self.running),
            Event::Progress(progress) => self.progress(progress),
            Event::Notice(notice) => self.bar.suspend(|| self.console.notice(notice)),
            Event::Finished(summary) => {
                self.bar.finish_and_clear();
                self.console
                    .line(RunSummary { summary, order_check: &self.order_check }.to_string().trim_end());
            }
            Event::RoundStarts { .. }
            | Event::CaseEnded { .. }
            | Event::UnitFinished { .. }
            | Event::Sampled { .. }
            | Event::JitChosen { .. }
            | Event::PassesRecorded(_)
            | Event::PassContradicted(_) => {}
        }
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Keeps every message and cause of a stack trace, but only the first frames under each.
fn shorten_trace(trace: &str) -> impl Iterator<Item = &str> {
    let mut frames = 0;
    trace.trim_end().lines().filter_map(move |line| {
        frames = if line.starts_with("\tat ") { frames + 1 } else { 0 };
        (frames <= MAX_FRAMES + 1).then_some(if frames > MAX_FRAMES { "\t..." } else { line })
    })
}
