//! `greentest schedule` and `run --when-green`: gets a carbon forecast, and picks the cleanest time to run.

use std::ffi::OsString;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::detect::detect;
use super::past;
use crate::carbon::{self, Forecast, Forecasts, ProviderClient, Schedule, ScheduleReport};
use crate::cli::settings::Settings;
use crate::cli::{GridOptions, ScheduleOptions};
use crate::domain::exit::{Exit, bail_usage};
use crate::domain::notice::Notice;
use crate::platform::interrupt;
use crate::report::{self, Console};

pub fn schedule(
    settings: &Settings,
    schedule_options: &ScheduleOptions,
    tool_args: &[OsString],
) -> Result<Exit> {
    let regions =
        schedule_options.regions.iter().map(|region| region.trim()).filter(|region| !region.is_empty());
    let mut regions: Vec<&str> = regions.collect();
    if regions.is_empty() {
        regions.extend(settings.grid.carbon_region.as_deref());
    }
    let from = schedule_options.from.unwrap_or_else(Timestamp::now);
    let forecasts = forecasts(&settings.grid, &regions, from, schedule_options.within)?;
    let schedule = make_and_print_schedule(settings, tool_args, forecasts, from, schedule_options.within);
    if settings.general.json {
        report::print_json(&schedule)?;
    }
    Ok(Exit::SUCCESS)
}

/// Sleeps until the start time with the lowest forecast emissions, or until Ctrl-C.
pub fn wait(settings: &Settings, tool_args: &[OsString], within: Duration) -> Result<()> {
    let now = Timestamp::now();
    let forecasts =
        forecasts(&settings.grid, settings.grid.carbon_region.as_deref().as_slice(), now, within)?;
    if forecasts.by_region.len() > 1 {
        bail_usage!("the forecast has several regions; name this machine's with --carbon-region");
    }
    let start = make_and_print_schedule(settings, tool_args, forecasts, now, within).start;
    // Use the wall clock, since the monotonic clock stops while a laptop sleeps.
    while Timestamp::now() < start && interrupt::signal().is_none() {
        thread::sleep(Duration::from_millis(500));
    }
    Ok(())
}

fn make_and_print_schedule(
    settings: &Settings,
    tool_args: &[OsString],
    forecasts: Forecasts,
    from: Timestamp,
    within: Duration,
) -> Schedule {
    // A CI job that only chooses a region may have no checkout, so a missing project is no error.
    let past = detect(settings, tool_args)
        .and_then(|(project, tool)| past::on_any_machine(settings, &project, tool.request()));
    let run = past.ok().flatten().and_then(|(_, machines)| machines.full_run());
    let schedule = Schedule::new(forecasts, from, within, run);
    let console = Console::new(settings.general.json);
    schedule.notices.iter().for_each(|warning| console.notice(&Notice::NoForecast(warning.clone())));
    console.line(ScheduleReport(&schedule));
    schedule
}

fn forecasts(grid: &GridOptions, regions: &[&str], from: Timestamp, within: Duration) -> Result<Forecasts> {
    let home = grid.carbon_region.as_deref().or(regions.first().copied()).map(str::to_owned);
    if let Some(file) = &grid.carbon_forecast {
        let by_region = pick_regions(carbon::read(file)?, regions)?;
        let home = home.or_else(|| by_region.first().filter(|_| by_region.len() == 1)?.region.clone());
        let warnings =
            Vec::from_iter(by_region.is_empty().then(|| "the forecast file has no rows".to_owned()));
        return Ok(Forecasts { source: file.display().to_string(), home, by_region, warnings });
    }
    let Some(provider) = grid.carbon_provider else {
        bail_usage!(
            "there is no forecast to go by; set --carbon-provider, or name a file with --carbon-forecast"
        );
    };
    let service = ProviderClient::new(provider, grid.carbon_url.as_deref(), grid.carbon_timeout);
    let (mut by_region, mut warnings) = (Vec::new(), Vec::new());
    for region in regions.iter().copied().map(Some).chain(regions.is_empty().then_some(None)) {
        let place = region.map(|region| format!(" for {region}")).unwrap_or_default();
        match service.forecast(region, from, within) {
            Ok(forecast) => by_region.push(forecast),
            Err(why) => warnings.push(format!("there is no forecast{place}: {why}")),
        }
    }
    Ok(Forecasts { source: provider.credit().to_owned(), home, by_region, warnings })
}

/// Picks the forecasts for `regions` from all those in a file. Each result takes its region's name as `regions`
/// spells it.
fn pick_regions(all: Vec<Forecast>, regions: &[&str]) -> Result<Vec<Forecast>> {
    if regions.is_empty() || all.is_empty() {
        return Ok(all);
    }
    let find = |wanted: &&str| {
        let is_wanted = |forecast: &&Forecast| {
            forecast
                .region
                .as_ref()
                .map_or(regions.len() == 1, |name| name.to_lowercase() == wanted.to_lowercase())
        };
        let Some(mut forecast) = all.iter().find(is_wanted).cloned() else {
            let known: Vec<&str> = all.iter().filter_map(|forecast| forecast.region.as_deref()).collect();
            bail_usage!("the forecast file has no region `{wanted}`; it has {known:?}");
        };
        forecast.region = Some((*wanted).to_owned());
        Ok(forecast)
    };
    regions.iter().map(find).collect()
}
