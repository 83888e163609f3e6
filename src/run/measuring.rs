//! The rounds of `greentest measure`: which units, in what order, and when to stop.

use meters::Joules;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::module_run::ModuleRun;
use super::round_run::RoundRun;
use super::{jit, lineup};
use crate::adapters::Round;
use crate::domain::history::{History, RunId, Subject};
use crate::domain::notice::Notice;
use crate::domain::unit::{ModuleId, UnitId};
use crate::plan::predict::{CostEstimator, Forecast};
use crate::run::events::Purpose;

/// By default a module is measured until the units that hold `COVERED` of its energy are each
/// known to within `PRECISION`, or for `MOST_ROUNDS`.
const COVERED: f64 = 0.9;
const PRECISION: f64 = 0.1;
const MOST_ROUNDS: u32 = 10;

#[derive(Clone, Debug, Default)]
pub struct Measurement {
    /// Exactly this many rounds.
    pub rounds: Option<u32>,
    /// The interrupted runs whose samples count towards this measurement.
    pub resumes: Vec<RunId>,
}

impl Measurement {
    fn limit(&self) -> u32 {
        self.rounds.unwrap_or(MOST_ROUNDS)
    }

    /// How many rounds a unit had been through before this run began.
    fn head_start(&self, history: &History, unit: &UnitId) -> u32 {
        let samples = history.samples_of(&Subject::Unit(unit.clone())).iter();
        let counted = samples.filter(|sample| {
            let record = &history.units[unit];
            self.resumes.contains(&sample.id.0)
                && sample.source == record.source
                && sample.jit == history.jit(&record.module)
        });
        counted.map(|_| 1).sum()
    }

    fn rounds_behind(&self, history: &History, module: &ModuleId) -> u32 {
        history.tests_of(module).map(|unit| self.head_start(history, unit)).min().unwrap_or(0)
    }

    pub(super) fn next_round(
        &self,
        run: &ModuleRun,
        forecast: &Forecast,
        seed: u64,
    ) -> Option<(Round, Purpose)> {
        let (history, module) = (&forecast.history, &run.module.id);
        let earlier: Vec<&RoundRun> = run
            .rounds
            .iter()
            .filter(|round| matches!(round.purpose, Purpose::MeasureOptions { .. }))
            .collect();
        let number = self.rounds_behind(history, module) + earlier.iter().map(|_| 1).sum::<u32>();
        let is_futile =
            earlier.last().is_some_and(|round| !round.attempts.values().any(|attempt| attempt.timed));
        let is_enough = self.rounds.is_none() && number > 0 && is_precise(forecast, module);
        // The tool's reports are those of the last round, and have to show the verdict.
        let misleads =
            run.rounds.last().is_some_and(|last| last.is_trial() && !jit::agree(&run.rounds[0], last));
        if (number >= self.limit() || is_futile || is_enough) && !misleads {
            return None;
        }
        let mut units: Vec<&UnitId> = history.tests_of(module).collect();
        units.retain(|unit| {
            run.module.control.cannot_trim.is_some() || self.head_start(history, unit) <= number
        });
        // The first round is in the tool's order, for the verdict. After it, another unit pays for
        // the warm-up each time.
        let may_reorder = !earlier.is_empty() && run.module.control.cannot_order.is_none();
        if may_reorder {
            units.shuffle(&mut ChaCha8Rng::seed_from_u64(seed.wrapping_add(number.into())));
            let has_led = |unit: &UnitId| earlier.iter().any(|round| round.started.first() == Some(unit));
            let leader = units.iter().position(|unit| !has_led(unit)).unwrap_or(0);
            units.rotate_left(leader);
        }
        let purpose = Purpose::MeasureOptions { number: number + 1, of: self.rounds };
        Some((lineup::round(history, module, &[&units], may_reorder), purpose))
    }

    /// What is still to come in these modules after `done` rounds in this run, if all their units
    /// have a profile.
    pub(super) fn expected(&self, forecast: &Forecast, modules: &[ModuleId], done: u32) -> Option<Notice> {
        let history = &forecast.history;
        let is_known = |module| {
            history.modules.contains_key(module)
                && history.tests_of(module).all(|unit| forecast.profile(unit).is_some())
        };
        let left = |module| self.limit().saturating_sub(self.rounds_behind(history, module) + done);
        let cost = |module| {
            CostEstimator::default().charge(forecast, history.tests_of(module)).total()
                * f64::from(left(module))
        };
        let tested = modules.iter().filter(|module| history.tests_of(module).next().is_some());
        let rounds = tested.map(left).max().filter(|&rounds| rounds > 0 && modules.iter().all(is_known))?;
        let what =
            if let [module] = modules { module.to_string() } else { format!("{} modules", modules.len()) };
        Some(Notice::ExpectedCost {
            what,
            rounds,
            exact: self.rounds.is_some(),
            cost: modules.iter().map(cost).sum(),
        })
    }
}

fn is_precise(forecast: &Forecast, module: &ModuleId) -> bool {
    let profiles = || forecast.history.tests_of(module).filter_map(|unit| forecast.profile(unit));
    let all: Joules = profiles().map(|profile| profile.mean.joules).sum();
    let known: Joules =
        profiles().filter(|profile| profile.is_known_to(PRECISION)).map(|profile| profile.mean.joules).sum();
    known >= all * COVERED
}
