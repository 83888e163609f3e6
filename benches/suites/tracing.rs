//! What tracing adds to a Cargo run: every unit runs with and without `--no-trace`, taking turns at going first.

use std::time::SystemTime;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::report::{median, show};
use crate::subjects::{SUBJECTS, Subject};
use crate::timed::{Timed, timed};
use crate::{Bench, steps};

const SUITE: &str = "itertools";
const PAIRS: u32 = 3;

pub fn take(bench: &Bench) -> Result<()> {
    for subject in SUBJECTS.iter().filter(|subject| subject.name == SUITE) {
        for number in 1..=PAIRS {
            let step = format!("{SUITE} tracing {number}");
            if bench.is_due(&step) {
                bench.keep(&format!("{SUITE} prepare"), || steps::prepare(bench, subject))?;
                bench.keep(&step, || pair(bench, subject, number))?;
            }
        }
    }
    Ok(())
}

fn pair(bench: &Bench, subject: &Subject, number: u32) -> Result<Value> {
    let run = |more: &[&str]| -> Result<Timed> {
        let mut command = bench.command(subject, &bench.greentest, &[&["run", "--offline"], more].concat());
        // A variable that no pass has had makes every unit run and record.
        let timed = timed(command.env("PAIR", SystemTime::UNIX_EPOCH.elapsed()?.as_nanos().to_string()))?;
        ensure!(timed.exit == Some(0) && !timed.stderr.contains("plain command"), "{}", timed.stderr);
        Ok(timed)
    };
    Ok(if number % 2 == 1 {
        json!({"traced": run(&[])?, "untraced": run(&["--no-trace"])?})
    } else {
        json!({"untraced": run(&["--no-trace"])?, "traced": run(&[])?})
    })
}

pub fn print(bench: &Bench) {
    let pairs = bench.repeats(&format!("{SUITE} tracing"));
    let ratio = |pair: &Value| Some(pair["traced"]["cpu"].as_f64()? / pair["untraced"]["cpu"].as_f64()?);
    if !pairs.is_empty() {
        let each: Vec<String> = pairs.iter().map(|pair| show(ratio(pair), 3)).collect();
        println!(
            "\nTraced to untraced CPU time on {SUITE}: {} ({})",
            show(median(&pairs, ratio), 3),
            each.join(", ")
        );
    }
}
