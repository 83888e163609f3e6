//! The options that belong to one subcommand.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use jiff::Timestamp;

use super::values::{Limit, Switch, percentage, span};
use crate::domain::budget::Budget;
use crate::improve::{Fitness, Goal, Search, TestSelection};

/// Only `hunt` is read from this struct. The other fields exist so that clap accepts the options and lists them in
/// the help; their values are read through [`crate::cli::settings::Settings`].
#[derive(Args)]
#[command(next_help_heading = "Hunting")]
pub struct HuntOptions {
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

/// Only `seeds` is read from this struct. The values of the other options are read through `Settings`.
#[derive(Args)]
#[command(next_help_heading = "Comparing")]
pub struct EvaluateOptions {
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

#[derive(Args)]
#[command(next_help_heading = "Reporting")]
pub struct ReportOptions {
    /// Write one self-contained page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Write a summary for a CI job or a pull request
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
    /// Write each unit's profile as a table
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
    /// Put every raw sample in that table instead
    #[arg(long, requires = "csv")]
    pub samples: bool,
    /// Exit with 4 if a unit costs more than in this export, or this output of `report --json` or `measure --json`
    #[arg(long, value_name = "FILE")]
    pub against: Option<PathBuf>,
    /// How much more a unit may cost, beyond the noise
    #[arg(long, value_name = "PERCENT", default_value = "20%", value_parser = percentage, requires = "against")]
    pub max_increase: f64,
    /// Use the profiles that --isolate has made
    #[arg(long, switch())]
    isolate: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Scheduling")]
pub struct ScheduleOptions {
    /// The run is to be over within this time
    #[arg(long, value_name = "TIME", default_value = "12h", value_parser = span)]
    pub within: Duration,
    /// The regions to choose from, with commas between [default: --carbon-region, or all of a file's]
    #[arg(long, value_name = "REGIONS", value_delimiter = ',')]
    pub regions: Vec<String>,
    /// The earliest start, such as 2027-01-31T22:00Z [default: now]
    #[arg(long, value_name = "MOMENT")]
    pub from: Option<Timestamp>,
}

/// These fields exist so that clap accepts the options and lists them in the help. Their values are read through
/// `Settings`.
#[derive(Args)]
#[command(next_help_heading = "Sampling")]
pub struct HotspotsOptions {
    /// Sample N rounds of the suite, and merge them [default: 3]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    runs: Option<u32>,
    /// Show the build tool's own output, instead of keeping it in a log
    #[arg(long, switch())]
    show_build: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Searching")]
pub struct ImproveOptions {
    /// The method, as pkg.Class#name [default: the hottest]
    #[arg(long, value_name = "METHOD")]
    pub method: Option<String>,
    /// Share the budget among the N hottest methods; after Ctrl-C, the same command resumes
    #[arg(long, value_name = "N", conflicts_with = "method", value_parser = value_parser!(u32).range(1..=1000))]
    pub top: Option<u32>,
    /// Write the patch here as a unified diff, and any further ones to FILE.2 and so on; none is ever applied
    #[arg(long, value_name = "FILE")]
    pub patch: Option<PathBuf>,
    /// How patches are found
    #[arg(long, value_name = "HOW", default_value = "gp")]
    pub search: Search,
    /// The patches in a generation
    #[arg(long, value_name = "N", default_value = "40", value_parser = value_parser!(u32).range(1..=10_000))]
    pub population: u32,
    /// Local search tries as many patches as so many generations have
    #[arg(long, value_name = "N", default_value = "10", value_parser = value_parser!(u32).range(1..=10_000))]
    pub generations: u32,
    /// Seed for every random choice
    #[arg(long, value_name = "N", default_value = "0")]
    pub seed: u64,
    /// Keep within this much energy (2Wh), wall time (10min) or share of one build with its tests (3000%)
    #[arg(long)]
    pub budget: Option<Budget>,
    /// Which units test the variants
    #[arg(long, value_name = "WHICH", default_value = "affected")]
    pub select: TestSelection,
    /// What a patch is to save
    #[arg(long, value_name = "WHAT", default_value = "energy")]
    pub fitness: Fitness,
    /// What to look for
    #[arg(long, value_name = "WHAT", default_value = "best")]
    pub goal: Goal,
    /// Show the build tool's own output, instead of keeping it in a log
    #[arg(long, switch())]
    show_build: bool,
}
