//! Compares stored passes with the current state of their inputs. Passes share most of their chunks (see
//! `pass_recorder`), so each chunk and each fact is checked only once.

use std::collections::{HashMap, HashSet};

use super::pass_recorder::Pass;
use super::pass_store::PassStore;
use super::selection::{Change, Selection};
use crate::domain::input::{Fact, Input, InputKind, Part};
use crate::domain::unit::Fingerprint;
use crate::inputs::InputState;

pub struct PassChecker<'a> {
    pass_store: &'a dyn PassStore,
    input_state: &'a InputState,
    /// Whether a pass is valid only with coverage data that still fits the classes.
    needs_coverage: bool,
    /// For each chunk checked so far, the inputs that have changed or cannot be compared. `None` if the store has
    /// lost the chunk or one of its facts.
    changes: HashMap<Fingerprint, Option<Vec<Difference>>>,
    /// The ids of the facts checked so far.
    checked_facts: HashSet<Fingerprint>,
    /// Those of them that no longer hold or cannot be compared. `None` if the store has lost the fact.
    changed_facts: HashMap<Fingerprint, Option<Difference>>,
    /// The checked chunks that hold [`InputState::independence`].
    independent_chunks: HashSet<Fingerprint>,
    /// The results of `changed_parts`, by the id of the recorded fact.
    changed_parts: HashMap<Fingerprint, Vec<Input>>,
}

/// An input that is not as a pass has recorded it.
#[derive(Clone)]
struct Difference {
    now: Fact,
    /// The id of the fact in the pass.
    recorded: Fingerprint,
}

impl<'a> PassChecker<'a> {
    pub fn new(pass_store: &'a dyn PassStore, input_state: &'a InputState, needs_coverage: bool) -> Self {
        Self {
            pass_store,
            input_state,
            needs_coverage,
            changes: HashMap::new(),
            checked_facts: HashSet::new(),
            changed_facts: HashMap::new(),
            independent_chunks: HashSet::new(),
            changed_parts: HashMap::new(),
        }
    }

    /// Checks these chunks and remembers the results. Checking many chunks in one call halves the cost of each,
    /// since the store is then read in the order of its keys, and the inputs are read class by class.
    pub fn check_chunks(&mut self, chunks: Vec<Fingerprint>) {
        let chunks: Vec<_> = distinct(chunks).map(|chunk| (chunk, self.pass_store.chunk(chunk))).collect();
        self.check_facts(chunks.iter().flat_map(|(_, facts)| facts).flatten().copied());
        let independence = Fact { input: InputState::independence(), state: Fingerprint::default() }.id();
        let independent =
            chunks.iter().filter(|(_, facts)| facts.iter().flatten().any(|&id| id == independence));
        self.independent_chunks.extend(independent.map(|&(chunk, _)| chunk));
        let changes_among = |facts: Vec<Fingerprint>| {
            facts.iter().filter_map(|id| self.changed_facts.get(id).cloned()).collect()
        };
        self.changes.extend(chunks.into_iter().map(|(chunk, facts)| (chunk, facts.and_then(changes_among))));
    }

    fn check_facts(&mut self, ids: impl Iterator<Item = Fingerprint>) {
        let mut facts = Vec::new();
        for id in distinct(ids.filter(|&id| self.checked_facts.insert(id)).collect()) {
            match self.pass_store.fact(id) {
                Some(fact) if fact.input.kind == InputKind::Coverage && !self.needs_coverage => {}
                Some(fact) => facts.push((id, fact)),
                None => drop(self.changed_facts.insert(id, None)),
            }
        }
        facts.sort_unstable_by(|(_, a), (_, b)| a.input.name.cmp(&b.input.name));
        let missing_coverage = Input::missing_coverage();
        for (id, Fact { input, state: recorded_state }) in facts {
            let state = self.input_state.state(&input);
            if state != recorded_state || !input.is_comparable() || input == missing_coverage {
                self.changed_facts.insert(id, Some(Difference { now: Fact { input, state }, recorded: id }));
            }
        }
    }

    fn changes(&mut self, chunk: Fingerprint) -> Option<&[Difference]> {
        if !self.changes.contains_key(&chunk) {
            self.check_chunks(vec![chunk]);
        }
        self.changes[&chunk].as_deref()
    }

    fn differences(&mut self, pass: &Pass) -> Vec<Difference> {
        pass.chunks.iter().flat_map(|&chunk| self.changes(chunk).unwrap_or_default().to_vec()).collect()
    }

    /// Whether every input of the pass still has its recorded state.
    pub fn is_valid(&mut self, pass: &Pass) -> bool {
        pass.chunks.iter().all(|&chunk| self.changes(chunk).is_some_and(<[_]>::is_empty))
    }

