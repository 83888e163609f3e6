//! `greentest report`: builds an overview from the store, compares it with earlier profiles if asked, and writes each
//! requested format.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use anyhow::Result;

use super::detect::detect;
use super::past;
use crate::adapters::Request;
use crate::cli::settings::Settings;
use crate::cli::{CarbonOptions, ReportOptions};
use crate::domain::document::Document;
use crate::domain::exit::{Exit, UsageError, bail_usage};
use crate::domain::history::RunId;
use crate::domain::intensity::EmissionFactor;
use crate::evaluation::{Comparison, Suite, SuiteUnit};
use crate::platform::output_file;
use crate::platform::project::Project;
use crate::report::overview::{EarlierProfiles, MachineProfiles, Overview, Records};
use crate::report::{self, Console, Markdown, TerminalReport, csv, page};
use crate::run::Sources;
use crate::store::{Export, Store};

/// Limits the work for the HTML page's comparison of orders. The whole suite is ordered once for each seed, so the
/// number of seeds is this number divided by the number of units, from 1 to `MAX_SEEDS`.
const UNITS_TO_ORDER: usize = 5000;
const MAX_SEEDS: usize = 20;

pub fn report(settings: &Settings, options: &ReportOptions, tool_args: &[OsString]) -> Result<Exit> {
    let (project, tool) = detect(settings, tool_args)?;
    let Some((store, machines)) = past::on_any_machine(settings, &project, tool.request())? else {
        bail_usage!(
            "this project has no profiles with this meter and these arguments; run `greentest` or `greentest measure` first, or `greentest import` another machine's"
        );
    };
    let name = project.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let records =
        Records { runs: store.past_runs()?, outcomes: store.last_outcomes()?, hotspots: store.hotspots()? };
    let mut overview = Overview::new(name, &machines, records, emission_factor(&settings.carbon));
    if let Some(file) = &options.against {
        let against =
            earlier_profiles(file, tool.request(), &machines)?.compare(&machines, options.max_increase);
        if against.compared == 0 {
            bail_usage!(
                "{} has a profile of none of this project's units, so nothing can be compared",
                file.display()
            );
        }
        overview.against = Some(against);
    }

    if let Some(file) = &options.html {
        let orders = orders(settings, &project, &store, &machines)?;
        output_file::write(file, |to| page::write(to, &overview, orders.as_ref()))?;
    }
    if let Some(file) = &options.markdown {
        output_file::write(file, |to| Ok(write!(to, "{}", Markdown(&overview))?))?;
    }
    match &options.csv {
        Some(file) if options.samples => {
            output_file::write(file, |to| csv::samples(to, &overview.meter, |take| store.each_sample(take)))?;
        }
        Some(file) => output_file::write(file, |to| csv::profiles(to, &overview))?,
        None => {}
    }
    Console::new(settings.general.json).line(TerminalReport(&overview).to_string().trim_end());
    if settings.general.json {
        report::print_json(&overview)?;
    }
    let has_risen = overview.against.is_some_and(|against| !against.increases.is_empty());
    Ok(if has_risen { Exit::ENERGY_ROSE } else { Exit::SUCCESS })
}

fn emission_factor(carbon: &CarbonOptions) -> EmissionFactor {
    let from_setting =
        |grams_per_kwh| EmissionFactor { grams_per_kwh, source: "the `carbon-intensity` setting".to_owned() };
    carbon.carbon_intensity.map_or_else(|| carbon.carbon_country.factor(), from_setting)
}

fn earlier_profiles(file: &Path, request: &Request, now: &MachineProfiles) -> Result<EarlierProfiles> {
    let meter = now.meter.name();
    let earlier = if Export::is_sqlite_file(file).unwrap_or(false) {
        let unusable = |error| UsageError(format!("cannot use {}: {error:#}", file.display()));
        let mut export = Export::open(file).map_err(unusable)?;
        let Some(machines) = past::machines(&mut export.store, request, Some(now.meter))? else {
            bail_usage!(
                "{} has no profiles by the {meter} meter with these arguments, and meters never mix",
                file.display()
            );
        };
        let end = export.store.past_runs()?.last().map_or(0, |run| run.id.0 + 1);
        EarlierProfiles::of_machines(&machines, RunId(end))
    } else {
        EarlierProfiles::of_document(Document::read(file)?)
    };
    if earlier.meter != meter {
        bail_usage!(
            "{} is by the {} meter and these profiles by {meter}, and meters never mix; choose with --meter",
            file.display(),
            earlier.meter
        );
    }
    Ok(earlier)
}

fn orders(
    settings: &Settings,
    project: &Project,
    store: &Store,
    machines: &MachineProfiles,
) -> Result<Option<Comparison>> {
    let mut sources = Sources::new(&project.root);
    let units = machines.units().filter_map(|unit| {
        let joules = machines.profile(unit)?.1.mean.joules;
        let terms = sources.read(unit, machines.history().units[unit].path.as_deref()).terms;
        Some(SuiteUnit { id: unit.clone(), joules, terms })
    });
    let units: Vec<SuiteUnit> = units.collect();
    if units.len() < 2 || !units.iter().any(|unit| unit.joules.0 > 0.0) {
        return Ok(None);
    }
    let seeds = u32::try_from((UNITS_TO_ORDER / units.len()).clamp(1, MAX_SEEDS))?;
    let suite = Suite {
        units,
        faults: store.failing_runs()?,
        meter: Some(machines.meter.into()),
        notices: Vec::new(),
    };
    Ok(Some(suite.compare(settings.order(), seeds)))
}
