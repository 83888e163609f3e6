//! Fork modes, plugins and launchers that a drop-in has to live with.

use crate::support::java::{Framework, MavenProject, POM, Pom};

const ALL: [&str; 3] = ["ATest", "BTest", "CTest"];

/// Two cheap classes, and one that a budget of 60% defers.
fn with_a_costly_class(pom: Pom<'_>) -> MavenProject {
    let project = MavenProject::new(pom);
    project.tests(&["ATest", "CTest"], "").test("BTest", "Thread.sleep(3500);");
    project
}

#[test]
fn several_forks_keep_their_order_but_obey_a_budget() {
    let project = with_a_costly_class(Pom { configuration: "<forkCount>2</forkCount>", ..POM });
    assert_eq!(project.run("measure --runs 1").passes().with("passed"), ["CTest", "BTest", "ATest"]);
    let run =
        project.run("run --order cheapest --budget 60%").passes().says("several forks share the classes");
    assert_eq!((run.sorted("passed"), run.with("deferred")), (vec!["ATest", "CTest"], vec!["BTest"]));
}

#[test]
fn tests_inside_maven_get_results_from_this_runs_reports_and_no_made_up_energy() {
    let project = with_a_costly_class(Pom { configuration: "<forkCount>0</forkCount>", ..POM });
    assert!(project.run("measure --runs 1").passes().joules("BTest") > 0.0);
    let run = project
        .run("run --order cheapest --budget 60%")
        .passes()
        .says("chosen beforehand, since forkCount=0");
    assert_eq!((run.sorted("passed"), run.with("deferred")), (vec!["ATest", "CTest"], vec!["BTest"]));
    assert!(
        run.unit("ATest")["joules"].is_null()
            && run.json["joules"]["tests"].is_null()
            && run.energy("total") > 0.0
    );

    project.test("ATest", "Probe.check(false);");
    assert_eq!(project.run("run").ends(1, "failed").says("check failed").with("failed"), ["ATest"]);
}

