//! Drives Cargo: one `cargo test` builds everything and says how it would start each binary, and
//! then we start them, in our order.

mod arguments;
mod artifact;
mod batch;
mod binary;
mod capture;
mod footprint;
mod inputs;
mod libtest;
mod packages;
mod schedule;
mod workspace;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::SystemTime;

use anyhow::{Context, Result, bail};

pub use capture::stand_in;

use self::arguments::Arguments;
use self::artifact::{Artifact, Script};
use self::binary::Binary;
use self::capture::Capture;
use self::inputs::Inputs;
use self::packages::Packages;
use self::schedule::Schedule;
use super::answer::Minutes;
use super::memory::{self, Footprint, Memory};
use super::process::{self, BuildOutput};
use super::watched::Watched;
use super::{Control, Director, Ending, Job, Module, Report, Request, Tool, rounds};
use crate::exit::Exit;
use crate::interrupt;
use crate::project::Project;
use crate::unit::ModuleId;
use crate::world::{World, changed_since};

/// Every binary is built before any runs, so all units are ordered together.
const MODULE: &str = "the workspace";

pub struct Cargo {
    dir: PathBuf,
    root: PathBuf,
    checkout: PathBuf,
    arguments: Arguments,
    request: Request,
    output: BuildOutput,
}

struct Built {
    binaries: Vec<Binary>,
    world: Rc<World>,
    footprint: Footprint,
    ready: SystemTime,
}

impl Cargo {
    /// The manifest that these arguments would build.
    pub fn manifest(dir: &Path, words: &[OsString]) -> Option<PathBuf> {
        match Arguments::new(words).values("--manifest-path").next() {
            Some(named) => dir.join(named).canonicalize().ok(),
            None => dir.ancestors().map(|folder| folder.join("Cargo.toml")).find(|path| path.is_file()),
        }
    }

    pub fn root(manifest: &Path) -> PathBuf {
        workspace::root(manifest)
    }

    pub fn new(project: &Project, words: &[OsString], show_build: bool, json: bool) -> Self {
        let arguments = Arguments::new(words);
        let mut request = arguments.request();
        request.shows_build |= show_build;
        Self {
            dir: project.dir.clone(),
            root: project.root.clone(),
            checkout: project.checkout.clone(),
            output: BuildOutput::new(&request, json, project),
            arguments,
            request,
        }
    }

    fn cargo_test(&self, ours: &[&str]) -> Command {
        let mut command = Command::new("cargo");
        command
            .args(&self.arguments.toolchain)
            .arg("test")
            .args(ours)
            .args(&self.arguments.words)
            .current_dir(&self.dir);
        command
    }

    /// Builds, and returns the binaries that Cargo would run; or its exit code, if the build fails.
    fn build(&self, director: &mut dyn Director) -> Result<Result<Built, Exit>> {
        if let Some(obstacle) = self.arguments.obstacle(&self.dir) {
            bail!(obstacle);
        }
        let capture = Capture::new(&self.dir, &self.arguments)?;
        let (mut messages, began) = (tempfile::tempfile()?, SystemTime::now());
        let mut command = self.cargo_test(&["--message-format=json-render-diagnostics"]);
        capture.install(&mut command);
        self.output.attach(&mut command)?;
        let exit = process::run(command.stdout(messages.try_clone()?), || director.hear(Report::Waiting))?;
        if !exit.is_success() {
            return Ok(Err(exit));
        }
        let ready = SystemTime::now();
        messages.rewind()?;
        let mut said = Vec::new();
        messages.read_to_end(&mut said)?;
        let artifacts = Artifact::all_in(&said);
        let launches = capture.launches()?;
        if let Some(missed) = artifacts.iter().find(|artifact| artifact.is_missing_from(&launches)) {
            bail!("Cargo did not pass {} through greentest's runner", missed.file().display());
        }
        let (packages, guess) = (self.packages()?, footprint::guess(&self.dir, &self.root));
        let footprint = footprint::of(
            guess,
            &self.root,
            &packages.target_directory,
            &artifacts,
            &Script::all_in(&said),
            &launches,
        );
        let mut names = HashSet::new();
        let launches = launches.into_iter().take_while(|_| interrupt::signal().is_none());
        let inputs = Inputs::new(&self.root, &artifacts, packages, began);
        let binaries = launches
            .map(|launch| Binary::inspect(launch, &artifacts, &inputs, &mut names))
            .collect::<Result<_>>()?;
        Ok(Ok(Built { binaries, world: inputs.world, footprint, ready }))
    }

