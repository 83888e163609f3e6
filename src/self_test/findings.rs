//! Judges a self-test's recording, and says in plain words whether each meter can be trusted.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use meters::{Joules, Kind, Watts};
use serde::Serialize;

use super::recording::{Load, MeterRecording, Recording, Step};
use crate::domain::cost::Time;
use crate::report::escape_controls;

/// All cores must draw at least this many times the idle power.
const MIN_RISE: f64 = 1.1;
/// A step with this many times the mean power of all cores is a jump, and no load.
const JUMP_FACTOR: f64 = 3.0;
/// A CPU may pass its power limit by this factor for a moment.
const LIMIT_TOLERANCE: f64 = 1.2;
/// Twice the work has to give between these multiples of the energy above idle. Clock speeds change with the load.
const RATIO_RANGE: [f64; 2] = [1.5, 2.7];
/// Two meters of the whole package may differ by this factor. Apple's figure for each process leaves out shared parts
/// of the chip, so it gets the second.
const MAX_DISAGREEMENT: [f64; 2] = [1.3, 1.8];
/// With a longer period, most test classes get only a share of a reading.
const COARSE_PERIOD: Duration = Duration::from_millis(250);
/// RAPL's own period, which is shorter than greentest polls.
const FINEST_PERIOD: Duration = Duration::from_millis(1);
/// The loads are not known if other programs keep more than this many CPUs busy.
const MAX_OTHER_LOAD: f64 = 0.3;

#[derive(Serialize)]
pub struct Assessment {
    /// Whether the meter that greentest would use, which is the first, can be trusted.
    pub trusted: bool,
    /// Other programs disturbed the test.
    pub busy: bool,
    pub meters: Vec<MeterAssessment>,
    /// Each meter that could not be opened, and why.
    pub unavailable: Vec<String>,
}

#[derive(Serialize)]
pub struct MeterAssessment {
    pub name: String,
    pub trusted: bool,
    pub idle_watts: Option<Watts>,
    pub one_core_watts: Option<Watts>,
    pub all_cores_watts: Option<Watts>,
    /// The energy above idle of twice the work, as a multiple of that of the work.
    pub ratio: Option<f64>,
    pub resolution_seconds: f64,
    /// Why the meter cannot be trusted.
    pub faults: Vec<String>,
    /// What to keep in mind even if it can.
    pub cautions: Vec<String>,
}

impl Assessment {
    pub fn of(recording: &Recording) -> Self {
        let steps = || recording.meters.iter().take(1).flat_map(|meter| &meter.steps);
        let busy = steps().map(|it| it.other_cpu_seconds).sum::<f64>()
            > MAX_OTHER_LOAD * steps().map(|it| it.seconds).sum::<f64>();
        let assess = |meter: &MeterRecording| {
            let others: Vec<&MeterRecording> =
                recording.meters.iter().filter(|it| !std::ptr::eq(*it, meter)).collect();
            MeterAssessment::of(meter, &others, busy)
        };
        let meters: Vec<MeterAssessment> = recording.meters.iter().map(assess).collect();
        let unavailable =
            recording.unavailable.iter().map(|it| format!("{}: {}", it.name, it.reason)).collect();
        Self { trusted: meters.first().is_some_and(|meter| meter.trusted), busy, meters, unavailable }
    }
}

/// The mean power under a load. `None` if any of its energy is unknown.
fn power(meter: &MeterRecording, load: Load) -> Option<Watts> {
    let steps = || meter.steps.iter().filter(|step| step.load == load);
    let joules: Joules = steps().map(|step| step.joules).sum::<Option<_>>()?;
    Some(Watts(joules.0 / steps().map(|step| step.seconds).sum::<f64>())).filter(|watts| watts.0.is_finite())
}

fn above_idle(meter: &MeterRecording, load: Load) -> Option<f64> {
    Some(power(meter, load)?.0 - power(meter, Load::Idle)?.0)
}

