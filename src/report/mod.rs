//! Shows a run, or a project's past, to people and to other programs. Reporters only consume what they are given.

mod closing;
pub mod console;
mod digest;
mod event_log;
mod files;
mod findings;
mod heat;
mod junit;
mod markdown;
mod orders;
pub mod overview;
pub mod page;
pub mod sheet;
mod suspects;
mod terminal;

pub use console::{Console, print_error, print_json, use_colours};
pub use digest::Digest;
pub use files::Files;
pub use heat::Heat;
pub use markdown::Markdown;
pub use orders::Orders;
pub use suspects::Suspects;
pub use terminal::Terminal;

use crate::domain::summary::MeterUsed;

/// Completes "Energy is ...".
pub fn meter_label(meter: &MeterUsed) -> String {
    if meter.measured {
        format!("measured by {}", meter.name)
    } else {
        "modelled from CPU and wall time, not measured".to_owned()
    }
}
