//! The edits that a search can make to a method, and a pool from which it draws them at random.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

/// One change to a method's statements. Each number is a statement's index in the original method, so it does
/// not shift when other edits add or remove statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Edit {
    Delete(usize),
    Copy { from: usize, before: usize },
    Replace { at: usize, with: usize },
    Swap(usize, usize),
}

pub type Patch = Vec<Edit>;

/// Each kind of edit is equally likely to be drawn. No edit is repeated until every edit of the same kind has
/// been drawn.
pub struct EditPool {
    /// For each kind: its edits, and the index of the next one to draw.
    kinds: Vec<(Vec<Edit>, usize)>,
}

impl EditPool {
    pub fn new(edits: impl IntoIterator<Item = Edit>) -> Self {
        let mut edits: Vec<Edit> = edits.into_iter().collect();
        edits.sort_unstable();
        let kinds = edits.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b));
        Self { kinds: kinds.map(|edits| (edits.to_vec(), 0)).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// Panics if the pool is empty.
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
