//! `--junit` and `--events`.

use serde_json::Value;

use crate::command::scripts;
use crate::support::java::{MavenProject, POM};
use crate::support::{Sandbox, shapes};

/// Each `testcase` of `../junit.xml`, as `class: name` and what is marked in it. The file must be well-formed.
fn cases(project: &Sandbox) -> Vec<String> {
    use quick_xml::events::Event;
    let text = project.read("../junit.xml");
    assert!(!text.contains(|c: char| c < ' ' && c != '\n' && c != '\t'));
    let (mut reader, mut cases) = (quick_xml::Reader::from_str(&text), Vec::<String>::new());
    loop {
        let element = match reader.read_event().unwrap() {
            Event::Eof => break,
            Event::Start(element) | Event::Empty(element) => element,
            _ => continue,
        };
        let value = |name: &str| {
            quick_xml::escape::unescape(&element.try_get_attribute(name).unwrap().unwrap().value)
                .unwrap()
                .into_owned()
        };
        match element.name().as_ref() {
            "testcase" => cases.push(format!("{}: {}", value("classname"), value("name"))),
            mark @ ("failure" | "flakyFailure" | "error" | "skipped") => {
                cases.last_mut().unwrap().extend([" ", mark]);
            }
            _ => {}
        }
    }
    cases.sort();
    cases
}

#[test]
fn junit_has_each_maven_case_once_as_the_verdict_has_it() {
    let project = MavenProject::new(POM);
    project.flaky("FlakyTest", 1).class(
        "MixedTest",
        "class MixedTest { @Test void good() {} @Test @Disabled void off() {} @Test void bad() { Probe.check(false); } }",
    );
    project.run("run --junit ../junit.xml").ends(1, "failed");
    let expected = [
        "FlakyTest: testIt flakyFailure",
        "MixedTest: bad failure",
        "MixedTest: good",
        "MixedTest: off skipped",
    ];
    assert_eq!(cases(&project), expected.map(|case| format!("app/t.{case}")));
    let xml = project.read("../junit.xml");
    let flaky = xml.split("flakyFailure").nth(1).unwrap();
    assert!(flaky.contains("<stackTrace>java.lang.AssertionError: check failed"), "{flaky}");

    project.class("MixedTest", "class MixedTest {").run("run --junit ../junit.xml").ends(1, "build-failed");
    assert_eq!(cases(&project).last().unwrap(), "greentest: build-failed error");
}

#[test]
fn junit_has_each_cargo_case_and_each_units_energy() {
    let project = Sandbox::fixture("workspace");
    let run = project.run("run --workspace --junit ../junit.xml").passes();
    let count =
        |unit: &Value| unit["cases"]["passed"].as_u64().unwrap() + unit["cases"]["skipped"].as_u64().unwrap();
    assert_eq!(cases(&project).len() as u64, run.units().iter().map(count).sum::<u64>());
    let text = project.read("../junit.xml");
    assert_eq!(text.matches(r#"name="greentest.joules""#).count(), run.units().len());
    assert!(text.contains(r#"name="greentest.measured" value="false""#));
}

#[test]
fn names_and_output_stay_text_and_what_did_not_run_is_skipped() {
    let project = scripts(&[("<a & \"b\">", r"printf '\033[31m]]> <b>\0'; exit 1"), ("later", "")]);
    project.run("run --order original --bail --junit ../junit.xml").ends(1, "failed");
    assert_eq!(cases(&project), ["<a & \"b\">: <a & \"b\"> failure", "later: later skipped"]);
    assert!(project.read("../junit.xml").contains(r"\u{1b}[31m]]&gt; &lt;b&gt;"));
    project.ran();
    project.say("--junit units/junit.xml").exits(2).says("cannot write");
    assert!(project.ran().is_empty());
}

#[test]
fn events_can_be_read_while_the_run_goes_on() {
    let project = scripts(&[("first", "echo oops; exit 1"), ("second", "grep -q case-finished ../events")]);
    let run = project.run("run --order original --events ../events").ends(1, "failed");
    assert_eq!(run.with("passed"), ["second"]);
    let events: Vec<Value> =
        project.read("../events").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for event in events.iter().filter(|event| event["event"] != "finished") {
        shapes::check(&format!("event-{}", event["event"].as_str().unwrap()), event);
    }
    let of_first: Vec<&Value> = events.iter().filter(|event| event["unit"] == "first").collect();
    assert_eq!(
        of_first.iter().map(|it| &it["event"]).collect::<Vec<_>>(),
        ["unit-started", "case-finished", "unit-finished"]
    );
    assert!(of_first[1]["output"].as_str().unwrap().contains("oops") && of_first[2]["joules"].is_number());
    assert_eq!((&events[0]["event"], &events.last().unwrap()["summary"]), (&"started".into(), &run.json));
}

#[test]
fn both_files_are_finished_when_the_plain_command_runs() {
    let mut project = scripts(&[("bad", "exit 1")]);
    project.set("GREENTEST_HOME", project.root().join("units/home"));
    project.run("run --junit ../junit.xml --events ../events").ends(1, "failed");
    assert_eq!(cases(&project), ["greentest: failed error"]);
    assert!(project.read("../events").lines().last().unwrap().contains(r#""fallback":true"#));
}
