//! Speed never changes a verdict: after each of a random series of edits, greentest ends as a clean build does.
//!
//! A series takes each kind of edit once. `STEPS` sets another length, and `SEED` gives another series.
//! With `--nocapture`, stdout has a line for each step and stderr has the commands' output.

#[path = "../support/mod.rs"]
mod support;

mod cargo;
mod edit;
mod maven;
mod series;
mod tree;
