//! One process of a test binary, which runs some of the binary's units. Turns its output and exit status into
//! events for the scheduler.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::process::ExitStatus;
use std::time::Duration;

use super::assignment::Assignment;
use super::binary::{Binary, Contents, Test};
use super::doctest_observer::SHARED_PROCESS_WARNING;
use super::libtest::{LibtestOutput, TestMode};
use super::test_queue::TestQueue;
use crate::adapters::{AdapterEvent, Case, Scheduler, Start, Status};
use crate::domain::exit::Exit;
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::platform::stopwatch::Stopwatch;

/// Cargo's exit code for a test failure that has no code of its own.
pub const TESTS_FAILED: Exit = Exit(101);

/// A result, with the index of its unit.
type UnitCase = (usize, Case);

pub struct TestProcess<'a> {
    pub binary: &'a Binary<'a>,
    pub assignment: Assignment<'a>,
    pid: u32,
    queue: TestQueue<'a>,
    /// The units that have a test running, and so are being timed.
    timed: BTreeSet<usize>,
    /// The units that have started and not ended.
    open: BTreeSet<usize>,
    /// The tests that have failed, with their times. They are reported when the process ends, since libtest prints
    /// their output only then.
    failed: Vec<(Test<'a>, Option<Duration>)>,
    timeout: Option<Duration>,
    /// The tests that passed, but only after the timeout. They fail.
    overdue: Vec<Test<'a>>,
    /// The time since a test last ended.
    since_progress: Stopwatch,
    /// greentest has ended the process, because its running tests have timed out.
    pub is_stopped: bool,
    /// Merged doctests have said that they do not get a process each.
    pub shares_doctest_process: bool,
    libtest_output: LibtestOutput,
}

impl<'a> TestProcess<'a> {
    pub fn start(
        assignment: Assignment<'a>,
        pid: u32,
        timeout: Option<Duration>,
        scheduler: &mut dyn Scheduler,
    ) -> Self {
        let mut process = Self {
            binary: assignment.binary,
            queue: TestQueue::new(&assignment.tests, assignment.threads()),
            assignment,
            pid,
            timed: BTreeSet::new(),
            open: BTreeSet::new(),
            failed: Vec::new(),
            timeout,
            overdue: Vec::new(),
            since_progress: Stopwatch::start(),
            is_stopped: false,
            shares_doctest_process: false,
            libtest_output: LibtestOutput::default(),
        };
        process.start_next_tests(scheduler);
        process
    }

    /// How many cores the process keeps busy, as far as can be told.
    pub fn load(&self) -> usize {
        self.queue.running().count()
    }

    /// The timer that decides when the process is ended. It runs from the last result, so the process lives until
    /// all its running tests have timed out, and no other test is cut short. `None` while rustdoc compiles, and
    /// once the process has been ended.
    pub fn timer(&self) -> Option<Stopwatch> {
        (!self.is_compiling() && !self.is_stopped).then_some(self.since_progress)
    }

    fn is_compiling(&self) -> bool {
        self.binary.launch.is_doctests && !self.libtest_output.is_running_tests
    }

    pub fn has_timed_out_test(&self) -> bool {
        self.is_stopped || !self.overdue.is_empty()
    }

    fn unit(&self, unit_index: usize) -> UnitId {
        self.binary.units[unit_index].id.clone()
    }

    fn start_next_tests(&mut self, scheduler: &mut dyn Scheduler) {
        let started = if self.is_compiling() { Vec::new() } else { self.queue.start_next() };
        self.update_running_units(scheduler);
        for (name, unit_index) in started {
            scheduler.handle(AdapterEvent::CaseStarts { unit: self.unit(*unit_index), name: name.clone() });
        }
    }

