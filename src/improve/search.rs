//! The two search algorithms: genetic programming and local search. They know nothing of Java, and see a
//! patch only through [`Evaluate`].

use std::collections::HashSet;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::edit::{EditPool, Patch};
use super::{Search, SearchOptions};

const MUTATION_RATE: f64 = 0.5;

/// Gives a patch's cost divided by the original's, or infinity if the patch fails. `None` ends the search.
pub type Evaluate<'a> = &'a mut dyn FnMut(&Patch) -> Option<f64>;

pub struct Searcher {
    pub edit_pool: EditPool,
    pub random: ChaCha8Rng,
}

impl Searcher {
    /// Tries `population` × `generations` patches, with either algorithm.
    pub fn run(&mut self, options: &SearchOptions, evaluate: Evaluate<'_>) {
        let (size, generations) = (options.population as usize, options.generations as usize);
        match options.search {
            Search::Gp => self.genetic_search(size, generations, evaluate),
            Search::Ls => self.local_search(size * generations, evaluate),
        };
    }

    /// Genetic programming, in which failing patches never join the population. Most edits fail, and the
    /// offspring of a failing patch would fail too, and crowd out the few patches that work.
    fn genetic_search(&mut self, size: usize, generations: usize, evaluate: Evaluate<'_>) -> Option<()> {
        let mut population = vec![(1.0, Patch::new())];
        let mut tried = HashSet::from([Patch::new()]);
        for _ in 0..generations {
            let offspring: Vec<Patch> =
                (0..size.div_ceil(2)).flat_map(|_| self.crossover(&population)).collect();
            for mut child in offspring.into_iter().take(size) {
                if tried.contains(&child) || self.random.random_bool(MUTATION_RATE) {
                    child.extend(self.edit_pool.draw(&mut self.random));
                }
                tried.insert(child.clone());
                let cost = evaluate(&child)?;
                population.extend(cost.is_finite().then_some((cost, child)));
            }
            population
                .sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.len().cmp(&b.1.len())).then(a.1.cmp(&b.1)));
            population.dedup_by(|a, b| a.1 == b.1);
            population.truncate(size);
        }
        Some(())
    }

    /// Uniform crossover of two parents, each of which is the better of two patches drawn at random.
    /// `population` is sorted best first, so the lower index wins.
    fn crossover(&mut self, population: &[(f64, Patch)]) -> [Patch; 2] {
        let mut random_index = || self.random.random_range(0..population.len());
        let parents = [random_index().min(random_index()), random_index().min(random_index())];
        let mut children = [Patch::new(), Patch::new()];
        for edit in parents.into_iter().flat_map(|parent| &population[parent].1) {
            let child = &mut children[usize::from(self.random.random_bool(0.5))];
            child.extend((!child.contains(edit)).then_some(edit));
        }
        children
    }

    /// Hill climbing: each step adds one edit to the best patch so far, or removes one.
    fn local_search(&mut self, steps: usize, evaluate: Evaluate<'_>) -> Option<()> {
        let mut best = (1.0, Patch::new());
        for _ in 0..steps {
            let mut patch = best.1.clone();
            if patch.len() > 1 && self.random.random_bool(MUTATION_RATE) {
                patch.remove(self.random.random_range(0..patch.len()));
            } else {
                patch.extend(self.edit_pool.draw(&mut self.random));
            }
            let cost = evaluate(&patch)?;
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
    use crate::improve::{Fitness, Goal, TestSelection};

    /// Deleting 3 and deleting 7 each save 30%; any other edit fails.
    fn tried(search: Search, seed: u64) -> Vec<(f64, Patch)> {
        let edits = (0..12).flat_map(|at| [Edit::Delete(at), Edit::Swap(at, 12)]);
        let mut searcher =
            Searcher { edit_pool: EditPool::new(edits, Vec::new()), random: ChaCha8Rng::seed_from_u64(seed) };
        let (select, fitness, goal) = (TestSelection::All, Fitness::Energy, Goal::Best);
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