    /// Says why a unit with no valid pass has to run. If the `latest` pass shows that the unit always runs, that is
    /// the reason. Otherwise the reason comes from the pass with the fewest changed inputs, so that it never names
    /// an edit that has been reverted.
    ///
    /// Native libraries are a special case. If several units in a process would load one, only the first is seen to
    /// load it (`Outside`), and the later ones are merely exposed to it (`Exposure`). So if an earlier pass shows
    /// that an exposed unit loads a library itself, that is the reason given. That reason makes the unit run last.
    /// Otherwise, in each run, another of the units that load the library would run early and expose all the units
    /// after it.
    pub fn explain(&mut self, latest: &Pass, earlier: &[Pass]) -> Selection {
        let with_same_rules = earlier.iter().filter(|pass| pass.rules == latest.rules);
        match self.compare(latest) {
            Selection::Changed(_) => {
                let passes = [latest].into_iter().chain(with_same_rules);
                let nearest = passes.min_by_key(|pass| self.distance(pass).unwrap_or(usize::MAX));
                self.compare(nearest.unwrap_or(latest))
            }
            Selection::Always(exposure) if exposure.kind == InputKind::Exposure => with_same_rules
                .map(|pass| self.compare(pass))
                .find(|selection| matches!(selection, Selection::Always(it) if it.kind == InputKind::Outside))
                .unwrap_or(Selection::Always(exposure)),
            selection => selection,
        }
    }

    /// How many of a pass's inputs have changed. `None` if one of them is lost or cannot be compared.
    fn distance(&mut self, pass: &Pass) -> Option<usize> {
        let count = |&chunk: &Fingerprint| {
            let changed = self.changes(chunk)?;
            changed.iter().all(|it| it.now.input.is_comparable()).then_some(changed.len())
        };
        pass.chunks.iter().map(count).sum()
    }

    /// Compares one pass that is not valid with the current inputs.
    pub fn compare(&mut self, pass: &Pass) -> Selection {
        let changed = self.differences(pass);
        let Some(first) = changed.iter().min_by_key(|it| &it.now.input) else { return Selection::NoPass };
        if !first.now.input.is_comparable() {
            return Selection::Always(first.now.input.clone());
        }
        let named = self.changed_parts(first).first().unwrap_or(&first.now.input).clone();
        let change = Change {
            is_edit: !matches!(first.now.input.kind, InputKind::Setting | InputKind::Coverage),
            passed_independently: self.is_independent(pass),
            ..Change::new(named, Fingerprint::of_ids(changed.iter().map(|it| it.now.id())))
        };
        Selection::Changed(change)
    }

    /// The parts of an input that have changed, come or gone, such as a variable of the environment.
    fn changed_parts(&mut self, difference: &Difference) -> &[Input] {
        self.changed_parts.entry(difference.recorded).or_insert_with(|| {
            let recorded = self.pass_store.parts(difference.recorded);
            let now = self.input_state.parts(&difference.now.input);
            Part::differences(&recorded, &now).into_iter().cloned().collect()
        })
    }

    /// The inputs, or parts of inputs, that have changed from the `previous` pass to the `latest`, and again since.
    pub fn changed_twice(&mut self, latest: &Pass, previous: &Pass) -> Vec<Input> {
        let earlier: HashMap<Input, Fingerprint> =
            self.differences(previous).into_iter().map(|it| (it.now.input, it.recorded)).collect();
        let mut inputs = Vec::new();
        for difference in self.differences(latest) {
            let Some(&before) = earlier.get(&difference.now.input).filter(|&&it| it != difference.recorded)
            else {
                continue;
            };
            let parts = self.changed_parts(&difference).to_vec();
            if parts.is_empty() {
                inputs.push(difference.now.input);
            } else {
                let [before, recorded] = [before, difference.recorded].map(|id| self.pass_store.parts(id));
                let changed_before = Part::differences(&before, &recorded);
                inputs.extend(parts.into_iter().filter(|part| changed_before.contains(part)));
            }
        }
        inputs
    }

    /// Whether the unit was seen to use no state that another unit had left. The pass must have been compared.
    pub fn is_independent(&self, pass: &Pass) -> bool {
        pass.chunks.iter().any(|chunk| self.independent_chunks.contains(chunk))
    }
}

fn distinct(mut ids: Vec<Fingerprint>) -> impl Iterator<Item = Fingerprint> {
    ids.sort_unstable_by_key(|id| id.0);
    ids.dedup();
    ids.into_iter()
}
