//! The resident Maven under the less usual set-ups. Each takes several builds, so `.ci/run` runs them.

#[path = "resident/narrow.rs"]
mod narrow;
mod support;

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use support::java::{CART, MavenProject, POM, Pom, dependency, plugin, shop};
use support::{Run, files_in, has_ended, is_running, wait_until};

#[test]
fn checks_that_are_passed_over_are_named_until_they_have_run() {
    let rules = "<checkstyleRules><module name='Checker'><module name='RegexpSingleline'>
        <property name='format' value='TODO'/></module></module></checkstyleRules>";
    let plugins =
        plugin("org.apache.maven.plugins:maven-checkstyle-plugin:3.4.0", "validate", "check", rules);
    let project = shop(Pom { plugins: &plugins, ..POM });
    project.run("run").passes().never_says("Skipped checks");
    project.edit(CART, "return 10;", "return 11; /* TODO */");
    for build in ["narrow", "none"] {
        let run = project.run("run").passes().builds(build).says("Skipped checks: checkstyle:check");
        assert_eq!(run.json["skipped_checks"][0], "checkstyle:check");
    }
    project
        .run("run --no-narrow")
        .ends(1, "build-failed")
        .says("Checkstyle violation")
        .never_says("new Maven each time");
    project.run("run").ends(1, "build-failed");
    project.edit(CART, "TODO", "done");
    project.run("run").passes().never_says("Skipped checks");

    // Each whole build has loaded Checkstyle anew, and only the last one's classes may still be in memory.
    let (tracer, checker) = (project.resident().unwrap(), "com.puppycrawl.tools.checkstyle.Checker");
    let script = format!(
        "jvm=$(pgrep -P {tracer} || echo {tracer}); jcmd $jvm GC.run; jcmd $jvm VM.class_hierarchy {checker}"
    );
    assert_eq!(project.plain("sh", &format!("-c '{script}'")).exits(0).stdout.matches(checker).count(), 1);
}

#[test]
fn a_plugin_that_fails_only_in_a_used_jvm_costs_the_resident_and_not_the_verdict() {
    let plugins = plugin(
        "org.codehaus.mojo:exec-maven-plugin:3.5.0",
        "process-classes",
        "java",
        "<mainClass>t.Once</mainClass>",
    );
    let project = shop(Pom { plugins: &plugins, ..POM });
    let once = r#"package t; import java.security.Security; public class Once { public static void main(String[] words) {
        if (System.setProperty("ran", "yes") != null) throw new Error("a system property has stayed");
        if (Security.getProperty("ran") != null && new java.io.File("../fussy").exists()) throw new IllegalStateException();
        Security.setProperty("ran", "yes"); } }"#;
    project.write("src/main/java/t/Once.java", once).run("run").passes();
    project.edit(CART, "return 10", "return 11");
    project.run("run --no-narrow").passes().builds("warm");
    project.write("../fussy", "").edit(CART, "return 11", "return 12");
    project
        .run("run")
        .passes()
        .builds("cold")
        .selects(&["TotalTest"])
        .says("exec-maven-plugin failed in a Maven that had built");
    project.run("run --select all").passes().builds("cold").never_says("stays in memory");
    assert_eq!(project.resident(), None);
}

#[test]
fn a_resident_goes_when_idle_or_too_large_or_one_too_many_and_never_starts_in_ci() {
    let mut project = shop(POM);
    project.run("plan --resident-idle 1").passes().says("stays in memory");
    wait_until(|| project.resident().is_none());
    project.run("plan --resident-memory 10").passes();
    assert_eq!(project.resident(), None);

    project.run("plan").passes();
    let oldest = project.resident().unwrap();
    for name in ["a", "b", "c"] {
        assert!(is_running(&oldest.to_string()));
        project.write(&format!("../{name}/pom.xml"), project.read("pom.xml"));
        project.run(&format!("plan --dir ../{name}")).passes().says("stays in memory");
    }
    assert!(has_ended(&oldest.to_string()));
    assert_eq!(project.run("stop").json["stopped"], 3);
    project.set("CI", "true");
    project.run("plan").passes();
    assert_eq!(project.resident(), None);
}

