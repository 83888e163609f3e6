//! The test stand: a warm JVM for each module, in which units run against one variant after another.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::outcome::Fate;
use crate::domain::cost::Cost;
use crate::domain::method::Method;
use crate::domain::unit::UnitId;
use crate::improve::sampling::Sampling;
use crate::jvm::lab::{Classes, Lab, Likeness, Runner, Silence};
use crate::platform::gauge::Gauge;

/// For the original, whose time is not known yet.
const FIRST_PATIENCE: Duration = Duration::from_mins(10);
/// On top of twice the original's time; and more in a new JVM, which has its libraries to load.
const GRACE: Duration = Duration::from_secs(1);
const COLD_GRACE: Duration = Duration::from_secs(8);

pub struct Tester {
    pub unit: UnitId,
    class: String,
    module: usize,
    pub reaches: bool,
    pub is_chosen: bool,
    /// What it takes on the original, and what it took last.
    time: Duration,
    latest: Duration,
    tries: u32,
    kills: u32,
}

impl Tester {
    pub fn new(unit: UnitId, class: &str, module: usize, reaches: bool, is_chosen: bool) -> Self {
        Self {
            unit,
            class: class.to_owned(),
            module,
            reaches,
            is_chosen,
            time: Duration::ZERO,
            latest: Duration::ZERO,
            tries: 0,
            kills: 0,
        }
    }

    /// Its time for each failure that it can be expected to find.
    fn price(&self) -> f64 {
        let prior = if self.reaches { 1.0 } else { 0.001 };
        self.time.as_secs_f64() * f64::from(self.tries + 2) / (f64::from(self.kills) + prior)
    }
}

pub struct VariantRunner<'a> {
    lab: &'a Lab,
    sampling: &'a Sampling,
    gauge: &'a Gauge,
    pub testers: Vec<Tester>,
    runners: HashMap<usize, Runner>,
    is_frugal: bool,
    is_quick: bool,
}

/// One variant's run.
pub struct Lap {
    pub failure: Option<Fate>,
    /// `None` if the meter lost it.
    pub cost: Option<Cost>,
    /// A JVM had to be started for it.
    pub was_cold: bool,
}

impl<'a> VariantRunner<'a> {
    pub fn new(lab: &'a Lab, sampling: &'a Sampling, gauge: &'a Gauge, testers: Vec<Tester>) -> Self {
        Self { lab, sampling, gauge, testers, runners: HashMap::new(), is_frugal: true, is_quick: true }
    }

    /// Times every unit on the marked original. Those that pass only under Maven are taken out, and returned.
    pub fn admit(&mut self, marked: &Classes) -> Result<Vec<UnitId>> {
        let mut failing = self.try_all(marked)?;
        if !failing.is_empty() {
            self.is_frugal = false;
            let still_failing = self.try_all(marked)?;
            self.is_frugal = still_failing.len() >= failing.len();
            if !self.is_frugal {
                failing = still_failing;
            }
        }
        self.testers.retain(|tester| !failing.contains(&tester.unit));
        Ok(failing)
    }

    fn try_all(&mut self, classes: &Classes) -> Result<Vec<UnitId>> {
        self.runners.clear();
        let mut failing = Vec::new();
        for place in 0..self.testers.len() {
            let Tester { module, .. } = self.testers[place];
            if !self.runners.contains_key(&module) {
                self.runner(module)?.0.load(classes)?;
            }
            if self.run_one(place, FIRST_PATIENCE).is_some() {
                failing.push(self.testers[place].unit.clone());
            }
        }
        self.note_times();
        Ok(failing)
    }

    /// After a run of the original. The first had a cold JVM and marks in it, and would let a hang go on for long.
    pub fn note_times(&mut self) {
        self.testers.iter_mut().for_each(|tester| tester.time = tester.latest);
    }

    /// What the marked original has noted: the statements that ran, and calls to compare variants on.
    pub fn marks(&mut self) -> Result<(BTreeSet<usize>, String)> {
        let (mut hits, mut calls) = (BTreeSet::new(), Vec::new());
        for runner in self.runners.values_mut() {
            let (own_hits, own_calls) = runner.marks()?;
            hits.extend(own_hits);
            calls.extend((!own_calls.is_empty()).then_some(own_calls));
        }
        // `admit` may have changed its mind since these started.
        self.runners.clear();
        Ok((hits, calls.join(" ")))
    }

