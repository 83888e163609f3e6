//! Assigns a plan's units to shards so that the shards finish at about the same time. The result depends only
//! on the plan, so every machine computes the same assignment.

use std::collections::BTreeMap;

use crate::domain::document::DocumentUnit;
use crate::domain::unit::UnitId;

/// Gives each unit's shard number, counted from 1. It uses Graham's rule: take the longest unit first, and
/// give each to the shard with the least work so far.
pub fn assign(units: &[DocumentUnit], shards: u32) -> BTreeMap<UnitId, u32> {
    let has_times = units.iter().any(|unit| unit.seconds.is_some());
    let cost = |unit: &DocumentUnit| {
        let joules = unit.joules.or(unit.profile_joules).map(|joules| joules.0);
        if has_times { unit.seconds } else { joules }.map(|cost| cost.max(0.0))
    };
    let known_costs: Vec<f64> = units.iter().filter_map(cost).collect();
    let mean_cost =
        if known_costs.is_empty() { 1.0 } else { known_costs.iter().sum::<f64>() / known_costs.len() as f64 };

    let mut planned = BTreeMap::new();
    // Units that the plan leaves out get a shard too, since a job with a different store may still run them.
    // They are balanced as a separate group.
    for is_left_out in [false, true] {
        let group = units.iter().filter(|unit| unit.is_left_out() == is_left_out);
        let mut group: Vec<(f64, &UnitId)> =
            group.map(|unit| (cost(unit).unwrap_or(mean_cost), &unit.id)).collect();
        group.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        let mut loads: Vec<(f64, usize, u32)> = (1..=shards).map(|shard| (0.0, 0, shard)).collect();
        for (cost, unit) in group {
            if let Some(load) = loads.iter_mut().min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1))) {
                *load = (load.0 + cost, load.1 + 1, load.2);
                planned.insert(unit.clone(), load.2);
            }
        }
    }
    planned
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn listed(seconds: &[f64]) -> Vec<DocumentUnit> {
        let unit =
            |(index, seconds)| serde_json::from_value(json!({"id": format!("u{index}"), "seconds": seconds}));
        seconds.iter().enumerate().map(unit).collect::<Result<_, _>>().unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn shards_differ_by_one_unit_at_most_whatever_the_plans_order(
            seconds in prop::collection::vec(0.0..100.0_f64, 1..60),
            shards in 1..9_u32,
        ) {
            let mut units = listed(&seconds);
            let planned = assign(&units, shards);
            prop_assert_eq!(planned.len(), units.len());
            let load = |shard| units.iter().filter(|it| planned[&it.id] == shard).filter_map(|it| it.seconds).sum();
            let loads: Vec<f64> = (1..=shards).map(load).collect();
            let most = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
            prop_assert!(loads.iter().all(|load| most(&loads) - load <= most(&seconds) + 1e-9));
            units.reverse();
            prop_assert_eq!(assign(&units, shards), planned);
        }
    }

    #[test]
    fn units_that_cost_nothing_are_spread_too() {
        assert_eq!(assign(&listed(&[0.0; 4]), 2).into_values().collect::<Vec<_>>(), [1, 2, 1, 2]);
    }
}