#[test]
fn a_changed_interface_recompiles_its_users_whatever_the_plugin_would_do() {
    let project = shop(POM);
    let stale_only = "3.14.1</version><configuration><useIncrementalCompilation>false</useIncrementalCompilation></configuration>";
    project.edit("pom.xml", "3.14.1</version>", stale_only);
    project.edit(CART, "public int total", "public static final int MOST = 1; public int total");
    project.test("MostTest", "Probe.check(Cart.MOST == 1);").run("run").passes();
    project.edit(CART, "int total()", "long total()");
    project.run("run").passes().builds("narrow");
    project.edit(CART, "MOST = 1", "MOST = 2");
    assert_eq!(project.run("run --no-narrow").ends(1, "failed").with("failed"), ["MostTest"]);
}

#[test]
fn modules_fail_as_under_maven_and_a_module_path_compiles_narrowly() {
    let mut project = MavenProject::new(Pom { modules: &["a", "b", "c"], release: 11, ..POM });
    project.selecting();
    let needs_a = format!("</artifactId><dependencies>{}</dependencies></project>", dependency("t:a:1"));
    project.edit("b/pom.xml", "</artifactId></project>", &needs_a);
    project.write("c/src/main/java/module-info.java", "module c {}");
    for module in ["a", "c"] {
        project.write(
            &format!("{module}/src/main/java/t/Sum.java"),
            "package t; public class Sum { public static int of() { return 1; } }",
        );
    }
    project.tests(&["a/ATest", "b/BTest", "c/CTest"], "Probe.check(Sum.of() == 1);").run("run -fae").passes();
    project.edit("a/src/main/java/t/Sum.java", "return 1", "return 2");
    project.edit("c/src/main/java/t/Sum.java", "return 1", "int one = 1; return one");
    project.edit("c/src/test/java/t/CTest.java", "== 1", "> 0");
    let run = project.run("run -fae").ends(1, "failed").builds("narrow");
    assert_eq!(
        [run.with("failed"), run.with("not-run"), run.with("passed")],
        [["ATest"], ["BTest"], ["CTest"]]
    );
}

