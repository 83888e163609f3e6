//! The loop of an adapter that runs a module's rounds by itself, one after another.

use std::rc::Rc;

use anyhow::Result;

use super::{Director, Module, Report, Round, Step};
use crate::inputs::World;
use crate::platform::interrupt;

/// Runs the rounds that `director` asks for. `run` gives a round's failure, if it has one; the
/// failure that stands is returned.
pub fn play<Failure>(
    module: Module,
    world: Rc<World>,
    director: &mut dyn Director,
    mut run: impl FnMut(Round, &mut dyn Director) -> Result<Option<Failure>>,
) -> Result<Option<Failure>> {
    let id = module.id.clone();
    director.hear(Report::ModuleReady(module, world));
    let mut failures = Vec::new();
    loop {
        let failure = match director.next_step(&id) {
            Step::Round(round) => run(round, director)?,
            Step::Done { verdict } => return Ok(verdict.and_then(|round| failures.swap_remove(round))),
        };
        if interrupt::signal().is_some() {
            return Ok(None);
        }
        director.hear(Report::RoundEnds { module: id.clone(), passed: failure.is_none() });
        failures.push(failure);
    }
}
