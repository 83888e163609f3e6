//! Maven's verdict is greentest's, in any order.

use crate::support::java::{MavenProject, POM, Pom, dependency};

const SETS: &str = r#"System.setProperty("shared", "set");"#;
const NEEDS: &str = r#"Probe.check(System.getProperty("shared") != null);"#;
const MINDS: &str = r#"Probe.check(System.getProperty("shared") == null);"#;

#[test]
fn in_the_original_order_tests_reports_and_exit_code_are_mavens() {
    let project = MavenProject::new(POM);
    project
        .test(
            "PassingTest",
            r#"Probe.check(System.getProperties().keySet().toString().indexOf("greentest") < 0);"#,
        )
        .test("FailingTest", r#"System.out.println("the cart held 3"); Probe.check(false);"#)
        .class("DisabledTest", "@Disabled class DisabledTest { @Test void never() {} }")
        .class("OuterTest", "class OuterTest { @Nested class Inner { @RepeatedTest(3) void deep() {} } }")
        .class(
            "TearDownTest",
            "class TearDownTest { @Test void fine() {} @AfterAll static void end() { Probe.check(false); } }",
        )
        .class("AbstractTest", "abstract class AbstractTest { @Test void inherited() {} }")
        .class("TestHelper", "@Deprecated class TestHelper {}");
    project.plain("mvn", "-B test").exits(1);
    let (order, reports) = (project.ran(), project.take_reports());

    let run = project.run("run --select all --order original --rerun-policy none").ends(1, "failed");
    assert_eq!((project.ran(), project.take_reports()), (order, reports));
    assert_eq!(run.with("failed"), ["TearDownTest", "FailingTest"]);
    assert_eq!(run.with("passed"), ["PassingTest", "OuterTest"]);
    assert_eq!(run.with("skipped"), ["DisabledTest"]);
    assert_eq!(run.unit("app/t.OuterTest")["cases"]["passed"], 3);
    assert!((run.energy("tests") + run.energy("overhead") - run.energy("total")).abs() < 1e-6);
    assert_eq!(run.units().len(), 5);
    run.says("AssertionError: check failed").says("the cart held 3").never_says("own order");
}

#[test]
fn a_compile_error_fails_the_build_and_is_shown() {
    let project = MavenProject::new(POM);
    project.test("BrokenTest", "noSuchMethod();");
    project.run("run").ends(1, "build-failed").says("cannot find symbol").never_says("full stack trace");
}

#[test]
fn our_order_does_not_break_a_green_project() {
    let project = MavenProject::new(POM);
    project.test("ATest", "").test("BTest", NEEDS).test("CTest", SETS);
    let run = project.run("run --order cheapest").passes().says("app/t.BTest ends differently");
    assert_eq!(project.ran(), ["ATest", "BTest", "CTest", "CTest", "BTest", "ATest"]);
    assert_eq!(
        (&run.unit("BTest")["order_dependent"], &run.unit("BTest")["attempts"]),
        (&true.into(), &2.into())
    );
    assert!(project.take_reports().iter().all(|case| !case.ends_with("failure")));

    project.run("run --order random --seed 3").passes().never_says("own order");
    assert_eq!(project.ran(), ["CTest", "BTest", "ATest"]);
}

#[test]
fn our_order_does_not_hide_a_failure() {
    let project = MavenProject::new(POM);
    project.test("ATest", MINDS).test("BTest", &format!("{SETS} Thread.sleep(1500);"));
    project.run("run").ends(1, "failed");
    project.ran();
    let run = project.run("run --order cheapest").ends(1, "failed");
    assert_eq!(project.ran(), ["ATest", "BTest", "BTest", "ATest"]);
    assert_eq!(run.with("failed"), ["ATest"]);
}

#[test]
fn a_failure_that_an_edit_explains_stands_and_comes_with_the_command_to_check_it() {
    let project = MavenProject::new(POM);
    project.test("ATest", "").test("BTest", "Thread.sleep(1500);").run("run").passes();
    project.test("ATest", "Probe.check(false);").ran();
    let run = project.run("run --order cheapest --bail -Dcolour='deep red'").ends(1, "failed");
    assert_eq!((project.ran(), run.with("not-run")), (vec!["ATest".to_owned()], vec!["BTest"]));
    run.says(
        "greentest run --select all --order original --budget none --rerun-policy none '-Dcolour=deep red'",
    );
}

#[test]
fn an_edit_does_not_explain_a_failure_that_comes_from_state_left_in_our_order() {
    let mut project = MavenProject::new(POM);
    project.selecting();
    project.write(
        "src/main/java/t/Registry.java",
        "package t; class Registry { static java.util.List<String> names = new java.util.ArrayList<>(); static int limit() { return 1; } }",
    );
    // Maven runs `BTest` first. Its sleep puts it last in the order by cost.
    project.test("ATest", r#"Registry.limit(); Registry.names.add("a");"#);
    project.test("BTest", "Registry.limit(); Thread.sleep(1500); Probe.check(Registry.names.isEmpty());");
    project.run("run --order original").passes();
    project.ran();

    project.edit("src/main/java/t/Registry.java", "return 1;", "return 2;");
    project.run("run --order cheapest --rerun-policy none").passes().says("app/t.BTest ends differently");
    // Our order, the failed class alone, and then Maven's order.
    assert_eq!(project.ran(), ["ATest", "BTest", "BTest", "BTest", "ATest"]);
}

#[test]
fn a_class_that_ends_the_jvm_fails_and_later_ones_have_not_run() {
    let project = MavenProject::new(POM);
    project.test("ATest", "").test("BTest", "System.exit(0);").test("CTest", "");
    let run = project.run("run").ends(1, "failed").says("The test JVM ended");
    assert_eq!(
        [run.with("passed"), run.with("failed"), run.with("not-run")],
        [["CTest"], ["BTest"], ["ATest"]]
    );
}

#[test]
fn surefires_own_reruns_and_ignored_failures_are_reported_as_they_are() {
    let configuration =
        "<rerunFailingTestsCount>1</rerunFailingTestsCount><testFailureIgnore>true</testFailureIgnore>";
    let project = MavenProject::new(Pom { configuration, ..POM });
    project
        .test("FlakyTest", r#"Probe.check(System.setProperty("again", "yes") != null);"#)
        .test("BrokenTest", "Probe.check(false);");
    let run = project.run("run").ends(0, "failed").says("the tool reports success");
    assert_eq!([run.with("flaky"), run.with("failed")], [["FlakyTest"], ["BrokenTest"]]);
    assert_eq!(run.unit("FlakyTest")["samples"], 1);
}

#[test]
fn tests_asked_for_by_name_run_whatever_the_budget_and_none_is_an_error() {
    let project = MavenProject::new(POM);
    project.tests(&["CartTest", "CartridgeTest", "TaxTest"], "");
    let run = project.run("run --budget 1mJ -Dtest=Cart*").passes().says("named or debugged");
    assert_eq!(run.sorted("passed"), ["CartTest", "CartridgeTest"]);
    project.run("run -Dtest=Nothing").ends(1, "build-failed").says("No tests matching");
    assert!(project.run("run -DskipTests").passes().units().is_empty());
}

#[test]
fn a_suite_and_a_test_that_runs_tests_are_each_one_unit() {
    let dependencies = [
        dependency("org.junit.platform:junit-platform-suite:1.14.1"),
        dependency("org.junit.platform:junit-platform-testkit:1.14.1"),
    ];
    let project = MavenProject::new(Pom { dependencies: &dependencies.concat(), ..POM });
    let launch = r#"org.junit.platform.testkit.engine.EngineTestKit.engine("junit-jupiter")
        .selectors(org.junit.platform.engine.discovery.DiscoverySelectors.selectClass(MemberTest.class))
        .execute().testEvents().assertStatistics(counts -> counts.succeeded(1));"#;
    let suite = "@org.junit.platform.suite.api.Suite @org.junit.platform.suite.api.SelectClasses(MemberTest.class) class AllTest {}";
    project.test("MemberTest", "").test("LauncherTest", launch).class("AllTest", suite);
    let run =
        project.run("run --order cheapest --budget 1kWh").passes().says("did not run in the planned order");
    assert_eq!(run.sorted("passed"), ["AllTest", "LauncherTest", "MemberTest"]);
    assert!(run.units().iter().all(|unit| unit["cases"]["passed"] == 1 && unit["joules"].is_f64()));
}

#[test]
fn a_goal_that_may_ship_runs_every_test_in_mavens_order_and_refuses_a_budget() {
    let plugins = "<plugin><artifactId>maven-failsafe-plugin</artifactId><version>3.5.6</version>
        <executions><execution><goals><goal>integration-test</goal><goal>verify</goal></goals></execution></executions></plugin>";
    let project = MavenProject::new(Pom { plugins, ..POM });
    project.tests(&["ATest", "BTest"], "").test("CheckoutIT", "Probe.check(false);");
    project.say("--budget 1Wh verify").exits(2).says("budget is refused");
    project.say("plan deploy").exits(2);
    let run = project
        .run("run --order cheapest verify")
        .ends(1, "failed")
        .says("BUILD FAILURE")
        .never_says("Tests are skipped");
    assert_eq!(project.ran(), ["BTest", "ATest", "CheckoutIT"]);
    assert!(run.joules("app/t.CheckoutIT@integration-test") > 0.0);
}
