//! When and where to run. Serialised, [`Schedule`] is the `--json` document.

use std::time::Duration;

use jiff::Timestamp;
use meters::Joules;
use serde::Serialize;

use super::outlook::Outlook;
use crate::domain::cost::Cost;
use crate::domain::intensity::{Grams, Intensity};
use crate::domain::summary::SCHEMA;

/// What could be had for the regions that were asked about.
pub struct Forecasts {
    pub source: String,
    /// Where the run would be without a forecast.
    pub home: Option<String>,
    pub outlooks: Vec<Outlook>,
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
    /// For a start at once, in the home region.
    pub now_grams_per_kwh: Option<Intensity>,
    /// Of a full run, by the profiles.
    pub joules: Option<Joules>,
    pub seconds: Option<f64>,
    pub grams: Option<Grams>,
    pub source: String,
    /// The best of each, the cleanest first.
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
        let Forecasts { source, home, outlooks, warnings: mut notices } = forecasts;
        let from = Timestamp::from_second(from.as_second()).unwrap_or(from);
        let length = run.map(|run| run.time).unwrap_or_default();
        let mut regions = Vec::new();
        for outlook in &outlooks {
            let region = outlook.region.clone();
            if let Some((start, grams_per_kwh)) = outlook.cleanest(from, within, length) {
                regions.push(Choice { region, start, grams_per_kwh });
            } else {
                let place = region.map(|region| format!(" for {region}")).unwrap_or_default();
                notices.push(format!(
                    "the forecast{place} does not cover the time from {from}; get a newer one"
                ));
            }
        }
        regions.sort_by(|a, b| a.grams_per_kwh.0.total_cmp(&b.grams_per_kwh.0).then(a.start.cmp(&b.start)));
        let best = regions.first();
        let start = best.map_or(from, |best| best.start);
        let at_home = outlooks.iter().find(|outlook| outlook.region == home);
        Self {
            schema: SCHEMA,
            command: "schedule",
            start,
            wait_seconds: start.duration_since(from).unsigned_abs().as_secs(),
            region: best.map_or(home, |best| best.region.clone()),
            grams_per_kwh: best.map(|best| best.grams_per_kwh),
            now_grams_per_kwh: at_home.and_then(|outlook| outlook.mean(from, length)),
            joules: run.map(|run| run.joules),
            seconds: run.map(|run| run.time.as_secs_f64()),
            grams: best.zip(run).map(|(best, run)| best.grams_per_kwh.of(run.joules)),
            source,
            regions,
            notices,
        }
    }
}
