//! All output: the live view and summary of a run, files for other programs, and the reports on a project's
//! history. Nothing here affects which tests run.

pub mod console;
mod content;
mod counts;
pub mod csv;
mod event_log;
mod failures;
mod files;
mod hotspots;
mod junit;
mod markdown;
mod orders;
pub mod overview;
pub mod page;
mod reasons;
mod run_summary;
mod suspects;
mod terminal;
mod terminal_report;

pub use console::{Console, escape_controls, print_error, print_json, use_colours};
pub use content::{Row, Table};
pub use files::OutputFiles;
pub use hotspots::HotspotsReport;
pub use markdown::Markdown;
pub use orders::OrdersReport;
pub use suspects::SuspectsReport;
pub use terminal::Terminal;
pub use terminal_report::TerminalReport;

use crate::domain::summary::MeterUsed;

/// The words that complete the sentence "Energy is ...", such as "measured by powercap".
pub fn meter_label(meter: &MeterUsed) -> String {
    if meter.measured {
        format!("measured by {}", meter.name)
    } else {
        "modelled from CPU and wall time, not measured".to_owned()
    }
}
