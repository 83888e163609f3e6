//! Shares out a budget: first across all that may still run, then again at each unit's gate, where
//! what has really been spent is known.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use meters::Joules;

use crate::domain::budget::Budget;
use crate::domain::cost::Cost;
use crate::domain::unit::{ModuleId, UnitId};
use crate::plan::predict::{CostEstimator, Estimate, Forecast, Price};

/// What the run has cost so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub total: Cost,
    /// The part of it that units which have ended were billed.
    pub tests: Joules,
}

/// Where the run stands.
pub struct Outlook<'a> {
    pub forecast: &'a Forecast,
    pub spent: Spent,
    /// Overhead that will come whatever we decide.
    pub owed: Cost,
    /// What all the tests together would cost, if the budget is a share of that.
    pub suite: Option<Joules>,
}

/// Why a unit was deferred, in the budget's own measure: joules, or seconds.
#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub price: f64,
    pub left: f64,
}

pub struct BudgetTracker {
    pub budget: Budget,
    tab: CostEstimator,
    /// The units that the budget is being kept for, most deserving first.
    promised: Vec<UnitId>,
    /// Units whose bill has not come in, with their price and when they were let in.
    running: HashMap<UnitId, (Price, Duration)>,
    pub refusals: HashMap<UnitId, Refusal>,
}

impl BudgetTracker {
    pub fn new(budget: Budget) -> Self {
        Self {
            budget,
            tab: CostEstimator::default(),
            promised: Vec::new(),
            running: HashMap::new(),
            refusals: HashMap::new(),
        }
    }

    /// How much of the budget a price takes.
    pub fn weigh(&self, price: Price) -> f64 {
        match self.budget {
            Budget::Energy(_) => price.total().joules.0,
            Budget::Time(_) => price.total().time.as_secs_f64(),
            Budget::Share(_) => price.tests.joules.0,
        }
    }

    /// What is left for units that have not started.
    fn room(&self, outlook: &Outlook<'_>) -> f64 {
        let used = self.weigh(Price::overhead(outlook.spent.total + outlook.owed));
        let to_come = |&(price, since): &(Price, Duration)| {
            let done = outlook.spent.total.time.saturating_sub(since).div_duration_f64(price.total().time);
            self.weigh(price) * (1.0 - done).max(0.0)
        };
        match self.budget {
            Budget::Energy(limit) => limit.0 - used - self.running.values().map(to_come).sum::<f64>(),
            // Units that overlap do not delay each other.
            Budget::Time(limit) => limit.as_secs_f64() - used,
            Budget::Share(share) => {
                let running: f64 = self.running.values().map(|&(price, _)| self.weigh(price)).sum();
                outlook.suite.map_or(f64::INFINITY, |suite| share * suite.0) - outlook.spent.tests.0 - running
            }
        }
    }

    /// The top of an estimate's interval has to fit, until the unit has waited once for that. A unit of which
    /// nothing is known starts while anything is left beyond what it is known to bring with it.
    fn fits(&self, forecast: &Forecast, unit: &UnitId, price: f64, left: f64) -> bool {
        let weigh = |tests: Cost| self.weigh(Price { tests, ..Price::default() });
        match forecast.estimate(unit) {
            Some(Estimate { median, spread }) if forecast.history.units[unit].deferred_since.is_none() => {
                price + weigh(median) * (spread - 1.0) <= left
            }
            _ if forecast.cost(unit).is_some() => price <= left,
            _ => price - weigh(forecast.guess().unwrap_or_default()) < left,
        }
    }

    /// Promises the budget to `candidates` in turn. One that does not fit is passed over, so that
    /// cheaper ones still get their turn.
    pub fn allot(&mut self, outlook: &Outlook<'_>, candidates: &[&UnitId]) {
        let forecast = outlook.forecast;
        let mut left = self.room(outlook);
        let mut tab = self.tab.clone();
        let mut chosen: HashSet<&UnitId> = HashSet::new();
        self.promised.clear();
        for &unit in candidates {
            let mut group = forecast.history.with_needs(unit);
            group.retain(|member| !chosen.contains(member));
            let mut trial = tab.clone();
            let price = self.weigh(trial.charge(forecast, group.iter().copied()));
            if group.is_empty() || self.fits(forecast, unit, price, left) {
                (tab, left) = (trial, left - price);
                self.promised.extend(group.iter().copied().cloned());
                chosen.extend(group);
            } else {
                self.refusals.insert(unit.clone(), Refusal { price, left });
            }
        }
        self.refusals.retain(|unit, _| !chosen.contains(unit));
    }

    pub fn promised(&self) -> &[UnitId] {
        &self.promised
    }

    /// Which of `candidates` to list beside the promised units, in case those turn out cheaper than
    /// predicted: the cheapest, up to as much as all that is left. Listing a unit is not free,
    /// since the framework loads and inspects it.
    pub fn spares(&self, outlook: &Outlook<'_>, candidates: &[&UnitId]) -> HashSet<UnitId> {
        let own_price = |unit: &UnitId| {
            let tests = outlook.forecast.cost(unit).unwrap_or_default();
            self.weigh(Price { tests, ..Price::default() })
        };
        let mut spares = candidates.to_vec();
        spares.retain(|&unit| self.refusals.contains_key(unit));
        spares.sort_by(|a, b| own_price(a).total_cmp(&own_price(b)));
        let mut left = self.room(outlook);
        let affordable = spares.into_iter().take_while(|unit| {
            left -= own_price(unit);
            left >= 0.0
        });
        affordable.cloned().collect()
    }

    /// The gate: whether a unit fits beside all that is promised to more deserving ones.
    pub fn admit(&mut self, outlook: &Outlook<'_>, unit: &UnitId) -> bool {
        let place = self.promised.iter().position(|promised| promised == unit);
        let mut tab = self.tab.clone();
        let price = tab.charge(outlook.forecast, [unit]);
        let kept = tab.charge(outlook.forecast, &self.promised[..place.unwrap_or(self.promised.len())]);
        let left = self.room(outlook) - self.weigh(kept);
        if !self.fits(outlook.forecast, unit, self.weigh(price), left) {
            self.refuse(unit, Refusal { price: self.weigh(price), left });
            return false;
        }
        self.release(unit);
        self.tab.charge(outlook.forecast, [unit]);
        self.running.insert(unit.clone(), (price, outlook.spent.total.time));
        true
    }

    pub fn refuse(&mut self, unit: &UnitId, refusal: Refusal) {
        self.promised.retain(|promised| promised != unit);
        self.refusals.insert(unit.clone(), refusal);
    }

    /// Keeps nothing more for a unit: it has started, or has nothing to run.
    pub fn release(&mut self, unit: &UnitId) {
        self.promised.retain(|promised| promised != unit);
        self.refusals.remove(unit);
    }

    /// Whether all of these units could run in a fresh process, if every promise were broken.
    pub fn affords<'a>(&self, outlook: &Outlook<'_>, units: impl IntoIterator<Item = &'a UnitId>) -> bool {
        self.weigh(CostEstimator::default().charge(outlook.forecast, units)) <= self.room(outlook)
    }

    pub fn billed(&mut self, unit: &UnitId) {
        self.running.remove(unit);
    }

    pub fn round_starts(&mut self, module: &ModuleId) {
        self.tab.open(module);
    }

    pub fn round_ends(&mut self, module: &ModuleId, units: &[UnitId]) {
        self.tab.close(module);
        for unit in units {
            self.billed(unit);
        }
    }
}
