//! Selection of single tests and doctests under Cargo, and attempts to make it give a wrong verdict.

mod support;

use std::fs;

use serde_json::Value;
use support::{Run, Sandbox};

const PRICE: &str = "src/price.rs";
const STOCK: &str = "src/stock.rs";
const NOTHING: [&str; 0] = [];

/// A copy of `fixtures/shop` that has passed once.
fn shop(prepare: impl FnOnce(&mut Sandbox)) -> Sandbox {
    let mut shop = Sandbox::fixture("shop");
    shop.selecting();
    prepare(&mut shop);
    run(&shop).0.passes();
    shop
}

/// Also returns the tests that ran, sorted. A doctest is named by its item alone.
fn run(shop: &Sandbox) -> (Run, Vec<String>) {
    let run = shop.run("run --events ../events --no-fail-fast");
    let events = shop.read("../events");
    let events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let name = |event: Value| match event["name"].as_str().unwrap().split_once(" - ") {
        Some((_, item)) => format!("doc {}", item.split('(').next().unwrap()).trim().to_owned(),
        None => event["name"].as_str().unwrap().trim_start_matches("tests::").to_owned(),
    };
    let mut names: Vec<String> = events.filter(|event| event["event"] == "case-finished").map(name).collect();
    names.sort();
    (run, names)
}

/// The tests that run after a harmless edit.
#[track_caller]
fn ran_after(shop: &Sandbox, file: &str, from: &str, to: &str) -> Vec<String> {
    shop.edit(file, from, to);
    let (run, names) = run(shop);
    run.passes();
    names
}

/// Seeds a fault, which has to be caught, and then undoes it.
#[track_caller]
fn catches(shop: &Sandbox, file: &str, from: &str, to: &str) -> Run {
    let before = shop.read(file);
    shop.edit(file, from, to);
    let failed = run(shop).0.exits(101);
    shop.write(file, before);
    failed
}

/// Whether Cargo would compile the test binary of this name.
fn needs_build(shop: &Sandbox, test: &str) -> bool {
    shop.plain("cargo", &format!("test --no-run --test {test}")).exits(0).stderr.contains("Compiling")
}

#[test]
fn an_edit_to_a_body_runs_the_tests_and_doctests_that_reach_it() {
    let shop = shop(|_| {});
    assert!(!needs_build(&shop, "api"));
    // A `compile_fail` doctest runs after any edit to a body.
    let with_tax = "doc price::with_tax";
    assert_eq!(
        ran_after(&shop, PRICE, "amount + percent!", "0 + amount + percent!"),
        [with_tax, with_tax, "taxes"]
    );
    assert!(needs_build(&shop, "api"), "it has no code of that function");
    assert_eq!(run(&shop).1, NOTHING);

    shop.edit(PRICE, "amount / 2", "amount >> 1");
    let (partly, names) = run(&shop);
    assert_eq!(names, ["discounts", with_tax]);
    let unit = partly.unit("lib:shop/tests");
    assert_eq!(unit["reason"], "uses <Half as Discount>::apply() in src/price.rs, which changed");
    assert_eq!((&unit["cases"]["unaffected"], &unit["samples"]), (&6.into(), &1.into()));

    assert_eq!(
        ran_after(&shop, PRICE, ".min()", ".min_by(T::cmp)"),
        ["cheapest", "doc price::cheapest", with_tax]
    );
    assert_eq!(
        ran_after(&shop, PRICE, "{CURRENCY}\")", "{CURRENCY}\").repeat(1)"),
        ["doc price::label", with_tax, "prints"]
    );
    let shelf_users = [with_tax, "stock_is_filled", "stock_is_never_empty_handed"];
    assert_eq!(ran_after(&shop, STOCK, "    7", "    8"), shelf_users);
    assert_eq!(ran_after(&shop, STOCK, "    12", "    13"), shelf_users);
}

