//! Selection among the single tests of a unit, where the adapter can run them one by one.

use super::pass_checker::PassChecker;
use super::pass_recorder::Pass;
use super::pass_store::PassStore;
use super::selection::{Change, Selection};
use crate::adapters::SelectableCase;
use crate::domain::input::InputKind;
use crate::domain::unit::Fingerprint;

pub struct CaseSelection<'a> {
    /// What the cases add up to. `None` if none of them has a pass to go by.
    pub of_unit: Option<Selection>,
    /// The cases that need not run, each with its valid pass.
    pub unaffected: Vec<(&'a SelectableCase, Pass)>,
}

/// `rules` is the fingerprint of the rules in `greentest.toml` that apply to the cases' unit.
pub fn select<'a>(
    cases: &'a [SelectableCase],
    rules: Fingerprint,
    pass_store: &dyn PassStore,
    checker: &mut PassChecker<'_>,
) -> CaseSelection<'a> {
    let (mut unaffected, mut affected, mut new) = (Vec::new(), Vec::new(), Vec::new());
    for case in cases {
        let mut passes = pass_store.passes(&case.id);
        passes.retain(|pass| pass.rules == rules);
        match (passes.iter().find(|pass| checker.is_valid(pass)), passes.split_first()) {
            (Some(valid), _) => unaffected.push((case, valid.clone())),
            (None, Some((latest, earlier))) => affected.push(checker.explain(latest, earlier)),
            (None, None) => new.push(case),
        }
    }
    if new.len() == cases.len() {
        return CaseSelection { of_unit: None, unaffected };
    }
    let new = new.iter().map(|case| Change::new(InputKind::NewCase.of(&*case.name), Fingerprint::default()));
    affected.extend(new.map(Selection::Changed));
    // Give an edit as the reason if there is one, since only an edit can explain a failure.
    let mut of_unit =
        affected.iter().min_by_key(|it| !it.is_edited()).cloned().unwrap_or(Selection::Unaffected);
    if let Selection::Changed(change) = &mut of_unit {
        change.fingerprint = Fingerprint::of_ids(affected.iter().map(Selection::changes));
    }
    CaseSelection { of_unit: Some(of_unit), unaffected }
}