#[test]
fn a_fork_for_each_class_stays_so_and_is_still_ordered() {
    let project = MavenProject::new(Pom { configuration: "<reuseForks>false</reuseForks>", ..POM });
    project.tests(&ALL, r#"Probe.check(System.setProperty("alone", "no") == null);"#);
    assert_eq!(project.run("run --order cheapest").passes().with("passed"), ALL);
    assert_eq!(project.ran(), ALL);
    project.test("BTest", "Probe.check(false);");
    assert_eq!(project.run("run --order random").ends(1, "failed").sorted("passed"), ["ATest", "CTest"]);
}

#[test]
fn classes_in_parallel_share_the_meter_and_keep_their_own_results() {
    let jupiter = "<properties><configurationParameters>junit.jupiter.execution.parallel.enabled=true
        junit.jupiter.execution.parallel.mode.default=concurrent
        junit.jupiter.execution.parallel.config.strategy=fixed
        junit.jupiter.execution.parallel.config.fixed.parallelism=3</configurationParameters></properties>";
    let junit47 = "<parallel>classes</parallel><threadCount>3</threadCount>";
    for pom in [
        Pom { configuration: jupiter, ..POM },
        Pom { configuration: junit47, framework: Framework::JUnit4("4.13.2"), ..POM },
    ] {
        let project = MavenProject::new(pom);
        project
            .tests(&["ATest", "CTest"], "Thread.sleep(1000);")
            .test("BTest", "Thread.sleep(500); Probe.check(false);");
        let run = project.run("run").ends(1, "failed");
        assert_eq!((run.sorted("passed"), run.with("failed")), (vec!["ATest", "CTest"], vec!["BTest"]));
        assert!(run.unit("ATest")["apportioned"] == true && run.energy("overhead") > 0.0);
    }
}

#[test]
fn jacoco_keeps_its_agent() {
    let plugins = "<plugin><groupId>org.jacoco</groupId><artifactId>jacoco-maven-plugin</artifactId><version>0.8.14</version>
        <executions><execution><goals><goal>prepare-agent</goal></goals></execution></executions></plugin>";
    let project = MavenProject::new(Pom {
        plugins,
        configuration: "<argLine>@{argLine} -Dliteral=yes</argLine>",
        ..POM
    });
    project.tests(&ALL, r#"Probe.check("yes".equals(System.getProperty("literal")));"#);
    assert_eq!(project.run("run --order cheapest").passes().with("passed"), ALL);
    let coverage = std::fs::read(project.root().join("target/jacoco.exec")).unwrap();
    assert!(coverage.windows(7).any(|name| name == b"t/BTest"));
}

#[test]
fn a_modular_project_stays_on_the_module_path() {
    let project = MavenProject::new(Pom { release: 11, ..POM });
    project
        .write("src/main/java/module-info.java", "module shop {}")
        .write("src/main/java/m/Shop.java", "package m; class Shop {}");
    project.write(
        "src/test/java/module-info.java",
        "open module checks { requires org.junit.jupiter.api; requires org.junit.jupiter.engine; }",
    );
    project.tests(&ALL, "Probe.check(getClass().getModule().isNamed() && Test.class.getModule().isNamed());");
    let run = project.run("run --order cheapest").passes();
    assert!(project.ran() == ALL && run.joules("BTest") > 0.0);
}

#[test]
fn each_execution_has_its_own_units_and_a_repeated_one_runs_once() {
    let execution = |id: &str, configuration: &str| {
        format!(
            "<execution><id>{id}</id><goals><goal>test</goal></goals><configuration>{configuration}</configuration></execution>"
        )
    };
    let executions =
        [execution("same", ""), execution("turkish", "<argLine>-Duser.language=tr</argLine>")].concat();
    let project = MavenProject::new(Pom { executions: &executions, ..POM });
    project.test("ATest", "");
    assert_eq!(project.run("run").passes().with("passed"), ["ATest", "ATest@turkish"]);
    assert_eq!(project.ran().len(), 2);
}

#[test]
fn a_class_orderer_wins_and_is_named() {
    let configuration = "<properties><configurationParameters>
        junit.jupiter.testclass.order.default=t.Backwards</configurationParameters></properties>";
    let project = MavenProject::new(Pom { configuration, ..POM });
    let orderer = "public class Backwards implements ClassOrderer { public void orderClasses(ClassOrdererContext context) {
        context.getClassDescriptors().sort((a, b) -> b.getDisplayName().compareTo(a.getDisplayName())); } }";
    project.tests(&ALL, "").class("Backwards", orderer);
    let run = project.run("run --order cheapest").passes().says("ClassOrderer");
    assert_eq!(run.with("passed"), ["CTest", "BTest", "ATest"]);
}

#[test]
fn a_testng_suite_file_decides_what_runs() {
    let configuration = "<suiteXmlFiles><file>suite.xml</file></suiteXmlFiles>";
    let project = MavenProject::new(Pom { configuration, framework: Framework::TestNg("7.5.1"), ..POM });
    let classes = r#"<classes><class name="t.ATest"/><class name="t.OddlyNamed"/></classes>"#;
    project
        .tests(&["ATest", "BTest", "OddlyNamed"], "")
        .write("suite.xml", format!(r#"<suite name="s"><test name="t">{classes}</test></suite>"#));
    let run = project.run("run --budget 1mJ").passes().says("cannot leave anything out");
    assert_eq!((run.with("passed"), run.units().len()), (vec!["ATest", "app/t.OddlyNamed"], 2));
}

#[test]
fn the_wrapper_is_preferred_and_the_users_own_extensions_stay() {
    let project = MavenProject::new(POM);
    project.test("ATest", "").write("mvnw", "echo \"$@\" >> ../calls\nexec mvn \"$@\"\n");
    project.write(".mvn/maven.config", "-Dmaven.ext.class.path=own.jar\n");
    project.run("run").passes();
    assert!(project.read("../calls").contains("-Dmaven.ext.class.path=own.jar:/"));
}
