//! Measures the energy of work that goes one step at a time, where each step's energy is needed as soon as the
//! step ends. A `Gauge` wraps a `meters::Recorder`, whose figures arrive with a delay, and waits for them.
//! `hotspots` and `improve` use it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use meters::{Joules, Kind, Meter, Recorder, Span, Usage};

use crate::domain::cost::Cost;
use crate::platform::interrupt;

/// How long to wait for a span's figures. This is longer than any meter takes to publish a reading.
const MAX_WAIT: Duration = Duration::from_secs(5);

pub struct Gauge {
    pub meter: Kind,
    recorder: Recorder,
    start: Instant,
    /// The spans whose figures have arrived and have not been asked for yet.
    settled: RefCell<HashMap<Span, Usage>>,
}

impl Gauge {
    pub fn start(meter: Meter) -> Self {
        Self {
            meter: meter.kind(),
            recorder: Recorder::start(meter),
            start: Instant::now(),
            settled: RefCell::default(),
        }
    }

    pub fn begin(&self) -> Span {
        self.recorder.begin(None)
    }

    pub fn end(&self, span: Span) {
        if interrupt::was_suspended() {
            self.recorder.disturb();
        }
        self.recorder.end(span);
    }

    /// Waits for the figures of a span that has ended. Returns `None` if the meter lost the span's energy.
    pub fn usage(&self, span: Span) -> Option<(Joules, Usage)> {
        let (start, mut settled) = (Instant::now(), self.settled.borrow_mut());
        while start.elapsed() < MAX_WAIT {
            settled.extend(self.recorder.settled());
            if let Some(usage) = settled.remove(&span) {
                return Some((usage.joules?, usage));
            }
            thread::sleep(Duration::from_millis(5));
        }
        None
    }

    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> (T, Option<Cost>) {
        let span = self.begin();
        let result = work();
        self.end(span);
        (result, self.usage(span).map(|(joules, usage)| Cost { joules, time: usage.wall }))
    }

    /// The cost so far, for keeping to a budget. Energy that the meter has lost is estimated by the energy model.
    pub fn spent(&self) -> Cost {
        Cost { joules: self.recorder.spent(), time: self.start.elapsed() }
    }

    /// The total energy, if all of it was measured.
    pub fn finish(self) -> Option<Joules> {
        self.recorder.finish().total.joules
    }
}
