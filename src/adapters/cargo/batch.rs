//! Some units of one binary, running in one process.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::process::ExitStatus;

use super::binary::{Binary, Contents};
use super::libtest::Transcript;
use crate::adapters::{AdapterEvent, Case, Scheduler, Start, Status};
use crate::domain::exit::Exit;
use crate::domain::input::{Input, InputKind};
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::inputs::InputState;

/// Cargo's exit code for a test failure that has no code of its own.
pub const TESTS_FAILED: Exit = Exit(101);

/// A test's name, and the place of its unit in the binary.
type Test<'a> = &'a (String, usize);

pub struct Batch<'a> {
    pub binary: &'a Binary,
    pub places: Vec<usize>,
    process: u32,
    expected: usize,
    /// libtest does not say when a test starts. But it keeps its threads busy and goes by name, so
    /// the running ones are the first of those that have not ended.
    unfinished: VecDeque<Test<'a>>,
    threads: usize,
    /// The units that are being timed.
    timed: BTreeSet<usize>,
    /// The units that have started and not ended.
    open: BTreeSet<usize>,
    /// libtest holds back why these failed until the process ends.
    failed: Vec<Test<'a>>,
    transcript: Transcript,
    /// The tests that have been reported as passed or skipped, perhaps by a process that this one repeats.
    reported: HashSet<String>,
}

impl<'a> Batch<'a> {
    pub fn start(
        binary: &'a Binary,
        places: Vec<usize>,
        process: u32,
        reported: HashSet<String>,
        scheduler: &mut dyn Scheduler,
    ) -> Self {
        let unfinished: VecDeque<Test<'a>> =
            binary.tests().iter().filter(|(_, place)| places.contains(place)).collect();
        let mut batch = Self {
            binary,
            places,
            process,
            expected: unfinished.len(),
            unfinished,
            threads: binary.threads(),
            timed: BTreeSet::new(),
            open: BTreeSet::new(),
            failed: Vec::new(),
            transcript: Transcript::default(),
            reported,
        };
        batch.follow(scheduler);
        batch
    }

    /// How many cores it keeps busy, as far as can be told.
    pub fn load(&self) -> usize {
        self.unfinished.len().min(self.threads)
    }

    fn unit(&self, place: usize) -> UnitId {
        self.binary.units[place].id.clone()
    }

    /// Times the units whose tests are running now. The last unit pays for the process's exit.
    fn follow(&mut self, scheduler: &mut dyn Scheduler) {
        let running: BTreeSet<usize> = match self.places[..] {
            [only] => [only].into(),
            _ if self.unfinished.is_empty() => return,
            _ => self.unfinished.iter().take(self.threads).map(|(_, place)| *place).collect(),
        };
        for &place in running.difference(&self.timed) {
            self.open.insert(place);
            scheduler.handle(AdapterEvent::UnitStarts {
                unit: self.unit(place),
                start: Start { process: Some(self.process), ..Start::default() },
            });
        }
        for &place in self.timed.difference(&running) {
            if self.unfinished.iter().chain(&self.failed).any(|test| test.1 == place) {
                scheduler.handle(AdapterEvent::UnitPauses(self.unit(place)));
            } else {
                self.open.remove(&place);
                scheduler.handle(AdapterEvent::UnitEnds(self.unit(place)));
            }
        }
        self.timed = running;
    }

    pub fn read(&mut self, line: &str, scheduler: &mut dyn Scheduler) {
        let Some((name, status)) = self.transcript.read(line) else { return };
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
        self.follow(scheduler);
    }

    /// Gives up a process that has ended and is to be repeated. Returns the tests that need no second report.
    pub fn abandon(self, scheduler: &mut dyn Scheduler) -> HashSet<String> {
        for &place in &self.timed {
            scheduler.handle(AdapterEvent::UnitPauses(self.unit(place)));
        }
        self.reported
    }

