//! Which tests may be flaky, from their source and the project's history. Nothing is built or run.
//!
//! `scan` feeds each file through `lexer` and `declaration` into an `outline`. `reach` finds the tests in
//! that, with the signs that `rules` saw, and `suspicion` weighs them.

mod declaration;
mod lexer;
mod membership;
pub mod model;
mod outline;
mod reach;
mod rules;
mod scan;
mod suspicion;

use std::cell::LazyCell;
use std::path::Path;

pub use lexer::words_of;
pub use scan::Scan;
pub use suspicion::{Suspicion, Suspicions};

use crate::domain::history::History;
use crate::domain::unit::UnitId;

/// Reads the sources only when it is first asked, so a run in which nothing fails pays nothing.
pub struct Predictor(LazyCell<Scan, Box<dyn FnOnce() -> Scan>>);

impl Predictor {
    pub fn new(root: &Path) -> Self {
        let root = root.to_owned();
        Self(LazyCell::new(Box::new(move || Scan::of(&root, &root))))
    }

    #[cfg(test)]
    pub fn of(files: &'static [(&str, &str)]) -> Self {
        Self(LazyCell::new(Box::new(move || Scan::of_texts(files))))
    }

    pub fn suspicions(&self, history: &History, seconds_of: impl Fn(&UnitId) -> Option<f64>) -> Suspicions {
        Suspicions::new(&self.0, history, seconds_of)
    }
}
