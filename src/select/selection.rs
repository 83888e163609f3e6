//! Whether a unit has to run, and why.

use std::collections::HashMap;

use crate::domain::input::{Input, InputKind};
use crate::domain::unit::{Fingerprint, UnitId};

/// What a unit's passes say about today.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    #[default]
    NoPass,
    /// The changed input of its latest pass that is most worth telling, and a fingerprint of all the changes.
    Changed(Input, Fingerprint),
    /// No pass can speak for it, for this reason.
    Always(Input),
    /// The settings say that it always runs.
    Named,
    Unaffected,
}

impl Selection {
    /// Whether something that this unit in particular uses has changed, which would explain a failure.
    pub fn is_edited(&self) -> bool {
        matches!(self, Self::Changed(input, _) if input.kind != InputKind::Setting)
    }

    /// Tells whether two runs of a unit without a pass between them had the same inputs, as far as is known.
    pub fn changes(&self) -> Fingerprint {
        if let Self::Changed(_, changes) = self { *changes } else { Fingerprint::default() }
    }

    pub fn reason(&self) -> String {
        match self {
            Self::NoPass => "has no pass on record".to_owned(),
            Self::Changed(input, _) | Self::Always(input) => input.reason(),
            Self::Named => "`always-run` names it".to_owned(),
            Self::Unaffected => "has passed with the same inputs".to_owned(),
        }
    }
}

pub type Selections = HashMap<UnitId, Selection>;
