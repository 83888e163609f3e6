//! A test JVM, as its agent reports it.

use super::execution::{Execution, top_level};
use crate::tools::{Case, FixtureStep, Report, Start, Status};
use crate::unit::UnitId;

pub struct Fork {
    /// Which of the session's executions started it.
    pub execution: usize,
    process: Option<u32>,
    running: Vec<UnitId>,
    is_warm: bool,
}

impl Fork {
    pub fn new(execution: usize, process: Option<u32>) -> Self {
        Self { execution, process, running: Vec::new(), is_warm: false }
    }

    pub fn starts(&mut self, unit: UnitId, unstoppable: bool) -> Report {
        self.running.push(unit.clone());
        let cold = !std::mem::replace(&mut self.is_warm, true);
        Report::UnitStarts { unit, start: Start { process: self.process, cold, unstoppable } }
    }

    /// Translates a message that needs no reply.
    pub fn report(&mut self, execution: &Execution, message: &[&str]) -> Option<Report> {
        match *message {
            ["hollow", class] => Some(Report::Hollow(execution.unit(class))),
            ["ends", class] => {
                let place = self.running.iter().position(|unit| execution.class(unit) == class)?;
                Some(Report::UnitEnds(self.running.remove(place)))
            }
            ["case", status, source, name, label, trace, output] => {
                let status = match status {
                    "passed" => Status::Passed,
                    "skipped" => Status::Skipped,
                    _ => Status::Failed,
                };
                let unit = self.owner(execution, source)?;
                let name = case_name(execution.class(&unit), source, name, label);
                Some(Report::Case {
                    unit,
                    case: Case { name, status, trace: trace.to_owned(), output: output.to_owned() },
                })
            }
            [verb, class, number] => {
                let step = match verb {
                    "uses" => FixtureStep::Used,
                    "loading" => FixtureStep::Loading,
                    "loaded" => FixtureStep::Loaded,
                    _ => return None,
                };
                Some(Report::Fixture { unit: execution.unit(class), number: number.parse().ok()?, step })
            }
            _ => None,
        }
    }

    /// The unit that a result belongs to. Its `source` alone will not do: that may be a suite's
    /// member, a superclass or a display name.
    fn owner(&self, execution: &Execution, source: &str) -> Option<UnitId> {
        let by_name = self.running.iter().find(|unit| execution.class(unit) == top_level(source));
        let only_one = self.running.first().filter(|_| self.running.len() == 1 && !execution.reports_late());
        if let Some(unit) = by_name.or(only_one) {
            return Some(unit.clone());
        }
        let is_unit = execution.lists(source) || (execution.runs_suite_file() && !source.is_empty());
        is_unit.then(|| execution.unit(source)).or_else(|| self.running.last().cloned())
    }

    /// A class that had started and never ended is what brought the JVM down.
    pub fn ended(self) -> impl Iterator<Item = Report> {
        self.running.into_iter().flat_map(|unit| {
            let trace =
                "The test JVM ended while this class ran: System.exit, a crash, or Surefire's time limit.";
            [Report::Case { unit: unit.clone(), case: Case::failed("", trace, "") }, Report::UnitEnds(unit)]
        })
    }
}

/// Tells a unit's cases apart as far as Surefire does, without saying the class twice.
fn case_name(class: &str, source: &str, name: &str, label: &str) -> String {
    let name = name.strip_suffix(&format!("({source})")).unwrap_or(if name == source { "" } else { name });
    let place = source.strip_prefix(class).unwrap_or(source).trim_start_matches('$');
    let label = if label == name { "" } else { label };
    [place, name, label].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}
