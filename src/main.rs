//! greentest: runs the Maven and Cargo tests that a change can affect, in energy order, within a budget.
//!
//! `cli` reads the arguments and settings, and wires the other modules together. In a run, one of the `adapters`
//! builds the project and lists its units, `select` finds those that a change can affect, `plan` predicts their
//! cost and orders them, and `run` has the adapter run them. The results go to `store` and `report`. `carbon`, `ci`
//! and `improve` are features on top. `docs/architecture.md` has the whole map.

mod adapters;
mod carbon;
mod ci;
mod cli;
mod domain;
mod evaluation;
mod flaky;
mod improve;
mod inputs;
mod jvm;
mod plan;
mod platform;
mod report;
mod run;
mod rust;
mod select;
mod self_test;
mod store;

use std::env;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::cli::settings::Settings;
use crate::cli::{Cli, Command, SplitArguments, commands};
use crate::domain::exit::{Exit, UsageError};
use crate::domain::summary::Action;

/// Reading a large project's classes is mostly small allocations, at which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    inputs::trace::run_if_tracer();
    let exit = dispatch().unwrap_or_else(|error| {
        report::print_error(&error);
        if error.is::<UsageError>() { Exit::USAGE } else { Exit::FAILURE }
    });
    exit.into()
}

fn dispatch() -> Result<Exit> {
    if let Some(done) = adapters::run_if_shim() {
        return done.map(|()| Exit::SUCCESS);
    }
    let mut args = SplitArguments::split(env::args_os().skip(1))?;
    let cli = Cli::parse_from(args.for_clap());
    if env::args_os().next().is_some_and(|name| name == "cargo-greentest") {
        args.greentest_args.insert(0, "--tool=cargo".into());
    }
    if matches!(cli.command, Some(Command::Improve { .. })) {
        // `improve` has a `--select` of its own, with values that the `select` setting does not accept.
        args.greentest_args.retain(|word| !word.as_encoded_bytes().starts_with(b"--select="));
    }
    let settings = || {
        Settings::load(&args.greentest_args).inspect(|settings| report::use_colours(settings.general.color))
    };
    match cli.command {
        None | Some(Command::Run(_)) => commands::test(Action::Run, &settings()?, &args.tool_args),
        Some(Command::Measure { baseline: true, .. }) => commands::baseline(&settings()?, &args.tool_args),
        Some(Command::Measure { .. }) => commands::test(Action::Measure, &settings()?, &args.tool_args),
        Some(Command::Plan(_)) => commands::test(Action::Plan, &settings()?, &args.tool_args),
        Some(Command::Watch(_)) => commands::watch(&settings, &args.tool_args),
        Some(Command::Flaky { hunt_options, .. }) if hunt_options.hunt => {
            commands::test(Action::Hunt, &settings()?, &args.tool_args)
        }
        Some(Command::Flaky { .. }) => commands::flaky(&settings()?, &args.tool_args),
        Some(Command::Evaluate { evaluate_options, .. }) => {
            commands::evaluate(&settings()?, evaluate_options.seeds, &args.tool_args)
        }
        Some(Command::Report { report_options, .. }) => {
            commands::report(&settings()?, &report_options, &args.tool_args)
        }
        Some(Command::Hotspots { .. }) => commands::hotspots(&settings()?, &args.tool_args),
        Some(Command::Improve { improve_options, .. }) => {
            commands::improve(&settings()?, &improve_options, &args.tool_args)
        }
        Some(Command::Batch { .. }) => commands::batch(&settings()?, &args.tool_args),
        Some(Command::Schedule { schedule_options, .. }) => {
            commands::schedule(&settings()?, &schedule_options, &args.tool_args)
        }
        Some(Command::Export { file, .. }) => commands::export(&settings()?, &file),
        Some(Command::Import { files, .. }) => commands::import(&settings()?, &files),
        Some(Command::Stop(_)) => commands::stop(&settings()?),
        Some(Command::Doctor { self_test: true, .. }) => commands::self_test(&settings()?),
        Some(Command::Doctor { recording: Some(path), .. }) => commands::read_recording(&settings()?, &path),
        Some(Command::Doctor { recording: None, .. }) => commands::doctor(&settings()?),
        Some(Command::Forget(_)) => commands::forget(&settings()?),
        Some(Command::Completions { shell }) => Ok(commands::completions(shell)),
    }
}
