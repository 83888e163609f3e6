//! Which units a change can affect. A unit is unaffected only if it has passed with every input just
//! as it is now; anything else is a reason to run it.

mod archive;
mod judge;
mod proofs;
mod rules;
mod standing;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use clap::ValueEnum;

pub use archive::Archive;
pub use proofs::{Failure, Pass, Proofs};
pub use rules::{ExtraInputs, Rules};
pub use standing::{Standing, Standings};

use self::judge::Judge;
use self::proofs::Prover;
use self::rules::Applied;
use crate::adapters::Module;
use crate::domain::input::{Input, Kind};
use crate::domain::unit::{Fingerprint, UnitId};
use crate::inputs::World;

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
    pub archive: Box<dyn Archive>,
    pub rules: Rules,
    /// The user has asked for something that runs units apart which the tool runs together, such as a budget.
    pub allows_splitting: bool,
}

/// A module's selection, and the passes that its run is earning.
pub struct Selection {
    world: Rc<World>,
    applied: Applied,
    prover: Prover,
    /// The pass that holds for each unaffected unit. If one runs all the same, its inputs may go unrecorded.
    held: HashMap<UnitId, Pass>,
    /// The units with a failure on record, and its cases if the inputs are still the same.
    failures: HashMap<UnitId, Vec<String>>,
    empty: HashSet<UnitId>,
}

impl Selector {
    /// Must be called before the module's tests start.
    pub fn select(&self, module: &Module, world: Rc<World>) -> (Standings, Selection) {
        world.give(World::splitting(), Fingerprint::of(&[self.allows_splitting.into()]));
        let applied = self.rules.apply(&world);
        let mut judge = Judge::new(&*self.archive, &world);
        let mut held = HashMap::new();
        let mut standing = |judge: &mut Judge<'_>, unit: &UnitId| {
            let passes = self.archive.passes(unit);
            let rules = applied.key(unit);
            let holding = passes.iter().find(|pass| pass.rules == rules && judge.holds(pass));
            held.extend(holding.map(|pass| (unit.clone(), pass.clone())));
            let standing = match passes.first() {
                _ if holding.is_some() => Standing::Unaffected,
                Some(latest) if latest.rules == rules => judge.explain(latest, &passes[1..]),
                Some(_) => Standing::Changed(Kind::Setting.of("`extra-inputs`"), rules),
                None => Standing::Unproven,
            };
            let is_always = self.rules.always_run.iter().any(|pattern| pattern.matches(unit));
            match standing {
                Standing::Unaffected if is_always => Standing::Named,
                standing => standing,
            }
        };
        let mut standings = Standings::new();
        self.archive.reading(&mut || {
            let units = || module.units.iter().map(|unit| &unit.id);
            let latest = units().filter_map(|unit| self.archive.passes(unit).into_iter().next());
            judge.look_at(latest.flat_map(|pass| pass.chunks).collect());
            standings.extend(units().map(|unit| (unit.clone(), standing(&mut judge, unit))));
        });
        let mut failures = HashMap::new();
        for (unit, Failure { inputs, cases }) in self.archive.failures() {
            if standings.contains_key(&unit) {
                let is_alike = inputs.rules == applied.key(&unit) && judge.holds(&inputs);
                failures.insert(unit, if is_alike { cases } else { Vec::new() });
            }
        }
        (
            standings,
            Selection { world, applied, prover: Prover::default(), held, failures, empty: HashSet::new() },
        )
    }
}

impl Selection {
    /// Notes what a unit used, in a process that has ended cleanly.
    pub fn used(&mut self, unit: UnitId, mut inputs: Vec<Input>) {
        self.applied.amend(&unit, &mut inputs);
        inputs.push(World::basics());
        let rules = self.applied.key(&unit);
        self.prover.add(unit, rules, inputs, &self.world);
    }

    /// A unit that reports no test has not passed: Surefire has been known to lose failures so. Its inputs are kept
    /// only to say why it runs again.
    pub fn reported_no_test(&mut self, unit: &UnitId) {
        self.used(unit.clone(), vec![Kind::Doubt.of("it reported no test")]);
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
    pub fn proofs(
        mut self,
        passed: impl Fn(&UnitId) -> bool,
        failed: HashMap<UnitId, Vec<String>>,
    ) -> Proofs {
        let is_kept = |unit: &UnitId| passed(unit) || failed.contains_key(unit) || self.empty.contains(unit);
        let mut proofs = self.prover.finish(is_kept, &self.world);
        for (unit, cases) in failed {
            if let Some(inputs) = proofs.passes.remove(&unit).or_else(|| self.held.remove(&unit)) {
                proofs.failures.insert(unit, Failure { inputs, cases });
            }
        }
        proofs.recovered = self.failures.into_keys().filter(passed).collect();
        proofs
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

    impl Archive for Proofs {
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
        let world = || Rc::new(World::new(Path::new("/"), Digests::default()));
        let select = |proofs: Proofs, world| {
            Selector { archive: Box::new(proofs), rules: Rules::default(), allows_splitting: false }
                .select(&module, world)
        };
        let reason_after_a_pass_in = |earlier| {
            let (_, mut selection) = select(Proofs::default(), earlier);
            selection.used(unit.clone(), Vec::new());
            select(selection.proofs(|_| true, HashMap::new()), world()).0[&unit].reason()
        };
        let older = world();
        older.give(World::basics(), Fingerprint::of(b"0.0.1"));
        assert_eq!(reason_after_a_pass_in(older), "greentest or the platform changed");
        assert_eq!(reason_after_a_pass_in(world()), "has passed with the same inputs");
    }
}
