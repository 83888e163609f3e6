//! greentest's trouble never blocks tests.

use std::fs;

use crate::support::java::{MavenProject, POM};

#[test]
fn with_no_javac_the_plain_command_runs() {
    let project = MavenProject::new(POM);
    fs::remove_file(project.home().join("jvm")).unwrap();
    let version =
        "echo 'Maven home: /opt/maven'; echo 'Java version: 17, vendor: x, runtime: /opt/only a jre'";
    project
        .test("ATest", "Probe.check(false);")
        .script("mvnw", &format!("if [ \"$2\" = -v ]; then {version}; else exec mvn \"$@\"; fi"));
    let run = project
        .run("run --budget 1Wh")
        .ends(1, "failed")
        .says("JAVA_HOME")
        .says("without the budget")
        .says("Tests run: 1");
    assert!(run.json["fallback"] == true && run.json["joules"]["total"].is_null());
    project.ran();
    project.run("plan").exits(1).says("JAVA_HOME");
    assert!(project.ran().is_empty());
}

#[test]
fn offline_and_without_asm_classes_are_chosen_beforehand() {
    let project = MavenProject::new(POM);
    project.tests(&["ATest", "BTest"], "");
    project.plain("mvn", "-B test").exits(0);
    // The local repository, less ASM's one release.
    let repository = project.beside("repository");
    let (mut from, mut to) = (std::env::home_dir().unwrap().join(".m2/repository"), repository.clone());
    for name in ["org", "ow2", "asm", "asm", "9.9"] {
        fs::create_dir(&to).unwrap();
        for entry in fs::read_dir(&from).unwrap().flatten().filter(|entry| entry.file_name() != name) {
            std::os::unix::fs::symlink(entry.path(), to.join(entry.file_name())).unwrap();
        }
        (from, to) = (from.join(name), to.join(name));
    }
    fs::remove_file(project.home().join("jvm")).unwrap();
    let line = format!("run --budget 1kWh -o -Dmaven.repo.local={}", repository.display());
    let run = project.run(&line).passes().says("without --offline").says("chosen beforehand");
    assert_eq!(run.sorted("passed"), ["ATest", "BTest"]);
}

#[test]
fn a_jvm_that_cannot_take_the_agent_runs_without_it() {
    let project = MavenProject::new(POM);
    project.script("jdk/bin/java", "case \"$*\" in *-javaagent*) exit 1;; esac; exec java \"$@\"");
    project.test("ATest", "");
    let line = format!("run '-Djvm={}'", project.root().join("jdk/bin/java").display());
    assert_eq!(project.run(&line).passes().says("does not start with it").with("passed"), ["ATest"]);
    project.run(&line.replacen("run", "plan --select affected", 1)).selects(&["ATest"]);
}
