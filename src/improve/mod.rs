//! Genetic improvement with test selection, after Guizzo et al., "Speeding Up Genetic Improvement via
//! Regression Test Selection" (TOSEM 2024): searches for statement edits that make one method cheaper.

mod copy;
mod diff;
mod edit;
mod gain;
mod improver;
mod options;
mod outcome;
mod patches;
pub mod sampling;
mod search;
mod subject;
mod target;
mod trials;
mod validation;
mod variant_runner;

pub use copy::ProjectCopy;
pub use improver::Improver;
pub use options::{Fitness, Goal, Search, SearchOptions, Testers};
pub use outcome::Improvement;
pub use patches::Patches;
pub use target::Target;
