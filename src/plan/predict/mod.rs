//! Turns samples into what things will cost next time. Pure.

mod cost_estimator;
mod estimate;
mod profile;

use std::collections::HashMap;

pub use cost_estimator::{CostEstimator, Price};
pub use estimate::Estimate;
pub use profile::Profile;

use crate::domain::build_kind::BuildKind;
use crate::domain::cost::Cost;
use crate::domain::history::{History, Sample, Subject};
use crate::domain::unit::{Fingerprint, FixtureId, ModuleId, UnitId};

/// Overhead follows the state of the build, so only its latest samples say much.
const RECENT: usize = 3;

/// What a module costs besides its units.
#[derive(Clone, Copy, Debug, Default)]
pub struct ModuleCosts {
    pub build: Cost,
    pub launch: Cost,
    pub close: Cost,
    /// What the first unit in a process pays on top of its own cost.
    pub warm_up: Cost,
    /// What the first fixture in a process pays on top of its own cost: loading Spring itself.
    pub framework: Cost,
}

/// The past, and what follows from it.
pub struct Forecast {
    pub history: History,
    /// Whether the build starts with `clean`.
    cold_build: bool,
    /// The kind of this run's build; until that is known, of the last run's.
    build: BuildKind,
    profiles: HashMap<UnitId, Profile>,
    estimates: HashMap<UnitId, Estimate>,
    fixtures: HashMap<FixtureId, Cost>,
    modules: HashMap<ModuleId, ModuleCosts>,
    /// The average module, which stands in for one that has not been seen.
    usual_module: ModuleCosts,
    /// The energy and time of all profiles together.
    profiled: Cost,
}

impl Forecast {
    /// How long a unit takes on average, if it has a profile.
    pub fn seconds(&self, unit: &UnitId) -> Option<f64> {
        self.profile(unit).map(|profile| profile.mean.time.as_secs_f64())
    }

    pub fn new(history: History, cold_build: bool) -> Self {
        let build = history.samples_of(&Subject::Startup).last().map(|last| last.build).unwrap_or_default();
        let mut forecast = Self {
            build,
            history,
            cold_build,
            profiles: HashMap::new(),
            estimates: HashMap::new(),
            fixtures: HashMap::new(),
            modules: HashMap::new(),
            usual_module: ModuleCosts::default(),
            profiled: Cost::default(),
        };
        forecast.expect(build);
        forecast
    }

    /// Predicts the overhead from builds of this kind.
    pub fn expect(&mut self, build: BuildKind) {
        self.build = build;
        self.refresh(&self.history.modules.keys().cloned().collect::<Vec<_>>());
    }

    /// Takes in what has changed in these modules' history.
    pub fn refresh(&mut self, modules: &[ModuleId]) {
        let usual = |phase: fn(ModuleId) -> Subject| {
            Cost::mean(self.history.modules.keys().filter_map(|module| self.overhead(&phase(module.clone()))))
                .unwrap_or_default()
        };
        let (build, launch, close) = (usual(Subject::Build), usual(Subject::Launch), usual(Subject::Close));
        self.usual_module = ModuleCosts { build, launch, close, ..ModuleCosts::default() };

        for module in modules {
            let units: Vec<UnitId> = self.history.tests_of(module).cloned().collect();
            for unit in &units {
                self.refresh_unit(unit);
            }
            let usual = if units.is_empty() { ModuleCosts::default() } else { self.usual_module };
            let costs = ModuleCosts {
                build: self.overhead(&Subject::Build(module.clone())).unwrap_or(usual.build),
                launch: self.overhead(&Subject::Launch(module.clone())).unwrap_or(usual.launch),
                close: self.overhead(&Subject::Close(module.clone())).unwrap_or(usual.close),
                warm_up: Cost::mean(units.iter().filter_map(|unit| self.profile(unit)?.warm_up))
                    .unwrap_or_default(),
                framework: self.refresh_fixtures(module, &units),
            };
            self.modules.insert(module.clone(), costs);
        }
    }

