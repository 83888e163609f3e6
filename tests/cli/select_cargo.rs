//! Selection under Cargo.

use crate::support::Sandbox;

const DOC: &str = "cart/doc:cart";
const UNIT: &str = "cart/lib:cart";
const COUNT: &str = "cart/test:count";
const TOTAL: &str = "cart/test:total";
const TILL: &str = "till/test:starts";

fn workspace() -> Sandbox {
    let mut project = Sandbox::new();
    project.selecting();
    let package = |name: &str| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    let library = "/// ```\n/// assert!(cart::total() > 0);\n/// ```\npub fn total() -> u32 { 10 }\n\
        pub fn count() -> u32 { LINES }\nconst LINES: u32 = 2;\n#[test] fn it() {}\n";
    let starts = r#"#[test] fn it() { assert!(std::process::Command::new(env!("CARGO_BIN_EXE_till")).status().unwrap().success()); }"#;
    project
        .write("Cargo.toml", "[workspace]\nmembers = ['cart', 'till']\nresolver = '2'\n")
        .write("cart/Cargo.toml", package("cart"))
        .write("cart/src/lib.rs", library)
        .write("cart/tests/total.rs", "#[test] fn it() { assert!(cart::total() > 0); }")
        .write("cart/tests/count.rs", "#[test] fn it() { assert!(cart::count() > 0); }")
        .write("till/Cargo.toml", package("till"))
        .write("till/src/main.rs", "fn main() { std::process::exit(0) }")
        .write("till/tests/starts.rs", starts);
    project
}

#[test]
fn a_binary_runs_when_its_code_or_a_program_that_it_starts_has_changed() {
    let project = workspace();
    project.run("run").passes();
    project.run("run").passes().selects(&[]).never_says("Saved");

    project.edit("cart/src/lib.rs", "= 2", "= 0");
    let run = project.run("run --no-fail-fast").ends(101, "failed").selects(&[DOC, COUNT]);
    run.because(COUNT, "a declaration in cart/src/lib.rs changed");
    project.run("run").ends(101, "failed").because(TOTAL, "same inputs");
    project.edit("cart/src/lib.rs", "= 0", "= 2");
    project.run("run").passes().selects(&[]);

    project.edit("cart/src/lib.rs", "> 0", "> 99");
    project.run("run").ends(101, "failed").selects(&[DOC]);
    project.edit("cart/src/lib.rs", "> 99", "> 0");
    project.edit("till/src/main.rs", "exit(0)", "exit(1)");
    project
        .run("run")
        .ends(101, "failed")
        .selects(&[TILL])
        .because(TILL, "the program target/debug/till changed");
}

#[test]
fn the_files_that_a_binary_reads_and_the_variables_count_and_other_files_do_not() {
    let mut project = workspace();
    project.write("cart/tests/count.rs", r#"#[test] fn it() { std::fs::read("prices.log").unwrap(); }"#);
    project.write("cart/prices.log", "1").write(".gitignore", "*.log").run("run").passes();
    project.write("CHANGELOG.md", "").write("cart/new.json", "");
    project.set("TERM_SESSION_ID", "another");
    project.run("plan").selects(&[]);
    project.write("cart/prices.log", "2");
    project.run("run").passes().selects(&[COUNT]).because(COUNT, "reads cart/prices.log");
    project.set("DATABASE_URL", "elsewhere");
    project.run("plan").because(UNIT, "reads the variable DATABASE_URL");
}

#[test]
fn a_test_that_invokes_the_compiler_depends_on_the_sources() {
    let project = workspace();
    let compiles = r#"#[test] fn it() {
        let words = ["--crate-type=lib", "--emit=metadata", "-Dwarnings", "--out-dir", env!("CARGO_TARGET_TMPDIR")];
        let file = ["s", "rc/lib.r", "s"].concat();
        assert!(std::process::Command::new("rustc").args(words).arg(file).status().unwrap().success());
    }"#;
    project.write("cart/tests/compiles.rs", compiles).run("run").passes();
    project.edit("cart/src/lib.rs", "{ 10 }", "{ let unused = 0; 10 }");
    let run = project
        .run("run --no-fail-fast")
        .ends(101, "failed")
        .because("test:compiles", "reads cart/src/lib.rs");
    assert_eq!(run.with("failed"), ["cart/test:compiles"]);
}

