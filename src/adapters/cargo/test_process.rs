//! One process of a test binary, which runs some of the binary's units. Turns its output and exit status into
//! events for the scheduler.

use std::collections::{BTreeSet, HashSet};
use std::process::ExitStatus;
use std::time::Duration;

use super::binary::{Binary, Contents, Test};
use super::libtest::LibtestOutput;
use super::test_queue::TestQueue;
use crate::adapters::{AdapterEvent, Case, Scheduler, Start, Status};
use crate::domain::exit::Exit;
use crate::domain::input::{Input, InputKind};
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::inputs::InputState;
use crate::platform::stopwatch::Stopwatch;

/// Cargo's exit code for a test failure that has no code of its own.
pub const TESTS_FAILED: Exit = Exit(101);

/// What one process is to run.
pub struct Assignment<'a> {
    pub binary: &'a Binary,
    pub unit_indices: Vec<usize>,
    /// Sorted by name. Empty if the binary has no list of tests.
    pub tests: Vec<Test<'a>>,
    /// The tests that have been reported as passed or skipped, by this process or by an earlier process that was
    /// abandoned and that this one repeats.
    reported: HashSet<String>,
    /// The tests are those that a timeout kept from running in an earlier process.
    follows_timeout: bool,
}

impl<'a> Assignment<'a> {
    pub fn new(binary: &'a Binary, unit_indices: Vec<usize>) -> Self {
        let tests = binary.tests().iter().filter(|test| unit_indices.contains(&test.1)).collect();
        Self { binary, unit_indices, tests, reported: HashSet::new(), follows_timeout: false }
    }
}

