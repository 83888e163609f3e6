//! The edit cycle's results so far, as Markdown tables.

use serde_json::Value;

use crate::Bench;
use crate::report::{median, show};
use crate::subjects::SUBJECTS;

/// Each case's step, and its key in that step's results.
const CASES: [(&str, &str, &str); 5] = [
    ("nothing changed", "unchanged", "ours"),
    ("one method body edited", "body", "ours"),
    ("a signature edited", "signature", "ours"),
    ("every test, resident", "unchanged", "all"),
    ("every test, `--no-resident`", "unchanged", "all_cold"),
];

pub fn print(bench: &Bench) {
    println!(
        "\n| Suite | Case | `mvn test`, CPU s | greentest, CPU s | CPU ratio | Wall ratio | To Ekstazi | Units run | Resident, MB |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    let mut paybacks = Vec::new();
    for subject in &SUBJECTS {
        let result = |step: &str| bench.result(&format!("{} cycle {step}", subject.name));
        let figure = |step: &str, tool: &str, figure: &str| {
            median(result(step)?.as_array()?, |run| run[tool][figure].as_f64())
        };
        for (case, step, ours) in CASES.into_iter().filter(|(_, step, _)| result(step).is_some()) {
            let ratio =
                |rival: &str, time: &str| Some(figure(step, ours, time)? / figure(step, rival, time)?);
            let cells = [
                show(figure(step, "mvn", "cpu"), 1),
                show(figure(step, ours, "cpu"), 2),
                show(ratio("mvn", "cpu"), 3),
                show(ratio("mvn", "wall"), 3),
                show(ratio("ekstazi", "cpu"), 3),
                show(figure(step, ours, "ran"), 0),
                show(figure(step, ours, "resident_megabytes"), 0),
            ];
            println!("| {} | {case} | {} |", subject.name, cells.join(" | "));
        }
        let payback = |first: Value| {
            let (plain, saved) = (
                figure("unchanged", "mvn", "cpu")?,
                figure("body", "mvn", "cpu")? - figure("body", "ours", "cpu")?,
            );
            let [run, measure] = [first["run"]["cpu"].as_f64()?, first["measure"]["cpu"].as_f64()?];
            let edits = ((run - plain + measure) / saved).ceil().max(0.0);
            Some(format!("| {} | {:.2} | {:.2} | {edits} |", subject.name, run / plain, measure / plain))
        };
        paybacks.extend(result("first").and_then(payback));
    }
    println!(
        "\n| Suite | First run | `measure --runs 2` | Edits until both have paid |\n|---|---|---|---|\n{}",
        paybacks.join("\n")
    );
}