#[test]
fn a_filter_or_a_crash_earns_no_pass() {
    let project = workspace();
    project.write(
        "cart/tests/count.rs",
        "mod a { #[test] fn good() {} } mod b { #[test] fn ends() { std::process::abort() } }",
    );
    project.run("run good").passes();
    project.run("run -- --skip ends").passes();
    project.run("run --order original -- --test-threads=1").ends(101, "failed");
    let plan = project.run("plan -- --test-threads=1");
    assert!(plan.selected().contains(&"cart/test:count/a") && plan.selected().contains(&"cart/test:count/b"));
}

#[test]
fn another_runner_or_compiler_setting_runs_everything() {
    let project = workspace();
    project.run("run").passes();
    project.write(".cargo/config.toml", "[target.'cfg(all())']\nrunner = 'env'");
    project
        .run("plan")
        .selects(&[DOC, UNIT, COUNT, TOTAL, TILL])
        .because(UNIT, "how Cargo starts cart/lib:cart changed");
    project.write(".cargo/config.toml", "[build]\nrustflags = ['-Coverflow-checks=off', '-Copt-level=1']");
    project.run("plan").selects(&[DOC, UNIT, COUNT, TOTAL, TILL]);
}

#[test]
fn cargo_is_asked_what_has_changed() {
    let mut project = workspace();
    let rustc = project.plain("sh", "-c 'command -v rustc'").stdout.trim().to_owned();
    project.script("../bin/rustc", &format!(r#"exec '{rustc}' "$@""#));
    project.set("RUSTC", project.beside("bin/rustc"));
    project.write("../price", "1").write(
        "cart/build.rs",
        r#"fn main() {
        println!("cargo::rerun-if-changed=../../price");
        println!("cargo::rustc-env=PRICE={}", std::fs::read_to_string("../../price").unwrap());
    }"#,
    );
    project.write("cart/tests/count.rs", r#"#[test] fn it() { assert_eq!(env!("PRICE"), "1"); }"#);
    project.run("run").passes().builds("cold");
    project.run("run").passes().selects(&[]);

    project.write("../price", "2").run("run").ends(101, "failed");
    project.write("../price", "1").run("run").passes();
    std::fs::remove_dir_all(project.root().join("target")).unwrap();
    project.run("run").passes().builds("cold").selects(&[]);

    // Another compiler: Cargo tells one by what it says of itself, and builds anew.
    let other = format!(
        r#"if [ "$1" = -vV ]; then '{rustc}' -vV | sed 's/^commit-hash: ./commit-hash: x/; s/^rustc .*/& other/'; else exec '{rustc}' "$@" -Copt-level=1; fi"#
    );
    project.script("../bin/rustc", &other);
    project.run("plan").builds("cold").selects(&[DOC, UNIT, COUNT, TOTAL, TILL]);
}

#[test]
fn a_library_with_no_doctest_earns_a_pass_until_it_may_have_one() {
    let mut project = Sandbox::new();
    project.selecting();
    project
        .write("Cargo.toml", "[package]\nname = 'p'\nedition = '2021'")
        .write("src/lib.rs", "#[test] fn it() {}");
    project.plain("cargo", "generate-lockfile --offline").exits(0);
    assert_eq!(project.run("run").passes().with("skipped").len(), 1);
    project.run("run").passes().selects(&[]);
    project.write("src/lib.rs", "#[test] fn it() {}\n/// ```\n/// panic!()\n/// ```\npub fn f() {}");
    project.run("run").ends(101, "failed");
}
