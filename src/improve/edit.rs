//! Statement edits, and a deck to draw them from. A statement is known by its place in the original method.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Edit {
    Delete(usize),
    Copy { from: usize, before: usize },
    Replace { at: usize, with: usize },
    Swap(usize, usize),
}

pub type Patch = Vec<Edit>;

/// Each kind is equally likely, and no edit comes again before all of its kind have come.
pub struct Deck {
    kinds: Vec<(Vec<Edit>, usize)>,
}

impl Deck {
    pub fn new(edits: impl IntoIterator<Item = Edit>) -> Self {
        let mut edits: Vec<Edit> = edits.into_iter().collect();
        edits.sort_unstable();
        let kinds = edits.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b));
        Self { kinds: kinds.map(|edits| (edits.to_vec(), 0)).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// The deck must not be empty.
    pub fn draw(&mut self, random: &mut ChaCha8Rng) -> Edit {
        let kind = random.random_range(0..self.kinds.len());
        let (edits, next) = &mut self.kinds[kind];
        if *next == 0 {
            edits.shuffle(random);
        }
        let edit = edits[*next];
        *next = (*next + 1) % edits.len();
        edit
    }
}
