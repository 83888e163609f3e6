//! Ranks methods by energy. Each unit's energy is divided among the stack samples taken while it ran.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use meters::{Joules, Usage};

use super::Sampling;
use crate::domain::hotspot::{Hotspot, Hotspots, Mock};
use crate::domain::method::Method;
use crate::domain::unit::UnitId;
use crate::jvm::lab::{Lab, SAMPLING_PERIOD};
use crate::platform::gauge::Gauge;

/// The most sampling periods that one stack sample may stand for. It is more than one because Flight Recorder
/// misses some samples. Any time that the samples still do not cover is taken to have been spent outside Java
/// code, and is charged to no method.
const MAX_PERIODS_PER_SAMPLE: u32 = 4;

/// A method is suggested for mocking if it is called by at least this many units whose subject is some other
/// class, and those calls use at least `MIN_MOCK_SHARE` of the tests' energy.
const MIN_MOCK_UNITS: usize = 3;
const MIN_MOCK_SHARE: f64 = 0.02;

pub struct Ranking {
    pub hotspots: Hotspots,
    /// The method of each entry in `hotspots.methods`, in the same order.
    pub methods: Vec<Method>,
}

#[derive(Default)]
struct MethodEnergy {
    /// The energy of the samples in which the method was the innermost of the project's methods on the stack.
    own: Joules,
    samples: usize,
    /// The energy of the method and of everything that it calls, by unit.
    by_unit: BTreeMap<UnitId, Joules>,
    /// The part of `by_unit` in which the call came from another class, so that a mock could replace it.
    from_other_classes: BTreeMap<UnitId, Joules>,
}

impl Sampling {
    pub fn rank(&self, gauge: &Gauge, lab: &Lab) -> Result<Ranking> {
        let stacks = self.stacks(lab)?;
        let rounds: HashMap<&UnitId, usize> = self
            .modules
            .iter()
            .flat_map(|it| it.module.units.iter().map(|unit| (&unit.id, it.rounds)))
            .collect();
        let (mut energies, mut all) = (HashMap::<Method, MethodEnergy>::new(), Joules::default());
        for (unit_run, stacks) in self.unit_runs.iter().zip(&stacks) {
            let Some((joules, usage)) = unit_run.end.and_then(|_| gauge.usage(unit_run.span)) else {
                continue;
            };
            let joules = joules / rounds.get(&unit_run.unit).map_or(1.0, |&rounds| rounds as f64);
            all += joules;
            for stack in stacks {
                attribute(&mut energies, &unit_run.unit, stack, joules * sample_share(&usage, stacks.len()));
            }
        }
        let mut methods: Vec<(Method, Hotspot)> = energies
            .into_iter()
            .map(|(method, energy)| (method.clone(), self.hotspot(&method, &energy, all)))
            .collect();
        methods.sort_by(|a, b| b.1.own_joules.0.total_cmp(&a.1.own_joules.0).then(a.0.cmp(&b.0)));
        let (methods, ranked) = methods.into_iter().unzip();
        let hotspots = Hotspots {
            time: Timestamp::now(),
            meter: gauge.meter.into(),
            rounds: u32::try_from(rounds.into_values().max().unwrap_or_default())?,
            samples: stacks.iter().map(Vec::len).sum(),
            joules: all,
            methods: ranked,
        };
        Ok(Ranking { hotspots, methods })
    }

    /// The stack samples of each entry in `unit_runs`. Each sample is reduced to the frames in the project's
    /// main code.
    fn stacks(&self, lab: &Lab) -> Result<Vec<Vec<Vec<Method>>>> {
        let mut stacks = vec![Vec::new(); self.unit_runs.len()];
        let Some(jvm) = self.modules.iter().find_map(|it| it.jvm.as_ref()) else { return Ok(stacks) };
        let mut method_by_frame: HashMap<String, Option<Method>> = HashMap::new();
        lab.for_each_sample(&jvm.java, |stack| {
            let started_runs = self.unit_runs.partition_point(|unit_run| unit_run.start <= stack.time());
            let Some(index) =
                self.unit_runs[..started_runs].iter().rposition(|unit_run| unit_run.end > Some(stack.time()))
            else {
                return;
            };
            // Time in greentest's own probes is charged to no method.
            let is_in_probe = stack.frames.first().is_some_and(|frame| frame.starts_with("greentest/"));
            let frames = stack.frames.iter().filter(|_| !is_in_probe);
            let project_frames = frames.filter_map(|it| {
                method_by_frame.entry(it.clone()).or_insert_with(|| self.declaring_method(it)).clone()
            });
            stacks[index].push(project_frames.collect());
        })?;
        Ok(stacks)
    }

