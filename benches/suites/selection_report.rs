//! The selection results so far, as Markdown tables; and the fault matrices, as files.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};

use crate::report::{median, show, units};
use crate::subjects::{SUBJECTS, Subject};
use crate::{Bench, scale};

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn is_caught(trial: &Value) -> bool {
    !list(&trial["failed"]).is_empty()
}

fn mean(figures: impl Iterator<Item = f64>) -> Option<f64> {
    let figures: Vec<f64> = figures.collect();
    (!figures.is_empty()).then(|| figures.iter().sum::<f64>() / figures.len() as f64)
}

/// The share of the suite's measured time that these units take, in percent.
fn share(measured: &Value, selected: &Value) -> f64 {
    let seconds = |unit: &Value| unit["seconds"].as_f64().unwrap_or_default();
    let chosen: f64 = units(measured).filter(|unit| list(selected).contains(&unit["id"])).map(seconds).sum();
    100.0 * chosen / units(measured).map(seconds).sum::<f64>()
}

pub fn print(bench: &Bench) -> Result<()> {
    println!(
        "\n| Suite | Faults seeded | Caught | body, constant, initialiser, resource | Missed | Time selected by a method edit, % | by a caught one, % | Selected with no edit | after a comment |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for subject in &SUBJECTS {
        let (trials, step) =
            (bench.trials(subject), |name: &str| bench.result(&format!("{} {name}", subject.name)));
        let (Some(measured), Some(recorded)) =
            (step("measure"), step("record").filter(|_| !trials.is_empty()))
        else {
            continue;
        };
        let caught: Vec<&Value> = trials.iter().filter(|trial| is_caught(trial)).collect();
        let kinds = ["body", "constant", "initialiser", "resource"]
            .map(|kind| caught.iter().filter(|trial| trial["fault"]["kind"] == kind).count().to_string());
        let edits =
            || trials.iter().filter(|trial| trial["fault"]["kind"] == "body" && trial["void"].is_null());
        let cells = [
            subject.name.to_owned(),
            trials.len().to_string(),
            caught.len().to_string(),
            kinds.join(", "),
            caught.iter().filter(|trial| !list(&trial["missed"]).is_empty()).count().to_string(),
            show(mean(edits().map(|trial| share(&measured, &trial["selected"]))), 1),
            show(
                mean(
                    edits()
                        .filter(|trial| is_caught(trial))
                        .map(|trial| share(&measured, &trial["selected"])),
                ),
                1,
            ),
            list(&recorded["unchanged"]).len().to_string(),
            if subject.is_maven() { list(&recorded["commented"]).len().to_string() } else { "-".to_owned() },
        ];
        println!("| {} |", cells.join(" | "));
        write_matrix(bench, subject, &measured, &trials)?;
    }
    rivals(bench);
    println!(
        "\n| Test classes | Selected | Selecting, CPU s | MB | With snapshots, CPU s | MB | Peak MB while recording |\n|---|---|---|---|---|---|---|"
    );
    for (size, result) in
        scale::SIZES.iter().filter_map(|size| Some((size, bench.result(&format!("scale {size}"))?)))
    {
        let [alone, whole] = ["alone", "plans"].map(|plans| {
            let of_plans = |figure: &str, decimals| {
                show(median(list(&result[plans]), |plan| plan[figure].as_f64()), decimals)
            };
            format!("{} | {}", of_plans("own_cpu", 2), of_plans("megabytes", 0))
        });
        let recording = show(result["recording"]["megabytes"].as_f64(), 0);
        println!("| {size} | {} | {alone} | {whole} | {recording} |", result["selected"]);
    }
    Ok(())
}

fn rivals(bench: &Bench) {
    for subject in SUBJECTS.iter().filter(|subject| subject.meets_rivals) {
        let mut trials = bench.trials(subject);
        trials.retain(|trial| trial["rivals"].is_object());
        let Some(measured) =
            bench.result(&format!("{} measure", subject.name)).filter(|_| !trials.is_empty())
        else {
            continue;
        };
        println!(
            "\n| {} edits of {} | Classes selected | Time selected, % | Faults missed | Edits for which it selects fewer |",
            trials.len(),
            subject.name
        );
        println!("|---|---|---|---|---|");
        for (name, pointer) in
            [("greentest", "/selected"), ("Ekstazi", "/rivals/ekstazi"), ("STARTS", "/rivals/starts")]
        {
            let choices = || trials.iter().filter_map(|trial| Some((trial, trial.pointer(pointer)?)));
            let misses = |(trial, chosen): &(&Value, &Value)| {
                list(&trial["failed"]).iter().any(|unit| !list(chosen).contains(unit))
            };
            println!(
                "| {name} | {} | {} | {} | {} |",
                show(mean(choices().map(|(_, chosen)| list(chosen).len() as f64)), 1),
                show(mean(choices().map(|(_, chosen)| share(&measured, chosen))), 1),
                choices().filter(misses).count(),
                choices()
                    .filter(|(trial, chosen)| list(chosen).len() < list(&trial["selected"]).len())
                    .count(),
            );
        }
    }
}

/// A line for each unit, with its cost and the faults that it catches or is selected for; then one for each fault.
fn write_matrix(bench: &Bench, subject: &Subject, measured: &Value, trials: &[Value]) -> Result<()> {
    let caught = || (1..).zip(trials).filter(|(_, trial): &(u32, _)| is_caught(trial));
    let unit_line = |unit: &Value| {
        let with = |key: &str| {
            caught()
                .filter(|(_, trial)| list(&trial[key]).contains(&unit["id"]))
                .map(|(id, _)| id)
                .collect::<Value>()
        };
        let rounded = |key: &str| unit[key].as_f64().map(|figure| (figure * 1e4).round() / 1e4);
        json!({"id": unit["id"], "joules": rounded("joules"), "seconds": rounded("seconds"), "faults": with("failed"), "selected_for": with("selected")})
    };
    let fault_line = |(id, trial): (u32, &Value)| json!({"id": id, "kind": trial["fault"]["kind"], "file": trial["fault"]["file"], "line": trial["fault"]["line"]});
    let folder = bench.work.join("matrices");
    fs::create_dir_all(&folder)?;
    let files: [(&str, Vec<Value>); 2] =
        [("units", units(measured).map(unit_line).collect()), ("faults", caught().map(fault_line).collect())];
    for (name, lines) in files {
        let text: String = lines.iter().flat_map(|line| [line.to_string(), "\n".to_owned()]).collect();
        fs::write(folder.join(format!("{}-{name}.jsonl", subject.name)), text)?;
    }
    Ok(())
}
