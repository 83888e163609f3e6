//! The edits that a search can make to a method, and a pool from which it draws them at random.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

/// One change to a method. A statement is given by its index in the original method, so the number does not shift
/// when other edits add or remove statements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Edit {
    Delete(usize),
    Copy {
        from: usize,
        before: usize,
    },
    Replace {
        at: usize,
        with: usize,
    },
    Swap(usize, usize),
    /// An index into the rewrites in the method's outline.
    Rewrite(usize),
}

impl Edit {
    pub fn is_rewrite(self) -> bool {
        matches!(self, Self::Rewrite(_))
    }
}

pub type Patch = Vec<Edit>;

/// Each kind of edit is equally likely to be drawn. No edit is repeated until every edit of the same kind has
/// been drawn.
pub struct EditPool {
    /// Groups of edits that are drawn before any other, the last one first.
    first: Vec<Patch>,
    /// For each kind: its edits, and the index of the next one to draw.
    kinds: Vec<(Vec<Edit>, usize)>,
}

impl EditPool {
    pub fn new(edits: impl IntoIterator<Item = Edit>, mut first: Vec<Patch>) -> Self {
        let mut edits: Vec<Edit> = edits.into_iter().collect();
        edits.sort_unstable();
        first.reverse();
        let kinds = edits.chunk_by(|a, b| std::mem::discriminant(a) == std::mem::discriminant(b));
        Self { first, kinds: kinds.map(|edits| (edits.to_vec(), 0)).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// One of the first groups, or else a single edit. Panics if the pool is empty.
    pub fn draw(&mut self, random: &mut ChaCha8Rng) -> Patch {
        if let Some(group) = self.first.pop() {
            return group;
        }
        let kind = random.random_range(0..self.kinds.len());
        let (edits, next) = &mut self.kinds[kind];
        if *next == 0 {
            edits.shuffle(random);
        }
        let edit = edits[*next];
        *next = (*next + 1) % edits.len();
        vec![edit]
    }
}
