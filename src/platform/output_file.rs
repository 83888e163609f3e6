//! Writes the files that the user asks for by name, such as with `--junit`. Failing to write one is a usage error.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;

use crate::domain::exit::UsageError;

/// Creates the file and its folder. The file is written in place, since renaming a temporary file would break
/// `/dev/stdout` and FIFOs.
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
