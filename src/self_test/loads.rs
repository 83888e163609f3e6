//! Runs each load while every meter records.

use std::num::NonZero;
use std::thread;
use std::time::{Duration, Instant};

use meters::{Calibration, Kind, Meter, Recorder, Unavailable};

use super::recording::{Load, MeterRecording, Recording, Step, UnavailableMeter};
use crate::platform::interrupt;

/// Idle comes again after the heaviest load, and the last two take turns, so that a drift in power affects both.
const LOADS: [Load; 8] = [
    Load::Idle,
    Load::OneCore,
    Load::AllCores,
    Load::Idle,
    Load::SingleWork,
    Load::DoubleWork,
    Load::SingleWork,
    Load::DoubleWork,
];
const STEP: Duration = Duration::from_millis(300);
const STEPS_PER_LOAD: u32 = 8;
pub const DURATION: Duration = STEP.saturating_mul(STEPS_PER_LOAD * 8);

/// Also returns each recorded meter's calibration. With no meter that has opened, no load is run.
pub fn record(
    machine: &str,
    opened: Vec<(Kind, Result<Meter, Unavailable>)>,
) -> (Recording, Vec<Calibration>) {
    let cpus = thread::available_parallelism().map_or(1, NonZero::get);
    let mut recording =
        Recording { machine: machine.to_owned(), cpus, meters: Vec::new(), unavailable: Vec::new() };
    let mut recorders = Vec::new();
    for (kind, meter) in opened {
        let name = kind.name().to_owned();
        match meter {
            Ok(meter) => {
                let (description, limit_watts) = (meter.describe(), meter.power_limit());
                recording.meters.push(MeterRecording {
                    name,
                    description,
                    limit_watts,
                    fault: None,
                    steps: Vec::new(),
                });
                recorders.push(Recorder::start(meter));
            }
            Err(why) => {
                recording.unavailable.push(UnavailableMeter { name, reason: why.reason().to_owned() });
            }
        }
    }
    let loads = || LOADS.into_iter().flat_map(|load| (0..STEPS_PER_LOAD).map(move |_| load));
    for load in loads().take_while(|_| !recorders.is_empty() && interrupt::signal().is_none()) {
        let spans: Vec<_> = recorders.iter().map(|recorder| recorder.begin(None)).collect();
        run_step(load, cpus);
        recorders.iter().zip(spans).for_each(|(recorder, span)| recorder.end(span));
    }
    let finish = |(recorder, meter): (Recorder, &mut MeterRecording)| {
        let recorded = recorder.finish();
        let steps = loads().zip(recorded.spans).map(|(load, (_, usage))| Step {
            load,
            seconds: usage.wall.as_secs_f64(),
            cpu_seconds: usage.cpu.as_secs_f64(),
            other_cpu_seconds: usage.other_cpu.as_secs_f64(),
            joules: usage.meter_joules,
            period_seconds: usage.period.as_secs_f64(),
        });
        (meter.steps, meter.fault) = (steps.collect(), recorded.fault);
        recorded.calibration
    };
    let calibrations = recorders.into_iter().zip(&mut recording.meters).map(finish).collect();
    (recording, calibrations)
}

fn run_step(load: Load, cpus: usize) {
    let start = Instant::now();
    let (threads, working) = match load {
        Load::Idle => (0, Duration::ZERO),
        Load::OneCore => (1, STEP),
        Load::AllCores => (cpus, STEP),
        Load::SingleWork => (1, STEP / 3),
        Load::DoubleWork => (1, STEP * 2 / 3),
    };
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| work_until(start + working));
        }
    });
    thread::sleep(STEP.saturating_sub(start.elapsed()));
}

fn work_until(end: Instant) {
    let mut hash = blake3::hash(b"");
    while Instant::now() < end {
        for _ in 0..100 {
            hash = std::hint::black_box(blake3::hash(hash.as_bytes()));
        }
    }
}
