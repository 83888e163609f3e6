//! What a run writes into the [`History`] of its modules and units, for later runs to plan with.

use super::module_run::ModuleRun;
use super::round_run::RoundRun;
use super::sources::Source;
use super::verdict;
use crate::adapters::{Module, Unit};
use crate::domain::history::{History, ModuleRecord, RunId, UnitRecord};
use crate::domain::unit::{ModuleId, Outcome, UnitId};
use crate::select::{Selection, Selections};

/// Records a ready module's list of units. Drops the module's stored choice of JIT if this run cannot use that
/// choice. `packages` says that the build goes beyond testing.
pub fn record_module(history: &mut History, module: &Module, packages: bool) {
    if !module.control.can_choose_jit || module.is_named_or_debugged {
        history.jits.remove(&module.id);
    }
    let record = ModuleRecord {
        project: module.project.clone(),
        units: module.units.iter().map(|unit| unit.id.clone()).collect(),
        process_per_unit: module.control.process_per_unit,
        needs_packaging: packages
            && history.modules.get(&module.id).is_none_or(|known| known.needs_packaging),
    };
    history.modules.insert(module.id.clone(), record);
}

/// Records the units that the user has just added to a module. Units can also appear because this is the module's
/// first run, or because its set-up has changed, as when a profile includes more classes. So they count as added
/// only if some other unit has a pass with the current set-up.
pub fn record_added_units(history: &mut History, module: &Module, selections: &Selections) {
    if !selections
        .units
        .values()
        .any(|selection| *selection == Selection::Unaffected || selection.is_edited())
    {
        return;
    }
    for unit in module.units.iter().filter(|unit| selections.units.get(&unit.id) == Some(&Selection::NoPass))
    {
        history.units.entry(unit.id.clone()).or_insert_with(|| UnitRecord {
            last_passed_source: Some(UnitRecord::NOT_YET_WRITTEN),
            ..UnitRecord::new(module.id.clone())
        });
    }
}

/// Records a unit's current source and inputs, and, if they have changed, forgets what held only for the earlier
/// source and inputs.
pub fn record_unit<'a>(
    history: &'a mut History,
    module: &ModuleId,
    unit: &Unit,
    source: &Source,
    selection: &Selection,
    leaves_out_unaffected: bool,
) -> &'a UnitRecord {
    let record = history.units.entry(unit.id.clone()).or_insert_with(|| UnitRecord::new(module.clone()));
    let may_be_fixed = selection.change().is_some_and(|change| change.may_fix_failure);
    if record.source != source.fingerprint || record.changes != selection.changes() || may_be_fixed {
        (record.original_order_failure, record.unchecked_failure) = (None, false);
        record.changes = selection.changes();
    }
    if record.source != source.fingerprint {
        record.source = source.fingerprint;
        record.has_no_tests = !unit.may_hold_tests;
    }
    // Clear `has_no_tests` if the unit's inputs may have changed. A class that was found to hold no test may have
    // inherited a test since, with no edit to its own source.
    let lacks_pass = *selection == Selection::NoPass && leaves_out_unaffected;
    if unit.may_hold_tests && (lacks_pass || matches!(selection, Selection::Changed(..))) {
        record.has_no_tests = false;
    }
    record.path.clone_from(&source.path);
    record
}

/// Records the results of a round that counts towards the verdict. Call this once no rerun can change those
/// results.
pub fn record_round(history: &mut History, run: &ModuleRun, round: &RoundRun) {
    let not_started = round.spec.units.iter().filter(|unit| !round.attempts.contains_key(unit));
    for unit in not_started.chain(&round.started) {
        let Some(record) = history.units.get_mut(unit) else { continue };
        let Some(attempt) = round.attempts.get(unit) else {
            // If the gate stopped the unit in a process that units share, the unit holds tests: such a process
            // asks the gate only about classes that do.
            record.has_no_tests &= !round.was_stopped(unit) || run.module().control.process_per_unit;
            // If a round passed with no failing case and never reached the unit, the unit holds no tests: such a
            // round runs every unit that holds a test, unless the gate stops it.
            record.has_no_tests |=
                round.passed == Some(true) && round.never_reached(unit) && !round.had_failing_case();
            continue;
        };
        record.has_no_tests = false;
        record.deferred_since = None;
        record.unchecked_failure = attempt.has_failed()
            && !attempt.is_like_plain_run
            && !attempt.may_have_failed_from_jit()
            && attempt.failure_fingerprint() != record.original_order_failure;
        record.unstoppable = attempt.unstoppable;
        if run.shares_fixtures(round) {
            record.fixtures.clone_from(&attempt.fixtures);
        }
        match verdict::attempt_outcome(attempt) {
            _ if !attempt.flaked.is_empty() => {
                record.failure_history.record_flake(attempt.flaked.iter().cloned());
            }
            Outcome::Failed => record.failure_history.record_failure(),
            Outcome::Passed => {
                record.last_passed_source = Some(record.source);
                record.failure_history.record_pass();
            }
            Outcome::Skipped => record.last_passed_source = Some(record.source),
            _ => {}
        }
        if attempt.is_like_plain_run && !run.module().is_named_or_debugged {
            record.original_order_failure = attempt.failure_fingerprint();
        }
    }
}

/// Records which of a module's units the budget has deferred, so that they come first next time. A unit that was
/// deferred before keeps the id of the run that first deferred it.
pub fn record_deferrals<'a>(
    history: &mut History,
    module: &ModuleId,
    deferred: impl Iterator<Item = &'a UnitId>,
    run: RunId,
) {
    for unit in deferred {
        if let Some(record) = history.units.get_mut(unit).filter(|record| record.module == *module) {
            record.deferred_since.get_or_insert(run);
        }
    }
}
