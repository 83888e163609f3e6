//! What an edit to one Rust function costs under greentest, `cargo test` and nextest, with compiling included; and
//! what it would cost if tests were selected by coverage.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, iter};

use anyhow::{Context, Result, ensure};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::report::show;
use crate::rust_lines::{self, Line};
use crate::savings::{self, LOADED, QUIET};
use crate::subjects::{self, Origin, Subject};
use crate::timed::{Timed, timed};
use crate::{Bench, faults};

const EDITS: usize = 20;

/// The edits after which `cargo test` and nextest run too.
const COMPARED: [usize; 3] = [1, 10, 20];

/// How many of the edited functions are also looked at for coverage.
const COVERED: usize = 8;

/// The suite on which the saving in `greentest report` is checked.
const SAVINGS_SUBJECT: &str = "regex-syntax";

/// Fails each test that enters a function. A program exits instead, since a panic in one of its threads may hang it.
const FAIL: &str =
    "if ::core::hint::black_box(true) { if cfg!(test) { panic!() } ::std::process::exit(101) }";

const RIPGREP: [(&str, &str); 9] = [
    ("globset", "0.4.16"),
    ("grep", "0.3.2"),
    ("grep-cli", "0.1.11"),
    ("grep-matcher", "0.1.7"),
    ("grep-printer", "0.2.2"),
    ("grep-regex", "0.1.13"),
    ("grep-searcher", "0.1.14"),
    ("ignore", "0.4.23"),
    ("ripgrep", "14.1.1"),
];

const SUBJECTS: [Subject; 3] = [
    Subject::new("regex-syntax", Origin::Crate("regex-syntax", "0.8.5")),
    Subject::new("ripgrep", Origin::Workspace(&RIPGREP)),
    Subject::new("itertools", Origin::Crate("itertools", "0.14.0")),
];

/// A suite's copies: greentest's, and the one that the other tools share.
struct Copies<'a> {
    bench: &'a Bench,
    subject: &'a Subject,
}

pub fn take(bench: &Bench) -> Result<()> {
    for subject in &SUBJECTS {
        let (copies, step) =
            (Copies { bench, subject }, |name: &str| format!("{} function {name}", subject.name));
        if bench.is_due(&step("edits")) {
            bench.keep(&step("edits"), || copies.edits())?;
        }
        if let Some(edits) = bench.result(&step("edits")).filter(|_| bench.is_due(&step("coverage"))) {
            bench.keep(&step("coverage"), || copies.coverage(&edits))?;
        }
        if subject.name == SAVINGS_SUBJECT && bench.is_due(&step("savings")) {
            bench.keep(&step("savings"), || copies.savings())?;
        }
    }
    Ok(())
}

/// The functions to edit, drawn by seed from all that are not tests. Those in macros and `const fn` are among them.
pub fn functions(project: &Path) -> Vec<Line> {
    let mut lines = rust_lines::function_openings(project);
    lines.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    lines.truncate(EDITS);
    lines
}

