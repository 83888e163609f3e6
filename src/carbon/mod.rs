//! The carbon intensity of electricity, in grams of CO2e for each kWh.
//!
//! `country` has yearly averages, for estimating a run's emissions. A `forecast` comes from a `provider` or a
//! `file`, and `schedule` uses it to choose the cleanest time and region for a run.

mod country;
mod file;
mod forecast;
mod provider;
mod reply;
mod report;
mod schedule;

pub use country::Country;
pub use file::read;
pub use forecast::Forecast;
pub use provider::{Provider, ProviderClient};
pub use report::ScheduleReport;
pub use schedule::{Forecasts, Schedule};