    /// Gives a unit its first profile as soon as it has a sample: the next guess depends on it.
    pub fn learn(&mut self, subject: Subject, sample: Sample) {
        self.history.add(subject.clone(), sample);
        if let Subject::Unit(unit) = subject
            && self.profile(&unit).is_none()
        {
            self.refresh_unit(&unit);
        }
    }

    fn refresh_unit(&mut self, unit: &UnitId) {
        let record = &self.history.units[unit];
        let samples = self.history.samples_in(&record.module, &Subject::Unit(unit.clone()));
        if let Some(profile) = Profile::of(samples, record.source) {
            self.profiled += profile.mean;
            if let Some(old) = self.profiles.insert(unit.clone(), profile) {
                self.profiled = self.profiled.beyond(old.mean);
            }
        }
    }

    /// Prices the units' fixtures as if each came second, and returns what coming first adds.
    fn refresh_fixtures(&mut self, module: &ModuleId, units: &[UnitId]) -> Cost {
        let mut fixtures: Vec<&FixtureId> =
            units.iter().flat_map(|unit| &self.history.units[unit].fixtures).collect();
        fixtures.sort();
        fixtures.dedup();
        let loads: Vec<(&FixtureId, Profile, bool)> = fixtures
            .into_iter()
            .filter_map(|fixture| {
                let samples = self.history.samples_in(module, &Subject::Fixture(fixture.clone()));
                Some((
                    fixture,
                    Profile::of(samples.iter().copied(), Fingerprint::default())?,
                    samples.iter().all(|sample| sample.cold),
                ))
            })
            .collect();
        let mean_of =
            |cold: bool| Cost::mean(loads.iter().filter(|load| load.2 == cold).map(|load| load.1.mean));
        // Until one fixture has been seen both first and second, different ones have to be compared.
        let framework = Cost::mean(loads.iter().filter_map(|(_, profile, _)| profile.warm_up))
            .or_else(|| Some(mean_of(true)?.beyond(mean_of(false)?)))
            .unwrap_or_default();
        for (fixture, profile, only_cold) in loads {
            self.fixtures.insert(
                fixture.clone(),
                if only_cold { profile.mean.beyond(framework) } else { profile.mean },
            );
        }
        framework
    }

    pub fn profile(&self, unit: &UnitId) -> Option<&Profile> {
        self.profiles.get(unit)
    }

    /// The average unit, which stands in for one with no profile or estimate when a budget is shared out.
    /// It is never reported as that unit's energy.
    pub fn guess(&self) -> Option<Cost> {
        (!self.profiles.is_empty()).then(|| self.profiled * (self.profiles.len() as f64).recip())
    }

    pub fn module(&self, module: &ModuleId) -> ModuleCosts {
        self.modules.get(module).copied().unwrap_or(self.usual_module)
    }

    /// The median of the latest samples, and the lower of two: a build that had to compile is the exception.
    pub fn overhead(&self, subject: &Subject) -> Option<Cost> {
        let samples = match subject {
            Subject::Launch(module) | Subject::Close(module) => self.history.samples_in(module, subject),
            _ => self.history.samples_of(subject).iter().collect(),
        };
        let likeness = |sample: &Sample| (sample.cold == self.cold_build, sample.build == self.build);
        let likest = samples.iter().map(|sample| likeness(sample)).max();
        let alike = samples.iter().rev().filter(|sample| Some(likeness(sample)) == likest);
        let mut recent: Vec<Cost> = alike.take(RECENT).map(|sample| sample.cost).collect();
        recent.sort_by(|a, b| a.joules.0.total_cmp(&b.joules.0));
        recent.get(recent.len().checked_sub(1)? / 2).copied()
    }

    /// What a run of these modules costs even if it starts no test. Unknown before the first run.
    pub fn fixed_cost<'a>(&self, modules: impl IntoIterator<Item = &'a ModuleId>) -> Option<Cost> {
        let builds: Cost = modules.into_iter().map(|module| self.module(module).build).sum();
        Some(self.overhead(&Subject::Startup)? + builds + self.overhead(&Subject::Tail).unwrap_or_default())
    }
}