pub struct TestProcess<'a> {
    pub binary: &'a Binary,
    assignment: Assignment<'a>,
    pid: u32,
    queue: TestQueue<'a>,
    /// The units that have a test running, and so are being timed.
    timed: BTreeSet<usize>,
    /// The units that have started and not ended.
    open: BTreeSet<usize>,
    /// The tests that have failed. They are reported when the process ends, since libtest prints their output only
    /// then.
    failed: Vec<Test<'a>>,
    timeout: Option<Duration>,
    /// The tests that passed, but only after the timeout. They fail.
    overdue: Vec<Test<'a>>,
    /// The time since a test last ended.
    since_progress: Stopwatch,
    /// greentest has ended the process, because its running tests have timed out.
    pub is_stopped: bool,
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
            queue: TestQueue::new(&assignment.tests, assignment.binary.threads()),
            assignment,
            pid,
            timed: BTreeSet::new(),
            open: BTreeSet::new(),
            failed: Vec::new(),
            timeout,
            overdue: Vec::new(),
            since_progress: Stopwatch::start(),
            is_stopped: false,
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
        let started = self.queue.start_next();
        self.update_running_units(scheduler);
        for (name, unit_index) in started {
            scheduler.handle(AdapterEvent::CaseStarts { unit: self.unit(*unit_index), name: name.clone() });
        }
    }

    /// Reports which units have started, paused or ended, going by the tests that are running. The last unit is
    /// not ended here, so that the cost of the process's exit is billed to that unit.
    fn update_running_units(&mut self, scheduler: &mut dyn Scheduler) {
        let running: BTreeSet<usize> = match self.assignment.unit_indices[..] {
            [only] => [only].into(),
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
            let mut unreported = self.queue.others().chain(self.failed.iter().chain(&self.overdue).copied());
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
        let is_unlisted_result = result.is_some() && self.assignment.tests.is_empty();
        let ended = match result {
            Some((name, status)) => self.record_result(name, status, scheduler),
            None => self.queue.end_garbled(line),
        };
        if ended.is_some() || is_unlisted_result || was_compiling {
            self.since_progress = Stopwatch::start();
        }
        if let Some((name, unit_index)) = ended {
            scheduler.handle(AdapterEvent::CasePauses { unit: self.unit(*unit_index), name: name.clone() });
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
            self.failed.push(test);
        } else if self.timeout.is_some_and(|timeout| time > timeout) {
            self.overdue.push(test);
        } else if self.assignment.reported.insert(name.clone()) {
            scheduler.handle(AdapterEvent::Case { unit: self.unit(test.1), case: Case::new(name, status) });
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

    /// The tests that still have to run because a timeout ended the process. `None` if there are none, or if no
    /// test was running, since a new process would then hang in the same way.
    pub fn remainder(&self) -> Option<Assignment<'a>> {
        let tests: Vec<Test<'a>> =
            self.queue.others().filter(|_| self.is_stopped && self.load() > 0).collect();
        let unit_indices: BTreeSet<usize> = tests.iter().map(|test| test.1).collect();
        (!tests.is_empty()).then(|| Assignment {
            binary: self.binary,
            unit_indices: unit_indices.into_iter().collect(),
            tests,
            reported: self.assignment.reported.clone(),
            follows_timeout: true,
        })
    }

    /// Reports each unit's inputs, but only if the process ended cleanly: after a crash or a timeout, no unit
    /// gets a pass. `traced` has the inputs that the trace showed.
    pub fn report_inputs(&self, status: ExitStatus, traced: &[Input], scheduler: &mut dyn Scheduler) {
        let failed = &self.libtest_output.failed;
        let Assignment { unit_indices, follows_timeout, .. } = &self.assignment;
        let is_clean = match self.binary.contents {
            _ if self.has_timed_out_test() || *follows_timeout => false,
            Contents::CustomHarness => true,
            _ => self.has_matching_summary() && (status.success() || !failed.is_empty()),
        };
        let failed_units: HashSet<usize> =
            self.binary.tests().iter().filter(|(name, _)| failed.contains(name)).map(|test| test.1).collect();
        for &unit_index in unit_indices.iter().filter(|_| is_clean) {
            let mut inputs = [&self.binary.inputs, traced].concat();
            if unit_indices.len() < self.binary.units.len() {
                inputs.push(InputState::process_splitting());
            }
            // Give no pass to a unit if another unit in its process failed. Their tests may clash, as when both
            // set the global logger. If the unit that passed were skipped next time, the one that failed would run
            // alone and succeed, which would hide the clash.
            if !failed_units.is_empty() && !failed_units.contains(&unit_index) {
                inputs.push(InputKind::Doubt.of("another test in its process failed"));
            }
            scheduler.handle(AdapterEvent::Used { unit: self.unit(unit_index), inputs });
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
        let (cases, exit) = if self.is_stopped { self.lost_failures() } else { self.final_results(status) };
        for (unit_index, case) in cases.into_iter().chain(self.timed_out_cases()) {
            scheduler.handle(AdapterEvent::Case { unit: self.unit(unit_index), case });
        }
        let first_unit = || self.unit(self.assignment.unit_indices[0]);
        if self.found_no_test(status) {
            scheduler.handle(AdapterEvent::UnitIsEmpty(first_unit()));
        }
        let resumed = self.remainder().map(|remainder| remainder.unit_indices).unwrap_or_default();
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

    fn timed_out_cases(&self) -> Vec<(usize, Case)> {
        let Some(timeout) = self.timeout else { return Vec::new() };
        let tests = self.overdue.iter().copied().chain(self.queue.running().filter(|_| self.is_stopped));
        let named = tests.map(|(name, unit_index)| (*unit_index, Case::timed_out(name, timeout, "")));
        // If no test is known to have been running, the units themselves fail.
        let units = self.open.iter().filter(|_| self.is_stopped && self.load() == 0);
        let output = || self.libtest_output.tail.text();
        named.chain(units.map(|&unit_index| (unit_index, Case::timed_out("", timeout, output())))).collect()
    }

    /// The tests that had failed when a timeout ended the process, and the exit code if there are any.
    fn lost_failures(&self) -> (Vec<(usize, Case)>, Option<Exit>) {
        let trace =
            "failed; its message was lost when a timeout ended the process, so run the test by its name";
        let cases = self.failed.iter().map(|(name, unit_index)| (*unit_index, Case::failed(name, trace, "")));
        (cases.collect(), (!self.failed.is_empty()).then_some(TESTS_FAILED))
    }

    /// The unreported results of a process that ended by itself, and the exit code if it failed.
    fn final_results(&self, status: ExitStatus) -> (Vec<(usize, Case)>, Option<Exit>) {
        let mut cases = self.remaining_cases(status);
        let has_failure = cases.iter().any(|(_, case)| case.status == Status::Failed);
        let process_error = match self.binary.contents {
            _ if !status.success() => Some(format!("the test process ended with {status}")),
            Contents::CustomHarness => None,
            _ if self.has_matching_summary() => None,
            _ => Some(
                "the test process exited with 0 before it had reported all its tests; does one call `exit`?"
                    .to_owned(),
            ),
        };
        if let Some(process_error) =
            process_error.as_ref().filter(|_| !has_failure || !self.has_matching_summary())
        {
            // Without libtest, a bad exit status is the ordinary way for a test to fail, so it does not count as a
            // crash.
            let is_crash = !matches!(self.binary.contents, Contents::CustomHarness);
            let case = Case { is_crash, ..Case::failed("", process_error, self.libtest_output.tail.text()) };
            cases.extend(self.timed.iter().map(|&unit_index| (unit_index, case.clone())));
        }
        let exit = status.code().filter(|&code| code != 0).map_or(TESTS_FAILED, |_| status.into());
        (cases, process_error.map(|_| exit))
    }

    fn found_no_test(&self, status: ExitStatus) -> bool {
        matches!(self.binary.contents, Contents::Unlisted)
            && status.success()
            && self.libtest_output.has_counted_nothing()
    }

    /// Whether libtest printed its summary, and counted there as many tests as the process was asked to run.
    fn has_matching_summary(&self) -> bool {
        let is_listed = matches!(self.binary.contents, Contents::Listed(_));
        self.libtest_output.summaries.last().is_some_and(|counts| {
            !is_listed || counts.passed + counts.failed + counts.ignored == self.assignment.tests.len()
        })
    }

    /// The results that `read` has not reported, each with the index of its unit.
    fn remaining_cases(&self, status: ExitStatus) -> Vec<(usize, Case)> {
        let libtest_output = &self.libtest_output;
        let cases: Vec<Case> = match &self.binary.contents {
            Contents::Listed(_) => {
                // A test's own output can garble its result line, but not the summary. So if the summary counts
                // every test, also report the tests whose result lines were never seen.
                let garbled = self.queue.without_result().filter(|_| self.has_matching_summary());
                let case = |(name, unit_index): Test<'_>| {
                    let has_failed = !status.success()
                        && (libtest_output.failed.contains(name) || !self.has_matching_summary());
                    (
                        *unit_index,
                        if has_failed {
                            libtest_output.failure(name)
                        } else {
                            Case::new(name, Status::Passed)
                        },
                    )
                };
                return self.failed.iter().copied().chain(garbled).map(case).collect();
            }
            // Many libraries have no doctests. If rustdoc counts none, the unit gets a pass, as it would for an
            // ignored test.
            Contents::Unlisted if self.found_no_test(status) => {
                vec![Case::new("", Status::Skipped)]
            }
            Contents::Unlisted => {
                let counts = libtest_output
                    .summaries
                    .iter()
                    .flat_map(|counts| [(Status::Passed, counts.passed), (Status::Skipped, counts.ignored)]);
                let unnamed =
                    counts.flat_map(|(status, count)| std::iter::repeat_n(Case::new("", status), count));
                unnamed
                    .chain(
                        libtest_output
                            .failed
                            .iter()
                            .filter(|_| !status.success())
                            .map(|name| libtest_output.failure(name)),
                    )
                    .collect()
            }
            Contents::CustomHarness => {
                status.success().then(|| Case::new("", Status::Passed)).into_iter().collect()
            }
        };
        cases.into_iter().map(|case| (0, case)).collect()
    }
}