impl Copies<'_> {
    fn folder(&self, name: &str) -> PathBuf {
        self.bench.work.join("crates").join(self.subject.name).join(name)
    }

    fn cargo(&self, words: &[&str], variables: &[(&str, &str)]) -> Result<Timed> {
        let mut command = self.bench.command(self.subject, "cargo".as_ref(), words);
        let timed = timed(command.current_dir(self.folder("cargo")).envs(variables.iter().copied()))?;
        ensure!(timed.exit == Some(0), "cargo {words:?}: {}{}", timed.stdout, timed.stderr);
        Ok(timed)
    }

    fn home(&self, copy: &str) -> PathBuf {
        self.folder(&format!("{copy}-home"))
    }

    fn greentest_in(&self, copy: &str, words: &[&str]) -> Result<Timed> {
        let mut command = self.bench.command(self.subject, &self.bench.greentest, words);
        timed(command.current_dir(self.folder(copy)).env("GREENTEST_HOME", self.home(copy)))
    }

    /// Returns the run's cost, and each test that ran with its time.
    fn greentest(&self, words: &[&str]) -> Result<Value> {
        let timed = self.greentest_in("greentest", &[&["run", "--json"], words].concat())?;
        let document: Value = serde_json::from_str(&timed.stdout).with_context(|| timed.stderr.clone())?;
        ensure!(document["fallback"] == false, "{}", timed.stderr);
        let (mut seconds, mut failed) = (HashMap::new(), Vec::new());
        for unit in document["tests"].as_array().into_iter().flatten() {
            let cases = |list: &str| unit["cases"][list].as_array().into_iter().flatten();
            let name = |case: &Value| format!("{} {case}", unit["id"]);
            seconds.extend(cases("timed").map(|case| (name(&case["name"]), &case["seconds"])));
            failed.extend(cases("failed").map(name));
        }
        Ok(json!({"timed": timed, "seconds": seconds, "failed": failed, "output": timed.stderr}))
    }

    /// Lays out the copy for the other tools and those of greentest, and builds each.
    fn make_copies(&self, ours: &[&str]) -> Result<()> {
        self.subject.lay_out(&self.bench.work)?;
        let _ = fs::remove_dir_all(self.folder(""));
        subjects::copy_tree(&self.bench.folder(self.subject), &self.folder("cargo"))?;
        self.cargo(&["test", "--no-run"], &[])?;
        for copy in ours {
            subjects::copy_tree(&self.folder("cargo"), &self.folder(copy))?;
            let mut build = self.bench.command(self.subject, "cargo".as_ref(), &["test", "--no-run"]);
            timed(build.current_dir(self.folder(copy)))?;
        }
        Ok(())
    }

    /// Edits add up, as a developer's do.
    fn edits(&self) -> Result<Value> {
        self.make_copies(&["greentest"])?;
        let (first, mut edits) = (self.greentest(&[])?, Vec::new());
        for (function, number) in functions(&self.bench.folder(self.subject)).iter().zip(1..) {
            let edit = |copy: &str, value: usize| {
                start_body_with(function, &format!("::core::hint::black_box({value});"), &self.folder(copy))
            };
            edit("greentest", 1)?;
            let mut result = json!({"function": function, "greentest": self.greentest(&[])?});
            ensure!(result["greentest"]["timed"]["exit"] == 0, "{result}");
            if COMPARED.contains(&number) {
                edit("cargo", 1)?;
                result["cargo"] = json!(self.cargo(&["test"], &[])?);
                edit("cargo", 2)?;
                result["nextest"] = json!(self.cargo(&["nextest", "run"], &[]).ok());
            }
            edits.push(result);
        }
        Ok(json!({"first": first, "edits": edits, "cache_bytes": bytes_in(&self.home("greentest"))}))
    }

    /// The first run and the same edits, with `cargo test` after every one. See [`savings`].
    fn savings(&self) -> Result<Value> {
        self.make_copies(&[QUIET, LOADED])?;
        let passing = |copy: &str, is_loaded: bool, words: &[&str]| {
            let timed = savings::with_load(is_loaded, || self.greentest_in(copy, words))?;
            ensure!(timed.exit == Some(0), "{}{}", timed.stdout, timed.stderr);
            Ok(timed)
        };
        let (functions, mut steps) = (functions(&self.bench.folder(self.subject)), Vec::new());
        for (number, function) in iter::once(None).chain(functions.iter().map(Some)).enumerate() {
            if let Some(function) = function {
                let edit =
                    |copy| start_body_with(function, "::core::hint::black_box(1);", &self.folder(copy));
                ["cargo", QUIET, LOADED].into_iter().try_for_each(edit)?;
            }
            steps.push(json!({
                "plain": self.cargo(&["test"], &[])?,
                QUIET: passing(QUIET, false, &["run"])?,
                LOADED: passing(LOADED, number < EDITS / 2, &["run"])?,
            }));
        }
        let report = |copy: &str| -> Result<Value> {
            let baseline = passing(copy, copy == LOADED, &["measure", "--baseline"])?;
            let report: Value = serde_json::from_str(&passing(copy, false, &["report", "--json"])?.stdout)?;
            Ok(json!({"baseline": baseline, "report": report}))
        };
        Ok(json!({"steps": steps, QUIET: report(QUIET)?, LOADED: report(LOADED)?}))
    }

    /// Finds the tests that really enter each function, by making it fail. Coverage would select only those, but
    /// would need a second, instrumented build after each edit to record them anew.
    fn coverage(&self, edits: &Value) -> Result<Value> {
        let (functions, ours) = (functions(&self.bench.folder(self.subject)), self.folder("greentest"));
        let instrumented_build = || {
            let profiles = self.folder("cargo/target/%p.profraw").display().to_string();
            let variables = [("RUSTFLAGS", "-Cinstrument-coverage"), ("LLVM_PROFILE_FILE", &profiles)];
            self.cargo(&["test", "--no-run", "--target-dir=target/coverage"], &variables)
        };
        faults::repair(&ours)?;
        let (first_build, mut results) = (instrumented_build()?, Vec::new());
        for (function, edit) in
            functions.iter().zip(edits["edits"].as_array().into_iter().flatten()).take(COVERED)
        {
            let run = faults::edited(&ours, std::slice::from_ref(&function.file), str::to_owned, || {
                start_body_with(function, FAIL, &ours)?;
                self.greentest(&["--no-fail-fast", "--rerun-policy=none", "--test-timeout=10s"])
            })?;
            let seconds = &edit["greentest"]["seconds"];
            let failed = run["failed"].as_array().into_iter().flatten().filter_map(Value::as_str);
            start_body_with(function, "::core::hint::black_box(3);", &self.folder("cargo"))?;
            results.push(json!({
                "entered_seconds": failed.filter_map(|name| seconds[name].as_f64()).sum::<f64>(),
                "selected_seconds": total(seconds),
                "build": instrumented_build()?,
            }));
        }
        Ok(json!({"first_build": first_build, "functions": results}))
    }
}

