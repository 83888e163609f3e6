//! greentest beside the plain command, on real suites from the package registries.
//!
//! `cargo bench --bench suites -- [WORD...]` takes the steps whose names hold every word, keeps
//! each result under `target/suites/`, and prints a report of all that are kept. It starts no step
//! after 20 minutes: run it again to go on. Delete `target/suites/results` to start afresh.

mod campaigns;
mod ci_jobs;
mod crate_edits;
mod crate_faults;
mod cycle;
mod cycle_report;
mod day;
mod edits;
mod faults;
mod improving;
mod line_changes;
mod oracles;
mod ordering;
mod pipeline;
mod prediction;
mod projects;
mod recorded;
mod report;
mod rust_lines;
mod savings;
mod scale;
mod selection;
mod selection_report;
mod steps;
mod strace;
mod subjects;
mod timed;
mod tracing;
mod trial;
mod verdicts;

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::Result;
use serde_json::Value;

use crate::cycle::Cycle;
use crate::subjects::{SUBJECTS, Subject};

const TIME_LIMIT: Duration = Duration::from_mins(20);
const REPEATS: u32 = 5;
const SHARES: [u32; 3] = [25, 50, 75];

struct Bench {
    work: PathBuf,
    greentest: PathBuf,
    words: Vec<String>,
    start: Instant,
    is_hasty: Cell<bool>,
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
        (1..=u32::MAX).map_while(|number| self.result(&format!("{step} {number}"))).collect()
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
            faults::repair(&self.folder(subject))?;
            self.keep(&format!("{} measure", subject.name), || steps::measure(self, subject))?;
            self.keep(&step, work)?;
        }
        Ok(())
    }

    fn hastily<T>(&self, work: impl FnOnce() -> T) -> T {
        self.is_hasty.set(true);
        let result = work();
        self.is_hasty.set(false);
        result
    }

    fn trials(&self, subject: &Subject) -> Vec<Value> {
        self.repeats(&format!("{} fault", subject.name))
    }

    fn record(&self, subject: &Subject) -> Result<()> {
        self.keep(&format!("{} record", subject.name), || selection::record(self, subject))
    }

    /// Its steps edit their copies of the suite, so after any is deleted, `first` has to be too.
    fn edit_cycle(&self, subject: &Subject) -> Result<()> {
        let cycle = Cycle { bench: self, subject, copy: "greentest" };
        let steps: [(&str, &dyn Fn() -> Result<Value>); 4] = [
            ("first", &|| cycle.first()),
            ("unchanged", &|| cycle.unchanged()),
            ("body", &|| cycle.bodies()),
            ("signature", &|| cycle.signatures()),
        ];
        let take = |(name, work): (&str, &dyn Fn() -> Result<Value>)| {
            let step = format!("{} cycle {name}", subject.name);
            if self.is_due(&step) {
                self.keep(&format!("{} prepare", subject.name), || steps::prepare(self, subject))?;
                faults::repair(&self.folder(subject))?;
                self.keep(&format!("{} cycle first", subject.name), || cycle.first())?;
                self.keep(&step, work)?;
            }
            Ok(())
        };
        steps.into_iter().try_for_each(take).and(cycle.stop())
    }

    fn try_predictions(&self, subject: &Subject) -> Result<()> {
        if subject.faults > 0 {
            self.step(subject, "auto", || {
                self.hastily(|| self.record(subject).and_then(|()| prediction::order(self, subject)))
            })?;
        }
        if subject.name == prediction::PAPERS_SUBJECT {
            self.step(subject, "paper shared", || prediction::paper(self, subject, false))?;
            while self.is_due(&format!("{} paper isolated", subject.name)) {
                self.keep(&format!("{} prepare", subject.name), || steps::prepare(self, subject))?;
                if prediction::measure_isolated(self, subject)? {
                    self.step(subject, "paper isolated", || prediction::paper(self, subject, true))?;
                }
            }
        }
        Ok(())
    }

    fn seed_faults(&self, subject: &Subject) -> Result<()> {
        for number in 1.. {
            let (trials, step) = (self.trials(subject), format!("fault {number}"));
            if number <= trials.len() {
                continue;
            }
            let caught = trials.iter().filter(|trial| selection_report::is_caught(trial)).count();
            let compared = trials.iter().filter(|trial| trial["rivals"].is_object()).count();
            let asks_rivals = subject.meets_rivals && compared < selection::RIVAL_EDITS;
            if (caught >= subject.faults && !asks_rivals) || !self.is_due(&format!("{} {step}", subject.name))
            {
                break;
            }
            self.step(subject, &step, || {
                self.hastily(|| {
                    self.record(subject)?;
                    if asks_rivals {
                        self.keep(&format!("{} rivals", subject.name), || {
                            selection::record_rivals(self, subject)
                        })?;
                    }
                    selection::fault(self, subject, number, asks_rivals)
                })
            })?;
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
        is_hasty: Cell::new(false),
    };
    fs::create_dir_all(bench.work.join("results"))?;
    for subject in SUBJECTS.iter().filter(|subject| subject.takes_cycle) {
        bench.edit_cycle(subject)?;
    }
    for subject in &SUBJECTS {
        for number in 1..=subject.pairs {
            bench.step(subject, &format!("pair {number}"), || steps::pair(&bench, subject, number))?;
        }
        for number in (1..=REPEATS).filter(|_| subject.takes_budgets) {
            for share in SHARES {
                bench.step(subject, &format!("budget {share} {number}"), || {
                    steps::budget(&bench, subject, share, number)
                })?;
            }
        }
        match subject.name {
            "collections" => (1..=REPEATS).try_for_each(|number| {
                bench.step(subject, &format!("shards {number}"), || pipeline::shards(&bench, subject))
            })?,
            "validator" => bench.step(subject, "batch", || pipeline::batch(&bench, subject))?,
            _ => {}
        }
        bench.seed_faults(subject)?;
        bench.try_predictions(subject)?;
    }
    day::take(&bench)?;
    ci_jobs::take(&bench)?;
    crate_edits::take(&bench)?;
    crate_faults::take(&bench)?;
    oracles::take(&bench)?;
    tracing::take(&bench)?;
    improving::take(&bench)?;
    campaigns::take(&bench)?;
    projects::take(&bench)?;
    for size in scale::SIZES {
        let step = format!("scale {size}");
        if bench.is_due(&step) {
            bench.keep(&step, || bench.hastily(|| scale::run(&bench, size)))?;
        }
    }
    if bench.is_due("ordering") {
        bench.keep("ordering", || ordering::run(&bench))?;
    }
    if bench.is_due("scoring") {
        bench.keep("scoring", || prediction::scoring(&bench))?;
    }
    Command::new(&bench.greentest).arg("stop").env("GREENTEST_HOME", bench.work.join("home")).output()?;
    cycle_report::print(&bench);
    day::print(&bench);
    ci_jobs::print(&bench);
    crate_edits::print(&bench);
    crate_faults::print(&bench);
    report::print(&bench);
    prediction::print(&bench);
    pipeline::print(&bench);
    tracing::print(&bench);
    improving::print(&bench);
    campaigns::print(&bench);
    projects::print(&bench)?;
    oracles::print(&bench);
    selection_report::print(&bench)
}
