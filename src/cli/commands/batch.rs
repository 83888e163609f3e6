//! `greentest batch`: tests the last commit of a range (the tip) in a temporary worktree, and on failure bisects to
//! find the commit that caused it.

use std::ffi::OsString;
use std::fs;

use anyhow::Result;
use meters::Joules;

use super::detect::detect;
use super::invocation::{Invocation, RunOutputs};
use crate::adapters::ResidentDir;
use crate::ci::batch::{self, Batch, BatchReport, Cause, Culprit, Origin, Range, Worktree};
use crate::cli::settings::Settings;
use crate::domain::cost::count;
use crate::domain::exit::{Exit, bail_usage};
use crate::domain::shard::SuitePart;
use crate::domain::summary::{Action, SCHEMA, Summary, Verdict};
use crate::domain::unit::{Outcome, UnitId};
use crate::platform::interrupt;
use crate::report::{self, Console};

/// Something that fails at the tip.
#[derive(Clone, PartialEq)]
enum Failure {
    Unit(UnitId),
    Build,
    /// The run failed, but no failing unit is known: there is only the build tool's exit code.
    Whole,
}

struct Bisection<'a> {
    range: &'a Range,
    worktree: &'a Worktree,
    settings: Settings,
    tool_args: &'a [OsString],
    console: Console,
    builds: usize,
    spent: Option<Joules>,
}

pub fn batch(settings: &Settings, tool_args: &[OsString]) -> Result<Exit> {
    let Some((text, tool_args)) = tool_args.split_first() else {
        bail_usage!("name the commits: `greentest batch main..HEAD`")
    };
    if settings.selection.failed {
        bail_usage!("`batch` has to test all of its last commit; drop --failed, or give `--failed=false`");
    }
    let range = Range::read(&settings.folder, text)?;
    if let Some(goal) = &detect(settings, tool_args)?.1.request().publishes {
        bail_usage!("`batch` would carry out `{goal}` for several commits; give only `clean` and `test`");
    }
    interrupt::listen()?;
    let (console, commit) = (Console::new(settings.general.json), range.at(range.commits.len()));
    console.line(format_args!("Testing {} at {commit}", count(range.commits.len(), "commit")));
    let worktree = Worktree::add(&range, commit)?;
    let settings = settings.relocated(&range.top, &worktree.path);
    let (project, _) = detect(&settings, tool_args)?;

    let bisection = Bisection {
        range: &range,
        worktree: &worktree,
        settings,
        tool_args,
        console,
        builds: 1,
        spent: None,
    };
    let (json, batch) = (bisection.settings.general.json, bisection.execute());
    ResidentDir { checkout: project.checkout.clone() }.stop();
    // Delete the folders that greentest cached for the worktree. That leaves the build's log file, which is
    // deleted below if the tip passed.
    for entry in fs::read_dir(&project.checkout).into_iter().flatten().flatten() {
        let _ = fs::remove_dir_all(entry.path());
    }
    let batch = batch?;
    if batch.tip.exit.is_success() {
        let _ = fs::remove_dir_all(&project.checkout);
    }
    console.line(BatchReport(&batch));
    if json {
        report::print_json(&batch)?;
    }
    Ok(interrupt::signal().map_or(batch.tip.exit, Exit::signalled))
}

