//! Loads a project's stored profiles, for the commands that only read them.

use anyhow::Result;
use meters::Kind;

use super::meter;
use crate::adapters::Request;
use crate::cli::settings::Settings;
use crate::plan::predict::Forecast;
use crate::platform::project::Project;
use crate::report::overview::MachineProfiles;
use crate::store::machine::LocalMachine;
use crate::store::{ProfileConditions, Store};

/// The store, and the cost forecast from this machine's profiles. `None` if the project has never run.
pub fn on_this_machine(
    settings: &Settings,
    project: &Project,
    request: &Request,
    kind: Kind,
) -> Result<Option<(Store, Forecast)>> {
    if !project.store.exists() {
        return Ok(None);
    }
    let machine = LocalMachine::new(&project.home);
    let model = meter::options(&settings.general, &machine).model;
    let scope = ProfileConditions {
        machine: machine.name,
        meter: kind,
        mode: request.mode.clone(),
        isolated: request.isolated,
    };
    let store = Store::open(&project.store, scope)?;
    let forecast = Forecast::new(store.history(Some(model))?, false);
    Ok(Some((store, forecast)))
}

/// The store, and every machine's profiles for one meter: the meter that the settings ask for, or else the meter
/// that was used last.
pub fn on_any_machine(
    settings: &Settings,
    project: &Project,
    request: &Request,
) -> Result<Option<(Store, MachineProfiles)>> {
    if !project.store.exists() {
        return Ok(None);
    }
    let mut store = Store::open(&project.store, ProfileConditions::default())?;
    let machines = machines(&mut store, request, meter::wanted(settings.general.meter))?;
    Ok(machines.map(|machines| (store, machines)))
}

/// Loads every machine's profiles for one meter, by default the last one used. Leaves `store.scope` set to that
/// meter and the request's mode, for later queries.
pub fn machines(
    store: &mut Store,
    request: &Request,
    meter: Option<Kind>,
) -> Result<Option<MachineProfiles>> {
    let mut scopes = store.scopes()?;
    scopes.retain(|scope| scope.mode == request.mode && scope.isolated == request.isolated);
    let Some(meter) = meter.or(scopes.first().map(|scope| scope.meter)) else { return Ok(None) };
    let mut forecasts = Vec::new();
    for scope in scopes.into_iter().filter(|scope| scope.meter == meter) {
        store.scope = scope;
        forecasts.push((store.scope.machine.clone(), Forecast::new(store.history(None)?, false)));
    }
    Ok(MachineProfiles::new(meter, forecasts))
}