/// Puts a statement at the start of a function's body, without moving a line.
pub fn start_body_with(function: &Line, statement: &str, project: &Path) -> Result<()> {
    let file = project.join(&function.file);
    let line = format!("{} {statement}\n", function.text.trim_end());
    Ok(fs::write(&file, function.replace_in(&fs::read_to_string(&file)?, &line))?)
}

fn bytes_in(folder: &Path) -> u64 {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
}

fn total(seconds: &Value) -> f64 {
    seconds.as_object().into_iter().flat_map(|it| it.values()).filter_map(Value::as_f64).sum()
}

fn mean(results: &Value, figure: impl Fn(&Value) -> Option<f64>) -> Option<f64> {
    let figures: Vec<f64> = results.as_array()?.iter().filter_map(figure).collect();
    (!figures.is_empty()).then(|| figures.iter().sum::<f64>() / figures.len() as f64)
}

pub fn print(bench: &Bench) {
    println!(
        "\n| Suite | `cargo test`, CPU s | greentest | On the same edits | nextest | First run | Edits until it has paid | Stored, MB \
         | Test time selected | that enters the function | An instrumented build |\n|---|---|---|---|---|---|---|---|---|---|---|"
    );
    for subject in &SUBJECTS {
        let Some(result) = bench.result(&format!("{} function edits", subject.name)) else { continue };
        let coverage = bench.result(&format!("{} function coverage", subject.name)).unwrap_or_default();
        let plain = mean(&result["edits"], |edit| edit["cargo"]["cpu"].as_f64()).unwrap_or(f64::NAN);
        let ours = mean(&result["edits"], |edit| edit["greentest"]["timed"]["cpu"].as_f64());
        let first = result["first"]["timed"]["cpu"].as_f64();
        let share = |name: &str| {
            Some(mean(&coverage["functions"], |it| it[name].as_f64())? / total(&result["first"]["seconds"]))
        };
        let ratio = |cpu: Option<f64>| show(cpu.map(|cpu| cpu / plain), 3);
        let cells = [
            show(Some(plain), 1),
            ratio(ours),
            ratio(mean(&result["edits"], |edit| {
                edit["cargo"]["cpu"].as_f64().and(edit["greentest"]["timed"]["cpu"].as_f64())
            })),
            ratio(mean(&result["edits"], |edit| edit["nextest"]["cpu"].as_f64())),
            ratio(first),
            show(first.zip(ours).map(|(first, ours)| (first / (plain - ours)).ceil()), 0),
            show(result["cache_bytes"].as_f64().map(|bytes| bytes / 1e6), 1),
            show(share("selected_seconds"), 3),
            show(share("entered_seconds"), 3),
            ratio(mean(&coverage["functions"], |it| it["build"]["cpu"].as_f64())),
        ];
        println!("| {} | {} |", subject.name, cells.join(" | "));
    }
    if let Some(result) = bench.result(&format!("{SAVINGS_SUBJECT} function savings")) {
        savings::print(SAVINGS_SUBJECT, &result);
    }
}
