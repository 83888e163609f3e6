//! Decides which units a change can affect, and records new passes.
//!
//! A unit is unaffected only if it has a valid pass: one in which every input had the state that it has now. Any
//! other unit has to run. [`Selector::select`] compares the stored passes with the inputs, and returns a
//! [`PassCollector`], which collects the new passes while the tests run.

mod advice;
mod cases;
mod pass_checker;
mod pass_recorder;
mod pass_store;
mod rules;
mod selection;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use clap::ValueEnum;

pub use pass_recorder::{Failure, NewPasses, Pass};
pub use pass_store::PassStore;
pub use rules::{ExtraInputs, Rules};
pub use selection::{Change, Selection, Selections};

use self::advice::RepeatedChanges;
use self::pass_checker::PassChecker;
use self::pass_recorder::PassRecorder;
use self::rules::ResolvedRules;
use crate::adapters::{Module, SelectableCase};
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::{Fingerprint, UnitId};
use crate::inputs::InputState;
use crate::platform::own_paths::OwnPaths;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Select {
    /// Units that have not passed with their current inputs
    Affected,
    /// The same, but under Maven from a class graph, with no probes; blind to reflection
    Static,
    /// Every unit
    All,
}

pub struct Selector {
    pub pass_store: Box<dyn PassStore>,
    pub rules: Rules,
    pub own_paths: OwnPaths,
    /// Whether units that normally share a process may run in separate ones. True with a budget, a serial run,
    /// part of the suite, or a hunt.
    pub allows_splitting: bool,
}

/// Collects the new passes and failures of one module while its tests run.
pub struct PassCollector {
    input_state: Rc<InputState>,
    resolved_rules: ResolvedRules,
    pass_recorder: PassRecorder,
    /// The valid pass of each unit that has one. They are kept in case the unit runs anyway and fails, since a
    /// round of such units may skip recording inputs. The failure is then stored with the inputs of the valid
    /// pass.
    valid_passes: HashMap<UnitId, Pass>,
    /// The units with a stored failure. Each unit maps to the names of its failed cases, or to an empty list if
    /// its inputs have changed since the failure.
    failures: HashMap<UnitId, Vec<String>>,
    /// The valid passes of the single cases of each unit that has no valid pass of its own, by the cases' ids.
    valid_case_passes: HashMap<UnitId, Vec<(UnitId, Pass)>>,
    /// The unit of each case whose inputs have been recorded.
    unit_of_case: HashMap<UnitId, UnitId>,
    /// The units that ran and reported no test.
    units_without_tests: HashSet<UnitId>,
}

impl Selector {
    /// Decides for each unit whether it has to run. Must be called before the module's tests start, since they may
    /// change files.
    pub fn select(&self, module: &Module, input_state: &Rc<InputState>) -> (Selections, PassCollector) {
        input_state
            .set_state(InputState::process_splitting(), Fingerprint::of(&[self.allows_splitting.into()]));
        let resolved_rules = self.rules.apply(input_state, &self.own_paths);
        let mut checker = PassChecker::new(&*self.pass_store, input_state, module.control.reuses_coverage);
        let mut collector = PassCollector {
            input_state: input_state.clone(),
            resolved_rules,
            pass_recorder: PassRecorder::default(),
            valid_passes: HashMap::new(),
            failures: HashMap::new(),
            valid_case_passes: HashMap::new(),
            unit_of_case: HashMap::new(),
            units_without_tests: HashSet::new(),
        };
        let mut selections = Selections::default();
        self.pass_store.in_read_transaction(&mut || {
            let units = || module.units.iter().map(|unit| &unit.id);
            let latest = units().filter_map(|unit| self.pass_store.passes(unit).into_iter().next());
            checker.check_chunks(latest.flat_map(|pass| pass.chunks).collect());
            let (mut failures, mut repeated) = (self.pass_store.failures(), RepeatedChanges::default());
            for unit in units() {
                let cases = module.control.selectable_cases.get(unit).map(Vec::as_slice);
                let (passes, failure) = (self.pass_store.passes(unit), failures.remove(unit));
                let (selection, unaffected_cases) =
                    self.select_unit(unit, &passes, cases, failure, &mut checker, &mut collector);
                if selection.change().is_some()
                    && let [latest, previous, ..] = &passes[..]
                {
                    let mut inputs = checker.changed_twice(latest, previous);
                    collector.resolved_rules.remove_ignored(&mut inputs);
                    repeated.add(unit, inputs);
                }
                selections.units.insert(unit.clone(), selection);
                if !unaffected_cases.is_empty() {
                    selections.unaffected_cases.insert(unit.clone(), unaffected_cases);
                }
            }
            selections.advice = repeated.advice(module.units.len(), input_state.locations(), &self.own_paths);
        });
        (selections, collector)
    }

