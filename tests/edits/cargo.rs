//! The series under Cargo. It takes no edit that Cargo itself would miss without a clean build.

use std::fs;
use std::path::Path;

use rand_chacha::ChaCha8Rng;

use crate::edit::{Edit, FAILING, State};
use crate::series::{COMPILE_ERROR, Outcome, Series, Tool};
use crate::support::{Run, Sandbox};
use crate::tree::Tree;

const NEW_FILE: &str = "test binary";

/// It does not declare its second file, so whoever edits that touches the script as well.
const BUILD_SCRIPT: &str = r#"fn main() {
    println!("cargo::rerun-if-changed=../../outside/declared");
    println!("cargo::rerun-if-env-changed=CART_SCRIPT");
    for name in ["declared", "undeclared"] {
        println!("cargo::rustc-env={name}={}", std::fs::read_to_string(format!("../../outside/{name}")).unwrap());
    }
    println!("cargo::rustc-env=variable={}", std::env::var("CART_SCRIPT").unwrap_or("1".into()));
}"#;

const READERS: &str = "
fn number(text: &str) -> u32 { text.parse().unwrap() }
fn file(path: &str) -> u32 { number(&std::fs::read_to_string(path).unwrap()) }
fn variable(name: &str) -> u32 { std::env::var(name).map_or(1, |text| number(&text)) }
";

struct Cargo {
    ours: Sandbox,
    twin: Sandbox,
}

/// A module with one test, which is a unit of its own.
fn test(name: &str, number: &str) -> String {
    format!("mod {name} {{ use super::*; #[test] fn it() {{ assert_ne!({number}, {FAILING}); }} }}\n")
}

fn failing_if(condition: &str) -> String {
    format!("if {condition} {{ {FAILING} }} else {{ 1 }}")
}

fn manifests(state: &State, tree: &mut Tree) {
    let package = |name: &str| format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
    let [overflow, assertions] = ["overflow_checks", "debug_assertions"].map(|name| !state.fails(name));
    tree.file(
        "Cargo.toml",
        format!(
            "[workspace]\nmembers = ['cart', 'till']\nresolver = '2'\n\
             [profile.dev]\ndebug = false\noverflow-checks = {overflow}\ndebug-assertions = {assertions}\n"
        ),
    );
    let (description, features) =
        (state.number("description"), if state.fails("feature") { "'strict'" } else { "" });
    tree.file(
        "cart/Cargo.toml",
        format!(
            "{}description = '{description}'\n[features]\ndefault = [{features}]\nstrict = []\n\
             [dependencies]\nrates.path = '../../outside/rates'\n",
            package("cart")
        ),
    );
    tree.file("till/Cargo.toml", package("till") + "[[bin]]\nname = 'till'\ntest = false\n");
    tree.file("../outside/rates/Cargo.toml", package("rates"));
}

fn settings(state: &State, tree: &mut Tree) {
    let number = |name| state.number(name);
    let flags = if state.fails("rustflags") { ", '--cfg=flagged'" } else { "" };
    let mut own = format!(
        "include = ['../../outside/team.toml']\nbuild.rustflags = ['-Awarnings'{flags}]\nenv.CART_CONFIG = '{}'\n",
        number("config_env")
    );
    let mut included = format!("env.CART_INCLUDED = '{}'\n", number("included_env"));
    // Cargo takes only one runner, so it sets the variables of both tests.
    let [first, second] = ["runner", "included_runner"].map(number);
    let runner = format!(
        "target.'cfg(unix)'.runner = ['env', 'CART_RUNNER={first}', 'CART_INCLUDED_RUNNER={second}']\n"
    );
    if second != 1 {
        included += &runner;
    } else if first != 1 {
        own += &runner;
    }
    tree.file(".cargo/config.toml", own);
    tree.file("../outside/team.toml", included);
    for (variable, name) in [
        ("CART_VARIABLE", "variable"),
        ("CART_COMPILED", "compiled_variable"),
        ("CART_SCRIPT", "script_variable"),
    ] {
        tree.variables.extend((number(name) != 1).then(|| (variable, number(name).to_string())));
    }
}

