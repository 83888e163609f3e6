//! The real binary against real Maven, Cargo and SQLite. Only energy counters are simulated.

#[path = "../support/mod.rs"]
mod support;

mod batch;
mod carbon;
mod cargo;
mod command;
mod evaluate;
mod exchange;
mod failures;
mod faults;
mod flaky;
mod growth;
mod hangs;
mod ignored;
mod layers;
mod maven_trouble;
mod maven_verdicts;
mod meters;
mod predictions;
mod reports;
mod reruns;
mod resident;
mod run_files;
mod savings;
mod select_cargo;
mod select_command;
mod select_maven;
mod select_scenarios;
mod settings;
mod shards;
mod stored;
#[cfg(target_os = "linux")]
mod tracing;
mod watch;
