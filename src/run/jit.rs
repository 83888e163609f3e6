//! Chooses between the project's own JIT settings and the quick JIT, for each module and each round.
//!
//! `greentest measure` repeats a module's first round with the quick JIT. If this trial gives the same results,
//! the better JIT is stored for later runs. If the quick JIT later causes a failure, the module goes back to the
//! project's settings.

use super::attempt::Attempt;
use super::events::Purpose;
use super::module_run::ModuleRun;
use super::modules::Modules;
use super::round_builder::PlannedRound;
use super::round_run::RoundRun;
use super::{Policy, verdict};
use crate::adapters::Round;
use crate::domain::build_kind::JitTier;
use crate::domain::cost::Cost;
use crate::domain::history::{History, RunId, Subject};
use crate::domain::unit::UnitId;

/// The quick JIT is chosen if it takes less energy, and at most this multiple of the time.
const MAX_TIME_RATIO: f64 = 1.1;

/// A decision on a module's JIT.
#[derive(Clone, Copy)]
pub struct Choice {
    /// The better JIT for the whole module. `None` if the quick JIT must not be used for any of its rounds.
    pub jit: Option<JitTier>,
    /// The quick JIT's energy and time as multiples of those under the project's default JIT, if they could be
    /// compared.
    pub ratios: Option<(f64, f64)>,
}

/// Whether this run has still to try the quick JIT on a module. A resumed measurement does not, since the
/// interrupted run has tried the quick JIT already.
fn is_trial_due(policy: &Policy, run: &ModuleRun) -> bool {
    policy.measurement.as_ref().is_some_and(|measurement| measurement.resumed_runs.is_empty())
        && run.module().control.can_choose_jit
        && !run.module().is_named_or_debugged
        && !run.rounds().iter().any(RoundRun::is_jit_trial)
}

/// The JIT for a module's next round. An order check or a hunt has to use the project's default JIT. A rerun has
/// to use the same JIT as the round that failed.
pub fn for_round(
    policy: &Policy,
    history: &History,
    run: &ModuleRun,
    spec: &Round,
    purpose: Purpose,
) -> JitTier {
    match purpose {
        Purpose::JitTrial => JitTier::Quick,
        Purpose::RunAlone | Purpose::OrderCheck | Purpose::Hunting { .. } => JitTier::ProjectDefault,
        Purpose::Rerun => spec.jit,
        _ if is_trial_due(policy, run) => JitTier::ProjectDefault,
        // Use the quick JIT for a part of the module if it is better for that part. Do not switch under a budget,
        // which relies on profiles that were measured with the module's JIT.
        Purpose::Testing
            if spec.trimmed && policy.budget.is_none() && is_quick_better(history, run, spec) =>
        {
            JitTier::Quick
        }
        _ => history.jit(&run.module().id),
    }
}

/// Whether the quick JIT is better for just this round's units. A few tests with hot loops can make the quick JIT
/// worse for the whole module, although it is still better for a round without those tests.
fn is_quick_better(history: &History, run: &ModuleRun, spec: &Round) -> bool {
    let module = &run.module().id;
    let units = spec.units.iter().filter(|unit| !history.units[*unit].has_no_tests);
    let subjects = units.cloned().map(Subject::Unit).chain([Subject::Launch(module.clone())]);
    let mean = |subject: &Subject, jit| {
        let samples = history.samples_of(subject).iter();
        Cost::mean(samples.filter(|sample| sample.jit == jit).map(|sample| sample.cost))
    };
    let [default_cost, quick_cost] = [JitTier::ProjectDefault, JitTier::Quick]
        .map(|jit| subjects.clone().map(|subject| mean(&subject, jit)).sum::<Option<Cost>>());
    history.jits.contains_key(module)
        && default_cost
            .zip(quick_cost)
            .is_some_and(|(default_cost, quick_cost)| is_better(ratios(default_cost, quick_cost)))
}

/// The JIT of the test JVM in which a subject's latest cost arose. `payer` is the unit that was running.
pub fn of_subject(
    modules: &Modules,
    history: &History,
    subject: &Subject,
    payer: Option<&UnitId>,
) -> Option<JitTier> {
    let (Subject::Launch(module) | Subject::Close(module)) = subject else {
        return Some(modules.latest_attempt(payer?, history)?.jit);
    };
    Some(modules.get(module)?.rounds().iter().rfind(|round| !round.started.is_empty())?.spec.jit)
}

