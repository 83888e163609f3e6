//! Each test framework under each Surefire that supports it, on the Maven and JDK found on PATH.

mod support;

use support::java::Framework::{JUnit3, JUnit4, Jupiter, TestNg};
use support::java::{MavenProject, POM, Pom, dependency};

/// Orders and measures; then defers a costly class and shows failures; then runs only what is affected, and
/// reruns a flake.
fn check(pom: Pom<'_>) {
    let project = MavenProject::new(pom);
    project.tests(&["ATest", "CTest", "DTest"], "").test("BTest", "Thread.sleep(3500);");
    let run = project.run("run --order cheapest").passes().never_says("warning");
    assert_eq!(run.with("passed"), project.ran());
    let is_ordered = !(matches!(pom.framework, TestNg(_)) && pom.surefire.starts_with("3.6"));
    assert_eq!(run.stderr.contains("keeps its own order"), !is_ordered);
    assert_eq!(
        if is_ordered { run.with("passed") } else { run.sorted("passed") },
        ["ATest", "BTest", "CTest", "DTest"]
    );
    assert!(run.joules("BTest") > run.joules("CTest"));

    project
        .test("DTest", r#"System.out.println("the cart held 3"); Probe.check(false);"#)
        .test("CTest", "Probe.check(false);");
    project.take_reports();
    let run = project
        .run("run --order cheapest --budget 60%")
        .ends(1, "failed")
        .says("check failed")
        .says("the cart held 3");
    assert_eq!(
        (run.sorted("failed"), run.with("passed"), run.with("deferred")),
        (vec!["CTest", "DTest"], vec!["ATest"], vec!["BTest"])
    );
    assert_eq!((project.ran().len(), project.take_reports().len()), (3, 3));

    // CTest is back as it was when it passed.
    project.test("CTest", "").flaky("DTest", 1).edit("src/test/java/t/BTest.java", "3500", "1");
    let run = project
        .run("run --select affected")
        .passes()
        .selects(&["BTest", "DTest"])
        .because("BTest", "BTest.testIt()");
    assert_eq!(run.with("flaky"), ["DTest"]);
    assert!(project.read("target/surefire-reports/TEST-t.DTest.xml").contains("<flaky"));
    let reports = project.take_reports();
    assert!(reports.len() == 2 && !reports.iter().any(|case| case.ends_with("failure")), "{reports:?}");
}

macro_rules! matrix {
    ($($name:ident: $surefire:literal, $framework:expr $(, $field:ident = $value:expr)?;)*) => {$(
        #[test]
        fn $name() {
            check(Pom { surefire: $surefire, framework: $framework, $($field: $value,)? ..POM });
        }
    )*};
}

const JUNIT47: &str = "<excludedGroups>java.io.Serializable</excludedGroups>";

// `.ci/run` takes those named `core_` through every Maven and JDK, and the rest through one.
matrix! {
    core_surefire_2_12_junit_4: "2.12.4", JUnit4("4.11");
    core_surefire_3_6_junit_6: "3.6.1", Jupiter("6.0.1");
    surefire_2_12_junit_3: "2.12.4", JUnit3;
    surefire_2_12_testng: "2.12.4", TestNg("6.14.3");
    surefire_2_12_fork_always: "2.12.4", JUnit4("4.11"), configuration = "<forkMode>always</forkMode>";
    surefire_2_22_junit_4: "2.22.2", JUnit4("4.13.2");
    surefire_2_22_junit_47: "2.22.2", JUnit4("4.13.2"), configuration = JUNIT47;
    surefire_2_22_junit_5: "2.22.2", Jupiter("5.9.3");
    surefire_3_0_junit_5: "3.0.0-M5", Jupiter("5.9.3");
    surefire_3_2_junit_5: "3.2.5", Jupiter("5.10.5");
    surefire_3_5_junit_3: "3.5.6", JUnit3;
    surefire_3_5_junit_4: "3.5.6", JUnit4("4.13.2");
    surefire_3_5_vintage: "3.5.6", JUnit4("4.13.2"), dependencies = &dependency("org.junit.vintage:junit-vintage-engine:5.14.1");
    surefire_3_5_testng: "3.5.6", TestNg("7.11.0");
    surefire_3_6_junit_4: "3.6.1", JUnit4("4.13.2");
    surefire_3_6_testng: "3.6.1", TestNg("7.11.0");
}
