//! Notes when each failed test was running, so that the trace can show whether tracing slowed it down.

use std::collections::HashMap;
use std::ops::Range;
use std::time::SystemTime;

use crate::adapters::{AdapterEvent, Status};
use crate::domain::unit::UnitId;

#[derive(Default)]
pub struct FailurePeriods {
    unit_starts: HashMap<UnitId, SystemTime>,
    /// The start of each test that is running, by its unit and name.
    case_starts: HashMap<(UnitId, String), SystemTime>,
    pub periods: Vec<Range<SystemTime>>,
}

impl FailurePeriods {
    pub fn note(&mut self, event: &AdapterEvent) {
        let now = SystemTime::now();
        match event {
            AdapterEvent::UnitStarts { unit, .. } => drop(self.unit_starts.insert(unit.clone(), now)),
            AdapterEvent::CaseStarts { unit, name } => {
                self.case_starts.insert((unit.clone(), name.clone()), now);
            }
            AdapterEvent::Case { unit, case } => {
                // A failure outside any test, as in a class's set-up, counts from the start of the class.
                let start = self.case_starts.remove(&(unit.clone(), case.name.clone()));
                let start = start.or_else(|| self.unit_starts.get(unit).copied());
                if case.status == Status::Failed {
                    self.periods.extend(start.map(|start| start..now));
                }
            }
            _ => {}
        }
    }
}
