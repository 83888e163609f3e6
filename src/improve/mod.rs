//! `greentest improve`: searches for edits that make one Java method cheaper to run. This is
//! genetic improvement with test selection, after Guizzo et al., "Speeding Up Genetic Improvement via
//! Regression Test Selection" (TOSEM 2024).
//!
//! A *patch* is a list of edits, and a *variant* is the method with a patch applied. A search has six steps,
//! of which `search_run` runs steps 3 to 5:
//!
//! 1. `sampling` profiles the tests, in a `project_copy`. `greentest hotspots` uses this step too.
//! 2. `target` chooses the method, and the units that test its variants.
//! 3. `search` proposes patches, and `method_source` applies them.
//! 4. `evaluator` scores each variant roughly, by running the tests with `variant_runner`.
//! 5. `validation` measures the best variants, the *finalists*, carefully, and runs Maven on them.
//! 6. `report` prints the `outcome`.
//!
//! `improver` holds what the steps share. A `campaign` searches several methods in turns, and keeps the `progress` of
//! each.

mod campaign;
mod diff;
mod edit;
mod evaluator;
mod gain;
mod improver;
mod method_source;
mod options;
mod outcome;
mod progress;
mod project_copy;
mod report;
pub mod sampling;
mod search;
mod search_run;
mod target;
mod validation;
mod variant_runner;

pub use campaign::Campaign;
pub use improver::Improver;
pub use options::{Fitness, Goal, Search, SearchOptions, TestSelection};
pub use outcome::{CampaignResult, Improvement};
pub use project_copy::ProjectCopy;
pub use report::{CampaignReport, ImprovementReport};
pub use target::Target;
