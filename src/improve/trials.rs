//! Judges variants by a quick and rough measure, against the original on the same tests.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};

use super::Fitness;
use super::edit::{Edit, Patch};
use super::outcome::{Fate, Variant};
use super::target::Target;
use super::variant_runner::{Lap, VariantRunner};
use crate::domain::cost::Cost;
use crate::domain::statistics::{deviation, median};
use crate::domain::unit::UnitId;
use crate::jvm::lab::Classes;
use crate::platform::interrupt;

/// The original is measured so often at first, and its latest so many figures are the baseline.
const BASELINE: usize = 5;
/// Long laps vary less, so from this many seconds on, three will do.
const LONG_LAP: u64 = 3;
const SMALLEST_GAIN: f64 = 0.03;

pub struct Trials<'a> {
    pub target: Target,
    pub stand: VariantRunner<'a>,
    pub fitness: Fitness,
    pub original: Classes,
    calls: String,
    baseline: Vec<f64>,
    /// What one run of the original costs.
    pub lap: Cost,
    pub noise: f64,
    best: f64,
    /// Each distinct bytecode, with how it was judged.
    seen: HashMap<Classes, Judgement>,
}

#[derive(Clone)]
pub struct Judgement {
    /// The first patch that gave this bytecode.
    pub patch: Patch,
    /// Against the original. Infinite if it failed.
    pub ratio: f64,
    pub compared_inputs: usize,
}

impl<'a> Trials<'a> {
    /// Also returns the units that are left out, since they pass only under Maven.
    pub fn prepare(
        mut target: Target,
        mut stand: VariantRunner<'a>,
        fitness: Fitness,
    ) -> Result<(Self, Vec<UnitId>)> {
        let [original, marked] = [target.subject.source.clone(), target.subject.marked()].map(|source| {
            let compiled = target.compiler.compile(&source)?;
            compiled
                .map_err(|fault| anyhow!("{} does not compile outside Maven: {fault}", target.file.display()))
        });
        let original = original?;
        let left_out = stand.admit(&marked?)?;
        ensure!(
            stand.testers.iter().any(|it| it.reaches) && stand.testers.iter().any(|it| it.is_chosen),
            "no unit that reaches {} passes outside Surefire, so no variant can be tested",
            target.method
        );
        let (executed, calls) = stand.marks()?;
        for statement in executed {
            target.subject.statements[statement].is_executed = true;
        }
        let seen = HashMap::from([(
            original.clone(),
            Judgement { patch: Patch::new(), ratio: 1.0, compared_inputs: 0 },
        )]);
        let (baseline, lap) = Default::default();
        Ok((
            Self { target, stand, fitness, original, calls, baseline, lap, noise: 0.0, best: 1.0, seen },
            left_out,
        ))
    }

    /// Measures the original against itself.
    pub fn find_noise(&mut self) -> Result<()> {
        while self.baseline.len() < if self.lap.time.as_secs() < LONG_LAP { BASELINE } else { 3 } {
            self.time_original()?;
        }
        // One disturbed lap is no reason to give up.
        let mut figures = self.baseline.clone();
        figures.sort_by(f64::total_cmp);
        figures.truncate(BASELINE - 1);
        self.noise = deviation(&figures).unwrap_or_default() / median(figures);
        Ok(())
    }

    /// A variant whose ratio is below this may be a real gain.
    pub fn threshold(&self) -> f64 {
        1.0 - (2.0 * self.noise).clamp(SMALLEST_GAIN, 0.25)
    }

    /// Those below the threshold, the best first.
    pub fn promising(&self) -> Vec<Judgement> {
        let mut promising: Vec<Judgement> =
            self.seen.values().filter(|it| it.ratio < self.threshold()).cloned().collect();
        promising.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
        promising
    }

    pub fn compile(&mut self, patch: &[Edit]) -> Result<Option<Classes>> {
        Ok(self.target.compiler.compile(&self.target.subject.patched(patch))?.ok())
    }

    pub fn judge(&mut self, patch: &Patch) -> Result<(Judgement, Variant)> {
        let edits = patch.iter().map(|&edit| self.target.subject.describe(edit)).collect();
        let mut variant = Variant { edits, fate: Fate::Uncompilable, ratio: None, test_joules: None };
        let mut judgement = Judgement { patch: patch.clone(), ratio: f64::INFINITY, compared_inputs: 0 };
        let Some(classes) = self.compile(patch)? else { return Ok((judgement, variant)) };
        if let Some(earlier) = self.seen.get(&classes) {
            return Ok((
                Judgement { patch: patch.clone(), ..earlier.clone() },
                Variant { fate: Fate::Duplicate, ..variant },
            ));
        }
        let lap = self.stand.lap(&classes)?;
        variant.test_joules = lap.cost.map(|cost| cost.joules);
        match self.screen(&classes, lap, &mut judgement)? {
            Ok(ratio) => (judgement.ratio, variant.ratio, variant.fate) = (ratio, Some(ratio), Fate::Passed),
            Err(fate) => variant.fate = fate,
        }
        ensure!(interrupt::signal().is_none(), "interrupted");
        self.best = self.best.min(judgement.ratio);
        self.seen.insert(classes, judgement.clone());
        Ok((judgement, variant))
    }

    fn screen(
        &mut self,
        classes: &Classes,
        lap: Lap,
        judgement: &mut Judgement,
    ) -> Result<Result<f64, Fate>> {
        let mut ratio = match self.warm(classes, lap)? {
            Ok(cost) => self.fitness.of(cost) / self.usual(),
            Err(fate) => return Ok(Err(fate)),
        };
        if ratio >= self.threshold() {
            return Ok(Ok(ratio));
        }
        // A record is more often luck, or a machine that has gone quiet, than a gain.
        if ratio < self.best {
            let original = self.time_original()?;
            let lap = self.stand.lap(classes)?;
            match self.warm(classes, lap)? {
                Ok(cost) => ratio = ratio.max(self.fitness.of(cost) / original),
                Err(fate) => return Ok(Err(fate)),
            }
        }
        if ratio < self.threshold() && !self.calls.is_empty() {
            let likeness = self.stand.compare(&self.target.method, &self.original, classes, &self.calls)?;
            judgement.compared_inputs = likeness.inputs;
            return Ok(if likeness.differs { Err(Fate::Differs) } else { Ok(ratio) });
        }
        Ok(Ok(ratio))
    }

    /// A lap in a new JVM, or one that the meter lost, is taken again.
    fn warm(&mut self, classes: &Classes, mut lap: Lap) -> Result<Result<Cost, Fate>> {
        if lap.failure.is_none() && (lap.was_cold || lap.cost.is_none()) {
            lap = self.stand.lap(classes)?;
        }
        match (lap.failure, lap.cost) {
            (Some(fate), _) => Ok(Err(fate)),
            (None, Some(cost)) => Ok(Ok(cost)),
            (None, None) => bail!("the meter gives no figure; see `greentest doctor`"),
        }
    }

    fn time_original(&mut self) -> Result<f64> {
        let original = self.original.clone();
        for _ in 0..3 {
            let lap = self.stand.lap(&original)?;
            if let Ok(cost) = self.warm(&original, lap)? {
                self.stand.note_times();
                self.lap = cost;
                self.baseline.push(self.fitness.of(cost));
                return Ok(self.fitness.of(cost));
            }
        }
        bail!(
            "the unchanged method no longer passes: a test is flaky, or a variant has damaged the copy's files"
        )
    }

    fn usual(&self) -> f64 {
        median(self.baseline[self.baseline.len().saturating_sub(BASELINE)..].to_vec())
    }
}
