//! Selection under Maven: what earns a pass, and what spoils one.

use std::fs;
use std::net::TcpListener;

use nix::sys::signal::Signal;

use crate::support::java::{CART, MavenProject, POM, Pom, shop};

const QUICK: &str = "-DargLine=-XX:TieredStopAtLevel=1";

fn files(project: &MavenProject, folder: &str) -> Vec<String> {
    crate::support::files_in(&project.root().join(folder))
}

#[test]
fn only_a_pass_with_the_same_code_leaves_a_class_out_on_any_branch() {
    let mut project = shop(POM);
    project.run("plan").passes().because("TotalTest", "has no pass on record");
    project.run("run").passes().selects(&["CountTest", "TotalTest"]);
    // It has no need to record, and must not take that for having used nothing.
    project.run("run --select all").passes();

    project.edit(CART, "package t;", "// A comment that moves every line.\npackage t;");
    project.edit(CART, "return 10", "int renamed = 0; return renamed");
    project.set("TERM_SESSION_ID", "another");
    project.set("UNREAD", "1");
    project.run("plan").passes().selects(&["TotalTest"]).says("uses Cart.total(), which changed");
    let run = project.run("run").ends(1, "failed").selects(&["TotalTest"]).never_says("own order");
    assert!(run.json["net_saving"].is_null());
    assert_eq!(files(&project, "target/surefire-reports"), ["TEST-t.TotalTest.xml", "t.TotalTest.txt"]);
    let saving = &run.json["saving"];
    assert!(
        (saving["full_run_joules"].as_f64().unwrap()
            - saving["joules"].as_f64().unwrap()
            - run.energy("total"))
        .abs()
            < 1e-6
    );
    project.run("run").ends(1, "failed").selects(&["TotalTest"]);

    project.edit(CART, "renamed = 0", "renamed = 7");
    project.run("run").passes().selects(&["TotalTest"]).never_says("own order");
    project.edit(CART, "int renamed = 7; return renamed", "return 10");
    project.ran();
    let run = project.run("run --require-complete -DfailIfNoTests").passes().selects(&[]);
    assert!(project.ran().is_empty() && run.unit("TotalTest")["joules"].is_null());
}

#[test]
fn a_run_of_part_of_a_class_or_one_that_broke_off_earns_no_pass() {
    let project = shop(POM);
    let hang = r#"if (new java.io.File("../hang").exists()) Thread.sleep(600000);"#;
    project.test("AHangingTest", hang).class(
        "PartTest",
        "class PartTest { @Test void good() {} @Nested class Inner { @Test void bad() { Probe.check(false); } } }",
    );
    project.run("run -Dtest=PartTest#good").passes();
    project.write("../hang", "").ran();
    project.interrupt("run", 3, Signal::SIGINT).ends(130, "incomplete");
    project.test("AHangingTest", "System.exit(0);");
    project.run("run --order original").ends(1, "failed").selects(&[
        "AHangingTest",
        "CountTest",
        "PartTest",
        "TotalTest",
    ]);
    project.test("AHangingTest", "");
    project.run("run --order original").ends(1, "failed").selects(&[
        "AHangingTest",
        "CountTest",
        "PartTest",
        "TotalTest",
    ]);
    project.run("plan").passes().selects(&["PartTest"]);
}