    /// Reports which units have started, paused or ended, going by the tests that are running. The last unit is
    /// not ended here, so that the cost of the process's exit is billed to that unit.
    fn update_running_units(&mut self, scheduler: &mut dyn Scheduler) {
        let running: BTreeSet<usize> = match &self.assignment.unit_indices {
            only if only.len() == 1 => only.clone(),
            _ if self.load() == 0 => return,
            _ => self.queue.running().map(|test| test.1).collect(),
        };
        for &unit_index in running.difference(&self.timed) {
            self.open.insert(unit_index);
            scheduler.handle(AdapterEvent::UnitStarts {
                unit: self.unit(unit_index),
                start: Start { process: Some(self.pid), ..Start::default() },
            });
        }
        for &unit_index in self.timed.difference(&running) {
            let mut unreported =
                self.queue.others().chain(self.failed.iter().map(|it| it.0)).chain(self.overdue.clone());
            if unreported.any(|test| test.1 == unit_index) {
                scheduler.handle(AdapterEvent::UnitPauses(self.unit(unit_index)));
            } else {
                self.open.remove(&unit_index);
                scheduler.handle(AdapterEvent::UnitEnds(self.unit(unit_index)));
            }
        }
        self.timed = running;
    }

    /// Handles one line of the process's output.
    pub fn read(&mut self, line: &str, scheduler: &mut dyn Scheduler) {
        // The results are final once the process has been ended, although lines may still arrive.
        if self.is_stopped {
            return;
        }
        let was_compiling = self.is_compiling();
        let result = self.libtest_output.read(line);
        self.shares_doctest_process |= was_compiling && line.contains(SHARED_PROCESS_WARNING);
        let is_unlisted_result = result.is_some() && !self.assignment.is_listed();
        let ended = match result {
            Some((name, status)) => self.record_result(name, status, scheduler),
            None => self.queue.end_garbled(line),
        };
        if ended.is_some() || is_unlisted_result || was_compiling {
            self.since_progress = Stopwatch::start();
        }
        if let Some((name, unit_index)) = ended {
            scheduler.handle(AdapterEvent::CasePauses { unit: self.unit(*unit_index), name: name.clone() });
        }
        if ended.is_some() || was_compiling {
            self.start_next_tests(scheduler);
        }
    }

