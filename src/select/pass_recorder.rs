//! Turns the inputs that units used into passes that can be stored.
//!
//! A pass is a sorted list of facts, each an input with its state. The list is cut into chunks, and a chunk ends
//! after each input whose name hashes to a multiple of [`MEAN_CHUNK_LENGTH`]. Since the cuts depend only on names,
//! units with common inputs share chunks, and an edit leaves most chunks as they were. Each chunk is stored and
//! checked once.

use std::collections::{HashMap, HashSet};

use crate::domain::input::{Fact, Input, InputKind, Part};
use crate::domain::unit::{Fingerprint, UnitId};
use crate::inputs::InputState;

/// A chunk has this many facts on average.
const MEAN_CHUNK_LENGTH: i64 = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pass {
    /// The fingerprint of the rules in `greentest.toml` that applied to the unit.
    pub rules: Fingerprint,
    pub chunks: Vec<Fingerprint>,
}

impl Pass {
    pub fn id(&self) -> Fingerprint {
        Fingerprint::of_ids(self.chunks.iter().copied().chain([self.rules]))
    }
}

/// The cases of a unit that failed, and the unit's inputs at the time, in the same form as a pass.
#[derive(Clone, Debug)]
pub struct Failure {
    pub inputs: Pass,
    pub cases: Vec<String>,
}

/// New passes and failures, with the chunks and facts that they refer to.
#[derive(Debug, Default)]
pub struct NewPasses {
    pub passes: HashMap<UnitId, Pass>,
    pub failures: HashMap<UnitId, Failure>,
    /// Units whose stored failure is to be dropped, because they have passed or their inputs have changed.
    pub outdated_failures: Vec<UnitId>,
    pub chunks: HashMap<Fingerprint, Vec<Fingerprint>>,
    pub facts: HashMap<Fingerprint, Fact>,
    /// The parts of those facts that have any, by the fact's id.
    pub parts: HashMap<Fingerprint, Vec<Part>>,
}

#[derive(Default)]
pub struct PassRecorder {
    new_passes: NewPasses,
    /// For each input seen so far, the id of its fact, and whether it ends a chunk.
    fact_ids: HashMap<Input, (Fingerprint, bool)>,
}

impl PassRecorder {
    /// A unit may be added again, if it ran in several processes. Its pass then has the inputs from all those
    /// processes.
    pub fn add(&mut self, unit: &UnitId, rules: Fingerprint, inputs: Vec<Input>, input_state: &InputState) {
        let chunks = self.record_chunks(inputs, input_state);
        self.new_passes.passes.entry(unit.clone()).or_insert(Pass { rules, chunks: Vec::new() });
        self.add_chunks(unit, &chunks);
    }

    /// Adds chunks to the unit's pass, if it has one. They come from `record_chunks`, or from the store.
    pub fn add_chunks<'a>(&mut self, unit: &UnitId, chunks: impl IntoIterator<Item = &'a Fingerprint>) {
        if let Some(pass) = self.new_passes.passes.get_mut(unit) {
            let mut present: HashSet<Fingerprint> = pass.chunks.iter().copied().collect();
            pass.chunks.extend(chunks.into_iter().filter(|&&chunk| present.insert(chunk)));
        }
    }

    pub fn record_chunks(&mut self, mut inputs: Vec<Input>, input_state: &InputState) -> Vec<Fingerprint> {
        inputs.sort_unstable();
        inputs.dedup();
        let identify = |input: Input| {
            *self.fact_ids.entry(input).or_insert_with_key(|input| {
                let fact = Fact { input: input.clone(), state: input_state.state(input) };
                let id = fact.id();
                self.new_passes.facts.insert(id, fact);
                let parts = Some(input_state.parts(input)).filter(|parts| !parts.is_empty());
                self.new_passes.parts.extend(parts.map(|parts| (id, parts)));
                (id, Fingerprint::of(input.name.as_bytes()).0 % MEAN_CHUNK_LENGTH == 0)
            })
        };
        let facts: Vec<(Fingerprint, bool)> = inputs.into_iter().map(identify).collect();
        let chunks = facts.split_inclusive(|&(_, ends_chunk)| ends_chunk).map(|chunk| {
            let ids = chunk.iter().map(|&(id, _)| id);
            let id = Fingerprint::of_ids(ids.clone());
            self.new_passes.chunks.entry(id).or_insert_with(|| ids.collect());
            id
        });
        chunks.collect()
    }

    /// Returns the passes of the units for which `is_kept` is true. If an input changed while the tests ran, each
    /// pass with that input gets a `Doubt`, so that the pass is never valid and only explains why the unit runs
    /// again.
    pub fn finish(mut self, is_kept: impl Fn(&UnitId) -> bool, input_state: &InputState) -> NewPasses {
        let NewPasses { passes, chunks, facts, .. } = &mut self.new_passes;
        passes.retain(|unit, _| is_kept(unit));
        let changed: HashMap<Fingerprint, &Input> = facts
            .iter()
            .map(|(&id, fact)| (id, &fact.input))
            .filter(|(_, input)| !input_state.stayed_unchanged(input))
            .collect();
        let changed_in = |chunk: &Fingerprint| chunks.get(chunk)?.iter().find_map(|fact| changed.get(fact));
        let doubted: Vec<(UnitId, Input)> = passes
            .iter()
            .filter(|_| !changed.is_empty())
            .filter_map(|(unit, pass)| Some((unit, pass.chunks.iter().find_map(changed_in)?)))
            .map(|(unit, input)| {
                (unit.clone(), InputKind::Doubt.of(format!("{input} changed while the tests ran")))
            })
            .collect();
        for (unit, doubt) in doubted {
            let chunks = self.record_chunks(vec![doubt], input_state);
            self.new_passes.passes.entry(unit).and_modify(|pass| pass.chunks.extend(chunks));
        }
        self.new_passes
    }
}
