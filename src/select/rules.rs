//! What the settings add to selection: `always-run`, `extra-inputs` and the `ignore-` keys.

use std::collections::BTreeMap;
use std::path::PathBuf;

use globset::{Glob, GlobMatcher};
use serde::Deserialize;

use crate::domain::input::{Input, InputKind};
use crate::domain::unit::{Fingerprint, UnitId};
use crate::inputs::{Globs, Ignored, InputState};
use crate::platform::own_paths::OwnPaths;

/// A pattern for the names of units, in which `*` stands for anything.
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
    /// The pattern may leave out the start of a unit's name, up to any `/` or `.`. So `CartTest` matches
    /// `shop/com.acme.CartTest`.
    pub fn matches(&self, unit: &UnitId) -> bool {
        let name = unit.as_str();
        let mut suffixes =
            [name].into_iter().chain(name.match_indices(['/', '.']).map(|(at, _)| &name[at + 1..]));
        suffixes.any(|suffix| suffix == self.0.glob().glob() || self.0.is_match(suffix))
    }
}

/// The `extra-inputs` setting: files that count as inputs of the units that a pattern matches, or of all units if
/// there is no pattern.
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
    /// The settings file's folder, which the file patterns are relative to.
    pub folder: PathBuf,
    pub always_run: Vec<UnitPattern>,
    pub extra_inputs: ExtraInputs,
    pub ignored: Ignored,
}

impl Rules {
    /// Reads the extra inputs, before any test can change them.
    pub(super) fn apply(&self, input_state: &InputState, own_paths: &OwnPaths) -> ResolvedRules {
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
        input_state.ignore(self.ignored.clone());
        ResolvedRules {
            extra_inputs: self.extra_inputs.0.iter().map(rule).collect(),
            ignored: self.ignored.clone(),
        }
    }
}

struct Rule {
    units: Option<UnitPattern>,
    name: String,
    inputs: Vec<Input>,
}

/// The rules, with the file patterns of `extra-inputs` expanded into inputs.
pub struct ResolvedRules {
    extra_inputs: Vec<Rule>,
    ignored: Ignored,
}

impl ResolvedRules {
    fn rules_for<'a>(&'a self, unit: &'a UnitId) -> impl Iterator<Item = &'a Rule> {
        self.extra_inputs.iter().filter(|rule| rule.units.as_ref().is_none_or(|units| units.matches(unit)))
    }

    /// A fingerprint of the rules that apply to a unit. A pass is valid only under the rules that it was recorded
    /// with.
    pub fn key(&self, unit: &UnitId) -> Fingerprint {
        let extra_inputs = self.rules_for(unit).map(|rule| format!("{} {}", rule.units.is_some(), rule.name));
        Fingerprint::of_all(extra_inputs.chain(self.ignored.description()))
    }

    pub fn remove_ignored(&self, inputs: &mut Vec<Input>) {
        inputs.retain(|input| !self.ignored.contains(input));
    }

    /// Adds the extra inputs to a unit's `inputs`. A rule with a pattern for units also removes the `Outside` and
    /// `Exposure` inputs: by writing such a rule, the user says that its files stand for what greentest cannot
    /// observe, such as a server. A rule for all units removes nothing.
    pub fn add_extra_inputs(&self, unit: &UnitId, inputs: &mut Vec<Input>) {
        for rule in self.rules_for(unit) {
            inputs.retain(|input| {
                !matches!(input.kind, InputKind::Outside | InputKind::Exposure) || rule.units.is_none()
            });
            inputs.extend(rule.inputs.iter().cloned());
        }
    }
}
