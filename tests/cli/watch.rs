//! `greentest watch`.

use std::fs::File;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Sandbox, wait_until};

#[test]
fn every_save_starts_a_run_and_nothing_else_does() {
    let mut project = Sandbox::new();
    project.selecting();
    let settings = "[command]\nlist = ['ls', 'units']\nrun = ['sh', 'units/{}']\ninputs = ['price']";
    project
        .write("greentest.toml", settings)
        .write(".gitignore", "*.log")
        .write("price", "1\n")
        .write("units/a", r#"cat price >> "$RAN"; echo $$ > out/$$; test "$(cat price)" != 2"#)
        .write("out/.keep", "");
    let said = File::create(project.beside("said")).unwrap();
    let mut child =
        project.greentest("watch").stdout(said.try_clone().unwrap()).stderr(said).spawn().unwrap();
    let mut waits = 0;
    let mut settle = || {
        waits += 1;
        wait_until(|| project.read("../said").matches("Watching").count() >= waits);
    };
    settle();
    project.write("debug.log", "").write(".price.swp", "").write("price", "1\n");
    project.write("price", "2\n");
    settle();
    project.write("greentest.toml", "budgte = 1");
    settle();
    project.write("greentest.toml", settings);
    settle();
    project.write("price", "3\n");
    settle();

    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let (mut prices, said) = (project.ran(), project.read("../said"));
    prices.dedup();
    assert_eq!(prices, ["1", "2", "3"], "{said}");
    assert!(
        said.contains("Failed.") && said.contains("no such setting") && !said.contains("debug.log"),
        "{said}"
    );
}