impl Bisection<'_> {
    fn execute(mut self) -> Result<Batch> {
        let tip = Invocation::new(Action::Run, &self.settings, self.tool_args, SuitePart::Whole)?
            .run(&RunOutputs::default())?;
        self.spent = tip.spent_joules;
        let log = tip.log.as_ref().map(|log| (log, log.with_extension("tip")));
        let saved_log = log.filter(|(log, backup)| fs::copy(log, backup).is_ok());

        let failures = match (tip.verdict, self.failed(&tip)) {
            (Verdict::Passed | Verdict::Incomplete, _) => Vec::new(),
            (Verdict::BuildFailed, _) => vec![Failure::Build],
            (Verdict::Failed, units) if units.is_empty() => vec![Failure::Whole],
            (Verdict::Failed, units) => units,
        };
        (self.settings.selection.budget.0, self.settings.selection.bail) = (None, false);
        let found = batch::bisect(self.range.commits.len(), failures, |index, failures| {
            self.test_commit(index, failures)
        });
        // Bisecting overwrote the log. Restore the tip's log, since its path was shown to the user.
        saved_log.map(|(log, backup)| fs::rename(backup, log)).transpose()?;
        let found = if interrupt::signal().is_some() { Vec::new() } else { found? };
        Ok(Batch {
            schema: SCHEMA,
            command: "batch",
            verdict: tip.verdict,
            commits: self.range.commits.clone(),
            culprits: found.into_iter().map(|(origin, failures)| self.culprit(origin, failures)).collect(),
            builds: self.builds,
            spent_joules: self.spent,
            tip,
        })
    }

    fn failed(&self, summary: &Summary) -> Vec<Failure> {
        let flaky = summary.with(Outcome::Flaky).filter(|_| self.settings.selection.flaky_fails);
        summary.with(Outcome::Failed).chain(flaky).map(|unit| Failure::Unit(unit.id.clone())).collect()
    }

    /// Tests one commit, and returns which of `failures` it has, or `None` if that cannot be told. A unit that
    /// does not exist at the commit counts as not failing.
    fn test_commit(&mut self, index: usize, failures: &[Failure]) -> Result<Option<Vec<Failure>>> {
        let commit = self.range.at(index);
        self.worktree.check_out(commit)?;
        let suite_part = match failures {
            [Failure::Whole] => SuitePart::Whole,
            _ => SuitePart::Only(failed_units(failures.to_vec()).into_iter().collect()),
        };
        let action = if failures == [Failure::Build] { Action::Plan } else { Action::Run };
        let outputs = RunOutputs { is_quiet: true, ..RunOutputs::default() };
        // An error only makes this commit's result unknown: an old commit may not contain a project yet.
        let summary = Invocation::new(action, &self.settings, self.tool_args, suite_part)
            .and_then(|it| it.run(&outputs))
            .ok();
        anyhow::ensure!(interrupt::signal().is_none(), "interrupted");
        self.builds += 1;
        self.spent = self
            .spent
            .zip(summary.as_ref().and_then(|it| it.spent_joules))
            .map(|(before, more)| before + more);

        let failing = summary.and_then(|summary| {
            let failed = self.failed(&summary);
            let is_present = |failure: &&Failure| match failure {
                Failure::Unit(_) => failed.contains(failure),
                Failure::Build | Failure::Whole => {
                    matches!(summary.verdict, Verdict::Failed | Verdict::BuildFailed)
                }
            };
            let is_cut_short = summary
                .tests
                .iter()
                .any(|unit| unit.is_missed() && failures.contains(&Failure::Unit(unit.id.clone())));
            let is_unexplained =
                failed.is_empty() && matches!(summary.verdict, Verdict::Failed | Verdict::BuildFailed);
            let is_unknown = matches!(failures[0], Failure::Unit(_)) && (is_cut_short || is_unexplained);
            (!is_unknown).then(|| failures.iter().filter(is_present).cloned().collect::<Vec<_>>())
        });
        let word =
            failing.as_ref().map_or("unknown", |failing| if failing.is_empty() { "good" } else { "bad" });
        self.console.line(format_args!("{word:>8} {commit}"));
        Ok(failing)
    }

    fn culprit(&self, origin: Origin, failures: Vec<Failure>) -> Culprit {
        let (cause, commits) = match origin {
            Origin::Among(indices) => {
                (Cause::Commit, indices.map(|index| self.range.at(index).clone()).collect())
            }
            Origin::Earlier => (Cause::Earlier, Vec::new()),
            Origin::NotRepeated => (Cause::NotRepeated, Vec::new()),
        };
        Culprit { cause, commits, units: failed_units(failures) }
    }
}

fn failed_units(failures: Vec<Failure>) -> Vec<UnitId> {
    failures
        .into_iter()
        .filter_map(|failure| if let Failure::Unit(unit) = failure { Some(unit) } else { None })
        .collect()
}
