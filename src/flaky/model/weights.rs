//! The trained weights in `weights.json`, and the extraction of features from a test's words.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::flakiness::Coefficients;
use super::terms::{self, Terms, Vocabulary};
use super::text::TextFeatures;
use super::topics::TOPICS;

#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Weights {
    #[serde(rename = "mix")]
    pub coefficients: Coefficients,
    /// Maps each identifier part to a weight: how much slower the tests that use the part are than other tests in
    /// the same project. Slowness stands in for flakiness: slow tests tend to be the flaky ones, and training has
    /// a duration for nearly every test but few flaky examples.
    pub slowness: BTreeMap<String, f64>,
}

impl Weights {
    pub fn shipped() -> Self {
        serde_json::from_str(include_str!("weights.json")).expect("a test reads the shipped weights")
    }
}

pub struct FeatureExtractor {
    /// The identifier parts that have a slowness weight are numbered first, so a part's number is its index in
    /// `slowness`.
    vocabulary: Vocabulary,
    slowness: Vec<f64>,
    /// For each identifier part that belongs to a topic, that topic's bit.
    topics: HashMap<u32, u8>,
}

impl FeatureExtractor {
    pub fn new(weights: &Weights) -> Self {
        let mut vocabulary = Vocabulary::default();
        for part in weights.slowness.keys() {
            vocabulary.number(part);
        }
        let parts = TOPICS
            .iter()
            .zip(0..)
            .flat_map(|(parts, topic)| parts.iter().map(move |part| (part, 1 << topic)));
        let topics = parts.map(|(part, bit)| (vocabulary.number(part), bit)).collect();
        Self { vocabulary, slowness: weights.slowness.values().copied().collect(), topics }
    }

    /// Reads the `words` of a test, or of a whole class. The class's name, without its package, is read along with
    /// the words.
    pub fn read<'a>(&mut self, class: &'a str, words: impl IntoIterator<Item = &'a str>) -> TextFeatures {
        let mut count = 0_u32;
        let mut lower = String::new();
        let words = words.into_iter().inspect(|_| count += 1).chain(class.rsplit(['.', ':']).next());
        let numbers = words.flat_map(terms::parts).map(|part| {
            lower.replace_range(.., part);
            lower.make_ascii_lowercase();
            self.vocabulary.number(&lower)
        });
        let parts: Terms = numbers.collect();
        let topics = parts
            .words()
            .filter_map(|part| self.topics.get(&part))
            .fold(0, |all, bit| all | bit)
            .count_ones();
        TextFeatures {
            slowness: slowness(&parts, &self.slowness),
            topics,
            parts,
            length: f64::from(count).ln_1p(),
        }
    }
}

pub fn slowness(parts: &Terms, weights: &[f64]) -> f64 {
    parts.words().filter_map(|part| weights.get(part as usize)).sum::<f64>() * scale(parts)
}

/// The factor by which a text's summed weights are multiplied. It keeps a long text from outweighing a short one
/// by length alone.
pub fn scale(parts: &Terms) -> f64 {
    (parts.words().len() as f64 + 1.0).sqrt().recip()
}
