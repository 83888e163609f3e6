//! The real binary against real Maven, Cargo and SQLite. Only energy counters are simulated.

#[path = "../support/mod.rs"]
mod support;

mod cargo;
mod command;
mod evaluate;
mod faults;
mod flaky;
mod maven_budget;
mod maven_set_ups;
mod maven_trouble;
mod maven_verdicts;
mod meters;
mod predictions;
mod reruns;
mod resident;
mod select_cargo;
mod select_command;
mod select_maven;
mod select_scenarios;
mod settings;
mod watch;
