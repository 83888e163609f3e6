//! Tests that the pages in `man/` match the clap definitions. `UPDATE_MAN=1 cargo test man_pages` rewrites them.

use std::path::Path;
use std::{env, fs};

use clap::CommandFactory;
use clap_mangen::Man;

use super::Cli;

#[test]
fn man_pages_are_current() {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    for command in cli.get_subcommands().chain([&cli]) {
        let page = Man::new(command.clone()).source("greentest");
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("man").join(page.get_filename());
        let mut text = Vec::new();
        page.render(&mut text).unwrap();
        if env::var_os("UPDATE_MAN").is_some() {
            fs::write(&path, &text).unwrap();
        }
        assert!(
            fs::read(&path).is_ok_and(|kept| kept == text),
            "{} is stale: set UPDATE_MAN=1",
            path.display()
        );
    }
}
