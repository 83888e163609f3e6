//! What was known about the units before they ran. A run updates the history as it goes, so the earlier values
//! that the run's explanations and warnings need are kept here.

use std::collections::HashSet;

use crate::adapters::Module;
use crate::domain::unit::UnitId;
use crate::plan::predict::Forecast;

pub struct InitialState {
    had_profiles: bool,
    deferred: HashSet<UnitId>,
    without_profile: HashSet<UnitId>,
}

impl InitialState {
    pub fn new(forecast: &Forecast) -> Self {
        let had_profiles = forecast.average_unit_cost().is_some();
        Self { had_profiles, deferred: HashSet::new(), without_profile: HashSet::new() }
    }

    /// Notes the state of the units of a module that has just become ready.
    pub fn add_module(&mut self, module: &Module, forecast: &Forecast) {
        let units = || module.units.iter().map(|unit| unit.id.clone());
        self.deferred.extend(units().filter(|unit| forecast.history.units[unit].deferred_since.is_some()));
        self.without_profile.extend(units().filter(|unit| forecast.profile(unit).is_none()));
    }

    /// Whether any unit had a profile when the run began.
    pub fn had_profiles(&self) -> bool {
        self.had_profiles
    }

    /// Whether an earlier run's budget had deferred the unit.
    pub fn was_deferred(&self, unit: &UnitId) -> bool {
        self.deferred.contains(unit)
    }

    pub fn had_no_profile(&self, unit: &UnitId) -> bool {
        self.without_profile.contains(unit)
    }
}
