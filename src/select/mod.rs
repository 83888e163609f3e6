//! Decides which units a change can affect, and records new passes.
//!
//! A unit is unaffected only if it has a valid pass: one in which every input had the state that it has now. Any
//! other unit has to run. [`Selector::select`] compares the stored passes with the inputs, and returns a
//! [`PassCollector`], which collects the new passes while the tests run.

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

use self::pass_checker::PassChecker;
use self::pass_recorder::PassRecorder;
use self::rules::ResolvedRules;
use crate::adapters::Module;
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
    /// The units that ran and reported no test.
    units_without_tests: HashSet<UnitId>,
}

impl Selector {
    /// Decides for each unit whether it has to run. Must be called before the module's tests start, since they may
    /// change files.
    pub fn select(&self, module: &Module, input_state: Rc<InputState>) -> (Selections, PassCollector) {
        input_state
            .set_state(InputState::process_splitting(), Fingerprint::of(&[self.allows_splitting.into()]));
        let resolved_rules = self.rules.apply(&input_state, &self.own_paths);
        let mut checker = PassChecker::new(&*self.pass_store, &input_state);
        let mut valid_passes = HashMap::new();
        let mut select_unit = |checker: &mut PassChecker<'_>, unit: &UnitId| {
            let passes = self.pass_store.passes(unit);
            let rules = resolved_rules.key(unit);
            let valid_pass = passes.iter().find(|pass| pass.rules == rules && checker.is_valid(pass));
            valid_passes.extend(valid_pass.map(|pass| (unit.clone(), pass.clone())));
            let selection = match passes.first() {
                _ if valid_pass.is_some() => Selection::Unaffected,
                Some(latest) if latest.rules == rules => checker.explain(latest, &passes[1..]),
                Some(_) => Selection::Changed(Change::new(InputKind::Setting.of("`extra-inputs`"), rules)),
                None => Selection::NoPass,
            };
            let is_always = self.rules.always_run.iter().any(|pattern| pattern.matches(unit));
            match selection {
                Selection::Unaffected if is_always => Selection::AlwaysRun,
                selection => selection,
            }
        };
        let mut selections = Selections::new();
        self.pass_store.in_read_transaction(&mut || {
            let units = || module.units.iter().map(|unit| &unit.id);
            let latest = units().filter_map(|unit| self.pass_store.passes(unit).into_iter().next());
            checker.check_chunks(latest.flat_map(|pass| pass.chunks).collect());
            selections.extend(units().map(|unit| (unit.clone(), select_unit(&mut checker, unit))));
        });
        let mut failures = HashMap::new();
        for (unit, Failure { inputs, cases }) in self.pass_store.failures() {
            let Some(selection) = selections.get_mut(&unit) else { continue };
            let has_same_inputs = inputs.rules == resolved_rules.key(&unit) && checker.is_valid(&inputs);
            if !has_same_inputs {
                add_edit_since_failure(selection, &inputs, &mut checker);
            }
            failures.insert(unit, if has_same_inputs { cases } else { Vec::new() });
        }
        (
            selections,
            PassCollector {
                input_state,
                resolved_rules,
                pass_recorder: PassRecorder::default(),
                valid_passes,
                failures,
                units_without_tests: HashSet::new(),
            },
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
    pub fn used(&mut self, unit: UnitId, mut inputs: Vec<Input>) {
        self.resolved_rules.add_extra_inputs(&unit, &mut inputs);
        inputs.push(InputState::version_and_platform());
        let rules = self.resolved_rules.key(&unit);
        self.pass_recorder.add(unit, rules, inputs, &self.input_state);
    }

    /// Records that a unit ran and reported no test. That does not count as passing, since Surefire has been known
    /// to report no test for a class that failed. The unit gets a pass that can never be valid, whose only use is
    /// to say why the unit runs again.
    pub fn reported_no_test(&mut self, unit: &UnitId) {
        self.used(unit.clone(), vec![InputKind::Doubt.of("it reported no test")]);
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
        let is_kept = |unit: &UnitId| {
            passed(unit) || failed.contains_key(unit) || self.units_without_tests.contains(unit)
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
    use crate::domain::input::Fact;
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
            .select(&module, input_state)
        };
        let reason_after_a_pass_in = |earlier| {
            let (_, mut selection) = select(NewPasses::default(), earlier);
            selection.used(unit.clone(), Vec::new());
            select(selection.new_passes(|_| true, HashMap::new()), input_state()).0[&unit].reason()
        };
        let older = input_state();
        older.set_state(InputState::version_and_platform(), Fingerprint::of(b"0.0.1"));
        assert_eq!(reason_after_a_pass_in(older), "greentest or the platform changed");
        assert_eq!(reason_after_a_pass_in(input_state()), "has passed with the same inputs");
    }
}
