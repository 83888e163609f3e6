//! Turns a text into a bag of words, and bags of words into TF-IDF vectors.

use std::collections::HashMap;
use std::sync::Arc;

/// Interns words as numbers, so that a source need not be kept once its words are counted.
#[derive(Default)]
pub struct Vocabulary(HashMap<Box<str>, u32>);

/// How often each word occurs in a text. Clones share their memory.
#[derive(Clone, Debug, Default)]
pub struct Terms(Arc<[(u32, u32)]>);

/// A sparse vector of unit length. It is empty if all the text's words occur in every text.
pub type Vector = Vec<(u32, f64)>;

impl Vocabulary {
    /// Counts the words in `text`, ignoring case. A word is two or more letters, digits or underscores.
    pub fn count(&mut self, text: &str) -> Terms {
        let text = text.to_lowercase();
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.len() > 1);
        words.map(|word| self.number(word)).collect()
    }

    pub fn number(&mut self, word: &str) -> u32 {
        if let Some(&number) = self.0.get(word) {
            return number;
        }
        let number = to_u32(self.0.len());
        self.0.insert(word.into(), number);
        number
    }
}

impl Terms {
    pub fn words(&self) -> impl ExactSizeIterator<Item = u32> {
        self.0.iter().map(|&(word, _)| word)
    }
}

impl FromIterator<u32> for Terms {
    fn from_iter<I: IntoIterator<Item = u32>>(numbers: I) -> Self {
        let mut numbers: Vec<u32> = numbers.into_iter().collect();
        numbers.sort_unstable();
        Self(numbers.chunk_by(u32::eq).map(|run| (run[0], to_u32(run.len()))).collect())
    }
}

/// The parts of a name that have two letters or more: `parseHTTPUrl_v2` has `parse`, `HTTP` and `Url`.
pub fn parts(name: &str) -> impl Iterator<Item = &str> {
    let bytes = name.as_bytes();
    let mut start = 0;
    let next = move || {
        start += bytes[start..].iter().position(u8::is_ascii_alphabetic)?;
        let capitals = bytes[start..].iter().take_while(|byte| byte.is_ascii_uppercase()).count();
        let small = bytes[start + capitals..].iter().take_while(|byte| byte.is_ascii_lowercase()).count();
        // The last capital of an acronym starts the next part.
        let length = if capitals > 1 && small > 0 { capitals - 1 } else { capitals + small };
        start += length;
        Some(&name[start - length..start])
    };
    std::iter::from_fn(next).filter(|part| part.len() > 1)
}

fn to_u32(count: usize) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

/// Weighs each word by its count times ln(texts / texts that hold it).
pub fn tf_idf(texts: &[&Terms]) -> Vec<Vector> {
    weigh(texts, |count| count)
}

/// As [`tf_idf`], but with `1 + ln(count)`, so that twenty occurrences count as four. Which words a test uses
/// matters more than how often.
pub fn damped_tf_idf(texts: &[&Terms]) -> Vec<Vector> {
    weigh(texts, |count| 1.0 + count.ln())
}

fn weigh(texts: &[&Terms], damp: fn(f64) -> f64) -> Vec<Vector> {
    let words = texts.iter().filter_map(|terms| terms.0.last()).map(|&(word, _)| word as usize + 1).max();
    let mut text_counts = vec![0.0; words.unwrap_or(0)];
    for &(word, _) in texts.iter().flat_map(|terms| terms.0.iter()) {
        text_counts[word as usize] += 1.0;
    }
    let idf: Vec<f64> =
        text_counts.iter().map(|text_counts| (texts.len() as f64 / text_counts).ln()).collect();
    let vector = |terms: &&Terms| {
        let weights = terms.0.iter().map(|&(word, count)| (word, damp(count.into()) * idf[word as usize]));
        let mut vector: Vector = weights.filter(|&(_, weight)| weight > 0.0).collect();
        let length = vector.iter().map(|(_, weight)| weight * weight).sum::<f64>().sqrt();
        for (_, weight) in &mut vector {
            *weight /= length;
        }
        vector
    };
    texts.iter().map(vector).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_punctuation_and_line_endings_do_not_matter() {
        let mut vocabulary = Vocabulary::default();
        assert_eq!(vocabulary.count("\u{feff}Cart.add(x);\r\nCART").0, vocabulary.count("cart add\ncart").0);
    }

    #[test]
    fn names_split_at_capitals_digits_and_underscores() {
        let split = |name| parts(name).collect::<Vec<_>>();
        assert_eq!(split("parseHTTPUrl_v2"), ["parse", "HTTP", "Url"]);
        assert_eq!(split("MAX_SIZE"), ["MAX", "SIZE"]);
        assert_eq!(split("größeÄndern"), ["gr", "ndern"]);
        assert!(split("x1").is_empty());
    }

    #[test]
    fn rare_words_weigh_more_and_universal_ones_nothing() {
        let mut vocabulary = Vocabulary::default();
        let texts = ["test cart cart tax", "test tax", "test", "test"].map(|text| vocabulary.count(text));
        let vectors = tf_idf(&texts.each_ref());
        // cart: 2 ln 4; tax: ln 2.
        let [(1, cart), (2, tax)] = vectors[0][..] else { panic!("{:?}", vectors[0]) };
        assert!((cart - 4.0 / 17_f64.sqrt()).abs() < 1e-12 && (tax - 1.0 / 17_f64.sqrt()).abs() < 1e-12);
        assert!(vectors[2].is_empty());
    }
}
