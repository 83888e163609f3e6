//! What is stored of a project, for the commands that only read it.

use anyhow::Result;
use meters::Kind;

use super::meter;
use crate::adapters::Request;
use crate::cli::settings::Settings;
use crate::plan::predict::Forecast;
use crate::platform::project::Project;
use crate::report::overview::Machines;
use crate::store::machine::ThisMachine;
use crate::store::{Scope, Store};

/// `None` if the project has never run.
pub fn past(
    settings: &Settings,
    project: &Project,
    request: &Request,
    kind: Kind,
) -> Result<Option<(Store, Forecast)>> {
    if !project.store.exists() {
        return Ok(None);
    }
    let machine = ThisMachine::new(&project.home);
    let model = meter::options(&settings.general, &machine).model;
    let scope =
        Scope { machine: machine.name, meter: kind, mode: request.mode.clone(), isolated: request.isolated };
    let store = Store::open(&project.store, scope)?;
    let forecast = Forecast::new(store.history(Some(model))?, false);
    Ok(Some((store, forecast)))
}

/// The profiles of every machine, under the meter that is asked for or else the one that was used last.
pub fn anywhere(
    settings: &Settings,
    project: &Project,
    request: &Request,
) -> Result<Option<(Store, Machines)>> {
    if !project.store.exists() {
        return Ok(None);
    }
    let mut store = Store::open(&project.store, Scope::default())?;
    let machines = machines(&mut store, request, meter::wanted(settings.general.meter))?;
    Ok(machines.map(|machines| (store, machines)))
}

/// Leaves the store in their meter and mode.
pub fn machines(store: &mut Store, request: &Request, meter: Option<Kind>) -> Result<Option<Machines>> {
    let mut scopes = store.scopes()?;
    scopes.retain(|scope| scope.mode == request.mode && scope.isolated == request.isolated);
    let Some(meter) = meter.or(scopes.first().map(|scope| scope.meter)) else { return Ok(None) };
    let mut forecasts = Vec::new();
    for scope in scopes.into_iter().filter(|scope| scope.meter == meter) {
        store.scope = scope;
        forecasts.push((store.scope.machine.clone(), Forecast::new(store.history(None)?, false)));
    }
    Ok(Machines::new(meter, forecasts))
}
