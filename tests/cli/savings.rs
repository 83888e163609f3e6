//! What greentest claims to have saved, and when it claims nothing.

use crate::support::{Run, Sandbox};

fn library() -> Sandbox {
    let mut project = Sandbox::new();
    project.selecting();
    project.write("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'\n[lib]\ndoctest = false");
    project.write("src/lib.rs", source(1));
    project
}

fn source(value: u32) -> String {
    let slow = "#[test] fn waits() { std::thread::sleep(std::time::Duration::from_secs(2)); }";
    format!("pub fn value() -> u32 {{ {value} }}\n#[cfg(test)] mod tests {{ {slow} }}\n")
}

fn figure(run: &Run, pointer: &str) -> f64 {
    run.json.pointer(pointer).and_then(serde_json::Value::as_f64).unwrap()
}

#[test]
fn savings_are_against_the_baseline_and_their_total_is_net_of_every_run() {
    let project = library();
    let first = project.run("run").passes().never_says("Saved");
    project.say("report").exits(0).says("Savings are unknown");
    let baseline = project.run("measure --baseline").passes().says("The plain command took");
    let report = project.run("report").exits(0).says("greentest has used");
    assert!(figure(&report, "/net_savings/joules") < 0.0);

    let idle = project.run("run").passes().selects(&[]).says("Saved").says("measure --baseline");
    let (plain, saved) = (figure(&idle, "/net_saving/plain_joules"), figure(&idle, "/net_saving/joules"));
    assert!(plain >= baseline.energy("total") && (plain - saved - idle.energy("total")).abs() < 0.1 * plain);

    // Other arguments ask for another job, and a build that fails runs no test under the plain command either.
    let filtered = project.run("run waits").passes().never_says("Saved");
    project.write("src/lib.rs", "fn");
    let broken = project.run("run").ends(101, "build-failed").never_says("Saved");
    project.say("measure --baseline").says("the build fails");

    let report = project.run("report").exits(0);
    let spent = figure(&report, "/net_savings/plain_joules") - figure(&report, "/net_savings/joules");
    let counted: f64 = [&first, &baseline, &idle, &broken].iter().map(|run| run.energy("total")).sum();
    assert!(spent >= 0.99 * counted && filtered.json["net_saving"].is_null());
}

#[test]
fn a_baseline_that_fails_is_not_kept() {
    let project = library();
    project.write("src/lib.rs", "#[test] fn fails() { panic!() }");
    project.run("measure --baseline").ends(101, "failed").says("There is no baseline");
    project.write("src/lib.rs", "#[test] fn passes() {}");
    project.run("run").passes();
    project.run("run").passes().never_says("Saved");
}

#[test]
fn measuring_stops_early_if_the_samples_vary_too_much() {
    let uneven = "if [ -e ../long ]; then rm ../long; sleep 0.7; else touch ../long; sleep 0.2; fi";
    let run = crate::command::scripts(&[("uneven", uneven)]).run("measure").passes().says("vary too much");
    assert!(run.unit("uneven")["samples"].as_u64() < Some(10));
}
