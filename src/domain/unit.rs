//! Identifiers for units, modules and fixtures, content fingerprints, and a unit's outcome.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::domain::cost::count;

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Arc<str>);

        impl $name {
            pub fn new(name: impl AsRef<str>) -> Self {
                Self(name.as_ref().into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(&self.0)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer).map(Self::new)
            }
        }
    };
}

name! {
    /// A test class, a Rust test module or a listed name, such as `core/com.acme.CartTest`.
    UnitId
}

name! {
    /// Units that become ready together and can be put in any order: one Surefire execution, a
    /// whole Cargo workspace, or a command's list.
    ModuleId
}

name! {
    /// Set-up that several units share, such as a Spring context.
    FixtureId
}

impl FixtureId {
    /// The id of the `count`th fixture, from 1, that `unit` was the first to load.
    pub fn first_loaded_by(unit: &UnitId, count: usize) -> Self {
        Self::new(format!("{unit}#{count}"))
    }

    pub fn description(&self) -> String {
        format!("Spring context of {}", self.as_str().strip_suffix("#1").unwrap_or(self.as_str()))
    }
}

impl UnitId {
    /// The id under which the passes of one of the unit's cases are stored. The store finds a unit's cases by the tab.
    pub fn of_case(&self, case: &str) -> Self {
        Self::new(format!("{self}\t{case}"))
    }
}

/// What a unit is under the project's build tool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UnitKind {
    JavaClass,
    RustModule,
    /// A name that `[command]` lists. How many tests it stands for is unknown.
    #[default]
    ListedName,
}

impl UnitKind {
    /// "1 class", "2 modules", "3 units".
    pub fn count(self, number: usize) -> String {
        match self {
            Self::JavaClass if number != 1 => format!("{number} classes"),
            Self::JavaClass => count(number, "class"),
            Self::RustModule => count(number, "module"),
            Self::ListedName => count(number, "unit"),
        }
    }
}

/// The first 64 bits of a BLAKE3 hash. Comparing two fingerprints shows whether content has changed, so the
/// content itself need not be kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(pub i64);

impl Fingerprint {
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    /// The fingerprint of a list. Boundaries count: `["ab", "c"]` differs from `["a", "bc"]`.
    pub fn of_all(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut bytes = Vec::with_capacity(256);
        for part in parts {
            bytes.extend((part.as_ref().len() as u64).to_le_bytes());
            bytes.extend(part.as_ref());
        }
        Self::of(&bytes)
    }

    pub fn of_ids(ids: impl IntoIterator<Item = Self>) -> Self {
        Self::of(&ids.into_iter().flat_map(|id| id.0.to_le_bytes()).collect::<Vec<u8>>())
    }
}

impl From<blake3::Hash> for Fingerprint {
    fn from(hash: blake3::Hash) -> Self {
        Self(i64::from_le_bytes(hash.as_bytes().as_chunks().0[0]))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// What became of a unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed,
    /// The same test case failed and then passed.
    Flaky,
    /// Left out by the test framework.
    Skipped,
    /// Left out because it has passed with the same inputs.
    Unaffected,
    /// Left out by the budget.
    Deferred,
    /// Left out after a failure or a crash.
    NotRun,
    /// Would run. Only `plan` reports this.
    Planned,
}

impl Outcome {
    pub const ALL: [Self; 8] = [
        Self::Planned,
        Self::Passed,
        Self::Flaky,
        Self::Failed,
        Self::Skipped,
        Self::Unaffected,
        Self::Deferred,
        Self::NotRun,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Flaky => "flaky",
            Self::Skipped => "skipped",
            Self::Unaffected => "unaffected",
            Self::Deferred => "deferred",
            Self::NotRun => "not-run",
            Self::Planned => "planned",
        }
    }

    pub fn is_left_out(self) -> bool {
        matches!(self, Self::Unaffected | Self::Deferred | Self::NotRun)
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
