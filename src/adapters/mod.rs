//! Adapters for the build tools. An adapter builds the project, says which units there are, and
//! runs those it is told to. It knows nothing of energy.

mod build_output;
mod cargo;
mod command;
mod contract;
mod dry_run;
mod isolated;
mod maven;
mod rounds;
mod test_processes;

pub use cargo::{Cargo, stand_in};
pub use command::{CommandAdapter, Commands};
pub use dry_run::DryRun;
pub use isolated::Isolated;
pub use maven::{Limits, Maven, ResidentDir, Shortcuts};

pub use contract::*;
