//! Models energy as a linear function of CPU time and wall time, and fits that function to measurements.

use std::fmt;
use std::num::NonZero;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Joules, Watts};

// Cloud Carbon Footprint's averages for a cloud vCPU. They need no table of processors, and predict measured
// RAPL energy better than that project's per-microarchitecture figures do.
const IDLE_PER_CPU: Watts = Watts(0.74);
const LOADED_PER_CPU: Watts = Watts(3.5);

/// A fit needs at least this many seconds of measurements.
const MIN_SECONDS: f64 = 3.0;
/// A fit also needs varied load: the number of busy CPUs must have at least this standard deviation.
const MIN_LOAD_DEVIATION: f64 = 0.2;
/// This many seconds of new measurements halve the weight of the older measurements.
const HALF_LIFE_SECONDS: f64 = 600.0;

/// Estimates energy as idle power over the wall time, plus a fixed power for each busy CPU.
///
/// The default has generic coefficients, and may be off by a factor of two or three. A [`Calibration`]
/// gives one that is fitted to the machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Model {
    pub(crate) idle: Watts,
    per_busy_cpu: Watts,
    calibrated: bool,
}

impl Model {
    pub(crate) fn fitted(idle: Watts, per_busy_cpu: Watts) -> Self {
        Self { idle, per_busy_cpu, calibrated: true }
    }

    /// The energy of `cpu` time spent within `wall` time.
    #[must_use]
    pub fn energy(&self, cpu: Duration, wall: Duration) -> Joules {
        self.idle * wall + self.per_busy_cpu * cpu
    }

    /// Whether the coefficients were fitted to measurements.
    #[must_use]
    pub fn is_calibrated(&self) -> bool {
        self.calibrated
    }
}

impl Default for Model {
    fn default() -> Self {
        let cpus = thread::available_parallelism().map_or(1, NonZero::get);
        Self {
            idle: Watts(IDLE_PER_CPU.0 * cpus as f64),
            per_busy_cpu: Watts(LOADED_PER_CPU.0 - IDLE_PER_CPU.0),
            calibrated: false,
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = if self.calibrated { "calibrated" } else { "generic; may be off by a factor of 2 to 3" };
        write!(f, "{:.2} W idle + {:.2} W per busy CPU ({origin})", self.idle.0, self.per_busy_cpu.0)
    }
}

/// What measured recordings have shown of one machine: the sums for a regression of power on load.
///
/// Store a calibration, [`merge`](Self::merge) each new recording's calibration into it, and pass its
/// [`model`](Self::model) in [`Options`](crate::Options).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    // Load is the number of busy CPUs. Each window is weighted by its length.
    seconds: f64,
    cpu_seconds: f64,
    joules: f64,
    load_cpu_seconds: f64,
    load_joules: f64,
}

impl Calibration {
    /// Adds newer measurements. Ten minutes of them halve the weight of what was known before.
    pub fn merge(&mut self, newer: &Self) {
        let old_weight = 0.5_f64.powf(newer.seconds / HALF_LIFE_SECONDS);
        self.seconds = self.seconds * old_weight + newer.seconds;
        self.cpu_seconds = self.cpu_seconds * old_weight + newer.cpu_seconds;
        self.joules = self.joules * old_weight + newer.joules;
        self.load_cpu_seconds = self.load_cpu_seconds * old_weight + newer.load_cpu_seconds;
        self.load_joules = self.load_joules * old_weight + newer.load_joules;
    }

    /// The fitted model, or the generic one until there are a few seconds of varied load.
    #[must_use]
    pub fn model(&self) -> Model {
        self.fit().unwrap_or_default()
    }

    /// Adds one window, in which the whole machine was busy for `cpu`.
    pub(crate) fn observe(&mut self, cpu: Duration, wall: Duration, energy: Joules) {
        let Some(load) = crate::units::fraction(cpu, wall) else { return };
        self.seconds += wall.as_secs_f64();
        self.cpu_seconds += cpu.as_secs_f64();
        self.joules += energy.0;
        self.load_cpu_seconds += load * cpu.as_secs_f64();
        self.load_joules += load * energy.0;
    }

    /// Fits a model by least squares, with neither coefficient allowed below zero.
    pub(crate) fn fit(&self) -> Option<Model> {
        let load = self.cpu_seconds / self.seconds;
        let power = self.joules / self.seconds;
        let variance = self.load_cpu_seconds / self.seconds - load * load;
        let has_enough_data =
            self.seconds >= MIN_SECONDS && variance >= MIN_LOAD_DEVIATION.powi(2) && power > 0.0;
        has_enough_data.then(|| {
            let slope = ((self.load_joules / self.seconds - load * power) / variance).max(0.0);
            match power - slope * load {
                idle if idle >= 0.0 => Model::fitted(Watts(idle), Watts(slope)),
                _ => Model::fitted(Watts(0.0), Watts(self.load_joules / self.load_cpu_seconds)),
            }
        })
    }

    /// `model`, with both coefficients scaled so that it predicts the energy that was observed. Under a
    /// steady load, that one factor is all that can be estimated.
    pub(crate) fn rescale(&self, model: Model) -> Model {
        let predicted = model.idle.0 * self.seconds + model.per_busy_cpu.0 * self.cpu_seconds;
        let scale = if predicted > 0.0 { self.joules / predicted } else { 1.0 };
        Model {
            idle: Watts(model.idle.0 * scale),
            per_busy_cpu: Watts(model.per_busy_cpu.0 * scale),
            ..model
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::{assert_joules, ms};

    /// One window of `seconds` for each pair of busy CPUs and watts.
    fn observed(seconds: u64, points: &[(u32, f64)]) -> Calibration {
        let wall = Duration::from_secs(seconds);
        let mut calibration = Calibration::default();
        for &(load, watts) in points {
            calibration.observe(wall * load, wall, Watts(watts) * wall);
        }
        calibration
    }

    #[test]
    fn a_fit_recovers_idle_and_busy_power() {
        let model = observed(1, &[(0, 8.0), (1, 20.0), (4, 56.0)]).model();
        assert!(model.is_calibrated());
        assert_joules(model.energy(ms(500), ms(2000)), 22.0);
    }

    #[test]
    fn too_little_or_too_steady_data_leaves_the_generic_model() {
        for calibration in
            [observed(1, &[]), observed(1, &[(0, 8.0), (1, 20.0)]), observed(60, &[(1, 20.0), (1, 21.0)])]
        {
            assert_eq!(calibration.model(), Model::default());
        }
        assert!(!Model::default().is_calibrated());
    }

    #[test]
    fn coefficients_are_never_negative() {
        assert_eq!(observed(2, &[(1, 30.0), (2, 10.0)]).model(), Model::fitted(Watts(20.0), Watts(0.0)));
        assert_eq!(observed(2, &[(1, 5.0), (2, 35.0)]).model(), Model::fitted(Watts(0.0), Watts(15.0)));
    }

    #[test]
    fn ten_minutes_of_new_data_halve_the_weight_of_the_old() {
        let mut calibration = observed(300, &[(0, 10.0), (1, 20.0)]);
        calibration.merge(&observed(300, &[(0, 40.0), (1, 50.0)]));
        assert_joules(calibration.model().energy(ms(0), ms(1000)), 30.0);
    }
}
