//! The options for opening a meter.

use std::path::PathBuf;

use crate::Model;

/// How to open a meter.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A folder to use in place of `/sys/class/powercap`.
    pub powercap_root: Option<PathBuf>,
    /// Read root-only powercap files through `sudo -n`, and let sudo use a password that it remembers. See
    /// [`ask_for_password`](crate::ask_for_password).
    pub sudo: bool,
    /// The model meter's coefficients. If calibrated, they also tell the other meters the idle power.
    pub model: Model,
}
