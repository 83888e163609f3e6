//! Selection under any other command, and the settings that selection shares.

use nix::sys::signal::Signal;

use crate::support::Sandbox;

const BOTH: [&str; 2] = ["a.sh", "b.sh"];

fn project(before: &str, inside: &str) -> Sandbox {
    let mut project = Sandbox::new();
    project.selecting();
    project.write(
        "greentest.toml",
        format!("{before}\n[command]\nlist = ['ls', 'a.sh', 'b.sh']\nrun = ['sh', '{{}}']\n{inside}"),
    );
    project.write("a.sh", "true").write("b.sh", "true").write("src/deep/lib.sh", "");
    project
}

#[test]
fn with_neither_inputs_nor_a_trace_everything_runs() {
    let project = project("", "");
    project.run("run --no-trace").passes();
    project.run("run --no-trace").passes().selects(&BOTH).because("a.sh", "no `inputs`");
}

#[test]
fn a_pass_from_before_inputs_were_observed_no_longer_counts() {
    let project = project("", "inputs = ['src']");
    project.run("run").passes();
    // The state of this input in release 61fd04f.
    let old: Vec<u8> = ["0.1.0", std::env::consts::OS, std::env::consts::ARCH]
        .iter()
        .flat_map(|part| [&(part.len() as u64).to_le_bytes(), part.as_bytes()].concat())
        .collect();
    let old = i64::from_le_bytes(blake3::hash(&old).as_bytes()[..8].try_into().unwrap());
    let store = rusqlite::Connection::open(project.store()).unwrap();
    let query = "SELECT state FROM fact WHERE name = 'greentest or the platform'";
    assert_ne!(store.query_one(query, [], |row| row.get::<_, i64>(0)).unwrap(), old);
}

#[test]
fn a_unit_depends_on_the_inputs_its_own_file_its_arguments_and_the_environment() {
    let mut project = project("", "inputs = ['src/**/*.sh']");
    project.run("run").passes();
    project.write("README", "").run("run").passes().selects(&[]);
    project.write("a.sh", ":").run("run").passes().selects(&["a.sh"]);
    project.write("src/deep/lib.sh", "#").run("plan").selects(&BOTH).because("b.sh", "reads src/deep/lib.sh");
    project.write("src/deep/lib.sh", "").run("plan").selects(&[]);
    project.run("plan -x").because("a.sh", "the command changed");
    project
        .write("src/new.sh", "")
        .run("run")
        .passes()
        .because("a.sh", "the list of files in `inputs` changed");
    project.set("MODE", "strict");
    project.run("plan").selects(&BOTH);
}

#[test]
fn a_pattern_that_matches_nothing_or_a_file_edited_meanwhile_proves_nothing() {
    let project = project("", "inputs = ['scr/**']");
    project.run("run").passes();
    project.run("plan").selects(&BOTH).because("a.sh", "`scr/**` in `inputs` matches no file");

    project.edit("greentest.toml", "scr", "src");
    project
        .write("b.sh", "sleep 0.1; echo edited > src/deep/lib.sh; : > src/deep/lib.sh")
        .run("run")
        .passes();
    project.run("plan").selects(&BOTH).because("a.sh", "src/deep/lib.sh changed while the tests ran");
}

#[test]
fn a_failure_with_the_same_inputs_takes_the_pass_away() {
    let project = project("", "inputs = ['src']");
    project.write("a.sh", "test ! -e unseen").run("run").passes();
    project.write("unseen", "").run("run --select all").ends(1, "failed");
    project.run("run").ends(1, "failed").selects(&["a.sh"]);
}

#[test]
fn a_budget_buys_the_affected_units_first_and_then_the_rest() {
    let project = project("", "inputs = ['src']");
    project.write("a.sh", "sleep 0.1").write("b.sh", "sleep 0.4").run("measure --runs 2").passes();
    project.run("run").passes().selects(&[]);
    project.write("b.sh", "sleep 0.4 #");
    assert_eq!(project.run("plan --order cheapest --budget 1kWh").with("planned"), ["b.sh", "a.sh"]);
    project.run("plan --budget 1kWh --select affected").selects(&["b.sh"]);
}

#[test]
fn new_extra_inputs_spoil_older_passes_and_a_list_for_all_vouches_for_nothing() {
    let project = project("", "inputs = ['src']");
    project.write("data/rows", "1").run("run").passes();
    project.edit("greentest.toml", "[command]", "extra-inputs = ['data']\n[command]");
    project.run("run").passes().selects(&BOTH).because("a.sh", "a rule in greentest.toml changed");
    project.write("data/rows", "2").run("run").passes().because("a.sh", "reads data/rows");
    project.edit("greentest.toml", "inputs = ['src']", "");
    project.run("run --no-trace").passes();
    project.run("plan --no-trace").selects(&BOTH);
}

#[test]
fn a_slip_in_the_rules_is_named() {
    let slips = [
        ("always-run = 'a.sh'", "`always-run`"),
        ("always_run = []", "the nearest is `always-run`"),
        ("extra-inputs = ['a[']", "unclosed character class"),
        ("extra-inputs = { 'a.sh' = 'data' }", "write it like"),
    ];
    for (line, words) in slips {
        project(line, "").say("run").exits(2).says(words);
    }
}

#[test]
fn damage_to_the_stored_passes_leaves_nothing_out() {
    for damage in [
        "UPDATE pass SET chunks = x''",
        "UPDATE chunk SET facts = x''",
        "DELETE FROM fact",
        "UPDATE fact SET name = 'x'",
    ] {
        let project = project("", "inputs = ['src']");
        project.run("run").passes();
        rusqlite::Connection::open(project.store()).unwrap().execute(damage, []).unwrap();
        project.run("run").passes().selects(&BOTH);
    }
}

#[test]
fn old_passes_are_dropped_with_all_that_only_they_needed() {
    let project = project("", "inputs = ['src']");
    for edit in 1..=100 {
        project.write("a.sh", format!("# {edit}")).say("run").exits(0);
    }
    let store = rusqlite::Connection::open(project.store()).unwrap();
    assert_eq!(
        store.query_one("SELECT count(*) FROM fact WHERE name = 'a.sh'", [], |row| row.get(0)),
        Ok(32)
    );
    project.write("a.sh", "# 69").run("plan").selects(&[]);
}

#[test]
fn ctrl_c_after_a_change_leaves_the_change_unproven() {
    let mut project = project("", "inputs = ['src']");
    project.write("a.sh", r#"echo a >> "$RAN"; test -z "$HANG" || sleep 600"#).run("run").passes();
    project.set("HANG", "1");
    project.interrupt("run --order original", 2, Signal::SIGINT).ends(130, "incomplete");
    project.run("plan").selects(&BOTH);
}
