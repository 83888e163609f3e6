//! The Cargo adapter. One `cargo test` builds everything and reveals how it would start each test binary (see
//! `capture`). greentest then starts the binaries itself, in its own order (see `round_runner`).

mod arguments;
mod artifact;
mod binary;
mod capture;
mod inputs;
mod libtest;
mod queries;
mod round_runner;
mod test_process;
mod test_queue;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Result, bail};

pub use capture::run_if_shim;

use self::arguments::Arguments;
use self::artifact::Artifact;
use self::binary::Binary;
use self::capture::{Capture, Launch};
use self::inputs::Inputs;
use self::queries::CargoQueries;
use self::round_runner::RoundRunner;
use super::process_monitor::ProcessMonitor;
use super::{Adapter, AdapterEvent, Control, Job, Module, Request, Scheduler, ToolResult, rounds};
use crate::adapters::build_output::{self, BuildOutput};
use crate::domain::exit::Exit;
use crate::domain::unit::ModuleId;
use crate::inputs::Digests;
use crate::inputs::trace::Tracing;
use crate::platform::interrupt;
use crate::platform::own_paths::OwnPaths;
use crate::platform::process;
use crate::platform::project::Project;

/// The name of the only module. Every binary is built before any runs, so all units are ordered together.
const MODULE: &str = "the workspace";

pub struct Cargo {
    dir: PathBuf,
    root: PathBuf,
    checkout: PathBuf,
    own_paths: OwnPaths,
    arguments: Arguments,
    request: Request,
    output: BuildOutput,
    tracing: Tracing,
}

/// What Cargo has built, and what it would start.
struct BuildResult {
    artifacts: Vec<Artifact>,
    launches: Vec<Launch>,
    began: SystemTime,
}

impl Cargo {
    /// The manifest that these arguments would build.
    pub fn manifest(dir: &Path, words: &[OsString]) -> Option<PathBuf> {
        match Arguments::new(words).manifest() {
            Some(named) => dir.join(named).canonicalize().ok(),
            None => dir.ancestors().map(|folder| folder.join("Cargo.toml")).find(|path| path.is_file()),
        }
    }

    /// The root folder of the workspace that `manifest` belongs to. If Cargo cannot tell, returns the folder that
    /// holds `manifest`, and the build will report the error.
    pub fn root(dir: &Path, words: &[OsString], manifest: &Path) -> PathBuf {
        let workspace = CargoQueries { dir, arguments: &Arguments::new(words) }.workspace(manifest);
        let manifest = workspace.as_deref().unwrap_or(manifest);
        manifest.parent().unwrap_or(dir).to_owned()
    }

    pub fn new(
        project: &Project,
        words: &[OsString],
        show_build: bool,
        json: bool,
        tracing: Tracing,
    ) -> Self {
        let arguments = Arguments::new(words);
        let mut request = arguments.request();
        request.shows_build |= show_build;
        Self {
            dir: project.dir.clone(),
            root: project.root.clone(),
            checkout: project.checkout.clone(),
            own_paths: project.own_paths.clone(),
            output: BuildOutput::new(&request, json, project),
            arguments,
            request,
            tracing,
        }
    }

    fn queries(&self) -> CargoQueries<'_> {
        CargoQueries { dir: &self.dir, arguments: &self.arguments }
    }

    fn cargo_test(&self, extra_options: &[&str]) -> Command {
        let mut command = self.queries().command("cargo");
        command.arg("test").args(extra_options).args(&self.arguments.words);
        command
    }

    /// Builds the tests without running them. The inner error is Cargo's exit code, if the build fails.
    fn build(&self, scheduler: &mut dyn Scheduler) -> Result<Result<BuildResult, Exit>> {
        if let Some(obstacle) = self.arguments.obstacle(&self.dir) {
            bail!(obstacle);
        }
        let capture = Capture::new(&self.queries().targets()?)?;
        let (mut messages, began) = (tempfile::tempfile()?, SystemTime::now());
        let mut command = self.cargo_test(&["--message-format=json-render-diagnostics"]);
        capture.install(&mut command);
        self.output.attach(&mut command)?;
        let exit =
            process::run(command.stdout(messages.try_clone()?), || scheduler.handle(AdapterEvent::Waiting))?;
        if !exit.is_success() {
            return Ok(Err(exit));
        }
        messages.rewind()?;
        let mut printed = Vec::new();
        messages.read_to_end(&mut printed)?;
        let (artifacts, launches) = (Artifact::parse_all(&printed)?, capture.launches(&self.queries())?);
        if let Some(missed) = artifacts.iter().find(|artifact| artifact.is_missing_from(&launches)) {
            bail!("Cargo did not pass {} through greentest's runner", missed.file().display());
        }
        Ok(Ok(BuildResult { artifacts, launches, began }))
    }
}

impl Adapter for Cargo {
    fn request(&self) -> &Request {
        &self.request
    }

    fn run_plainly(&self, json: bool) -> Result<Exit> {
        build_output::run_plainly(&mut self.cargo_test(&[]), json)
    }

    /// Cargo is started on every run, since only Cargo knows whether anything has to be built.
    fn drive(&mut self, job: &Job, scheduler: &mut dyn Scheduler) -> Result<ToolResult> {
        scheduler.handle(AdapterEvent::Projects { names: vec![MODULE.to_owned()], builder: None });
        let built = match self.build(scheduler)? {
            Ok(built) => built,
            Err(exit) => {
                let failure_output = interrupt::signal()
                    .map_or_else(|| failure_output(&self.output.tail()), |_| String::new());
                return Ok(ToolResult { failure_output, ..self.output.result(exit) });
            }
        };
        let inputs = Inputs::new(
            &self.root,
            &self.own_paths,
            &built,
            self.queries(),
            &self.tracing,
            Digests::cached_in(&self.checkout),
        );
        let mut binary_names = HashSet::new();
        let launches = built.launches.iter().take_while(|_| interrupt::signal().is_none());
        let binaries = launches
            .map(|launch| Binary::inspect(launch.clone(), &built.artifacts, &inputs, &mut binary_names))
            .collect::<Result<Vec<_>>>()?;
        if let Some(signal) = interrupt::signal() {
            return Ok(self.output.result(Exit::signalled(signal)));
        }
        let module = Module {
            id: ModuleId::new(MODULE),
            project: MODULE.to_owned(),
            units: binaries.iter().flat_map(|binary| binary.units.clone()).collect(),
            control: Control { runs_units_concurrently: true, ..Control::default() },
            is_named_or_debugged: self.arguments.names_tests(),
            reruns: false,
            has_coverage: false,
        };
        let fail_fast = !self.arguments.has("--no-fail-fast");
        let monitor = ProcessMonitor::new(&self.output, job.test_timeout)?;
        let mut runner = RoundRunner::new(&binaries, &inputs, fail_fast, monitor);
        let failure = rounds::run_all(module, inputs.input_state.clone(), scheduler, |round, scheduler| {
            Ok(runner.run(&round, scheduler))
        })?;
        Ok(self.output.result(failure.unwrap_or(Exit::SUCCESS)))
    }
}

/// The compiler's messages from its first error on.
fn failure_output(tail: &str) -> String {
    let is_error = |line: &&str| anstream::adapter::strip_str(line).to_string().starts_with("error");
    let lines: Vec<&str> = tail.lines().collect();
    lines[lines.iter().position(is_error).unwrap_or(0)..].join("\n")
}
