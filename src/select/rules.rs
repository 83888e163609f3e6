//! What the settings add to selection: `always-run` and `extra-inputs`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use globset::{Glob, GlobMatcher};
use serde::Deserialize;

use crate::domain::input::{Input, InputKind};
use crate::domain::unit::{Fingerprint, UnitId};
use crate::inputs::{Globs, InputState};
use crate::platform::own_paths::OwnPaths;

/// Names units. `*` stands for anything.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct UnitPattern(GlobMatcher);

impl TryFrom<String> for UnitPattern {
    type Error = globset::Error;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        Ok(Self(Glob::new(&pattern)?.compile_matcher()))
    }
}

impl UnitPattern {
    /// The start of a unit's name may be left out, up to any `/` or `.`.
    pub fn matches(&self, unit: &UnitId) -> bool {
        let name = unit.as_str();
        let mut endings =
            [name].into_iter().chain(name.match_indices(['/', '.']).map(|(at, _)| &name[at + 1..]));
        endings.any(|result| result == self.0.glob().glob() || self.0.is_match(result))
    }
}

/// Files that count as inputs, for the units that a pattern names or for all.
#[derive(Clone, Debug, Default)]
pub struct ExtraInputs(Vec<(Option<UnitPattern>, Globs)>);

impl TryFrom<toml::Value> for ExtraInputs {
    type Error = anyhow::Error;

    fn try_from(value: toml::Value) -> anyhow::Result<Self> {
        if value.is_array() {
            return Ok(Self(vec![(None, value.try_into()?)]));
        }
        let table: BTreeMap<String, Globs> = value.try_into()?;
        let rules = table.into_iter().map(|(units, globs)| Ok((Some(units.try_into()?), globs)));
        rules.collect::<anyhow::Result<_>>().map(Self)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Of the settings file, which the patterns start from.
    pub folder: PathBuf,
    pub always_run: Vec<UnitPattern>,
    pub extra_inputs: ExtraInputs,
}

impl Rules {
    /// Reads the extra inputs, before any test can change them.
    pub(super) fn apply(&self, input_state: &InputState, own_paths: &OwnPaths) -> Applied {
        let rule = |(units, globs): &(Option<UnitPattern>, Globs)| {
            let name = globs.patterns().join(", ");
            let inputs = match globs.files(&self.folder, own_paths) {
                Ok(files) => input_state.files(&format!("the list of files in {name}"), &files),
                Err(pattern) => {
                    vec![InputKind::Doubt.of(format!("`{pattern}` in `extra-inputs` matches no file"))]
                }
            };
            Rule { units: units.clone(), name, inputs }
        };
        Applied(self.extra_inputs.0.iter().map(rule).collect())
    }
}

struct Rule {
    units: Option<UnitPattern>,
    name: String,
    inputs: Vec<Input>,
}

pub struct Applied(Vec<Rule>);

impl Applied {
    fn of<'a>(&'a self, unit: &'a UnitId) -> impl Iterator<Item = &'a Rule> {
        self.0.iter().filter(|rule| rule.units.as_ref().is_none_or(|units| units.matches(unit)))
    }

    /// A pass counts only under the rules that it was earned under.
    pub fn key(&self, unit: &UnitId) -> Fingerprint {
        Fingerprint::of_all(self.of(unit).map(|rule| format!("{} {}", rule.units.is_some(), rule.name)))
    }

    /// Naming a unit's inputs vouches for what it does out of sight. A list for all units does not.
    pub fn amend(&self, unit: &UnitId, inputs: &mut Vec<Input>) {
        for rule in self.of(unit) {
            inputs.retain(|input| {
                !matches!(input.kind, InputKind::Outside | InputKind::Exposure) || rule.units.is_none()
            });
            inputs.extend(rule.inputs.iter().cloned());
        }
    }
}
