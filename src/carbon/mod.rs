//! What electricity emits: on average, and as forecast for the hours to come.

mod country;
mod file;
mod intensity;
mod outlook;
mod provider;
mod reply;
mod schedule;

pub use country::Country;
pub use file::read;
pub use intensity::{Factor, Grams, Intensity};
pub use outlook::Outlook;
pub use provider::{Provider, Service};
pub use schedule::{Forecasts, Schedule};
