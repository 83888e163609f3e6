//! How a budget decides which units run and which are deferred.
//!
//! It decides twice. Before a round, [`BudgetTracker::allocate`] reserves the budget for the pending units
//! in order of rank, by their predicted cost. Then [`BudgetTracker::admit`] decides again as each unit is
//! about to start, when the real spending so far is known. A unit that does not fit is deferred.
//!
//! Amounts of type `f64` are in the budget's own measure: seconds for a time budget, and otherwise joules.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use meters::Joules;

use super::context::Context;
use super::module_run::ModuleRun;
use super::round_run::RoundRun;
use crate::domain::budget::Budget;
use crate::domain::cost::Cost;
use crate::domain::history::Subject;
use crate::domain::unit::{ModuleId, UnitId};
use crate::plan::predict::{CostEstimator, Estimate, Forecast, Price};

/// Why a unit was deferred: what it was predicted to take, and how much of the budget was left for it.
#[derive(Clone, Copy, Debug)]
pub struct Shortfall {
    pub price: f64,
    pub left: f64,
}

pub struct BudgetTracker {
    limit: Budget,
    /// Knows which shared costs, such as a process or a fixture, have been paid already.
    estimator: CostEstimator,
    /// The units that the budget is reserved for, highest rank first.
    reserved: Vec<UnitId>,
    /// The admitted units whose real cost is not known yet, each with its price and its time of admission.
    running: HashMap<UnitId, (Price, Duration)>,
    deferred: HashMap<UnitId, Shortfall>,
}

impl BudgetTracker {
    pub fn new(limit: Budget) -> Self {
        Self {
            limit,
            estimator: CostEstimator::default(),
            reserved: Vec::new(),
            running: HashMap::new(),
            deferred: HashMap::new(),
        }
    }

    pub fn limit(&self) -> Budget {
        self.limit
    }

    pub fn reserved(&self) -> &[UnitId] {
        &self.reserved
    }

    pub fn deferred_units(&self) -> impl Iterator<Item = &UnitId> {
        self.deferred.keys()
    }

    /// `Some` if the unit is deferred.
    pub fn shortfall(&self, unit: &UnitId) -> Option<Shortfall> {
        self.deferred.get(unit).copied()
    }

    /// How much of the budget a price takes. A percentage budget counts only the tests' energy, not overhead.
    fn amount(&self, price: Price) -> f64 {
        match self.limit {
            Budget::Energy(_) => price.total().joules.0,
            Budget::Time(_) => price.total().time.as_secs_f64(),
            Budget::Share(_) => price.tests.joules.0,
        }
    }

    /// How much is left for the units that have not started.
    fn available(&self, context: Context<'_>) -> f64 {
        let spent = context.spent;
        let committed = self.amount(Price::overhead(spent.total + unavoidable_overhead(context)));
        let still_to_spend = |&(price, admitted_at): &(Price, Duration)| {
            let progress = spent.total.time.saturating_sub(admitted_at).div_duration_f64(price.total().time);
            self.amount(price) * (1.0 - progress).max(0.0)
        };
        match self.limit {
            Budget::Energy(limit) => {
                limit.0 - committed - self.running.values().map(still_to_spend).sum::<f64>()
            }
            // A running unit takes no time away from one that starts beside it.
            Budget::Time(limit) => limit.as_secs_f64() - committed,
            Budget::Share(share) => {
                let running: f64 = self.running.values().map(|&(price, _)| self.amount(price)).sum();
                suite_energy(context).map_or(f64::INFINITY, |suite| share * suite.0) - spent.tests.0 - running
            }
        }
    }

    /// Whether a unit with this price fits in what is `left`.
    ///
    /// A unit with an estimate but no profile must fit at the estimate's upper bound. If an earlier run
    /// deferred it, the median is enough. A unit with neither profile nor estimate fits if anything is left
    /// after the known costs that come with it, such as starting a process.
    fn fits(&self, forecast: &Forecast, unit: &UnitId, price: f64, left: f64) -> bool {
        let amount = |tests: Cost| self.amount(Price { tests, ..Price::default() });
        match forecast.estimate(unit) {
            Some(Estimate { median, spread }) if forecast.history.units[unit].deferred_since.is_none() => {
                price + amount(median) * (spread - 1.0) <= left
            }
            _ if forecast.cost(unit).is_some() => price <= left,
            _ => price - amount(forecast.average_unit_cost().unwrap_or_default()) < left,
        }
    }

    /// Reserves the budget for `candidates` in their order, replacing earlier reservations. A unit that does
    /// not fit is deferred, and cheaper ones after it may still fit. An order-dependent unit is priced and
    /// reserved together with the units before it.
    pub fn allocate(&mut self, context: Context<'_>, candidates: &[&UnitId]) {
        let forecast = context.forecast;
        let mut left = self.available(context);
        let mut estimator = self.estimator.clone();
        let mut chosen: HashSet<&UnitId> = HashSet::new();
        self.reserved.clear();
        for &unit in candidates {
            let mut group = forecast.history.with_prerequisites(unit);
            group.retain(|member| !chosen.contains(member));
            let mut with_group = estimator.clone();
            let price = self.amount(with_group.charge(forecast, group.iter().copied()));
            if group.is_empty() || self.fits(forecast, unit, price, left) {
                (estimator, left) = (with_group, left - price);
                self.reserved.extend(group.iter().copied().cloned());
                chosen.extend(group);
            } else {
                self.deferred.insert(unit.clone(), Shortfall { price, left });
            }
        }
        self.deferred.retain(|unit, _| !chosen.contains(unit));
    }

