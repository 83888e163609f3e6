//! `batch`.

use crate::command::scripts;
use crate::support::java::{CART, POM, shop};
use crate::support::{Run, Sandbox};

/// A base and sixteen commits, named by their numbers. `edit` has its say before each.
fn history(edit: impl Fn(&Sandbox, u32)) -> Sandbox {
    let project = scripts(&[("a", "test ! -e breaks-a"), ("b", "test ! -e breaks-b"), ("c", "")]);
    for number in 0..=16 {
        edit(&project, number);
        project.commit(&number.to_string());
    }
    project
}

fn breaking(unit: &'static str, at: u32) -> impl Fn(&Sandbox, u32) {
    move |project, number| {
        if number == at {
            project.write(&format!("breaks-{unit}"), "");
        }
    }
}

/// Each as its cause, its commits' subjects and its units.
fn culprits(run: &Run) -> Vec<String> {
    let each = |it: &serde_json::Value| {
        let commits: Vec<_> = it["commits"]
            .as_array()
            .unwrap()
            .iter()
            .map(|commit| commit["subject"].as_str().unwrap())
            .collect();
        format!("{} {} {}", it["cause"], commits.join(","), it["units"]).replace('"', "")
    };
    run.json["culprits"].as_array().unwrap().iter().map(each).collect()
}

#[test]
fn a_good_range_is_tested_once_and_the_users_checkout_is_left_alone() {
    let project = history(|_, _| {});
    project.write("breaks-a", "").script(".git/hooks/post-checkout", "echo hook >> \"$RAN\"");
    assert_eq!(project.run("batch HEAD~16..").ends(0, "passed").json["builds"], 1);
    assert_eq!(project.ran().len(), 3);
    assert_eq!(
        [project.git("status --short"), project.git("branch --show-current")],
        ["?? breaks-a", "main"]
    );
    assert_eq!(project.git("worktree list").lines().count(), 1);
}

#[test]
fn the_bad_commit_is_found_with_only_the_failing_unit() {
    let project = history(breaking("b", 11));
    let run = project.run("batch main~16..main").ends(1, "failed").says("This commit broke b:");
    assert_eq!(culprits(&run), ["commit 11 [b]"]);
    assert_eq!(project.ran()[3..], ["b"; 4]);
}

#[test]
fn two_culprits_an_older_failure_and_a_flake_are_told_apart() {
    let project = history(|project, number| {
        breaking("a", 3)(project, number);
        breaking("b", 14)(project, number);
        project.write("c", "test -e \"$RAN.c\" || { touch \"$RAN.c\"; exit 1; }");
    });
    let run = project.run("batch main~16..main --rerun-policy none").exits(1);
    assert_eq!(culprits(&run), ["commit 3 [a]", "commit 14 [b]", "not-repeated  [c]"]);
    assert_eq!(culprits(&project.run("batch main~12..main~4").exits(1)), ["earlier  [a]"]);
}

#[test]
fn a_commit_that_does_not_build_is_found_or_stepped_over() {
    let project = history(|project, number| {
        breaking("a", 8)(project, number);
        match number {
            8 | 15 => drop(project.git("mv units gone")),
            9 => drop(project.git("mv gone units")),
            _ => {}
        }
    });
    assert_eq!(culprits(&project.run("batch main~7..main").ends(1, "build-failed")), ["commit 15 []"]);
    assert_eq!(
        culprits(&project.run("batch main~16..main~2").exits(1).says("One of these")),
        ["commit 8,9 [a]"]
    );
}

#[test]
fn a_range_that_is_none_is_refused() {
    let project = history(|_, _| {});
    for (range, cause) in [
        ("", "name the commits"),
        ("main", "no range"),
        ("main..main~1", "older end"),
        ("x..", "no commit `x`"),
    ] {
        project.say(&format!("batch {range}")).exits(2).says(cause);
    }
    scripts(&[]).say("batch a..b").exits(2).says("not a git repository");
}

#[test]
fn a_maven_project_is_bisected_and_no_resident_stays() {
    let project = shop(POM);
    project.write(".gitignore", "target").commit("base");
    for (from, to) in [
        ("return 10", "return 11"),
        ("return 2", "return 0"),
        ("return 11", "return 12"),
        ("return 12", "return 13"),
    ] {
        project.edit(CART, from, to);
        project.commit(to);
    }
    assert_eq!(culprits(&project.run("batch main~4..main").exits(1)), ["commit return 0 [app/t.CountTest]"]);
    assert!(project.resident().is_none() && !project.root().join("target").exists());
}
