//! `GREEDY_E` and `GREEDY_R`, after Verdecchia et al., "Energy-Aware Software Testing" (2025).
//!
//! Each unit is a vector of word weights. Each step finds the `kappa` units that are furthest, by cosine distance,
//! from the mean of the units chosen so far. The vectors have length one, so these are the units whose dot product
//! with the *sum* of the chosen vectors is smallest. No weight is negative, so a dot product only grows as more
//! units are chosen. An old dot product is therefore a lower bound, and has to be recomputed only when its unit
//! reaches the top of a heap. The result is exact.
//!
//! *Twins* are units that differ only in words which no other unit has, such as `case-1` and `case-2`. Twins would
//! all have the same dot product recomputed at every step. To avoid that, each twin joins the heap only when the
//! twin before it has been taken from the top.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, HashMap};

use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use crate::flaky::model::terms::Vector;

/// A unit that has not been chosen yet. Candidates sort with the furthest unit first, and by `index` in a tie.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// The dot product with the sum of the chosen vectors, as the bits of an `f64`. The bits of a float that is
    /// not negative sort as the float does.
    similarity: u64,
    index: usize,
    /// How many units had been chosen when `similarity` was worked out.
    as_of: usize,
}

/// Orders by `GREEDY_E` if there are `energies`, and by `GREEDY_R` if not.
pub fn order(
    vectors: &[Vector],
    energies: Option<&[f64]>,
    kappa: usize,
    rho: usize,
    random: &mut impl Rng,
) -> Vec<usize> {
    if vectors.is_empty() {
        return Vec::new();
    }
    let word_count = vectors.iter().flatten().map(|&(word, _)| word as usize + 1).max();
    let mut sum = vec![0.0; word_count.unwrap_or(0)];
    let first = random.random_range(0..vectors.len());
    let mut chosen = vec![first];
    add(&mut sum, &vectors[first]);

    let (mut waiting, mut next_twin) = (BinaryHeap::new(), vec![None; vectors.len()]);
    let mut units_per_word = vec![0_usize; sum.len()];
    for &(word, _) in vectors.iter().flatten() {
        units_per_word[word as usize] += 1;
    }
    let mut last_twin = HashMap::new();
    for index in (0..vectors.len()).filter(|&index| index != first) {
        let shared = vectors[index].iter().filter(|&&(word, _)| units_per_word[word as usize] > 1);
        let shared_weights: Vec<_> = shared.map(|&(word, weight)| (word, weight.to_bits())).collect();
        match last_twin.insert(shared_weights, index) {
            Some(before) => next_twin[before] = Some(index),
            None => waiting.push(Reverse(Candidate { similarity: 0, index, as_of: 0 })),
        }
    }
    while !waiting.is_empty() {
        let mut furthest = Vec::new();
        while let Some(mut top) = waiting.peek_mut().filter(|_| furthest.len() < kappa) {
            if top.0.as_of == chosen.len() {
                let taken = top.0;
                match next_twin[taken.index].take() {
                    Some(twin) => top.0.index = twin,
                    None => drop(PeekMut::pop(top)),
                }
                furthest.push(taken);
            } else {
                top.0.similarity = dot(&vectors[top.0.index], &sum).to_bits();
                top.0.as_of = chosen.len();
            }
        }
        match energies {
            Some(energies) => furthest.sort_by(|a, b| energies[a.index].total_cmp(&energies[b.index])),
            None => furthest.shuffle(random),
        }
        waiting.extend(furthest.drain(rho.min(furthest.len())..).map(Reverse));
        for candidate in furthest {
            chosen.push(candidate.index);
            add(&mut sum, &vectors[candidate.index]);
        }
    }
    chosen
}

fn add(sum: &mut [f64], vector: &Vector) {
    for &(word, weight) in vector {
        sum[word as usize] += weight;
    }
}