    /// The deferred `candidates` to list after the reserved units, in case those turn out cheaper than
    /// predicted. The cheapest are taken first, while their total fits in the available budget, ignoring
    /// reservations. The list is limited because the test framework loads and inspects every listed unit, which
    /// is not free.
    pub fn spares(&self, context: Context<'_>, candidates: &[&UnitId]) -> HashSet<UnitId> {
        let own_price = |unit: &UnitId| {
            let tests = context.forecast.cost(unit).unwrap_or_default();
            self.amount(Price { tests, ..Price::default() })
        };
        let mut spares = candidates.to_vec();
        spares.retain(|&unit| self.deferred.contains_key(unit));
        spares.sort_by(|a, b| own_price(a).total_cmp(&own_price(b)));
        let mut left = self.available(context);
        let affordable = spares.into_iter().take_while(|unit| {
            left -= own_price(unit);
            left >= 0.0
        });
        affordable.cloned().collect()
    }

    /// The gate: admits a unit of `round` if it fits beside what is reserved for higher-ranked units, and
    /// defers it if not. An order-dependent unit is also deferred if the gate has refused a unit that it needs.
    pub fn admit(&mut self, context: Context<'_>, round: &RoundRun, unit: &UnitId) -> bool {
        let forecast = context.forecast;
        let needs = forecast.history.with_prerequisites(unit);
        if needs.iter().any(|need| round.was_stopped(need)) {
            let price = self.amount(CostEstimator::default().charge(forecast, needs));
            self.defer(unit, Shortfall { price, left: 0.0 });
            return false;
        }
        let rank = self.reserved.iter().position(|reserved| reserved == unit);
        let mut estimator = self.estimator.clone();
        let price = estimator.charge(forecast, [unit]);
        let higher_ranked = estimator.charge(forecast, &self.reserved[..rank.unwrap_or(self.reserved.len())]);
        let left = self.available(context) - self.amount(higher_ranked);
        if !self.fits(forecast, unit, self.amount(price), left) {
            self.defer(unit, Shortfall { price: self.amount(price), left });
            return false;
        }
        self.release(unit);
        self.estimator.charge(forecast, [unit]);
        self.running.insert(unit.clone(), (price, context.spent.total.time));
        true
    }

    fn defer(&mut self, unit: &UnitId, shortfall: Shortfall) {
        self.reserved.retain(|reserved| reserved != unit);
        self.deferred.insert(unit.clone(), shortfall);
    }

    /// Drops a unit's reservation or deferral, because it has started or holds no test.
    pub fn release(&mut self, unit: &UnitId) {
        self.reserved.retain(|reserved| reserved != unit);
        self.deferred.remove(unit);
    }

    /// Whether the budget can pay for these units in a fresh process, ignoring all reservations.
    pub fn affords<'a>(&self, context: Context<'_>, units: impl IntoIterator<Item = &'a UnitId>) -> bool {
        self.amount(CostEstimator::default().charge(context.forecast, units)) <= self.available(context)
    }

    /// Notes that the unit's real cost is part of what has been spent.
    pub fn unit_billed(&mut self, unit: &UnitId) {
        self.running.remove(unit);
    }

    pub fn round_starts(&mut self, module: &ModuleId) {
        self.estimator.process_starts(module);
    }

    pub fn round_ends(&mut self, module: &ModuleId, units: &[UnitId]) {
        self.estimator.process_ends(module);
        for unit in units {
            self.unit_billed(unit);
        }
    }
}

/// The overhead that is still to come even if no further unit starts: closing the running test processes,
/// building the upcoming modules, and the end of the build.
fn unavoidable_overhead(context: Context<'_>) -> Cost {
    let Context { forecast, modules, .. } = context;
    let running = modules.reached().iter().filter(|run| run.current_round().is_some());
    let shared = running.map(ModuleRun::module).filter(|module| !module.control.process_per_unit);
    let closing: Cost = shared.map(|module| forecast.module(&module.id).close).sum();
    let building: Cost = modules.upcoming().iter().map(|next| forecast.module(&next.id).build).sum();
    closing + building + forecast.overhead(&Subject::Tail).unwrap_or_default()
}

/// What all the tests that this run is responsible for would cost. `None` until a unit has a profile.
fn suite_energy(context: Context<'_>) -> Option<Joules> {
    let (Context { forecast, modules, .. }, history) = (context, context.history());
    let reached = modules.reached().iter().flat_map(|run| run.tests(history));
    let units = reached.chain(modules.upcoming_tests(history));
    forecast.average_unit_cost().map(|_| CostEstimator::default().charge(forecast, units).tests.joules)
}
