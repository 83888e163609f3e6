//! Whether a unit has to run, and why.

use std::collections::HashMap;

use crate::domain::input::{Input, InputKind};
use crate::domain::unit::{Fingerprint, UnitId};

/// The result of comparing a unit's passes with the current state of its inputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    #[default]
    NoPass,
    /// Inputs of the unit's latest pass have changed. Holds the one that is most useful to show, and a fingerprint
    /// of all the changes.
    Changed(Input, Fingerprint),
    /// The unit depends on this input, which has no state that could be compared, such as a server.
    Always(Input),
    /// The `always-run` setting names the unit.
    AlwaysRun,
    Unaffected,
}

impl Selection {
    /// Whether the change is to one of the unit's own inputs, not to set-up such as the JDK. That could explain
    /// a failure.
    pub fn is_edited(&self) -> bool {
        matches!(self, Self::Changed(input, _) if input.kind != InputKind::Setting)
    }

    /// A fingerprint of what has changed since the unit's latest pass. If two runs with no pass between them have
    /// the same one, they had the same inputs, as far as is known.
    pub fn changes(&self) -> Fingerprint {
        if let Self::Changed(_, changes) = self { *changes } else { Fingerprint::default() }
    }

    pub fn reason(&self) -> String {
        match self {
            Self::NoPass => "has no pass on record".to_owned(),
            Self::Changed(input, _) | Self::Always(input) => input.reason(),
            Self::AlwaysRun => "`always-run` names it".to_owned(),
            Self::Unaffected => "has passed with the same inputs".to_owned(),
        }
    }
}

pub type Selections = HashMap<UnitId, Selection>;
