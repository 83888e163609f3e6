//! Puts units in order. Pure: the same units and seed give the same order on every machine.

mod chance;
mod greedy;

use std::fmt;

use clap::ValueEnum;
use meters::Joules;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

pub use chance::chance;

use crate::domain::unit::UnitId;
use crate::flaky::model::terms::{self, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Strategy {
    /// Units that a budget deferred, then the likeliest to fail per joule; ties are in greedy-e order
    Auto,
    /// Of the units least like those already chosen, the cheapest
    GreedyE,
    /// Of the units least like those already chosen, one at random
    GreedyR,
    /// Lowest energy first
    Cheapest,
    /// Shuffled by --seed
    Random,
    /// The build tool's own order
    Original,
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_possible_value().map_or(Ok(()), |value| f.pad(value.get_name()))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Order {
    pub strategy: Strategy,
    pub seed: u64,
    /// Each greedy step considers this many units: those least like the ones already chosen.
    pub kappa: usize,
    /// How many of those `kappa` units the step chooses.
    pub rho: usize,
}

/// What ordering needs to know of a unit.
pub struct Item<'a> {
    pub id: &'a UnitId,
    pub terms: &'a Terms,
    pub joules: Option<Joules>,
}

impl Item<'_> {
    /// A unit with no profile is new or has never run, so it counts as free and goes early.
    fn energy(&self) -> f64 {
        self.joules.map_or(0.0, |joules| joules.0)
    }
}

impl Order {
    /// Orders `items`, which come in the tool's own order.
    pub fn arrange(self, mut items: Vec<Item<'_>>) -> Vec<&UnitId> {
        let strategy = match self.strategy {
            Strategy::Auto if items.iter().all(|item| item.joules.is_none()) => Strategy::Original,
            strategy => strategy,
        };
        // Sort by id first. The build tool's order is often the order in which the file system lists the files,
        // and a seeded order must not depend on the file system.
        if strategy != Strategy::Original {
            items.sort_by_key(|item| item.id);
        }
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        match strategy {
            Strategy::Original => {}
            Strategy::Cheapest => items.sort_by(|a, b| a.energy().total_cmp(&b.energy())),
            Strategy::Random => items.shuffle(&mut random),
            Strategy::Auto | Strategy::GreedyE | Strategy::GreedyR => {
                let vectors = terms::tf_idf(&items.iter().map(|item| item.terms).collect::<Vec<_>>());
                let energies: Vec<f64> = items.iter().map(Item::energy).collect();
                let energies = (strategy != Strategy::GreedyR).then_some(energies.as_slice());
                let order = greedy::order(&vectors, energies, self.kappa, self.rho, &mut random);
                return order.into_iter().map(|index| items[index].id).collect();
            }
        }
        items.into_iter().map(|item| item.id).collect()
    }
}

/// The second step of `auto`, after [`Order::arrange`]. The units that may fail go first, by their chance of
/// failure per joule. Then come those whose chance is unknown, and last those whose chance is 0. Ties keep
/// their order.
pub fn sort_by_failure_chance<T>(
    units: &mut [T],
    chance_and_joules: impl Fn(&T) -> (Option<f64>, Option<Joules>),
) {
    // Use the bits of joules / chance as the sort key: the bits of a float that is not negative sort as the float
    // does.
    units.sort_by_cached_key(|unit| match chance_and_joules(unit) {
        (Some(chance), joules) if chance > 0.0 => {
            (0, (joules.map_or(0.0, |joules| joules.0).max(f64::MIN_POSITIVE) / chance).to_bits())
        }
        (None, _) => (1, 0),
        (Some(_), _) => (2, 0),
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flaky::model::terms::Vocabulary;

    fn arrange(strategy: Strategy, seed: u64, units: &[(&str, Option<f64>)]) -> Vec<String> {
        let mut vocabulary = Vocabulary::default();
        let owned: Vec<_> =
            units.iter().map(|(name, _)| (UnitId::new(name), vocabulary.count(name))).collect();
        let items =
            owned.iter().zip(units).map(|((id, terms), unit)| Item { id, terms, joules: unit.1.map(Joules) });
        let order = Order { strategy, seed, kappa: 30, rho: 1 };
        order.arrange(items.collect()).iter().map(ToString::to_string).collect()
    }

    const UNITS: [(&str, Option<f64>); 4] =
        [("dd", Some(2.0)), ("bb", Some(3.0)), ("cc", None), ("aa", Some(1.0))];

    #[test]
    fn cheapest_starts_with_the_units_that_have_no_profile() {
        assert_eq!(arrange(Strategy::Cheapest, 0, &UNITS), ["cc", "aa", "dd", "bb"]);
    }

    #[test]
    fn auto_keeps_the_tools_order_until_there_is_a_profile() {
        assert_eq!(
            arrange(Strategy::Auto, 0, &[("bb", None), ("cc", None), ("aa", None)]),
            ["bb", "cc", "aa"]
        );
        assert_eq!(arrange(Strategy::Auto, 3, &UNITS), arrange(Strategy::GreedyE, 3, &UNITS));
    }

    #[test]
    fn a_likely_failure_is_worth_more_joules() {
        let mut units = [(Some(0.0), 0.1), (None, 0.2), (Some(0.1), 2.0), (Some(0.6), 6.0), (Some(0.1), 0.5)];
        sort_by_failure_chance(&mut units, |&(chance, joules)| (chance, Some(Joules(joules))));
        assert_eq!(units.map(|unit| unit.1.to_string()), ["0.5", "6", "2", "0.2", "0.1"]);
    }

    #[test]
    fn a_seeded_order_depends_on_the_seed_and_not_on_the_file_system() {
        let mut reversed = UNITS;
        reversed.reverse();
        for strategy in [Strategy::Random, Strategy::GreedyR, Strategy::GreedyE] {
            assert_eq!(arrange(strategy, 7, &UNITS), arrange(strategy, 7, &reversed));
            assert!((0..20).any(|seed| arrange(strategy, seed, &UNITS) != arrange(strategy, 7, &UNITS)));
        }
    }
}
