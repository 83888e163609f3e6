//! Runs a round's units in test processes.
//!
//! As under Cargo, a binary's units share a process and the binaries run one after another. Only a budget or a
//! measurement gives each unit a process of its own. Under a budget, the next process starts as soon as a core is
//! free.

use std::collections::HashMap;
use std::process::ExitStatus;
use std::ptr;

use super::binary::{Binary, Contents};
use super::inputs::Inputs;
use super::test_process::{Assignment, TESTS_FAILED, TestProcess};
use crate::adapters::process_monitor::{ProcessEvent, ProcessMonitor};
use crate::adapters::{AdapterEvent, Case, Round, Scheduler};
use crate::domain::exit::Exit;
use crate::domain::input::InputKind;
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::inputs::trace::Log;

/// The units that one process is to run, by their indices in the binary.
struct Group<'a> {
    binary: &'a Binary,
    unit_indices: Vec<usize>,
    /// No other process may run at the same time.
    is_exclusive: bool,
}

struct Running<'a> {
    process: TestProcess<'a>,
    /// The trace's log, if the process is traced. The number is in the log's file name, and no other running
    /// process has it.
    log: Option<(usize, Log)>,
}

pub struct RoundRunner<'a> {
    /// Each unit's binary, and the unit's index in that binary.
    binary_of: HashMap<&'a UnitId, (&'a Binary, usize)>,
    inputs: &'a Inputs<'a>,
    fail_fast: bool,
    monitor: ProcessMonitor,
    running: HashMap<u32, Running<'a>>,
    /// The running process must have the machine to itself.
    is_exclusive: bool,
    /// The first binary that failed, and its exit code.
    failure: Option<(&'a Binary, Exit)>,
    /// A test has timed out. That fails the round, but does not keep other binaries from running.
    has_timed_out_test: bool,
}

