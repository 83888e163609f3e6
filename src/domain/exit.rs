//! Exit codes. Scripts depend on them.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

/// One of the codes below, or the build tool's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub u8);

impl Exit {
    pub const SUCCESS: Self = Self(0);
    pub const FAILURE: Self = Self(1);
    pub const USAGE: Self = Self(2);
    pub const INCOMPLETE: Self = Self(3);
    pub const ENERGY_ROSE: Self = Self(4);

    /// 128 plus the signal's number, as a shell reports it: 130 for Ctrl-C.
    pub fn signalled(signal: i32) -> Self {
        Self(u8::try_from(128 + signal).unwrap_or(u8::MAX))
    }

    pub fn is_success(self) -> bool {
        self == Self::SUCCESS
    }
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        match status.code() {
            Some(code) => Self(u8::try_from(code).unwrap_or(u8::MAX)),
            None => Self::signalled(status.signal().unwrap_or_default()),
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.0.into()
    }
}

/// A mistake in the command line or the settings. It gives exit code 2, and the plain build command is not run as
/// a fallback.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// Returns early with a [`UsageError`].
macro_rules! bail_usage {
    ($($message:tt)*) => {
        return Err($crate::domain::exit::UsageError(format!($($message)*)).into())
    };
}
pub(crate) use bail_usage;
