//! Tells whether what a cache was worked out from is still the same.

use serde::{Deserialize, Serialize};

use super::InputState;
use crate::domain::input::Input;
use crate::domain::unit::Fingerprint;

/// Some inputs, and one fingerprint of all their states.
#[derive(Serialize, Deserialize)]
pub struct SavedInputs {
    inputs: Vec<Input>,
    state: Fingerprint,
}

impl SavedInputs {
    pub fn new(mut inputs: Vec<Input>, input_state: &InputState) -> Self {
        inputs.push(InputState::version_and_platform());
        inputs.sort_unstable();
        inputs.dedup();
        Self { state: Fingerprint::of_ids(inputs.iter().map(|input| input_state.state(input))), inputs }
    }

    pub fn are_unchanged(&self, input_state: &InputState) -> bool {
        self.inputs.iter().all(Input::is_comparable)
            && Fingerprint::of_ids(self.inputs.iter().map(|input| input_state.state(input))) == self.state
    }
}