#[test]
fn a_comment_or_a_new_test_runs_nothing_else() {
    for setting in ["", "[profile.dev]\nopt-level = 1\n"] {
        let shop = shop(|shop| shop.edit("Cargo.toml", "[workspace]", &format!("{setting}[workspace]")));
        shop.edit("src/till.rs", "fn main", "// Moves the lines.\nfn main");
        let ran = ran_after(&shop, PRICE, "const TAX", "// Moves the lines.\n\n/// The rate.\nconst TAX");
        if setting.is_empty() {
            assert_eq!(ran, NOTHING);
            assert_eq!(ran_after(&shop, PRICE, "([2, 1])", "([3, 1])"), ["doc price::cheapest"]);
            let new_module =
                "#[cfg(test)] mod new { use super::*; #[test] fn is_exact() { assert_eq!(exact(1), 1); } }";
            assert_eq!(
                ran_after(&shop, PRICE, "fn exact", &format!("{new_module}\nfn exact")),
                ["price::new::is_exact"]
            );
            assert_eq!(
                ran_after(&shop, "tests/api.rs", "#[expect", "#[test] fn new() {}\n#[expect"),
                ["new"]
            );
        } else {
            // Optimised code has no symbol for a function that was inlined. A doctest then depends on its library.
            assert!(ran.iter().all(|test| test.starts_with("doc")), "{ran:?}");
            catches(&shop, PRICE, "amount / 2", "amount / 3");
        }
    }
}

#[test]
fn no_fault_in_a_body_is_missed() {
    let shop = shop(|_| {});
    let faults = [
        ("a trait's method", PRICE, "amount / 2", "amount / 3"),
        ("a generic function", PRICE, ".min()", ".max()"),
        ("a function in a table, after an entry that is pointed to", PRICE, "/ 100 * 100", "/ 100"),
        ("a lazy static's initialiser", STOCK, "    7", "    0"),
        ("a function that is always inlined", STOCK, "99", "98"),
        ("a program that a test starts", "src/till.rs", "+ 1", "+ 2"),
        ("a doctest", PRICE, "(10), 12", "(10), 13"),
        ("a doctest that is only compiled", PRICE, "u32::MAX", "u64::MAX"),
        ("a doctest that must not compile", PRICE, "1_u64", "1_u32"),
    ];
    for (kind, file, from, to) in faults {
        let failed = catches(&shop, file, from, to);
        assert_eq!(failed.json["verdict"], "failed", "{kind}");
        assert!(failed.units().iter().all(|unit| unit["attempts"].as_u64() <= Some(1)), "{kind} is repeated");
    }
    // Only code that never runs can tell that the future is no longer `Send`.
    catches(&shop, STOCK, "    std::future", "    let _held = std::rc::Rc::new(1);\n    std::future")
        .says("cannot be sent");
    assert_eq!(run(&shop).0.passes().with("failed"), NOTHING);
}

#[test]
fn no_fault_outside_a_body_is_missed() {
    let shop = shop(|_| {});
    let faults = [
        (PRICE, "TAX: u32 = 20", "TAX: u32 = 30"),
        (PRICE, "&str = \"EUR\"", "&str = \"GBP\""),
        (PRICE, "pub u16", "pub u32"),
        (PRICE, "$rate / 100", "$rate / 50"),
        ("build.rs", "{ 30 }", "{ 31 }"),
        ("name.txt", "Corner", "Other"),
        ("hours.txt", "5", "6"),
    ];
    for (file, from, to) in faults {
        assert_eq!(catches(&shop, file, from, to).json["verdict"], "failed", "{from}");
    }
}

#[test]
fn merged_doctests_are_selected_one_by_one_and_keep_a_process_each() {
    let sets_flag = "/// ```\n/// assert!(shop::stock::SHELF.lock().unwrap().pop().is_some());\n/// ```\n";
    let shop = shop(|shop| {
        shop.edit("Cargo.toml", "2021", "2024");
        shop.edit(STOCK, "pub fn delivery", &format!("{sets_flag}///\n{sets_flag}pub fn delivery"));
    });
    let names = ran_after(&shop, PRICE, ".min()", ".min_by(T::cmp)");
    assert_eq!(names, ["cheapest", "doc price::cheapest", "doc price::with_tax"]);
    let failed = catches(&shop, PRICE, "\"{amount} {", "\"{amount}{");
    assert_eq!(failed.unit("doc:shop")["cases"]["failed"][0], "src/price.rs - price::label (line 43)");
}

