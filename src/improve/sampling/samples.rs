//! Gives each run of a unit its energy, and the stacks that Flight Recorder took while it ran.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use meters::{Joules, Usage};

use super::Sampling;
use crate::domain::method::Method;
use crate::domain::unit::UnitId;
use crate::jvm::lab::{Lab, SAMPLING_PERIOD};
use crate::platform::gauge::Gauge;

/// The most sampling periods that one stack sample may stand for. It is more than one because Flight Recorder
/// misses some samples. Any time that the samples still do not cover is taken to have been spent outside Java
/// code, and is charged to no method.
const MAX_PERIODS_PER_SAMPLE: u32 = 4;

/// A thread that runs a test has a frame from one of these packages.
const TEST_FRAMEWORKS: [&str; 3] = ["org/junit/", "junit/", "org/testng/"];

/// One run of a unit, whose energy is known.
pub struct MeasuredRun {
    pub unit: UnitId,
    /// One over the number of rounds. Sums that are weighted by it are means for one round.
    pub weight: f64,
    pub joules: Joules,
    pub usage: Usage,
    pub samples: Vec<Stack>,
    /// Each sleep of a thread that was running a test, with its length.
    pub sleeps: Vec<(Stack, Duration)>,
}

pub struct Stack {
    /// The project's own frames, innermost first.
    pub frames: Vec<Frame>,
    /// One of the unit's tests had ended when the stack was taken.
    pub is_after_first_test: bool,
}

#[derive(Clone)]
pub struct Frame {
    pub method: Method,
    pub is_test_code: bool,
}

impl MeasuredRun {
    /// The energy that one sample is estimated to stand for, in one round.
    pub fn joules_per_sample(&self) -> Joules {
        let limit = self.share_of_wall_time(SAMPLING_PERIOD * MAX_PERIODS_PER_SAMPLE);
        self.joules * self.weight * self.busy_share_per_sample().min(limit)
    }

    /// The energy that one sample stands for, in one round, if all of the CPU time went to Java code. On a busy machine
    /// that can be far more than the estimate: Flight Recorder drops a sample if the thread gets no CPU within 2 ms.
    pub fn max_joules_per_sample(&self) -> Joules {
        self.joules * self.weight * self.busy_share_per_sample()
    }

    /// Time in which the CPU was idle is charged to no sample.
    fn busy_share_per_sample(&self) -> f64 {
        self.share_of_wall_time(self.usage.cpu).min(1.0) / self.samples.len() as f64
    }

    fn share_of_wall_time(&self, time: Duration) -> f64 {
        time.div_duration_f64(self.usage.wall.max(Duration::from_millis(1)))
    }
}

impl Sampling {
    /// Can be called only once, since it takes the runs' figures from the gauge.
    pub fn measured_runs(&self, gauge: &Gauge, lab: &Lab) -> Result<Vec<MeasuredRun>> {
        let rounds: HashMap<&UnitId, usize> = (self.modules.iter())
            .flat_map(|it| it.module.units.iter().map(|unit| (&unit.id, it.rounds)))
            .collect();
        let measure = |run: &super::UnitRun| {
            let (joules, usage) = run.end.and_then(|_| gauge.usage(run.span))?;
            let weight = rounds.get(&run.unit).map_or(1.0, |&rounds| (rounds as f64).recip());
            Some(MeasuredRun {
                unit: run.unit.clone(),
                weight,
                joules,
                usage,
                samples: Vec::new(),
                sleeps: Vec::new(),
            })
        };
        let mut runs: Vec<Option<MeasuredRun>> = self.unit_runs.iter().map(measure).collect();
        let Some(jvm) = self.modules.iter().find_map(|it| it.jvm.as_ref()) else {
            return Ok(runs.into_iter().flatten().collect());
        };
        let mut known_frames: HashMap<String, Option<Frame>> = HashMap::new();
        lab.for_each_sample(&jvm.java, |sample| {
            let started = self.unit_runs.partition_point(|run| run.start <= sample.time());
            let index = self.unit_runs[..started].iter().rposition(|run| run.end > Some(sample.time()));
            let Some((index, run)) = index.and_then(|index| Some((index, runs[index].as_mut()?))) else {
                return;
            };
            // Time in greentest's own probes is charged to no method.
            let is_in_probe = sample.frames.first().is_some_and(|frame| frame.starts_with("greentest/"));
            let frames = sample.frames.iter().filter(|_| !is_in_probe).filter_map(|name| {
                known_frames.entry(name.clone()).or_insert_with(|| self.project_frame(name)).clone()
            });
            let stack = Stack {
                frames: frames.collect(),
                is_after_first_test: self.unit_runs[index]
                    .first_test_end
                    .is_some_and(|end| end < sample.time()),
            };
            if sample.slept().is_zero() {
                run.samples.push(stack);
            } else if sample.frames.iter().any(|frame| TEST_FRAMEWORKS.iter().any(|it| frame.starts_with(it)))
            {
                run.sleeps.push((stack, sample.slept()));
            }
        })?;
        Ok(runs.into_iter().flatten().collect())
    }

    /// `None` if the frame is a library's. A lambda belongs to the method that declares it.
    fn project_frame(&self, frame: &str) -> Option<Frame> {
        let method = Method(frame.into());
        let class = self.modules.iter().find_map(|it| it.classes.get(method.class()))?;
        let is_test_code = self.owning_module(method.class()).is_none();
        let name = match method.name().strip_prefix("lambda$").and_then(|name| name.split('$').next()) {
            None => return Some(Frame { method, is_test_code }),
            Some("static") => "<clinit>",
            Some("new") => "<init>",
            Some(name) => name,
        };
        let candidates =
            class.methods.iter().map(|body| Method(format!("{}.{}", method.class(), body.name).into()));
        let candidates: Vec<Method> = candidates.filter(|candidate| candidate.name() == name).collect();
        // A lambda's name does not say which overload declares it, so if the method is overloaded, list the
        // lambda as a method of its own.
        let method = if let [candidate] = &candidates[..] { candidate.clone() } else { method };
        Some(Frame { method, is_test_code })
    }
}
