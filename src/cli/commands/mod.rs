//! The subcommands. Each one connects the lower layers, and leaves it to them to decide which tests run.

mod baseline;
mod batch;
mod detect;
mod doctor;
mod evaluate;
mod exchange;
mod flaky;
mod hotspots;
mod improve;
mod invocation;
mod meter;
mod past;
mod policy;
mod report;
mod schedule;
mod self_test;
mod test;
mod watch;

use std::fs;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

pub use baseline::baseline;
pub use batch::batch;
pub use doctor::{doctor, read_recording};
pub use evaluate::evaluate;
pub use exchange::{export, import};
pub use flaky::flaky;
pub use hotspots::hotspots;
pub use improve::improve;
pub use report::report;
pub use schedule::schedule;
pub use self_test::self_test;
pub use test::test;
pub use watch::watch;

use crate::adapters::{CargoCache, ResidentDir};
use crate::cli::Cli;
use crate::cli::settings::Settings;
use crate::domain::cost::count;
use crate::domain::exit::Exit;
use crate::domain::notice::Notice;
use crate::domain::summary::SCHEMA;
use crate::improve::Campaign;
use crate::inputs::trace::Tracing;
use crate::platform::project;
use crate::report::{Console, print_json};

pub fn forget(settings: &Settings) -> Result<Exit> {
    let (project, _) = detect::detect(settings, &[])?;
    let console = Console::new(settings.general.json);
    let _lock = project::lock(&project.checkout, || console.notice(&Notice::LockBusy))?;
    ResidentDir { checkout: project.checkout.clone() }.forget();
    Tracing::forget(&project.checkout);
    CargoCache::of(&project.checkout).forget();
    for file in [project.log(), Campaign::file(&project.checkout)].iter().filter(|file| file.exists()) {
        fs::remove_file(file).with_context(|| format!("cannot delete {}", file.display()))?;
    }
    // Delete the whole folder, since SQLite keeps its write-ahead log beside the store.
    let folder = project.store.parent().filter(|folder| folder.exists());
    if let Some(folder) = folder {
        fs::remove_dir_all(folder).with_context(|| format!("cannot delete {}", folder.display()))?;
    }
    let message =
        if folder.is_some() { "Deleted the profiles and history of" } else { "Nothing is stored for" };
    console.line(format_args!("{message} {}.", project.root.display()));
    if settings.general.json {
        print_json(&json!({"schema": SCHEMA, "command": "forget", "deleted": folder.is_some()}))?;
    }
    Ok(Exit::SUCCESS)
}

/// Stops every resident Maven, first waiting for any build in progress.
pub fn stop(settings: &Settings) -> Result<Exit> {
    let console = Console::new(settings.general.json);
    let mut stopped = 0;
    for resident_dir in ResidentDir::with_live_resident(&project::home()) {
        let _lock = project::lock(&resident_dir.checkout, || console.notice(&Notice::ResidentIsBusy))?;
        stopped += usize::from(resident_dir.stop());
    }
    match stopped {
        0 => console.line("No resident Maven is running."),
        _ => console.line(format_args!("Stopped {}.", count(stopped, "resident Maven"))),
    }
    if settings.general.json {
        print_json(&json!({"schema": SCHEMA, "command": "stop", "stopped": stopped}))?;
    }
    Ok(Exit::SUCCESS)
}

pub fn completions(shell: Shell) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "greentest", &mut script);
    Console::new(false).line(String::from_utf8_lossy(&script).trim_end());
    Exit::SUCCESS
}
