//! Learns the machine's power from the recording itself, to tell idle energy from the rest and to
//! estimate what the meter has not reported.

use std::time::Duration;

use super::split::Times;
use crate::{Calibration, Joules, Model};

/// Reports are pooled to this length, over which neither the meter's nor the scheduler's ticks matter.
const WINDOW: Duration = Duration::from_millis(500);

pub(super) struct Evidence {
    given: Model,
    calibration: Calibration,
    window: (Times, Joules),
}

impl Evidence {
    pub fn new(given: Model) -> Self {
        Self { given, calibration: Calibration::default(), window: Default::default() }
    }

    pub fn observe(&mut self, times: Times, energy: Joules) {
        let (times, energy) = (self.window.0.and(times), self.window.1 + energy);
        self.window = if times.wall < WINDOW {
            (times, energy)
        } else {
            self.calibration.observe(times.busy(), times.wall, energy);
            Default::default()
        };
    }

    /// The best model at hand: a calibrated one, else one fitted or at least scaled to this recording.
    pub fn model(&self) -> Model {
        if self.given.is_calibrated() {
            return self.given;
        }
        self.calibration.fit().unwrap_or_else(|| {
            let (mut all, (times, energy)) = (self.calibration.clone(), self.window);
            all.observe(times.busy(), times.wall, energy);
            all.rescale(self.given)
        })
    }

    pub fn calibration(&self) -> Calibration {
        self.calibration.clone()
    }
}
