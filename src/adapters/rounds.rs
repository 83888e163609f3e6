//! The loop of an adapter that runs a module's rounds by itself, one after another.

use std::rc::Rc;

use anyhow::Result;

use super::{AdapterEvent, Module, Round, Scheduler, Step};
use crate::inputs::InputState;
use crate::platform::interrupt;

/// Announces the module, and calls `run` for each round that `scheduler` asks for. `run` returns the round's
/// failure, if it has one. At the end the scheduler names the round that decides the module's result, and this
/// function returns that round's failure, if any. It returns `None` after Ctrl-C.
pub fn run_all<Failure>(
    module: Module,
    input_state: Rc<InputState>,
    scheduler: &mut dyn Scheduler,
    mut run: impl FnMut(Round, &mut dyn Scheduler) -> Result<Option<Failure>>,
) -> Result<Option<Failure>> {
    let id = module.id.clone();
    scheduler.handle(AdapterEvent::ModuleReady(module, input_state));
    let mut failures = Vec::new();
    loop {
        let failure = match scheduler.next_step(&id) {
            Step::Round(round) => run(round, scheduler)?,
            Step::Done { verdict } => return Ok(verdict.and_then(|round| failures.swap_remove(round))),
        };
        if interrupt::signal().is_some() {
            return Ok(None);
        }
        scheduler.handle(AdapterEvent::RoundEnds { module: id.clone(), passed: failure.is_none() });
        failures.push(failure);
    }
}
