//! Nearest-neighbour search over texts, by the cosine of their TF-IDF vectors.

use super::terms::{self, Terms, Vector};

/// The search ignores words that occur in more texts than this. Such words weigh little, and would make each
/// search visit most of the project.
const MAX_POSTINGS: usize = 2000;

pub struct Neighbours {
    vectors: Vec<Vector>,
    /// The inverted index: for each word, the texts that contain it and its weight in each.
    postings: Vec<Vec<(usize, f64)>>,
}

impl Neighbours {
    pub fn new(texts: &[&Terms]) -> Self {
        let vectors = terms::damped_tf_idf(texts);
        let words =
            vectors.iter().filter_map(|vector| vector.last()).map(|&(word, _)| word as usize + 1).max();
        let mut postings = vec![Vec::new(); words.unwrap_or(0)];
        for (text, vector) in vectors.iter().enumerate() {
            for &(word, weight) in vector {
                postings[word as usize].push((text, weight));
            }
        }
        postings.iter_mut().filter(|texts| texts.len() > MAX_POSTINGS).for_each(|texts| *texts = Vec::new());
        Self { vectors, postings }
    }

    /// Up to `count` other texts that share a word with `text`, each with its cosine, the nearest first.
    pub fn nearest(
        &self,
        text: usize,
        count: usize,
        is_eligible: impl Fn(usize) -> bool,
    ) -> Vec<(usize, f64)> {
        let mut cosines = vec![0.0; self.vectors.len()];
        let mut candidates = Vec::new();
        for &(word, weight) in &self.vectors[text] {
            for &(other, theirs) in &self.postings[word as usize] {
                if cosines[other] == 0.0 && other != text && is_eligible(other) {
                    candidates.push(other);
                }
                cosines[other] += weight * theirs;
            }
        }
        let nearer = |a: &usize, b: &usize| cosines[*b].total_cmp(&cosines[*a]).then(a.cmp(b));
        if candidates.len() > count {
            candidates.select_nth_unstable_by(count, nearer);
            candidates.truncate(count);
        }
        candidates.sort_by(nearer);
        candidates.into_iter().map(|other| (other, cosines[other])).collect()
    }

    pub fn cosine(&self, one: usize, other: usize) -> f64 {
        let mut theirs = self.vectors[other].iter().peekable();
        let product = |&(word, weight): &(u32, f64)| {
            while theirs.next_if(|entry| entry.0 < word).is_some() {}
            theirs.next_if(|entry| entry.0 == word).map(|entry| entry.1 * weight)
        };
        self.vectors[one].iter().filter_map(product).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::super::terms::Vocabulary;
    use super::*;

    #[test]
    fn the_nearest_share_the_most_telling_words() {
        let mut vocabulary = Vocabulary::default();
        let texts =
            ["cart tax rate", "cart socket", "cart tax rate vat", "clock"].map(|it| vocabulary.count(it));
        let neighbours = Neighbours::new(&texts.each_ref());
        let [(2, nearest), (1, _)] = neighbours.nearest(0, 5, |_| true)[..] else { panic!() };
        assert!((nearest - neighbours.cosine(0, 2)).abs() < 1e-12);
        assert_eq!(neighbours.nearest(0, 1, |other| other != 2)[0].0, 1);
    }
}
