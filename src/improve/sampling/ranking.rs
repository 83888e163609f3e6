//! Ranks methods by energy. Each unit's energy is divided among the stack samples taken while it ran.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;
use meters::{Joules, Kind};

use super::Sampling;
use super::samples::MeasuredRun;
use crate::domain::cost::Cost;
use crate::domain::hotspot::{Hotspot, Hotspots, Mock};
use crate::domain::method::Method;
use crate::domain::unit::UnitId;

/// A method is suggested for mocking if it is called by at least this many units whose subject is some other
/// class, and those calls use at least `MIN_MOCK_SHARE` of the tests' energy.
const MIN_MOCK_UNITS: usize = 3;
const MIN_MOCK_SHARE: f64 = 0.02;

pub struct Ranking {
    pub hotspots: Hotspots,
    /// The method of each entry in `hotspots.methods`, in the same order.
    pub methods: Vec<Method>,
    /// Each unit's mean cost in one round.
    pub unit_costs: HashMap<UnitId, Cost>,
    /// What each method and its calls take in one round, if all the CPU time without a sample was like the rest.
    pub max_joules: HashMap<Method, Joules>,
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
    pub fn rank(&self, runs: &[MeasuredRun], meter: Kind) -> Ranking {
        let (mut energies, mut unit_costs) = (HashMap::new(), HashMap::<UnitId, Cost>::new());
        let mut max_joules = HashMap::<Method, Joules>::new();
        for run in runs {
            *unit_costs.entry(run.unit.clone()).or_default() +=
                Cost { joules: run.joules, time: run.usage.wall } * run.weight;
            for sample in &run.samples {
                let main_code = sample.frames.iter().filter(|frame| !frame.is_test_code);
                let stack: Vec<Method> = main_code.map(|frame| frame.method.clone()).collect();
                attribute(&mut energies, &run.unit, &stack, run.joules_per_sample());
                // A recursive method counts once.
                for method in stack.into_iter().collect::<HashSet<_>>() {
                    *max_joules.entry(method).or_default() += run.max_joules_per_sample();
                }
            }
        }
        let all = unit_costs.values().map(|cost| cost.joules).sum();
        let mut methods: Vec<(Method, Hotspot)> = energies
            .into_iter()
            .map(|(method, energy)| (method.clone(), self.hotspot(&method, &energy, all)))
            .collect();
        methods.sort_by(|a, b| b.1.own_joules.0.total_cmp(&a.1.own_joules.0).then(a.0.cmp(&b.0)));
        let (methods, ranked) = methods.into_iter().unzip();
        let hotspots = Hotspots {
            time: Timestamp::now(),
            meter: meter.into(),
            rounds: self
                .modules
                .iter()
                .filter_map(|it| u32::try_from(it.rounds).ok())
                .max()
                .unwrap_or_default(),
            samples: runs.iter().map(|run| run.samples.len()).sum(),
            joules: all,
            methods: ranked,
        };
        Ranking { hotspots, methods, unit_costs, max_joules }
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
    use std::time::Duration;

    use meters::Usage;

    use super::super::samples::{Frame, Stack};
    use super::*;

    /// A run in which every sample has this `stack`, with the innermost frame first.
    fn run_with_stack(unit: &str, stack: &[&str]) -> MeasuredRun {
        let frames = stack.iter().map(|name| Frame { method: Method((*name).into()), is_test_code: false });
        let mut usage = Usage::default();
        (usage.wall, usage.cpu) = (Duration::from_millis(5), Duration::from_millis(5));
        MeasuredRun {
            unit: UnitId::new(unit),
            weight: 1.0,
            joules: Joules(1.0),
            usage,
            samples: vec![Stack { frames: frames.collect(), is_after_first_test: false }],
            sleeps: Vec::new(),
        }
    }

    #[test]
    fn a_mock_counts_only_calls_from_other_classes_in_units_that_test_something_else() {
        let stack = ["t/Work.burn()V", "t/Work.hash()V", "t/Door.open()V"];
        let runs =
            ["ATest", "BTest", "CTest", "DoorTest"].map(|it| run_with_stack(&format!("app/t.{it}"), &stack));
        let ranking = Sampling::default().rank(&runs, Kind::Model);
        let mock = |id: &str| {
            let hotspot = ranking.hotspots.methods.iter().find(|it| it.id == id).unwrap();
            hotspot.mock.as_ref().map(|mock| (mock.units, mock.saved_joules))
        };
        assert_eq!(mock("t.Work#hash()"), Some((4, Joules(4.0))));
        assert_eq!(mock("t.Door#open()"), Some((3, Joules(3.0))));
        assert_eq!(mock("t.Work#burn()"), None);
    }

    #[test]
    fn dropped_samples_lower_a_methods_estimate_but_not_its_maximum() {
        let method = "t/Work.burn()V";
        let mut run = run_with_stack("app/t.WorkTest", &[method, method]);
        (run.usage.wall, run.usage.cpu) = (Duration::from_millis(1280), Duration::from_millis(640));
        let ranking = Sampling::default().rank(&[run], Kind::Model);
        assert_eq!(ranking.hotspots.methods[0].total_joules, Joules(1.0 / 64.0));
        assert_eq!(ranking.max_joules[&Method(method.into())], Joules(0.5));
    }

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
