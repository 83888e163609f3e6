//! Which units a change can affect. A unit is unaffected only if it has passed with every input just
//! as it is now; anything else is a reason to run it.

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
pub use selection::{Selection, Selections};

use self::pass_checker::PassChecker;
use self::pass_recorder::PassRecorder;
use self::rules::Applied;
use crate::adapters::Module;
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::{Fingerprint, UnitId};
use crate::inputs::InputState;
use crate::platform::own_paths::OwnPaths;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Select {
    /// Those that have not passed with what they use as it is now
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
    /// The user has asked for something that runs units apart which the tool runs together, such as a budget.
    pub allows_splitting: bool,
}

/// A module's selection, and the passes that its run is earning.
pub struct ModuleSelection {
    input_state: Rc<InputState>,
    applied: Applied,
    pass_recorder: PassRecorder,
    /// The pass that holds for each unaffected unit. If one runs all the same, its inputs may go unrecorded.
    held: HashMap<UnitId, Pass>,
    /// The units with a failure on record, and its cases if the inputs are still the same.
    failures: HashMap<UnitId, Vec<String>>,
    empty: HashSet<UnitId>,
}

impl Selector {
    /// Must be called before the module's tests start.
    pub fn select(&self, module: &Module, input_state: Rc<InputState>) -> (Selections, ModuleSelection) {
        input_state.give(InputState::splitting(), Fingerprint::of(&[self.allows_splitting.into()]));
        let applied = self.rules.apply(&input_state, &self.own_paths);
        let mut checker = PassChecker::new(&*self.pass_store, &input_state);
        let mut held = HashMap::new();
        let mut standing = |checker: &mut PassChecker<'_>, unit: &UnitId| {
            let passes = self.pass_store.passes(unit);
            let rules = applied.key(unit);
            let holding = passes.iter().find(|pass| pass.rules == rules && checker.holds(pass));
            held.extend(holding.map(|pass| (unit.clone(), pass.clone())));
            let standing = match passes.first() {
                _ if holding.is_some() => Selection::Unaffected,
                Some(latest) if latest.rules == rules => checker.explain(latest, &passes[1..]),
                Some(_) => Selection::Changed(InputKind::Setting.of("`extra-inputs`"), rules),
                None => Selection::NoPass,
            };
            let is_always = self.rules.always_run.iter().any(|pattern| pattern.matches(unit));
            match standing {
                Selection::Unaffected if is_always => Selection::Named,
                standing => standing,
            }
        };
        let mut selections = Selections::new();
        self.pass_store.reading(&mut || {
            let units = || module.units.iter().map(|unit| &unit.id);
            let latest = units().filter_map(|unit| self.pass_store.passes(unit).into_iter().next());
            checker.look_at(latest.flat_map(|pass| pass.chunks).collect());
            selections.extend(units().map(|unit| (unit.clone(), standing(&mut checker, unit))));
        });
        let mut failures = HashMap::new();
        for (unit, Failure { inputs, cases }) in self.pass_store.failures() {
            if selections.contains_key(&unit) {
                let is_alike = inputs.rules == applied.key(&unit) && checker.holds(&inputs);
                failures.insert(unit, if is_alike { cases } else { Vec::new() });
            }
        }
        (
            selections,
            ModuleSelection {
                input_state,
                applied,
                pass_recorder: PassRecorder::default(),
                held,
                failures,
                empty: HashSet::new(),
            },
        )
    }
}

impl ModuleSelection {
    /// Notes what a unit used, in a process that has ended cleanly.
    pub fn used(&mut self, unit: UnitId, mut inputs: Vec<Input>) {
        self.applied.amend(&unit, &mut inputs);
        inputs.push(InputState::basics());
        let rules = self.applied.key(&unit);
        self.pass_recorder.add(unit, rules, inputs, &self.input_state);
    }

    /// A unit that reports no test has not passed: Surefire has been known to lose failures so. Its inputs are kept
    /// only to say why it runs again.
    pub fn reported_no_test(&mut self, unit: &UnitId) {
        self.used(unit.clone(), vec![InputKind::Doubt.of("it reported no test")]);
        self.empty.insert(unit.clone());
    }

    /// The cases that have failed before with just the inputs that their unit has now.
    pub fn earlier_failures(&self) -> impl Iterator<Item = (&UnitId, &[String])> {
        self.failures
            .iter()
            .map(|(unit, cases)| (unit, cases.as_slice()))
            .filter(|(_, cases)| !cases.is_empty())
    }

    /// The passes of the units for which `passed` holds, and the failures of the cases in `failed`.
    pub fn new_passes(
        mut self,
        passed: impl Fn(&UnitId) -> bool,
        failed: HashMap<UnitId, Vec<String>>,
    ) -> NewPasses {
        let is_kept = |unit: &UnitId| passed(unit) || failed.contains_key(unit) || self.empty.contains(unit);
        let mut new_passes = self.pass_recorder.finish(is_kept, &self.input_state);
        for (unit, cases) in failed {
            if let Some(inputs) = new_passes.passes.remove(&unit).or_else(|| self.held.remove(&unit)) {
                new_passes.failures.insert(unit, Failure { inputs, cases });
            }
        }
        new_passes.recovered = self.failures.into_keys().filter(passed).collect();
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
    fn a_pass_from_another_release_of_greentest_is_no_proof() {
        let unit = UnitId::new("a");
        let units = vec![Unit { id: unit.clone(), source: None, may_hold_tests: true }];
        let (id, project, control) = (ModuleId::new("m"), String::new(), Control::default());
        let module =
            Module { id, project, units, control, asked_for: false, reruns: false, has_coverage: false };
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
        older.give(InputState::basics(), Fingerprint::of(b"0.0.1"));
        assert_eq!(reason_after_a_pass_in(older), "greentest or the platform changed");
        assert_eq!(reason_after_a_pass_in(input_state()), "has passed with the same inputs");
    }
}