    /// The method of the project's main code that a frame belongs to. A lambda belongs to the method that
    /// declares it.
    fn declaring_method(&self, frame: &str) -> Option<Method> {
        let method = Method(frame.into());
        let class = self.owning_module(method.class())?.classes.get(method.class())?;
        let name = match method.name().strip_prefix("lambda$").and_then(|name| name.split('$').next()) {
            None => return Some(method),
            Some("static") => "<clinit>",
            Some("new") => "<init>",
            Some(name) => name,
        };
        let candidates =
            class.methods.iter().map(|body| Method(format!("{}.{}", method.class(), body.name).into()));
        let candidates: Vec<Method> = candidates.filter(|candidate| candidate.name() == name).collect();
        // A lambda's name does not say which overload declares it, so if the method is overloaded, list the
        // lambda as a method of its own.
        Some(if let [candidate] = &candidates[..] { candidate.clone() } else { method })
    }

    fn hotspot(&self, method: &Method, energy: &MethodEnergy, all: Joules) -> Hotspot {
        let mut units: Vec<UnitId> = self
            .units_by_method
            .get(method)
            .into_iter()
            .flatten()
            .chain(energy.by_unit.keys())
            .cloned()
            .collect();
        let spent = |unit: &UnitId| energy.by_unit.get(unit).map_or(0.0, |joules| joules.0);
        units.sort_by(|a, b| spent(b).total_cmp(&spent(a)).then(a.cmp(b)));
        units.dedup();
        let class_name = method.top_level_class().rsplit('/').next().unwrap_or_default();
        let tests_another_class =
            |unit: &UnitId| !unit.as_str().rsplit(['.', '/']).next().unwrap_or_default().contains(class_name);
        let saved: Vec<Joules> =
            energy.from_other_classes.iter().filter(|it| tests_another_class(it.0)).map(|it| *it.1).collect();
        let mock = Mock { units: saved.len(), saved_joules: saved.into_iter().sum() };
        let is_worth_mocking = mock.units >= MIN_MOCK_UNITS && mock.saved_joules >= all * MIN_MOCK_SHARE;
        Hotspot {
            id: method.to_string(),
            own_joules: energy.own,
            total_joules: energy.by_unit.values().copied().sum(),
            samples: energy.samples,
            units,
            mock: (is_worth_mocking && method.name() != "<clinit>").then_some(mock),
        }
    }
}

/// One stack sample's share of a unit run's energy. Time in which the CPU was idle is charged to no method.
fn sample_share(usage: &Usage, samples: usize) -> f64 {
    let wall = usage.wall.max(Duration::from_millis(1));
    let busy = usage.cpu.div_duration_f64(wall).min(1.0);
    (busy / samples as f64).min((SAMPLING_PERIOD * MAX_PERIODS_PER_SAMPLE).div_duration_f64(wall))
}

/// Adds one sample's `joules` to each method on its `stack`, which has the innermost frame first.
fn attribute(energies: &mut HashMap<Method, MethodEnergy>, unit: &UnitId, stack: &[Method], joules: Joules) {
    for (depth, method) in stack.iter().enumerate() {
        let energy = energies.entry(method.clone()).or_default();
        if depth == 0 {
            energy.own += joules;
            energy.samples += 1;
        }
        // A recursive method counts once, at its outermost frame.
        let callers = &stack[depth + 1..];
        if !callers.contains(method) {
            *energy.by_unit.entry(unit.clone()).or_default() += joules;
            if callers.first().is_none_or(|caller| caller.top_level_class() != method.top_level_class()) {
                *energy.from_other_classes.entry(unit.clone()).or_default() += joules;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recursive_method_is_billed_once_and_only_the_top_frame_for_itself() {
        let [inner, outer] = ["a/A.inner()V", "a/A.outer()V"].map(|name| Method(name.into()));
        let (mut energies, unit) = (HashMap::new(), UnitId::new("u"));
        attribute(&mut energies, &unit, &[inner.clone(), outer.clone(), outer.clone()], Joules(2.0));
        let figures = |it: &MethodEnergy| (it.own, it.by_unit[&unit], it.from_other_classes.len());
        assert_eq!(figures(&energies[&inner]), (Joules(2.0), Joules(2.0), 0));
        assert_eq!(figures(&energies[&outer]), (Joules(0.0), Joules(2.0), 1));
    }
}
