//! `greentest evaluate`.

use serde_json::Value;

use crate::command::scripts;
use crate::support::{Run, Sandbox};

const UNITS: &str = r#"{"id": "d", "joules": 4, "faults": [1], "selected_for": [1], "text": "one"}
{"id": "c", "joules": 3, "faults": ["1", "x"], "selected_for": [1, "x"], "text": "two"}
{"id": "b", "joules": 2, "selected_for": [], "text": "three"}
{"id": "a", "joules": 1.0, "faults": [], "selected_for": [], "text": "four"}
"#;

fn score(run: &Run, order: &str, measure: &str) -> String {
    let score = run.json["orders"].as_array().unwrap().iter().find(|it| it["order"] == order).unwrap();
    format!("{:.4}", score[measure]["mean"].as_f64().unwrap())
}

#[test]
fn a_file_gives_the_curves_and_both_measures() {
    let project = Sandbox::new();
    let run =
        project.write("units.jsonl", UNITS).run("evaluate units.jsonl").exits(0).says("4 units and 2 faults");
    let scores = |measure| ["original", "cheapest", "auto"].map(|order| score(&run, order, measure));
    assert_eq!(scores("apfd_e"), ["0.6250", "0.5500", "0.8500"]);
    assert_eq!(scores("apfd"), ["0.7500", "0.3750", "0.8750"]);
    let saved = |percent: usize| run.json["saving"][percent - 1]["saved"].as_f64().unwrap();
    assert!(saved(50) > 0.1 && saved(100).abs() < 1e-9);
    let within = &run.json["within_budget"][34]["share_of_tests"];
    assert_eq!([&within["cheapest"], &within["original"]], [0.5, 0.0]);

    let saved_on_windows = format!("\u{feff}{}\r\n", UNITS.replace('\n', "\r\n"));
    assert_eq!(project.write("units.jsonl", saved_on_windows).run("evaluate units.jsonl").json, run.json);
    assert_ne!(project.run("evaluate units.jsonl --seed 50").json["saving"], run.json["saving"]);
}

#[test]
fn a_bad_file_is_named_with_its_line() {
    let project = Sandbox::new();
    project.say("evaluate gone.jsonl").exits(2).says("cannot read gone.jsonl");
    for (text, message) in [
        (String::new(), "has no unit that costs anything"),
        (UNITS.replace(r#""joules": 3, "#, ""), "line 2: missing field `joules`"),
        (UNITS.replace(": 2,", ": -2,"), "line 3: `joules` is below zero"),
        (UNITS.replace(r#""a""#, r#""d""#), "line 4: `d` is on an earlier line"),
        (UNITS.replace(r#""text": "one""#, r#""source": "D.java""#), "line 1: cannot read D.java"),
    ] {
        project.write("units.jsonl", text).say("evaluate units.jsonl").exits(2).says(message);
    }
}

#[test]
fn a_project_gives_its_profiles_and_recorded_failures() {
    let project = scripts(&[("first", "sleep 0.2"), ("second", "sleep 0.2"), ("last", "sleep 0.3")]);
    project.say("evaluate").exits(2).says("run `greentest measure` first");
    project.run("run").passes();
    let run = project.run("evaluate").exits(0).says("No failure is on record").says("modelled");
    assert_eq!(run.json["orders"][0]["apfd"], Value::Null);

    project.write("last", "sleep 0.3; false").run("run").ends(1, "failed");
    let run = project.run("evaluate --seeds 3").exits(0).says("3 units and 1 fault");
    assert_eq!(["original", "auto"].map(|order| score(&run, order, "apfd")), ["0.1667", "0.8333"]);
}
