//! What the summary says of failures and of tests that did not run, and `--failed`.

use crate::cargo::{module, package};
use crate::command::scripts;

#[test]
fn failed_runs_only_what_failed_and_says_what_it_left_out() {
    let mut project = scripts(&[("bad", "exit 1"), ("edited", ""), ("same", "")]);
    project.selecting();
    project.run("run --failed").ends(1, "failed").says("no failure is on record");
    project.write("bad", "").write("edited", "exit 1");
    project.run("plan --failed --require-complete").ends(3, "incomplete").selects(&["bad"]);
    let run = project.run("run --failed").passes().selects(&["bad"]).says("current inputs: edited;");
    assert_eq!([run.with("not-run"), run.with("unaffected")], [["edited"], ["same"]]);

    // With no order check, `bad` has earned no pass.
    project.run("run").ends(1, "failed").selects(&["bad", "edited"]);
    project.write("units", "renamed").write("renamed", "exit 1");
    project.run("run --failed").ends(3, "incomplete").never_says("budget");
    project.say("--failed --shard 1/2").exits(2);
}

#[test]
fn a_cargo_failure_has_its_location_and_a_filter_that_matches_nothing_a_warning() {
    let tests = [&module("a", r#"assert_eq!(1, 2, "the total");"#), "#[test] #[ignore] fn off() {}"];
    let project = package(&[("all", &tests.concat())]);
    project
        .run("run")
        .ends(101, "failed")
        .says("Failed\n  p/test:all/a a::it\n    tests/all.rs:1:")
        .says("failed: the total\n      left: 1\n     right: 2\n\n")
        .says("2 tests: 1 failed, 1 ignored. 2 modules: 1 failed, 1 skipped.");
    project.edit("Cargo.toml", "doctest = false", "");
    project.run("run off").passes().never_says("no test matches");
    project.run("run -- tpyo").passes().says("no test matches `tpyo`").never_says("ignored");
}

#[test]
fn a_budget_that_ran_only_unaffected_tests_says_how_to_avoid_that() {
    let mut project = scripts(&[("unit", "")]);
    project.selecting();
    project.run("run --budget 1kWh").passes().never_says("only a ceiling");
    project.run("run --budget 1kWh").passes().says("`--select affected` to make it only a ceiling");
    project.run("run --budget 1kWh --select affected").passes().selects(&[]).never_says("only a ceiling");
}