    /// Returns the test, unless the process has no such test left.
    fn record_result(
        &mut self,
        name: String,
        status: Status,
        scheduler: &mut dyn Scheduler,
    ) -> Option<Test<'a>> {
        let (test, time) = self.queue.remove(&name)?;
        if status == Status::Failed {
            self.failed.push((test, time));
        } else if self.timeout.is_some_and(|timeout| time > Some(timeout)) {
            self.overdue.push(test);
        } else if self.assignment.reported.insert(name.clone()) {
            let case = Case { time: time.filter(|_| status == Status::Passed), ..Case::new(name, status) };
            scheduler.handle(AdapterEvent::Case { unit: self.unit(test.1), case });
        }
        Some(test)
    }

    /// Discards a process that has ended and is going to be repeated. Returns the assignment for the repeat.
    pub fn abandon(self, scheduler: &mut dyn Scheduler) -> Assignment<'a> {
        for &unit_index in &self.timed {
            scheduler.handle(AdapterEvent::UnitPauses(self.unit(unit_index)));
        }
        self.assignment
    }

    pub fn test_modes(&self) -> &HashMap<String, TestMode> {
        &self.libtest_output.modes
    }

    /// The units with a test that libtest has listed as failed.
    pub fn failed_units(&self) -> HashSet<usize> {
        let failed = &self.libtest_output.failed;
        let tests = self.assignment.tests.iter().filter(|(name, _)| failed.contains(name));
        tests
            .map(|test| test.1)
            .chain((!failed.is_empty() && !self.assignment.is_listed()).then_some(0))
            .collect()
    }

    /// Whether rustdoc has passed other doctests than it had listed, as when a file is edited in between.
    pub fn has_outdated_list(&self, status: ExitStatus) -> bool {
        let has_all_results = self.has_matching_summary() && self.queue.without_result().next().is_none();
        self.binary.launch.is_doctests && self.assignment.is_listed() && status.success() && !has_all_results
    }

    /// Whether a test has taken the process down with it, as by aborting or by calling `exit`.
    fn has_crashed_in_test(&self) -> bool {
        let has_begun = self.libtest_output.is_running_tests || !self.libtest_output.summaries.is_empty();
        !self.is_stopped
            && has_begun
            && self.load() > 0
            && !self.has_matching_summary()
            && !self.binary.launch.is_doctests
    }

    /// The tests that still have to run in another process, because a crash or a timeout ended this one. There are
    /// none if no test was running, since a new process would then end in the same way. There are none of doctests
    /// either, since the one that hung cannot be left out for certain.
    pub fn remainder(&self, status: ExitStatus) -> Option<Assignment<'a>> {
        if self.has_crashed_in_test() && self.load() > 1 {
            let suspects: Vec<Test<'a>> = self.queue.running().collect();
            let names: Vec<&str> = suspects.iter().map(|test| test.0.as_str()).collect();
            let trace = format!(
                "{}; of the tests that were running, none does so alone: {}",
                ending(status),
                names.join(", ")
            );
            let crash = Case::crashed(trace, self.libtest_output.tail.text());
            return Some(
                self.assignment.remainder(self.queue.without_result())?.starting_with(&suspects, crash),
            );
        }
        let ended_in_test = self.has_crashed_in_test()
            || (self.is_stopped && self.load() > 0 && !self.binary.launch.is_doctests);
        self.assignment.remainder(self.queue.others().filter(|_| ended_in_test))
    }

    /// Whether the process ran all its tests to the end. Otherwise none of its units may get a pass.
    pub fn has_ended_cleanly(&self, status: ExitStatus) -> bool {
        match self.binary.contents {
            _ if self.has_timed_out_test() || self.assignment.follows_crash => false,
            Contents::CustomHarness => true,
            _ => self.has_matching_summary() && (status.success() || !self.libtest_output.failed.is_empty()),
        }
    }

    /// Reports the remaining results, and ends the units that have no test in the [remainder](Self::remainder).
    /// Returns the exit code that Cargo would give, if the process failed for a reason other than a timeout.
    pub fn end(
        &self,
        status: ExitStatus,
        left_child_running: bool,
        scheduler: &mut dyn Scheduler,
    ) -> Option<Exit> {
        let (cases, exit) = if self.is_stopped {
            (self.lost_failures(), (!self.failed.is_empty()).then_some(TESTS_FAILED))
        } else if self.has_crashed_in_test() {
            (self.lost_failures(), Some(exit_after_failure(status)))
        } else {
            self.final_results(status)
        };
        for (unit_index, case) in cases.into_iter().chain(self.crashes(status)).chain(self.timed_out_cases())
        {
            scheduler.handle(AdapterEvent::Case { unit: self.unit(unit_index), case });
        }
        let first_unit = || self.unit(self.assignment.unit_indices.first().copied().unwrap_or_default());
        if self.found_no_test(status) {
            scheduler.handle(AdapterEvent::UnitIsEmpty(first_unit()));
        }
        let resumed = self.remainder(status).map(|remainder| remainder.pending_units()).unwrap_or_default();
        for &unit_index in &self.open {
            let event =
                if resumed.contains(&unit_index) { AdapterEvent::UnitPauses } else { AdapterEvent::UnitEnds };
            scheduler.handle(event(self.unit(unit_index)));
        }
        if left_child_running {
            scheduler.handle(AdapterEvent::Notice(Notice::Leaked(first_unit())));
        }
        exit
    }

    /// The test that has crashed the process, if only one was running. Or else the crash of an earlier process, if
    /// this one was to find the test that caused it, and has found none.
    fn crashes(&self, status: ExitStatus) -> Vec<UnitCase> {
        match (&self.queue.running().collect::<Vec<_>>()[..], &self.assignment.unexplained_crash) {
            ([(name, unit_index)], _) if self.has_crashed_in_test() => {
                let crash = Case::crashed(
                    format!("this test was running when {}", ending(status)),
                    self.libtest_output.tail.text(),
                );
                vec![(*unit_index, Case { name: name.clone(), ..crash })]
            }
            (_, Some(crash)) => self.assignment.unit_indices.iter().map(|&it| (it, crash.clone())).collect(),
            (_, None) => Vec::new(),
        }
    }

    fn timed_out_cases(&self) -> Vec<UnitCase> {
        let Some(timeout) = self.timeout else { return Vec::new() };
        let tests = self.overdue.iter().copied().chain(self.queue.running().filter(|_| self.is_stopped));
        let named = tests.map(|(name, unit_index)| (*unit_index, Case::timed_out(name, timeout, "")));
        // If no test is known to have been running, the units themselves fail.
        let units = self.open.iter().filter(|_| self.is_stopped && self.load() == 0);
        let output = || self.libtest_output.tail.text();
        named.chain(units.map(|&unit_index| (unit_index, Case::timed_out("", timeout, output())))).collect()
    }

    /// The tests that had failed when a crash or a timeout ended the process.
    fn lost_failures(&self) -> Vec<UnitCase> {
        let cause = if self.is_stopped { "a timeout" } else { "a crash" };
        let trace = format!(
            "failed; its message was lost when {cause} ended the process, so run the test by its name"
        );
        self.failed
            .iter()
            .map(|((name, unit_index), _)| (*unit_index, Case::failed(name, &trace, "")))
            .collect()
    }

    /// The unreported results of a process that ended by itself, and the exit code if it failed.
    fn final_results(&self, status: ExitStatus) -> (Vec<UnitCase>, Option<Exit>) {
        let mut cases = self.remaining_cases(status);
        let has_failure = cases.iter().any(|(_, case)| case.status == Status::Failed);
        let has_custom_harness = matches!(self.binary.contents, Contents::CustomHarness);
        let has_failed = !(status.success() && (has_custom_harness || self.has_matching_summary()));
        if has_failed && !(has_failure && self.has_matching_summary()) {
            // Without libtest, a bad exit status is the ordinary way for a test to fail, so it does not count as a
            // crash.
            let case = Case {
                is_crash: !has_custom_harness,
                ..Case::crashed(ending(status), self.libtest_output.tail.text())
            };
            cases.extend(self.timed.iter().map(|&unit_index| (unit_index, case.clone())));
        }
        (cases, has_failed.then(|| exit_after_failure(status)))
    }

    fn found_no_test(&self, status: ExitStatus) -> bool {
        matches!(self.binary.contents, Contents::Unlisted | Contents::Listed(_))
            && !self.assignment.is_listed()
            && status.success()
            && self.libtest_output.has_counted_nothing()
    }

    /// Whether libtest printed its summary, and counted there as many tests as the process was asked to run.
    fn has_matching_summary(&self) -> bool {
        let mut totals = self.libtest_output.summaries.iter().map(|counts| counts.total());
        // rustdoc has a summary for each group of doctests. In a test binary, any but the last is a test's output.
        let total =
            if self.binary.launch.is_doctests { totals.reduce(|a, b| a + b) } else { totals.next_back() };
        total.is_some_and(|total| !self.assignment.is_listed() || total == self.assignment.tests.len())
    }

    /// The results that `read` has not reported.
    fn remaining_cases(&self, status: ExitStatus) -> Vec<UnitCase> {
        let cases = match &self.binary.contents {
            _ if self.assignment.is_listed() => return self.remaining_listed_cases(status),
            Contents::CustomHarness => {
                status.success().then(|| Case::new("", Status::Passed)).into_iter().collect()
            }
            // Many libraries have no doctests. If rustdoc counts none, the unit gets a pass, as it would for an
            // ignored test.
            _ if self.found_no_test(status) => vec![Case::new("", Status::Skipped)],
            _ => self.libtest_output.cases(status.success()),
        };
        let unreported = cases.into_iter().filter(|case| !self.assignment.reported.contains(&case.name));
        unreported.map(|case| (0, case)).collect()
    }

    fn remaining_listed_cases(&self, status: ExitStatus) -> Vec<UnitCase> {
        // A test's own output can garble its result line, but not the summary. So if the summary counts every test,
        // also report the tests whose result lines were never seen.
        let garbled =
            self.queue.without_result().filter(|_| self.has_matching_summary()).map(|test| (test, None));
        let case = |((name, unit_index), time): (Test<'_>, Option<Duration>)| {
            let has_failed = !status.success()
                && (self.libtest_output.failed.contains(name) || !self.has_matching_summary());
            let case =
                if has_failed { self.libtest_output.failure(name) } else { Case::new(name, Status::Passed) };
            (*unit_index, Case { time, ..case })
        };
        self.failed.iter().copied().chain(garbled).map(case).collect()
    }
}

/// Says how a process ended that should not have.
fn ending(status: ExitStatus) -> String {
    if status.success() {
        "the test process exited with 0 before it had reported all its tests".to_owned()
    } else {
        format!("the test process ended with {status}")
    }
}

fn exit_after_failure(status: ExitStatus) -> Exit {
    status.code().filter(|&code| code != 0).map_or(TESTS_FAILED, |_| status.into())
}
