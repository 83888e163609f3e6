//! One `cargo test` that builds the tests and runs none, and what it reports.

use std::io::{Read, Seek};
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Result, bail};
use cargo_metadata::BuildScript;

use super::artifact::{self, Artifact};
use super::capture::{Capture, Launch};
use super::configuration::Configuration;
use super::queries::CargoQueries;
use crate::adapters::build_output::BuildOutput;
use crate::adapters::{AdapterEvent, Scheduler};
use crate::domain::exit::Exit;
use crate::platform::process;

/// What Cargo has built, and what it would start.
pub struct BuildResult {
    pub artifacts: Vec<Artifact>,
    pub build_scripts: Vec<BuildScript>,
    pub launches: Vec<Launch>,
    pub began: SystemTime,
}

impl BuildResult {
    /// Builds the tests. `targets` are all the target triples that Cargo might choose. If one of the test binaries in
    /// `skipped` is out of date, it is deleted instead of being compiled (see `skipped_builds`). The inner error is
    /// Cargo's exit code, if the build fails.
    pub fn build(
        queries: CargoQueries<'_>,
        configuration: &Configuration,
        targets: &[String],
        skipped: &[PathBuf],
        output: &BuildOutput,
        scheduler: &mut dyn Scheduler,
    ) -> Result<Result<Self, Exit>> {
        let capture = Capture::new(targets, skipped)?;
        let queries = CargoQueries { extra_options: &capture.options, ..queries };
        let (mut messages, began) = (tempfile::tempfile()?, SystemTime::now());
        let mut command = queries.test(&["--message-format=json-render-diagnostics"]);
        capture.install(&mut command);
        output.attach(&mut command)?;
        let exit =
            process::run(command.stdout(messages.try_clone()?), || scheduler.handle(AdapterEvent::Waiting))?;
        if !exit.is_success() {
            return Ok(Err(exit));
        }
        messages.rewind()?;
        let mut printed = Vec::new();
        messages.read_to_end(&mut printed)?;
        let (artifacts, launches) =
            (Artifact::parse_all(&printed)?, capture.launches(&queries, configuration)?);
        if let Some(missed) = artifacts.iter().find(|artifact| artifact.is_missing_from(&launches)) {
            bail!("Cargo did not pass {} through greentest's runner", missed.file().display());
        }
        let build_scripts = artifact::parse_messages(&printed, "build-script-executed")?;
        Ok(Ok(Self { artifacts, build_scripts, launches, began }))
    }

    pub fn local_artifacts(&self) -> impl Iterator<Item = &Artifact> {
        self.artifacts.iter().filter(|artifact| artifact.is_local())
    }
}
