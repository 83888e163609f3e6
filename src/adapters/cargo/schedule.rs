//! Turns a round into processes.
//!
//! As under Cargo, a binary's units share a process and the binaries take turns. Only a budget or a
//! measurement gives each unit a process of its own; under a budget the next starts as soon as a core is free.

use std::collections::{HashMap, HashSet};
use std::process::ExitStatus;
use std::ptr;

use super::batch::{Batch, TESTS_FAILED};
use super::binary::{Binary, Contents};
use super::inputs::Inputs;
use crate::adapters::test_processes::{ProcessEvent, TestProcesses};
use crate::adapters::{AdapterEvent, Case, Round, Scheduler};
use crate::domain::exit::Exit;
use crate::domain::input::InputKind;
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::inputs::trace::Log;

/// The units of one process, by their places in the binary.
struct Group<'a> {
    binary: &'a Binary,
    places: Vec<usize>,
    is_alone: bool,
}

struct Running<'a> {
    batch: Batch<'a>,
    /// If it is traced, with a number that no other running process has.
    log: Option<(usize, Log)>,
}

pub struct Schedule<'a> {
    /// Each unit's binary, and its place there.
    homes: HashMap<&'a UnitId, (&'a Binary, usize)>,
    inputs: &'a Inputs<'a>,
    fail_fast: bool,
    processes: TestProcesses,
    running: HashMap<u32, Running<'a>>,
    /// One of them must have the machine to itself.
    is_exclusive: bool,
    /// The first binary to fail, and how.
    failure: Option<(&'a Binary, Exit)>,
}

impl<'a> Schedule<'a> {
    pub fn new(
        binaries: &'a [Binary],
        inputs: &'a Inputs<'a>,
        fail_fast: bool,
        processes: TestProcesses,
    ) -> Self {
        let places = |binary: &'a Binary| {
            binary.units.iter().enumerate().map(move |(place, unit)| (&unit.id, (binary, place)))
        };
        let homes = binaries.iter().flat_map(places).collect();
        Self {
            homes,
            inputs,
            fail_fast,
            processes,
            running: HashMap::new(),
            is_exclusive: false,
            failure: None,
        }
    }

    fn groups(&self, round: &Round) -> Vec<Group<'a>> {
        let mut groups: Vec<(bool, Group<'a>)> = Vec::new();
        for (turn, unit) in round.units.iter().enumerate() {
            let (binary, place) = self.homes[unit];
            let shares = turn < round.pinned || !(round.serial || round.is_budgeted);
            let is_alone = shares
                || round.serial
                || binary.thread_limit().is_some()
                || !matches!(binary.contents, Contents::Listed(_));
            match groups.iter_mut().find(|(is_shared, it)| shares && *is_shared && ptr::eq(it.binary, binary))
            {
                Some((_, group)) => group.places.push(place),
                None => groups.push((shares, Group { binary, places: vec![place], is_alone })),
            }
        }
        groups.into_iter().map(|(_, group)| group).collect()
    }

    /// Returns Cargo's exit code if the round failed.
    pub fn run(&mut self, round: &Round, scheduler: &mut dyn Scheduler) -> Option<Exit> {
        for Group { binary, mut places, is_alone } in self.groups(round) {
            while !self.running.is_empty()
                && (is_alone || self.is_exclusive || self.load() >= binary.threads())
            {
                self.wait(scheduler)?;
            }
            // Cargo finishes the binary that failed, and starts no other.
            if self.fail_fast && self.failure.is_some_and(|(failed, _)| !ptr::eq(failed, binary)) {
                continue;
            }
            places.retain(|&place| scheduler.may_start(&binary.units[place].id));
            if !places.is_empty() {
                self.is_exclusive = is_alone;
                let log = (self.inputs.is_traced(&binary.name) && !round.is_proven).then(|| self.free_log());
                self.start(binary, places, log, HashSet::new(), scheduler);
            }
        }
        while !self.running.is_empty() {
            self.wait(scheduler)?;
        }
        self.failure.take().map(|(_, exit)| if self.fail_fast { exit } else { TESTS_FAILED })
    }

    fn load(&self) -> usize {
        self.running.values().map(|running| running.batch.load()).sum()
    }

    fn free_log(&self) -> (usize, Log) {
        let taken: Vec<usize> = self.running.values().filter_map(|it| Some(it.log.as_ref()?.0)).collect();
        let number = (0..taken.len()).find(|number| !taken.contains(number)).unwrap_or(taken.len());
        (number, self.inputs.tracing.log(&format!("binary-{number}")))
    }

    /// `reported` has the tests whose results an earlier process has given, if this one repeats it.
    fn start(
        &mut self,
        binary: &'a Binary,
        places: Vec<usize>,
        log: Option<(usize, Log)>,
        reported: HashSet<String>,
        scheduler: &mut dyn Scheduler,
    ) {
        let command = binary.launch.command(&binary.arguments(&places), log.as_ref().map(|(_, log)| log));
        match command.and_then(|command| self.processes.start(command)) {
            Ok(process) => {
                let batch = Batch::start(binary, places, process, reported, scheduler);
                self.running.insert(process, Running { batch, log });
            }
            Err(error) => {
                let case = Case::crashed(format!("{error:#}"), "");
                scheduler.handle(AdapterEvent::Case { unit: binary.units[places[0]].id.clone(), case });
                self.failure.get_or_insert((binary, TESTS_FAILED));
            }
        }
    }

    /// Takes in one thing that a process does. `None` after Ctrl-C.
    fn wait(&mut self, scheduler: &mut dyn Scheduler) -> Option<()> {
        match self.processes.next(scheduler)? {
            (process, ProcessEvent::Line(line)) => {
                self.running.get_mut(&process)?.batch.read(&line, scheduler);
            }
            (process, ProcessEvent::Exited { status, leaked }) => {
                let running = self.running.remove(&process)?;
                self.conclude(running, status, leaked, scheduler);
            }
        }
        Some(())
    }

    fn conclude(
        &mut self,
        running: Running<'a>,
        status: ExitStatus,
        leaked: bool,
        scheduler: &mut dyn Scheduler,
    ) {
        let (batch, trace) = (running.batch, running.log.map(|(_, log)| log.read()));
        let binary = batch.binary;
        if let Some(why) = trace.as_ref().and_then(|trace| trace.disturbance(!status.success())) {
            self.inputs.tracing.learn(&binary.name, &why);
            scheduler.handle(AdapterEvent::Notice(Notice::Untraced {
                name: binary.name.clone(),
                why: why.to_string(),
            }));
            let places = batch.places.clone();
            let reported = batch.abandon(scheduler);
            return self.start(binary, places, None, reported, scheduler);
        }
        // The units end first, since reading their inputs is no part of their cost.
        if let Some(exit) = batch.end(status, leaked, scheduler) {
            self.failure.get_or_insert((binary, exit));
        }
        let traced = match trace {
            Some(trace) => Some(self.inputs.traced(&trace)),
            // The fallback's inputs are among the binary's own.
            None => (!self.inputs.is_traced(&binary.name)).then(Vec::new),
        };
        if let Some(mut traced) = traced {
            if !binary.launch.programs().all(|program| self.inputs.input_state.is_untouched(&program)) {
                traced.push(InputKind::Doubt.of("another build replaced its binary while the tests ran"));
            }
            batch.report_inputs(status, &traced, scheduler);
        }
    }
}
