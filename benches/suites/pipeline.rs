//! Shards and batches.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::faults::{self, Fault, Kind};
use crate::report::show;
use crate::subjects::{Subject, copy_tree};
use crate::timed::{timed, with_orphans};
use crate::{Bench, verdicts};

const SHARDS: u32 = 4;
const COMMITS: usize = 16;
const BAD_COMMIT: usize = 11;

/// A full run, and then each shard on a machine of its own, which has nothing but the plan.
pub fn shards(bench: &Bench, subject: &Subject) -> Result<Value> {
    let (project, plan) = (bench.folder(subject), bench.work.join("plan.json"));
    verdicts::take_surefire(&project)?;
    let (_, full) = bench.ours(subject, &["run", "--select=all"])?;
    let all = verdicts::take_surefire(&project)?;
    fs::write(&plan, bench.ours(subject, &["plan", "--select=all"])?.0.stdout)?;
    let (mut shards, mut cases) = (Vec::new(), Vec::new());
    for index in 1..=SHARDS {
        let home = tempfile::tempdir()?;
        let shard = format!("--shard={index}/{SHARDS}");
        let mut command =
            bench.command(subject, &bench.greentest, &["--json", "--offline", "--no-resident", &shard]);
        let run = timed(command.arg("--shard-plan").arg(&plan).env("GREENTEST_HOME", home.path()))?;
        ensure!(run.exit == Some(0), "{}", run.stderr);
        shards.push(serde_json::from_str::<Value>(&run.stdout)?);
        cases.extend(verdicts::take_surefire(&project)?);
    }
    cases.sort();
    Ok(json!({"same": cases == all, "cases": all.len(), "full": full, "shards": shards}))
}

/// Sixteen commits that each change one method, one of them for the worse.
pub fn batch(bench: &Bench, subject: &Subject) -> Result<Value> {
    let copy = bench.work.join("batch");
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    copy_tree(&bench.folder(subject), &copy)?;
    let home = tempfile::tempdir()?;
    let run = |program: &Path, words: &[&str]| {
        let mut command = bench.command(subject, program, words);
        with_orphans(command.arg("--offline").current_dir(&copy).env("GREENTEST_HOME", home.path()))
    };
    plant(&copy, &caught_fault(bench, subject)?)?;

    let batch = run(&bench.greentest, &["batch", &format!("main~{COMMITS}..main"), "--json"])?;
    let document: Value = serde_json::from_str(&batch.stdout).with_context(|| batch.stderr.clone())?;
    let mut each = Vec::new();
    for back in (0..COMMITS).rev() {
        git(&copy, &["checkout", "-q", &format!("main~{back}")])?;
        each.push(run("mvn".as_ref(), &["test"])?);
    }
    let first_failure = each.iter().position(|run| run.exit != Some(0)).map(|place| place + 1);
    Ok(json!({"batch": batch, "each": each, "first_failure": first_failure, "document": document}))
}

fn caught_fault(bench: &Bench, subject: &Subject) -> Result<Fault> {
    let project = bench.folder(subject);
    for fault in faults::all(&project).into_iter().filter(|fault| fault.kind == Kind::Body) {
        if fault.during(&project, || bench.hastily(|| bench.ours(subject, &["run"])))?.1["verdict"]
            == "failed"
        {
            return Ok(fault);
        }
    }
    anyhow::bail!("no test catches any fault")
}

fn plant(copy: &Path, fault: &Fault) -> Result<()> {
    fs::write(copy.join(".gitignore"), "target\n")?;
    git(copy, &["init", "-q", "-b", "main"])?;
    let commit =
        |subject: &str| git(copy, &["add", "-A"]).and_then(|()| git(copy, &["commit", "-q", "-m", subject]));
    commit("0")?;
    let is_return =
        |it: &Fault| it.kind == Kind::Body && it.file != fault.file && it.text.trim().starts_with("return ");
    let mut places = faults::all(copy).into_iter().filter(is_return);
    for number in 1..=COMMITS {
        if number == BAD_COMMIT {
            fault.during(copy, || commit(&number.to_string()))?;
            git(copy, &["checkout", "-q", "."])?;
            continue;
        }
        let Fault { file, line, .. } = places.next().context("no method is left to edit")?;
        let text = fs::read_to_string(copy.join(&file))?;
        let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
        lines[line - 1].insert_str(0, &format!("Thread.holdsLock(\"{number}\");"));
        fs::write(copy.join(&file), lines.concat())?;
        commit(&number.to_string())?;
    }
    Ok(())
}

pub fn git(folder: &Path, words: &[&str]) -> Result<()> {
    let who = ["-c", "user.name=greentest", "-c", "user.email=greentest@example.invalid"];
    let run = timed(std::process::Command::new("git").args(who).args(words).current_dir(folder))?;
    ensure!(run.exit == Some(0), "{}", run.stderr);
    Ok(())
}

pub fn print(bench: &Bench) {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    for result in bench.repeats("collections shards") {
        let ran = |run: &Value| {
            list(&run["tests"]).into_iter().filter(|unit| unit["attempts"] != 0).collect::<Vec<_>>()
        };
        let own = |unit: &Value| unit["seconds"].as_f64().unwrap_or_default();
        let full = ran(&result["full"]);
        let in_full = |unit: &Value| full.iter().find(|it| it["id"] == unit["id"]).map_or(0.0, own);
        println!("\nShards: {} cases, the same as the full run's: {}.", result["cases"], result["same"]);
        for (basis, seconds) in
            [("the full run's", &in_full as &dyn Fn(&Value) -> f64), ("the shards' own", &own)]
        {
            let shards: Vec<Vec<f64>> =
                list(&result["shards"]).iter().map(|run| ran(run).iter().map(seconds).collect()).collect();
            let loads: Vec<f64> = shards.iter().map(|units| units.iter().sum()).collect();
            // No split can beat an even one, or its longest unit.
            let best =
                shards.concat().into_iter().fold(loads.iter().sum::<f64>() / f64::from(SHARDS), f64::max);
            let longest = loads.iter().copied().fold(0.0, f64::max);
            println!("By {basis} times: {loads:.1?} s; the longest is {:.3} of the bound.", longest / best);
        }
    }
    if let Some(result) = bench.result("validator batch") {
        let each: f64 = list(&result["each"]).iter().filter_map(|run| run["cpu"].as_f64()).sum();
        let ratio = show(result["batch"]["cpu"].as_f64().map(|batch| batch / each), 3);
        let (document, first) = (&result["document"], &result["first_failure"]);
        println!(
            "\nBatch: named commit {} in {} builds, for {ratio} of the {each:.0} CPU s of `mvn test` on each, which first fails on {first}.",
            document["culprits"][0]["commits"][0]["subject"], document["builds"]
        );
    }
}
