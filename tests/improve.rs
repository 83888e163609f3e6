//! `hotspots` and `improve`, which run each suite many times.

mod support;

use nix::sys::signal::Signal;
use serde_json::Value;
use support::java::{Framework, MavenProject, POM, Pom};
use support::{Run, Sandbox, files_in};

const WORK: &str = "src/main/java/t/Work.java";

/// Costs a few tenths of a second, and the JIT cannot tell that it is useless.
const BURN: &str = "static int sink; static void burn() { for (int i = 0; i < 300_000; i++) sink += String.valueOf(i * 0.37).length(); }";

/// Waste that no load on the machine can drown. Not `parkNanos`, which may return at once.
const NAP: &str = "static void nap() { try { Thread.sleep(400); } catch (InterruptedException e) {} }";

/// It starts for less than Jupiter.
const LIGHT: Pom<'_> = Pom { framework: Framework::JUnit4("4.13.2"), ..POM };

/// `Work.twice` has this body, with a statement on each line. `WorkTest` tests it, and `OtherTest` does not.
fn work(pom: Pom<'_>, body: &str, test: &str) -> MavenProject {
    let project = MavenProject::new(pom);
    project.write(WORK, format!("package t;\npublic class Work {{\nstatic int sink; {NAP}\npublic static int twice(int n) {{\n{body}\n}}\n}}\n"));
    project.test("WorkTest", test).test("OtherTest", "");
    project
}

fn improve(project: &Sandbox, options: &str) -> Run {
    project.run(&format!("improve --method t.Work#twice --population 12 --generations 1 {options}"))
}

fn list<'a>(run: &'a Run, name: &str) -> &'a [Value] {
    run.json[name].as_array().unwrap()
}

fn fates(run: &Run) -> Vec<&str> {
    list(run, "variants").iter().map(|variant| variant["fate"].as_str().unwrap()).collect()
}

#[test]
fn hot_methods_are_ranked_with_their_units_and_a_costly_helper_is_a_candidate_for_mocking() {
    let project = MavenProject::new(POM);
    project.write(WORK, format!("package t; public class Work {{ {BURN} public static void hash() {{ Runnable it = () -> burn(); it.run(); }} }}"));
    project.write(
        "src/main/java/t/Door.java",
        "package t; public class Door { public static void open() { Work.hash(); } }",
    );
    // A unit can end up with no sample, so there are more callers than the three that make a candidate. A unit test
    // of the ranking has the exact counts.
    let callers = ["ATest", "BTest", "CTest", "DTest", "ETest", "FTest", "GTest", "HTest"];
    project
        .tests(&callers, "for (int i = 0; i < 6; i++) Door.open();")
        .test("IdleTest", "Thread.sleep(1000);");
    let run = project.run("hotspots --runs 2").exits(0).says("Candidates for mocking").says("modelled");
    assert_eq!(project.ran().len(), 18);
    let method = |id: &str| list(&run, "methods").iter().find(|method| method["id"] == id).unwrap();
    let joules = |id: &str, part: &str| method(id)[part].as_f64().unwrap();
    assert_eq!(list(&run, "methods")[0]["id"], "t.Work#burn()");
    assert!(joules("t.Door#open()", "total_joules") >= joules("t.Work#burn()", "own_joules") * 0.999);
    assert!(joules("t.Door#open()", "total_joules") < run.json["joules"].as_f64().unwrap());
    assert_eq!(method("t.Work#burn()")["units"].as_array().unwrap().len(), callers.len());
    let is_candidate = |id: &str| method(id)["mock"].is_object();
    assert_eq!(["t.Work#hash()", "t.Door#open()", "t.Work#burn()"].map(is_candidate), [true, true, false]);
    assert!(!run.stdout.contains("lambda") && !run.json["methods"].to_string().contains("#testIt"));

    project.run("run").passes();
    project.say("report --html ../page.html").exits(0);
    assert!(project.read("../page.html").contains("t.Work#burn()"));
}

