//! Compares stored passes with the current state of their inputs. Passes share most of their chunks (see
//! `pass_recorder`), so each chunk is checked only once.

use std::collections::HashMap;

use super::pass_recorder::Pass;
use super::pass_store::PassStore;
use super::selection::Selection;
use crate::domain::input::{Fact, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::InputState;

pub struct PassChecker<'a> {
    pass_store: &'a dyn PassStore,
    input_state: &'a InputState,
    /// For each chunk checked so far, the inputs that have changed or cannot be compared, with their current
    /// states. `None` if the store has lost the chunk or one of its facts.
    changes: HashMap<Fingerprint, Option<Vec<Fact>>>,
}

impl<'a> PassChecker<'a> {
    pub fn new(pass_store: &'a dyn PassStore, input_state: &'a InputState) -> Self {
        Self { pass_store, input_state, changes: HashMap::new() }
    }

    /// Checks these chunks and remembers the results. Checking many chunks in one call halves the cost of each,
    /// since the store is then read in the order of its keys, and the inputs are read class by class.
    pub fn check_chunks(&mut self, chunks: Vec<Fingerprint>) {
        let chunks: Vec<_> = distinct(chunks).map(|chunk| (chunk, self.pass_store.chunk(chunk))).collect();
        let (mut facts, mut changed) = (Vec::new(), HashMap::new());
        for id in distinct(chunks.iter().flat_map(|(_, facts)| facts).flatten().copied().collect()) {
            match self.pass_store.fact(id) {
                Some(fact) => facts.push((id, fact)),
                None => drop(changed.insert(id, None)),
            }
        }
        facts.sort_unstable_by(|(_, a), (_, b)| a.input.name.cmp(&b.input.name));
        for (id, Fact { input, state: recorded_state }) in facts {
            let state = self.input_state.state(&input);
            if state != recorded_state || !input.is_comparable() {
                changed.insert(id, Some(Fact { input, state }));
            }
        }
        let changes_among =
            |facts: Vec<Fingerprint>| facts.iter().filter_map(|id| changed.get(id).cloned()).collect();
        self.changes.extend(chunks.into_iter().map(|(chunk, facts)| (chunk, facts.and_then(changes_among))));
    }

    fn changes(&mut self, chunk: Fingerprint) -> Option<&[Fact]> {
        if !self.changes.contains_key(&chunk) {
            self.check_chunks(vec![chunk]);
        }
        self.changes[&chunk].as_deref()
    }

    /// Whether every input of the pass still has its recorded state.
    pub fn is_valid(&mut self, pass: &Pass) -> bool {
        pass.chunks.iter().all(|&chunk| self.changes(chunk).is_some_and(<[Fact]>::is_empty))
    }

    /// Says why a unit with no valid pass has to run, normally going by its `latest` pass.
    ///
    /// Native libraries are the exception. If several units in a process would load one, only the first is seen to
    /// load it (`Outside`), and the later ones are merely exposed to it (`Exposure`). So if an earlier pass shows
    /// that an exposed unit loads a library itself, that is the reason given. That reason makes the unit run last.
    /// Otherwise, in each run, another of the units that load the library would run early and expose all the units
    /// after it.
    pub fn explain(&mut self, latest: &Pass, earlier: &[Pass]) -> Selection {
        let always_runs_for =
            |kind, selection: &Selection| matches!(selection, Selection::Always(it) if it.kind == kind);
        let selection = self.compare(latest);
        if !always_runs_for(InputKind::Exposure, &selection) {
            return selection;
        }
        let with_same_rules = earlier.iter().filter(|pass| pass.rules == latest.rules);
        with_same_rules
            .map(|pass| self.compare(pass))
            .find(|earlier_selection| always_runs_for(InputKind::Outside, earlier_selection))
            .unwrap_or(selection)
    }

    fn compare(&mut self, pass: &Pass) -> Selection {
        let changed: Vec<Fact> =
            pass.chunks.iter().flat_map(|&chunk| self.changes(chunk).unwrap_or_default().to_vec()).collect();
        match changed.iter().min_by_key(|fact| &fact.input) {
            Some(Fact { input, .. }) if input.is_comparable() => {
                Selection::Changed(input.clone(), Fingerprint::of_ids(changed.iter().map(Fact::id)))
            }
            Some(Fact { input, .. }) => Selection::Always(input.clone()),
            None => Selection::NoPass,
        }
    }
}

fn distinct(mut ids: Vec<Fingerprint>) -> impl Iterator<Item = Fingerprint> {
    ids.sort_unstable_by_key(|id| id.0);
    ids.dedup();
    ids.into_iter()
}