fn library(state: &State) -> String {
    let [body, most, example] = ["body", "constant", "doctest"].map(|name| state.number(name));
    let kind = if state.has("signature") { "u64" } else { "u32" };
    let end = if state.has(COMPILE_ERROR) { "+" } else { "" };
    let overflows = "std::panic::catch_unwind(|| std::hint::black_box(u8::MAX) + 1).is_ok()";
    let tests = [
        test("body", "total()"),
        test("test_body", &state.number("test_body").to_string()),
        test("included_file", r#"number(include_str!("../../../outside/included"))"#),
        test("description", r#"number(env!("CARGO_PKG_DESCRIPTION"))"#),
        test("feature", &failing_if(r#"cfg!(feature = "strict")"#)),
        test("overflow_checks", &failing_if(overflows)),
        test("debug_assertions", &failing_if("!cfg!(debug_assertions)")),
        test("rustflags", &failing_if("cfg!(flagged)")),
        test("script_input", r#"number(env!("declared"))"#),
        test("touch_to_rebuild", r#"number(env!("undeclared"))"#),
        test("script_variable", r#"number(env!("variable"))"#),
        test("compiled_variable", r#"option_env!("CART_COMPILED").map_or(1, number)"#),
    ];
    format!(
        "/// ```\n/// assert_ne!(cart::doctest({example}), {FAILING});\n/// ```\n\
         pub fn doctest(number: u32) -> u32 {{ number }}\n\
         pub const MOST: u32 = {most};\n\
         pub fn total() -> {kind} {{ {body} {end} }}\n\
         pub fn rate() -> u32 {{ rates::rate() }}\n{READERS}{}",
        tests.concat()
    )
}

/// Each binary costs a link in every clean build, so there are few.
fn code(state: &State, tree: &mut Tree) {
    let reads = [
        test("body_downstream", "cart::total()"),
        test("constant", "cart::MOST"),
        test("outside_crate", "cart::rate()"),
        test("data_file", r#"file("price")"#),
        test("ignored_file", r#"file("generated/number")"#),
        test("outside_file", r#"file("../../outside/number")"#),
        test("new_outside_file", &failing_if(r#"std::path::Path::new("../../outside/new").exists()"#)),
        test(
            "outside_listing",
            &failing_if(r#"std::fs::read_dir("../../outside/list").unwrap().count() > 1"#),
        ),
        test("file_link", r#"file("file-link")"#),
        test("folder_link", r#"file("folder-link/number")"#),
        test("outside_link", r#"file("../../outside/current/number")"#),
        test("variable", r#"variable("CART_VARIABLE")"#),
        test("config_env", r#"variable("CART_CONFIG")"#),
        test("included_env", r#"variable("CART_INCLUDED")"#),
        test("runner", r#"variable("CART_RUNNER")"#),
        test("included_runner", r#"variable("CART_INCLUDED_RUNNER")"#),
    ];
    let output =
        |command: &str| format!("number(&String::from_utf8({command}.output().unwrap().stdout).unwrap())");
    let starts = [
        test("program_body", &output(r#"Command::new(env!("CARGO_BIN_EXE_till"))"#)),
        test("program_input", &output(r#"Command::new("cat").arg("../../outside/input")"#)),
    ];
    let number = |name| state.number(name);
    tree.file("cart/build.rs", BUILD_SCRIPT);
    tree.file("cart/src/lib.rs", library(state));
    tree.file("cart/tests/reads.rs", READERS.to_owned() + &reads.concat());
    tree.file("till/src/main.rs", format!(r#"fn main() {{ print!("{}"); }}"#, number("program_body")));
    tree.file("till/tests/starts.rs", format!("use std::process::Command;{READERS}{}", starts.concat()));
    tree.file(
        "../outside/rates/src/lib.rs",
        format!("pub fn rate() -> u32 {{ {} }}", number("outside_crate")),
    );
    tree.file("../outside/included", number("included_file"));
    tree.file("../outside/declared", number("script_input"));
    tree.file("../outside/undeclared", number("touch_to_rebuild"));
    tree.touches.insert("../outside/undeclared", "cart/build.rs");
    if state.has(NEW_FILE) {
        tree.file("till/tests/new.rs", test("new_binary", &number("new_binary").to_string()));
    }
}

fn data(state: &State, tree: &mut Tree) {
    let number = |name| state.number(name);
    tree.file(".gitignore", "target\ngenerated\n");
    tree.file("cart/price", number("data_file"));
    tree.file("cart/generated/number", number("ignored_file"));
    tree.file("../outside/number", number("outside_file"));
    tree.file("../outside/input", number("program_input"));
    tree.file("../outside/list/first", "");
    for (name, path) in
        [("new_outside_file", "../outside/new"), ("outside_listing", "../outside/list/second")]
    {
        if state.fails(name) {
            tree.file(path, "");
        }
    }
    tree.link_targets("data");
    tree.link_targets("../outside");
    tree.link("cart/file-link", format!("../data/{}/number", number("file_link")));
    tree.link("cart/folder-link", format!("../../outside/{}", number("folder_link")));
    tree.link("../outside/current", number("outside_link").to_string());
}

fn cargo_cleans(project: &Sandbox, _: &State) {
    project.plain("cargo", "clean").exits(0);
}

fn cargo_builds(project: &Sandbox, _: &State) {
    project.plain("cargo", "test --no-run").exits(0);
}

/// libtest names a doctest as `cart/src/lib.rs - doctest (line 1)`.
fn sorted_names<'a>(cases: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut names: Vec<String> = cases.map(|case| case.rsplit(" - ").next().unwrap().to_owned()).collect();
    names.sort_unstable();
    names
}

fn remove_folder(folder: &Path) {
    if folder.exists() {
        fs::remove_dir_all(folder).unwrap();
    }
}

impl Tool for Cargo {
    const ARGUMENTS: &str = "--no-fail-fast";

    fn edits(_: &mut ChaCha8Rng) -> Vec<Vec<Edit>> {
        let numbers = "body test_body constant doctest program_body description config_env included_env runner \
            included_runner data_file ignored_file outside_file outside_crate included_file script_input \
            touch_to_rebuild program_input file_link folder_link outside_link variable compiled_variable script_variable";
        let switches = "feature overflow_checks debug_assertions rustflags new_outside_file outside_listing";
        let others = [
            Edit::Harmless("body"),
            Edit::Harmless("outside_file"),
            Edit::Toggle("signature"),
            Edit::Beside("body", "cargo clean", cargo_cleans),
            Edit::Beside("body", "Cargo builds", cargo_builds),
            Edit::SameTime("data_file"),
            Edit::EarlierTime("outside_file"),
            Edit::Touch,
            Edit::SetBack,
            Edit::BranchSwitch,
        ];
        let single =
            numbers.split(' ').map(Edit::Number).chain(switches.split(' ').map(Edit::Switch)).chain(others);
        let mut groups: Vec<Vec<Edit>> = single.map(|edit| vec![edit]).collect();
        groups.push(vec![Edit::On(NEW_FILE), Edit::Number("new_binary"), Edit::Off(NEW_FILE)]);
        groups.push(vec![Edit::On(COMPILE_ERROR), Edit::Off(COMPILE_ERROR)]);
        groups
    }

    fn tree(&self, state: &State) -> Tree {
        let mut tree = Tree::default();
        code(state, &mut tree);
        // Cargo keeps a build for each set of features and flags, and tells from times alone whether it is stale.
        tree.timed = tree.files.keys().cloned().collect();
        manifests(state, &mut tree);
        settings(state, &mut tree);
        data(state, &mut tree);
        tree
    }

    fn projects(&self) -> [&Sandbox; 2] {
        [&self.ours, &self.twin]
    }

    fn outcome(&self, run: &Run) -> Outcome {
        let failed = run.units().iter().filter(|unit| unit["outcome"] == "failed");
        let cases = failed.flat_map(|unit| unit["cases"]["failed"].as_array().unwrap());
        let failing = sorted_names(cases.map(|case| case.as_str().unwrap()));
        Outcome { code: run.code, is_built: true, tests: run.units().len(), failing, classes: Vec::new() }
    }

    fn clean_build(&self, tree: &Tree) -> Outcome {
        remove_folder(&self.twin.root().join("target"));
        let run = tree.run(self.twin.command("cargo", &format!("test {}", Self::ARGUMENTS)));
        let lines = run.stdout.lines().filter_map(|line| line.strip_prefix("test ")?.split_once(" ... "));
        let failing =
            sorted_names(lines.clone().filter(|(_, result)| *result == "FAILED").map(|(name, _)| name));
        let tests = lines.count();
        Outcome { code: run.code, is_built: tests > 0, tests, failing, classes: Vec::new() }
    }
}

#[test]
fn one_series() {
    let mut ours = Sandbox::new();
    ours.selecting();
    Series::take(Cargo { ours, twin: Sandbox::new() });
}