impl MeterAssessment {
    fn of(meter: &MeterRecording, others: &[&MeterRecording], is_busy: bool) -> Self {
        let ratio = above_idle(meter, Load::DoubleWork).zip(above_idle(meter, Load::SingleWork));
        let ratio = ratio.map(|(double, single)| double / single).filter(|ratio| ratio.is_finite());
        let period = meter.steps.iter().map(|step| step.period_seconds).fold(0.0, f64::max);
        let period = Duration::try_from_secs_f64(period).unwrap_or_default().max(FINEST_PERIOD);
        let is_coarse = period > COARSE_PERIOD;
        let wrong_ratio = ratio
            .filter(|ratio| !is_coarse && !(RATIO_RANGE[0]..=RATIO_RANGE[1]).contains(ratio))
            .map(|ratio| format!("twice the work gave {ratio:.1} times the energy above idle"));
        let load_faults = [does_not_follow_load(meter), wrong_ratio].into_iter().filter(|_| !is_busy);
        let faults: Vec<String> = [lost_readings(meter), jumps(meter), exceeds_limit(meter)]
            .into_iter()
            .chain(load_faults)
            .chain(others.iter().map(|other| disagreement(meter, other)))
            .flatten()
            .collect();
        let cautions = [
            is_coarse.then_some("it is coarse, so most tests get only a share of one reading"),
            others
                .is_empty()
                .then_some("there is no second meter, so an error by a constant factor could go unseen"),
        ];
        Self {
            name: meter.name.clone(),
            trusted: faults.is_empty() && !is_busy && ratio.is_some(),
            idle_watts: power(meter, Load::Idle),
            one_core_watts: power(meter, Load::OneCore),
            all_cores_watts: power(meter, Load::AllCores),
            ratio,
            resolution_seconds: period.as_secs_f64(),
            faults,
            cautions: cautions.into_iter().flatten().map(str::to_owned).collect(),
        }
    }
}

fn lost_readings(meter: &MeterRecording) -> Option<String> {
    let lost = meter.steps.iter().filter(|step| step.joules.is_none()).count();
    let cause = meter.fault.as_deref().unwrap_or("the machine slept, or the test was stopped");
    let cure = if cause.contains("reset") { ", or wraps before the range that it states" } else { "" };
    (lost > 0).then(|| format!("{lost} of {} readings were lost: {cause}{cure}", meter.steps.len()))
}

fn jumps(meter: &MeterRecording) -> Option<String> {
    let watts = |step: &Step| Some(step.joules?.0 / step.seconds);
    let busiest = meter.steps.iter().filter(|step| step.load == Load::AllCores).filter_map(watts);
    let usual = Some(busiest.collect::<Vec<f64>>()).filter(|all| !all.is_empty());
    let usual = crate::domain::statistics::median(usual?);
    let peak = meter.steps.iter().filter_map(watts).fold(0.0, f64::max);
    (peak > JUMP_FACTOR * usual).then(|| {
        format!("it jumps to {peak:.0} W where all cores draw {usual:.0} W, as when it wraps before the range that it states")
    })
}

fn exceeds_limit(meter: &MeterRecording) -> Option<String> {
    let (Watts(watts), Watts(limit)) = power(meter, Load::AllCores).zip(meter.limit_watts)?;
    (watts > LIMIT_TOLERANCE * limit).then(|| {
        format!("it reads {watts:.0} W, but the CPU is limited to {limit:.0} W, so it counts too much")
    })
}

fn does_not_follow_load(meter: &MeterRecording) -> Option<String> {
    let (Watts(idle), Watts(busy)) = power(meter, Load::Idle).zip(power(meter, Load::AllCores))?;
    (busy <= MIN_RISE * idle).then(|| {
        format!("it does not follow the load: {idle:.1} W when idle, and {busy:.1} W with all cores busy")
    })
}

fn disagreement(meter: &MeterRecording, other: &MeterRecording) -> Option<String> {
    let has_rusage = [meter, other].iter().any(|it| it.name == Kind::Rusage.name());
    let factor = above_idle(meter, Load::AllCores)? / above_idle(other, Load::AllCores)?;
    let limit = MAX_DISAGREEMENT[usize::from(has_rusage)];
    (!(limit.recip()..=limit).contains(&factor))
        .then(|| format!("it reads {factor:.1} times what {} does, so one of the two is wrong", other.name))
}