#[test]
fn sleeps_repeated_set_up_and_contexts_that_hardly_differ_are_named_with_what_a_cure_saves() {
    let project = MavenProject::fixture("spring");
    let test = |name: &str, annotation: &str, members: &str| {
        let class = format!(
            "package stock; import org.junit.jupiter.api.*; {annotation} class {name} {{ {members} }}"
        );
        project.write(&format!("stock/src/test/java/stock/{name}.java"), class);
    };
    let tests = "@RepeatedTest(4) void it() {}";
    test("EachTest", "", &format!("{BURN} @BeforeEach void prepare() {{ burn(); burn(); }} {tests}"));
    test("OnceTest", "", &format!("{BURN} @BeforeAll static void prepare() {{ burn(); }} {tests}"));
    let beside = "new Thread(() -> { for (int i = 0; i < 3; i++) nap(); }).start();";
    test(
        "SleepTest",
        "",
        &format!("{NAP} @Test void waits() throws Exception {{ {beside} Thread.sleep(1500); }}"),
    );
    let boot = "@org.springframework.boot.test.context.SpringBootTest";
    test("FarTest", &format!(r#"{boot}(properties = {{"a=1", "b=2", "c=3"}})"#), tests);
    let run = project.run("hotspots --runs 1 -pl stock").exits(0).says("Waste in the tests");
    let of_kind = |kind: &str| -> Vec<&Value> {
        list(&run, "test_waste").iter().filter(|it| it["kind"] == kind).collect()
    };
    let ([main_code, test], [context]) = (&of_kind("sleep")[..], &of_kind("context")[..]) else {
        panic!("{}", run.stdout)
    };
    assert_eq!([&main_code["id"], &test["id"]], ["stock.Shelves#<init>(int)", "stock.SleepTest#waits()"]);
    assert_eq!(context["differences"], serde_json::json!(["the property shelves.size"]));
    assert_eq!(
        of_kind("set-up").iter().map(|it| &it["id"]).collect::<Vec<_>>(),
        ["stock.EachTest#prepare()"]
    );
    let saved: f64 = list(&run, "test_waste").iter().map(|it| it["saved_joules"].as_f64().unwrap()).sum();
    assert!(saved > 0.0 && saved < run.json["joules"].as_f64().unwrap());
}

#[test]
fn waste_is_found_in_a_copy_and_the_patch_applies_to_a_file_in_latin_1_with_crlf() {
    let project =
        work(LIGHT, "int sum = n;\nnap();\nsum += n; // é\nreturn sum;", "Probe.check(Work.twice(4) == 8);");
    project.edit("pom.xml", "UTF-8", "ISO-8859-1");
    let source = project.read(WORK).replace("public class", "/* é */ public class").replace('\n', "\r\n");
    let latin = |text: &str| text.chars().map(|c| u8::try_from(c).unwrap()).collect::<Vec<u8>>();
    let before = files_in(&project.write(WORK, latin(&source)).root());

    let run = improve(&project, "--patch ../fix.diff").exits(0).says("Testing variants with 1 unit of 2");
    let patch = &list(&run, "patches")[0];
    assert!(patch["interval"][0].as_f64().unwrap() > 0.0 && patch["compared_inputs"].as_u64().unwrap() > 0);
    assert!(patch["break_even_runs"].is_number() && run.json["spent_joules"].is_number());
    // Maven ran the other unit before and after, and no variant did.
    assert_eq!(project.ran().iter().filter(|name| *name == "OtherTest").count(), 2);
    assert_eq!(files_in(&project.root()), before);
    project.git("apply ../fix.diff");
    let patched = std::fs::read(project.root().join(WORK)).unwrap();
    assert!(
        !patched.windows(6).any(|it| it == b"nap();") && patched.starts_with(&latin("package t;\r\n/* é */"))
    );
}

#[test]
fn a_campaign_is_resumed_after_ctrl_c_and_gives_a_rewrite_and_a_row_for_each_method() {
    // Each method needs one sample. It gets about 40, so that a busy machine may drop nine in ten.
    let busy = "for (int i = 0; i < 2_400_000; i++) sum += String.valueOf(i * 0.37).length();";
    let body = format!("int sum = 0;\nfor (int i = 0; i < 8; i++) sum += slow(n);\n{busy}\nreturn sum;");
    let project = work(LIGHT, &body, "Probe.check(Work.twice(4) > 1000);");
    let others = format!(
        "static int slow(int n) {{ try {{ Thread.sleep(120); }} catch (InterruptedException e) {{}} return n; }}
         public static int lean(int sum) {{ {busy} return sum; }} public static int twice"
    );
    project.edit(WORK, "public static int twice", &others);
    project.test("OtherTest", "Work.nap(); Probe.check(Work.lean(0) > 1000);");
    let campaign =
        "improve --top 2 --fitness time --population 2 --generations 1 --budget 20min --patch ../fix.diff";
    // Sampling takes four runs of a unit, starting a search seven, and a variant that gains three.
    project.interrupt(campaign, 15, Signal::SIGINT).exits(130).says("The same command resumes it");

    let run = project
        .run(campaign)
        .exits(0)
        .says("Resuming")
        .says("Methods searched")
        .says("in one run of the suite");
    let method = |id: &str| list(&run, "methods").iter().find(|it| it["method"] == id).unwrap();
    let [hot, lean] = ["t.Work#twice(int)", "t.Work#lean(int)"].map(method);
    assert_eq!(hot["patches"][0]["edits"][0], "hoist an invariant out of a loop at line 7");
    assert_eq!([hot, lean].map(|it| it["variants"].as_array().unwrap().len()), [2, 2]);
    assert!(lean["patches"][0].is_null() && run.json["break_even_runs"].is_number());
    project.git("apply --check ../fix.diff");

    let run =
        project.run("improve --top 2 --budget 1mWh").exits(0).never_says("Resuming").says("raise --budget");
    assert!(list(&run, "methods").iter().all(|it| it["variants"][0].is_null()));
}

#[test]
fn a_hang_an_exit_and_a_full_heap_each_cost_one_variant() {
    let body = "mode = 1;\nmode += 2;\nmode += 4;\nreturn leave(n);";
    let project = work(POM, body, "Work.mode = 0; Probe.check(Work.twice(4) == 8);");
    let leave = "public static int mode; static int leave(int n) { nap(); if (mode == 6) System.exit(3); while (mode == 5) {}
        return mode == 3 ? new long[2_000_000_000].length : mode + 1; }";
    project.edit(WORK, "public static int twice", &format!("{leave} public static int twice"));
    let run = project.run(
        "improve --method Work#twice --fitness time --population 10 --generations 1 --patch ../fix.diff",
    );
    let run = run.exits(0).says("No reliable improvement");
    let fate = |line: u32| {
        let is_it = |variant: &&Value| variant["edits"][0] == format!("delete line {line}");
        list(&run, "variants").iter().find(is_it).unwrap()["fate"].as_str().unwrap()
    };
    assert_eq!(([6, 7, 8].map(fate), fates(&run).len()), (["crashed", "timed-out", "crashed"], 10));
    assert!(!project.beside("fix.diff").exists());
}

#[test]
fn what_only_weak_tests_allow_is_caught_on_other_inputs_and_a_guard_stays() {
    let body = "if (n > 9) throw new IllegalArgumentException();\nint sum = n + n;\nsum = floor(sum);\nsink++;\nsink += 2;\nreturn sum;";
    let project = work(LIGHT, body, "Probe.check(Work.twice(4) == 8);");
    project.edit(
        WORK,
        "public static int twice",
        "static int floor(int n) { nap(); return Math.max(n, 8); } public static int twice",
    );
    let run = improve(&project, "--population 40 --fitness time")
        .exits(0)
        .says("too weak to trust")
        .says("No reliable improvement");
    assert!(fates(&run).contains(&"differs") && !run.stdout.contains("delete line 5"));
}

#[test]
fn a_patch_that_breaks_a_unit_which_was_left_out_is_turned_down_by_maven() {
    let project = work(LIGHT, "nap();\nreturn n + n;", "Probe.check(Work.twice(4) == 8);");
    project.test("OtherTest", r#"Probe.check(new String(java.nio.file.Files.readAllBytes(java.nio.file.Paths.get("src/main/java/t/Work.java"))).contains("nap();"));"#);
    let run = improve(&project, "--search ls --goal first --fitness time")
        .exits(0)
        .says("under Maven, app/t.OtherTest does not pass");
    assert!(list(&run, "patches").is_empty());
}

#[test]
fn every_framework_runs_variants_and_each_way_of_selecting_has_its_units() {
    for (framework, select, units) in [
        (Framework::JUnit3, "all", 3),
        (Framework::JUnit4("4.13.2"), "static", 2),
        (Framework::TestNg("7.5.1"), "affected", 1),
    ] {
        let project = work(
            Pom { framework, ..POM },
            "int sum = n;\nsum += slow(n);\nreturn sum;",
            "Probe.check(Work.twice(4) == 8);",
        );
        project.edit(
            WORK,
            "public static int twice",
            "static int slow(int n) { nap(); return n; } public static int twice",
        );
        project.test("NearTest", "new Work();");
        let run = improve(&project, &format!("--fitness time --population 4 --select {select}")).exits(0);
        assert!(list(&run, "units").len() == units && fates(&run).contains(&"failed"), "{framework:?}");
    }
}

#[test]
fn a_method_is_tested_from_other_modules_and_diverse_gives_each_patch_its_file() {
    let project = MavenProject::new(Pom { modules: &["core", "app2"], ..LIGHT });
    let core = "<dependencies><dependency><groupId>t</groupId><artifactId>core</artifactId><version>1</version></dependency></dependencies>";
    project.edit("app2/pom.xml", "</project>", &format!("{core}</project>"));
    let twice =
        "public static int twice(int n) {\nnap();\nagain();\nreturn n + n;\n} static void again() { nap(); }";
    project.write(&format!("core/{WORK}"), format!("package t;\npublic class Work {{ {NAP} {twice} }}"));
    project.test("app2/UseTest", "Probe.check(Work.twice(4) == 8);");
    let run = improve(&project, "--goal diverse --fitness time --population 30 --patch ../fix.diff").exits(0);
    assert!(list(&run, "patches").len() >= 2 && run.json["file"] == format!("core/{WORK}"));
    assert_ne!(project.read("../fix.diff"), project.read("../fix.diff.2"));
    project.git("apply --check ../fix.diff.2");
}

#[test]
fn the_default_target_is_not_a_hotter_method_of_one_statement() {
    let project = work(
        LIGHT,
        "for (int i = 0; i < 1_000_000; i++) sink += show(i).length();\nreturn n + n;",
        "Work.twice(4);",
    );
    let show = "static String show(int i) { return String.valueOf(i * 0.37) + i * 0.41; }";
    project.edit(WORK, "public static int twice", &format!("{show} public static int twice"));
    assert_eq!(project.run("improve --budget 1mWh").exits(0).json["method"], "t.Work#twice(int)");
}

#[test]
fn a_budget_ends_the_search_and_what_cannot_be_searched_is_refused() {
    let project = work(LIGHT, "nap();\nreturn n + n;", "Probe.check(Work.twice(4) == 8);");
    assert!(
        fates(&improve(&project, "--budget 1mWh").exits(0).says("the budget ended the search")).is_empty()
    );
    project.say("improve --method Work#thrice").exits(2).says("no test reaches");
    project.say("improve --method Work").exits(2).says("has no #");
    project.say("improve install").exits(2).says("would carry out `install`");
    project
        .test("OtherTest", "Probe.check(false);")
        .say("improve")
        .exits(1)
        .says("already fails")
        .says("OtherTest");
    Sandbox::fixture("workspace").say("hotspots").exits(2).says("needs a Maven project");
}
