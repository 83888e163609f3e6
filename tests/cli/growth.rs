//! What greentest writes stays small, and a failure to write is reported.

use std::fs::{self, File};

use crate::support::Sandbox;

fn project(list: &str, run: &str) -> Sandbox {
    let mut project = Sandbox::new();
    project.selecting();
    project.write(
        "greentest.toml",
        format!("[command]\nlist = {list}\nrun = {run}\ninputs = ['greentest.toml']\n"),
    );
    project
}

#[test]
fn a_run_that_runs_nothing_adds_little_and_still_counts_its_units() {
    const RUNS: u64 = 20;
    let project = project("['seq', '-f', 'shop/com.example.shop.Discount%gTest', '200']", "['true', '{}']");
    let size_after = |runs: u64| {
        (0..runs).for_each(|_| drop(project.say("").exits(0)));
        project.say("export ../export").exits(0);
        fs::metadata(project.beside("export")).unwrap().len()
    };
    let before = size_after(2);
    assert!((size_after(RUNS) - before) / RUNS < 1000);
    let store = rusqlite::Connection::open(project.beside("export")).unwrap();
    let unaffected = "SELECT count(*) FROM outcome WHERE outcome = 'unaffected'";
    assert_eq!(store.query_one(unaffected, [], |row| row.get(0)), Ok(21 * 200));
}

#[test]
fn the_log_keeps_its_start_and_end_and_forget_deletes_it() {
    let project = project("['echo', 'a']", "['sh', '-c', 'echo first; seq 3000000; echo last', '{}']");
    project.say("").exits(0);
    let checkout = fs::read_dir(project.home().join("checkouts")).unwrap().next().unwrap().unwrap();
    let log = checkout.path().join("build.log");
    let text = fs::read_to_string(&log).unwrap();
    assert!(text.len() < 9 << 20 && text.contains("first\n1\n") && text.ends_with("last\n"));
    project.say("forget").exits(0);
    assert!(!log.exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_json_document_that_cannot_be_written_is_reported_and_a_runs_verdict_stands() {
    let project = project("['echo', 'a']", "['true', '{}']");
    for (command, succeeds) in [("plan", false), ("run", true)] {
        let mut greentest = project.greentest(&format!("{command} --json"));
        let output = greentest.stdout(File::create("/dev/full").unwrap()).output().unwrap();
        assert_eq!(output.status.success(), succeeds);
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write the JSON document"));
    }
}
