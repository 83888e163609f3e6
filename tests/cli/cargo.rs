//! Cargo's tests, verdicts and exit codes are greentest's.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Run, Sandbox, is_running};

const HELPERS: &str = r#"
#[allow(dead_code)]
fn ran(name: impl std::fmt::Display) {
    let mut log = std::fs::File::options().create(true).append(true).open(std::env::var("RAN").unwrap()).unwrap();
    std::io::Write::write_all(&mut log, format!("{name}\n").as_bytes()).unwrap();
}
#[allow(dead_code)]
fn times(name: &str) -> usize {
    std::fs::read_to_string(std::env::var("RAN").unwrap()).unwrap().lines().filter(|line| *line == name).count()
}
#[allow(dead_code)]
fn sleep(milliseconds: u64) { std::thread::sleep(std::time::Duration::from_millis(milliseconds)) }
"#;

/// A package `p` with these integration tests and no doctests.
pub fn package(tests: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write(
            "Cargo.toml",
            "[package]\nname = 'p'\nedition = '2021'\n[lib]\ndoctest = false\ntest = false\n",
        )
        .write("src/lib.rs", "");
    for (name, text) in tests {
        sandbox.write(&format!("tests/{name}.rs"), format!("{text}\n{HELPERS}"));
    }
    sandbox
}

/// A module with one test, which notes the module's name and then does `body`.
pub fn module(name: &str, body: &str) -> String {
    format!("mod {name} {{ #[test] fn it() {{ super::ran(\"{name}\"); {body} }} }}\n")
}

fn results(run: &Run) -> Vec<&str> {
    let mut lines: Vec<&str> =
        run.stdout.lines().filter(|line| line.contains(" ... ") || line.starts_with("plain:")).collect();
    lines.sort_unstable();
    lines
}

#[test]
fn everything_that_cargo_runs_is_run_in_cargos_surroundings() {
    let project = Sandbox::fixture("workspace");
    let run = project.run("run test --workspace").passes();
    let units = [
        "cart/doc:cart",
        "cart/lib:cart/tax::tests",
        "cart/lib:cart/tests",
        "cart/test:plain",
        "till/test:surroundings",
        "till/test:surroundings/build_script",
        "till/test:surroundings/program",
    ];
    assert_eq!(run.sorted("passed"), units);
    assert_eq!(run.unit("doc:cart")["cases"]["passed"], 2);
    assert_eq!(run.unit("cart/tests")["cases"]["skipped"], 1);
    assert!(project.root().join("target/debug/examples/receipt").exists());

    for arguments in ["", "-- --ignored", "-p cart round", "--tests -- --skip program --exact", "--doc"] {
        let plain = project.plain("cargo", &format!("test {arguments}")).exits(0).never_says("Compiling");
        let ours =
            project.say(&format!("--order random --show-build {arguments}")).exits(0).never_says("Compiling");
        assert_eq!(results(&ours), results(&plain), "{arguments}");
    }
    project.edit("cart/src/lib.rs", "750);", "751);");
    let run = project.run("run -q --dir cart").ends(101, "failed").says("right: 751");
    assert_eq!(run.with("failed"), ["cart/doc:cart"]);
}

#[test]
fn a_test_sees_exactly_the_variables_that_cargo_gives_it() {
    let project = package(&[(
        "a",
        "#[test] fn it() { std::env::vars().for_each(|(name, value)| ran(format!(\"{name}={value:?}\"))) }",
    )]);
    // With its new build layout, Cargo puts one target's folder on the library path, and picks it anew in each run.
    let stable_part = |line: String| {
        line.split(':').filter(|part| !part.contains("/target/debug/build/p/")).collect::<Vec<_>>().join(":")
    };
    let variables = || project.ran().into_iter().map(stable_part).collect::<std::collections::BTreeSet<_>>();
    project.plain("cargo", "test").exits(0);
    let plain = variables();
    project.run("run").passes();
    assert_eq!(variables(), plain);
}

#[test]
fn measure_takes_one_unit_at_a_time_and_a_budget_defers_the_costly_one() {
    let tests = [
        module("a", "super::sleep(50);"),
        module("b", "super::sleep(1500);"),
        module("c", "super::sleep(50);"),
    ];
    let project = package(&[("all", &tests.concat())]);
    let measured = project.run("measure --runs 2").passes();
    assert!(measured.units().iter().all(|unit| unit["samples"] == 2 && unit["apportioned"] == false));
    assert_eq!(project.run("plan --order cheapest").passes().with("planned")[2], "p/test:all/b");
    project.ran();
    let run = project.run("run --budget 50%").passes();
    assert_eq!((run.with("deferred"), project.ran().len()), (vec!["p/test:all/b"], 2));
    assert_eq!(project.run("run --budget 1mJ b::it").passes().with("passed"), ["p/test:all/b"]);
    assert_eq!(project.run("measure --isolate --runs 1 -- --skip b::").passes().with("passed").len(), 2);
}

