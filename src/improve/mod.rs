//! Genetic improvement with test selection, after Guizzo et al., "Speeding Up Genetic Improvement via
//! Regression Test Selection" (TOSEM 2024): searches for statement edits that make one method cheaper.

mod copy;
mod diff;
mod edit;
mod finals;
mod gain;
mod improver;
mod outcome;
mod patches;
pub mod sampling;
mod search;
mod stand;
mod subject;
mod target;
mod trials;
mod wishes;

pub use copy::ProjectCopy;
pub use improver::Improver;
pub use outcome::Improvement;
pub use patches::Patches;
pub use target::Target;
pub use wishes::{Fitness, Goal, Search, Testers, Wishes};
