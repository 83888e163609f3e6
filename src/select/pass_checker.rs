//! Compares passes with the world. Units share most of their chunks, so each is looked at once.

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
    /// For each chunk, the inputs that are no longer as it says, as they are now; `None` if part of it is lost.
    changes: HashMap<Fingerprint, Option<Vec<Fact>>>,
}

impl<'a> PassChecker<'a> {
    pub fn new(pass_store: &'a dyn PassStore, input_state: &'a InputState) -> Self {
        Self { pass_store, input_state, changes: HashMap::new() }
    }

    /// Many chunks at once cost half as much each: the archive is then read in its own order, and the
    /// world class by class.
    pub fn look_at(&mut self, chunks: Vec<Fingerprint>) {
        let chunks: Vec<_> = distinct(chunks).map(|chunk| (chunk, self.pass_store.chunk(chunk))).collect();
        let (mut facts, mut changed) = (Vec::new(), HashMap::new());
        for id in distinct(chunks.iter().flat_map(|(_, facts)| facts).flatten().copied().collect()) {
            match self.pass_store.fact(id) {
                Some(fact) => facts.push((id, fact)),
                None => drop(changed.insert(id, None)),
            }
        }
        facts.sort_unstable_by(|(_, a), (_, b)| a.input.name.cmp(&b.input.name));
        for (id, Fact { input, state: then }) in facts {
            let state = self.input_state.state(&input);
            if state != then || !input.is_visible() {
                changed.insert(id, Some(Fact { input, state }));
            }
        }
        let stale_among =
            |facts: Vec<Fingerprint>| facts.iter().filter_map(|id| changed.get(id).cloned()).collect();
        self.changes.extend(chunks.into_iter().map(|(chunk, facts)| (chunk, facts.and_then(stale_among))));
    }

    fn changes(&mut self, chunk: Fingerprint) -> Option<&[Fact]> {
        if !self.changes.contains_key(&chunk) {
            self.look_at(vec![chunk]);
        }
        self.changes[&chunk].as_deref()
    }

    pub fn holds(&mut self, pass: &Pass) -> bool {
        pass.chunks.iter().all(|&chunk| self.changes(chunk).is_some_and(<[Fact]>::is_empty))
    }

    /// Of several units that would load a native library, only the first is seen to. The others are merely
    /// exposed to it, and unless they are remembered as loaders they take turns at exposing everyone else.
    pub fn explain(&mut self, latest: &Pass, earlier: &[Pass]) -> Selection {
        let is_for =
            |kind, standing: &Selection| matches!(standing, Selection::Always(it) if it.kind == kind);
        let standing = self.standing(latest);
        if !is_for(InputKind::Exposure, &standing) {
            return standing;
        }
        let alike = earlier.iter().filter(|pass| pass.rules == latest.rules);
        alike
            .map(|pass| self.standing(pass))
            .find(|then| is_for(InputKind::Outside, then))
            .unwrap_or(standing)
    }

    fn standing(&mut self, pass: &Pass) -> Selection {
        let changed: Vec<Fact> =
            pass.chunks.iter().flat_map(|&chunk| self.changes(chunk).unwrap_or_default().to_vec()).collect();
        match changed.iter().min_by_key(|fact| &fact.input) {
            Some(Fact { input, .. }) if input.is_visible() => {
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
