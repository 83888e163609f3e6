//! `greentest export` and `greentest import`, which copy the store to a file and merge such files back.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use super::detect::detect;
use crate::cli::settings::Settings;
use crate::domain::cost::count;
use crate::domain::exit::{Exit, UsageError};
use crate::domain::summary::SCHEMA;
use crate::report::{self, Console};
use crate::store::{Export, ProfileConditions, RowCounts, Store};

/// A project that has never run gives an empty export, so that a CI pipeline need not treat its first run
/// specially.
pub fn export(settings: &Settings, file: &Path) -> Result<Exit> {
    let counts = open(settings)?.export(file)?;
    Console::new(settings.general.json).line(format_args!(
        "Exported {} to {}.",
        describe(counts),
        file.display()
    ));
    if settings.general.json {
        report::print_json(&json!({"schema": SCHEMA, "command": "export", "exported": counts}))?;
    }
    Ok(Exit::SUCCESS)
}

/// Every file is checked before any is merged.
pub fn import(settings: &Settings, files: &[PathBuf]) -> Result<Exit> {
    let check = |file: &PathBuf| {
        Export::open(file).map_err(|error| UsageError(format!("cannot import {}: {error:#}", file.display())))
    };
    let exports: Vec<Export> = files.iter().map(check).collect::<Result<_, _>>()?;
    let (mut store, mut all) = (open(settings)?, RowCounts::default());
    for (file, export) in files.iter().zip(exports) {
        let new = store.import(export).with_context(|| format!("cannot import {}", file.display()))?;
        all = RowCounts {
            runs: all.runs + new.runs,
            samples: all.samples + new.samples,
            passes: all.passes + new.passes,
        };
    }
    Console::new(settings.general.json).line(format_args!(
        "Imported {}. New here: {}.",
        count(files.len(), "file"),
        describe(all)
    ));
    if settings.general.json {
        report::print_json(&json!({"schema": SCHEMA, "command": "import", "added": all}))?;
    }
    Ok(Exit::SUCCESS)
}

fn open(settings: &Settings) -> Result<Store> {
    Store::open(&detect(settings, &[])?.0.store, ProfileConditions::default())
}

fn describe(RowCounts { runs, samples, passes }: RowCounts) -> String {
    let passes = format!("{passes} {}", if passes == 1 { "pass" } else { "passes" });
    format!("{}, {} and {passes}", count(runs as usize, "run"), count(samples as usize, "sample"))
}