/// Plans the trial of the quick JIT, if the trial is due and the first round has measured at least one unit to
/// compare with.
pub fn plan_trial(policy: &Policy, run: &ModuleRun) -> Option<PlannedRound> {
    let first = run.rounds().first().filter(|_| is_trial_due(policy, run))?;
    let is_measured = first.attempts.values().any(|attempt| attempt.is_timed);
    is_measured.then(|| PlannedRound::new(first.spec.clone(), Purpose::JitTrial))
}

/// Compares the two JITs, if the module's last round was the trial.
pub fn evaluate_trial(run: &ModuleRun, history: &History, run_id: RunId) -> Option<Choice> {
    let (first, trial) = (run.rounds().first()?, run.rounds().last().filter(|round| round.is_jit_trial())?);
    let cost = |unit, jit| first_sample_cost(history, run_id, unit, jit);
    let costs = first
        .started
        .iter()
        .filter_map(|unit| Some([cost(unit, JitTier::ProjectDefault)?, cost(unit, JitTier::Quick)?]));
    let [default_cost, quick_cost] = costs
        .fold([Cost::default(); 2], |[a, b], [default_cost, quick_cost]| [a + default_cost, b + quick_cost]);
    let ratios = (have_same_results(first, trial) && default_cost.joules.0 > 0.0)
        .then(|| ratios(default_cost, quick_cost));
    let jit = ratios.map(|ratios| if is_better(ratios) { JitTier::Quick } else { JitTier::ProjectDefault });
    Some(Choice { jit, ratios })
}

/// Rules out the quick JIT if a unit failed under it and not in the reference round.
pub fn drop_if_it_caused_failure(run: &ModuleRun, history: &History) -> Option<Choice> {
    let results = run.results();
    let mut passed = results.reference_round()?.attempts.iter().filter(|(_, attempt)| !attempt.has_failed());
    let caused_failure = passed.any(|(unit, _)| {
        results.attempts(unit).any(|attempt| attempt.jit == JitTier::Quick && attempt.has_failed())
    });
    (caused_failure && history.jits.contains_key(&run.module().id))
        .then_some(Choice { jit: None, ratios: None })
}

/// The cost of a unit's first sample under `jit` in this run, plus the cost of each fixture that the unit is the
/// first to use.
fn first_sample_cost(history: &History, run_id: RunId, unit: &UnitId, jit: JitTier) -> Option<Cost> {
    let first_sample = |subject: Subject| {
        let mut samples = history.samples_of(&subject).iter();
        samples.find(|sample| sample.id.0 == run_id && sample.jit == jit).map(|sample| sample.cost)
    };
    let record = &history.units[unit];
    let is_first_user = |fixture| {
        history.tests_of(&record.module).find(|user| history.units[*user].fixtures.contains(fixture))
            == Some(unit)
    };
    let fixtures = record.fixtures.iter().filter(|&fixture| is_first_user(fixture));
    let fixture_costs = fixtures.filter_map(|fixture| first_sample(Subject::Fixture(fixture.clone())));
    Some(first_sample(Subject::Unit(unit.clone()))? + fixture_costs.sum())
}

/// The quick JIT's energy and time as multiples of those under the project's default JIT.
fn ratios(default_cost: Cost, quick_cost: Cost) -> (f64, f64) {
    (quick_cost.joules.0 / default_cost.joules.0, quick_cost.time.div_duration_f64(default_cost.time))
}

fn is_better((energy, time): (f64, f64)) -> bool {
    energy < 1.0 && time <= MAX_TIME_RATIO
}

/// Whether both rounds ran the same units, each with the same outcome and the same numbers of passed and failed
/// cases.
pub fn have_same_results(a: &RoundRun, b: &RoundRun) -> bool {
    let result =
        |attempt: &Attempt| (verdict::attempt_outcome(attempt), attempt.passed, attempt.failing.len());
    a.passed == b.passed
        && a.attempts.len() == b.attempts.len()
        && a.attempts.iter().all(|(unit, attempt)| b.attempts.get(unit).map(result) == Some(result(attempt)))
}
