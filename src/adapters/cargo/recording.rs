//! Observes one test process, and reports what its units and their single tests depend on.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;

use super::binary::{Binary, CaseInputs};
use super::doctest_observer::DoctestObserver;
use super::inputs::{CaseCode, Inputs};
use super::test_inputs::TestInputs;
use super::test_process::TestProcess;
use crate::adapters::{AdapterEvent, Scheduler};
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::UnitId;
use crate::inputs::InputState;
use crate::inputs::trace::{Log, Trace};

pub struct Recording {
    /// The trace's log, if the process is traced. The number is in the log's file name, and no other running
    /// process has it.
    pub log: Option<(usize, Log)>,
    observer: Option<DoctestObserver>,
}

impl Recording {
    pub fn new(binary: &Binary<'_>, log: Option<(usize, Log)>) -> Self {
        let can_observe = binary.launch.takes_runner
            && matches!(&binary.cases, Some(CaseInputs::Doctests(it)) if it.compilation.is_unoptimised);
        Self { log, observer: can_observe.then(DoctestObserver::new).and_then(Result::ok) }
    }

    /// The options to add to those of the process.
    pub fn options(&self) -> impl Iterator<Item = OsString> {
        self.observer.iter().flat_map(DoctestObserver::rustdoc_options)
    }

    pub fn observes_doctests(&self) -> bool {
        self.observer.is_some()
    }

    /// The trace of the process, which has ended, without what greentest's own shim did.
    pub fn trace(&self) -> Option<Trace> {
        let own_paths: Vec<_> = self.observer.iter().flat_map(DoctestObserver::own_paths).collect();
        self.log.as_ref().map(|(_, log)| log.read().without(&own_paths))
    }

    /// Reports the inputs of a process that has ended cleanly.
    pub fn report(
        &self,
        process: &TestProcess<'_>,
        trace: Option<&Trace>,
        inputs: &Inputs<'_>,
        scheduler: &mut dyn Scheduler,
    ) {
        let (binary, assignment) = (process.binary, &process.assignment);
        // With no trace, `Binary::inputs` holds all the repository's files.
        let mut used =
            [binary.inputs.clone(), trace.map(|trace| inputs.traced(trace)).unwrap_or_default()].concat();
        if !binary.launch.programs().all(|program| inputs.input_state.is_untouched(&program)) {
            used.push(InputKind::Doubt.of("another build replaced its binary while the tests ran"));
        }
        if !assignment.is_whole_binary() {
            used.push(InputState::process_splitting());
        }
        // Give no pass to a unit if another unit in its process failed. Their tests may clash, as when both set the
        // global logger. If the unit that passed were skipped next time, the one that failed would run alone and
        // succeed, which would hide the clash.
        let failed_units = process.failed_units();
        for unit_index in &assignment.unit_indices {
            let has_other_failure = !failed_units.is_empty() && !failed_units.contains(unit_index);
            let doubt = has_other_failure.then(|| InputKind::Doubt.of("another test in its process failed"));
            let (unit, inputs) =
                (binary.units[*unit_index].id.clone(), used.iter().cloned().chain(doubt).collect());
            scheduler.handle(AdapterEvent::Used { unit, inputs });
        }
        match &binary.cases {
            _ if failed_units.is_empty() => self.report_cases(process, used, inputs, scheduler),
            Some(CaseInputs::Tests(tests)) => report_shared_state(binary, tests, &failed_units, scheduler),
            _ => {}
        }
    }

    /// A single test depends on what its process used, but on its sources in place of the compiled code.
    fn report_cases(
        &self,
        process: &TestProcess<'_>,
        mut used: Vec<Input>,
        inputs: &Inputs<'_>,
        scheduler: &mut dyn Scheduler,
    ) {
        let binary = process.binary;
        let (compilation, code) = match &binary.cases {
            Some(CaseInputs::Tests(tests)) => (&tests.compilation, tests.code()),
            Some(CaseInputs::Doctests(doctests)) => {
                (&doctests.compilation, doctests.code(self.observer.as_ref(), process.test_modes()))
            }
            None => return,
        };
        used.retain(|input| *input != Inputs::code_of_binary(&binary.name));
        let compiled_code: Vec<Input> = used.extract_if(.., |input| inputs.is_compiled_code(input)).collect();
        used.extend(compilation.set_up.iter().chain(&compilation.sources().declarations).cloned());

        let mut by_unit: HashMap<usize, Vec<(UnitId, Vec<Input>)>> = HashMap::new();
        for (index, CaseCode { mut inputs, may_read_sources }) in code.into_iter().enumerate() {
            let test = &binary.tests()[index];
            if process.assignment.tests.binary_search(&test).is_ok() {
                inputs.extend(compiled_code.iter().filter(|_| may_read_sources).cloned());
                by_unit.entry(test.1).or_default().push((binary.case_id(index), inputs));
            }
        }
        for (unit_index, cases) in by_unit {
            let unit = binary.units[unit_index].id.clone();
            scheduler.handle(AdapterEvent::CasesUsed { unit, shared: used.clone(), cases });
        }
    }
}

/// Says which other units may have made a unit fail, so that they are rerun with it.
fn report_shared_state(
    binary: &Binary<'_>,
    tests: &TestInputs<'_>,
    failed_units: &HashSet<usize>,
    scheduler: &mut dyn Scheduler,
) {
    for group in tests.groups() {
        let units: BTreeSet<usize> = group.iter().map(|&test| binary.tests()[test].1).collect();
        for failed in units.iter().filter(|unit_index| failed_units.contains(unit_index)) {
            let from =
                units.iter().filter(|other| *other != failed).map(|&other| binary.units[other].id.clone());
            scheduler.handle(AdapterEvent::Inherits {
                unit: binary.units[*failed].id.clone(),
                from: from.collect(),
            });
        }
    }
}