    /// With the build's footprint and its end, if it succeeded.
    fn test(&self, director: &mut dyn Director) -> Result<(Ending, Option<(Footprint, SystemTime)>)> {
        director.hear(Report::Projects { names: vec![MODULE.to_owned()], builder: None });
        let Built { binaries, world, footprint, ready } = match (self.build(director)?, interrupt::signal()) {
            (_, Some(signal)) => return Ok((self.output.ending(Exit::signalled(signal)), None)),
            (Ok(built), None) => built,
            (Err(exit), None) => {
                let last_words = last_words(&self.output.tail());
                return Ok((Ending { last_words, ..self.output.ending(exit) }, None));
            }
        };
        let module = Module {
            id: ModuleId::new(MODULE),
            project: MODULE.to_owned(),
            units: binaries.iter().flat_map(|binary| binary.units.clone()).collect(),
            control: Control { overlaps: true, ..Control::default() },
            asked_for: self.arguments.names_tests(),
            reruns: false,
            has_coverage: false,
        };
        let mut schedule = Schedule::new(
            &binaries,
            &world,
            !self.arguments.has("--no-fail-fast"),
            Watched::new(&self.output)?,
        );
        let failure = rounds::play(module, world.clone(), director, |round, director| {
            Ok(schedule.run(&round, director))
        })?;
        Ok((self.output.ending(failure.unwrap_or(Exit::SUCCESS)), Some((footprint, ready))))
    }

    fn packages(&self) -> Result<Packages> {
        let mut command = Command::new("cargo");
        command.args(&self.arguments.toolchain).args([
            "metadata",
            "--no-deps",
            "--offline",
            "--format-version=1",
        ]);
        command.arg("--manifest-path").arg(self.root.join("Cargo.toml")).current_dir(&self.dir);
        let output = command.stdin(Stdio::null()).output()?;
        serde_json::from_slice(&output.stdout)
            .with_context(|| format!("`cargo metadata` failed: {}", String::from_utf8_lossy(&output.stderr)))
    }
}

impl Tool for Cargo {
    fn request(&self) -> &Request {
        &self.request
    }

    fn run_plainly(&self, json: bool) -> Result<Exit> {
        process::run_plainly(&mut self.cargo_test(&[]), json)
    }

    fn drive(&mut self, job: &Job, director: &mut dyn Director) -> Result<Ending> {
        if job.only.is_some() {
            return Ok(self.test(director)?.0);
        }
        let key = memory::key(&self.dir, self.request.arguments.iter().map(|word| word.as_encoded_bytes()));
        let memory = Memory::open(&self.checkout, &self.root, key, &footprint::guess(&self.dir, &self.root));
        // `--config` may name a file.
        let may_answer = job.selects && !self.request.shows_build && !self.arguments.has("--config");
        let answer = memory.unchanged().and_then(|record| record.answer.as_ref());
        if answer.is_some_and(|answer| may_answer && answer.give(director)) {
            return Ok(self.output.ending(Exit::SUCCESS));
        }
        let mut minutes = Minutes::new(director);
        let (ending, footprint) = self.test(&mut minutes)?;
        match footprint {
            Some((footprint, ready)) => {
                let spoilt =
                    footprint.outputs.iter().filter(|file| changed_since(file, ready)).cloned().collect();
                memory.built(footprint, (), minutes.answer, spoilt);
            }
            None => memory.failed(),
        }
        Ok(ending)
    }
}

/// The compiler's messages from its first error on.
fn last_words(tail: &str) -> String {
    let is_error = |line: &&str| anstream::adapter::strip_str(line).to_string().starts_with("error");
    let lines: Vec<&str> = tail.lines().collect();
    lines[lines.iter().position(is_error).unwrap_or(0)..].join("\n")
}
