//! One project's trial. greentest, with no settings, and the plain command each have a copy of the project. Both copies
//! get the same changes, and both tools run after each.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use crate::line_changes::{self, LineChange};
use crate::subjects::{Subject, succeed};
use crate::timed::{Timed, timed, with_background};
use crate::{Bench, verdicts};

const HARMLESS_EDITS: usize = 5;
const BREAKING_EDITS: usize = 2;

/// How many changes of one kind may turn out not to do what they were drawn for.
const MAX_MISSES: usize = 10;

/// The exit code of `timeout` when the time is up.
const TIMED_OUT: i32 = 124;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    FirstRun,
    NoChange,
    HarmlessEdit,
    BreakingEdit,
    Repair,
    FailingTest,
    Budget,
    /// A change that did not do what it was drawn for, such as a fault that no test catches. Its verdict still counts.
    Miss,
}

/// How the plain command ended.
struct PlainRun {
    timed: Timed,
    failed_cases: Vec<String>,
}

/// A change that is in place in both copies.
struct Applied {
    change: LineChange,
    /// What its file held before.
    old_text: String,
    plain: PlainRun,
}

pub struct Trial<'a> {
    bench: &'a Bench,
    project: &'a Subject,
    /// The seconds after which the plain command counts as hung.
    patience: f64,
    steps: Vec<Value>,
}

/// Lays out and builds a project before its trial, so that no step downloads or compiles a dependency.
pub fn build(bench: &Bench, project: &Subject) -> Result<Value> {
    project.lay_out(&bench.work)?;
    let run = timed(&mut bench.command(project, tool(project).as_ref(), &["test"]))?;
    ensure!(run.exit == Some(0), "{} fails by itself:\n{}{}", project.name, run.stdout, run.stderr);
    // Discard Maven's output, since it may hold absolute paths, as under Quarkus, and a copy would then use the
    // original's classes. The downloaded dependencies stay in the local repository.
    if project.is_maven() {
        project.lay_out(&bench.work)?;
    }
    Ok(json!(run))
}

fn tool(project: &Subject) -> &'static str {
    if project.is_maven() { "mvn" } else { "cargo" }
}

impl<'a> Trial<'a> {
    pub fn run(bench: &'a Bench, project: &'a Subject) -> Result<Value> {
        let mut trial = Self { bench, project, patience: 1200.0, steps: Vec::new() };
        trial.make_copies()?;
        let result = trial.take_steps();
        timed(Command::new(&bench.greentest).arg("stop").env("GREENTEST_HOME", trial.folder("home")))?;
        result.map(|()| trial.steps.into())
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.bench.work.join("trials").join(self.project.name).join(name)
    }

    fn make_copies(&self) -> Result<()> {
        let built = self.bench.folder(self.project);
        let _ = fs::remove_dir_all(self.folder(""));
        fs::create_dir_all(self.folder(""))?;
        for copy in ["plain", "greentest"] {
            succeed(Command::new("cp").arg("-a").arg(&built).arg(self.folder(copy)))?;
        }
        Ok(())
    }

    fn take_steps(&mut self) -> Result<()> {
        let first = self.plain()?;
        self.patience = 3.0 * first.timed.wall + 30.0;
        self.compare(Kind::FirstRun, None, &first, &[])?;
        let mut passing = self.plain()?;
        self.compare(Kind::NoChange, None, &passing, &[])?;

        // The harmless edits add up, as a developer's do. So the lines are numbered afresh for each.
        let source = self.folder("plain");
        let mut edits = (0..).map_while(|index| line_changes::harmless_edits(&source).into_iter().nth(index));
        for _ in 0..HARMLESS_EDITS {
            passing = self.change(Kind::HarmlessEdit, &mut edits)?.map_or(passing, |applied| applied.plain);
        }
        let mut faults = line_changes::faults(&source).into_iter();
        for _ in 0..BREAKING_EDITS {
            if let Some(fault) = self.change(Kind::BreakingEdit, &mut faults)? {
                self.undo(&fault.change, &fault.old_text)?;
                // The sources are again those on which the plain command last passed.
                self.compare(Kind::Repair, None, &passing, &[])?;
            }
        }
        let mut tests = line_changes::failing_tests(&source).into_iter();
        if let Some(test) = self.change(Kind::FailingTest, &mut tests)? {
            self.undo(&test.change, &test.old_text)?;
        }
        self.compare(Kind::Budget, None, &self.plain()?, &["--budget=50%"])
    }

