//! The Cargo adapter. One `cargo test` builds the tests and reveals how it would start each test binary (see
//! `capture`). greentest then starts the binaries itself, in its own order (see `round_runner`).
//!
//! | Question | Module |
//! |---|---|
//! | What has the user asked for, and what does Cargo say? | `arguments`, `configuration`, `queries` |
//! | What has been built? What need not be? | `build`, `artifact`, `capture`; `skipped_builds`, `binary_record` |
//! | Which units and tests are there? | `binary`, `listing`, `doctest` |
//! | What does a unit depend on? | `inputs`, `recording` |
//! | What does a single test depend on? | `compilation`, `test_inputs`, `doctest_inputs`, `doctest_observer` |
//! | How are tests run, and their results read? | `round_runner`, `assignment`, `test_process`, `test_queue`, `libtest` |

mod arguments;
mod artifact;
mod assignment;
mod binary;
mod binary_record;
mod build;
mod cache;
mod capture;
mod compilation;
mod configuration;
mod doctest;
mod doctest_inputs;
mod doctest_observer;
mod inputs;
mod libtest;
mod listing;
mod queries;
mod recording;
mod round_runner;
mod skipped_builds;
mod test_inputs;
mod test_process;
mod test_queue;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, bail};

pub use cache::Cache;
pub use capture::run_if_shim;

use self::arguments::Arguments;
use self::binary::Binary;
use self::binary_record::BinaryRecord;
use self::build::BuildResult;
use self::compilation::Workspace;
use self::configuration::Configuration;
use self::inputs::Inputs;
use self::queries::CargoQueries;
use self::round_runner::RoundRunner;
use super::process_monitor::ProcessMonitor;
use super::{Adapter, AdapterEvent, Control, Job, Module, Request, Scheduler, ToolResult, rounds};
use crate::adapters::build_output::{self, BuildOutput};
use crate::domain::exit::Exit;
use crate::domain::unit::ModuleId;
use crate::inputs::trace::Tracing;
use crate::inputs::{Digests, InputState};
use crate::platform::interrupt;
use crate::platform::own_paths::OwnPaths;
use crate::platform::project::Project;
use crate::rust::source_index::SourceIndex;

/// The name of the only module. Every binary is built before any runs, so all units are ordered together.
const MODULE: &str = "the workspace";

