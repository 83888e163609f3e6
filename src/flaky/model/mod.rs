//! What the words of a test say of its flakiness and cost. Pure.
//!
//! `tests/models` trains `weights.json` and scores these very files, which therefore use nothing else of the crate.

pub mod cost;
pub mod flakiness;
pub mod linear;
pub mod neighbours;
pub mod signs;
pub mod terms;
pub mod text;
mod topics;
pub mod weights;
