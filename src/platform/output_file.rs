//! The files that the user asks for by name.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;

use crate::domain::exit::UsageError;

/// Makes the folder too. `/dev/stdout` and FIFOs work, which a rename into place would break.
pub fn create(path: &Path) -> Result<File, UsageError> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| File::create(path)).map_err(|error| cannot_write(path, &error))
}

pub fn write(path: &Path, fill: impl FnOnce(&mut BufWriter<File>) -> Result<()>) -> Result<(), UsageError> {
    let mut to = BufWriter::new(create(path)?);
    fill(&mut to).and_then(|()| Ok(to.flush()?)).map_err(|error| cannot_write(path, &error))
}

pub fn cannot_write(path: &Path, error: &dyn std::fmt::Display) -> UsageError {
    UsageError(format!("cannot write {}: {error:#}", path.display()))
}