#[test]
fn a_dependency_that_is_installed_anew_is_seen_with_its_own_dependencies() {
    let repository = support::Sandbox::new();
    let version = format!("{}-SNAPSHOT", std::process::id());
    let folder = std::env::home_dir().unwrap().join(".m2/repository/greentest-fixture");
    let install = |dependencies: &str| {
        let pom = format!(
            "<project><modelVersion>4.0.0</modelVersion><groupId>greentest-fixture</groupId><artifactId>lib</artifactId>
             <version>{version}</version><packaging>pom</packaging><dependencies>{dependencies}</dependencies></project>"
        );
        repository.write(folder.join(format!("lib/{version}/lib-{version}.pom")).to_str().unwrap(), pom);
    };
    install("");
    let library =
        dependency(&format!("greentest-fixture:lib:{version}")).replace("<scope>", "<type>pom</type><scope>");
    let project = shop(Pom { dependencies: &library, ..POM });
    project.test("AloneTest", r#"Probe.check(getClass().getResource("/javax/inject/Named.class") == null);"#);
    project.run("run").passes();
    install(&dependency("javax.inject:javax.inject:1").replace(">test<", ">compile<"));
    let run = project.run("run");
    std::fs::remove_dir_all(folder.join("lib").join(version)).unwrap();
    assert_eq!(run.ends(1, "failed").builds("cold").with("failed"), ["AloneTest"]);
}

#[test]
fn a_resource_that_a_test_has_deleted_is_copied_again() {
    let project = shop(POM);
    project.write("src/test/resources/once", "");
    project.test(
        "EatingTest",
        r#"Probe.check(new java.io.File("target/test-classes/once").delete() && new Cart().total() > 0);"#,
    );
    project.run("run").passes();
    project.edit(CART, "return 10", "return 11");
    project.run("run").passes().builds("warm").says("once is not as the last build left it");
}

const NOTES_ITS_JVM: &str = r#"Probe.ran(java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments() + " " + System.getenv("MAVEN_OPTS"));"#;

#[test]
fn only_mavens_own_jvm_gets_our_options() {
    let mut project = MavenProject::new(POM);
    project.set("MAVEN_OPTS", "-Xmx500m");
    project.test("ATest", NOTES_ITS_JVM).run("run").passes();
    let (listing, group) = (project.plain("ps", "-A -ww -o pgid=,args=").stdout, project.resident().unwrap());
    let maven: String =
        listing.lines().filter(|line| line.trim().starts_with(&format!("{group} "))).collect();
    assert!(maven.contains("-Xmx500m -XX:TieredStopAtLevel=1") && maven.contains("UseSerialGC"), "{maven}");
    assert!(!project.ran()[1].contains("Serial"));
    for _ in 0..2 {
        project.run("run -DforkCount=0").passes().builds("cold");
        let ran = project.ran();
        assert!(ran.len() == 2 && !ran[1].contains("Serial") && !ran[1].contains("Tiered"), "{ran:?}");
        assert_eq!(project.resident(), None);
    }
}

const IS_QUICK: &str = r#"boolean quick = java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments().contains("-XX:TieredStopAtLevel=1"); Probe.ran("" + quick);"#;

#[test]
fn measure_chooses_the_jit_and_a_failure_that_it_causes_does_not_stand() {
    let mut project = MavenProject::new(POM);
    project.edit("pom.xml", "<argLine>-XX:TieredStopAtLevel=1</argLine>", "");
    project.selecting();
    let body = |rest: &str| format!("{IS_QUICK} if (!quick) Thread.sleep(3000); {rest}");
    let jits = || project.ran().into_iter().filter(|line| line != "ATest").collect::<Vec<_>>();

    project.test("ATest", &body("Probe.check(!quick);"));
    project.run("measure --runs 1").passes().says("keeps its own JIT").never_says("check failed");
    assert_eq!(jits(), ["false", "true", "false"]);
    let run = project.test("ATest", &body("")).run("measure --runs 2").passes().says("gets the quick JIT");
    assert_eq!(
        (jits(), &run.unit("ATest")["samples"]),
        (["false", "true", "true"].map(String::from).into(), &2.into())
    );
    project.run("run --select all").passes();
    project.run("run --select all --order original").passes();
    assert_eq!(jits(), ["true", "false"]);

    project.test("ATest", &body("if (quick) throw new java.util.concurrent.TimeoutException();"));
    project.run("run").passes().says("keeps its own JIT").never_says("another order");
    project.run("run --select all").passes();
    assert_eq!(jits(), ["true", "false", "false"]);
}

#[test]
fn a_class_that_the_quick_jit_slows_down_does_not_keep_it_from_the_others() {
    let mut project = MavenProject::new(POM);
    project.edit("pom.xml", "<argLine>-XX:TieredStopAtLevel=1</argLine>", "");
    project.selecting();
    let body = |quick: u32, own: u32| format!("{IS_QUICK} Thread.sleep(quick ? {quick} : {own});");
    project.test("HotTest", &body(6000, 0)).test("BriefTest", &body(0, 2000));
    project.run("measure --runs 1").passes().says("keeps its own JIT");
    project.test("BriefTest", &body(1, 2000)).ran();
    project.run("run").passes();
    project.test("HotTest", &body(6000, 1)).run("run").passes();
    assert_eq!(project.ran(), ["BriefTest", "true", "HotTest", "false"]);
}

#[test]
fn a_class_data_archive_changes_neither_which_class_nor_which_resource_wins() {
    let mut project = MavenProject::new(Pom {
        dependencies: &dependency("org.apache.commons:commons-lang3:3.17.0"),
        ..POM
    });
    project.edit("pom.xml", "<argLine>-XX:TieredStopAtLevel=1</argLine>", "");
    project.selecting();
    project.write("src/test/resources/META-INF/LICENSE.md", "");
    let edit = |number: u32| {
        let body = format!(
            r#"String options = java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments().toString();
            if (!options.contains("TieredStopAtLevel")) Thread.sleep(3000);
            Probe.ran(options.contains("SharedArchiveFile") ? System.getProperty("java.vm.info") : "no archive");
            Probe.check(org.apache.commons.lang3.BooleanUtils.toBoolean("yes") && {number} == Math.abs({number}));
            Probe.check(getClass().getResource("/").getPath().endsWith("/test-classes/"));
            String name = "/META-INF/LICENSE.md";
            Probe.check(getClass().getResource(name).getProtocol().equals("file"));"#
        );
        project.ran();
        project.test("ATest", &body)
    };
    let used_archive = || project.ran().iter().any(|line| line.contains("sharing"));
    edit(1).run("measure --runs 1").passes().says("gets the quick JIT");
    edit(2).run("run").passes();
    assert!(!used_archive());
    edit(3).run("run").passes().never_says("warning");
    assert!(used_archive());
    project.run("run").passes().selects(&[]);

    // The project now hides a class that is in the archive.
    let own_copy = "src/test/java/org/apache/commons/lang3/BooleanUtils.java";
    let class = "package org.apache.commons.lang3; public class BooleanUtils { public static boolean toBoolean(String text) { return false; } }";
    project.write(own_copy, class).run("run").ends(1, "failed");
    std::fs::remove_file(project.root().join(own_copy)).unwrap();
    edit(4).run("run").passes();
    assert!(used_archive());

    // The archive's jars are not those that Surefire has put on the class path.
    let checkouts = project.home().join("checkouts");
    let arguments = files_in(&checkouts).into_iter().find(|file| file.ends_with("arguments.txt")).unwrap();
    std::fs::write(checkouts.join(arguments), "-cp other.jar").unwrap();
    edit(5).run("run").passes().selects(&["ATest"]).never_says("warning");
    assert_eq!(project.ran(), ["ATest", "no archive"]);
}

#[test]
fn a_wrapper_may_stand_between_us_and_the_resident() {
    let project = shop(POM);
    project.script("mvnw", r#"mvn "$@"; exit $?"#).run("run").passes();
    project.edit(CART, "return 10", "return 11");
    project.run("run").passes().builds("narrow");
    project
        .script("mvnw", r#"exec mvn "$@" </dev/null"#)
        .run("run")
        .passes()
        .builds("cold")
        .never_says("stays in memory");
    wait_until(|| !project.plain("ps", "-A -ww -o args=").stdout.contains(project.home().to_str().unwrap()));
}

#[test]
fn a_commit_counts_as_a_change_where_a_plugin_notes_it() {
    let plugins = plugin("org.codehaus.mojo:buildnumber-maven-plugin:3.2.1", "validate", "create", "");
    let project = shop(Pom { plugins: &plugins, ..POM });
    project.edit(
        "pom.xml",
        "<modules>",
        "<scm><connection>scm:git:file:///nowhere</connection></scm><modules>",
    );
    project.plain("git", "init").exits(0);
    let commit = || {
        project.plain("git", "-c user.name=t -c user.email=t@localhost commit --allow-empty -m t").exits(0)
    };
    commit();
    project.run("run").passes();
    project.run("run").passes().builds("none");
    commit();
    project.run("run").passes().builds("warm").selects(&[]);
}

#[test]
fn what_a_step_after_the_tests_does_to_the_project_is_not_there_for_the_next_tests() {
    let sets = "<name>late</name><value>a</value><regex>a</regex><replacement>set</replacement>";
    let plugins = plugin("org.codehaus.mojo:build-helper-maven-plugin:3.6.1", "test", "regex-property", sets);
    let configuration = "<systemPropertyVariables><late>is ${late}</late></systemPropertyVariables>";
    let project = shop(Pom { plugins: &plugins, configuration, ..POM });
    project.test(
        "TotalTest",
        r#"Probe.check(new Cart().total() > 0 && !System.getProperty("late").equals("is set"));"#,
    );
    project.run("run").passes();
    project.edit(CART, "return 10", "return 11");
    project.run("run").passes().builds("narrow").selects(&["TotalTest"]);
}

#[test]
fn ctrl_z_suspends_the_resident_with_its_tests_and_bills_nobody_for_the_pause() {
    let project = shop(POM);
    let body = r#"Probe.ran("waits"); while (new java.io.File("../wait").exists()) Thread.sleep(20);"#;
    project.test("WaitingTest", body);
    project.write("../wait", "");
    let mut command = project.greentest("run --json -Dtest=WaitingTest");
    let child = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until(|| project.read("../ran").contains("waits"));

    let (job, resident) = (Pid::from_raw(child.id().cast_signed()), project.resident().unwrap());
    killpg(job, Signal::SIGTSTP).unwrap();
    wait_until(|| {
        let listing = project.plain("ps", "-A -o pgid=,stat=").stdout;
        let states = listing.lines().filter_map(|line| line.trim().split_once(' '));
        let ours = states.filter(|(group, _)| [job, resident].iter().any(|id| id.to_string() == *group));
        ours.filter(|(_, state)| state.trim().starts_with('T')).count() >= 3
    });
    std::fs::remove_file(project.beside("wait")).unwrap();
    killpg(job, Signal::SIGCONT).unwrap();

    let run = Run::from(child.wait_with_output().unwrap()).passes();
    assert!(run.unit("WaitingTest")["joules"].is_null());
    assert_eq!(project.resident(), Some(resident));
}
