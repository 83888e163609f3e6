//! Estimates how likely a unit is to fail, for `--order auto`. The constants are chosen by judgement, and
//! serve only to rank the units.

use std::collections::BTreeSet;

use crate::domain::history::UnitRecord;
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::UnitId;
use crate::flaky::model::terms;
use crate::select::{Change, Selection};

/// The chance of failure if one of the unit's inputs has changed.
const AFFECTED_CHANCE: f64 = 0.1;
/// Added to `AFFECTED_CHANCE` in full if the unit is named after what changed, as `CartTest` is after `Cart`.
const SIMILAR_NAME_CHANCE: f64 = 0.5;
/// The chance of failure if the unit has never passed, or has not passed since its own source was edited.
const NEVER_PASSED_CHANCE: f64 = 0.5;
/// The chance of failure if the unit failed last time. If the unit has passed `n` times since, the chance is
/// divided by `n + 1`. Once `n` reaches `PASSES_TO_FORGET`, the failure is ignored.
const FAILED_LAST_TIME_CHANCE: f64 = 0.7;
const PASSES_TO_FORGET: u32 = 10;
/// If the unit has a pass for its current inputs, the chance that comes from a past failure is multiplied by this
/// factor.
const UNAFFECTED_FACTOR: f64 = 0.1;

/// The unit's chance of failure, or `None` if there is no evidence either way. `selection` is `None` until the
/// unit's module is built.
pub fn chance(unit: &UnitId, record: &UnitRecord, selection: Option<&Selection>) -> Option<f64> {
    let passes = record.failure_history.passes_since.filter(|&passes| passes < PASSES_TO_FORGET);
    let failed = passes.map(|passes| FAILED_LAST_TIME_CHANCE / f64::from(1 + passes));
    let changed = match selection {
        Some(Selection::Unaffected) => return Some(UNAFFECTED_FACTOR * failed.unwrap_or(0.0)),
        Some(Selection::Changed(Change { input, .. })) if input.kind != InputKind::Setting => {
            Some(AFFECTED_CHANCE + SIMILAR_NAME_CHANCE * name_similarity(unit, input).powi(2))
        }
        // Give a chance of 0 to a unit that uses something which greentest cannot observe, so that the unit runs
        // last. What it loads or leaves open would keep later units from getting a valid pass.
        Some(Selection::Always(input)) if input.kind == InputKind::Outside => Some(0.0),
        _ => None,
    };
    let never_passed = (record.last_passed_source != Some(record.source)).then_some(NEVER_PASSED_CHANCE);
    [failed, changed, never_passed].into_iter().flatten().reduce(|a, b| a + b - a * b)
}

/// Of all the words in the unit's name and the changed input's name, the fraction that occur in both. Words such
/// as "test" are ignored, so the result is 1 for `CartTest` and `Cart.total()`.
fn name_similarity(unit: &UnitId, change: &Input) -> f64 {
    let words = |name: Option<&str>| -> BTreeSet<String> {
        let words = terms::parts(name.unwrap_or_default()).map(str::to_lowercase);
        words.filter(|word| !["test", "tests", "it", "spec"].contains(&word.as_str())).collect()
    };
    // Reduce the input's name to the bare name of its class or file. Cut off a method's descriptor first, since it
    // may hold slashes. Then drop the folders, and the method name or file extension after the dot.
    let path = change.name.split('(').next().unwrap_or_default();
    let change_words = words(path.rsplit('/').next().and_then(|name| name.split(['.', '$']).next()));
    let unit_words = words(unit.as_str().rsplit(['/', '.']).next().and_then(|name| name.split('@').next()));
    unit_words.intersection(&change_words).count() as f64
        / unit_words.union(&change_words).count().max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::unit::{Fingerprint, ModuleId};

    fn passed() -> UnitRecord {
        UnitRecord { last_passed_source: Some(Fingerprint::default()), ..UnitRecord::new(ModuleId::new("m")) }
    }

    fn of(unit: &str, record: &UnitRecord, selection: &Selection) -> Option<f64> {
        chance(&UnitId::new(unit), record, Some(selection))
    }

    #[test]
    fn the_nearer_a_name_is_to_the_change_the_higher_the_chance() {
        let change = Selection::Changed(Change::new(
            InputKind::Method.of("a/Cart$Line.sum(La/Tax;)V"),
            Fingerprint::default(),
        ));
        let chances =
            ["m/a.CartTest", "m/a.CartRulesTest@it", "m/a.TaxTest"].map(|it| of(it, &passed(), &change));
        assert_eq!(chances, [Some(0.6), Some(0.225), Some(0.1)]);
    }

    #[test]
    fn a_new_jdk_says_nothing_of_any_one_unit() {
        let change =
            Selection::Changed(Change::new(InputKind::Setting.of("the JDK"), Fingerprint::default()));
        assert_eq!(of("a", &passed(), &change), None);
        assert_eq!(
            of("a", &UnitRecord { source: Fingerprint(1), ..passed() }, &change),
            Some(NEVER_PASSED_CHANCE)
        );
    }

    #[test]
    fn a_failure_fades_with_each_pass() {
        let mut record = passed();
        record.failure_history.record_failure();
        assert_eq!(of("a", &record, &Selection::NoPass), Some(FAILED_LAST_TIME_CHANCE));
        record.failure_history.record_pass();
        assert_eq!(of("a", &record, &Selection::NoPass), Some(FAILED_LAST_TIME_CHANCE / 2.0));
        (0..9).for_each(|_| record.failure_history.record_pass());
        assert_eq!(of("a", &record, &Selection::Unaffected), Some(0.0));
    }
}
