//! Tells whether what a cache was worked out from is still the same.

use serde::{Deserialize, Serialize};

use super::InputState;
use crate::domain::input::{Input, InputKind};
use crate::domain::unit::Fingerprint;

/// Some inputs, and one fingerprint of all their states.
#[derive(Serialize, Deserialize)]
pub struct SavedInputs {
    /// The name of each input's kind, and the input's own name.
    inputs: Vec<(String, String)>,
    state: Fingerprint,
}

impl SavedInputs {
    pub fn new(mut inputs: Vec<Input>, input_state: &InputState) -> Self {
        inputs.push(InputState::version_and_platform());
        inputs.sort_unstable();
        inputs.dedup();
        Self {
            state: Fingerprint::of_ids(inputs.iter().map(|input| input_state.state(input))),
            inputs: inputs
                .iter()
                .map(|input| (input.kind.name().to_owned(), input.name.to_string()))
                .collect(),
        }
    }

    pub fn are_unchanged(&self, input_state: &InputState) -> bool {
        let state_of = |(kind, name): &(String, String)| {
            let input = InputKind::named(kind)?.of(name.as_str());
            input.is_comparable().then(|| input_state.state(&input))
        };
        self.inputs.iter().map(state_of).collect::<Option<Vec<_>>>().map(Fingerprint::of_ids)
            == Some(self.state)
    }
}
