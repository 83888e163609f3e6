//! Predicts which tests may be flaky, from their source and the project's history. Nothing is built or run. The
//! prediction decides which failures are rerun and which units a hunt repeats.
//!
//! `scan` feeds each file through `lexer` and `declaration` into an `outline` of classes and members, in which
//! `rules` marks risks such as sleeping or opening a socket. `call_graph` lists the tests, and adds to each test
//! the risks of everything that it calls. `membership` maps tests to units, and `scores` rates each test with the
//! `model`.

mod call_graph;
mod declaration;
pub mod lexer;
mod membership;
pub mod model;
mod outline;
mod rules;
mod scan;
mod scores;

use std::cell::LazyCell;
use std::path::Path;

pub use lexer::words_of;
pub use scan::Scan;
pub use scores::{FlakinessScore, FlakinessScores};

use crate::domain::history::History;
use crate::domain::unit::UnitId;

/// Scans the sources on first use, so a run in which nothing fails never reads them.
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

    pub fn flakiness_scores(
        &self,
        history: &History,
        seconds_of: impl Fn(&UnitId) -> Option<f64>,
    ) -> FlakinessScores {
        FlakinessScores::new(&self.0, history, seconds_of)
    }
}
