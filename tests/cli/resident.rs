//! The resident Maven, the narrow compile, and the answer without a build.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};

use crate::support::java::{CART, POM, shop};
use crate::support::{Run, files_in, has_ended, wait_until};

#[test]
fn each_change_gets_the_least_build_that_is_sound() {
    let project = shop(POM);
    project.run("run").passes().builds("cold").says("`greentest stop` ends it");
    let resident = project.resident().unwrap();
    project.write("src/main/java/t/.Cart.java.swp", "").write(CART, project.read(CART));
    project.run("run").passes().builds("none").selects(&[]).says("Nothing has changed");
    assert_eq!(files_in(&project.root().join("target/surefire-reports")), [""; 0]);

    project.edit(CART, "return 10", "java.util.function.IntSupplier none = () -> 0; return none.getAsInt()");
    let run = project.run("run").ends(1, "failed").builds("narrow").selects(&["CountTest", "TotalTest"]);
    assert_eq!(run.with("failed"), ["TotalTest"]);
    project.run("run").ends(1, "failed").builds("narrow").selects(&["TotalTest"]);
    project.edit(CART, "-> 0", "-> nothing");
    project
        .run("run")
        .ends(1, "build-failed")
        .builds("warm")
        .says("Cart.java:[3,")
        .says("Failed to execute goal");
    project.edit(CART, "-> nothing", "-> 1");
    project.run("run").passes().builds("warm");
    project.edit(CART, "-> 1", "-> 2");
    project.run("run").passes().builds("narrow").selects(&["TotalTest"]);

    project.edit(CART, "public int count()", "public long count()");
    project.run("run").passes().builds("narrow");
    project.write("prices", "1").run("run").passes().builds("warm").says("prices is new").selects(&[]);
    project.run("run --select all").passes().builds("warm");
    project.run("run --no-resident").passes().builds("none");
    assert_eq!(project.resident(), Some(resident));

    assert_eq!(project.run("stop").exits(0).json["stopped"], 1);
    assert!(has_ended(&resident.to_string()));
    assert_eq!(project.run("plan").passes().builds("none").json["joules"]["total"], 0.0);
}

#[test]
fn nothing_of_one_build_stays_in_force_for_the_next() {
    let mut project = shop(POM);
    project.test("ColourTest", r#"Probe.ran(System.getenv("COLOUR") + " " + System.getProperty("test"));"#);
    project.run("run -DskipTests").passes().selects(&[]);
    project.run("run -Dtest=ColourTest").passes().builds("cold").selects(&["ColourTest"]);
    project.run("run -Dtest=CountTest").passes().builds("warm").selects(&["CountTest"]);
    assert_eq!(project.ran(), ["ColourTest", "null ColourTest", "CountTest"]);
    project.run("run").passes().builds("warm").selects(&["ColourTest", "CountTest", "TotalTest"]);
    assert!(project.ran().contains(&"null null".to_owned()));

    project.set("OLDPWD", "/");
    project.run("run").passes().builds("none");
    project.set("COLOUR", "red");
    let run = project.run("run").passes().builds("cold").selects(&["ColourTest"]);
    run.says("Why each ran\n  1 class: reads the variable COLOUR, which changed\n");
    assert_eq!(project.ran(), ["ColourTest", "red null"]);
    project.edit("pom.xml", "<runOrder>", "<skipTests>true</skipTests><runOrder>");
    project.run("run --select all").passes().builds("cold").selects(&[]);
}

#[test]
fn a_resident_that_is_killed_hung_or_interrupted_is_replaced() {
    let project = shop(POM);
    project.test("SlowTest", r#"if (new java.io.File("../hang").exists()) Thread.sleep(600000);"#);
    project.run("run").passes();
    for signal in [Signal::SIGKILL, Signal::SIGSTOP] {
        let old = project.resident().unwrap();
        kill(old, signal).unwrap();
        project.run("run --select all").passes().builds("cold").never_says("warning");
        assert!(has_ended(&old.to_string()));
    }
    project.write("../hang", "").ran();
    project.interrupt("run -Dtest=SlowTest", 1, Signal::SIGINT).ends(130, "incomplete").builds("warm");
    assert_eq!(project.resident(), None);
    let processes = project.plain("ps", "-A -ww -o args=").stdout;
    assert!(!processes.contains(project.home().to_str().unwrap()), "a test JVM is left");
}

#[test]
fn two_runs_take_turns_with_a_resident_that_is_private_and_counts_as_overhead() {
    let project = shop(POM);
    project.test("WaitingTest", r#"while (new java.io.File("../wait").exists()) Thread.sleep(20);"#);
    project.run("run").passes();
    let folder = std::fs::read_dir(project.home().join("checkouts")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(folder.join("resident").metadata().unwrap().permissions().mode() & 0o077, 0);

    project.write("../wait", "").ran();
    let start = |errors: &str| {
        let errors = std::fs::File::create(project.beside(errors)).unwrap();
        project
            .greentest("run --json -Dtest=WaitingTest")
            .stdout(Stdio::piped())
            .stderr(errors)
            .spawn()
            .unwrap()
    };
    let first = start("first");
    wait_until(|| !project.read("../ran").is_empty());
    let second = start("second");
    wait_until(|| project.read("../second").contains("waiting for it"));
    std::fs::remove_file(project.beside("wait")).unwrap();
    for (child, build) in [(first, "warm"), (second, "narrow")] {
        Run::from(child.wait_with_output().unwrap()).passes().builds(build);
    }

    // The test JVM is the resident's child, and no descendant of this run. It notes what starting it has cost.
    let spent = "java.lang.management.ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime()";
    project.test("CountTest", &format!(r#"Probe.ran("" + {spent});"#)).ran();
    project.run("run -Dtest=CountTest").passes().builds("warm");
    let nanoseconds: f64 = project.ran()[1].parse().unwrap();
    project.run("run --select all").passes().builds("warm");
    let store = rusqlite::Connection::open(project.store()).unwrap();
    let query = "SELECT sum(cpu_seconds) FROM sample JOIN profile ON profile = id WHERE kind != 'unit' AND run = (SELECT max(id) FROM run)";
    assert!(store.query_one(query, [], |row| row.get::<_, f64>(0)).unwrap() > nanoseconds / 2e9);
}
