//! Passes that move between machines and CI jobs, and attempts to make them give a wrong verdict or coverage figure.

mod support;

use std::os::unix::fs::symlink;
use std::path::Path;

use support::Sandbox;
use support::java::{CART, MavenProject, POM, Pom, dependency, plugin, shop};

const VERIFY: &str = "run --select affected verify";

/// A fresh clone at a new path, with another home and local repository, which has only `last` job's export.
fn next_job(last: &Sandbox) -> (Sandbox, String) {
    let mut job = Sandbox::clone_of(last);
    last.say(&format!("export '{}'", job.beside("export").display())).exits(0);
    job.say("import ../export").exits(0);
    symlink(Path::new(env!("HOME")).join(".m2/repository"), job.beside("jars")).unwrap();
    job.write("../home/.keep", "");
    job.set("HOME", job.beside("home"));
    job.set("RAN", last.beside("ran"));
    let repository = format!("-Dmaven.repo.local={}", job.beside("jars").display());
    (job, repository)
}

#[test]
fn a_system_property_counts_only_for_the_classes_that_read_it_in_whatever_way() {
    let mut project = MavenProject::new(POM);
    project.selecting();
    project.set("CI", "true");
    project
        .test("PlainTest", "")
        .test("ByNameTest", r#"Probe.check(!Boolean.getBoolean("a"));"#)
        .test("ByMapTest", r#"Probe.check(!System.getProperties().containsKey("b"));"#)
        .test(
            "DefaultsTest",
            r#"Probe.check(new java.util.Properties(System.getProperties()).getProperty("c") == null);"#,
        )
        .test("UpdateTest", r#"Probe.check(System.clearProperty("d") == null);"#)
        .test(
            "AllTest",
            r#"for (Object name : System.getProperties().keySet()) Probe.check(!name.equals("e"));"#,
        );
    project.run("run").passes();

    let (job, repository) = next_job(&project);
    job.run(&format!("run {repository} -Dunread=1")).passes().selects(&["AllTest"]);
    let run = job
        .run("run -Da -Db -Dc -Dd -De")
        .ends(1, "failed")
        .because("ByNameTest", "the system property a changed");
    assert_eq!(run.sorted("failed"), ["AllTest", "ByMapTest", "ByNameTest", "DefaultsTest", "UpdateTest"]);
}

#[test]
fn under_spring_a_variable_counts_only_if_it_could_bind_to_a_property() {
    let starters = ["spring-boot-starter", "spring-boot-starter-test"]
        .map(|name| dependency(&format!("org.springframework.boot:{name}:3.5.7")))
        .concat();
    let framework = support::java::Framework::Jupiter("5.12.2");
    let mut project = MavenProject::new(Pom { dependencies: &starters, framework, release: 17, ..POM });
    project.selecting();
    project.set("CI", "true");
    project.class(
        "LimitsTest",
        r#"import java.util.*; import org.springframework.boot.context.properties.*;
        @org.springframework.boot.test.context.SpringBootTest class LimitsTest {
            @org.springframework.boot.SpringBootConfiguration @EnableConfigurationProperties(Limits.class) static class App {}
            @ConfigurationProperties("my-shop") static class Limits {
                final Map<String, String> limits = new HashMap<>();
                public Map<String, String> getLimits() { return limits; }
            }
            @org.springframework.beans.factory.annotation.Autowired Limits limits;
            @Test void hasNone() { Assertions.assertEquals(Map.of(), limits.limits); }
        }"#,
    );
    project.set("JOB_NUMBER", "1");
    project.set("DEPLOY_PASSWORD", "hunter2");
    project.run("run").passes();
    project.say("export ../export").exits(0);
    let export = std::fs::read(project.beside("export")).unwrap();
    assert!(!String::from_utf8_lossy(&export).contains("DEPLOY_PASSWORD"));

    project.set("JOB_NUMBER", "2");
    project.run("run -Djob=2").passes().selects(&[]);
    project.set("MYSHOP_LIMITS_BOOKS", "3");
    project.run("run").ends(1, "failed").because("LimitsTest", "the variable MYSHOP_LIMITS_BOOKS");
    project.unset("MYSHOP_LIMITS_BOOKS");
    project.set("SPRING_PROFILES_ACTIVE", "fast");
    project.run("plan").selects(&["LimitsTest"]).because("LimitsTest", "SPRING_PROFILES_ACTIVE");
}

fn failsafe(executions: &str) -> String {
    format!(
        "<plugin><artifactId>maven-failsafe-plugin</artifactId><version>3.5.6</version><executions>{executions}
         <execution><id>judge</id><goals><goal>verify</goal></goals>
         <configuration><failIfNoTests>true</failIfNoTests></configuration></execution></executions></plugin>"
    )
}

#[test]
fn integration_tests_are_selected_and_a_failure_outlives_a_later_execution_but_not_the_build() {
    let execution = |id: &str| {
        format!(
            "<execution><id>{id}</id><goals><goal>integration-test</goal></goals>
             <configuration><includes><include>{id}IT</include></includes></configuration></execution>"
        )
    };
    let clean_up = plugin(
        "org.apache.maven.plugins:maven-resources-plugin:3.3.1",
        "post-integration-test",
        "copy-resources",
        "",
    )
    .replace("</goals>", "</goals><configuration><outputDirectory>../after</outputDirectory><resources><resource><directory>src/main</directory></resource></resources></configuration>");
    let mut project =
        shop(Pom { plugins: &(failsafe(&(execution("A") + &execution("B"))) + &clean_up), ..POM });
    project.set("CI", "true");
    project.test("AIT", "Probe.check(new Cart().total() == 10);").test("BIT", "new Cart().count();");
    project.run("run verify").passes();
    project.run(VERIFY).passes().selects(&[]);

    project.edit(CART, "return 10", "return 11");
    let run = project.run(VERIFY).ends(1, "failed").because("AIT@A", "a class in target/app-1.jar changed");
    assert_eq!((run.with("unaffected"), run.with("failed")), (vec!["CountTest"], vec!["app/t.AIT@A"]));
    assert!(project.read("../after/java/t/Cart.java").contains("return 11"));

    project.edit(CART, "return 11", "return 10");
    project.run(VERIFY).passes().selects(&[]);
    assert_eq!(project.run("run --select affected verify -DperformRelease").passes().selected().len(), 4);
    assert_eq!(project.run("run").passes().units().len(), 2);
    assert!(project.say("report").exits(0).stdout.contains("AIT@A"));
}

#[test]
fn a_partial_run_gives_the_coverage_of_a_full_one() {
    let jacoco = "<plugin><groupId>org.jacoco</groupId><artifactId>jacoco-maven-plugin</artifactId><version>0.8.14</version>
        <executions><execution><goals><goal>prepare-agent</goal><goal>report</goal></goals></execution></executions></plugin>";
    let mut project = shop(Pom { plugins: jacoco, ..POM });
    project.set("CI", "true");
    // The first class to run initialises `Rates`, and the other only finds it ready.
    let rates = "package t;\npublic class Rates {\nstatic final int TAX = load();\nstatic int load() { return 2; }\n}";
    project.write("src/main/java/t/Rates.java", rates);
    project
        .test("FirstTest", "Probe.check(Rates.TAX == 2);")
        .test("EarlierTest", "Probe.check(Rates.TAX > 0);");
    project.run(VERIFY).passes();

    let (job, repository) = next_job(&project);
    let report = || job.read("target/site/jacoco/jacoco.csv");
    job.run(&format!("{VERIFY} {repository}")).passes().selects(&[]);
    assert_eq!(report(), project.read("target/site/jacoco/jacoco.csv"));

    job.edit(CART, "return 10;", "return hashCode() == 0 ? 9 : 10;");
    job.edit("src/test/java/t/FirstTest.java", "Rates.TAX == 2", "true");
    job.run("run --select affected clean verify")
        .passes()
        .selects(&["CountTest", "FirstTest", "TotalTest"])
        .because("CountTest", "its coverage of the class Cart is out of date")
        .never_says("partial");
    let partial = report();
    job.plain("mvn", "-q clean verify").exits(0);
    assert!(partial.contains("Rates") && partial == report(), "{partial}{}", report());
}
