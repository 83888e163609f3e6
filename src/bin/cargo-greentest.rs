//! `cargo greentest`: hands over to the `greentest` beside it, which takes this name to mean Cargo.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let greentest =
        env::current_exe().map_or_else(|_| "greentest".into(), |path| path.with_file_name("greentest"));
    // Cargo passes the subcommand's name first.
    let mut words = env::args_os().skip(1).peekable();
    words.next_if(|word| word == "greentest");
    let error = Command::new(&greentest).arg0("cargo-greentest").args(words).exec();
    eprintln!("error: cannot start {}: {error}; install greentest again", greentest.display());
    ExitCode::FAILURE
}
