//! What one test process is to run, and what is left for another process if that one ends early.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;

use super::arguments::LibtestArguments;
use super::binary::{Binary, Contents, Test};
use super::doctest::Doctest;
use crate::adapters::{Case, SkippedCases};

#[derive(Clone)]
pub struct Assignment<'a> {
    pub binary: &'a Binary<'a>,
    pub unit_indices: BTreeSet<usize>,
    /// Sorted by name. Empty if the binary has no list of tests.
    pub tests: Vec<Test<'a>>,
    /// The tests that have been reported as passed or skipped, by this process or by an earlier process that was
    /// abandoned and that this one repeats.
    pub reported: HashSet<String>,
    /// The tests are those that a crash or a timeout kept from running in an earlier process.
    pub follows_crash: bool,
    /// Set if the tests were all running when an earlier process crashed. They then run one at a time, to show
    /// which of them crashes. This is the failure to report if none does.
    pub unexplained_crash: Option<Case>,
    /// The tests that wait until that is known.
    postponed: Vec<Test<'a>>,
}

impl<'a> Assignment<'a> {
    pub fn new(binary: &'a Binary<'a>, unit_indices: BTreeSet<usize>, skipped: &SkippedCases) -> Self {
        let is_wanted = |(name, unit_index): &Test<'_>| {
            unit_indices.contains(unit_index)
                && skipped.get(&binary.units[*unit_index].id).is_none_or(|names| !names.contains(name))
        };
        let mut tests: Vec<Test<'a>> = binary.tests().iter().filter(is_wanted).collect();
        if binary.launch.is_doctests {
            let filters = doctest_filters(&tests);
            tests = binary
                .tests()
                .iter()
                .filter(|(name, _)| filters.iter().any(|it| name.contains(it)))
                .collect();
        }
        Self {
            binary,
            unit_indices,
            tests,
            reported: HashSet::new(),
            follows_crash: false,
            unexplained_crash: None,
            postponed: Vec::new(),
        }
    }

    pub fn is_listed(&self) -> bool {
        !self.tests.is_empty()
    }

    /// Whether the process runs all the tests that it would under Cargo.
    pub fn is_whole_binary(&self) -> bool {
        !self.is_listed() || self.tests.len() == self.binary.tests().len()
    }

    /// How many tests run at once. 0 if it cannot be told which are running: merged doctests run before the others,
    /// and the listing does not say which are merged.
    pub fn threads(&self) -> usize {
        match self.unexplained_crash {
            _ if self.binary.launch.may_merge_doctests() => 0,
            Some(_) => 1,
            None => self.binary.threads(),
        }
    }

    /// The arguments that run the tests, and no others.
    pub fn arguments(&self) -> Vec<OsString> {
        let launch = &self.binary.launch;
        let arguments = LibtestArguments::new(&launch.arguments);
        let names = self.tests.iter().map(|(name, _)| name.as_str());
        match self.binary.contents {
            Contents::Listed(_) if launch.is_doctests && !self.is_whole_binary() => {
                let filters = doctest_filters(&self.tests).join(" ");
                [launch.arguments.clone(), vec!["--test-args".into(), filters.into()]].concat()
            }
            Contents::Listed(_) if launch.is_doctests => launch.arguments.clone(),
            Contents::Listed(_) if self.unexplained_crash.is_some() => {
                arguments.with_one_thread().for_only(names)
            }
            Contents::Listed(_) if self.is_whole_binary() => arguments.for_all(),
            Contents::Listed(_) => arguments.for_only(names),
            Contents::Unlisted | Contents::CustomHarness => launch.arguments.clone(),
        }
    }

    /// The same work with no list of tests, for when the list has turned out to be wrong.
    pub fn unlisted(self) -> Self {
        Self { tests: Vec::new(), ..self }
    }

    /// What is left once the process has ended without running `unfinished`. `None` if nothing is.
    pub fn remainder(&self, unfinished: impl Iterator<Item = Test<'a>>) -> Option<Self> {
        let mut tests: Vec<Test<'a>> = unfinished.chain(self.postponed.iter().copied()).collect();
        tests.sort();
        (!tests.is_empty()).then(|| Self {
            binary: self.binary,
            unit_indices: tests.iter().map(|test| test.1).collect(),
            tests,
            reported: self.reported.clone(),
            follows_crash: true,
            unexplained_crash: None,
            postponed: Vec::new(),
        })
    }

    /// Runs only `suspects`, one of which has caused `crash`, and postpones the other tests.
    pub fn starting_with(mut self, suspects: &[Test<'a>], crash: Case) -> Self {
        self.postponed = self.tests.extract_if(.., |test| !suspects.contains(test)).collect();
        self.unit_indices = self.tests.iter().map(|test| test.1).collect();
        Self { unexplained_crash: Some(crash), ..self }
    }

    /// The units that have a test to run, now or after that.
    pub fn pending_units(&self) -> HashSet<usize> {
        self.tests.iter().chain(&self.postponed).map(|test| test.1).collect()
    }
}

fn doctest_filters(tests: &[Test<'_>]) -> Vec<String> {
    tests.iter().filter_map(|(name, _)| Doctest::parse(name)).map(Doctest::filter).collect()
}