fn dot(vector: &Vector, sum: &[f64]) -> f64 {
    // Fold from 0.0 rather than call `sum()`, which gives -0.0 for an empty vector. The bits of -0.0 would sort
    // last.
    vector.iter().fold(0.0, |total, &(word, weight)| total + weight * sum[word as usize])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::flaky::model::terms::{Vocabulary, tf_idf};

    const WORDS: usize = 24;

    fn cosine_distance(a: &[f64], b: &[f64]) -> f64 {
        let product = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f64>();
        let lengths = (product(a, a) * product(b, b)).sqrt();
        if lengths == 0.0 { 1.0 } else { 1.0 - product(a, b) / lengths }
    }

    /// The paper's loop, word for word, on dense vectors. `None` if rounding could decide a step.
    fn naive(
        vectors: &[Vec<f64>],
        energies: Option<&[f64]>,
        kappa: usize,
        rho: usize,
        seed: u64,
    ) -> Option<Vec<usize>> {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut chosen = vec![random.random_range(0..vectors.len())];
        while chosen.len() < vectors.len() {
            let mean: Vec<f64> = (0..WORDS)
                .map(|word| chosen.iter().map(|&unit| vectors[unit][word]).sum::<f64>() / chosen.len() as f64)
                .collect();
            let distance = |unit: usize| cosine_distance(&vectors[unit], &mean);
            let mut rest: Vec<usize> = (0..vectors.len()).filter(|unit| !chosen.contains(unit)).collect();
            rest.sort_by(|&a, &b| distance(b).total_cmp(&distance(a)));
            let too_close = |pair: &[usize]| {
                let (a, b) = (pair[0], pair[1]);
                distance(a) - distance(b) < 1e-12 && distance(b) < 1.0 && vectors[a] != vectors[b]
            };
            if rest.windows(2).any(too_close) {
                return None;
            }
            rest.truncate(kappa);
            match energies {
                Some(energies) => rest.sort_by(|&a, &b| energies[a].total_cmp(&energies[b])),
                None => rest.shuffle(&mut random),
            }
            chosen.extend(rest.iter().take(rho));
        }
        Some(chosen)
    }

    fn dense(vector: &Vector) -> Vec<f64> {
        let mut dense = vec![0.0; WORDS];
        add(&mut dense, vector);
        dense
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_the_naive_algorithm(
            units in prop::collection::vec((prop::collection::vec(0..WORDS, 0..30), 0..20_u8), 1..45),
            kappa in 1..35_usize,
            rho in 1..4_usize,
            by_energy: bool,
            seed: u64,
        ) {
            let mut vocabulary = Vocabulary::default();
            let text = |words: &[usize]| words.iter().map(|word| format!("w{word}")).collect::<Vec<_>>().join(" ");
            let terms: Vec<_> = units.iter().map(|(words, _)| vocabulary.count(&text(words))).collect();
            let vectors = tf_idf(&terms.iter().collect::<Vec<_>>());
            let energies: Vec<f64> = units.iter().map(|&(_, energy)| f64::from(energy)).collect();
            let energies = by_energy.then_some(energies.as_slice());

            let expected = naive(&vectors.iter().map(dense).collect::<Vec<_>>(), energies, kappa, rho, seed);
            prop_assume!(expected.is_some());
            prop_assert_eq!(Some(order(&vectors, energies, kappa, rho, &mut ChaCha8Rng::seed_from_u64(seed))), expected);
        }
    }

    #[test]
    fn twins_come_as_they_do_in_the_naive_algorithm() {
        let vectors: Vec<Vector> = (0..60).map(|unit| vec![(unit % 3 / 2, 1.0)]).collect();
        let energies: Vec<f64> = (0..60).map(|unit| f64::from(unit * 7 % 11)).collect();
        let dense: Vec<_> = vectors.iter().map(dense).collect();
        let expected = naive(&dense[..], Some(&energies), 4, 2, 0);
        assert_eq!(Some(order(&vectors, Some(&energies), 4, 2, &mut ChaCha8Rng::seed_from_u64(0))), expected);
    }

    #[test]
    fn a_cheap_twin_of_a_chosen_unit_comes_after_a_costly_different_one() {
        let vectors = [vec![(0, 1.0)], vec![(0, 1.0)], vec![(1, 1.0)], vec![(1, 1.0)]];
        let order = order(&vectors, Some(&[1.0, 1.0, 9.0, 9.0]), 1, 1, &mut ChaCha8Rng::seed_from_u64(0));
        assert_ne!(order[0] / 2, order[1] / 2);
    }
}
