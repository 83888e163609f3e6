//! Compares stored passes with the current state of their inputs. Passes share most of their chunks (see
//! `pass_recorder`), so each chunk is checked only once.

use std::collections::{HashMap, HashSet};

use super::pass_recorder::Pass;
use super::pass_store::PassStore;
use super::selection::{Change, Selection};
use crate::domain::input::{Fact, Input, InputKind};
use crate::domain::unit::Fingerprint;
use crate::inputs::InputState;

pub struct PassChecker<'a> {
    pass_store: &'a dyn PassStore,
    input_state: &'a InputState,
    /// For each chunk checked so far, the inputs that have changed or cannot be compared, with their current
    /// states. `None` if the store has lost the chunk or one of its facts.
    changes: HashMap<Fingerprint, Option<Vec<Fact>>>,
    /// The checked chunks that hold [`InputState::independence`].
    independent_chunks: HashSet<Fingerprint>,
    /// The results of `added_part`, by the input and the chunk that holds it.
    added_parts: HashMap<(Input, Fingerprint), Option<Input>>,
}

impl<'a> PassChecker<'a> {
    pub fn new(pass_store: &'a dyn PassStore, input_state: &'a InputState) -> Self {
        Self {
            pass_store,
            input_state,
            changes: HashMap::new(),
            independent_chunks: HashSet::new(),
            added_parts: HashMap::new(),
        }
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
        let independence = Fact { input: InputState::independence(), state: Fingerprint::default() }.id();
        let independent =
            chunks.iter().filter(|(_, facts)| facts.iter().flatten().any(|&id| id == independence));
        self.independent_chunks.extend(independent.map(|&(chunk, _)| chunk));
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
            changed.iter().all(|fact| fact.input.is_comparable()).then_some(changed.len())
        };
        pass.chunks.iter().map(count).sum()
    }

    /// Compares one pass that is not valid with the current inputs.
    pub fn compare(&mut self, pass: &Pass) -> Selection {
        let changed: Vec<Fact> =
            pass.chunks.iter().flat_map(|&chunk| self.changes(chunk).unwrap_or_default().to_vec()).collect();
        let mut sorted: Vec<&Input> = changed.iter().map(|fact| &fact.input).collect();
        sorted.sort_unstable();
        let inputs = || sorted.iter().copied();
        // A part ranks where its whole does, so a new JDK is named before the properties that came with it.
        let is_whole = |input: &&Input| !inputs().any(|whole| input.is_part_of(whole));
        let Some(first) = inputs().find(is_whole) else { return Selection::NoPass };
        if !first.is_comparable() {
            return Selection::Always(first.clone());
        }
        let part =
            inputs().find(|part| part.is_part_of(first)).cloned().or_else(|| self.added_part(first, pass));
        let fingerprint = Fingerprint::of_ids(changed.iter().map(Fact::id));
        let change = Change::new(part.unwrap_or_else(|| first.clone()), fingerprint);
        Selection::Changed(Change { passed_independently: self.is_independent(pass), ..change })
    }

    /// A part that a changed input has gained since the pass, such as a new variable of the environment.
    fn added_part(&mut self, whole: &Input, pass: &Pass) -> Option<Input> {
        let holds_whole =
            |chunk: &&Fingerprint| self.changes[*chunk].iter().flatten().any(|it| it.input == *whole);
        // Look only once for each chunk that holds the input. Passes that share it recorded the same parts.
        let key = (whole.clone(), *pass.chunks.iter().find(holds_whole)?);
        let find = || {
            let parts = Some(self.input_state.parts(whole)).filter(|parts| !parts.is_empty())?;
            let recorded: HashSet<Fingerprint> =
                pass.chunks.iter().filter_map(|&chunk| self.pass_store.chunk(chunk)).flatten().collect();
            let fact = |input: &Input| Fact { input: input.clone(), state: self.input_state.state(input) };
            parts.into_iter().find(|part| !recorded.contains(&fact(part).id()))
        };
        self.added_parts.entry(key).or_insert_with(find).clone()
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
