//! Prices units one after another, so that what they share is paid once, by whichever is first.

use std::collections::HashSet;
use std::ops::AddAssign;

use super::Forecast;
use crate::domain::cost::Cost;
use crate::domain::unit::{FixtureId, ModuleId, UnitId};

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
enum Shared {
    Process,
    WarmUp,
    Framework,
    Fixture(FixtureId),
}

/// What has been paid for so far, in each module's test process.
#[derive(Clone, Debug, Default)]
pub struct CostEstimator(HashSet<(ModuleId, Shared)>);

impl CostEstimator {
    /// Notes that a module's test process has been started.
    pub fn open(&mut self, module: &ModuleId) {
        self.0.insert((module.clone(), Shared::Process));
    }

    /// Notes that a module's test process has gone, and with it all that was shared there.
    pub fn close(&mut self, module: &ModuleId) {
        self.0.retain(|(owner, _)| owner != module);
    }

    /// What running these units adds to the bill. One with no profile or estimate is priced at the guess.
    pub fn charge<'a>(&mut self, forecast: &Forecast, units: impl IntoIterator<Item = &'a UnitId>) -> Price {
        let mut price = Price::default();
        for unit in units {
            let record = &forecast.history.units[unit];
            let costs = forecast.module(&record.module);
            let shares_nothing = forecast.history.modules[&record.module].process_per_unit;
            let mut owes = |shared| shares_nothing || self.0.insert((record.module.clone(), shared));

            price.tests += forecast.cost(unit).or(forecast.guess()).unwrap_or_default();
            if owes(Shared::Process) {
                price.overhead += costs.launch + costs.close;
            }
            if owes(Shared::WarmUp) {
                price.tests += costs.warm_up;
            }
            for fixture in &record.fixtures {
                if owes(Shared::Framework) {
                    price.tests += costs.framework;
                }
                if owes(Shared::Fixture(fixture.clone())) {
                    price.tests += forecast.fixtures.get(fixture).copied().unwrap_or_default();
                }
            }
        }
        price
    }
}
