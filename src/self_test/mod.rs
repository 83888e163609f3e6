//! `greentest doctor --self-test`: checks the meters on this machine under known loads.
//!
//! `loads` runs the loads and records what each meter says. `findings` judges such a [`Recording`], and does no I/O,
//! so a recording from another machine can be judged again here.

mod findings;
mod loads;
mod recording;

pub use findings::Assessment;
pub use loads::{DURATION, record};
pub use recording::Recording;
