//! The ways in which the same build and the same tests can be made to cost less.

use serde::Serialize;

/// How much of the build tool's work a run needed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BuildKind {
    /// The tool was started.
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
    /// These names are stored.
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

/// How far a test JVM compiles its hot code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JitTier {
    /// As the project has it.
    #[default]
    Own,
    /// Only with the quick compiler. In a short run, the optimising one never pays back.
    Quick,
}
