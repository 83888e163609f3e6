//! Shows a run, or a project's past, to people and to other programs. Reporters only consume what they are given.

pub mod console;
pub mod csv;
mod event_log;
mod files;
mod findings;
mod hotspots;
mod junit;
mod markdown;
mod orders;
pub mod overview;
pub mod page;
mod run_summary;
mod suspects;
mod terminal;
mod terminal_report;

pub use console::{Console, print_error, print_json, use_colours};
pub use files::Files;
pub use hotspots::HotspotsReport;
pub use markdown::Markdown;
pub use orders::Orders;
pub use suspects::Suspects;
pub use terminal::Terminal;
pub use terminal_report::TerminalReport;

use crate::domain::summary::MeterUsed;

/// Completes "Energy is ...".
pub fn meter_label(meter: &MeterUsed) -> String {
    if meter.measured {
        format!("measured by {}", meter.name)
    } else {
        "modelled from CPU and wall time, not measured".to_owned()
    }
}
