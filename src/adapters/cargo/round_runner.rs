//! Runs a round's units in test processes.
//!
//! As under Cargo, a binary's units share a process and the binaries run one after another. Only a budget or a
//! measurement gives each unit a process of its own. Under a budget, the next process starts as soon as a core is
//! free.

use std::collections::{BTreeSet, HashMap};
use std::process::ExitStatus;
use std::ptr;

use super::assignment::Assignment;
use super::binary::{Binary, Contents};
use super::inputs::Inputs;
use super::recording::Recording;
use super::test_process::{TESTS_FAILED, TestProcess};
use crate::adapters::process_monitor::{ProcessEvent, ProcessMonitor};
use crate::adapters::{AdapterEvent, Case, Round, Scheduler};
use crate::domain::exit::Exit;
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::inputs::trace::Log;

/// The units that one process is to run, by their indices in the binary.
struct Group<'a> {
    binary: &'a Binary<'a>,
    unit_indices: Vec<usize>,
    /// No other process may run at the same time.
    is_exclusive: bool,
}

struct Running<'a> {
    process: TestProcess<'a>,
    /// `None` if the process's inputs are not recorded.
    recording: Option<Recording>,
}

pub struct RoundRunner<'a> {
    /// Each unit's binary, and the unit's index in that binary.
    binary_of: HashMap<&'a UnitId, (&'a Binary<'a>, usize)>,
    inputs: &'a Inputs<'a>,
    fail_fast: bool,
    monitor: ProcessMonitor,
    running: HashMap<u32, Running<'a>>,
    /// The running process must have the machine to itself.
    is_exclusive: bool,
    /// The first binary that failed, and its exit code.
    failure: Option<(&'a Binary<'a>, Exit)>,
    /// A test has timed out. That fails the round, but does not keep other binaries from running.
    has_timed_out_test: bool,
}

impl<'a> RoundRunner<'a> {
    pub fn new(
        binaries: &'a [Binary<'a>],
        inputs: &'a Inputs<'a>,
        fail_fast: bool,
        monitor: ProcessMonitor,
    ) -> Self {
        let units_of = |binary: &'a Binary<'a>| {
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
                || binary.launch.is_doctests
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
                let log = self.inputs.is_traced(&binary.name).then(|| self.free_log());
                // A binary that was compiled after the selection is not the one whose inputs were worked out.
                let recording =
                    (binary.is_built && !round.skips_recording).then(|| Recording::new(binary, log));
                let assignment =
                    Assignment::new(binary, BTreeSet::from_iter(unit_indices), &round.skipped_cases);
                self.start(assignment, recording, scheduler);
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
        let taken: Vec<usize> =
            self.running.values().filter_map(|it| Some(it.recording.as_ref()?.log.as_ref()?.0)).collect();
        let number = (0..taken.len()).find(|number| !taken.contains(number)).unwrap_or(taken.len());
        (number, self.inputs.tracing.log(&format!("binary-{number}")))
    }

    fn start(
        &mut self,
        assignment: Assignment<'a>,
        recording: Option<Recording>,
        scheduler: &mut dyn Scheduler,
    ) {
        let binary = assignment.binary;
        let mut arguments = assignment.arguments();
        arguments.extend(recording.iter().flat_map(Recording::options));
        let log = recording.as_ref().and_then(|recording| Some(&recording.log.as_ref()?.1));
        let command = binary.launch.command(&arguments, log);
        match command.and_then(|command| self.monitor.start(command)) {
            Ok(pid) => {
                let process = TestProcess::start(assignment, pid, self.monitor.timeout, scheduler);
                self.monitor.set_timer(pid, process.timer());
                self.running.insert(pid, Running { process, recording });
            }
            Err(error) => {
                let case = Case::crashed(format!("{error:#}"), "");
                let unit =
                    binary.units[assignment.unit_indices.first().copied().unwrap_or_default()].id.clone();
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

    /// Reports the results and inputs of a process that has exited. If observing it may have changed its result,
    /// starts it again unobserved instead. After a crash or a timeout, starts a process for the remaining tests.
    fn finish_process(
        &mut self,
        Running { process, recording }: Running<'a>,
        status: ExitStatus,
        left_child_running: bool,
        scheduler: &mut dyn Scheduler,
    ) {
        let (binary, trace) = (process.binary, recording.as_ref().and_then(Recording::trace));
        if let Some(why) = trace.as_ref().and_then(|trace| trace.disturbance(!status.success())) {
            self.inputs.tracing.record_disturbance(&binary.name, &why);
            // A timeout stands, since the hang or its end may be what disturbed the trace.
            if !process.has_timed_out_test() {
                let notice = Notice::Untraced { name: binary.name.clone(), why: why.to_string() };
                scheduler.handle(AdapterEvent::Notice(notice));
                return self.start(process.abandon(scheduler), None, scheduler);
            }
        }
        if process.shares_doctest_process && recording.as_ref().is_some_and(Recording::observes_doctests) {
            return self.start(process.abandon(scheduler), None, scheduler);
        }
        if process.has_outdated_list(status) && !process.has_timed_out_test() {
            return self.start(process.abandon(scheduler).unlisted(), None, scheduler);
        }
        // The units end first, since reading their inputs is no part of their cost.
        if let Some(exit) = process.end(status, left_child_running, scheduler) {
            self.failure.get_or_insert((binary, exit));
        }
        self.has_timed_out_test |= process.has_timed_out_test();
        if let Some(remainder) = process.remainder(status) {
            self.start(remainder, None, scheduler);
        } else if let Some(recording) = recording.filter(|_| process.has_ended_cleanly(status)) {
            recording.report(&process, trace.as_ref(), self.inputs, scheduler);
        }
    }
}