    /// The `Coverage` inputs in the valid passes of these units.
    pub fn coverage<'a>(
        &self,
        collector: &PassCollector,
        units: impl Iterator<Item = &'a UnitId>,
    ) -> Vec<Input> {
        let passes = units.filter_map(|unit| collector.valid_passes.get(unit));
        let chunks: HashSet<Fingerprint> = passes.flat_map(|pass| &pass.chunks).copied().collect();
        let mut inputs = Vec::new();
        self.pass_store.in_read_transaction(&mut || {
            let ids: HashSet<Fingerprint> =
                chunks.iter().filter_map(|&chunk| self.pass_store.chunk(chunk)).flatten().collect();
            let all = ids.into_iter().filter_map(|id| self.pass_store.fact(id)).map(|fact| fact.input);
            inputs.extend(all.filter(|input| input.kind == InputKind::Coverage));
        });
        inputs
    }

    /// Returns the unit's selection and, if it has to run, the names of its cases that need not.
    fn select_unit(
        &self,
        unit: &UnitId,
        passes: &[Pass],
        cases: Option<&[SelectableCase]>,
        failure: Option<Failure>,
        checker: &mut PassChecker<'_>,
        collector: &mut PassCollector,
    ) -> (Selection, HashSet<String>) {
        let rules = collector.resolved_rules.key(unit);
        let valid_pass = passes.iter().find(|pass| pass.rules == rules && checker.is_valid(pass));
        collector.valid_passes.extend(valid_pass.map(|pass| (unit.clone(), pass.clone())));
        let has_failed_as_is =
            failure.as_ref().is_some_and(|it| it.inputs.rules == rules && checker.is_valid(&it.inputs));
        let is_always = self.rules.always_run.iter().any(|pattern| pattern.matches(unit));

        let cases = cases.filter(|_| valid_pass.is_none() && !has_failed_as_is);
        let by_case = cases.map(|cases| cases::select(cases, rules, &*self.pass_store, checker));
        let (of_cases, unaffected) = by_case.map(|it| (it.of_unit, it.unaffected)).unwrap_or_default();
        let mut selection = match (of_cases, passes.first()) {
            _ if valid_pass.is_some() => Selection::Unaffected,
            (Some(selection), _) => selection,
            // The tool has said that the unit has no case to run, as a crate may have no doctests.
            (None, Some(_)) if cases.is_some_and(<[_]>::is_empty) => Selection::Unaffected,
            (None, Some(latest)) if latest.rules == rules => checker.explain(latest, &passes[1..]),
            (None, Some(_)) => {
                Selection::Changed(Change::new(InputKind::Setting.of("a rule in greentest.toml"), rules))
            }
            (None, None) => Selection::NoPass,
        };
        if let Some(Failure { inputs, cases }) = failure {
            if !has_failed_as_is {
                add_edit_since_failure(&mut selection, &inputs, checker);
            }
            collector.failures.insert(unit.clone(), if has_failed_as_is { cases } else { Vec::new() });
        }
        let runs_in_part = selection != Selection::Unaffected && !is_always;
        let names = unaffected.iter().filter(|_| runs_in_part).map(|(case, _)| case.name.clone()).collect();
        let passes = unaffected.into_iter().map(|(case, pass)| (case.id.clone(), pass));
        collector.valid_case_passes.insert(unit.clone(), passes.collect());
        (
            if is_always && selection == Selection::Unaffected { Selection::AlwaysRun } else { selection },
            names,
        )
    }
}

/// If something that a unit used in its last failure has been edited since, notes that in the unit's selection.
fn add_edit_since_failure(selection: &mut Selection, failure: &Pass, checker: &mut PassChecker<'_>) {
    let since_failure = checker.compare(failure);
    let Some(edit) = since_failure.change().filter(|_| since_failure.is_edited()) else { return };
    if *selection == Selection::NoPass {
        *selection = Selection::Changed(Change::new(edit.input.clone(), selection.changes()));
    }
    if let Selection::Changed(change) = selection {
        change.may_fix_failure = checker.is_independent(failure);
    }
}

impl PassCollector {
    /// Records the inputs that a unit used, in a process that has ended cleanly.
    pub fn used(&mut self, unit: &UnitId, mut inputs: Vec<Input>) {
        self.resolved_rules.remove_ignored(&mut inputs);
        self.resolved_rules.add_extra_inputs(unit, &mut inputs);
        inputs.push(InputState::version_and_platform());
        let rules = self.resolved_rules.key(unit);
        self.pass_recorder.add(unit, rules, inputs, &self.input_state);
    }

    /// Like [`used`](Self::used), for single cases of the unit. Each depends on its own inputs and the `shared` ones.
    pub fn cases_used(&mut self, unit: &UnitId, mut shared: Vec<Input>, cases: Vec<(UnitId, Vec<Input>)>) {
        self.resolved_rules.remove_ignored(&mut shared);
        self.resolved_rules.add_extra_inputs(unit, &mut shared);
        shared.push(InputState::version_and_platform());
        let rules = self.resolved_rules.key(unit);
        let shared = self.pass_recorder.record_chunks(shared, &self.input_state);
        for (case, mut inputs) in cases {
            self.resolved_rules.remove_ignored(&mut inputs);
            self.unit_of_case.insert(case.clone(), unit.clone());
            self.pass_recorder.add(&case, rules, inputs, &self.input_state);
            self.pass_recorder.add_chunks(&case, &shared);
        }
    }

