//! The options that can also be set by a `GREENTEST_*` variable or by a key in `greentest.toml`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ColorChoice, value_parser};

use super::values::{Limit, MeterName, OptionalTime, Switch, ToolName, span};
use crate::carbon::{Country, Provider};
use crate::ci::shards::ShardArg;
use crate::domain::intensity::Intensity;
use crate::plan::order::Strategy;
use crate::run::RerunPolicy;
use crate::select::Select;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "What runs")]
pub struct SelectionOptions {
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
    /// Run only the units that failed when they last ran
    #[arg(long, switch())]
    pub failed: bool,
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

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Measuring")]
pub struct MeasureOptions {
    /// Run exactly N rounds, instead of until the costly units are known to 10% (10 at most)
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    pub runs: Option<u32>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "How it runs")]
#[expect(clippy::struct_excessive_bools, reason = "they are the command line's switches")]
pub struct BuildOptions {
    /// Seed for every random choice
    #[arg(long, value_name = "N", default_value = "0")]
    pub seed: u64,
    /// End and fail a test that runs for longer than this (30s, 5min); or `none`
    #[arg(long, value_name = "TIME", value_parser = OptionalTime::parse, default_value = "none", hide_default_value = true)]
    pub test_timeout: OptionalTime,
    /// Invoke the test command once for each unit, and bill its start-up to the unit
    #[arg(long, switch())]
    pub isolate: bool,
    /// Show the build tool's own output, instead of keeping it in a log
    #[arg(long, switch())]
    pub show_build: bool,
    /// Start a new Maven, and let it exit; always the case when the variable CI is set
    #[arg(long, switch())]
    pub no_resident: bool,
    /// Run the whole lifecycle after every edit, with checks such as Checkstyle
    #[arg(long, switch())]
    pub no_narrow: bool,
    /// Trace no system calls; every file of the repository then counts as an input
    #[arg(long, switch())]
    pub no_trace: bool,
    /// End a resident Maven that has been idle for this long
    #[arg(long, value_name = "SECONDS", default_value = "1800", value_parser = value_parser!(u32).range(1..))]
    pub resident_idle: u32,
    /// End a resident Maven that has grown beyond this
    #[arg(long, value_name = "MB", default_value = "2000")]
    pub resident_memory: u32,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "General")]
pub struct GeneralOptions {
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

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "In a pipeline")]
pub struct PipelineOptions {
    /// Run part K of N, from 1; `auto` or `auto/N` to ask the CI system; or `none`
    #[arg(long, value_name = "K/N")]
    pub shard: Option<ShardArg>,
    /// Balance the shards by the costs in this output of `plan --json`, which every shard must be given
    #[arg(long, value_name = "FILE")]
    pub shard_plan: Option<PathBuf>,
    /// Write the results as JUnit XML, with energy as properties
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write what happens as JSON lines, while it happens
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    /// Wait for the cleanest electricity within this time (12h); or `none`
    #[arg(long, value_name = "TIME", value_parser = OptionalTime::parse)]
    pub when_green: Option<OptionalTime>,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Carbon")]
pub struct CarbonOptions {
    /// Grams of CO2e for a kWh of your electricity; it beats --carbon-country
    #[arg(long, value_name = "GRAMS")]
    pub carbon_intensity: Option<Intensity>,
    /// Use this country's average, by its name or its ISO code
    #[arg(long, value_name = "COUNTRY", default_value = "World")]
    pub carbon_country: Country,
}

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Carbon")]
#[expect(clippy::struct_field_names, reason = "they are the options' names")]
pub struct GridOptions {
    /// Who forecasts the grid's carbon intensity
    #[arg(long, value_name = "WHO")]
    pub carbon_provider: Option<Provider>,
    /// A forecast as CSV, or as a provider's saved reply; it beats --carbon-provider
    #[arg(long, value_name = "FILE")]
    pub carbon_forecast: Option<PathBuf>,
    /// Where this machine is, as the provider or the file names it
    #[arg(long, value_name = "REGION")]
    pub carbon_region: Option<String>,
    /// The provider's base URL, if not the usual one
    #[arg(long, value_name = "URL")]
    pub carbon_url: Option<String>,
    /// Give up on the provider after this long
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = span)]
    pub carbon_timeout: Duration,
}
