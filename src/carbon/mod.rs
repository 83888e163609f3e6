//! What electricity emits: on average, and as forecast for the hours to come.

mod country;
mod file;
mod outlook;
mod provider;
mod reply;
mod schedule;
mod timetable;

pub use country::Country;
pub use file::read;
pub use outlook::Outlook;
pub use provider::{Provider, Service};
pub use schedule::{Forecasts, Schedule};
pub use timetable::Timetable;
