//! Flags, variables and `greentest.toml`.

use crate::command::scripts;
use crate::support::Sandbox;

fn with_settings(text: &str) -> Sandbox {
    let project = scripts(&[("unit", "")]);
    project.write("greentest.toml", format!("{text}\n{}", project.read("greentest.toml")));
    project
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let mut project = with_settings(
        "\u{feff}# Saved on Windows\r\nbudget = '1 kJ'\r\nrequire-complete = true\r\nkappa = 5\r",
    );
    let budget = |project: &Sandbox, line: &str| project.run(line).passes().json["budget"]["joules"].as_f64();
    project.set("GREENTEST_BUDGET", "");
    assert_eq!(budget(&project, "plan"), Some(1000.0));
    project.set("GREENTEST_BUDGET", "2kJ");
    assert_eq!(budget(&project, "plan"), Some(2000.0));
    assert_eq!(budget(&project, "plan --budget 3kJ"), Some(3000.0));
    assert_eq!(budget(&project, "plan --budget none"), None);
    assert_eq!(budget(&project, "measure --runs 1"), None);
}

#[test]
fn a_bad_setting_is_exit_2_and_names_its_source() {
    for (text, complaint) in [
        ("budgte = '1J'", "the nearest is `budget`"),
        ("require_complete = true", "the nearest is `require-complete`"),
        ("budget = 800", "the unit is missing"),
        ("budget = 800mWh", "line 1"),
        ("order = ['random']", "one value"),
    ] {
        with_settings(text).say("").exits(2).says("greentest.toml").says(complaint);
    }
    let mut project = scripts(&[("unit", "")]);
    project.edit("greentest.toml", "./{}", "./unit");
    project.say("").exits(2).says("`run` has no {}");
    project
        .write("greentest.toml", "[command]\nlist = 'cat units'\nrun = ['{}']")
        .say("")
        .exits(2)
        .says("lists of words");
    project.set("GREENTEST_ORDER", "best");
    project.say("").exits(2).says("GREENTEST_ORDER");
    assert!(project.ran().is_empty());
}

#[test]
fn bad_usage_is_exit_2_and_runs_nothing() {
    let project = scripts(&[("unit", "")]);
    for (line, complaint) in [
        ("--budgte 1J", "did you mean `--budget`"),
        ("--budget 0.8 Wh", "the unit is missing"),
        ("--budget", "a value is required"),
        ("measure --budget 1J", "--budget"),
        ("measure --runs 0", "--runs"),
        ("--kappa 2 --rho 3", "--rho"),
        ("--dir nowhere", "no folder nowhere"),
        ("--tool maven", "no pom.xml"),
    ] {
        project.say(line).exits(2).says(complaint);
    }
    assert!(project.ran().is_empty());
    Sandbox::new().say("").exits(2).says("--dir");
}

#[test]
fn help_version_and_completions_need_no_project() {
    let nowhere = Sandbox::new();
    nowhere.say("--help").exits(0).says("--budget").says("measure");
    nowhere.say("--version").exits(0).says(env!("CARGO_PKG_VERSION"));
    nowhere.say("completions zsh").exits(0).says("greedy-e");
}
