//! Turns a round into processes, and keeps the cores busy with them.
//!
//! The pinned units run as under Cargo: a binary's together, and one binary at a time. The others
//! get a process for each run of neighbours, and the next starts as soon as a core is free.

use std::collections::HashMap;
use std::ptr;

use super::batch::{Batch, TESTS_FAILED};
use super::binary::{Binary, Contents};
use crate::exit::Exit;
use crate::tools::watched::{Happening, Watched};
use crate::tools::{Case, Director, Report, Round};
use crate::unit::UnitId;
use crate::world::World;

pub struct Schedule<'a> {
    /// Each unit's binary, and its place there.
    homes: HashMap<&'a UnitId, (&'a Binary, usize)>,
    world: &'a World,
    fail_fast: bool,
    watched: Watched,
    running: HashMap<u32, Batch<'a>>,
    /// One of them must have the machine to itself.
    is_exclusive: bool,
    /// The first binary to fail, and how.
    failure: Option<(&'a Binary, Exit)>,
}

impl<'a> Schedule<'a> {
    pub fn new(binaries: &'a [Binary], world: &'a World, fail_fast: bool, watched: Watched) -> Self {
        let places = |binary: &'a Binary| {
            binary.units.iter().enumerate().map(move |(place, unit)| (&unit.id, (binary, place)))
        };
        let homes = binaries.iter().flat_map(places).collect();
        Self { homes, world, fail_fast, watched, running: HashMap::new(), is_exclusive: false, failure: None }
    }

    /// Returns Cargo's exit code if the round failed.
    pub fn run(&mut self, round: &Round, director: &mut dyn Director) -> Option<Exit> {
        let mut waiting = round
            .units
            .iter()
            .enumerate()
            .map(|(turn, unit)| (turn < round.pinned, unit, self.homes[unit]))
            .collect::<Vec<_>>()
            .into_iter()
            .peekable();
        while let Some((is_pinned, unit, (binary, place))) = waiting.next() {
            let is_exclusive = is_pinned
                || round.serial
                || binary.thread_limit().is_some()
                || !matches!(binary.contents, Contents::Listed(_));
            while !self.running.is_empty()
                && (is_exclusive || self.is_exclusive || self.load() >= binary.threads())
            {
                self.wait(director)?;
            }
            // Cargo finishes the binary that failed, and starts no other.
            let is_cancelled =
                self.fail_fast && self.failure.is_some_and(|(failed, _)| !ptr::eq(failed, binary));
            if is_cancelled || !director.may_start(unit) {
                continue;
            }
            // A gate can only stop what has a process of its own.
            let may_share = is_pinned || !(round.serial || round.gated);
            let mut places = vec![place];
            while let Some((_, unit, (_, place))) = waiting.next_if(|&(pinned, _, (other, place))| {
                may_share && pinned == is_pinned && ptr::eq(other, binary) && Some(&place) > places.last()
            }) {
                places.extend(director.may_start(unit).then_some(place));
            }
            self.is_exclusive = is_exclusive;
            self.start(binary, places, director);
        }
        while !self.running.is_empty() {
            self.wait(director)?;
        }
        self.failure.take().map(|(_, exit)| if self.fail_fast { exit } else { TESTS_FAILED })
    }

    fn load(&self) -> usize {
        self.running.values().map(Batch::load).sum()
    }

    fn start(&mut self, binary: &'a Binary, places: Vec<usize>, director: &mut dyn Director) {
        match self.watched.start(binary.launch.command(&binary.arguments(&places))) {
            Ok(process) => {
                self.running.insert(process, Batch::start(binary, places, process, director));
            }
            Err(error) => {
                let case = Case::crashed(format!("{error:#}"), "");
                director.hear(Report::Case { unit: binary.units[places[0]].id.clone(), case });
                self.failure.get_or_insert((binary, TESTS_FAILED));
            }
        }
    }

    /// Takes in one thing that a process does. `None` after Ctrl-C.
    fn wait(&mut self, director: &mut dyn Director) -> Option<()> {
        match self.watched.next(director)? {
            (process, Happening::Line(line)) => self.running.get_mut(&process)?.read(&line, director),
            (process, Happening::Exited { status, leaked }) => {
                let batch = self.running.remove(&process)?;
                let binary = batch.binary;
                // Another build may have replaced it before it started.
                let is_known = binary.launch.is_doctests || self.world.is_untouched(&binary.launch.binary());
                if is_known {
                    batch.report_inputs(status, director);
                }
                if let Some(exit) = batch.end(status, leaked, director) {
                    self.failure.get_or_insert((binary, exit));
                }
            }
        }
        Some(())
    }
}
