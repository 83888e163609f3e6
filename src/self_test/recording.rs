//! What the meters said during a self-test. Users attach its JSON to bug reports, so its fields only grow.

use meters::{Joules, Watts};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recording {
    /// The processor, operating system and architecture.
    pub machine: String,
    pub cpus: usize,
    pub meters: Vec<MeterRecording>,
    /// The meters that could not be opened.
    pub unavailable: Vec<UnavailableMeter>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnavailableMeter {
    pub name: String,
    pub reason: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MeterRecording {
    pub name: String,
    pub description: String,
    /// The most that the hardware says that the CPU may draw.
    pub limit_watts: Option<Watts>,
    /// The first error in reading the meter.
    pub fault: Option<String>,
    pub steps: Vec<Step>,
}

/// A short stretch of one load.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Step {
    pub load: Load,
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub other_cpu_seconds: f64,
    /// All that the meter has counted, other programs' energy included.
    pub joules: Option<Joules>,
    /// The longest time for which the meter stood still between two updates.
    pub period_seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Load {
    Idle,
    OneCore,
    AllCores,
    /// One core works for a third of the time, and sleeps for the rest.
    SingleWork,
    /// The same with twice the work.
    DoubleWork,
}
