//! Whether a unit has to run, and why.

use std::collections::HashMap;

use crate::adapters::SkippedCases;
use crate::domain::input::{Input, InputKind};
use crate::domain::notice::Notice;
use crate::domain::unit::{Fingerprint, UnitId};

/// The result of comparing a unit's passes with the current state of its inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    #[default]
    NoPass,
    Changed(Change),
    /// The unit depends on this input, which has no state that could be compared, such as a server.
    Always(Input),
    /// The `always-run` setting names the unit.
    AlwaysRun,
    Unaffected,
}

/// How a unit's inputs differ from those of its nearest pass, which is the pass with the fewest differences. A unit
/// with no pass is compared with its last failure instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The changed input that is most useful to show.
    pub input: Input,
    /// A fingerprint of all the differences from the pass.
    pub fingerprint: Fingerprint,
    /// The change is to one of the unit's own inputs, and not to set-up such as the JDK.
    pub is_edit: bool,
    /// In that pass, the unit was seen to use no state that another unit had left.
    pub passed_independently: bool,
    /// The unit has failed without using another unit's state, and something that it used then has been edited.
    pub may_fix_failure: bool,
}

impl Change {
    pub fn new(input: Input, fingerprint: Fingerprint) -> Self {
        let is_edit = input.kind != InputKind::Setting;
        Self { input, fingerprint, is_edit, passed_independently: false, may_fix_failure: false }
    }
}

impl Selection {
    pub fn change(&self) -> Option<&Change> {
        if let Self::Changed(change) = self { Some(change) } else { None }
    }

    /// Whether the unit's own inputs have been edited, which could explain a failure.
    pub fn is_edited(&self) -> bool {
        self.change().is_some_and(|change| change.is_edit)
    }

    /// A fingerprint of how the unit's inputs differ from its nearest pass. If two runs with no pass between them
    /// have the same one, they had the same inputs, as far as is known.
    pub fn changes(&self) -> Fingerprint {
        self.change().map(|change| change.fingerprint).unwrap_or_default()
    }

    pub fn reason(&self) -> String {
        match self {
            Self::NoPass => "has no pass on record".to_owned(),
            Self::Changed(Change { input, .. }) | Self::Always(input) => input.reason(),
            Self::AlwaysRun => "`always-run` names it".to_owned(),
            Self::Unaffected => "has passed with the same inputs".to_owned(),
        }
    }
}

/// The selection for each unit of a module.
#[derive(Default)]
pub struct Selections {
    pub units: HashMap<UnitId, Selection>,
    /// The cases that need not run, in units that have to.
    pub unaffected_cases: SkippedCases,
    /// Says which inputs keep making many units run, if any do.
    pub advice: Option<Notice>,
}
