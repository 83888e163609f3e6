//! `export` and `import`.

use std::fs;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::command::scripts;
use crate::support::Sandbox;
use crate::support::java::{CART, POM, shop};

fn export(project: &Sandbox) -> String {
    project.run("export ../out/store.greentest").exits(0);
    format!("'{}'", project.beside("out/store.greentest").display())
}

fn selecting(units: &[(&str, &str)]) -> Sandbox {
    let mut project = scripts(units);
    project.selecting();
    project.set("RAN", "/dev/null");
    project.write("greentest.toml", project.read("greentest.toml") + "inputs = ['units']\n");
    project
}

#[test]
fn a_fresh_clone_with_an_imported_store_runs_only_what_is_affected() {
    let mut project = shop(POM);
    let ran = project.beside("ran");
    project.set("RAN", ran);
    // With an agent of its own, which the other machine does not have.
    fs::remove_file(project.home().join("jvm")).unwrap();
    project.run("run --no-resident").passes();
    let clone = Sandbox::clone_of(&project);
    clone.say(&format!("import {}", export(&project))).exits(0).says("2 passes");
    fs::remove_dir_all(project.home()).unwrap();
    clone.edit(CART, "return 2", "return 3");
    clone.run("run").passes().selects(&["CountTest"]);
}

#[test]
fn the_shards_stores_merge_into_one_and_a_second_import_adds_nothing() {
    let project = selecting(&[("a", ""), ("b", ""), ("c", ""), ("d", "")]);
    let machines = [1, 2].map(|index| {
        let machine = Sandbox::clone_of(&project);
        machine.run(&format!("run --shard {index}/2")).passes();
        machine
    });
    let line = format!("import {} {}", export(&machines[0]), export(&machines[1]));
    assert_eq!(project.run(&line).exits(0).json["added"]["runs"], 2);
    let report = project.run("report").exits(0);
    assert!(report.units().len() == 4 && report.units().iter().all(|unit| unit["samples"] == 1));
    assert_eq!(project.run(&line).exits(0).json["added"], json!({"runs": 0, "samples": 0, "passes": 0}));
    assert_eq!(project.run("report").json["tests"], report.json["tests"]);
    project.run("run").passes().selects(&[]);
}

#[test]
fn no_import_brings_back_a_pass_that_a_later_failure_has_refuted() {
    let project = selecting(&[("a", "test ! -e ../broken")]);
    project.run("run").passes();
    let older = export(&project);
    project.write("../broken", "").run("run --select all").ends(1, "failed");
    project.say(&format!("import {older}")).exits(0);
    project.run("run").ends(1, "failed");
}

#[test]
fn a_home_inside_the_project_is_no_input() {
    let mut project = selecting(&[("a", "")]);
    project.edit("greentest.toml", "inputs = ['units']", "inputs = ['**']");
    project.set("GREENTEST_HOME", project.root().join(".greentest"));
    project.run("run --junit out/junit.xml").passes();
    project.run("run --junit out/junit.xml").passes().selects(&[]);
}

#[test]
fn a_bad_file_is_refused_with_its_cause_and_nothing_is_merged() {
    let (project, other) = (selecting(&[("a", "")]), selecting(&[("a", "")]));
    other.run("run").passes();
    let good = export(&other);
    let bytes = fs::read(other.beside("out/store.greentest")).unwrap();
    let mut newer = bytes.clone();
    newer[63] = 99;
    for (bad, cause) in [
        (&b"{}"[..], "not a file that"),
        (&bytes[..bytes.len() / 2], "cut short"),
        (&newer, "newer greentest"),
    ] {
        project.write("bad", bad).say(&format!("import {good} bad")).exits(2).says(cause);
    }
    project.say("import missing").exits(2).says("No such file");
    project.say("report").exits(2).says("no profiles");
}

#[test]
fn a_damaged_export_never_spoils_the_store() {
    let project = selecting(&[("a", ""), ("bad", "exit 1")]);
    project.run("run").ends(1, "failed");
    export(&project);
    let bytes = fs::read(project.beside("out/store.greentest")).unwrap();
    let used: Vec<usize> = (0..bytes.len()).filter(|&place| bytes[place] != 0).collect();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..40 {
        let (clone, mut damaged) = (Sandbox::clone_of(&project), bytes.clone());
        damaged[used[random.random_range(0..used.len())]] = random.random();
        let run = clone.write("../damaged", damaged).say("import ../damaged");
        assert!(matches!(run.code, Some(0..=2)));
        assert_eq!(clone.run("run").ends(1, "failed").json["fallback"], false);
    }
}