    /// Only a process that ended in good order can vouch for its units. `traced` is what it was seen to use.
    pub fn report_inputs(&self, status: ExitStatus, traced: &[Input], scheduler: &mut dyn Scheduler) {
        let failed = &self.transcript.failed;
        let is_clean = match self.binary.contents {
            Contents::Opaque => true,
            _ => self.is_accounted_for() && (status.success() || !failed.is_empty()),
        };
        let failing: HashSet<usize> =
            self.binary.tests().iter().filter(|(name, _)| failed.contains(name)).map(|test| test.1).collect();
        for &place in self.places.iter().filter(|_| is_clean) {
            let mut inputs = [&self.binary.inputs, traced].concat();
            if self.places.len() < self.binary.units.len() {
                inputs.push(InputState::splitting());
            }
            // Two tests may clash, as when both set the global logger. The one that failed would pass alone.
            if !failing.is_empty() && !failing.contains(&place) {
                inputs.push(InputKind::Doubt.of("another test in its process failed"));
            }
            scheduler.handle(AdapterEvent::Used { unit: self.unit(place), inputs });
        }
    }

    /// Returns the exit code that Cargo would give for this process, if it failed.
    pub fn end(&self, status: ExitStatus, leaked: bool, scheduler: &mut dyn Scheduler) -> Option<Exit> {
        let mut cases = self.last_cases(status);
        let has_failure = cases.iter().any(|(_, case)| case.status == Status::Failed);
        let fault = match self.binary.contents {
            _ if !status.success() => Some(format!("the test process ended with {status}")),
            Contents::Opaque => None,
            _ if self.is_accounted_for() => None,
            _ => Some(
                "the test process exited with 0 before it had reported all its tests; does one call `exit`?"
                    .to_owned(),
            ),
        };
        if let Some(fault) = fault.as_ref().filter(|_| !has_failure || !self.is_accounted_for()) {
            // Without a harness, that is how a test fails.
            let is_crash = !matches!(self.binary.contents, Contents::Opaque);
            let case = Case { is_crash, ..Case::failed("", fault, self.transcript.tail.text()) };
            cases.extend(self.timed.iter().map(|&place| (place, case.clone())));
        }
        for (place, case) in cases {
            scheduler.handle(AdapterEvent::Case { unit: self.unit(place), case });
        }
        for &place in &self.open {
            scheduler.handle(AdapterEvent::UnitEnds(self.unit(place)));
        }
        if leaked {
            scheduler.handle(AdapterEvent::Notice(Notice::Leaked(self.unit(self.places[0]))));
        }
        fault.map(|_| status.code().filter(|&code| code != 0).map_or(TESTS_FAILED, |_| status.into()))
    }

    /// Whether libtest got as far as its summary, and counted there the tests that we asked for.
    fn is_accounted_for(&self) -> bool {
        let is_listed = matches!(self.binary.contents, Contents::Listed(_));
        self.transcript.summaries.last().is_some_and(|counts| {
            !is_listed || counts.passed + counts.failed + counts.ignored == self.expected
        })
    }

    /// The results that no line of their own has given.
    fn last_cases(&self, status: ExitStatus) -> Vec<(usize, Case)> {
        let transcript = &self.transcript;
        let cases: Vec<Case> = match &self.binary.contents {
            Contents::Listed(_) => {
                // A test's own output can garble its line, but not the summary.
                let garbled = self.unfinished.iter().filter(|_| self.is_accounted_for());
                let case = |&(name, place): &Test<'_>| {
                    let has_failed =
                        !status.success() && (transcript.failed.contains(name) || !self.is_accounted_for());
                    (
                        *place,
                        if has_failed { transcript.failure(name) } else { Case::new(name, Status::Passed) },
                    )
                };
                return self.failed.iter().chain(garbled).map(case).collect();
            }
            // Many a library has no doctest. Rustdoc's word for that earns a pass, as an ignored test would.
            Contents::Unlisted if status.success() && transcript.has_counted_nothing() => {
                vec![Case::new("", Status::Skipped)]
            }
            Contents::Unlisted => {
                let counts = transcript
                    .summaries
                    .iter()
                    .flat_map(|counts| [(Status::Passed, counts.passed), (Status::Skipped, counts.ignored)]);
                let unnamed =
                    counts.flat_map(|(status, count)| std::iter::repeat_n(Case::new("", status), count));
                unnamed
                    .chain(
                        transcript
                            .failed
                            .iter()
                            .filter(|_| !status.success())
                            .map(|name| transcript.failure(name)),
                    )
                    .collect()
            }
            Contents::Opaque => status.success().then(|| Case::new("", Status::Passed)).into_iter().collect(),
        };
        cases.into_iter().map(|case| (0, case)).collect()
    }
}
