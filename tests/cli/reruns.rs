//! A failure is run again only if it may be a flake, and only a true flake is excused.

use serde_json::json;

use crate::cargo::{module, package};
use crate::command::scripts;
use crate::support::java::{CART, MavenProject, POM, Pom, shop};

const REPORT: &str = "target/surefire-reports/TEST-t.FlakyTest.xml";

#[test]
fn a_suspect_is_rerun_and_labelled_and_a_plain_failure_is_not() {
    let project = MavenProject::new(POM);
    project.flaky("FlakyTest", 1).test("SteadyTest", "");
    // Or SteadyTest would make the log that FlakyTest reads, and have to keep it company.
    project.ran();
    let run = project.run("run").passes().says("may be flaky: it sleeps").never_says("new race");
    assert_eq!(project.ran(), ["SteadyTest", "FlakyTest", "FlakyTest"]);
    let unit = run.unit("FlakyTest");
    assert_eq!(
        json!([unit["outcome"], unit["attempts"], unit["cases"]]),
        json!(["flaky", 2, {"passed": 1, "skipped": 0, "unaffected": 0, "failed": [], "flaky": ["testIt"], "timed": []}])
    );
    let report = project.read(REPORT);
    assert!(
        report.contains(r#"<flakyFailure message="check failed""#) && !report.contains("<failure"),
        "{report}"
    );
    assert_eq!(project.run("flaky").unit("FlakyTest#testIt")["score"], 1.0);

    project.test("FlakyTest", "Thread.sleep(1); Probe.check(false);");
    project
        .class("PlainTest", "class PlainTest { @Test void adds() { Assertions.assertEquals(3, 1 + 1); } }");
    let run = project
        .run("run --order original")
        .ends(1, "failed")
        .says("Not rerun, as no flake is suspected: 1 class");
    assert_eq!([&run.unit("FlakyTest")["attempts"], &run.unit("PlainTest")["attempts"]], [3, 1]);
    assert!(run.json["reruns"]["saved_joules"].as_f64().unwrap() > 0.0);
    assert!(project.read(REPORT).contains("<failure") && !project.read(REPORT).contains("flakyF"));

    project.ran();
    project.flaky("FlakyTest", 1).test("PlainTest", "");
    assert_eq!(project.run("run --flaky-fails").ends(1, "failed").with("flaky"), ["FlakyTest"]);
}

#[test]
fn a_suspect_that_another_class_breaks_is_no_flake() {
    let project = MavenProject::new(POM);
    project
        .class("Till", "class Till { static int cash; }")
        .test("SpendsTest", "Till.cash--;")
        .test("OtherTest", "")
        .test("CountsTest", "Thread.sleep(1); Probe.check(Till.cash == 0);");
    assert_eq!(project.run("run --reruns 1").ends(1, "failed").with("failed"), ["CountsTest"]);
    assert_eq!(project.ran(), ["SpendsTest", "OtherTest", "CountsTest", "SpendsTest", "CountsTest"]);
}

#[test]
fn a_first_flake_after_an_edit_may_be_a_new_race() {
    let project = shop(POM);
    project.test(
        "TotalTest",
        r#"Thread.sleep(1); Probe.check(new Cart().total() == 10 || Probe.times("TotalTest") > 1);"#,
    );
    project.run("run").passes();
    project.ran();
    project.edit(CART, "10", "11");
    project.run("run").passes().says("a possible new race").selects(&["TotalTest"]);
    // A flake earns no pass.
    project.ran();
    assert_eq!(project.run("run").passes().never_says("new race").with("flaky"), ["TotalTest"]);
}

#[test]
fn surefires_own_reruns_are_not_multiplied() {
    let project =
        MavenProject::new(Pom { configuration: "<rerunFailingTestsCount>1</rerunFailingTestsCount>", ..POM });
    project.test("BrokenTest", "Thread.sleep(1); Probe.check(false);");
    project.run("run --rerun-policy all").ends(1, "failed");
    assert_eq!(project.ran().len(), 2);
    project.flaky("BrokenTest", 1).run("run --flaky-fails").ends(1, "failed");
}

#[test]
fn cargo_goes_on_to_the_binaries_that_a_flake_kept_from_running() {
    let flaky = module("flaky", r#"super::sleep(1); assert!(super::times("flaky") > 1);"#);
    let project =
        package(&[("a", &flaky), ("b", &module("later", r#"assert!(option_env!("CARGO").is_some());"#))]);
    let run = project.run("run --order original").passes();
    assert_eq!(
        (run.with("flaky"), project.ran()),
        (vec!["p/test:a/flaky"], ["flaky", "flaky", "later"].map(String::from).into())
    );

    project.edit("tests/b.rs", "is_some", "is_none");
    assert_eq!(project.run("run --order original").ends(101, "failed").with("failed"), ["p/test:b/later"]);
    project.ran();
    project.edit("tests/a.rs", "> 1);", "> 1 || { std::process::abort() });");
    project
        .run("run --order original")
        .ends(101, "failed")
        .says("not run again, since it timed out, or its process ended");
}

fn fails_first(times: u32) -> String {
    format!(r#"[ "$(grep -c flaky "$RAN")" -gt {times} ]"#)
}

#[test]
fn the_policy_and_the_limit_are_kept() {
    let project = scripts(&[("flaky", &fails_first(3)), ("later", "")]);
    let attempts = |options: &str, code, verdict| {
        project.run(&format!("run --order original {options}")).ends(code, verdict);
        project.ran().join(" ")
    };
    assert_eq!(attempts("", 1, "failed"), "flaky later");
    assert_eq!(attempts("--rerun-policy all", 1, "failed"), "flaky later flaky flaky");
    assert_eq!(
        attempts("--rerun-policy all --reruns 9 --bail", 0, "passed"),
        "flaky flaky flaky flaky later"
    );
    // By now it is known to be flaky.
    assert_eq!(attempts("--reruns 3", 0, "passed"), "flaky later flaky flaky flaky");
    assert_eq!(attempts("--rerun-policy none", 1, "failed"), "flaky later");
    assert_eq!(attempts("--reruns 0", 1, "failed"), "flaky later");
}

#[test]
fn a_rerun_has_to_fit_in_the_budget() {
    let project = scripts(&[("flaky", &format!("sleep 0.3; {}", fails_first(1)))]);
    project.run("run --rerun-policy all").passes();
    project.ran();
    project.run("run --budget 150%").ends(1, "failed").says("the budget cannot pay");
    project.ran();
    assert_eq!(project.run("run --budget 900%").passes().with("flaky"), ["flaky"]);
}

#[test]
fn a_failure_and_a_later_pass_are_a_flip_only_with_the_same_inputs() {
    let project = scripts(&[("flaky", r#"[ ! -e "$RAN.fails" ]"#), ("mended", "false")]);
    project.write("greentest.toml", project.read("greentest.toml") + "inputs = ['units']\n");
    project.write("../ran.fails", "").run("run --order original").ends(1, "failed");
    std::fs::remove_file(project.beside("ran.fails")).unwrap();
    project.write("mended", "true").run("run --order original").passes();

    project.write("../ran.fails", "").write("mended", "false");
    let run = project
        .run("run --order original")
        .ends(1, "failed")
        .says("failed and then passed with the same inputs");
    assert_eq!([&run.unit("flaky")["attempts"], &run.unit("mended")["attempts"]], [3, 1]);
}
