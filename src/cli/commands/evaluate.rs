//! `greentest evaluate`: compares test orders on the project's stored profiles, or on a file of units.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use super::detect::detect;
use super::meter;
use super::past::on_this_machine;
use crate::cli::settings::Settings;
use crate::domain::cost::count;
use crate::domain::exit::{Exit, bail_usage};
use crate::domain::unit::UnitId;
use crate::evaluation::{self, Suite, SuiteUnit};
use crate::report::{self, Console, OrdersReport};
use crate::run::Sources;
use crate::store::machine::LocalMachine;

pub fn evaluate(settings: &Settings, seeds: u32, tool_args: &[OsString]) -> Result<Exit> {
    let is_file =
        |path: &Path| path.is_file() || path.extension().is_some_and(|it| it == "jsonl" || it == "json");
    let suite = match tool_args {
        [word] if is_file(word.as_ref()) => evaluation::read(word.as_ref())?,
        _ => project_suite(settings, tool_args)?,
    };
    let comparison = suite.compare(settings.order(), seeds);
    Console::new(settings.general.json).line(OrdersReport(&comparison));
    if settings.general.json {
        report::print_json(&comparison)?;
    }
    Ok(Exit::SUCCESS)
}

fn project_suite(settings: &Settings, tool_args: &[OsString]) -> Result<Suite> {
    const UNMEASURED: &str = "this project has no profiles on this machine, with this meter and these arguments; run `greentest measure` first, or name a JSON Lines file";
    let (project, tool) = detect(settings, tool_args)?;
    let options = meter::options(&settings.general, &LocalMachine::new(&project.home));
    let (meter, notice) = meter::open(settings.general.meter, &options);
    let Some((store, forecast)) = on_this_machine(settings, &project, tool.request(), meter.kind())? else {
        bail_usage!("{UNMEASURED}");
    };
    let (history, mut sources) = (&forecast.history, Sources::new(&project.root));
    let mut modules: Vec<_> = history.modules.keys().collect();
    modules.sort();
    let all: Vec<&UnitId> = modules.into_iter().flat_map(|module| history.tests_of(module)).collect();
    let suite_unit = |&unit: &&UnitId| {
        let joules = forecast.profile(unit)?.mean.joules;
        Some(SuiteUnit {
            id: unit.clone(),
            joules,
            terms: sources.read(unit, history.units[unit].path.as_deref()).terms,
        })
    };
    let units: Vec<SuiteUnit> = all.iter().filter_map(suite_unit).collect();
    if !units.iter().any(|unit| unit.joules.0 > 0.0) {
        bail_usage!("{UNMEASURED}");
    }
    let unknown = Some(all.len() - units.len()).filter(|&unknown| unknown > 0);
    let unknown =
        unknown.map(|unknown| format!("left out for having no profile: {}", count(unknown, "unit")));
    let notices = notice.map(|notice| notice.to_string()).into_iter().chain(unknown).collect();
    Ok(Suite { units, faults: store.failing_runs()?, meter: Some(meter.kind().into()), notices })
}