    /// Tries the `changes` in turn, until the plain command shows one to be of this `kind`. That one is left in place.
    fn change(
        &mut self,
        kind: Kind,
        changes: &mut dyn Iterator<Item = LineChange>,
    ) -> Result<Option<Applied>> {
        for change in changes.take(MAX_MISSES) {
            let old = change.apply(&self.folder("plain"))?;
            let plain = self.plain()?;
            if plain.timed.exit == Some(TIMED_OUT) {
                change.undo(&self.folder("plain"), &old)?;
                continue;
            }
            change.apply(&self.folder("greentest"))?;
            let is_hit = match kind {
                Kind::HarmlessEdit => plain.timed.exit == Some(0),
                _ => plain.timed.exit != Some(0) && !plain.failed_cases.is_empty(),
            };
            self.compare(if is_hit { kind } else { Kind::Miss }, Some(&change), &plain, &[])?;
            if is_hit {
                return Ok(Some(Applied { change, old_text: old, plain }));
            }
            self.undo(&change, &old)?;
        }
        Ok(None)
    }

    fn undo(&self, change: &LineChange, old: &str) -> Result<()> {
        ["plain", "greentest"].iter().try_for_each(|copy| change.undo(&self.folder(copy), old))
    }

    fn plain(&self) -> Result<PlainRun> {
        let words = [&self.patience.to_string(), tool(self.project), "test"];
        let mut command = self.bench.command(self.project, "timeout".as_ref(), &words);
        let timed = with_background(command.current_dir(self.folder("plain")))?;
        let mut failed_cases = verdicts::take_surefire(&self.folder("plain"))?;
        failed_cases.extend(verdicts::libtest(&timed.stdout));
        failed_cases.retain(|case| [" failure", " error", " FAILED"].iter().any(|end| case.ends_with(end)));
        Ok(PlainRun { timed, failed_cases })
    }

    /// Runs greentest with these `options`, and keeps its result beside the plain command's as a step.
    fn compare(
        &mut self,
        kind: Kind,
        change: Option<&LineChange>,
        plain: &PlainRun,
        options: &[&str],
    ) -> Result<()> {
        let words = [&["--json"], options].concat();
        let mut command = self.bench.command(self.project, &self.bench.greentest, &words);
        command
            .current_dir(self.folder("greentest"))
            .env("GREENTEST_HOME", self.folder("home"))
            .env_remove("CI");
        let ours = with_background(&mut command)?;
        let document: Value = serde_json::from_str(&ours.stdout).with_context(|| ours.stderr.clone())?;
        let units = || document["tests"].as_array().into_iter().flatten();
        let with_outcome = |outcome: &'static str| units().filter(move |unit| unit["outcome"] == outcome);
        self.steps.push(json!({
            "kind": kind,
            "change": change,
            "same": plain.timed.exit == ours.exit,
            "plain": {"cpu": plain.timed.cpu, "exit": plain.timed.exit, "failed": plain.failed_cases},
            "ours": {
                "cpu": ours.cpu,
                "exit": ours.exit,
                "failed": with_outcome("failed").map(|unit| &unit["id"]).collect::<Vec<_>>(),
                "units": units().count(),
                "ran": units().filter(|unit| unit["attempts"] != 0).count(),
                "deferred": with_outcome("deferred").count(),
                "build": document["build"],
                "fallback": document["fallback"],
                "output": ours.stderr,
            },
        }));
        Ok(())
    }
}
