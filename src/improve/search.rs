//! The two searches. They know nothing of Java: `judge` gives a patch's cost against the original's.

use std::collections::HashSet;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::edit::{Deck, Patch};
use super::{Search, SearchOptions};

const MUTATION: f64 = 0.5;

/// Infinite for a patch that fails. `None` ends the search.
pub type Judge<'a> = &'a mut dyn FnMut(&Patch) -> Option<f64>;

pub struct Searcher {
    pub deck: Deck,
    pub random: ChaCha8Rng,
}

impl Searcher {
    /// Both try `population` times `generations` patches.
    pub fn run(&mut self, options: &SearchOptions, judge: Judge<'_>) {
        let (size, generations) = (options.population as usize, options.generations as usize);
        match options.search {
            Search::Gp => self.evolve(size, generations, judge),
            Search::Ls => self.climb(size * generations, judge),
        };
    }

    /// Most edits fail, and so would their children. Those leave no offspring, or they would crowd out the few that work.
    fn evolve(&mut self, size: usize, generations: usize, judge: Judge<'_>) -> Option<()> {
        let mut population = vec![(1.0, Patch::new())];
        let mut tried = HashSet::from([Patch::new()]);
        for _ in 0..generations {
            let offspring: Vec<Patch> = (0..size.div_ceil(2)).flat_map(|_| self.cross(&population)).collect();
            for mut child in offspring.into_iter().take(size) {
                if tried.contains(&child) || self.random.random_bool(MUTATION) {
                    child.push(self.deck.draw(&mut self.random));
                }
                tried.insert(child.clone());
                let cost = judge(&child)?;
                population.extend(cost.is_finite().then_some((cost, child)));
            }
            population
                .sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.len().cmp(&b.1.len())).then(a.1.cmp(&b.1)));
            population.dedup_by(|a, b| a.1 == b.1);
            population.truncate(size);
        }
        Some(())
    }

    /// Uniform crossover of two parents, each the better of two. The population is sorted.
    fn cross(&mut self, population: &[(f64, Patch)]) -> [Patch; 2] {
        let mut any = || self.random.random_range(0..population.len());
        let parents = [any().min(any()), any().min(any())];
        let mut children = [Patch::new(), Patch::new()];
        for edit in parents.into_iter().flat_map(|parent| &population[parent].1) {
            let child = &mut children[usize::from(self.random.random_bool(0.5))];
            child.extend((!child.contains(edit)).then_some(edit));
        }
        children
    }

    /// A neighbour of the best so far has one edit more, or one less.
    fn climb(&mut self, steps: usize, judge: Judge<'_>) -> Option<()> {
        let mut best = (1.0, Patch::new());
        for _ in 0..steps {
            let mut patch = best.1.clone();
            if patch.len() > 1 && self.random.random_bool(MUTATION) {
                patch.remove(self.random.random_range(0..patch.len()));
            } else {
                patch.push(self.deck.draw(&mut self.random));
            }
            let cost = judge(&patch)?;
            if cost < best.0 {
                best = (cost, patch);
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::improve::edit::Edit;
    use crate::improve::{Fitness, Goal, Testers};

    /// Deleting 3 and deleting 7 each save 30%; any other edit fails.
    fn tried(search: Search, seed: u64) -> Vec<(f64, Patch)> {
        let edits = (0..12).flat_map(|at| [Edit::Delete(at), Edit::Swap(at, 12)]);
        let mut searcher = Searcher { deck: Deck::new(edits), random: ChaCha8Rng::seed_from_u64(seed) };
        let (select, fitness, goal) = (Testers::All, Fitness::Energy, Goal::Best);
        let options = SearchOptions {
            search,
            population: 40,
            generations: 10,
            seed,
            select,
            fitness,
            goal,
            budget: None,
        };
        let (good, mut tried) = ([Edit::Delete(3), Edit::Delete(7)], Vec::new());
        searcher.run(&options, &mut |patch| {
            let gains = good.iter().filter(|edit| patch.contains(edit)).count() as f64;
            let cost =
                if patch.iter().all(|edit| good.contains(edit)) { 1.0 - 0.3 * gains } else { f64::INFINITY };
            tried.push((cost, patch.clone()));
            Some(cost)
        });
        tried
    }

    #[test]
    fn both_searches_try_400_patches_and_combine_two_gains() {
        for (search, seed) in
            [Search::Gp, Search::Ls].into_iter().flat_map(|search| (1..=20).map(move |seed| (search, seed)))
        {
            let patches = tried(search, seed);
            assert_eq!(patches.len(), 400);
            assert!(patches.iter().any(|(cost, _)| *cost < 0.5), "{search:?} {seed}");
            assert_eq!(patches, tried(search, seed));
        }
        assert!(tried(Search::Gp, 1)[..40].iter().all(|(_, patch)| patch.len() == 1));
    }
}
