//! JSON files in which greentest caches what it could work out again. Losing one only costs that work, so errors
//! are ignored.

use std::fs;
use std::io::{BufWriter, IntoInnerError};
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

/// Returns `None` if the file is missing, damaged, or from a release with another format.
pub fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

/// Replaces the file atomically. If that fails, deletes the old file, since it is out of date.
pub fn write(file: &Path, content: &impl Serialize) {
    let write = || -> Result<()> {
        let mut temporary = BufWriter::new(NamedTempFile::new_in(file.with_file_name(""))?);
        serde_json::to_writer(&mut temporary, content)?;
        temporary.into_inner().map_err(IntoInnerError::into_error)?.persist(file)?;
        Ok(())
    };
    if write().is_err() {
        let _ = fs::remove_file(file);
    }
}