    /// Runs the chosen units until one fails, those first that find a failure for the least.
    pub fn lap(&mut self, classes: &Classes) -> Result<Lap> {
        self.testers.sort_by(|a, b| a.price().total_cmp(&b.price()));
        self.run(classes, |tester| tester.is_chosen)
    }

    /// Runs the units that reach the method in new JVMs, with the project's own JIT.
    pub fn fresh_lap(&mut self, classes: &Classes) -> Result<Lap> {
        self.runners.clear();
        self.is_quick = false;
        let lap = self.run(classes, |tester| tester.reaches);
        self.is_quick = true;
        self.runners.clear();
        lap
    }

    /// If the JVM does not survive, that counts against the new one.
    pub fn compare(
        &mut self,
        method: &Method,
        old: &Classes,
        new: &Classes,
        calls: &str,
    ) -> Result<Likeness> {
        let module = self
            .testers
            .iter()
            .filter(|it| it.reaches)
            .map(|it| it.module)
            .max()
            .context("no unit is left")?;
        let runner = self.runner(module)?.0;
        let likeness = runner.compare(&method.0, old, new, calls);
        if likeness.is_err() || runner.is_spoilt {
            self.runners.remove(&module);
        }
        Ok(likeness.unwrap_or(Likeness { differs: true, inputs: 0 }))
    }

    fn run(&mut self, classes: &Classes, is_wanted: fn(&Tester) -> bool) -> Result<Lap> {
        let places: Vec<usize> =
            (0..self.testers.len()).filter(|&place| is_wanted(&self.testers[place])).collect();
        let mut cold = BTreeSet::new();
        for module in places.iter().map(|&place| self.testers[place].module).collect::<BTreeSet<_>>() {
            let (runner, is_new) = self.runner(module)?;
            cold.extend(is_new.then_some(module));
            if runner.load(classes).is_err() {
                self.runners.remove(&module);
                return Ok(Lap { failure: Some(Fate::Crashed), cost: None, was_cold: false });
            }
        }
        let was_cold = !cold.is_empty();
        let (failure, cost) = self.gauge.measure(|| {
            places.into_iter().find_map(|place| {
                let tester = &mut self.testers[place];
                let grace = if cold.contains(&tester.module) { COLD_GRACE } else { GRACE };
                // Under the project's own JIT, the original has not been timed.
                let patience = if self.is_quick { 2 * tester.time + grace } else { FIRST_PATIENCE };
                tester.tries += 1;
                self.run_one(place, patience).inspect(|_| self.testers[place].kills += 1)
            })
        });
        Ok(Lap { failure, cost, was_cold })
    }

    /// How it failed, if it did.
    fn run_one(&mut self, place: usize, patience: Duration) -> Option<Fate> {
        let (tester, start) = (&mut self.testers[place], Instant::now());
        let Some(runner) = self.runners.get_mut(&tester.module) else { return Some(Fate::Crashed) };
        let result = runner.passes(&tester.class, patience);
        tester.latest = start.elapsed();
        if result.is_err() || runner.is_spoilt {
            self.runners.remove(&tester.module);
        }
        match result {
            Ok(passes) => (!passes).then_some(Fate::Failed),
            Err(Silence::TimedOut) => Some(Fate::TimedOut),
            Err(Silence::Exited) => Some(Fate::Crashed),
        }
    }

    /// Also says whether it is new.
    fn runner(&mut self, module: usize) -> Result<(&mut Runner, bool)> {
        Ok(match self.runners.entry(module) {
            Entry::Occupied(runner) => (runner.into_mut(), false),
            Entry::Vacant(place) => {
                let jvm = self.sampling.modules[module].jvm.as_ref().context("the module was not sampled")?;
                (place.insert(Runner::start(self.lab, jvm, self.is_frugal, self.is_quick)?), true)
            }
        })
    }
}
