//! Any other test command; and with it, what does not depend on the tool.

use std::fs;
use std::process::Stdio;

use nix::sys::signal::Signal;

use crate::support::{Run, Sandbox, wait_until};

/// A project whose units are shell scripts with these bodies.
pub fn scripts(units: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("greentest.toml", "[command]\nlist = ['cat', 'units']\nrun = ['sh', './{}']\n");
    sandbox.write("units", units.iter().flat_map(|(name, _)| [name, "\n"]).collect::<String>());
    for (name, body) in units {
        sandbox.write(name, format!("echo \"${{0#./}}\" >> \"$RAN\"\n{body}\n"));
    }
    sandbox
}

#[test]
fn units_are_measured_ordered_and_budgeted() {
    let project = scripts(&[("slow", "sleep 1.5"), ("quick", ""), ("middling", "sleep 0.4")]);
    let measured = project.run("measure --runs 2").passes();
    project.ran();
    let budget = measured.energy("overhead") + measured.energy("tests") * 0.6;
    let run = project.run(&format!("run --order cheapest --budget '{} mWh'", budget / 3.6)).passes();
    assert_eq!(
        (project.ran(), run.with("deferred")),
        (vec!["quick".to_owned(), "middling".to_owned()], vec!["slow"])
    );
    assert!(run.unit("slow")["deferral"]["needs"]["joules"].as_f64().unwrap() > budget);
    project.say("plan --budget 1.2s").exits(0).says("cut-off").says("it needs a budget of");
}

#[test]
fn a_failure_is_exit_1_with_its_output_and_the_rest_still_runs() {
    let project = scripts(&[("bad", "echo the cart held 3 >&2; exit 9"), ("good", "echo chatter")]);
    let run = project
        .run("run")
        .ends(1, "failed")
        .says("the cart held 3")
        .says("exit status: 9")
        .never_says("chatter");
    assert_eq!([run.with("failed"), run.with("passed")], [["bad"], ["good"]]);
    assert_eq!(project.run("run --order original --bail").ends(1, "failed").with("not-run"), ["good"]);
}

#[test]
fn a_name_stays_one_argument_and_stays_text() {
    let project = Sandbox::new();
    project.write("greentest.toml", "[command]\nlist = ['cat', 'units']\nrun = ['./note', '--only={}']\n");
    project.script("note", "for word; do printf '%s\\n' \"$word\" >> \"$RAN\"; done").write("sub/file", "");
    project.write("units", "\u{feff}a b; touch $HOME 'c'\r\n\r\n  red\x1b[31m \r\na b; touch $HOME 'c'");
    project.say("--dir sub --color always -- -v").exits(0).says(r"red\u{1b}[31m");
    assert_eq!(project.ran(), ["--only=a b; touch $HOME 'c'", "-v", "--only=red\x1b[31m", "-v"]);
}

#[test]
fn a_list_that_fails_or_is_empty_is_no_pass() {
    let project = scripts(&[]);
    project.say("").exits(2).says("printed no unit");
    fs::remove_file(project.root().join("units")).unwrap();
    project.run("run").ends(1, "build-failed").says("No such file");
    project.edit("greentest.toml", "'cat'", "'no-such-program'");
    project.say("").exits(2).says("cannot start `no-such-program`");
}

#[test]
fn ordinary_runs_add_samples_and_an_edit_makes_the_old_ones_fade() {
    let project = scripts(&[("unit", "")]);
    let samples = || project.run("run").passes().unit("unit")["samples"].clone();
    assert_eq!([samples(), samples()], [1, 2]);
    project.write("unit", "true");
    assert_eq!(samples(), 1);
    assert_eq!(project.run("forget").exits(0).json["deleted"], true);
    assert_eq!(project.run("plan").passes().unit("unit")["samples"], 0);
}

#[test]
fn a_sample_is_kept_as_soon_as_its_unit_ends_even_if_greentest_is_killed() {
    let project = scripts(&[("finished", ""), ("cut", "while kill -0 $PPID; do sleep 0.1; done")]);
    assert_eq!(project.interrupt("run --no-trace", 2, Signal::SIGKILL).code, None);
    let plan = project.run("plan").passes();
    assert_eq!([&plan.unit("finished")["samples"], &plan.unit("cut")["samples"]], [1, 0]);
}

#[test]
fn a_sample_that_ctrl_z_fell_in_is_void() {
    let project =
        scripts(&[("before", ""), ("suspended", "kill -STOP $PPID; sleep 0.1; kill -CONT $PPID; sleep 0.1")]);
    let run = project.run("run --no-trace").passes();
    assert!(run.unit("suspended")["joules"].is_null());
    assert_eq!([&run.unit("before")["samples"], &run.unit("suspended")["samples"]], [1, 0]);
}

#[test]
fn two_runs_in_one_checkout_take_turns() {
    let project = scripts(&[("unit", "until [ -e ../go ]; do sleep 0.05; done")]);
    let start = |log: &str| {
        project
            .greentest("--json")
            .stdout(Stdio::piped())
            .stderr(fs::File::create(project.beside(log)).unwrap())
            .spawn()
            .unwrap()
    };
    let first = start("first");
    wait_until(|| !project.read("../ran").is_empty());
    let second = start("second");
    wait_until(|| project.read("../second").contains("waiting for it"));
    project.write("../go", "");
    let samples = [first, second]
        .map(|child| Run::from(child.wait_with_output().unwrap()).passes().unit("unit")["samples"].clone());
    assert_eq!(samples, [1, 2]);
}

#[test]
fn git_worktrees_share_their_profiles() {
    let project = scripts(&[("unit", "")]);
    for line in [
        "init",
        "add .",
        "-c user.name=t -c user.email=t@example.org -c commit.gpgsign=false commit -m t",
        "worktree add ../other",
    ] {
        project.plain("git", line).exits(0);
    }
    project.run("run").passes();
    assert_eq!(project.run("plan --dir ../other").passes().unit("unit")["samples"], 1);
}
