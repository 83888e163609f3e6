//! The live view: prints a line for each unit, and each failure as soon as it happens. On a terminal it also shows
//! a progress bar.

use std::io::{self, IsTerminal};
use std::path::Path;

use anstyle::Style;
use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use meters::Usage;

use super::console::{Console, FAINT, STRONG, escape_controls, or_dash, style_of};
use super::failures::Failures;
use super::meter_label;
use super::run_summary::RunSummary;
use crate::adapters::{Request, Status};
use crate::domain::budget::Budget;
use crate::domain::cost::{Energy, Time};
use crate::domain::summary::{Action, MeterUsed};
use crate::domain::unit::UnitKind;
use crate::inputs::environment;
use crate::run::events::{Event, Listener, Progress, Purpose};

pub struct Terminal {
    console: Console,
    bar: ProgressBar,
    action: Action,
    budget: Option<Budget>,
    /// The command that runs the same tests in the tool's own order.
    order_check: String,
    unit_kind: UnitKind,
    /// No unit has started since the last round ended.
    is_building: bool,
    failures: Failures,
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
            unit_kind: request.unit_kind,
            is_building: true,
            failures: Failures::default(),
        }
    }

    fn line(&self, text: impl std::fmt::Display) {
        self.bar.suspend(|| self.console.line(text));
    }

    /// The line of a unit or a fixture that has ended.
    fn finished(&self, label: &str, style: Style, name: &str, usage: Option<Usage>) {
        let time = or_dash(usage.map(|usage| Time(usage.wall)));
        let energy = or_dash(usage.and_then(|usage| usage.joules).map(Energy));
        let mark = if usage.is_some_and(|usage| usage.apportioned) { "~" } else { "" };
        let energy = format!("{mark}{energy}");
        self.line(format_args!(
            "{style}{label:>8}{style:#} {FAINT}{time:>8} {energy:>11}{FAINT:#}  {}",
            escape_controls(name)
        ));
    }

    fn progress(&self, progress: Progress<'_>) {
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
        let activity = match progress.running {
            [] if self.is_building => ": building".to_owned(),
            [] => String::new(),
            [test] => format!(": {test}"),
            [longest, others @ ..] => format!(": {longest} and {} more", others.len()),
        };
        let activity = escape_controls(&activity);
        self.bar.set_message(format!("{counts}{}{limit}{left}{activity}", Energy(progress.joules)));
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
            Event::UnitStarts(_) => self.is_building = false,
            Event::CaseEnded { unit, case } if case.status == Status::Failed => {
                if let Some(text) = self.failures.add(unit, case) {
                    self.line(text);
                }
            }
            Event::UnitFinished { unit, outcome, usage } if self.action == Action::Run => {
                self.finished(outcome.name(), style_of(outcome), unit.as_str(), usage);
            }
            Event::FixtureLoaded { fixture, usage } if self.action == Action::Run => {
                self.finished("loaded", STRONG, &fixture.description(), usage);
            }
            Event::HistoryUpdated { .. } => self.is_building = true,
            Event::Progress(progress) => self.progress(progress),
            Event::Notice(notice) => self.bar.suspend(|| self.console.notice(notice)),
            Event::Finished(summary) => {
                self.bar.finish_and_clear();
                let Self { order_check, unit_kind, failures, .. } = &*self;
                let text = RunSummary { summary, order_check, unit_kind: *unit_kind, failures }.to_string();
                self.console.line(text.trim_end());
            }
            Event::RoundStarts { .. }
            | Event::CaseEnded { .. }
            | Event::UnitFinished { .. }
            | Event::FixtureLoaded { .. }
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
