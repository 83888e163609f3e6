//! Shows a run to people. Reporters only consume events.

mod closing;
mod console;
mod orders;
mod suspects;
mod terminal;

pub use console::{Console, print_error, print_json, use_colours};
pub use orders::Orders;
pub use suspects::Suspects;
pub use terminal::Terminal;

use crate::summary::MeterUsed;

/// Completes "Energy is ...".
pub fn meter_label(meter: &MeterUsed) -> String {
    if meter.measured {
        format!("measured by {}", meter.name)
    } else {
        "modelled from CPU and wall time, not measured".to_owned()
    }
}
