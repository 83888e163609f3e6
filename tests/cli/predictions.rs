//! What is predicted of a unit before it runs: its cost, and whether it will fail.

use crate::command::scripts;
use crate::support::java::{CART, POM, shop};

#[test]
fn a_new_unit_is_priced_by_its_like_and_the_budget_respects_the_interval() {
    let (slow, quick) = ("sleep 0.5 # import archive database", ": # add small numbers");
    let project = scripts(&[("slow1", slow), ("slow2", slow), ("quick1", quick), ("quick2", quick)]);
    assert_eq!(project.run("plan").unit("slow1")["predicted"], false);
    project.run("measure --runs 1").passes();
    project.write("slow3", project.read("slow1")).write("quick3", project.read("quick1"));
    project.write("units", project.read("units") + "slow3\nquick3\n");

    let plan = project.run("plan").passes().says("slow3 is predicted from its source");
    let (new, joules) = (plan.unit("slow3"), plan.joules("slow3"));
    assert!(new["predicted"] == true && new["samples"] == 0 && new["profile_joules"].is_null());
    assert!(joules > 2.0 * plan.joules("quick3") && plan.unit("slow1")["predicted"] == false);
    let [low, high] = [0, 1].map(|end| new["interval_joules"][end].as_f64().unwrap());
    assert!(low < joules / 2.0 && 2.0 * joules < high);

    // The median fits and the top does not, so it waits, but only once.
    let budget = format!("run --budget {}J", plan.energy("overhead") + f64::midpoint(joules, high));
    project.run(&budget).passes().because("slow3", "has no profile: predicted to take");
    let run = project.run(&budget).passes();
    assert!(run.unit("slow3")["outcome"] == "passed" && run.unit("slow3")["predicted"] == false);
}

#[test]
fn auto_starts_with_what_is_likely_to_fail() {
    let project = shop(POM);
    project.tests(&["ATest", "BTest", "CTest"], "").run("run").passes();
    project.edit(CART, "10", "0");
    assert_eq!(project.run("plan --select all").with("planned")[0], "TotalTest");
    project.ran();
    project.run("run --select all --bail").ends(1, "failed");
    assert_eq!(project.ran(), ["TotalTest"]);

    project.edit(CART, "return 0", "return 10");
    project.test("NewTest", "");
    assert_eq!(project.run("plan --select all").with("planned")[..2], ["NewTest", "TotalTest"]);
}