#[test]
fn tests_that_can_affect_each_other_run_together() {
    let shop = shop(|_| {});
    let spoils_shelf =
        "#[test] fn a_new_test() { stock::SHELF.lock().unwrap().push(0); }\n#[test]\n    fn slow";
    shop.edit("src/lib.rs", "#[test]\n    fn slow", spoils_shelf);
    assert_eq!(shop.run("plan").unit("lib:shop/tests")["outcome"], "planned");
    assert!(run(&shop).1.contains(&"stock_is_never_empty_handed".to_owned()));

    let sets_variable = "#[test] fn a_new_test() { std::env::set_var(\"SHOP\", \"\"); }\n#[expect";
    shop.edit("tests/api.rs", "#[expect", sets_variable);
    assert!(run(&shop).1.contains(&"limits".to_owned()));
}

#[test]
fn a_test_that_sees_the_text_of_a_source_depends_on_its_comments() {
    let tests = r#"
        #[test] fn is_tidy() { assert!(!std::fs::read_to_string("src/stock.rs").unwrap().contains("TODO")); }
        #[test] fn is_placed() { assert_eq!(shop::stock::line(), 1); }"#;
    for tracing in ["false", "true"] {
        let shop = shop(|shop| {
            shop.set("GREENTEST_NO_TRACE", tracing);
            shop.write("tests/text.rs", tests)
                .write(STOCK, format!("pub fn line() -> u32 {{ line!() }}\n{}", shop.read(STOCK)));
        });
        let failed = |run: Run| run.unit("test:text")["cases"]["failed"].clone();
        assert_eq!(failed(catches(&shop, STOCK, "    12", "    12 // TODO"))[0], "is_tidy");
        assert_eq!(failed(catches(&shop, STOCK, "pub fn line", "\npub fn line"))[0], "is_placed");
        assert!(!ran_after(&shop, PRICE, "amount / 2", "amount >> 1").contains(&"taxes".to_owned()));
    }
}

#[test]
fn a_file_that_a_macro_reads_in_secret_counts_once_the_crate_is_compiled_again() {
    let reads = r#"#[proc_macro] pub fn rate(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
        std::fs::read_to_string("rate.txt").unwrap().parse().unwrap() }"#;
    let shop = shop(|shop| {
        shop.write("rate/Cargo.toml", "[package]\nname = 'rate'\nedition = '2021'\n[lib]\nproc-macro = true");
        shop.write("rate/src/lib.rs", reads).write("rate.txt", "20");
        shop.edit("Cargo.toml", "[workspace]", "[dependencies]\nrate.path = 'rate'\n[workspace]");
        shop.edit(PRICE, "TAX: u32 = 20", "TAX: u32 = rate::rate!()");
    });
    // Cargo does not see this edit, so the tests pass under Cargo too.
    shop.write("rate.txt", "30");
    shop.run("run --select all").passes();
    catches(&shop, STOCK, "    12", "    12 // Any edit makes Cargo compile.");
}

#[test]
fn a_source_that_cargo_takes_for_unchanged_earns_no_pass_from_the_old_binary() {
    let shop = shop(|_| {});
    let file = shop.root().join(PRICE);
    let modified = fs::metadata(&file).unwrap().modified().unwrap();
    shop.edit(PRICE, "amount / 2", "amount / 3");
    fs::File::options().write(true).open(&file).unwrap().set_modified(modified).unwrap();
    shop.run("run --select all").passes();
    catches(&shop, STOCK, "    12", "    12 // Any edit makes Cargo compile.");
}

#[test]
fn a_binary_that_was_not_built_is_built_when_its_tests_are_needed() {
    let shop = shop(|_| {});
    shop.edit(PRICE, "amount / 2", "amount >> 1");
    assert_eq!(catches(&shop, "hours.txt", "5", "6").unit("test:api")["cases"]["failed"][0], "hours");

    shop.edit(PRICE, "amount >> 1", "amount / 2 + 0");
    run(&shop).0.passes();
    assert!(run_all(&shop).contains(&"shop/test:api".to_owned()));
    assert!(
        shop.home().join("checkouts").read_dir().unwrap().all(|it| it.unwrap().path().join("cargo").exists())
    );
    shop.run("forget").exits(0);
    assert!(
        shop.home().join("checkouts").read_dir().unwrap().all(|it| !it
            .unwrap()
            .path()
            .join("cargo")
            .exists())
    );
}

fn run_all(shop: &Sandbox) -> Vec<String> {
    shop.run("run --select all").passes().with("passed").into_iter().map(str::to_owned).collect()
}
