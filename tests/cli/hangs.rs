//! Tests that hang: they are named, and `--test-timeout` ends them.

use nix::sys::signal::Signal;
use serde_json::json;

use crate::cargo::{module, package};
use crate::command::scripts;
use crate::support::java::{MavenProject, POM};
use crate::support::{is_running, shapes};

#[test]
fn a_test_that_is_cut_short_is_named_and_earns_no_pass() {
    let stuck = "mod a { #[test] fn fine() {} #[test] fn stuck() { super::sleep(1000); super::ran(1); super::sleep(600_000) } }";
    let mut project = package(&[("all", stuck)]);
    project.selecting();
    let run = project
        .interrupt("run --junit ../junit.xml", 1, Signal::SIGTERM)
        .ends(143, "incomplete")
        .says("cut short\n  p/test:all/a a::stuck");
    assert_eq!(
        (&run.json["unfinished"][0]["name"], run.json["unfinished"].get(1)),
        (&json!("a::stuck"), None)
    );
    shapes::check("run", &run.json);
    let junit = project.read("../junit.xml");
    assert!(junit.split("<testcase").any(|case| case.contains("a::stuck") && case.contains("<error")));
    project.run("plan").selects(&["p/test:all/a"]);
}

#[test]
fn cargo_tests_go_on_after_a_timeout() {
    let first = "mod a { #[test] fn early() { print!(\"chatter\") } #[test] fn stuck() { super::sleep(600_000) } #[test] fn then() {} }";
    let mut project =
        package(&[("first", &[first, &module("b", "")].concat()), ("second", &module("c", ""))]);
    project.selecting();
    for threads in ["--test-threads 2", "--test-threads 1 --nocapture"] {
        let run = project
            .run(&format!("run --select all --order original --test-timeout 2s -- {threads}"))
            .ends(101, "failed")
            .says("a::stuck\n    timed out after 2.00 s")
            .says("5 tests: 4 passed, 1 failed. 3 modules: 2 passed, 1 failed.");
        assert_eq!((&run.unit("first/a")["cases"]["failed"], project.ran().len()), (&json!(["a::stuck"]), 2));
        project.run(&format!("plan -- {threads}")).selects(&["p/test:first/a", "p/test:first/b"]);
    }
}

#[test]
fn a_command_that_times_out_fails_whatever_it_prints_or_returns() {
    let stuck =
        "trap 'exit 0' TERM; sleep 600 & echo $! >> \"$RAN\"; while :; do echo busy; sleep 0.05; done";
    let mut project = scripts(&[("stuck", stuck), ("later", "")]);
    project.selecting();
    project.edit("greentest.toml", "[command]", "test-timeout = '2s'\n[command]");
    let run = project.run("run --order original").ends(1, "failed").says("timed out after");
    assert_eq!([run.with("failed"), run.with("passed")], [["stuck"], ["later"]]);
    assert!(!is_running(&project.ran()[1]));
    project.run("plan").selects(&["stuck"]);
}

#[test]
fn maven_tests_go_on_after_a_timeout() {
    let project = MavenProject::new(POM);
    let sleeper = "@TestMethodOrder(MethodOrderer.MethodName.class) class CTest {
        @Test void sleeps() throws Exception { Thread.sleep(600000); }
        @Test void then() throws Exception { Thread.sleep(1); } }";
    project
        .class("CTest", sleeper)
        .test("BTest", "try { Thread.sleep(600000); } catch (InterruptedException e) {}")
        .test("ATest", "");
    let run = project
        .run("run --order original --rerun-policy all --test-timeout 4s")
        .ends(1, "failed")
        .says("app/t.CTest sleeps\n    CTest.java:4: timed out after 4.00 s")
        .says("had to be ended after a timeout in app/t.BTest")
        .says("4 tests: 2 passed, 2 failed. 3 classes: 1 passed, 2 failed.");
    assert_eq!((run.with("failed"), run.with("passed")), (vec!["CTest", "BTest"], vec!["ATest"]));
}
