//! Fits a power model to the recording so far. The model separates idle energy from the rest, and estimates
//! energy that the meter has not reported.

use std::time::Duration;

use super::split::Times;
use crate::{Calibration, Joules, Model};

/// Reports are pooled into windows of this length, to average out the error that comes from the meter and the
/// OS scheduler updating only in ticks.
const WINDOW: Duration = Duration::from_millis(500);

pub(super) struct PowerEstimator {
    initial_model: Model,
    calibration: Calibration,
    window: Window,
}

/// The reports that have been pooled since the last window was added to `calibration`.
#[derive(Clone, Copy, Default)]
struct Window {
    times: Times,
    energy: Joules,
}

impl PowerEstimator {
    pub fn new(initial_model: Model) -> Self {
        Self { initial_model, calibration: Calibration::default(), window: Window::default() }
    }

    pub fn observe(&mut self, times: Times, energy: Joules) {
        let (times, energy) = (self.window.times.and(times), self.window.energy + energy);
        self.window = if times.wall < WINDOW {
            Window { times, energy }
        } else {
            self.calibration.observe(times.busy(), times.wall, energy);
            Window::default()
        };
    }

    /// The best model available: the initial one if it is calibrated, or else one fitted to this recording,
    /// or else the initial one scaled to this recording.
    pub fn model(&self) -> Model {
        if self.initial_model.is_calibrated() {
            return self.initial_model;
        }
        self.calibration.fit().unwrap_or_else(|| {
            let (mut all, Window { times, energy }) = (self.calibration.clone(), self.window);
            all.observe(times.busy(), times.wall, energy);
            all.rescale(self.initial_model)
        })
    }

    pub fn calibration(&self) -> Calibration {
        self.calibration.clone()
    }
}
