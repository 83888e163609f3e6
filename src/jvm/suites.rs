//! Finds the members of `JUnit` 3 and 4 suite classes, so that each member can be a unit.
//!
//! A suite is put together at run time, so the bytecode gives only candidates. A wrong guess costs nothing but
//! precision: a candidate that the suite does not run counts as holding no test, and a test that the suite runs
//! outside every candidate belongs to the suite itself.

use std::collections::{HashMap, HashSet};

use super::bytecode::ClassPath;
use super::class_file::{ClassFacts, top_level};

const SUITE_METHOD: &str = "suite()Ljunit/framework/Test;";

/// Classes are named with dots.
#[derive(Clone, Default)]
pub struct Suites {
    members: HashMap<String, Vec<String>>,
    suites: HashMap<String, String>,
}

impl Suites {
    /// `listed` are the classes that Surefire launches. A class that also runs by itself, or in another of these
    /// suites, is not a member: its results in the two places could not be told apart.
    pub fn find(classes: &ClassPath, listed: &[String]) -> Self {
        let candidates: Vec<_> = listed.iter().map(|suite| (suite, candidates(classes, suite))).collect();
        let mut places: HashMap<&str, usize> = listed.iter().map(|class| (top_level(class), 1)).collect();
        for candidate in candidates.iter().flat_map(|(_, candidates)| candidates) {
            *places.entry(candidate).or_default() += 1;
        }
        let mut found = Self::default();
        for (suite, candidates) in candidates.iter().filter(|(suite, _)| is_top_level(suite)) {
            for member in candidates.iter().filter(|it| places[it.as_str()] == 1 && is_top_level(it)) {
                found.members.entry((*suite).clone()).or_default().push(member.clone());
                found.suites.insert(member.clone(), (*suite).clone());
            }
        }
        found
    }

    pub fn is_empty(&self) -> bool {
        self.suites.is_empty()
    }

    /// In the order in which the suite names them. Empty if `class` is no suite.
    pub fn members_of(&self, class: &str) -> &[String] {
        self.members.get(class).map_or(&[], Vec::as_slice)
    }

    pub fn has_members(&self, class: &str) -> bool {
        self.members.contains_key(class)
    }

    pub fn all_members(&self) -> impl Iterator<Item = &str> {
        self.suites.keys().map(String::as_str)
    }

    pub fn suite_of(&self, member: &str) -> Option<&str> {
        self.suites.get(member).map(String::as_str)
    }
}

fn is_top_level(class: &str) -> bool {
    top_level(class) == class
}

/// The test classes that `suite` names, directly or through other suites.
fn candidates(classes: &ClassPath, suite: &str) -> Vec<String> {
    let suite = suite.replace('.', "/");
    let (mut waiting, mut seen, mut found) = (vec![suite.as_str()], HashSet::new(), Vec::new());
    while let Some(class) = waiting.pop() {
        let Some(facts) = facts(classes, class).filter(|_| seen.insert(class)) else { continue };
        if class != suite && !facts.is_abstract && has_tests(classes, class) {
            found.push(class.replace('/', "."));
        }
        if let Some(compiled) = facts.is_suite.then(|| classes.get(class)).flatten() {
            let named = compiled.method(SUITE_METHOD).map_or(&compiled.annotations, |body| &body.classes);
            waiting.extend(named.iter().rev().map(|name| &**name));
        }
    }
    found
}

fn has_tests(classes: &ClassPath, class: &str) -> bool {
    let mut supertypes = classes.get(class).into_iter().flat_map(|compiled| &compiled.supertypes);
    facts(classes, class).is_some_and(|facts| facts.declares_junit_test)
        || supertypes.any(|parent| has_tests(classes, parent))
}

fn facts(classes: &ClassPath, class: &str) -> Option<ClassFacts> {
    ClassFacts::read(&classes.file(class)?)
}
