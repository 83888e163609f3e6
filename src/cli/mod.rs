//! The command line. Nearly every option here is also a `GREENTEST_*` variable and a key of `greentest.toml`.

#[cfg(test)]
mod manual;
mod split;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Args, ColorChoice, Parser, Subcommand, ValueEnum, value_parser};
use clap_complete::Shell;

pub use split::Words;

use crate::budget::Budget;
use crate::order::Strategy;
use crate::run::RerunPolicy;
use crate::select::Select;

const AFTER_HELP: &str = "\
Whatever is not greentest's own goes to the build tool, unchanged and in order:
  greentest clean test -pl core -Dtest='Cart*'
  greentest run --workspace import -- --nocapture

Each option of `run` can also be set by a variable, such as GREENTEST_BUDGET, or in greentest.toml.

Exit codes: 0 passed; the build tool's own if the build or a test failed; 2 bad usage; 3 incomplete; 130 Ctrl-C.";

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
        #[command(flatten)]
        measuring: Measuring,
        #[command(flatten)]
        building: Building,
        #[command(flatten)]
        everywhere: Everywhere,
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
        hunting: Hunting,
        #[command(flatten)]
        building: Building,
        #[command(flatten)]
        everywhere: Everywhere,
        #[command(flatten)]
        rest: ToolArguments,
    },
    /// Compare the orders by the energy that they spend to find a failure; runs nothing
    Evaluate {
        #[command(flatten)]
        comparing: Comparing,
        #[command(flatten)]
        everywhere: Everywhere,
        /// A JSON Lines file of units to use instead of this project; or the tool's arguments, as the tests had them
        #[arg(value_name = "FILE | BUILD TOOL ARGUMENTS", help_heading = None::<&str>)]
        arguments: Vec<OsString>,
    },
    /// Say which meter is used, why not the others, and how to enable them
    Doctor {
        /// Add up the CPU energy in saved powermetrics output instead
        #[arg(long, value_name = "FILE")]
        recording: Option<PathBuf>,
        #[command(flatten)]
        everywhere: Everywhere,
    },
    /// End your resident Maven processes, in every project
    Stop(Everywhere),
    /// Delete this project's profiles, history and passes
    Forget(Everywhere),
    /// Print a completion script for a shell
    Completions { shell: Shell },
}

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    choosing: Choosing,
    #[command(flatten)]
    building: Building,
    #[command(flatten)]
    everywhere: Everywhere,
    #[command(flatten)]
    rest: ToolArguments,
}

/// Here for the help alone: [`Words`] takes these out before clap sees the command line.
#[derive(Args)]
#[command(next_help_heading = None::<&str>)]
pub struct ToolArguments {
    /// Goals, options and filters for the build tool
    #[arg(value_name = "BUILD TOOL ARGUMENTS")]
    arguments: Vec<OsString>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "What runs")]
pub struct Choosing {
    /// Stop at this much energy (800mWh, 2.9kJ), wall time (90s) or share of the suite (30%); or `none`
    #[arg(long, value_parser = Limit::parse, default_value = "none", hide_default_value = true)]
    pub budget: Limit,
    /// The order of the units
    #[arg(long, default_value = "auto")]
    pub order: Strategy,
    /// How many of the most dissimilar units each greedy step considers
    #[arg(long, value_name = "N", default_value = "30", value_parser = value_parser!(u32).range(1..))]
    pub kappa: u32,
    /// How many of those each greedy step takes
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u32).range(1..))]
    pub rho: u32,
    /// Which units are candidates [default: affected; with a budget, all, the affected ones first]
    #[arg(long, value_name = "WHICH")]
    pub select: Option<Select>,
    /// Which failed units are run again in the hope that they pass
    #[arg(long, value_name = "WHICH", default_value = "predicted")]
    pub rerun_policy: RerunPolicy,
    /// Run a failed unit again at most this often
    #[arg(long, value_name = "N", default_value = "2", value_parser = value_parser!(u32).range(0..=100))]
    pub reruns: u32,
    /// Fail the build if a test fails and then passes
    #[arg(long, switch())]
    pub flaky_fails: bool,
    /// Start no unit after the first failure
    #[arg(long, switch())]
    pub bail: bool,
    /// Exit with 3 unless every unit ran or was unaffected
    #[arg(long, switch())]
    pub require_complete: bool,
}

