//! One round, and what has become of its units.

use std::collections::{HashMap, HashSet};

use super::attempt::Attempt;
use crate::adapters::{Module, Round};
use crate::domain::build_kind::JitTier;
use crate::domain::history::History;
use crate::domain::unit::{FixtureId, UnitId};
use crate::run::events::Purpose;

pub struct RoundRun {
    pub round: Round,
    pub purpose: Purpose,
    /// The round was set up just as the tool would have done.
    pub faithful: bool,
    /// Its units did not come in the order, or in the company, that the tool would give them.
    pub is_rearranged: bool,
    /// The units that a rerun or a hunt is for. The others only keep them company.
    pub targets: Vec<UnitId>,
    /// All its failures have turned out to be flakes.
    pub is_excused: bool,
    /// The units that those flakes kept from running.
    pub unfinished: Vec<UnitId>,
    /// The gate's answers.
    pub gate: HashMap<UnitId, bool>,
    pub attempts: HashMap<UnitId, Attempt>,
    pub started: Vec<UnitId>,
    /// `None` while it runs.
    pub passed: Option<bool>,
    fixtures: HashMap<u32, FixtureId>,
    pub loaded: HashSet<u32>,
}

impl RoundRun {
    pub fn new(mut round: Round, purpose: Purpose, targets: Vec<UnitId>, module: &Module) -> Self {
        // A tool that overlaps its units has to take them apart for the meter or the gate.
        let is_split = round.serial || (round.is_budgeted && round.pinned < round.units.len());
        let is_rearranged = round.reordered || (is_split && module.control.overlaps);
        let faithful = !(round.trimmed || is_rearranged) && round.jit == JitTier::Own && targets.is_empty();
        if !is_rearranged {
            round.pinned = round.units.len();
        }
        let (gate, attempts, started, fixtures, loaded) = Default::default();
        Self {
            round,
            purpose,
            faithful,
            is_rearranged,
            targets,
            is_excused: false,
            unfinished: Vec::new(),
            gate,
            attempts,
            started,
            passed: None,
            fixtures,
            loaded,
        }
    }

    pub fn answer(&mut self, unit: &UnitId, may_start: bool) {
        self.faithful &= may_start;
        self.gate.insert(unit.clone(), may_start);
    }

    pub fn attempt(&mut self, unit: &UnitId) -> &mut Attempt {
        self.attempts.entry(unit.clone()).or_insert_with(|| {
            self.started.push(unit.clone());
            let passing = self.targets.contains(unit).then(HashSet::new);
            Attempt { passing, ..Attempt::new(self.faithful, self.round.jit) }
        })
    }

    pub fn has_failure(&self) -> bool {
        self.attempts.values().any(Attempt::has_failed)
    }

    pub fn had_failure(&self) -> bool {
        self.is_excused || self.has_failure()
    }

    pub fn has_failed(&self) -> bool {
        self.passed == Some(false) && !self.is_excused
    }

    pub fn failed_unexplained(&self) -> bool {
        self.has_failed() && !self.has_failure()
    }

    /// Whether its results have a say in the verdict.
    pub fn counts(&self) -> bool {
        !matches!(self.purpose, Purpose::JitTrial | Purpose::Rerun)
    }

    pub fn is_trial(&self) -> bool {
        self.purpose == Purpose::JitTrial
    }

    pub fn was_stopped(&self, unit: &UnitId) -> bool {
        self.gate.get(unit) == Some(&false)
    }

    /// Whether a unit of this round neither ran nor was stopped: it holds no test, or the round broke off.
    pub fn never_reached(&self, unit: &UnitId) -> bool {
        !self.attempts.contains_key(unit) && !self.was_stopped(unit)
    }

    /// Whether a further round makes sense: this one ran something, and did not break off.
    pub fn can_be_followed(&self, history: &History) -> bool {
        let is_missed = |unit: &UnitId| !history.units[unit].has_no_tests && self.never_reached(unit);
        let broke_off = self.passed == Some(false) && self.round.units.iter().any(is_missed);
        self.purpose == Purpose::Testing && !self.started.is_empty() && !broke_off
    }

    /// Names the fixture that the tool knows by `number`. Nothing in a process names it for good,
    /// so it keeps the name that its first user had for it last time, unless another has that now.
    pub fn fixture(&mut self, unit: &UnitId, number: u32, known: &[FixtureId]) -> FixtureId {
        let place = self.attempt(unit).fixtures.len();
        if !self.fixtures.contains_key(&number) {
            let fresh = (1..=usize::MAX).map(|count| FixtureId::new(format!("{unit}#{count}")));
            let name = known
                .get(place)
                .cloned()
                .into_iter()
                .chain(fresh)
                .find(|name| !self.fixtures.values().any(|used| used == name));
            self.fixtures.extend(name.map(|name| (number, name)));
        }
        let name = self.fixtures[&number].clone();
        let used = &mut self.attempt(unit).fixtures;
        if !used.contains(&name) {
            used.push(name.clone());
        }
        name
    }
}