impl<'a> RoundRunner<'a> {
    pub fn new(
        binaries: &'a [Binary],
        inputs: &'a Inputs<'a>,
        fail_fast: bool,
        monitor: ProcessMonitor,
    ) -> Self {
        let units_of = |binary: &'a Binary| {
            binary.units.iter().enumerate().map(move |(unit_index, unit)| (&unit.id, (binary, unit_index)))
        };
        let binary_of = binaries.iter().flat_map(units_of).collect();
        Self {
            binary_of,
            inputs,
            fail_fast,
            monitor,
            running: HashMap::new(),
            is_exclusive: false,
            failure: None,
            has_timed_out_test: false,
        }
    }

    fn groups(&self, round: &Round) -> Vec<Group<'a>> {
        let mut groups: Vec<(bool, Group<'a>)> = Vec::new();
        for (turn, unit) in round.units.iter().enumerate() {
            let (binary, unit_index) = self.binary_of[unit];
            let shares_process = turn < round.pinned || !(round.serial || round.is_budgeted);
            let is_exclusive = shares_process
                || round.serial
                || binary.thread_limit().is_some()
                || !matches!(binary.contents, Contents::Listed(_));
            match groups
                .iter_mut()
                .find(|(is_shared, it)| shares_process && *is_shared && ptr::eq(it.binary, binary))
            {
                Some((_, group)) => group.unit_indices.push(unit_index),
                None => groups
                    .push((shares_process, Group { binary, unit_indices: vec![unit_index], is_exclusive })),
            }
        }
        groups.into_iter().map(|(_, group)| group).collect()
    }

    /// Returns Cargo's exit code if the round failed.
    pub fn run(&mut self, round: &Round, scheduler: &mut dyn Scheduler) -> Option<Exit> {
        for Group { binary, mut unit_indices, is_exclusive } in self.groups(round) {
            while !self.running.is_empty()
                && (is_exclusive || self.is_exclusive || self.load() >= binary.threads())
            {
                self.wait(scheduler)?;
            }
            // Cargo finishes the binary that failed, and starts no other.
            if self.fail_fast && self.failure.is_some_and(|(failed, _)| !ptr::eq(failed, binary)) {
                continue;
            }
            unit_indices.retain(|&unit_index| scheduler.may_start(&binary.units[unit_index].id));
            if !unit_indices.is_empty() {
                self.is_exclusive = is_exclusive;
                let log =
                    (self.inputs.is_traced(&binary.name) && !round.skips_recording).then(|| self.free_log());
                self.start(Assignment::new(binary, unit_indices), log, scheduler);
            }
        }
        while !self.running.is_empty() {
            self.wait(scheduler)?;
        }
        let failure = self.failure.take().map(|(_, exit)| if self.fail_fast { exit } else { TESTS_FAILED });
        failure.or(std::mem::take(&mut self.has_timed_out_test).then_some(TESTS_FAILED))
    }

    fn load(&self) -> usize {
        self.running.values().map(|running| running.process.load()).sum()
    }

    fn free_log(&self) -> (usize, Log) {
        let taken: Vec<usize> = self.running.values().filter_map(|it| Some(it.log.as_ref()?.0)).collect();
        let number = (0..taken.len()).find(|number| !taken.contains(number)).unwrap_or(taken.len());
        (number, self.inputs.tracing.log(&format!("binary-{number}")))
    }

    fn start(
        &mut self,
        assignment: Assignment<'a>,
        log: Option<(usize, Log)>,
        scheduler: &mut dyn Scheduler,
    ) {
        let binary = assignment.binary;
        let command =
            binary.launch.command(&binary.arguments(&assignment.tests), log.as_ref().map(|(_, log)| log));
        match command.and_then(|command| self.monitor.start(command)) {
            Ok(pid) => {
                let process = TestProcess::start(assignment, pid, self.monitor.timeout, scheduler);
                self.monitor.set_timer(pid, process.timer());
                self.running.insert(pid, Running { process, log });
            }
            Err(error) => {
                let case = Case::crashed(format!("{error:#}"), "");
                let unit = binary.units[assignment.unit_indices[0]].id.clone();
                scheduler.handle(AdapterEvent::Case { unit, case });
                self.failure.get_or_insert((binary, TESTS_FAILED));
            }
        }
    }

    /// Waits for one event of a process, and handles it. Returns `None` after Ctrl-C.
    fn wait(&mut self, scheduler: &mut dyn Scheduler) -> Option<()> {
        match self.monitor.next(scheduler)? {
            (pid, ProcessEvent::Line(line)) => {
                let process = &mut self.running.get_mut(&pid)?.process;
                process.read(&line, scheduler);
                self.monitor.set_timer(pid, process.timer());
            }
            (pid, ProcessEvent::TimedOut(_)) => self.running.get_mut(&pid)?.process.is_stopped = true,
            (pid, ProcessEvent::Exited { status, left_child_running }) => {
                let running = self.running.remove(&pid)?;
                self.finish_process(running, status, left_child_running, scheduler);
            }
        }
        Some(())
    }

    /// Reports the results and inputs of a process that has exited. If tracing may have changed its result, starts
    /// it again without the tracer instead. After a timeout, starts a process for the remaining tests.
    fn finish_process(
        &mut self,
        running: Running<'a>,
        status: ExitStatus,
        left_child_running: bool,
        scheduler: &mut dyn Scheduler,
    ) {
        let (process, trace) = (running.process, running.log.map(|(_, log)| log.read()));
        let binary = process.binary;
        if let Some(why) = trace.as_ref().and_then(|trace| trace.disturbance(!status.success())) {
            self.inputs.tracing.record_disturbance(&binary.name, &why);
            // A timeout stands, since the hang or its end may be what disturbed the trace.
            if !process.has_timed_out_test() {
                let notice = Notice::Untraced { name: binary.name.clone(), why: why.to_string() };
                scheduler.handle(AdapterEvent::Notice(notice));
                return self.start(process.abandon(scheduler), None, scheduler);
            }
        }
        // The units end first, since reading their inputs is no part of their cost.
        if let Some(exit) = process.end(status, left_child_running, scheduler) {
            self.failure.get_or_insert((binary, exit));
        }
        self.has_timed_out_test |= process.has_timed_out_test();
        if let Some(remainder) = process.remainder() {
            return self.start(remainder, None, scheduler);
        }
        let traced = match trace {
            Some(trace) => Some(self.inputs.traced(&trace)),
            // A binary that is never traced adds no inputs here, since `Binary::inputs` then holds all the
            // repository's files. If only this round skipped tracing, nothing is recorded.
            None => (!self.inputs.is_traced(&binary.name)).then(Vec::new),
        };
        if let Some(mut traced) = traced {
            if !binary.launch.programs().all(|program| self.inputs.input_state.is_untouched(&program)) {
                traced.push(InputKind::Doubt.of("another build replaced its binary while the tests ran"));
            }
            process.report_inputs(status, &traced, scheduler);
        }
    }
}
