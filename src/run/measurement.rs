//! The rounds of `greentest measure`: which units, in what order, and when to stop.

use meters::Joules;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::jit;
use super::module_run::ModuleRun;
use super::round_builder::{self, PlannedRound};
use super::round_run::RoundRun;
use crate::domain::history::{History, RunId, Subject};
use crate::domain::notice::Notice;
use crate::domain::statistics::t_95;
use crate::domain::unit::{ModuleId, UnitId};
use crate::plan::predict::{CostEstimator, Forecast, Profile};
use crate::run::events::Purpose;

/// By default, measuring a module stops once its precisely known units make up `ENERGY_COVERAGE` of its energy, or
/// after `MAX_ROUNDS` rounds. A unit is precisely known if its margin is at most `PRECISION` of its mean.
const ENERGY_COVERAGE: f64 = 0.9;
const PRECISION: f64 = 0.1;
const MAX_ROUNDS: u32 = 10;
/// Fewer rounds say too little of how much the samples vary.
const MIN_ROUNDS_TO_GIVE_UP: u32 = 4;

#[derive(Clone, Debug, Default)]
pub struct Measurement {
    /// Run exactly this many rounds, rather than stop when the profiles are precise enough.
    pub rounds: Option<u32>,
    /// The interrupted runs whose samples count towards this measurement.
    pub resumed_runs: Vec<RunId>,
}

impl Measurement {
    fn round_limit(&self) -> u32 {
        self.rounds.unwrap_or(MAX_ROUNDS)
    }

    /// How many rounds a unit had been through in the interrupted runs that this measurement resumes.
    fn resumed_rounds(&self, history: &History, unit: &UnitId) -> u32 {
        let samples = history.samples_of(&Subject::Unit(unit.clone())).iter();
        let counted = samples.filter(|sample| {
            let record = &history.units[unit];
            self.resumed_runs.contains(&sample.id.0)
                && sample.source == record.source
                && sample.jit == history.jit(&record.module)
        });
        counted.map(|_| 1).sum()
    }

    fn resumed_rounds_of_module(&self, history: &History, module: &ModuleId) -> u32 {
        history.tests_of(module).map(|unit| self.resumed_rounds(history, unit)).min().unwrap_or(0)
    }

    /// Whether the samples vary so much that even the most rounds would not make the module's profiles precise.
    pub(super) fn cannot_converge(&self, forecast: &Forecast, module: &ModuleId) -> bool {
        let can_converge = |profile: &Profile| {
            let samples = profile.used.max(MAX_ROUNDS as usize);
            let margin = profile.deviation.map(|it| it * (t_95(samples - 1) / (samples as f64).sqrt()));
            profile.used < 3 || margin.is_none_or(|margin| margin <= profile.mean.joules * PRECISION)
        };
        self.rounds.is_none() && !is_mostly(forecast, module, can_converge)
    }

    pub(super) fn next_round(&self, run: &ModuleRun, forecast: &Forecast, seed: u64) -> Option<PlannedRound> {
        let (history, module) = (&forecast.history, &run.module().id);
        let earlier_rounds: Vec<&RoundRun> =
            run.rounds().iter().filter(|round| matches!(round.purpose, Purpose::Measuring { .. })).collect();
        let number =
            self.resumed_rounds_of_module(history, module) + earlier_rounds.iter().map(|_| 1).sum::<u32>();
        let measures_nothing = earlier_rounds
            .last()
            .is_some_and(|round| !round.attempts.values().any(|attempt| attempt.is_timed));
        let is_precise = is_mostly(forecast, module, |profile| profile.has_margin_within(PRECISION));
        let is_enough = (self.rounds.is_none() && number > 0 && is_precise)
            || (number >= MIN_ROUNDS_TO_GIVE_UP && self.cannot_converge(forecast, module));
        // Run one more round if the last round was a JIT trial whose results differ from the first round's. The
        // tool's report files come from the last round, and have to agree with the verdict.
        let reports_are_misleading = run
            .rounds()
            .last()
            .is_some_and(|last| last.is_jit_trial() && !jit::have_same_results(&run.rounds()[0], last));
        if (number >= self.round_limit() || measures_nothing || is_enough) && !reports_are_misleading {
            return None;
        }
        let mut units: Vec<&UnitId> = history.tests_of(module).collect();
        units.retain(|unit| {
            run.module().control.cannot_omit_units.is_some() || self.resumed_rounds(history, unit) <= number
        });
        // The first round is in the tool's order, so that it gives the verdict. The later rounds each start with a
        // different unit, since the first unit in a process pays for the warm-up.
        let may_reorder = !earlier_rounds.is_empty() && run.module().control.cannot_order.is_none();
        if may_reorder {
            units.shuffle(&mut ChaCha8Rng::seed_from_u64(seed.wrapping_add(number.into())));
            let has_run_first =
                |unit: &UnitId| earlier_rounds.iter().any(|round| round.started.first() == Some(unit));
            let first = units.iter().position(|unit| !has_run_first(unit)).unwrap_or(0);
            units.rotate_left(first);
        }
        let purpose = Purpose::Measuring { number: number + 1, of: self.rounds };
        Some(PlannedRound::new(round_builder::of_units(history, module, &[&units], may_reorder), purpose))
    }

    /// The notice of what these modules' remaining rounds will cost, after `done` rounds in this run. `None`
    /// unless all their units have a profile.
    pub(super) fn expected_cost(
        &self,
        forecast: &Forecast,
        modules: &[ModuleId],
        done: u32,
    ) -> Option<Notice> {
        let history = &forecast.history;
        let is_known = |module| {
            history.modules.contains_key(module)
                && history.tests_of(module).all(|unit| forecast.profile(unit).is_some())
        };
        let rounds_left =
            |module| self.round_limit().saturating_sub(self.resumed_rounds_of_module(history, module) + done);
        let cost = |module| {
            CostEstimator::default().charge(forecast, history.tests_of(module)).total()
                * f64::from(rounds_left(module))
        };
        let tested = modules.iter().filter(|module| history.tests_of(module).next().is_some());
        let rounds =
            tested.map(rounds_left).max().filter(|&rounds| rounds > 0 && modules.iter().all(is_known))?;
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

/// Whether the profiles for which `holds` is true make up `ENERGY_COVERAGE` of the module's energy.
fn is_mostly(forecast: &Forecast, module: &ModuleId, holds: impl Fn(&Profile) -> bool) -> bool {
    let profiles = || forecast.history.tests_of(module).filter_map(|unit| forecast.profile(unit));
    let all: Joules = profiles().map(|profile| profile.mean.joules).sum();
    let known: Joules = profiles().filter(|profile| holds(profile)).map(|profile| profile.mean.joules).sum();
    known >= all * ENERGY_COVERAGE
}
