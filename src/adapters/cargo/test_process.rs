//! One process of a test binary, which runs some of the binary's units. Turns its output and exit status into
//! events for the scheduler.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::process::ExitStatus;

use super::binary::{Binary, Contents};
use super::libtest::LibtestOutput;
use crate::adapters::{AdapterEvent, Case, Scheduler, Start, Status};
use crate::domain::exit::Exit;
use crate::domain::input::{Input, InputKind};
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::inputs::InputState;

/// Cargo's exit code for a test failure that has no code of its own.
pub const TESTS_FAILED: Exit = Exit(101);

/// A test's name, and the index of its unit in the binary.
type Test<'a> = &'a (String, usize);

pub struct TestProcess<'a> {
    pub binary: &'a Binary,
    pub unit_indices: Vec<usize>,
    pid: u32,
    /// How many tests the process has been asked to run.
    expected: usize,
    /// The tests that have not ended, sorted by name. libtest does not say when a test starts. But it starts tests
    /// in this order and keeps its threads busy, so the first `threads` of these are the running ones.
    unfinished: VecDeque<Test<'a>>,
    threads: usize,
    /// The units that have a test running, and so are being timed.
    timed: BTreeSet<usize>,
    /// The units that have started and not ended.
    open: BTreeSet<usize>,
    /// The tests that have failed. They are reported when the process ends, since libtest prints their output only
    /// then.
    failed: Vec<Test<'a>>,
    libtest_output: LibtestOutput,
    /// The tests that have been reported as passed or skipped, by this process or by an earlier process that was
    /// abandoned and that this one repeats.
    reported: HashSet<String>,
}

impl<'a> TestProcess<'a> {
    pub fn start(
        binary: &'a Binary,
        unit_indices: Vec<usize>,
        pid: u32,
        reported: HashSet<String>,
        scheduler: &mut dyn Scheduler,
    ) -> Self {
        let unfinished: VecDeque<Test<'a>> =
            binary.tests().iter().filter(|(_, unit_index)| unit_indices.contains(unit_index)).collect();
        let mut process = Self {
            binary,
            unit_indices,
            pid,
            expected: unfinished.len(),
            unfinished,
            threads: binary.threads(),
            timed: BTreeSet::new(),
            open: BTreeSet::new(),
            failed: Vec::new(),
            libtest_output: LibtestOutput::default(),
            reported,
        };
        process.update_running_units(scheduler);
        process
    }

    /// How many cores the process keeps busy, as far as can be told.
    pub fn load(&self) -> usize {
        self.unfinished.len().min(self.threads)
    }

    fn unit(&self, unit_index: usize) -> UnitId {
        self.binary.units[unit_index].id.clone()
    }

    /// Reports which units have started, paused or ended, going by the tests that are running. The last unit is
    /// not ended here, so that the cost of the process's exit is billed to that unit.
    fn update_running_units(&mut self, scheduler: &mut dyn Scheduler) {
        let running: BTreeSet<usize> = match self.unit_indices[..] {
            [only] => [only].into(),
            _ if self.unfinished.is_empty() => return,
            _ => self.unfinished.iter().take(self.threads).map(|(_, unit_index)| *unit_index).collect(),
        };
        for &unit_index in running.difference(&self.timed) {
            self.open.insert(unit_index);
            scheduler.handle(AdapterEvent::UnitStarts {
                unit: self.unit(unit_index),
                start: Start { process: Some(self.pid), ..Start::default() },
            });
        }
        for &unit_index in self.timed.difference(&running) {
            if self.unfinished.iter().chain(&self.failed).any(|test| test.1 == unit_index) {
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
        let Some((name, status)) = self.libtest_output.read(line) else { return };
        let Some(test) =
            self.unfinished.iter().position(|test| test.0 == name).and_then(|at| self.unfinished.remove(at))
        else {
            return;
        };
        if status == Status::Failed {
            self.failed.push(test);
        } else if self.reported.insert(name.clone()) {
            scheduler.handle(AdapterEvent::Case { unit: self.unit(test.1), case: Case::new(name, status) });
        }
        self.update_running_units(scheduler);
    }

    /// Discards a process that has ended and is going to be repeated. Returns the tests that have been reported
    /// already.
    pub fn abandon(self, scheduler: &mut dyn Scheduler) -> HashSet<String> {
        for &unit_index in &self.timed {
            scheduler.handle(AdapterEvent::UnitPauses(self.unit(unit_index)));
        }
        self.reported
    }

    /// Reports each unit's inputs, but only if the process ended cleanly: after a crash, no unit gets a pass.
    /// `traced` has the inputs that the trace showed.
    pub fn report_inputs(&self, status: ExitStatus, traced: &[Input], scheduler: &mut dyn Scheduler) {
        let failed = &self.libtest_output.failed;
        let is_clean = match self.binary.contents {
            Contents::CustomHarness => true,
            _ => self.has_matching_summary() && (status.success() || !failed.is_empty()),
        };
        let failed_units: HashSet<usize> =
            self.binary.tests().iter().filter(|(name, _)| failed.contains(name)).map(|test| test.1).collect();
        for &unit_index in self.unit_indices.iter().filter(|_| is_clean) {
            let mut inputs = [&self.binary.inputs, traced].concat();
            if self.unit_indices.len() < self.binary.units.len() {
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

    /// Reports the remaining results and ends the units. Returns the exit code that Cargo would give, if the
    /// process failed.
    pub fn end(
        &self,
        status: ExitStatus,
        left_child_running: bool,
        scheduler: &mut dyn Scheduler,
    ) -> Option<Exit> {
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
        for (unit_index, case) in cases {
            scheduler.handle(AdapterEvent::Case { unit: self.unit(unit_index), case });
        }
        for &unit_index in &self.open {
            scheduler.handle(AdapterEvent::UnitEnds(self.unit(unit_index)));
        }
        if left_child_running {
            scheduler.handle(AdapterEvent::Notice(Notice::Leaked(self.unit(self.unit_indices[0]))));
        }
        process_error.map(|_| status.code().filter(|&code| code != 0).map_or(TESTS_FAILED, |_| status.into()))
    }

    /// Whether libtest printed its summary, and counted there as many tests as the process was asked to run.
    fn has_matching_summary(&self) -> bool {
        let is_listed = matches!(self.binary.contents, Contents::Listed(_));
        self.libtest_output.summaries.last().is_some_and(|counts| {
            !is_listed || counts.passed + counts.failed + counts.ignored == self.expected
        })
    }

    /// The results that `read` has not reported, each with the index of its unit.
    fn remaining_cases(&self, status: ExitStatus) -> Vec<(usize, Case)> {
        let libtest_output = &self.libtest_output;
        let cases: Vec<Case> = match &self.binary.contents {
            Contents::Listed(_) => {
                // A test's own output can garble its result line, but not the summary. So if the summary counts
                // every test, also report the tests whose result lines were never seen.
                let garbled = self.unfinished.iter().filter(|_| self.has_matching_summary());
                let case = |&(name, unit_index): &Test<'_>| {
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
                return self.failed.iter().chain(garbled).map(case).collect();
            }
            // Many libraries have no doctests. If rustdoc counts none, the unit gets a pass, as it would for an
            // ignored test.
            Contents::Unlisted if status.success() && libtest_output.has_counted_nothing() => {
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
