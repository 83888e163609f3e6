//! How likely a unit is to fail. The numbers are a judgement; only the order that they give is used.

use std::collections::BTreeSet;

use crate::domain::history::UnitRecord;
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::UnitId;
use crate::flaky::model::terms;
use crate::select::Selection;

/// Something that it uses has changed.
const AFFECTED: f64 = 0.1;
/// On top of that, it is named after what changed.
const NAMESAKE: f64 = 0.5;
/// It has never passed, or not since its own source was edited.
const UNTRIED: f64 = 0.5;
/// It failed last time. Each pass since then divides this further, up to `RECENT` of them.
const FAILED: f64 = 0.7;
const RECENT: u32 = 10;
/// What is left of a past failure's weight if it has passed with the inputs that it has now.
const PROVEN: f64 = 0.1;

/// `None` if nothing speaks for or against a failure. There is no `standing` until a module is built.
pub fn chance(unit: &UnitId, record: &UnitRecord, standing: Option<&Selection>) -> Option<f64> {
    let passes = record.failure_history.passes_since.filter(|&passes| passes < RECENT);
    let failed = passes.map(|passes| FAILED / f64::from(1 + passes));
    let changed = match standing {
        Some(Selection::Unaffected) => return Some(PROVEN * failed.unwrap_or(0.0)),
        Some(Selection::Changed(input, _)) if input.kind != InputKind::Setting => {
            Some(AFFECTED + NAMESAKE * closeness(unit, input).powi(2))
        }
        // What it loads or leaves open would keep all later units from earning a pass.
        Some(Selection::Always(input)) if input.kind == InputKind::Outside => Some(0.0),
        _ => None,
    };
    let untried = (record.passed_as != Some(record.source)).then_some(UNTRIED);
    [failed, changed, untried].into_iter().flatten().reduce(|a, b| a + b - a * b)
}

/// The share of the words in the two names that are in both: one for `CartTest` and `Cart.total()`.
fn closeness(unit: &UnitId, change: &Input) -> f64 {
    let words = |name: Option<&str>| -> BTreeSet<String> {
        let words = terms::parts(name.unwrap_or_default()).map(str::to_lowercase);
        words.filter(|word| !["test", "tests", "it", "spec"].contains(&word.as_str())).collect()
    };
    // A method's name and a file's extension both follow a dot, and a descriptor holds slashes.
    let path = change.name.split('(').next().unwrap_or_default();
    let theirs = words(path.rsplit('/').next().and_then(|name| name.split(['.', '$']).next()));
    let ours = words(unit.as_str().rsplit(['/', '.']).next().and_then(|name| name.split('@').next()));
    ours.intersection(&theirs).count() as f64 / ours.union(&theirs).count().max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::unit::{Fingerprint, ModuleId};

    fn passed() -> UnitRecord {
        UnitRecord { passed_as: Some(Fingerprint::default()), ..UnitRecord::new(ModuleId::new("m")) }
    }

    fn of(unit: &str, record: &UnitRecord, standing: &Selection) -> Option<f64> {
        chance(&UnitId::new(unit), record, Some(standing))
    }

    #[test]
    fn the_nearer_a_name_is_to_the_change_the_higher_the_chance() {
        let change =
            Selection::Changed(InputKind::Method.of("a/Cart$Line.sum(La/Tax;)V"), Fingerprint::default());
        let chances =
            ["m/a.CartTest", "m/a.CartRulesTest@it", "m/a.TaxTest"].map(|it| of(it, &passed(), &change));
        assert_eq!(chances, [Some(0.6), Some(0.225), Some(0.1)]);
    }

    #[test]
    fn a_new_jdk_says_nothing_of_any_one_unit() {
        let change = Selection::Changed(InputKind::Setting.of("the JDK"), Fingerprint::default());
        assert_eq!(of("a", &passed(), &change), None);
        assert_eq!(of("a", &UnitRecord { source: Fingerprint(1), ..passed() }, &change), Some(UNTRIED));
    }

    #[test]
    fn a_failure_fades_with_each_pass() {
        let mut record = passed();
        record.failure_history.failed();
        assert_eq!(of("a", &record, &Selection::NoPass), Some(FAILED));
        record.failure_history.passed();
        assert_eq!(of("a", &record, &Selection::NoPass), Some(FAILED / 2.0));
        (0..9).for_each(|_| record.failure_history.passed());
        assert_eq!(of("a", &record, &Selection::Unaffected), Some(0.0));
    }
}
