//! Reads back one of greentest's own `--json` documents, for `--shard-plan` and `report --against`.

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
    pub tests: Vec<DocumentUnit>,
}

/// One entry of `tests`: the fields that are needed from the output of `plan`, `run`, `measure` or `report`.
#[derive(Deserialize)]
pub struct DocumentUnit {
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
        let usage_error = |cause: String| UsageError(format!("cannot use {}: {cause}", file.display()));
        let text = fs::read_to_string(file).map_err(|error| usage_error(error.to_string()))?;
        let document: Self = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            usage_error(format!(
                "{error}; it must hold just what `plan`, `measure` or `report` prints with --json"
            ))
        })?;
        if document.schema > SCHEMA {
            return Err(usage_error(format!(
                "a newer greentest wrote it (schema {}); upgrade",
                document.schema
            )));
        }
        Ok(document)
    }
}

impl DocumentUnit {
    pub fn is_left_out(&self) -> bool {
        Outcome::ALL.iter().any(|it| it.is_left_out() && self.outcome.as_deref() == Some(it.name()))
    }
}