#[test]
fn a_pass_is_spoiled_by_an_edit_meanwhile_a_flake_or_a_failure_with_the_same_inputs() {
    let project = shop(Pom { configuration: "<rerunFailingTestsCount>1</rerunFailingTestsCount>", ..POM });
    let read = r#"java.nio.file.Files.readAllBytes(java.nio.file.Paths.get("data"));"#;
    let edit = r#"new ProcessBuilder("sh", "-c", "echo new > data").start().waitFor();"#;
    let clock = format!(
        "Probe.check(System.currentTimeMillis() < new java.io.File({:?}).lastModified());",
        project.beside("deadline")
    );
    let deadline = fs::File::create(project.beside("deadline")).unwrap();
    deadline.set_modified(std::time::SystemTime::now() + std::time::Duration::from_hours(1)).unwrap();
    project.write("data", "old");
    project.test("ReadingTest", read).test("EditingTest", edit).test("ClockTest", &clock);
    project.test("FlakyTest", r#"Probe.check(System.setProperty("again", "yes") != null);"#);
    project.run("run").passes();
    project
        .run("plan")
        .selects(&["EditingTest", "FlakyTest", "ReadingTest"])
        .because("ReadingTest", "data changed while the tests ran");

    deadline.set_modified(std::time::UNIX_EPOCH).unwrap();
    project.run("run -Dtest=ClockTest").ends(1, "failed");
    project.run("plan").because("ClockTest", "has no pass on record");
}

#[test]
fn what_leaves_the_jvm_always_runs_unless_the_settings_name_its_inputs() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let project = shop(POM);
    let own_server = r#"try (java.net.ServerSocket server = new java.net.ServerSocket(0)) { new java.net.Socket("127.0.0.1", server.getLocalPort()).close(); }"#;
    let scratch = r#"java.nio.file.Path folder = java.nio.file.Files.createTempDirectory("t"), file = folder.resolve("f");
        java.nio.file.Files.write(file, new byte[1]); java.nio.file.Files.readAllBytes(file); folder.toFile().list();
        java.io.File kept = new java.io.File("target/out/kept"); kept.getParentFile().mkdirs();
        if (kept.exists()) kept.delete();
        new java.io.FileWriter(kept).close(); new java.io.FileReader(kept).close();
        new java.io.FileWriter("app.log", true).close(); new java.io.File("app.log").length(); new java.io.File("").exists();
        new java.io.FileReader(java.io.File.createTempFile("tmp", "")).close();"#;
    project.write("check.sh", "true");
    project.test("ProcessTest", r#"new ProcessBuilder("sh", "check.sh").start().waitFor();"#)
        .test("SocketTest", &format!(r#"new java.net.Socket("127.0.0.1", {port}).close();"#))
        .test("BChannelTest", &format!(r#"System.getProperties().put("pool", java.nio.channels.SocketChannel.open(new java.net.InetSocketAddress("127.0.0.1", {port})));"#))
        .test("APooledTest", "")
        .class("NativeTest", "class NativeTest { native void call(); @Test void it() {} }")
        .test("OwnServerTest", own_server)
        .test("ScratchTest", scratch);
    project.run("run").passes();
    project
        .run("plan")
        .selects(&["APooledTest", "BChannelTest", "NativeTest", "ProcessTest", "SocketTest"])
        .because("ProcessTest", "starts the process sh, so it always runs")
        .because("SocketTest", &format!("connects to 127.0.0.1:{port}"))
        .because("APooledTest", "may use an open connection");

    let settings = "always-run = ['CountTest']\n[extra-inputs]\nTotalTest = ['src/main']\n'Process*' = ['*.sh']\n'{Socket,BChannel,APooled,Native}Test' = []";
    project.write("greentest.toml", settings).run("run").passes();
    project.run("plan").selects(&["CountTest"]).because("CountTest", "`always-run` names it");
    // Naming the sources is the way round for a test that asserts line numbers.
    project.edit(CART, "package t;", "\npackage t;");
    project
        .write("check.sh", "false")
        .run("plan")
        .selects(&["CountTest", "ProcessTest", "TotalTest"])
        .because("ProcessTest", "reads check.sh");
}

#[test]
fn what_a_spring_context_used_counts_for_every_class_that_shares_it() {
    let mut project = MavenProject::fixture("spring");
    project.selecting();
    project.edit("stock/src/main/java/stock/Shelves.java", "1500", "1");
    let lazy = "package stock; @org.springframework.context.annotation.Lazy @org.springframework.stereotype.Component
        public class Dock { final int doors = Plan.doors(); static class Plan { static int doors() { return 2; } }
        Integer crew; int crew() { return crew == null ? crew = hire() : crew; } int hire() { return 5; } }";
    project.write("stock/src/main/java/stock/Dock.java", lazy);
    for name in ["ADockTest", "BDockTest"] {
        let method =
            "void it(@org.springframework.beans.factory.annotation.Autowired Dock dock) { dock.crew(); }";
        let class = format!(
            "@org.springframework.boot.test.context.SpringBootTest class {name} {{ @org.junit.jupiter.api.Test {method} }}"
        );
        project.write(&format!("stock/src/test/java/stock/{name}.java"), format!("package stock; {class}"));
    }
    project.write("stock/src/main/resources/application.yml", "shelves:\n  size: 10\n");
    let [run, plan] = ["run", "plan"]
        .map(|command| format!("{command} -pl stock -Dsurefire.runOrder=alphabetical {QUICK}"));
    let first = project.run(&run).passes().says("Spring context of stock/stock.ADockTest");
    let (loader, context) = (first.unit("ADockTest"), &first.json["fixtures"][0]);
    let [all, own, shared] =
        [&loader["joules"], &loader["own_joules"], &context["joules"]].map(|it| it.as_f64().unwrap());
    assert!((all - own - shared).abs() < 1e-6 && shared > 0.0);
    project.set("TMUX_PANE", "%7");
    project.run(&plan).selects(&[]);

    project.edit("stock/src/main/java/stock/Dock.java", "return 2", "return 3");
    project
        .run(&plan)
        .because("ADockTest", "Dock.Plan.doors()")
        .because("BDockTest", "Dock.Plan.doors()")
        .because("HugeLoadTest", "same inputs");
    project.edit("stock/src/main/java/stock/Dock.java", "return 3", "return 2");
    project.edit("stock/src/main/java/stock/Dock.java", "return 5", "return 6");
    project.run(&plan).because("BDockTest", "Dock.hire()");
    project.edit("stock/src/main/java/stock/Dock.java", "return 6", "return 5");
    project.edit("stock/src/test/java/stock/EmptyShelfTest.java", "holds(0)", "holds(1)");
    project.run(&plan).selects(&["EmptyShelfTest"]);
    project.edit("stock/src/main/resources/application.yml", "10", "11");
    let run = project.run(&run).ends(1, "failed").because("OverfullShelfTest", "application.yml");
    assert_eq!([run.with("failed"), run.with("unaffected")], [["OverfullShelfTest"], ["LabelTest"]]);
}
