//! The record of one round: what the adapter was asked to run, and what happened to each unit.

use std::collections::{HashMap, HashSet};

use super::attempt::Attempt;
use super::events::Purpose;
use crate::adapters::{FixtureStep, Round};
use crate::domain::build_kind::JitTier;
use crate::domain::unit::{FixtureId, UnitId};

pub struct RoundRun {
    /// What the adapter was asked to run.
    pub spec: Round,
    pub purpose: Purpose,
    /// The round is what the plain command would have run: every unit, in the tool's order, under the
    /// project's own JIT, and with none stopped at the gate.
    pub is_like_plain_run: bool,
    /// greentest separated units that the tool would run at the same time.
    pub is_separated: bool,
    /// The units that a rerun or a hunt is for. The round's other units run only because they may affect
    /// the targets' results.
    pub targets: Vec<UnitId>,
    /// The round had failing cases, and all of them have turned out to be flaky.
    pub only_flaked: bool,
    /// The units that did not run because the round stopped at one of those flaky cases.
    pub unfinished: Vec<UnitId>,
    pub attempts: HashMap<UnitId, Attempt>,
    /// The keys of `attempts`, in the order in which they started.
    pub started: Vec<UnitId>,
    /// Whether the tool reported success. `None` while the round runs.
    pub passed: Option<bool>,
    gate_answers: HashMap<UnitId, bool>,
    /// By the number that the adapter gives each fixture in this round.
    fixture_ids: HashMap<u32, FixtureId>,
    loaded_fixtures: HashSet<u32>,
}

impl RoundRun {
    /// `tool_overlaps` says that the tool, left alone, runs several units at the same time.
    pub fn new(mut spec: Round, purpose: Purpose, targets: Vec<UnitId>, tool_overlaps: bool) -> Self {
        // The meter and the gate need units to run one at a time. If the tool would have run several at once,
        // separating them counts as rearranging the round.
        let is_separated =
            tool_overlaps && (spec.serial || (spec.is_budgeted && spec.pinned < spec.units.len()));
        let is_rearranged = spec.reordered || is_separated;
        let is_like_plain_run =
            !(spec.trimmed || is_rearranged) && spec.jit == JitTier::ProjectDefault && targets.is_empty();
        if !is_rearranged {
            spec.pinned = spec.units.len();
        }
        Self {
            spec,
            purpose,
            is_like_plain_run,
            is_separated,
            targets,
            only_flaked: false,
            unfinished: Vec::new(),
            attempts: HashMap::new(),
            started: Vec::new(),
            passed: None,
            gate_answers: HashMap::new(),
            fixture_ids: HashMap::new(),
            loaded_fixtures: HashSet::new(),
        }
    }

    /// Whether the gate let the unit start, if it has been asked.
    pub fn gate_answer(&self, unit: &UnitId) -> Option<bool> {
        self.gate_answers.get(unit).copied()
    }

    pub fn record_gate_answer(&mut self, unit: &UnitId, may_start: bool) {
        self.is_like_plain_run &= may_start;
        self.gate_answers.insert(unit.clone(), may_start);
    }

    /// The unit's attempt in this round, which is created if the unit has none yet.
    pub fn attempt(&mut self, unit: &UnitId) -> &mut Attempt {
        self.attempts.entry(unit.clone()).or_insert_with(|| {
            self.started.push(unit.clone());
            Attempt {
                is_like_plain_run: self.is_like_plain_run,
                jit: self.spec.jit,
                unaffected: self.spec.skipped_cases.get(unit).cloned().unwrap_or_default(),
                passing: self.targets.contains(unit).then(HashSet::new),
                ..Attempt::default()
            }
        })
    }

    /// Whether a case has failed and has not been shown to be flaky.
    pub fn has_failing_case(&self) -> bool {
        self.attempts.values().any(Attempt::has_failed)
    }

    /// Like [`Self::has_failing_case`], but also true if a later round has shown the failures to be flaky.
    pub fn had_failing_case(&self) -> bool {
        self.only_flaked || self.has_failing_case()
    }

    /// Whether the tool reported a failure that flaky cases do not account for.
    pub fn has_failed(&self) -> bool {
        self.passed == Some(false) && !self.only_flaked
    }

    pub fn failed_without_failing_case(&self) -> bool {
        self.has_failed() && !self.has_failing_case()
    }

    pub fn is_jit_trial(&self) -> bool {
        self.purpose == Purpose::JitTrial
    }

    /// Whether the gate refused to let the unit start.
    pub fn was_stopped(&self, unit: &UnitId) -> bool {
        self.gate_answer(unit) == Some(false)
    }

    /// Whether a unit of this round neither ran nor was stopped: it holds no test, or the round ended early.
    pub fn never_reached(&self, unit: &UnitId) -> bool {
        !self.attempts.contains_key(unit) && !self.was_stopped(unit)
    }

    /// Whether the units ran in another order than the round listed them in.
    pub fn ran_out_of_order(&self) -> bool {
        !self.spec.units.iter().filter(|unit| self.attempts.contains_key(unit)).eq(&self.started)
    }

    /// Notes that a unit uses the fixture that the adapter knows by `number`. `previous_fixtures` are the unit's
    /// fixtures from its last run.
    ///
    /// Returns `Some` if `step` begins the fixture's first load, or ends any load. The value holds the fixture's
    /// id, and a flag that is true if no fixture had begun to load before this step. The start of a reload, after
    /// a test has spoiled the fixture, gives `None`, so that the reload is billed to the unit.
    pub fn record_fixture(
        &mut self,
        unit: &UnitId,
        number: u32,
        step: FixtureStep,
        previous_fixtures: &[FixtureId],
    ) -> Option<(FixtureId, bool)> {
        let id = self.use_fixture(unit, number, previous_fixtures);
        let is_first = self.loaded_fixtures.is_empty();
        let is_boundary = step == FixtureStep::Loaded
            || (step == FixtureStep::Loading && self.loaded_fixtures.insert(number));
        is_boundary.then_some((id, is_first))
    }

    /// Adds a fixture to the unit's attempt, and returns its id. The test process identifies a fixture only by a
    /// number, which does not last between runs. So the fixture takes the id that was recorded last time for the
    /// first unit that uses it, unless another fixture has taken that id in this round.
    fn use_fixture(&mut self, unit: &UnitId, number: u32, previous_fixtures: &[FixtureId]) -> FixtureId {
        let position = self.attempt(unit).fixtures.len();
        if !self.fixture_ids.contains_key(&number) {
            let new_ids = (1..=usize::MAX).map(|count| FixtureId::first_loaded_by(unit, count));
            let mut candidates = previous_fixtures.get(position).cloned().into_iter().chain(new_ids);
            let id = candidates.find(|id| !self.fixture_ids.values().any(|taken| taken == id));
            self.fixture_ids.extend(id.map(|id| (number, id)));
        }
        let id = self.fixture_ids[&number].clone();
        let used = &mut self.attempt(unit).fixtures;
        if !used.contains(&id) {
            used.push(id.clone());
        }
        id
    }
}
