//! The `ignore-` settings, the advice to use them, and what an export shows of variables.

use rusqlite::Connection;

use crate::support::Sandbox;

const TABLE: &str = "[command]\nlist = ['printf', 'a\\nb\\n']\nrun = ['cat', 'data', 'out/stamp', '{}']\n";

fn project() -> Sandbox {
    let mut project = Sandbox::new();
    project.selecting();
    project.write("greentest.toml", TABLE).write(".gitignore", "out\n");
    for file in ["a", "b", "data", "out/stamp"] {
        project.write(file, "");
    }
    project
}

#[test]
fn an_input_that_keeps_changing_is_named_with_the_line_that_ignores_it() {
    let mut project = project();
    let mut job = |number: &str, settings: &str| {
        project.set("BUILD_ID", number);
        project.write("out/stamp", number).write("greentest.toml", format!("{settings}{TABLE}"));
        project.run("run").passes()
    };
    job("1", "");
    job("2", "").never_says("ignore-");
    let lines = "  ignore-inputs = [\"out/stamp\"]\n  ignore-variables = [\"BUILD_ID\"]\n";
    job("3", "").says("makes 2 units run").says(lines);
    job("4", lines).because("a", "a rule in greentest.toml changed").never_says("ignore-");
    job("5", lines).selects(&[]);
    job("5", &lines.replace("[\"BUILD_ID", "[\"BUILD_ID\", \"BUILD_ID")).selects(&[]);
    job("5", "").selects(&["a", "b"]);
}

#[test]
fn a_file_that_is_being_edited_is_neither_advised_against_nor_ignored_with_its_neighbour() {
    let project = project();
    project.write("greentest.toml", format!("ignore-inputs = ['./out/']\n{TABLE}"));
    for text in ["1", "2", "3"] {
        project.write("data", text).run("run").passes().selects(&["a", "b"]).never_says("ignore-");
    }
    project.write("out/stamp", "new").run("run").passes().selects(&[]);
    project
        .write("greentest.toml", "ignore-variables = 'A'")
        .say("")
        .exits(2)
        .says("write it like [\"BUILD_NUMBER\"");
}

#[test]
fn an_export_cannot_confirm_a_guess_of_a_variable() {
    let mut project = project();
    project.set("PASSWORD", "hunter2");
    project.run("run").passes();
    project.set("PASSWORD", "hunter3");
    project.run("run").passes().because("a", "the variable PASSWORD");
    // Release 61fd04f stored a fact for each variable.
    let old = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/stored/format-5/export.greentest");
    project.say(&format!("import '{old}'")).exits(0);
    project.say("export ../export").exits(0);

    let export = Connection::open(project.beside("export")).unwrap();
    let count = |rows: &str| export.query_one(&format!("SELECT count(*) FROM {rows}"), [], |row| row.get(0));
    assert_eq!(count("part WHERE name = 'PASSWORD'"), Ok(2));
    for rows in [
        "part WHERE state NOT BETWEEN 0 AND 15",
        "fact WHERE kind = 'variable'",
        "pragma_freelist_count WHERE freelist_count",
    ] {
        assert_eq!(count(rows), Ok(0), "{rows}");
    }
}
