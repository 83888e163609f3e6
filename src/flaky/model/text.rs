//! The features that the models extract from the source of a test or a class.

use super::terms::Terms;

/// What the models know of some source text.
#[derive(Clone, Debug, Default)]
pub struct TextFeatures {
    /// The counts of its identifiers' parts, such as `parse` and `url` for `parseUrl`.
    pub parts: Terms,
    /// The logarithm of its number of words.
    pub length: f64,
    /// How slow the code is likely to be, judged by its words; see `Weights::slowness`.
    pub slowness: f64,
    /// How many of the `TOPICS` it touches.
    pub topics: u32,
}
