//! The profiles of every machine that has run a project under one meter. Two machines' samples are never averaged.

use std::collections::BTreeSet;

use meters::Kind;

use crate::domain::cost::Cost;
use crate::domain::history::{History, RunId, Sample, Subject};
use crate::domain::unit::{Fingerprint, FixtureId, ModuleId, UnitId};
use crate::plan::predict::{Forecast, Profile};

pub struct MachineProfiles {
    pub meter: Kind,
    /// Each machine's name and forecast, the most recently used first. There is at least one, and all have the same
    /// units.
    forecasts: Vec<(String, Forecast)>,
}

impl MachineProfiles {
    pub fn new(meter: Kind, forecasts: Vec<(String, Forecast)>) -> Option<Self> {
        (!forecasts.is_empty()).then_some(Self { meter, forecasts })
    }

    pub fn count(&self) -> usize {
        self.forecasts.len()
    }

    pub fn history(&self) -> &History {
        &self.forecasts[0].1.history
    }

    pub fn modules(&self) -> impl Iterator<Item = &ModuleId> {
        self.history().modules.keys().collect::<BTreeSet<_>>().into_iter()
    }

    /// All units, module by module. Within a module they are in the build tool's own order.
    pub fn units(&self) -> impl Iterator<Item = &UnitId> {
        self.modules().flat_map(|module| self.history().tests_of(module))
    }

    /// The machine with the latest sample of `subject`.
    fn latest(&self, subject: &Subject) -> Option<&(String, Forecast)> {
        let last = |forecast: &Forecast| forecast.history.samples_of(subject).last().map(|sample| sample.id);
        self.forecasts.iter().filter(|it| last(&it.1).is_some()).max_by_key(|it| last(&it.1))
    }

    pub fn profile(&self, unit: &UnitId) -> Option<(&str, &Profile)> {
        let (machine, forecast) = self.latest(&Subject::Unit(unit.clone()))?;
        Some((machine, forecast.profile(unit)?))
    }

    /// A profile of only the samples from run `first` on, since earlier samples would dilute a change in cost. If
    /// there are no such samples, returns the profile of all samples.
    pub fn profile_since(&self, unit: &UnitId, first: RunId) -> Option<(&str, Profile)> {
        let subject = Subject::Unit(unit.clone());
        let (machine, forecast) = self.latest(&subject)?;
        let samples: Vec<&Sample> =
            forecast.history.samples_in(&forecast.history.units[unit].module, &subject);
        Some((machine, Profile::since(&samples, first).or_else(|| forecast.profile(unit).cloned())?))
    }

    /// The fixtures that a module's units share, each with its cost.
    pub fn fixtures(&self, module: &ModuleId) -> Vec<(&FixtureId, Cost)> {
        let history = self.history();
        let fixtures: BTreeSet<_> =
            history.tests_of(module).flat_map(|unit| &history.units[unit].fixtures).collect();
        let with_cost = |fixture| {
            let subject = Subject::Fixture(FixtureId::clone(fixture));
            let samples = self.latest(&subject)?.1.history.samples_in(module, &subject);
            Some((fixture, Profile::of(samples, Fingerprint::default())?.mean))
        };
        fixtures.into_iter().filter_map(with_cost).collect()
    }

    /// The cost of a module's units and their shared fixtures.
    pub fn tests(&self, module: &ModuleId) -> Cost {
        let units = self.history().tests_of(module).filter_map(|unit| Some(self.profile(unit)?.1.mean));
        units.chain(self.fixtures(module).into_iter().map(|(_, cost)| cost)).sum()
    }

    pub fn overhead(&self, module: &ModuleId) -> Cost {
        let costs =
            self.latest(&Subject::Launch(module.clone())).unwrap_or(&self.forecasts[0]).1.module(module);
        let units = self.history().tests_of(module).count();
        let processes = if self.history().modules[module].process_per_unit { units } else { units.min(1) };
        costs.build + (costs.launch + costs.close) * processes as f64 + costs.warm_up + costs.framework
    }

    /// The cost of running everything. Units with no profile are not counted.
    pub fn full_run(&self) -> Option<Cost> {
        let fixed = self.latest(&Subject::Startup)?.1.fixed_cost([])?;
        Some(fixed + self.modules().map(|module| self.tests(module) + self.overhead(module)).sum())
    }
}
