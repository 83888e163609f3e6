//! A test's source, boiled down.

use super::terms::Terms;

/// What the models know of some source text.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub parts: Terms,
    /// The logarithm of its number of words.
    pub length: f64,
    pub slowness: f64,
    /// How many of the `TOPICS` it touches.
    pub topics: u32,
}
