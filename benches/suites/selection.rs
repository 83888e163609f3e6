//! Is selection safe, and how little does it select? The plain command is the judge of what fails.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::faults::{self, Kind};
use crate::report::units;
use crate::subjects::Subject;
use crate::{Bench, verdicts};

/// How many of the same edits Ekstazi and STARTS are asked about.
pub const RIVAL_EDITS: usize = 10;

pub const EKSTAZI: &str = "org.ekstazi:ekstazi-maven-plugin:5.3.0:ekstazi";

/// Ekstazi and STARTS: each one's goal to run and record, and its goal to say what it would select.
const RIVALS: [(&str, &str, &str); 2] = [
    ("ekstazi", EKSTAZI, "org.ekstazi:ekstazi-maven-plugin:5.3.0:predict"),
    ("starts", "edu.illinois:starts-maven-plugin:1.4:starts", "edu.illinois:starts-maven-plugin:1.4:select"),
];

fn selected(plan: &Value) -> BTreeSet<&str> {
    let planned =
        plan["tests"].as_array().into_iter().flatten().filter(|unit| unit["outcome"] != "unaffected");
    planned.filter_map(|unit| unit["id"].as_str()).collect()
}

/// A full run, in the surroundings of the steps that follow. Run twice, it also shows what always runs.
pub fn record(bench: &Bench, subject: &Subject) -> Result<Value> {
    let (_, document) = bench.ours(subject, &["run", "--select", "all", "--order", "original"])?;
    ensure!(document["verdict"] == "passed", "{} fails without a fault", subject.name);
    let (_, unchanged) = bench.ours(subject, &["plan"])?;
    let project = bench.folder(subject);
    let mut files = faults::sources(&project);
    files.retain(|file| file.extension().is_some_and(|it| it == "java"));
    let comment = |text: &str| format!("// This moves every line.\n{text}");
    let (_, commented) = faults::edited(&project, &files, comment, || bench.ours(subject, &["plan"]))?;
    Ok(json!({"document": document, "unchanged": selected(&unchanged), "commented": selected(&commented)}))
}

pub fn record_rivals(bench: &Bench, subject: &Subject) -> Result<Value> {
    for (name, run, _) in RIVALS {
        let timed = bench.plain(subject, &[run])?;
        ensure!(timed.exit == Some(0), "{name}: {}", timed.stdout);
    }
    let unchanged = ask_rivals(bench, subject)?;
    ensure!(
        RIVALS.iter().all(|(name, ..)| unchanged[name] == json!([])),
        "with no edit they select {unchanged}"
    );
    Ok(unchanged)
}

/// Ekstazi names the classes that it would leave out, and STARTS those that it would run.
fn ask_rivals(bench: &Bench, subject: &Subject) -> Result<Value> {
    let recorded = bench.result(&format!("{} record", subject.name)).context("nothing is recorded")?;
    let mut answers = json!({});
    for (name, _, ask) in RIVALS {
        let timed = bench.plain(subject, &["-B", "--offline", ask])?;
        ensure!(timed.exit == Some(0), "{name}: {}", timed.stdout);
        let named: BTreeSet<String> = timed
            .stdout
            .split_whitespace()
            .map(|word| word.trim_end_matches(".java").replace('/', "."))
            .collect();
        let is_selected = |id: &&str| {
            id.split_once('/').is_some_and(|(_, class)| named.contains(class) == (name == "starts"))
        };
        answers[name] = units(&recorded).filter_map(|unit| unit["id"].as_str()).filter(is_selected).collect();
    }
    Ok(answers)
}

/// What the plain command and the rivals make of a fault is kept apart, since it outlasts a change to greentest.
pub fn fault(bench: &Bench, subject: &Subject, number: usize, asks_rivals: bool) -> Result<Value> {
    let project = bench.folder(subject);
    let fault = faults::all(&project).into_iter().nth(number - 1).context("no fault is left")?;
    fault.during(&project, || {
        let (_, plan) = bench.ours(subject, &["plan"])?;
        let step = format!("{} judged {number}", subject.name);
        bench.keep(&step, || {
            if plan["verdict"] == "build-failed" {
                return Ok(json!({"fault": fault, "void": "does not compile"}));
            }
            let Some(failed) = failing_units(bench, subject, &plan)? else {
                return Ok(json!({"fault": fault, "void": "hangs or crashes the full run"}));
            };
            let asks_rivals = asks_rivals && fault.kind == Kind::Body && !failed.is_empty();
            let rivals = asks_rivals.then(|| ask_rivals(bench, subject)).transpose()?;
            Ok(json!({"fault": fault, "failed": failed, "rivals": rivals}))
        })?;
        let mut trial = bench.result(&step).context("the judgement is lost")?;
        ensure!(trial["fault"] == json!(fault), "`{step}` is about another fault; delete it");
        let selected = selected(&plan);
        let failed = trial["failed"].as_array().into_iter().flatten().filter_map(Value::as_str);
        trial["missed"] = failed.filter(|unit| !selected.contains(unit)).collect();
        trial["selected"] = json!(selected);
        Ok(trial)
    })
}

/// The units that fail in a plain full run. Under Cargo, all those of a binary that fails.
fn failing_units(bench: &Bench, subject: &Subject, plan: &Value) -> Result<Option<BTreeSet<String>>> {
    let ids = || plan["tests"].as_array().into_iter().flatten().filter_map(|unit| unit["id"].as_str());
    if !subject.is_maven() {
        let timed = bench.run(
            subject,
            Path::new("timeout"),
            &["30", "cargo", "test", "--offline", "--no-fail-fast"],
        )?;
        let targets =
            timed.stderr.lines().filter_map(|line| line.split_once("to rerun pass `--")?.1.strip_suffix('`'));
        let prefixes: Vec<String> = targets.map(|target| target.replace(' ', ":")).collect();
        let is_failed = |id: &&str| {
            let target = id.split('/').nth(1).unwrap_or_default();
            prefixes.iter().any(|prefix| target == prefix || target.starts_with(&format!("{prefix}:")))
        };
        return Ok((timed.exit != Some(124)).then(|| ids().filter(is_failed).map(str::to_owned).collect()));
    }
    let project = bench.folder(subject);
    verdicts::take_surefire(&project)?;
    // `plan` has just compiled. Only a reactor needs its lifecycle, to find its own modules.
    let goal = if project.join("src").exists() { "surefire:test" } else { "test" };
    let limit = format!("-Dsurefire.timeout={}", subject.patience);
    let timed = bench.plain(
        subject,
        &["-B", "--offline", goal, "-Dmaven.test.failure.ignore", &limit, "-Dsurefire.exitTimeout=2"],
    )?;
    let cases = verdicts::take_surefire(&project)?;
    if timed.exit != Some(0)
        || ["There was a timeout", "forked VM terminated"].iter().any(|sign| timed.stdout.contains(sign))
    {
        return Ok(None);
    }
    let failing = cases.iter().filter(|case| case.ends_with(" failure") || case.ends_with(" error"));
    let classes: BTreeSet<&str> = failing.filter_map(|case| case.split(['$', '#']).next()).collect();
    let unit = |class: &&str| ids().find(|id| id.ends_with(&format!("/{class}"))).unwrap_or(class).to_owned();
    Ok(Some(classes.iter().map(unit).collect()))
}
