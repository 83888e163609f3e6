//! Chooses and opens a meter. A meter counts as available only once it has been seen to advance.

use std::fmt;

use crate::source::Source;
use crate::{Model, Options, Unavailable, Watts, powercap, powermetrics, rusage};

/// A way of finding out how much energy the CPU uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// RAPL counters, through Linux's powercap files.
    Powercap,
    /// RAPL counters, through Linux's perf events.
    Perf,
    /// Apple's `powermetrics` program.
    Powermetrics,
    /// The energy that macOS accounts to each process, on Apple silicon.
    Rusage,
    /// An estimate from CPU and wall time.
    Model,
}

impl Kind {
    /// Every kind, in order of preference.
    pub const ALL: [Self; 5] = [Self::Powercap, Self::Perf, Self::Powermetrics, Self::Rusage, Self::Model];

    /// The kind's name, in lower case.
    #[must_use]
    pub fn name(self) -> &'static str {
        match self {
            Self::Powercap => "powercap",
            Self::Perf => "perf",
            Self::Powermetrics => "powermetrics",
            Self::Rusage => "rusage",
            Self::Model => "model",
        }
    }

    /// Whether the figures come from the machine rather than from the model.
    #[must_use]
    pub fn is_measured(self) -> bool {
        self != Self::Model
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// An open meter, ready for a [`Recorder`](crate::Recorder).
pub struct Meter {
    kind: Kind,
    pub(crate) model: Model,
    pub(crate) backend: Backend,
    /// The system's figure for each process, if there is one. Beside a meter of the package, it tells our share.
    pub(crate) process_energy: Option<rusage::ProcessEnergy>,
}

/// Where a meter's joules come from: the whole CPU package, the system's figure for each process, or the
/// model.
pub(crate) enum Backend {
    Package(Box<dyn Source>),
    Processes,
    Model,
}

impl Meter {
    /// Opens a meter of the given kind. It never prompts.
    ///
    /// # Errors
    ///
    /// If the meter is missing, cannot be read, or does not advance.
    pub fn open(kind: Kind, options: &Options) -> Result<Self, Unavailable> {
        let backend = match kind {
            Kind::Powercap => Backend::Package(Box::new(powercap::open(options)?)),
            #[cfg(target_os = "linux")]
            Kind::Perf => Backend::Package(Box::new(crate::perf::open()?)),
            #[cfg(not(target_os = "linux"))]
            Kind::Perf => return Err(Unavailable::new("perf events exist only on Linux")),
            Kind::Powermetrics => Backend::Package(Box::new(powermetrics::open(options)?)),
            Kind::Rusage => Backend::Processes,
            Kind::Model => Backend::Model,
        };
        let process_energy = match backend {
            Backend::Package(_) => rusage::open().ok(),
            Backend::Processes => Some(rusage::open()?),
            Backend::Model => None,
        };
        Ok(Self { kind, model: options.model, backend, process_energy })
    }

    /// Opens the first of [`Kind::ALL`] that works, and says why each one before it did not.
    #[must_use]
    pub fn best(options: &Options) -> (Self, Vec<(Kind, Unavailable)>) {
        let mut passed_over = Vec::new();
        for kind in Kind::ALL.into_iter().filter(|kind| kind.is_measured()) {
            // Try `powermetrics` only on macOS. It is started through `sudo`, and a failed `sudo` is logged
            // and may be mailed to an administrator.
            let opened = if kind == Kind::Powermetrics && !cfg!(target_os = "macos") {
                Err(Unavailable::new("powermetrics exists only on macOS"))
            } else {
                Self::open(kind, options)
            };
            match opened {
                Ok(meter) => return (meter, passed_over),
                Err(why) => passed_over.push((kind, why)),
            }
        }
        (
            Self { kind: Kind::Model, model: options.model, backend: Backend::Model, process_energy: None },
            passed_over,
        )
    }

    /// The kind of meter that this is.
    #[must_use]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The most power that the hardware lets the CPU draw, if the meter says.
    #[must_use]
    pub fn power_limit(&self) -> Option<Watts> {
        match &self.backend {
            Backend::Package(source) => source.power_limit(),
            Backend::Processes | Backend::Model => None,
        }
    }

    /// One line on what is being read: the zones, say, or the model's coefficients.
    #[must_use]
    pub fn describe(&self) -> String {
        match &self.backend {
            Backend::Package(source) => source.describe(),
            Backend::Processes => "each process's CPU energy, from proc_pid_rusage".to_owned(),
            Backend::Model => self.model.to_string(),
        }
    }
}

#[cfg(test)]
impl Meter {
    pub(crate) fn simulated(source: impl Source + 'static) -> Self {
        Self {
            kind: Kind::Powercap,
            model: Model::default(),
            backend: Backend::Package(Box::new(source)),
            process_energy: None,
        }
    }
}

impl fmt::Debug for Meter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Meter").field(&self.kind).field(&self.describe()).finish()
    }
}
