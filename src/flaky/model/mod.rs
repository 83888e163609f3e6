//! Models that predict a test's flakiness and cost from the words in its source. There is no I/O here.
//!
//! `tests/models` includes these files by path, to train `weights.json` and to score the models. They must
//! therefore use nothing else from this crate.

pub mod cost;
pub mod flakiness;
pub mod linear;
pub mod neighbours;
pub mod risks;
pub mod terms;
pub mod text;
mod topics;
pub mod weights;