impl Display for Assessment {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for line in &self.unavailable {
            writeln!(f, "Not tested, {}.", escape_controls(line))?;
        }
        for meter in &self.meters {
            let watts = [meter.idle_watts, meter.one_core_watts, meter.all_cores_watts];
            let [idle, one, all] =
                watts.map(|it| it.map_or("unknown".to_owned(), |it| format!("{:.1} W", it.0)));
            writeln!(f, "\n{}: idle {idle}, one core {one}, all cores {all}.", escape_controls(&meter.name))?;
            meter.ratio.iter().try_for_each(|it| {
                writeln!(f, "  Twice the work gave {it:.2} times the energy above idle.")
            })?;
            meter.faults.iter().try_for_each(|fault| writeln!(f, "  Fault: {}.", escape_controls(fault)))?;
            meter.cautions.iter().try_for_each(|caution| writeln!(f, "  Caution: {caution}."))?;
        }
        match self.meters.first() {
            None => {
                write!(f, "\nNo meter works here. Energy is modelled, and may be off by a factor of 2 to 3.")
            }
            Some(meter) if meter.trusted => write!(
                f,
                "\nThe figures from {} can be trusted. It resolves {}: a shorter test gets a share of one reading.",
                escape_controls(&meter.name),
                Time(Duration::from_secs_f64(meter.resolution_seconds))
            ),
            Some(meter) if meter.faults.is_empty() => {
                write!(
                    f,
                    "\nThe test was disturbed, so it shows nothing. Close other programs, and run it again."
                )
            }
            Some(meter) => write!(
                f,
                "\nThe figures from {} cannot be trusted. `--meter` chooses another meter, or the model.",
                escape_controls(&meter.name)
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A meter on four cores that draws 10 W, and 8 W more for each busy one. `reads` distorts each step's watts.
    fn meter(name: &str, reads: impl Fn(usize, f64) -> Option<f64>) -> MeterRecording {
        let loads = [
            (Load::Idle, 0.0),
            (Load::OneCore, 1.0),
            (Load::AllCores, 4.0),
            (Load::SingleWork, 0.3),
            (Load::DoubleWork, 0.6),
        ];
        let step = |(index, (load, busy)): (usize, (Load, f64))| Step {
            load,
            seconds: 1.0,
            cpu_seconds: busy,
            other_cpu_seconds: 0.0,
            joules: reads(index, 10.0 + 8.0 * busy).map(Joules),
            period_seconds: 0.0,
        };
        let steps = loads.into_iter().cycle().take(20).enumerate().map(step).collect();
        MeterRecording {
            name: name.into(),
            description: String::new(),
            limit_watts: None,
            fault: None,
            steps,
        }
    }

    fn report(meters: Vec<MeterRecording>) -> String {
        Assessment::of(&Recording { machine: String::new(), cpus: 4, meters, unavailable: Vec::new() })
            .to_string()
    }

    #[test]
    fn each_fault_is_named() {
        let (sound, doubled) = (meter("perf", |_, it| Some(it)), meter("powercap", |_, it| Some(2.0 * it)));
        let with = |change: fn(&mut Step)| {
            let mut meter = sound.clone();
            meter.steps.iter_mut().for_each(change);
            vec![meter]
        };
        for (meters, words) in [
            (vec![sound.clone(), sound.clone()], "perf can be trusted"),
            (vec![doubled.clone(), sound.clone()], "2.0 times what perf does"),
            (vec![MeterRecording { limit_watts: Some(Watts(45.0)), ..doubled.clone() }], "limited to 45 W"),
            (vec![doubled], "no second meter"),
            (vec![meter("a", |_, _| Some(20.0))], "does not follow the load"),
            (vec![meter("a", |step, it| (step < 7).then_some(it))], "13 of 20 readings were lost"),
            (vec![meter("a", |step, it| Some(if step == 6 { 900.0 } else { it }))], "jumps to 900 W"),
            (vec![meter("a", |_, it| Some(it + (it - 10.0).powi(2)))], "twice the work gave 3.4 times"),
            (with(|step| step.period_seconds = 2.0), "it is coarse"),
            (with(|step| step.other_cpu_seconds = 1.0), "was disturbed"),
            (Vec::new(), "No meter works here"),
        ] {
            let report = report(meters);
            assert!(report.contains(words), "{words}: {report}");
        }
    }
}
