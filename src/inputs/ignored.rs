//! The inputs that the user vouches for with `ignore-variables`, `ignore-properties` and `ignore-inputs`.

use std::collections::BTreeSet;
use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::Deserialize;

use crate::domain::input::{Input, InputKind};

#[derive(Clone, Debug, Default)]
pub struct Ignored {
    pub variables: NamePatterns,
    pub properties: NamePatterns,
    pub paths: NamePatterns,
}

/// Patterns in which `*` does not match `/`, and `**` does.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct NamePatterns {
    texts: Vec<String>,
    set: GlobSet,
}

impl TryFrom<Vec<String>> for NamePatterns {
    type Error = globset::Error;

    fn try_from(texts: Vec<String>) -> Result<Self, Self::Error> {
        let mut set = GlobSetBuilder::new();
        for text in &texts {
            let pattern = text.trim_start_matches("./").trim_end_matches('/');
            set.add(GlobBuilder::new(pattern).literal_separator(true).build()?);
        }
        Ok(Self { texts, set: set.build()? })
    }
}

impl NamePatterns {
    /// A name also matches a pattern that has the same text, so that one with `[` or `{` needs no escapes.
    fn matches(&self, name: &Path) -> bool {
        self.set.is_match(name) || self.texts.iter().any(|text| Path::new(text) == name)
    }
}

impl Ignored {
    pub fn contains(&self, input: &Input) -> bool {
        let name = Path::new(&*input.name);
        match input.kind {
            InputKind::Variable => self.variables.matches(name),
            InputKind::Property => self.properties.matches(name),
            InputKind::File | InputKind::Presence | InputKind::Listing | InputKind::Link => {
                !self.paths.texts.is_empty() && name.ancestors().any(|above| self.paths.matches(above))
            }
            _ => false,
        }
    }

    /// A line of text for each pattern. The order in which the user wrote them makes no difference.
    pub fn description(&self) -> BTreeSet<String> {
        [("variable", &self.variables), ("property", &self.properties), ("path", &self.paths)]
            .into_iter()
            .flat_map(|(kind, patterns)| patterns.texts.iter().map(move |text| format!("{kind} {text}")))
            .collect()
    }
}
