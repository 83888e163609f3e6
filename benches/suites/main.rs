//! greentest beside the plain command, on real suites from the package registries.
//!
//! `cargo bench --bench suites -- [WORD...]` takes the steps whose names hold every word, keeps
//! each result under `target/suites/`, and prints a report of all that are kept. It starts no step
//! after 20 minutes: run it again to go on. Delete `target/suites/results` to start afresh.

mod ordering;
mod report;
mod steps;
mod subjects;
mod timed;
mod verdicts;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::Result;
use serde_json::Value;

use crate::subjects::{SUBJECTS, Subject};

const TIME_LIMIT: Duration = Duration::from_mins(20);
const REPEATS: u32 = 5;
const SHARES: [u32; 3] = [25, 50, 75];

struct Bench {
    work: PathBuf,
    greentest: PathBuf,
    words: Vec<String>,
    start: Instant,
}

impl Bench {
    fn path(&self, step: &str) -> PathBuf {
        self.work.join("results").join(format!("{}.json", step.replace(' ', "-")))
    }

    fn result(&self, step: &str) -> Option<Value> {
        serde_json::from_slice(&fs::read(self.path(step)).ok()?).ok()
    }

    /// The results of a repeated step that have come in.
    fn repeats(&self, step: &str) -> Vec<Value> {
        (1..=REPEATS).filter_map(|number| self.result(&format!("{step} {number}"))).collect()
    }

    fn is_due(&self, step: &str) -> bool {
        self.words.iter().all(|word| step.contains(word))
            && self.result(step).is_none()
            && self.start.elapsed() < TIME_LIMIT
    }

    fn keep(&self, step: &str, work: impl FnOnce() -> Result<Value>) -> Result<()> {
        if self.result(step).is_none() {
            eprintln!("{step}");
            fs::write(self.path(step), work()?.to_string())?;
        }
        Ok(())
    }

    /// Takes a step if it is due, after what every step of its subject needs.
    fn step(&self, subject: &Subject, name: &str, work: impl FnOnce() -> Result<Value>) -> Result<()> {
        let step = format!("{} {name}", subject.name);
        if self.is_due(&step) {
            self.keep(&format!("{} prepare", subject.name), || steps::prepare(self, subject))?;
            self.keep(&format!("{} measure", subject.name), || steps::measure(self, subject))?;
            self.keep(&step, work)?;
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let bench = Bench {
        work: Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("suites"),
        greentest: env!("CARGO_BIN_EXE_greentest").into(),
        words: env::args().skip(1).filter(|word| !word.starts_with('-')).collect(),
        start: Instant::now(),
    };
    fs::create_dir_all(bench.work.join("results"))?;
    for subject in &SUBJECTS {
        for number in 1..=REPEATS {
            bench.step(subject, &format!("pair {number}"), || steps::pair(&bench, subject, number))?;
        }
        for number in (1..=REPEATS).filter(|_| subject.takes_budgets) {
            for share in SHARES {
                bench.step(subject, &format!("budget {share} {number}"), || {
                    steps::budget(&bench, subject, share, number)
                })?;
            }
        }
    }
    if bench.is_due("ordering") {
        bench.keep("ordering", || ordering::run(&bench))?;
    }
    report::print(&bench);
    Ok(())
}
