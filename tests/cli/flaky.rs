//! `greentest flaky`, and its hunt.

use serde_json::json;

use crate::cargo::{module, package};
use crate::support::Sandbox;
use crate::support::java::{MavenProject, POM};

const CART: &str = "package shop;
class CartTest {
    @Test void adds() { assertEquals(2, 1 + 1); } // größe
    @Test void serves() { Thread.sleep(100); new ServerSocket(0); }
}";

#[test]
fn any_folder_of_sources_is_scored_without_a_build() {
    let project = Sandbox::new();
    project.say("flaky").exits(0).says("Found no Java, Kotlin or Rust tests");
    project
        .write("src/test/java/build/CartTest.java", CART)
        .write("src/test/kotlin/TaxTest.kt", "class TaxTest { @Test fun `rounds up`() { Instant.now() } }")
        .write("till/Cargo.toml", "")
        .write("till/src/lib.rs", "#[test] fn waits() { sleep(D); }")
        .write("till/target/package/src/lib.rs", "#[test] fn copy() {}");
    let run = project.run("flaky").exits(0).says("4 tests: 3 suspects").says("unvalidated");
    let [adds, serves] = ["shop.CartTest#adds", "shop.CartTest#serves"].map(|id| run.unit(id));
    assert_eq!(
        json!([serves["reasons"], serves["suspect"], adds["suspect"]]),
        json!([["sleeps", "opens a socket"], true, false])
    );
    assert!(serves["score"].as_f64() > adds["score"].as_f64());
    assert_eq!(run.unit("TaxTest#rounds up")["reasons"], json!(["reads the clock"]));
    assert_eq!(run.unit("till/src/lib.rs#waits")["validated"], false);
    assert!(!project.home().join("projects").exists());

    let latin: Vec<u8> = CART.replace('\n', "\r\n").chars().map(|c| u8::try_from(c).unwrap()).collect();
    for bytes in [latin, format!("\u{feff}{CART}").into_bytes()] {
        assert_eq!(project.write("src/test/java/build/CartTest.java", bytes).run("flaky").json, run.json);
    }
    assert_eq!(project.run("flaky --dir src/test/kotlin").units().len(), 1);
    project.say("flaky src").exits(2).says("--dir src");
    project.say("flaky --budget 1J").exits(2).says("--hunt");
}

#[test]
fn a_hunt_repeats_only_the_suspects() {
    let project = MavenProject::new(POM);
    project.tests(&["PlainTest"], "").test("SleepyTest", "Thread.sleep(1);").flaky("FlakyTest", 2);
    project.run("run").passes();
    project.ran();
    let run = project.run("flaky --hunt --runs 4").passes().says("against repeating everything");
    assert_eq!(
        ["flaky", "passed", "not-run"].map(|it| run.with(it)),
        [["FlakyTest"], ["SleepyTest"], ["PlainTest"]]
    );
    assert_eq!([&run.unit("FlakyTest")["attempts"], &run.unit("SleepyTest")["attempts"]], [3, 4]);
    assert_eq!(project.ran().len(), 7);
    assert!(run.json["reruns"]["saved_joules"].as_f64().unwrap() > 0.0);
    assert!(project.read("target/surefire-reports/TEST-t.FlakyTest.xml").contains("<flakyFailure"));
}

#[test]
fn a_hunt_tells_a_broken_test_from_a_flake_and_keeps_to_its_budget() {
    let flaky = module("flaky", r#"super::sleep(200); assert!(super::times("flaky") != 2);"#);
    let project = package(&[("a", &flaky), ("b", &module("plain", ""))]);
    // A failure in the last round gets another.
    let run = project.run("flaky --hunt --runs 2 --flaky-fails").ends(101, "failed").says("is unknown");
    assert_eq!((run.with("flaky"), project.ran().len()), (vec!["p/test:a/flaky"], 3));
    assert!(run.json["reruns"]["saved_joules"].is_null());

    project.edit("tests/a.rs", "!= 2", "> 0");
    project.run("flaky --hunt --runs 100 --budget 350%").passes();
    assert!((1..20).contains(&project.ran().len()));

    project.edit("tests/a.rs", "> 0", "== 0");
    assert_eq!(project.run("flaky --hunt").ends(101, "failed").with("failed"), ["p/test:a/flaky"]);
    assert!(project.ran().iter().filter(|name| *name == "flaky").count() <= 5);
}
