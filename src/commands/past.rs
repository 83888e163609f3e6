//! What is stored of a project, for the commands that only read it.

use anyhow::Result;
use meters::Kind;

use super::meter;
use crate::predict::Forecast;
use crate::project::Project;
use crate::settings::Settings;
use crate::store::machine::ThisMachine;
use crate::store::{Scope, Store};
use crate::tools::Request;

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
    let model = meter::options(&settings.everywhere, &machine).model;
    let scope =
        Scope { machine: machine.name, meter: kind, mode: request.mode.clone(), isolated: request.isolated };
    let store = Store::open(&project.store, scope)?;
    let forecast = Forecast::new(store.history(Some(model))?, false);
    Ok(Some((store, forecast)))
}
