//! The command line's definition. Nearly every option is also a `GREENTEST_*` variable and a key of
//! `greentest.toml`.
//!
//! `split` separates greentest's arguments from the build tool's, `settings` merges flags, variables and keys, and
//! `commands` implements the subcommands.

mod command_options;
pub mod commands;
#[cfg(test)]
mod manual;
mod options;
pub mod settings;
mod split;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand};
use clap_complete::Shell;

pub use command_options::{ImproveOptions, ReportOptions, ScheduleOptions};
pub use options::{
    BuildOptions, CarbonOptions, GeneralOptions, GridOptions, MeasureOptions, PipelineOptions,
    SelectionOptions,
};
pub use split::SplitArguments;
pub use values::{MeterName, ToolName};

use self::command_options::{EvaluateOptions, HotspotsOptions, HuntOptions};

const AFTER_HELP: &str = "\
Whatever is not greentest's own goes to the build tool, unchanged and in order:
  greentest clean test -pl core -Dtest='Cart*'
  greentest run --workspace import -- --nocapture

Each option of `run` can also be set by a variable, such as GREENTEST_BUDGET, or in greentest.toml.

Exit codes: 0 passed; the build tool's own if the build or a test failed; 2 bad usage; 3 incomplete;
4 energy rose; 130 Ctrl-C.";

/// Runs the Maven and Cargo tests that a change can affect, in energy order, within an energy budget
#[derive(Parser)]
#[command(name = "greentest", version, args_conflicts_with_subcommands = true, args_override_self = true)]
#[command(disable_version_flag = true, after_help = AFTER_HELP, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    run: RunOptions,
    /// Print version
    #[arg(long, action = ArgAction::Version, help_heading = None::<&str>)]
    version: (),
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the tests, in place of `mvn test` or `cargo test` (the default)
    #[command(after_help = AFTER_HELP)]
    Run(RunOptions),
    /// Build energy profiles, by running every unit several times
    Measure {
        /// Run the plain command under the meter instead, so that savings are stated against it
        #[arg(long)]
        baseline: bool,
        #[command(flatten)]
        measure: MeasureOptions,
        #[command(flatten)]
        build: BuildOptions,
        #[command(flatten)]
        general: GeneralOptions,
        #[command(flatten)]
        rest: ToolArguments,
    },
    /// Show what `run` would do and why; builds the project, but runs no test
    Plan(RunOptions),
    /// Run the tests now, and again whenever a file is saved
    Watch(RunOptions),
    /// Score every Java, Kotlin and Rust test for flakiness, from its source; builds and runs nothing
    Flaky {
        #[command(flatten)]
        hunt_options: HuntOptions,
        #[command(flatten)]
        build: BuildOptions,
        #[command(flatten)]
        general: GeneralOptions,
        #[command(flatten)]
        rest: ToolArguments,
    },
    /// Compare the orders by the energy that they spend to find a failure; runs nothing
    Evaluate {
        #[command(flatten)]
        evaluate_options: EvaluateOptions,
        #[command(flatten)]
        general: GeneralOptions,
        /// A JSON Lines file of units to use instead of this project; or the tool's arguments, as the tests had them
        #[arg(value_name = "FILE | BUILD TOOL ARGUMENTS", help_heading = None::<&str>)]
        arguments: Vec<OsString>,
    },
    /// Show where the energy goes, and what has been saved; runs nothing
    Report {
        #[command(flatten)]
        report_options: ReportOptions,
        #[command(flatten)]
        carbon: CarbonOptions,
        #[command(flatten)]
        general: GeneralOptions,
        #[command(flatten)]
        rest: ToolArguments,
    },
    /// Rank a Maven project's methods by the test energy spent in them
    Hotspots {
        #[command(flatten)]
        hotspots_options: HotspotsOptions,
        #[command(flatten)]
        general: GeneralOptions,
        #[command(flatten)]
        rest: ToolArguments,
    },
    /// Search for a patch that makes a hot Java method cheaper; changes nothing
    Improve {
        #[command(flatten)]
        improve_options: ImproveOptions,
        #[command(flatten)]
        general: GeneralOptions,
        #[command(flatten)]
        rest: ToolArguments,
    },
    /// Test a range of commits once, at its tip; if that fails, find the commit
    Batch {
        #[command(flatten)]
        selection: SelectionOptions,
        #[command(flatten)]
        build: BuildOptions,
        #[command(flatten)]
        general: GeneralOptions,
        /// The commits after A up to B, and then goals, options and filters for the build tool
        #[arg(value_name = "A..B [BUILD TOOL ARGUMENTS]", help_heading = None::<&str>)]
        arguments: Vec<OsString>,
    },
    /// Name the time and region in which a run would emit least
    Schedule {
        #[command(flatten)]
        schedule_options: ScheduleOptions,
        #[command(flatten)]
        grid: GridOptions,
        #[command(flatten)]
        general: GeneralOptions,
        #[command(flatten)]
        rest: ToolArguments,
    },
    /// Write this project's profiles, history and passes to a file
    Export {
        /// The file to write
        file: PathBuf,
        #[command(flatten)]
        general: GeneralOptions,
    },
    /// Merge exported files into this project's profiles, history and passes
    Import {
        /// Files that `export` wrote
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
        #[command(flatten)]
        general: GeneralOptions,
    },
    /// Say which meter is used, why not the others, and how to enable them
    Doctor {
        /// Check the meters under known loads for 20 seconds, and calibrate the model
        #[arg(long, conflicts_with = "recording")]
        self_test: bool,
        /// Judge a self-test's recording, or add up the CPU energy in saved powermetrics output, instead
        #[arg(long, value_name = "FILE")]
        recording: Option<PathBuf>,
        #[command(flatten)]
        general: GeneralOptions,
    },
    /// End your resident Maven processes, in every project
    Stop(GeneralOptions),
    /// Delete this project's profiles, history and passes
    Forget(GeneralOptions),
    /// Print a completion script for a shell
    Completions { shell: Shell },
}

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    selection: SelectionOptions,
    #[command(flatten)]
    build: BuildOptions,
    #[command(flatten)]
    pipeline: PipelineOptions,
    #[command(flatten)]
    grid: GridOptions,
    #[command(flatten)]
    general: GeneralOptions,
    #[command(flatten)]
    rest: ToolArguments,
}

/// Exists only to show the build tool's arguments in the help. [`SplitArguments`] removes those arguments before
/// clap sees the command line.
#[derive(Args)]
#[command(next_help_heading = None::<&str>)]
pub struct ToolArguments {
    /// Goals, options and filters for the build tool
    #[arg(value_name = "BUILD TOOL ARGUMENTS")]
    arguments: Vec<OsString>,
}
