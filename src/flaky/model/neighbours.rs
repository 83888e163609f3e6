//! Finds the texts that are most like a text.

use super::terms::{self, Terms, Vector};

/// A word that more texts than this hold is not followed. It weighs little, and would make every
/// search as long as the project.
const COMMON: usize = 2000;

pub struct Neighbours {
    vectors: Vec<Vector>,
    /// For each word, the texts that hold it and its weight there.
    holders: Vec<Vec<(usize, f64)>>,
}

impl Neighbours {
    pub fn new(texts: &[&Terms]) -> Self {
        let vectors = terms::damped_tf_idf(texts);
        let words =
            vectors.iter().filter_map(|vector| vector.last()).map(|&(word, _)| word as usize + 1).max();
        let mut holders = vec![Vec::new(); words.unwrap_or(0)];
        for (text, vector) in vectors.iter().enumerate() {
            for &(word, weight) in vector {
                holders[word as usize].push((text, weight));
            }
        }
        holders.iter_mut().filter(|texts| texts.len() > COMMON).for_each(|texts| *texts = Vec::new());
        Self { vectors, holders }
    }

    /// Up to `count` other texts that share a word with `text`, each with its cosine, the nearest first.
    pub fn nearest(&self, text: usize, count: usize, may_be: impl Fn(usize) -> bool) -> Vec<(usize, f64)> {
        let mut cosines = vec![0.0; self.vectors.len()];
        let mut met = Vec::new();
        for &(word, weight) in &self.vectors[text] {
            for &(other, theirs) in &self.holders[word as usize] {
                if cosines[other] == 0.0 && other != text && may_be(other) {
                    met.push(other);
                }
                cosines[other] += weight * theirs;
            }
        }
        let nearer = |a: &usize, b: &usize| cosines[*b].total_cmp(&cosines[*a]).then(a.cmp(b));
        if met.len() > count {
            met.select_nth_unstable_by(count, nearer);
            met.truncate(count);
        }
        met.sort_by(nearer);
        met.into_iter().map(|other| (other, cosines[other])).collect()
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
