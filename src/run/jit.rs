//! Chooses each module's JIT, by running the first round of a measurement again with the quick one.

use super::attempt::Attempt;
use super::module_run::ModuleRun;
use super::round_run::RoundRun;
use super::state::RunState;
use crate::adapters::Round;
use crate::domain::build_kind::JitTier;
use crate::domain::cost::Cost;
use crate::domain::history::Subject;
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::run::events::Purpose;

/// The quick JIT may take this much of the time, if it takes less energy.
const SLOWEST: f64 = 1.1;

impl RunState {
    /// Whether this run compares the JITs for a module. A measurement that is resumed has done so before.
    fn compares_jits(&self, run: &ModuleRun) -> bool {
        let is_fresh =
            self.policy.measurement.as_ref().is_some_and(|measurement| measurement.resumes.is_empty());
        is_fresh && run.module.control.can_choose_jit && !run.module.asked_for
    }

    /// The JIT for a module's next round. What judges a result has to run as the project has it.
    pub(super) fn jit_for(&self, run: &ModuleRun, round: &Round, purpose: Purpose) -> JitTier {
        match purpose {
            Purpose::JitTrial => JitTier::Quick,
            Purpose::OrderCheck | Purpose::Hunting { .. } => JitTier::Own,
            Purpose::Rerun => round.jit,
            _ if self.compares_jits(run) && run.trial().is_none() => JitTier::Own,
            // A budget rests on the profiles, which are of the module's JIT.
            Purpose::Testing
                if round.trimmed && self.budget_tracker.is_none() && self.suits_quick(run, round) =>
            {
                JitTier::Quick
            }
            _ => self.history().jit(&run.module.id),
        }
    }

    /// A few hot loops can decide against the quick JIT for a module. It is still better for a round without them.
    fn suits_quick(&self, run: &ModuleRun, round: &Round) -> bool {
        let history = self.history();
        let units = round.units.iter().filter(|unit| !history.units[*unit].has_no_tests);
        let subjects = units.cloned().map(Subject::Unit).chain([Subject::Launch(run.module.id.clone())]);
        let mean = |subject: &Subject, jit| {
            Cost::mean(
                history
                    .samples_of(subject)
                    .iter()
                    .filter(|sample| sample.jit == jit)
                    .map(|sample| sample.cost),
            )
        };
        let [own, quick] = [JitTier::Own, JitTier::Quick]
            .map(|jit| subjects.clone().map(|it| mean(&it, jit)).sum::<Option<Cost>>());
        history.jits.contains_key(&run.module.id)
            && own.zip(quick).is_some_and(|(own, quick)| is_better(ratios(own, quick)))
    }

    /// The JIT of the test JVM in which something was spent last.
    pub(super) fn jit_of(&self, subject: &Subject, payer: Option<&UnitId>) -> Option<JitTier> {
        let (Subject::Launch(module) | Subject::Close(module)) = subject else {
            return Some(self.latest(payer?)?.jit);
        };
        let rounds = &self.modules[self.index_of(module)?].rounds;
        Some(rounds.iter().rfind(|round| !round.started.is_empty())?.round.jit)
    }

    pub(super) fn jit_trial(&self, run: &ModuleRun) -> Option<(Round, Purpose)> {
        let first = run.rounds.first().filter(|_| self.compares_jits(run) && run.trial().is_none())?;
        first.attempts.values().any(|attempt| attempt.timed).then(|| (first.round.clone(), Purpose::JitTrial))
    }

    /// Decides, if the round that has just ended was the trial.
    pub(super) fn judge_jit_trial(&mut self, index: usize) {
        let run = &self.modules[index];
        let (Some(own), Some(quick)) = (run.rounds.first(), run.rounds.last().filter(|it| it.is_trial()))
        else {
            return;
        };
        let costs = own
            .started
            .iter()
            .filter_map(|unit| Some([self.cost(unit, JitTier::Own)?, self.cost(unit, JitTier::Quick)?]));
        let [then, now] = costs.fold([Cost::default(); 2], |[a, b], [own, quick]| [a + own, b + quick]);
        let ratios = (agree(own, quick) && then.joules.0 > 0.0).then(|| ratios(then, now));
        let chosen = if ratios.is_some_and(is_better) { JitTier::Quick } else { JitTier::Own };
        self.notices.push(Notice::JitTried { module: run.module.id.clone(), chosen, ratios });
        self.choose_jit(index, ratios.map(|_| chosen));
    }

    pub(super) fn choose_jit(&mut self, index: usize, jit: Option<JitTier>) {
        let module = self.modules[index].module.id.clone();
        self.forecast.history.jits.remove(&module);
        self.forecast.history.jits.extend(jit.map(|jit| (module.clone(), jit)));
        self.forecast.refresh(std::slice::from_ref(&module));
        self.jits_chosen.push((module, jit));
    }

    /// What a unit, with the fixtures that it was the first to use, first cost in this run under a JIT.
    fn cost(&self, unit: &UnitId, jit: JitTier) -> Option<Cost> {
        let first = |subject: Subject| {
            self.history()
                .samples_of(&subject)
                .iter()
                .find(|it| it.id.0 == self.id && it.jit == jit)
                .map(|it| it.cost)
        };
        let history = self.history();
        let record = &history.units[unit];
        let is_first_user = |fixture| {
            history.tests_of(&record.module).find(|it| history.units[*it].fixtures.contains(fixture))
                == Some(unit)
        };
        let fixtures = record.fixtures.iter().filter(|&fixture| is_first_user(fixture));
        Some(
            first(Subject::Unit(unit.clone()))?
                + fixtures.filter_map(|it| first(Subject::Fixture(it.clone()))).sum(),
        )
    }
}

/// Of energy, and of time.
fn ratios(own: Cost, quick: Cost) -> (f64, f64) {
    (quick.joules.0 / own.joules.0, quick.time.div_duration_f64(own.time))
}

fn is_better((energy, time): (f64, f64)) -> bool {
    energy < 1.0 && time <= SLOWEST
}

/// Whether every unit ended alike in both.
pub fn agree(a: &RoundRun, b: &RoundRun) -> bool {
    let result = |attempt: &Attempt| (attempt.outcome(), attempt.passed, attempt.failing.len());
    a.passed == b.passed
        && a.attempts.len() == b.attempts.len()
        && a.attempts.iter().all(|(unit, attempt)| b.attempts.get(unit).map(result) == Some(result(attempt)))
}