pub struct Cargo {
    dir: PathBuf,
    root: PathBuf,
    checkout: PathBuf,
    cache: Cache,
    own_paths: OwnPaths,
    arguments: Arguments,
    request: Request,
    output: BuildOutput,
    tracing: Tracing,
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
        let workspace =
            CargoQueries { dir, arguments: &Arguments::new(words), extra_options: &[] }.workspace(manifest);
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
            cache: Cache::of(&project.checkout),
            own_paths: project.own_paths.clone(),
            output: BuildOutput::new(&request, json, project),
            arguments,
            request,
            tracing,
        }
    }

    fn queries(&self) -> CargoQueries<'_> {
        CargoQueries { dir: &self.dir, arguments: &self.arguments, extra_options: &[] }
    }

    fn source_index(&self) -> Rc<SourceIndex> {
        Rc::new(SourceIndex::new(&self.root, self.cache.file("outlines", b"")))
    }

    /// The test binaries that the edits since their last build cannot affect.
    fn needless_builds(&self, configuration: &Configuration) -> Vec<PathBuf> {
        if self.arguments.names_tests() || configuration.may_wrap_rustc() {
            return Vec::new();
        }
        let input_state = InputState::new(&self.root, Digests::default()).with_code(self.source_index());
        BinaryRecord::needless_builds(&self.cache, &input_state)
    }

    fn build(
        &self,
        configuration: &Configuration,
        compiler_version: &str,
        skipped: &[PathBuf],
        scheduler: &mut dyn Scheduler,
    ) -> Result<Result<BuildResult, Exit>> {
        let targets = self.queries().targets(compiler_version, &self.cache)?;
        BuildResult::build(self.queries(), configuration, &targets, skipped, &self.output, scheduler)
    }

    /// Runs the rounds that `scheduler` asks for, after a build of all but the `skipped` test binaries. Returns
    /// `None`, having run no test, if a skipped binary turns out to be needed.
    fn run_after_build(
        &self,
        built: Result<BuildResult, Exit>,
        skipped: &[PathBuf],
        configuration: &Configuration,
        compiler_version: &str,
        job: &Job,
        scheduler: &mut dyn Scheduler,
    ) -> Result<Option<ToolResult>> {
        let built = match built {
            Ok(built) => built,
            Err(exit) => return Ok(Some(self.result_of_failed_build(exit))),
        };
        let index = self.source_index();
        let input_state =
            Rc::new(InputState::new(&self.root, Digests::cached_in(&self.checkout)).with_code(index.clone()));
        let workspace = (!self.arguments.names_tests()).then(|| {
            Workspace::new(
                &self.root,
                &self.own_paths,
                &built,
                &index,
                input_state.clone(),
                compiler_version.to_owned(),
                configuration,
            )
        });
        let inputs = Inputs::new(self, &built, input_state.clone(), workspace);
        let mut binary_names = HashSet::new();
        let launches = built.launches.iter().take_while(|_| interrupt::signal().is_none());
        let binaries: Vec<Binary<'_>> = launches
            .map(|launch| Binary::inspect(launch, &inputs, &mut binary_names))
            .collect::<Result<_>>()?;
        if let Some(signal) = interrupt::signal() {
            return Ok(Some(self.output.result(Exit::signalled(signal))));
        }
        let mut unbuilt: Vec<&Binary<'_>> =
            binaries.iter().filter(|it| !it.is_built && !skipped.is_empty()).collect();
        if !unbuilt.is_empty() {
            let module = self.module("the binaries that were not built", &unbuilt);
            if unbuilt.iter().any(|it| it.cases.is_none())
                || !scheduler.has_nothing_to_run(&module, &input_state)
            {
                return Ok(None);
            }
        }

        let fail_fast = !self.arguments.has("--no-fail-fast");
        let monitor = ProcessMonitor::new(&self.output, job.test_timeout)?;
        let mut runner = RoundRunner::new(&binaries, &inputs, fail_fast, monitor);
        let module = self.module(MODULE, &binaries.iter().collect::<Vec<_>>());
        let failure = rounds::run_all(module, input_state, scheduler, |round, scheduler| {
            // An order check may need units that no edit affects.
            if unbuilt.iter().flat_map(|binary| &binary.units).any(|unit| round.units.contains(&unit.id)) {
                unbuilt.clear();
                if let Err(exit) = self.build(configuration, compiler_version, &[], scheduler)? {
                    return Ok(Some(exit));
                }
            }
            Ok(runner.run(&round, scheduler))
        })?;
        Ok(Some(self.output.result(failure.unwrap_or(Exit::SUCCESS))))
    }

    fn module(&self, name: &str, binaries: &[&Binary<'_>]) -> Module {
        let unit_ids = |binary: &&Binary<'_>| binary.units.iter().map(|unit| unit.id.clone()).collect();
        Module {
            id: ModuleId::new(name),
            project: name.to_owned(),
            units: binaries.iter().flat_map(|binary| binary.units.clone()).collect(),
            control: Control {
                runs_units_concurrently: true,
                selectable_cases: binaries.iter().flat_map(|binary| binary.selectable_cases()).collect(),
                processes: binaries.iter().map(unit_ids).collect(),
                ..Control::default()
            },
            is_named_or_debugged: self.arguments.names_tests(),
            reruns: false,
            has_coverage: false,
        }
    }

    fn result_of_failed_build(&self, exit: Exit) -> ToolResult {
        let failure_output =
            interrupt::signal().map_or_else(|| failure_output(&self.output.tail()), |_| String::new());
        ToolResult { failure_output, ..self.output.result(exit) }
    }
}

impl Adapter for Cargo {
    fn request(&self) -> &Request {
        &self.request
    }

    fn run_plainly(&self, json: bool) -> Result<Exit> {
        build_output::run_plainly(&mut self.queries().test(&[]), json)
    }

    /// Cargo is started on every run, since only Cargo knows whether anything has to be built.
    fn drive(&mut self, job: &Job, scheduler: &mut dyn Scheduler) -> Result<ToolResult> {
        if let Some(obstacle) = self.arguments.obstacle(&self.dir) {
            bail!(obstacle);
        }
        let configuration = Configuration::read(&self.dir, &self.arguments);
        let mut skipped = if job.selects { self.needless_builds(&configuration) } else { Vec::new() };
        let version = self.queries().compiler_version()?;
        let mut built = self.build(&configuration, &version, &skipped, scheduler)?;
        scheduler.handle(AdapterEvent::Projects { names: vec![MODULE.to_owned()], builder: None });
        loop {
            if let Some(result) =
                self.run_after_build(built, &skipped, &configuration, &version, job, scheduler)?
            {
                return Ok(result);
            }
            skipped.clear();
            built = self.build(&configuration, &version, &skipped, scheduler)?;
        }
    }
}

/// The compiler's messages from its first error on.
fn failure_output(tail: &str) -> String {
    let is_error = |line: &&str| anstream::adapter::strip_str(line).to_string().starts_with("error");
    let lines: Vec<&str> = tail.lines().collect();
    lines[lines.iter().position(is_error).unwrap_or(0)..].join("\n")
}