/// All but `hunt` are here for the help alone: [`crate::settings::Settings`] reads them.
#[derive(Args)]
#[command(next_help_heading = "Hunting")]
pub struct Hunting {
    /// Build, and repeat only the suspects, to expose flakes
    #[arg(long)]
    pub hunt: bool,
    /// Stop at this much energy (800mWh, 2.9kJ), wall time (90s) or share of one full run (300%)
    #[arg(long, value_parser = Limit::parse, requires = "hunt")]
    budget: Option<Limit>,
    /// Run each suspect N times, unless it flakes sooner [default: 10]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000), requires = "hunt")]
    runs: Option<u32>,
    /// Fail if a flake is exposed
    #[arg(long, switch())]
    flaky_fails: bool,
}

/// All but `seeds` are here for the help alone.
#[derive(Args)]
#[command(next_help_heading = "Comparing")]
pub struct Comparing {
    /// How many seeds each order is tried with
    #[arg(long, value_name = "N", default_value = "50", value_parser = value_parser!(u32).range(1..=10_000))]
    pub seeds: u32,
    /// The first of them
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    /// How many of the most dissimilar units each greedy step considers
    #[arg(long, value_name = "N", default_value = "30", value_parser = value_parser!(u32).range(1..))]
    kappa: u32,
    /// How many of those each greedy step takes
    #[arg(long, value_name = "N", default_value = "1", value_parser = value_parser!(u32).range(1..))]
    rho: u32,
    /// Use the profiles that --isolate has made
    #[arg(long, switch())]
    isolate: bool,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Measuring")]
pub struct Measuring {
    /// Run exactly N rounds, instead of until the costly units are known to 10% (10 at most)
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    pub runs: Option<u32>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "How it runs")]
pub struct Building {
    /// Seed for every random choice
    #[arg(long, value_name = "N", default_value = "0")]
    pub seed: u64,
    /// Invoke the test command once for each unit, and bill its start-up to the unit
    #[arg(long, switch())]
    pub isolate: bool,
    /// Show the build tool's own output, instead of keeping it in a log
    #[arg(long, switch())]
    pub show_build: bool,
    /// Start a new Maven, and let it exit; so it always is when CI is set
    #[arg(long, switch())]
    pub no_resident: bool,
    /// Run the whole lifecycle after every edit, with checks such as Checkstyle
    #[arg(long, switch())]
    pub no_narrow: bool,
    /// End a resident Maven that has been idle for this long
    #[arg(long, value_name = "SECONDS", default_value = "1800", value_parser = value_parser!(u32).range(1..))]
    pub resident_idle: u32,
    /// End a resident Maven that has grown beyond this
    #[arg(long, value_name = "MB", default_value = "2000")]
    pub resident_memory: u32,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "General")]
pub struct Everywhere {
    /// Work in this folder instead of the current one
    #[arg(long, value_name = "FOLDER")]
    pub dir: Option<PathBuf>,
    /// The build tool, if the folder does not tell
    #[arg(long)]
    pub tool: Option<ToolName>,
    /// Print one JSON document on stdout, and all else on stderr
    #[arg(long, switch())]
    pub json: bool,
    /// Where energy figures come from
    #[arg(long, default_value = "auto")]
    pub meter: MeterName,
    /// Ask for your password once, so that the meter's reader (and nothing else) runs as root
    #[arg(long, switch())]
    pub sudo: bool,
    /// When to use colours
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
}

trait Switch {
    /// A flag that also takes `=false`, so that one source of settings can undo another.
    fn switch(self) -> Self;
}

impl Switch for Arg {
    fn switch(self) -> Self {
        self.action(ArgAction::Set)
            .value_parser(BoolishValueParser::new())
            .num_args(0..=1)
            .require_equals(true)
            .value_name("BOOL")
            .default_missing_value("true")
            .default_value("false")
            .hide_default_value(true)
            .hide_possible_values(true)
    }
}

/// A budget, or none.
#[derive(Clone, Copy, Debug)]
pub struct Limit(pub Option<Budget>);

impl Limit {
    fn parse(text: &str) -> Result<Self, String> {
        if text == "none" { Ok(Self(None)) } else { text.parse().map(Some).map(Self) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ToolName {
    Maven,
    Cargo,
    /// The [command] table of greentest.toml
    Command,
}

impl ToolName {
    pub fn label(self) -> &'static str {
        match self {
            Self::Maven => "maven",
            Self::Cargo => "cargo",
            Self::Command => "command",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum MeterName {
    Auto,
    Powercap,
    Perf,
    Powermetrics,
    Rusage,
    Model,
}
