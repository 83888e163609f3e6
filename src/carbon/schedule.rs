//! Chooses the cleanest time and region for a run. Serialised, [`Schedule`] is the `--json` document.

use std::time::Duration;

use jiff::Timestamp;
use meters::Joules;
use serde::Serialize;

use super::forecast::Forecast;
use crate::domain::cost::Cost;
use crate::domain::intensity::{Grams, Intensity};
use crate::domain::summary::SCHEMA;

/// The forecasts that could be obtained for the requested regions.
pub struct Forecasts {
    pub source: String,
    /// The region in which the run would take place without scheduling.
    pub home: Option<String>,
    pub by_region: Vec<Forecast>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Schedule {
    schema: u32,
    command: &'static str,
    pub start: Timestamp,
    pub wait_seconds: u64,
    pub region: Option<String>,
    /// `None` if there is no forecast, and so nothing to wait for.
    pub grams_per_kwh: Option<Intensity>,
    /// The intensity if the run started immediately, in the home region.
    pub now_grams_per_kwh: Option<Intensity>,
    /// This and the next two fields are estimates for a full run, from the stored profiles.
    pub joules: Option<Joules>,
    pub seconds: Option<f64>,
    pub grams: Option<Grams>,
    pub source: String,
    /// The best start in each region, cleanest first.
    pub regions: Vec<Choice>,
    pub notices: Vec<String>,
}

#[derive(Serialize)]
pub struct Choice {
    pub region: Option<String>,
    pub start: Timestamp,
    pub grams_per_kwh: Intensity,
}

impl Schedule {
    pub fn new(forecasts: Forecasts, from: Timestamp, within: Duration, run: Option<Cost>) -> Self {
        let Forecasts { source, home, by_region, warnings: mut notices } = forecasts;
        let from = Timestamp::from_second(from.as_second()).unwrap_or(from);
        let length = run.map(|run| run.time).unwrap_or_default();
        let mut regions = Vec::new();
        for forecast in &by_region {
            let region = forecast.region.clone();
            let for_region = region.as_ref().map(|region| format!(" for {region}")).unwrap_or_default();
            if let Some((start, grams_per_kwh)) = forecast.cleanest(from, within, length) {
                notices.extend(forecast.early_end(from, within).map(|end| {
                    format!("the forecast{for_region} ends at {end}, before the time allowed does, so no later start is considered")
                }));
                regions.push(Choice { region, start, grams_per_kwh });
            } else {
                notices.push(format!(
                    "the forecast{for_region} does not cover the time from {from}; get a newer one"
                ));
            }
        }
        regions.sort_by(|a, b| a.grams_per_kwh.0.total_cmp(&b.grams_per_kwh.0).then(a.start.cmp(&b.start)));
        let best = regions.first();
        let start = best.map_or(from, |best| best.start);
        let at_home = by_region.iter().find(|forecast| forecast.region == home);
        Self {
            schema: SCHEMA,
            command: "schedule",
            start,
            wait_seconds: start.duration_since(from).unsigned_abs().as_secs(),
            region: best.map_or(home, |best| best.region.clone()),
            grams_per_kwh: best.map(|best| best.grams_per_kwh),
            now_grams_per_kwh: at_home.and_then(|forecast| forecast.mean(from, length)),
            joules: run.map(|run| run.joules),
            seconds: run.map(|run| run.time.as_secs_f64()),
            grams: best.zip(run).map(|(best, run)| best.grams_per_kwh.of(run.joules)),
            source,
            regions,
            notices,
        }
    }
}
