//! Predicts the cost of units, fixtures and build overhead from the samples of earlier runs.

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

/// Overhead changes with the state of the build, so it is predicted from only this many of the latest
/// samples.
const RECENT_SAMPLES: usize = 3;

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

/// A project's history, and the predictions that are derived from it.
pub struct Forecast {
    pub history: History,
    /// Whether the build starts with `clean`.
    cold_build: bool,
    /// The kind of this run's build. Until that is known, this field holds the kind of the last run's build.
    build: BuildKind,
    profiles: HashMap<UnitId, Profile>,
    estimates: HashMap<UnitId, Estimate>,
    fixtures: HashMap<FixtureId, Cost>,
    modules: HashMap<ModuleId, ModuleCosts>,
    /// The mean costs of the known modules. They are used for a module that has no samples.
    average_module: ModuleCosts,
    /// The energy and time of all profiles together.
    profiles_total: Cost,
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
            average_module: ModuleCosts::default(),
            profiles_total: Cost::default(),
        };
        forecast.set_build_kind(build);
        forecast
    }

    /// Predicts the overhead from builds of this kind.
    pub fn set_build_kind(&mut self, build: BuildKind) {
        self.build = build;
        self.refresh(&self.history.modules.keys().cloned().collect::<Vec<_>>());
    }

    /// Recomputes the predictions for these modules from the history.
    pub fn refresh(&mut self, modules: &[ModuleId]) {
        let average = |phase: fn(ModuleId) -> Subject| {
            Cost::mean(self.history.modules.keys().filter_map(|module| self.overhead(&phase(module.clone()))))
                .unwrap_or_default()
        };
        let (build, launch, close) =
            (average(Subject::Build), average(Subject::Launch), average(Subject::Close));
        self.average_module = ModuleCosts { build, launch, close, ..ModuleCosts::default() };

        for module in modules {
            let units: Vec<UnitId> = self.history.tests_of(module).cloned().collect();
            for unit in &units {
                self.refresh_unit(unit);
            }
            let average = if units.is_empty() { ModuleCosts::default() } else { self.average_module };
            let costs = ModuleCosts {
                build: self.overhead(&Subject::Build(module.clone())).unwrap_or(average.build),
                launch: self.overhead(&Subject::Launch(module.clone())).unwrap_or(average.launch),
                close: self.overhead(&Subject::Close(module.clone())).unwrap_or(average.close),
                warm_up: Cost::mean(units.iter().filter_map(|unit| self.profile(unit)?.warm_up))
                    .unwrap_or_default(),
                framework: self.refresh_fixtures(module, &units),
            };
            self.modules.insert(module.clone(), costs);
        }
    }

    /// Adds a sample to the history. A unit's first sample gives it a profile at once, since
    /// [`Self::average_unit_cost`] is computed from the profiles. Later samples take effect at the next refresh.
    pub fn add_sample(&mut self, subject: Subject, sample: Sample) {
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
            self.profiles_total += profile.mean;
            if let Some(old) = self.profiles.insert(unit.clone(), profile) {
                self.profiles_total = self.profiles_total.saturating_sub(old.mean);
            }
        }
    }

    /// Prices each of the units' fixtures as if another fixture had been loaded before it. Returns the extra cost
    /// that the first fixture in a process pays to start the framework.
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
        // Take the framework's cost from the fixtures that have been loaded both first in a process and later in
        // one. If there are none, subtract the mean cost of the fixtures that were loaded later from the mean cost
        // of those that were always loaded first.
        let framework = Cost::mean(loads.iter().filter_map(|(_, profile, _)| profile.warm_up))
            .or_else(|| Some(mean_of(true)?.saturating_sub(mean_of(false)?)))
            .unwrap_or_default();
        for (fixture, profile, only_cold) in loads {
            self.fixtures.insert(
                fixture.clone(),
                if only_cold { profile.mean.saturating_sub(framework) } else { profile.mean },
            );
        }
        framework
    }

    /// What a fixture costs if another has been loaded before it.
    pub fn fixture(&self, fixture: &FixtureId) -> Option<Cost> {
        self.fixtures.get(fixture).copied()
    }

    pub fn profile(&self, unit: &UnitId) -> Option<&Profile> {
        self.profiles.get(unit)
    }

    /// The mean cost of the units that have a profile. When a budget is shared out, a unit with no profile or
    /// estimate is assumed to cost this much. The figure is never reported as that unit's energy.
    pub fn average_unit_cost(&self) -> Option<Cost> {
        (!self.profiles.is_empty()).then(|| self.profiles_total * (self.profiles.len() as f64).recip())
    }

    pub fn module(&self, module: &ModuleId) -> ModuleCosts {
        self.modules.get(module).copied().unwrap_or(self.average_module)
    }

    /// Predicts a phase of the overhead: the median of the latest samples from the builds most like this run's
    /// build. If there are just two samples, takes the lower: the higher probably comes from a build that had to
    /// compile, which is unusual.
    pub fn overhead(&self, subject: &Subject) -> Option<Cost> {
        let samples = match subject {
            Subject::Launch(module) | Subject::Close(module) => self.history.samples_in(module, subject),
            _ => self.history.samples_of(subject).iter().collect(),
        };
        let similarity = |sample: &Sample| (sample.cold == self.cold_build, sample.build == self.build);
        let best_similarity = samples.iter().map(|sample| similarity(sample)).max();
        let most_similar = samples.iter().rev().filter(|sample| Some(similarity(sample)) == best_similarity);
        let mut recent: Vec<Cost> = most_similar.take(RECENT_SAMPLES).map(|sample| sample.cost).collect();
        recent.sort_by(|a, b| a.joules.0.total_cmp(&b.joules.0));
        recent.get(recent.len().checked_sub(1)? / 2).copied()
    }

    /// What a run of these modules costs even if it starts no test. Unknown before the first run.
    pub fn fixed_cost<'a>(&self, modules: impl IntoIterator<Item = &'a ModuleId>) -> Option<Cost> {
        let builds: Cost = modules.into_iter().map(|module| self.module(module).build).sum();
        Some(self.overhead(&Subject::Startup)? + builds + self.overhead(&Subject::Tail).unwrap_or_default())
    }
}
