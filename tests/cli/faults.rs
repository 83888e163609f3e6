//! A damaged store, a home that cannot be used, a checkout that moves, and a flood of output.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use crate::cargo::{module, package};
use crate::command::scripts;
use crate::support::java::{CART, POM, shop};
use crate::support::{Run, Sandbox, files_in, wait_until};

#[test]
fn a_damaged_store_is_set_aside_whole_and_the_tests_run() {
    let project = scripts(&[("bad", "exit 1"), ("good", "")]);
    let projects = project.home().join("projects");
    let damages: [fn(&mut Vec<u8>); 3] =
        [|bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes.fill(b'x'), |bytes| bytes[4096..].fill(0xff)];
    for damage in damages {
        assert_eq!(project.run("run").ends(1, "failed").never_says("damaged").json["fallback"], false);
        project.ran();
        let mut bytes = fs::read(project.store()).unwrap();
        damage(&mut bytes);
        fs::write(project.store(), &bytes).unwrap();
        let run =
            project.run("run --budget 1J").ends(1, "failed").says("set aside").says("without the budget");
        assert_eq!((&run.json["fallback"], project.ran().len()), (&true.into(), 2));
        project.run("forget").exits(0);
        assert!(files_in(&projects).iter().any(|file| fs::read(projects.join(file)).unwrap() == bytes));
    }
}

#[test]
fn a_newer_store_is_refused_and_stays_as_it_is() {
    let project = scripts(&[("good", "")]);
    project.run("run").passes();
    rusqlite::Connection::open(project.store()).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = fs::read(project.store()).unwrap();
    assert_eq!(project.run("run").ends(0, "passed").says("a newer greentest").json["fallback"], true);
    for command in ["plan", "flaky", "evaluate"] {
        project.run(command).exits(1).says("a newer greentest");
    }
    assert_eq!(fs::read(project.store()).unwrap(), before);
}

#[test]
fn a_home_that_cannot_be_made_does_not_block_the_tests() {
    let mut project = scripts(&[("good", "")]);
    project.set("GREENTEST_HOME", project.root().join("good/below a file"));
    assert_eq!(project.run("run").ends(0, "passed").says("set GREENTEST_HOME").json["fallback"], true);
    assert_eq!(project.ran(), ["good"]);
}

/// A limit on the size of files stands in for a full disk. It is met at each stage of a run in turn.
#[test]
fn a_disk_that_fills_up_changes_no_verdict_and_damages_nothing() {
    let project = scripts(&[("first", ""), ("second", ""), ("bad", "exit 1")]);
    let mut warnings = 0;
    for blocks in [1, 64, 96, 128, 192] {
        let line = format!(
            "-c 'trap \"\" XFSZ; ulimit -f {blocks}; exec \"$0\" --json' '{}'",
            env!("CARGO_BIN_EXE_greentest")
        );
        let run = project.plain("sh", &line).ends(1, "failed");
        warnings += usize::from(run.stderr.contains("the store"));
        let ran = project.ran();
        assert!(["first", "second", "bad"].into_iter().all(|unit| ran.iter().any(|it| it == unit)));
        assert_eq!(project.run("run").ends(1, "failed").never_says("warning").json["fallback"], false);
        project.ran();
    }
    assert!(warnings >= 2);
}

#[test]
fn a_checkout_may_be_linked_to_or_moved_and_its_sources_be_in_any_encoding() {
    let project = shop(POM);
    project.edit("pom.xml", "UTF-8", "ISO-8859-1");
    let save = |total: &str| {
        let text = format!(
            "package t;\r\n// größe\r\npublic class Cart {{\r\npublic int total() {{ return {total}; }}\r\npublic int count() {{ return \"é\".length() == 1 ? 2 : 0; }} }}"
        );
        project.write(CART, text.chars().map(|c| u8::try_from(c).unwrap()).collect::<Vec<u8>>());
    };
    save("10");
    project.run("run").passes();
    symlink(project.root(), project.beside("link")).unwrap();
    save("11");
    project.run("run --dir ../link").passes().selects(&["TotalTest"]).builds("narrow");

    save("0");
    fs::rename(project.root(), project.beside("moved")).unwrap();
    fs::create_dir(project.root()).unwrap();
    assert_eq!(project.run("run --dir ../moved").ends(1, "failed").with("failed"), ["TotalTest"]);
}

/// The most memory that greentest has held, in kB, whenever it was looked at.
fn run_watching_memory(project: &Sandbox) -> (Run, u64) {
    let mut child = project.greentest("--json").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut most = 0;
    wait_until(|| {
        let size =
            std::process::Command::new("ps").args(["-o", "rss=", "-p", &child.id().to_string()]).output();
        most = most.max(String::from_utf8_lossy(&size.unwrap().stdout).trim().parse().unwrap_or(0));
        child.try_wait().unwrap().is_some()
    });
    (child.wait_with_output().unwrap().into(), most)
}

#[test]
fn memory_stays_flat_under_a_flood_of_output() {
    let flood = "let block = [b'x'; 1 << 20]; for _ in 0..130 { std::io::Write::write_all(&mut std::io::stdout(), &block).unwrap(); }";
    let projects =
        [scripts(&[("unit", "head -c 1000000000 /dev/zero")]), package(&[("a", &module("flood", flood))])];
    for project in projects {
        let (run, kilobytes) = run_watching_memory(&project);
        run.passes();
        assert!((1..100_000).contains(&kilobytes), "{kilobytes} kB");
    }
}
