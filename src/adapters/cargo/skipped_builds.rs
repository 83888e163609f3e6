//! Keeps Cargo from compiling test binaries that an edit cannot affect.
//!
//! Cargo's options can choose targets only by kind and name, across all packages, and choosing other packages would
//! change the enabled features. So Cargo is asked for every target, and rustc is wrapped in a shim. For a skipped
//! binary, the shim deletes the old file and compiles nothing. Cargo rebuilds an output that is missing, so no later
//! command runs an outdated binary. The wrapper is no part of Cargo's fingerprints, so it causes no rebuild.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, process};

use anyhow::{Context, Result};

use crate::platform::cache_file;

pub const SHIM: &str = "greentest-rustc";

/// The file beside the shim that lists the skipped binaries.
const LIST: &str = "skipped.json";

/// Puts the shim in `folder`, and returns the options that make Cargo use it.
pub fn install(folder: &Path, skipped: &[PathBuf]) -> Result<Vec<String>> {
    if skipped.is_empty() {
        return Ok(Vec::new());
    }
    cache_file::write(&folder.join(LIST), &skipped);
    std::os::unix::fs::symlink(env::current_exe()?, folder.join(SHIM))?;
    // Use an option and not `RUSTC_WRAPPER`, since a build script may ask to be rerun when that variable changes.
    let shim = toml::Value::from(folder.join(SHIM).to_string_lossy().as_ref());
    Ok(vec!["--config".to_owned(), format!("build.rustc-wrapper={shim}")])
}

/// Does the work of the shim at `link`. Its arguments are rustc and rustc's own.
pub fn run_shim(link: &Path) -> Result<Infallible> {
    let words: Vec<OsString> = env::args_os().skip(1).collect();
    let skipped: Vec<PathBuf> = cache_file::read(&link.with_file_name(LIST)).unwrap_or_default();
    if let Some(binary) = output_of(&words).filter(|binary| skipped.contains(binary))
        && fs::remove_file(binary).err().is_none_or(|error| error.kind() == ErrorKind::NotFound)
    {
        process::exit(0);
    }
    let (rustc, arguments) = words.split_first().context("Cargo did not say which rustc to run")?;
    Err(Command::new(rustc).args(arguments).exec().into())
}

/// The executable that rustc would write if it were given these arguments.
fn output_of(words: &[OsString]) -> Option<PathBuf> {
    let value = |option: &str| words.iter().skip_while(|word| *word != option).nth(1);
    let suffix = words.iter().find_map(|word| word.to_str()?.strip_prefix("extra-filename="));
    let name = format!("{}{}", value("--crate-name")?.to_str()?, suffix.unwrap_or_default());
    Some(Path::new(value("--out-dir")?).join(name))
}
