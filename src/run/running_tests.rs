//! Keeps track of the tests that are running, so that one that hangs can be named.

use std::time::Duration;

use crate::adapters::AdapterEvent;
use crate::domain::notice::Notice;
use crate::domain::summary::RunningTest;
use crate::domain::unit::UnitId;
use crate::platform::stopwatch::Stopwatch;

/// A test may be hanging once it has run for this many times the usual time of its whole unit.
const HANG_FACTOR: u32 = 5;

/// A busy machine can slow a quick test many times over, so no test is taken to hang before this time.
const SHORTEST_HANG: Duration = Duration::from_secs(15);

const HANG_WITHOUT_PROFILE: Duration = Duration::from_mins(1);

/// A running test, or with no `name` a running unit. A unit's stopwatch restarts whenever one of its tests ends.
struct Entry {
    unit: UnitId,
    name: Option<String>,
    stopwatch: Stopwatch,
    has_warned: bool,
}

impl Entry {
    fn test(&self) -> RunningTest {
        let seconds = self.stopwatch.elapsed().as_secs_f64();
        RunningTest { unit: self.unit.clone(), name: self.name.clone(), seconds }
    }
}

/// The entries are in the order in which they started.
#[derive(Default)]
pub struct RunningTests(Vec<Entry>);

impl RunningTests {
    pub fn handle(&mut self, event: &AdapterEvent) {
        match event {
            AdapterEvent::UnitStarts { unit, .. } => self.start(unit, None),
            AdapterEvent::CaseStarts { unit, name } => self.start(unit, Some(name)),
            AdapterEvent::CasePauses { unit, name } => self.end_case(unit, name),
            AdapterEvent::Case { unit, case } => self.end_case(unit, &case.name),
            AdapterEvent::UnitPauses(unit) | AdapterEvent::UnitEnds(unit) => self.end_unit(unit),
            _ => {}
        }
    }

    pub fn end_unit(&mut self, unit: &UnitId) {
        self.0.retain(|entry| entry.unit != *unit);
    }

    fn start(&mut self, unit: &UnitId, name: Option<&String>) {
        self.remove(unit, name.map(String::as_str));
        let (unit, name) = (unit.clone(), name.cloned());
        self.0.push(Entry { unit, name, stopwatch: Stopwatch::start(), has_warned: false });
    }

    fn end_case(&mut self, unit: &UnitId, name: &str) {
        self.remove(unit, Some(name));
        if self.0.iter().any(|entry| entry.unit == *unit && entry.name.is_none()) {
            self.start(unit, None);
        }
    }

    fn remove(&mut self, unit: &UnitId, name: Option<&str>) {
        self.0.retain(|entry| !(entry.unit == *unit && entry.name.as_deref() == name));
    }

    /// Whether the entry is for a unit that has a running test, which says more.
    fn is_hidden(&self, entry: &Entry) -> bool {
        entry.name.is_none() && self.0.iter().any(|other| other.unit == entry.unit && other.name.is_some())
    }

    /// The longest-running test comes first.
    pub fn list(&self) -> Vec<RunningTest> {
        self.0.iter().filter(|entry| !self.is_hidden(entry)).map(Entry::test).collect()
    }

    /// A notice, given only once, for a test that may be hanging. `usual_time` gives a unit's time by its profile.
    pub fn next_warning(&mut self, usual_time: impl Fn(&UnitId) -> Option<Duration>) -> Option<Notice> {
        let index = self.0.iter().position(|entry| {
            !entry.has_warned
                && !self.is_hidden(entry)
                && may_hang(entry.stopwatch.elapsed(), usual_time(&entry.unit))
        })?;
        let entry = &mut self.0[index];
        entry.has_warned = true;
        Some(Notice::MayHang { test: entry.test(), usual: usual_time(&entry.unit) })
    }
}

fn may_hang(elapsed: Duration, usual: Option<Duration>) -> bool {
    elapsed > usual.map_or(HANG_WITHOUT_PROFILE, |usual| (usual * HANG_FACTOR).max(SHORTEST_HANG))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapters::{Case, Start, Status};

    #[test]
    fn a_unit_is_listed_only_while_none_of_its_tests_is() {
        let (mut running, unit) = (RunningTests::default(), || UnitId::new("a"));
        let mut list_after = |event| {
            running.handle(&event);
            running.list().iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
        };
        assert_eq!(list_after(AdapterEvent::UnitStarts { unit: unit(), start: Start::default() }), "a");
        assert_eq!(list_after(AdapterEvent::CaseStarts { unit: unit(), name: "x".into() }), "a x");
        assert_eq!(list_after(AdapterEvent::CaseStarts { unit: unit(), name: "y".into() }), "a x, a y");
        assert_eq!(list_after(AdapterEvent::CasePauses { unit: unit(), name: "x".into() }), "a y");
        assert_eq!(
            list_after(AdapterEvent::Case { unit: unit(), case: Case::new("y", Status::Passed) }),
            "a"
        );
        assert_eq!(list_after(AdapterEvent::UnitEnds(unit())), "");
    }

    #[test]
    fn a_test_may_hang_once_it_is_far_over_its_profile() {
        let table = [
            (14, Some(0), false),
            (16, Some(0), true),
            (49, Some(10), false),
            (51, Some(10), true),
            (59, None, false),
            (61, None, true),
        ];
        for (elapsed, usual, expected) in table {
            assert_eq!(may_hang(Duration::from_secs(elapsed), usual.map(Duration::from_secs)), expected);
        }
    }
}
