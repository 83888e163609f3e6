//! `greentest evaluate`: compares the test-ordering strategies on a suite whose costs and faults are known.
//! Serialised, [`Comparison`] is the `--json` document.

mod file;
mod metrics;

use std::collections::{BTreeMap, HashMap};

use clap::ValueEnum;
use meters::Joules;
use serde::Serialize;

pub use file::read;

use self::metrics::{EnergyCurves, MeanAndDeviation};
use crate::domain::history::FailingRun;
use crate::domain::summary::{MeterUsed, SCHEMA};
use crate::domain::unit::UnitId;
use crate::flaky::model::terms::Terms;
use crate::plan::order::{self, Item, Order, Strategy};

pub struct SuiteUnit {
    pub id: UnitId,
    pub joules: Joules,
    pub terms: Terms,
}

pub struct Suite {
    /// In the build tool's own order.
    pub units: Vec<SuiteUnit>,
    /// Each failing run counts as one fault.
    pub faults: Vec<FailingRun>,
    /// `None` if the joules came from a file.
    pub meter: Option<MeterUsed>,
    pub notices: Vec<String>,
}

#[derive(Serialize)]
pub struct Comparison {
    schema: u32,
    command: &'static str,
    pub meter: Option<MeterUsed>,
    pub units: usize,
    pub faults: usize,
    pub joules: Joules,
    pub seeds: u32,
    pub kappa: usize,
    pub rho: usize,
    pub notices: Vec<String>,
    pub orders: Vec<Score>,
    /// One entry for each percentage of the units, from 1 to 100.
    pub saving: Vec<Saving>,
    /// One entry for each percentage of the energy, from 1 to 100.
    pub within_budget: Vec<WithinBudget>,
}

/// How early an order finds faults: APFD (average percentage of faults detected), and `apfd_e`, which weights
/// units by their energy. Both are `None` if the suite has no faults.
#[derive(Serialize)]
pub struct Score {
    pub order: String,
    pub apfd: Option<MeanAndDeviation>,
    pub apfd_e: Option<MeanAndDeviation>,
}

#[derive(Serialize)]
pub struct Saving {
    pub share_of_tests: f64,
    pub greedy_e_joules: Joules,
    pub greedy_r_joules: Joules,
    /// The share of `greedy_r_joules` that greedy-e saves.
    pub saved: Option<f64>,
}

#[derive(Serialize)]
pub struct WithinBudget {
    pub share_of_energy: f64,
    /// For each order, the share of the units that run before the next one would exceed the budget.
    pub share_of_tests: BTreeMap<String, f64>,
}

impl Suite {
    /// Runs each strategy with `seeds` consecutive seeds, starting at `order.seed`.
    pub fn compare(self, order: Order, seeds: u32) -> Comparison {
        let indices: HashMap<&UnitId, usize> = self.units.iter().map(|unit| &unit.id).zip(0..).collect();
        let joules: Vec<f64> = self.units.iter().map(|unit| unit.joules.0).collect();
        let revealing = |fault: &FailingRun| -> Vec<usize> {
            fault.failed.iter().filter_map(|unit| indices.get(unit).copied()).collect()
        };
        let faults: Vec<_> =
            self.faults.iter().map(|fault| (fault, revealing(fault))).filter(|it| !it.1.is_empty()).collect();
        let (mut orders, mut curves) = (Vec::new(), BTreeMap::new());
        for &strategy in Strategy::value_variants() {
            let (mut apfd, mut apfd_e, mut curve) = (Vec::new(), Vec::new(), EnergyCurves::default());
            for seed in (0..seeds).map(|offset| order.seed.wrapping_add(offset.into())) {
                let items = self.units.iter().map(|it| Item {
                    id: &it.id,
                    terms: &it.terms,
                    joules: Some(it.joules),
                });
                let arranged = Order { strategy, seed, ..order }.arrange(items.collect());
                let arranged: Vec<usize> = arranged.into_iter().map(|unit| indices[unit]).collect();
                let scores_by_fault = faults.iter().map(|(fault, revealing)| {
                    let mut arranged = arranged.clone();
                    if strategy == Strategy::Auto {
                        let chance_and_cost =
                            |unit: &SuiteUnit| (fault.chances.get(&unit.id).copied(), Some(unit.joules));
                        order::sort_by_failure_chance(&mut arranged, |&unit| {
                            chance_and_cost(&self.units[unit])
                        });
                    }
                    let apfd = |cost: &dyn Fn(usize) -> f64| metrics::apfd(&arranged, revealing, cost);
                    (apfd(&|_| 1.0), apfd(&|unit| joules[unit]))
                });
                let (by_count, by_energy): (Vec<f64>, Vec<f64>) = scores_by_fault.unzip();
                apfd.extend(metrics::mean(&by_count));
                apfd_e.extend(metrics::mean(&by_energy));
                curve.add(arranged.iter().map(|&unit| joules[unit]));
            }
            orders.push(Score {
                order: strategy.to_string(),
                apfd: MeanAndDeviation::of(&apfd),
                apfd_e: MeanAndDeviation::of(&apfd_e),
            });
            // `auto` gets no curves: with no change to rank the units by, it is the same as greedy-e.
            curves.extend((strategy != Strategy::Auto).then(|| (strategy.to_string(), curve)));
        }
        let saving = |percent: usize| {
            let [e, r] =
                [Strategy::GreedyE, Strategy::GreedyR].map(|it| curves[&it.to_string()].joules(percent));
            let saved = (r.0 > 0.0).then(|| 1.0 - e.0 / r.0);
            Saving { share_of_tests: percent as f64 / 100.0, greedy_e_joules: e, greedy_r_joules: r, saved }
        };
        let within_budget = |percent: usize| WithinBudget {
            share_of_energy: percent as f64 / 100.0,
            share_of_tests: curves
                .iter()
                .map(|(order, curve)| (order.clone(), curve.fitting(percent)))
                .collect(),
        };
        Comparison {
            schema: SCHEMA,
            command: "evaluate",
            meter: self.meter,
            units: joules.len(),
            faults: faults.len(),
            joules: Joules(joules.iter().sum()),
            seeds,
            kappa: order.kappa,
            rho: order.rho,
            orders,
            saving: (1..=100).map(saving).collect(),
            within_budget: (1..=100).map(within_budget).collect(),
            notices: self.notices,
        }
    }
}
