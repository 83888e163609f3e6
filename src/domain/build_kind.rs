//! Two conditions that change what the same work costs: how much of the build ran, and which JIT compilers the
//! test JVM used. Each sample records both.

use serde::Serialize;

/// How much of the build tool's work a run needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BuildKind {
    /// A new process of the build tool was started.
    #[default]
    Cold,
    /// A resident Maven went through the whole lifecycle.
    Warm,
    /// A resident Maven compiled only the edited files.
    Narrow,
    /// Nothing had changed, so the tool was not started.
    None,
}

impl BuildKind {
    /// The store holds these names, so they must not change.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::Warm => "warm",
            Self::Narrow => "narrow",
            Self::None => "none",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Cold, Self::Warm, Self::Narrow, Self::None].into_iter().find(|build| build.name() == name)
    }
}

/// Which JIT compilers a test JVM uses for its hot code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JitTier {
    /// Whatever the project's own JVM options give.
    #[default]
    ProjectDefault,
    /// Only the quick compiler (C1). In a short run, the optimising compiler (C2) costs more than it saves.
    Quick,
}
