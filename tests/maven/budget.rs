//! Measuring, planning and budgets on Maven.

use nix::sys::signal::Signal;

use crate::support::java::{MavenProject, POM, Pom};
use crate::support::{files_in, is_running};

#[test]
fn the_demo_is_measured_planned_and_run_within_a_budget_and_its_tree_left_alone() {
    let project = MavenProject::fixture("demo");
    let sources = files_in(&project.root());
    let unknown = project.run("plan").passes();
    assert!(
        unknown.json["joules"]["total"].is_null()
            && unknown.units().iter().all(|unit| unit["joules"].is_null())
    );

    let measured = project.run("measure --runs 3").passes().says("round 3 of 3").says("95% interval");
    assert_eq!(measured.with("passed").len(), 5);
    assert!(measured.units().iter().all(|unit| unit["samples"] == 3 && unit["interval_joules"].is_array()));
    project.take_reports();

    let plan = project.run("plan").passes();
    assert!(project.take_reports().is_empty());
    assert_eq!(project.run("run").passes().with("passed"), plan.with("planned"));

    let run = project.run("run --order cheapest --budget 35%").passes().says("Deferred").says("modelled");
    assert!(run.with("passed").contains(&"TaxTest") && run.with("deferred").contains(&"PasswordsTest"));
    assert!(run.unit("PasswordsTest")["joules"].is_null());
    let left_behind: Vec<String> =
        files_in(&project.root()).into_iter().filter(|file| !file.starts_with("target/")).collect();
    assert_eq!(left_behind, sources);
}

#[test]
fn with_no_profile_a_budget_runs_measures_and_stops_and_the_deferred_come_first_next_time() {
    let project = MavenProject::new(POM);
    project
        .tests(&["ATest", "BTest", "CTest", "DTest"], "Thread.sleep(400);")
        .class("TestData", "class TestData {}");
    let first = project.run("run --budget 45% --require-complete").ends(3, "incomplete");
    assert_eq!([first.with("passed"), first.with("deferred")], [["DTest", "CTest"], ["BTest", "ATest"]]);
    assert_eq!(project.take_reports().len(), 2);
    let second = project.run("run").passes();
    assert!(second.with("passed")[..2].iter().all(|unit| first.with("deferred").contains(unit)));
}

#[test]
fn a_budget_spans_modules_and_one_with_nothing_chosen_does_not_fail() {
    let project = MavenProject::new(Pom { modules: &["early", "empty", "late"], ..POM });
    project.test("early/CostlyTest", "Thread.sleep(3000);").tests(&["late/ATest", "late/BTest"], "");
    project.run("run -T2").passes();
    let run = project.run("run --budget 60% --order cheapest -DfailIfNoTests -pl early,late").passes();
    assert_eq!((run.sorted("passed"), run.with("deferred")), (vec!["ATest", "BTest"], vec!["CostlyTest"]));

    project.ran();
    let run =
        project.run("run --budget 1mJ").ends(3, "incomplete").says("can never fit: it needs a budget of");
    assert_eq!((run.with("deferred").len(), project.ran().len()), (3, 0));
    project.run("run --budget 1%").ends(3, "incomplete").says("each unit costs more than that share");
    assert_eq!(project.run("plan --dir late").passes().unit("late/t.ATest")["samples"], 2);
}

#[test]
fn a_measurement_varies_who_goes_first_and_resumes_after_ctrl_c() {
    let project = MavenProject::new(POM);
    let pid = r#"java.lang.management.ManagementFactory.getRuntimeMXBean().getName().split("@")[0]"#;
    let hang = format!(
        r#"if (java.nio.file.Files.readAllLines(java.nio.file.Paths.get(System.getenv("RAN"))).size() == 4) {{ Probe.ran({pid}); Thread.sleep(600000); }}"#
    );
    project.tests(&["ATest", "BTest"], &hang);
    let cut = project.interrupt("measure --runs 3", 5, Signal::SIGINT).ends(130, "incomplete");
    let ran = project.ran();
    assert_eq!(ran[..4], ["BTest", "ATest", "ATest", "BTest"]);
    assert!(!is_running(&ran[4]));
    assert_eq!([&cut.unit("ATest")["samples"], &cut.unit("BTest")["samples"]], [2, 1]);

    let resumed = project.run("measure --runs 3").passes().says("resuming").says("2 more rounds: about");
    assert_eq!(project.ran().len(), 3);
    assert!(resumed.units().iter().all(|unit| unit["samples"] == 3));
}

#[test]
fn isolate_invokes_maven_for_each_class_and_keeps_its_profiles_apart() {
    let project = MavenProject::new(Pom { modules: &["core"], ..POM });
    project.tests(
        &["core/ATest", "core/BTest", "core/OtherTest"],
        r#"Probe.check(System.setProperty("alone", "no") == null);"#,
    );
    let isolated = project.run("measure --isolate --runs 1 -Dtest=?Test").passes();
    assert_eq!(project.ran(), ["BTest", "ATest"]);
    assert!(isolated.units().iter().all(|unit| unit["samples"] == 1));
    assert_eq!(project.run("plan").passes().unit("ATest")["samples"], 0);
}

#[test]
fn a_spring_context_is_paid_for_once_and_its_users_stay_together() {
    let project = MavenProject::fixture("spring");
    project.plain("mvn", "-B test -DargLine=-XX:TieredStopAtLevel=1").exits(0);
    let reports = project.take_reports();
    let measured = project.run("measure --runs 2 -DargLine=-XX:TieredStopAtLevel=1").passes();
    assert_eq!(project.take_reports(), reports);
    // Three contexts sleep 1.5 s each, and the model charges an idle machine more than 0.5 W.
    let own: f64 = measured.units().iter().map(|unit| unit["joules"].as_f64().unwrap()).sum();
    assert!(measured.energy("tests") - own > 3.0 * 1.5 * 0.5);

    let plan = project.run("plan --order random").passes();
    let order = plan.with("planned");
    for users in
        [&["EmptyShelfTest", "FullShelfTest", "OverfullShelfTest"][..], &["BigShelfTest", "HugeLoadTest"]]
    {
        assert!(
            order.windows(users.len()).any(|neighbours| neighbours.iter().all(|unit| users.contains(unit))),
            "{order:?}"
        );
    }

    let run = project.run("run --budget 25% -DargLine=-XX:TieredStopAtLevel=1").passes();
    assert!(run.with("passed").contains(&"LabelTest") && run.with("deferred").contains(&"BulkOrderTest"));
    assert_eq!(project.take_reports().len(), run.with("passed").len());

    let user = |name: &str, body: &str| {
        let context = "@org.springframework.beans.factory.annotation.Autowired org.springframework.context.ConfigurableApplicationContext context";
        let class = format!(
            "@org.springframework.boot.test.context.SpringBootTest class {name} {{ @org.junit.jupiter.api.Test void it({context}) {{ {body} }} }}"
        );
        project.write(&format!("stock/src/test/java/stock/{name}.java"), format!("package stock; {class}"));
    };
    user("AskingTest", r#"context.getBean("left behind");"#);
    user("WritingTest", r#"context.getBeanFactory().registerSingleton("left behind", "x");"#);
    let line = "run --order cheapest -pl stock -Dsurefire.runOrder=reversealphabetical -DargLine=-XX:TieredStopAtLevel=1";
    project.run(line).passes().says("stock/stock.AskingTest ends differently");
}
