//! One of greentest's own `--json` documents, read back: a plan to shard by, or profiles to compare with.

use std::fs;
use std::path::Path;

use jiff::Timestamp;
use meters::Joules;
use serde::Deserialize;

use crate::domain::exit::UsageError;
use crate::domain::summary::{MeterUsed, SCHEMA};
use crate::domain::unit::{Outcome, UnitId};

#[derive(Deserialize)]
pub struct Document {
    schema: u32,
    pub time: Timestamp,
    pub meter: MeterUsed,
    pub tests: Vec<Listed>,
}

/// What `plan`, `run`, `measure` and `report` say of a unit.
#[derive(Deserialize)]
pub struct Listed {
    pub id: UnitId,
    outcome: Option<String>,
    pub joules: Option<Joules>,
    pub seconds: Option<f64>,
    pub profile_joules: Option<Joules>,
    pub interval_joules: Option<[Joules; 2]>,
    #[serde(default)]
    pub samples: usize,
    pub machine: Option<String>,
    #[serde(default)]
    pub flawed: bool,
}

impl Document {
    pub fn read(file: &Path) -> Result<Self, UsageError> {
        let fault = |fault: String| UsageError(format!("cannot use {}: {fault}", file.display()));
        let text = fs::read_to_string(file).map_err(|error| fault(error.to_string()))?;
        let document: Self = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            fault(format!("{error}; it must hold just what `plan`, `measure` or `report` prints with --json"))
        })?;
        if document.schema > SCHEMA {
            return Err(fault(format!("a newer greentest wrote it (schema {}); upgrade", document.schema)));
        }
        Ok(document)
    }
}

impl Listed {
    pub fn is_left_out(&self) -> bool {
        Outcome::ALL.iter().any(|it| it.is_left_out() && self.outcome.as_deref() == Some(it.name()))
    }
}
