//! Compares the orders on a suite whose costs and faults are known. [`Comparison`] is the `--json` document.

mod file;
mod measures;

use std::collections::{BTreeMap, HashMap};

use clap::ValueEnum;
use meters::Joules;
use serde::Serialize;

pub use file::read;

use self::measures::{Spread, Sums};
use crate::domain::history::FailingRun;
use crate::domain::summary::{MeterUsed, SCHEMA};
use crate::domain::unit::UnitId;
use crate::flaky::model::terms::Terms;
use crate::plan::order::{self, Item, Order, Strategy};

pub struct Entry {
    pub id: UnitId,
    pub joules: Joules,
    pub terms: Terms,
}

pub struct Suite {
    /// In the tool's own order.
    pub units: Vec<Entry>,
    /// Each is one fault.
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
    /// For each percent of the units.
    pub saving: Vec<Saving>,
    /// For each percent of the energy.
    pub within_budget: Vec<WithinBudget>,
}

/// Both are `None` without faults.
#[derive(Serialize)]
pub struct Score {
    pub order: String,
    pub apfd: Option<Spread>,
    pub apfd_e: Option<Spread>,
}

#[derive(Serialize)]
pub struct Saving {
    pub share_of_tests: f64,
    pub greedy_e_joules: Joules,
    pub greedy_r_joules: Joules,
    /// The share of the second that the first saves.
    pub saved: Option<f64>,
}

#[derive(Serialize)]
pub struct WithinBudget {
    pub share_of_energy: f64,
    /// By order: the share of the units that have run when the next one would not fit.
    pub share_of_tests: BTreeMap<String, f64>,
}

impl Suite {
    /// Tries each order with `seeds` seeds, from that of `order` on.
    pub fn compare(self, order: Order, seeds: u32) -> Comparison {
        let places: HashMap<&UnitId, usize> = self.units.iter().map(|unit| &unit.id).zip(0..).collect();
        let joules: Vec<f64> = self.units.iter().map(|unit| unit.joules.0).collect();
        let revealing = |fault: &FailingRun| -> Vec<usize> {
            fault.failed.iter().filter_map(|unit| places.get(unit).copied()).collect()
        };
        let faults: Vec<_> =
            self.faults.iter().map(|fault| (fault, revealing(fault))).filter(|it| !it.1.is_empty()).collect();
        let (mut orders, mut sums) = (Vec::new(), BTreeMap::new());
        for &strategy in Strategy::value_variants() {
            let (mut apfd, mut apfd_e, mut sum) = (Vec::new(), Vec::new(), Sums::default());
            for seed in (0..seeds).map(|offset| order.seed.wrapping_add(offset.into())) {
                let items = self.units.iter().map(|it| Item {
                    id: &it.id,
                    terms: &it.terms,
                    joules: Some(it.joules),
                });
                let arranged = Order { strategy, seed, ..order }.arrange(items.collect());
                let arranged: Vec<usize> = arranged.into_iter().map(|unit| places[unit]).collect();
                let found = faults.iter().map(|(fault, revealing)| {
                    let mut arranged = arranged.clone();
                    if strategy == Strategy::Auto {
                        let prospect =
                            |unit: &Entry| (fault.chances.get(&unit.id).copied(), Some(unit.joules));
                        order::by_promise(&mut arranged, |&unit| prospect(&self.units[unit]));
                    }
                    let apfd = |cost: &dyn Fn(usize) -> f64| measures::apfd(&arranged, revealing, cost);
                    (apfd(&|_| 1.0), apfd(&|unit| joules[unit]))
                });
                let (by_count, by_energy): (Vec<f64>, Vec<f64>) = found.unzip();
                apfd.extend(measures::mean(&by_count));
                apfd_e.extend(measures::mean(&by_energy));
                sum.add(arranged.iter().map(|&unit| joules[unit]));
            }
            orders.push(Score {
                order: strategy.to_string(),
                apfd: Spread::of(&apfd),
                apfd_e: Spread::of(&apfd_e),
            });
            // With no change to go by, it is greedy-e.
            sums.extend((strategy != Strategy::Auto).then(|| (strategy.to_string(), sum)));
        }
        let saving = |percent: usize| {
            let [e, r] =
                [Strategy::GreedyE, Strategy::GreedyR].map(|it| sums[&it.to_string()].joules(percent));
            let saved = (r.0 > 0.0).then(|| 1.0 - e.0 / r.0);
            Saving { share_of_tests: percent as f64 / 100.0, greedy_e_joules: e, greedy_r_joules: r, saved }
        };
        let within_budget = |percent: usize| WithinBudget {
            share_of_energy: percent as f64 / 100.0,
            share_of_tests: sums.iter().map(|(order, sum)| (order.clone(), sum.fitting(percent))).collect(),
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
