//! Predicts the cost of a sequence of units. What the units share (the test process, its warm-up, a fixture)
//! is charged once, to the first unit that needs it.

use std::collections::HashSet;
use std::ops::AddAssign;

use super::Forecast;
use crate::domain::cost::Cost;
use crate::domain::unit::{FixtureId, ModuleId, UnitId};

/// A predicted cost, split into the tests themselves and the overhead around them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Price {
    pub tests: Cost,
    pub overhead: Cost,
}

impl Price {
    pub fn overhead(overhead: Cost) -> Self {
        Self { overhead, ..Self::default() }
    }

    pub fn total(self) -> Cost {
        self.tests + self.overhead
    }
}

impl AddAssign for Price {
    fn add_assign(&mut self, other: Self) {
        self.tests += other.tests;
        self.overhead += other.overhead;
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum SharedCost {
    Process,
    WarmUp,
    Framework,
    Fixture(FixtureId),
}

/// What has been paid for so far, in each module's test process.
#[derive(Clone, Debug, Default)]
pub struct CostEstimator(HashSet<(ModuleId, SharedCost)>);

impl CostEstimator {
    /// Notes that a module's test process has been started.
    pub fn process_starts(&mut self, module: &ModuleId) {
        self.0.insert((module.clone(), SharedCost::Process));
    }

    /// Notes that a module's test process has exited, so that the module's shared costs have to be paid again.
    pub fn process_ends(&mut self, module: &ModuleId) {
        self.0.retain(|(owner, _)| owner != module);
    }

    /// Returns the extra cost of running these units, and marks their shared costs as paid. A unit with no profile
    /// or estimate is priced as the average unit.
    pub fn charge<'a>(&mut self, forecast: &Forecast, units: impl IntoIterator<Item = &'a UnitId>) -> Price {
        let mut price = Price::default();
        for unit in units {
            let record = &forecast.history.units[unit];
            let costs = forecast.module(&record.module);
            let shares_nothing = forecast.history.modules[&record.module].process_per_unit;
            let mut must_pay = |shared| shares_nothing || self.0.insert((record.module.clone(), shared));

            price.tests += forecast.cost(unit).or(forecast.average_unit_cost()).unwrap_or_default();
            if must_pay(SharedCost::Process) {
                price.overhead += costs.launch + costs.close;
            }
            if must_pay(SharedCost::WarmUp) {
                price.tests += costs.warm_up;
            }
            for fixture in &record.fixtures {
                if must_pay(SharedCost::Framework) {
                    price.tests += costs.framework;
                }
                if must_pay(SharedCost::Fixture(fixture.clone())) {
                    price.tests += forecast.fixtures.get(fixture).copied().unwrap_or_default();
                }
            }
        }
        price
    }
}
