//! Budgets under Maven, and the less usual ways to set up Surefire. They take long, so `.ci/run` runs them.

#[path = "../support/mod.rs"]
mod support;

mod budget;
mod set_ups;
