//! The members of a suite class as units, and attempts to make that give a wrong verdict.

use crate::support::java::Framework::{JUnit3, JUnit4};
use crate::support::java::{CART, MavenProject, POM, Pom, dependency, shop};

const ONLY_THE_SUITE: &str = "<includes><include>**/AllTests.java</include></includes>";
const ALL_TESTS: &str = "src/test/java/t/AllTests.java";
const RATE: &str = "src/main/java/t/Rate.java";

/// `AllTests` has `TotalTest`, `CountTest` and `RateTest` as members. Its set-up gives `RateTest` a property.
fn suite_project(pom: Pom<'_>) -> MavenProject {
    let project = shop(Pom { configuration: &format!("{ONLY_THE_SUITE}{}", pom.configuration), ..pom });
    project.write(RATE, r#"package t; class Rate { static String text() { return "7"; } }"#);
    project.test("RateTest", r#"Probe.check("7".equals(System.getProperty("rate")));"#);
    let set_up = r#"System.setProperty("rate", Rate.text());"#;
    if pom.framework == JUnit3 {
        let inner = "TestSuite all = new TestSuite(); all.addTestSuite(CountTest.class); all.addTestSuite(RateTest.class);";
        project.class(
            "Inner",
            &format!("public class Inner {{ public static Test suite() {{ {inner} return all; }} }}"),
        );
        let outer = format!(
            "public class AllTests extends TestCase {{ public static Test suite() {{
               TestSuite all = new TestSuite(); all.addTestSuite(TotalTest.class); all.addTest(Inner.suite());
               return new junit.extensions.TestSetup(all) {{ protected void setUp() {{ {set_up} }} }}; }} }}"
        );
        project.class("AllTests", &outer);
    } else {
        let suite =
            "@org.junit.runner.RunWith(org.junit.runners.Suite.class) @org.junit.runners.Suite.SuiteClasses";
        project.class(
            "Inner",
            &format!("{suite}({{CountTest.class, RateTest.class}}) public class Inner {{ }}"),
        );
        let outer =
            format!("public class AllTests {{ @BeforeClass public static void setUp() {{ {set_up} }} }}");
        project.class("AllTests", &format!("{suite}({{TotalTest.class, Inner.class}}) {outer}"));
    }
    project
}

#[test]
fn members_are_measured_and_selected_one_by_one_inside_their_suites_set_up() {
    let vintage = dependency("org.junit.vintage:junit-vintage-engine:5.14.1");
    let junit47 = "<excludedGroups>java.io.Serializable</excludedGroups>";
    for pom in [
        Pom { framework: JUnit3, ..POM },
        Pom { framework: JUnit4("4.13.2"), surefire: "2.22.2", configuration: junit47, ..POM },
        Pom { framework: JUnit4("4.13.2"), dependencies: &vintage, ..POM },
    ] {
        let project = suite_project(pom);
        let run = project.run("run").passes().never_says("warning");
        assert_eq!(run.with("passed"), project.ran());
        assert_eq!(run.with("passed"), ["TotalTest", "CountTest", "RateTest"]);
        assert!(run.joules("CountTest") > 0.0);

        project.edit(CART, "return 2", "return 3");
        project.run("run").passes().selects(&["CountTest"]);
        assert_eq!(project.ran(), ["CountTest"]);
        project.edit(RATE, "7", "8");
        assert_eq!(project.run("run").ends(1, "failed").with("failed"), ["RateTest"]);
    }
}

#[test]
fn a_test_outside_every_member_and_a_new_member_are_not_lost() {
    let project = suite_project(Pom { framework: JUnit3, ..POM });
    // No bytecode names this class, so it is not a member.
    project.test("HiddenTest", "Probe.check(new Cart().count() == 2);");
    let hidden = r#"try { all.addTestSuite(Class.forName("t.Hidden" + "Test".trim())); } catch (Exception e) { fail(); }"#;
    project.edit(ALL_TESTS, "return new", &format!("{hidden} return new"));
    project.run("run").passes().selects(&["AllTests", "CountTest", "RateTest", "TotalTest"]);
    project.run("run").passes().builds("none");

    project.edit(CART, "return 2", "return 3");
    assert_eq!(project.run("run").ends(1, "failed").with("failed"), ["AllTests"]);
    project.edit(ALL_TESTS, "public class", "/* A comment. */ public class");
    project.run("run").ends(1, "failed");
    project.edit(CART, "return 3", "return 2");

    project.edit(
        "src/test/java/t/TotalTest.java",
        "public void",
        "public void testNew() { fail(); } public void",
    );
    let run = project.run("run").ends(1, "failed");
    assert_eq!((run.with("failed"), run.with("unaffected")), (vec!["TotalTest"], vec!["CountTest"]));
    project.edit("src/test/java/t/TotalTest.java", "fail();", "");
    project.test("NewTest", "fail();");
    project.edit("src/test/java/t/Inner.java", "return all", "all.addTestSuite(NewTest.class); return all");
    assert_eq!(project.run("run").ends(1, "failed").with("failed"), ["NewTest"]);
}

#[test]
fn a_members_rerun_keeps_the_other_reports_and_a_failed_set_up_earns_no_pass() {
    let project = suite_project(Pom { framework: JUnit4("4.13.2"), ..POM });
    project.flaky("CountTest", 1);
    assert_eq!(project.run("run").passes().with("flaky"), ["CountTest"]);
    assert!(project.read("target/surefire-reports/TEST-t.CountTest.xml").contains("<flaky"));
    assert_eq!(project.take_reports().len(), 3);

    project.edit(RATE, r#"return "7""#, "throw new IllegalStateException()");
    for _ in 0..2 {
        assert_eq!(project.run("run").ends(1, "failed").with("failed"), ["AllTests"]);
    }
    project.edit(RATE, "throw new IllegalStateException()", r#"return "8""#);
    assert_eq!(project.run("run").ends(1, "failed").with("failed"), ["RateTest"]);
}