    /// Records that a unit ran and reported no test. That does not count as passing, since Surefire has been known
    /// to report no test for a class that failed. The unit gets a pass that can never be valid, whose only use is
    /// to say why the unit runs again.
    pub fn reported_no_test(&mut self, unit: &UnitId) {
        self.used(unit, vec![InputKind::Doubt.of("it reported no test")]);
        self.units_without_tests.insert(unit.clone());
    }

    /// The cases that have failed before, with the same inputs that their unit has now.
    pub fn earlier_failures(&self) -> impl Iterator<Item = (&UnitId, &[String])> {
        self.failures
            .iter()
            .map(|(unit, cases)| (unit, cases.as_slice()))
            .filter(|(_, cases)| !cases.is_empty())
    }

    /// What to store: a pass for each unit for which `passed` is true, and a failure for each unit in `failed`.
    /// `failed` maps each such unit to the names of its failed cases.
    pub fn new_passes(
        mut self,
        passed: impl Fn(&UnitId) -> bool,
        failed: HashMap<UnitId, Vec<String>>,
    ) -> NewPasses {
        // A unit that ran in part has passed only if its other cases still hold, so it depends on their inputs too.
        for (unit, cases) in &self.valid_case_passes {
            let left_out = cases.iter().filter(|(case, _)| !self.unit_of_case.contains_key(case));
            self.pass_recorder.add_chunks(unit, left_out.flat_map(|(_, pass)| &pass.chunks));
        }
        let is_kept = |id: &UnitId| match self.unit_of_case.get(id) {
            Some(unit) => passed(unit),
            None => passed(id) || failed.contains_key(id) || self.units_without_tests.contains(id),
        };
        let mut new_passes = self.pass_recorder.finish(is_kept, &self.input_state);
        for (unit, cases) in failed {
            if let Some(inputs) = new_passes.passes.remove(&unit).or_else(|| self.valid_passes.remove(&unit))
            {
                new_passes.failures.insert(unit, Failure { inputs, cases });
            }
        }
        let outdated = self.failures.into_iter().filter(|(unit, cases)| cases.is_empty() || passed(unit));
        new_passes.outdated_failures = outdated.map(|(unit, _)| unit).collect();
        new_passes
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::adapters::{Control, Unit};
    use crate::domain::input::{Fact, Part};
    use crate::domain::unit::ModuleId;
    use crate::inputs::Digests;

    impl PassStore for NewPasses {
        fn passes(&self, unit: &UnitId) -> Vec<Pass> {
            Vec::from_iter(self.passes.get(unit).cloned())
        }

        fn failures(&self) -> HashMap<UnitId, Failure> {
            self.failures.clone()
        }

        fn chunk(&self, id: Fingerprint) -> Option<Vec<Fingerprint>> {
            self.chunks.get(&id).cloned()
        }

        fn fact(&self, id: Fingerprint) -> Option<Fact> {
            self.facts.get(&id).cloned()
        }

        fn parts(&self, fact: Fingerprint) -> Vec<Part> {
            self.parts.get(&fact).cloned().unwrap_or_default()
        }
    }

    #[test]
    fn a_pass_from_another_release_of_greentest_is_not_valid() {
        let unit = UnitId::new("a");
        let units = vec![Unit { id: unit.clone(), source: None, may_hold_tests: true }];
        let (id, project, control) = (ModuleId::new("m"), String::new(), Control::default());
        let module = Module {
            id,
            project,
            units,
            control,
            is_named_or_debugged: false,
            reruns: false,
            has_coverage: false,
        };
        let input_state = || Rc::new(InputState::new(Path::new("/"), Digests::default()));
        let select = |new_passes: NewPasses, input_state| {
            Selector {
                pass_store: Box::new(new_passes),
                rules: Rules::default(),
                own_paths: OwnPaths::default(),
                allows_splitting: false,
            }
            .select(&module, &input_state)
        };
        let reason_after_a_pass_in = |earlier| {
            let (_, mut selection) = select(NewPasses::default(), earlier);
            selection.used(&unit, Vec::new());
            select(selection.new_passes(|_| true, HashMap::new()), input_state()).0.units[&unit].reason()
        };
        let older = input_state();
        older.set_state(InputState::version_and_platform(), Fingerprint::of(b"0.0.1"));
        assert_eq!(reason_after_a_pass_in(older), "greentest or the platform changed");
        assert_eq!(reason_after_a_pass_in(input_state()), "has passed with the same inputs");
    }
}
