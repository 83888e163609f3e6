//! Adapters for Maven, Cargo and any other test command. An adapter builds the project, lists its units, and runs
//! the ones that the [`Scheduler`] asks for. It knows nothing of energy. Start reading at `contract.rs`.

mod build_output;
mod cargo;
mod command;
mod contract;
mod dry_run;
mod isolated;
mod maven;
mod process_monitor;
mod rounds;

pub use cargo::{Cache as CargoCache, Cargo, run_if_shim};
pub use command::{CommandAdapter, Commands};
pub use dry_run::DryRun;
pub use isolated::Isolated;
pub use maven::{Maven, ResidentDir, ResidentLimits, Shortcuts};

pub use contract::*;