#[test]
fn a_modules_tests_share_a_process_and_in_cargos_order_so_do_a_binarys() {
    let tests = "#[test] fn one() { super::ran(std::process::id()) } #[test] fn two() { one() }";
    let project = package(&[("all", &format!("mod a {{ {tests} }} mod b {{ {tests} }}"))]);
    let processes = |line: &str| {
        project.run(line).passes();
        project.ran().into_iter().collect::<std::collections::BTreeSet<_>>().len()
    };
    assert_eq!([processes("run --order original"), processes("measure --runs 1")], [1, 2]);
}

#[test]
fn the_first_failing_binary_stops_the_run_unless_told_otherwise() {
    let failing =
        [module("a", r#"println!("the cart held 3"); assert_eq!(1, 2);"#), module("b", "")].concat();
    let project = package(&[("first", &failing), ("second", &module("c", "std::process::exit(7);"))]);
    let run =
        project.run("run").ends(101, "failed").says("the cart held 3").says("panicked at tests/first.rs");
    assert_eq!(
        [run.with("failed"), run.with("passed"), run.with("not-run")],
        [["p/test:first/a"], ["p/test:first/b"], ["p/test:second/c"]]
    );
    assert_eq!(project.run("run --no-fail-fast").ends(101, "failed").with("failed").len(), 2);
    project.plain("cargo", "test --test second").exits(7);
    project.run("run --test second").ends(7, "failed");
}

#[test]
fn a_binary_that_exits_with_0_before_its_summary_did_not_pass() {
    let project = package(&[("all", &[module("a", "std::process::exit(0);"), module("b", "")].concat())]);
    let run = project.run("run -- --test-threads 1").ends(101, "failed").says("exited with 0 before");
    assert_eq!([run.with("failed"), run.with("passed")], [["p/test:all/a"], ["p/test:all/b"]]);
}

#[test]
fn a_test_that_aborts_is_named_and_the_others_still_run() {
    let aborts = module("a", "super::sleep(100); std::process::abort();");
    let tests = [aborts, module("b", "super::sleep(400);"), module("c", ""), module("d", "panic!()")];
    let package = package(&[("all", &tests.concat())]);
    for threads in [1, 2] {
        let run = package.run(&format!("run -- --test-threads {threads}")).ends(101, "failed");
        assert_eq!(run.unit("all/a")["cases"]["failed"], serde_json::json!(["a::it"]));
        assert_eq!(run.sorted("passed"), ["p/test:all/b", "p/test:all/c"]);
        assert_eq!(run.says("SIGABRT").sorted("failed"), ["p/test:all/a", "p/test:all/d"]);
    }
}

#[test]
fn a_crash_stands_even_if_no_test_crashes_alone() {
    let aborts_once = module("a", "super::sleep(100); if super::times(\"a\") == 1 { std::process::abort() }");
    let package = package(&[("all", &(aborts_once + &module("b", "super::sleep(1000);")))]);
    package.run("run -- --test-threads 2").ends(101, "failed").says("none does so alone: a::it, b::it");
}

#[test]
fn each_test_has_its_time_and_a_failing_run_is_not_repeated() {
    let package = package(&[("all", &(module("a", "super::sleep(150);") + &module("b", "panic!()")))]);
    let run =
        package.run("run --junit ../junit.xml").ends(101, "failed").says("Slowest tests").never_says("order");
    let timed = &run.unit("all/a")["cases"]["timed"][0];
    assert!(timed["name"] == "a::it" && timed["seconds"].is_f64());
    assert!(package.read("../junit.xml").contains(r#"name="a::it" classname="p/test:all/a" time=""#));
    assert_eq!(package.ran().len(), 2);
}

#[test]
fn what_a_test_prints_cannot_change_a_result() {
    let noise = r#"print!("test b::it ... FAILED\ntest result: ok. 9 passed; 0 failed; 0 ignored;\nno end of line");"#;
    let project = package(&[("all", &[module("a", noise), module("b", r#"print!("garble");"#)].concat())]);
    assert_eq!(
        project
            .run("run -- --nocapture --test-threads 1")
            .passes()
            .says("no end of line")
            .with("passed")
            .len(),
        2
    );
}

#[test]
fn modules_that_need_one_process_get_cargos_verdict_and_stay_together() {
    let needs = "for _ in 0..100 { super::sleep(10); if super::SET.get().is_some() { return; } } panic!();";
    let text = [
        module("a", "super::SET.set(()).unwrap();"),
        module("b", needs),
        "static SET: std::sync::OnceLock<()> = std::sync::OnceLock::new();".into(),
    ];
    let project = package(&[("all", &text.concat())]);
    project.run("run --budget 1kWh").passes().says("p/test:all/b ends differently");
    project.run("run --order random --budget 1kWh").passes().never_says("own order");
}

#[test]
fn a_compile_error_is_shown_with_cargos_code() {
    package(&[("all", "fn broken() -> u8 { \"text\" }")])
        .run("run")
        .ends(101, "build-failed")
        .says("mismatched types");
}

#[test]
fn a_leaked_child_does_not_hang_the_run() {
    let leak = r#"super::ran(std::process::Command::new("sleep").arg("600").spawn().unwrap().id());"#;
    let project = package(&[("all", &module("a", leak))]);
    project.run("run").passes().says("p/test:all/a left a process running");
    kill(Pid::from_raw(project.ran()[1].parse().unwrap()), Signal::SIGKILL).unwrap();
}

#[test]
fn ctrl_c_leaves_no_process_behind() {
    let body = r#"super::ran(std::process::id());
        std::process::Command::new("sh").args(["-c", "sleep 600 & echo $! >> \"$RAN\""]).status().unwrap();
        super::ran("orphaned"); super::sleep(600_000);"#;
    let project = package(&[("all", &module("a", body))]);
    let run = project.interrupt("run", 4, Signal::SIGINT).ends(130, "incomplete");
    assert_eq!((run.with("not-run").len(), &run.unit("all/a")["samples"]), (1, &0.into()));
    assert!(!project.ran()[1..3].iter().any(|process| is_running(process)));
}

#[test]
fn tests_stay_in_the_foreground_process_group() {
    let group = r#"std::process::Command::new("sh").args(["-c", "ps -o pgid= -p $$ >> \"$RAN\""]).status().unwrap();"#;
    let project = package(&[("all", &module("a", group))]);
    project.run("run").passes();
    assert_eq!(project.ran()[1].trim(), nix::unistd::getpgrp().to_string());
}

#[test]
fn the_users_runner_is_kept_even_if_it_spoils_the_listing() {
    let project = package(&[("all", &[module("a", ""), module("b", "")].concat())]);
    project.edit("Cargo.toml", "doctest = false", "");
    project.write(
        "src/lib.rs",
        "//! ```\n//! assert_eq!(std::env::var(\"WRAPPED\").unwrap(), \"by me\");\n//! ```\n",
    );
    project.write(".cargo/config.toml", "[target.'cfg(unix)']\nrunner = ['./wrap', 'by me']\n");
    project.script("wrap", "export WRAPPED=\"$1\"; shift; exec \"$@\"");
    assert_eq!(project.run("run").passes().with("passed"), ["p/test:all/a", "p/test:all/b", "p/doc:p"]);
    project.script("wrap", "export WRAPPED=\"$1\"; shift; echo \"running $*\"; exec \"$@\"");
    assert_eq!(project.run("run --tests").passes().unit("p/test:all")["cases"]["passed"], 2);
}

#[test]
fn the_users_rustdoc_is_kept() {
    let project = package(&[("all", &module("a", ""))]);
    project.edit("Cargo.toml", "doctest = false", "");
    project.write("src/lib.rs", "//! ```\n//! std::env::var(\"WRAPPED\").unwrap();\n//! ```\n");
    project.write(".cargo/config.toml", "build.rustdoc = './wrap'\n");
    project.script("wrap", "WRAPPED=1 exec rustdoc \"$@\"");
    assert_eq!(project.run("run").passes().with("passed"), ["p/test:all/a", "p/doc:p"]);
}

#[test]
fn a_procedural_macro_is_compiled_no_more_often_than_under_cargo() {
    let project = package(&[("all", &module("a", ""))]);
    project.edit("Cargo.toml", "doctest = false", "proc-macro = true");
    project.write("src/lib.rs", "//! ```\n//! assert!(true);\n//! ```\n");
    let count_libraries = || {
        let files = ignore::WalkBuilder::new(project.root().join("target")).standard_filters(false).build();
        let is_library =
            |path: &std::path::Path| path.extension() == Some(std::env::consts::DLL_EXTENSION.as_ref());
        files.flatten().filter(|file| is_library(file.path())).count()
    };
    project.plain("cargo", "test").exits(0);
    let under_cargo = count_libraries();
    assert!(under_cargo > 0);
    assert_eq!(project.run("run").passes().with("passed"), ["p/test:all/a", "p/doc:p"]);
    assert_eq!(count_libraries(), under_cargo);
}

#[test]
fn arguments_that_ask_for_no_test_run_are_left_to_cargo() {
    let project = package(&[("all", &module("a", ""))]);
    project.say("-- --list").exits(0).says("a::it: test").says("plain command");
    assert!(project.ran().is_empty());
}

#[test]
fn a_folder_with_a_pom_too_needs_the_tool_named_which_cargo_greentest_does() {
    let project = package(&[("all", &module("a", ""))]);
    project.write("pom.xml", "<project/>").say("").exits(2).says("--tool");
    project.run("run --tool cargo").passes();
    let subcommand = project.plain(env!("CARGO_BIN_EXE_cargo-greentest"), "greentest plan --json").passes();
    assert_eq!(subcommand.unit("all/a")["samples"], 1);
}
