//! `--shard`.

use crate::command::scripts;
use crate::support::Sandbox;
use crate::support::java::{MavenProject, POM};

const NAMES: [&str; 9] = ["a", "b", "c", "d", "e", "f", "g", "h", "i"];

fn nine() -> Sandbox {
    scripts(&NAMES.map(|name| (name, if name == "e" { "sleep 1" } else { "" })))
}

/// What each of three shards runs, each on a machine of its own but the first.
fn shards(project: &Sandbox, options: &str) -> Vec<Vec<String>> {
    let run = |index| {
        let clone = Sandbox::clone_of(project);
        let machine = if index == 1 { project } else { &clone };
        machine.ran();
        machine
            .run(&format!("run --shard {index}/3 --require-complete {options}"))
            .passes()
            .says(&format!("shard {index} of 3"));
        machine.ran()
    };
    let shards: Vec<Vec<String>> = (1..=3).map(run).collect();
    let mut all = shards.concat();
    all.sort();
    assert_eq!(all, project.read("units").lines().collect::<Vec<_>>());
    shards
}

#[test]
fn every_unit_runs_in_exactly_one_shard_whatever_each_store_holds() {
    let project = nine();
    let fresh = shards(&project, "--order original");
    project.run("measure --runs 1").passes();
    assert_eq!(shards(&project, "--order original"), fresh);
}

#[test]
fn a_shared_plan_balances_the_shards_and_a_unit_that_it_lacks_still_runs() {
    let project = nine();
    project.run("run").passes();
    project.write("plan.json", format!("\u{feff}{}", project.run("plan").stdout));
    assert!(shards(&project, "--shard-plan plan.json").contains(&vec!["e".to_owned()]));
    project.write("units", project.read("units") + "j\n").write("j", "echo j >> \"$RAN\"");
    shards(&project, "--shard-plan plan.json");

    project.write("plan.json", "greentest: energy modelled").ran();
    project.say("--shard 1/3 --shard-plan plan.json").exits(2).says("cannot use plan.json");
    assert!(project.ran().is_empty());
}

#[test]
fn auto_reads_the_ci_system_and_a_shard_with_no_unit_passes() {
    let mut project = scripts(&[("a", "exit 1")]);
    project.set("CIRCLECI", "true");
    project.set("CIRCLE_NODE_TOTAL", "2");
    let mut codes = ["0", "1"].map(|index| {
        project.set("CIRCLE_NODE_INDEX", index);
        project.run("run --shard auto").code.unwrap()
    });
    codes.sort_unstable();
    assert_eq!((codes, project.ran()), ([0, 1], vec!["a".to_owned()]));
    project.say("--shard 0/2").exits(2).says("counts from 1");
}

#[test]
fn maven_and_cargo_are_sharded_too() {
    let maven = MavenProject::new(POM);
    maven.tests(&["ATest", "BTest", "CTest", "DTest"], "");
    let cargo = Sandbox::fixture("workspace");
    for (project, words) in [(&*maven, ""), (&cargo, "--workspace")] {
        let runs = [1, 2].map(|index| project.run(&format!("run --shard {index}/2 {words}")).passes());
        let mut both = [runs[0].selected(), runs[1].selected()].concat();
        both.sort_unstable();
        assert_eq!(both, project.run(&format!("plan {words}")).selected());
    }
    assert_eq!(maven.ran().len(), 4);
    maven.say("install --shard 1/2").exits(2).says("--shard none");
}
