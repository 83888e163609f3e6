//! Any other test command: one command lists the units, and another runs one of them.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::rc::Rc;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::watched::{Happening, Tail, Watched};
use super::{
    Case, Control, Director, Ending, Job, Module, Report, Request, Round, Start, Status, Tool, Unit, rounds,
};
use crate::adapters::build_output::{self, BuildOutput};
use crate::domain::exit::{Exit, misuse};
use crate::domain::input::{Input, Kind};
use crate::domain::notice::Notice;
use crate::domain::unit::{ModuleId, UnitId};
use crate::inputs::trace::{Attribution, Log, Trace, Tracing};
use crate::inputs::{Digests, Globs, World, environment};
use crate::platform::interrupt;
use crate::platform::process;
use crate::platform::project::Project;

const PLACEHOLDER: &str = "{}";
const MODULE: &str = "the listed units";

/// The `[command]` table of the settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commands {
    list: Vec<String>,
    run: Vec<String>,
    /// The files that every unit depends on. Without them, each unit's inputs are traced.
    inputs: Option<Globs>,
}

impl Commands {
    pub fn check(&self) -> Result<(), &'static str> {
        if self.list.is_empty() {
            return Err(
                "`list` is empty; give a program and its arguments, such as [\"sh\", \"list-tests.sh\"]",
            );
        }
        if !self.run.iter().any(|word| word.contains(PLACEHOLDER)) {
            return Err("`run` has no {} for the unit's name; write it like [\"pytest\", \"{}\"]");
        }
        Ok(())
    }
}

pub struct AnyCommand {
    commands: Commands,
    /// The folder of the settings file.
    root: PathBuf,
    checkout: PathBuf,
    request: Request,
    output: BuildOutput,
    tracing: Tracing,
}

/// How one invocation of the `run` command ended.
struct Finished {
    status: ExitStatus,
    leaked: bool,
    output: Tail,
    trace: Option<Trace>,
}

impl AnyCommand {
    pub fn new(
        project: &Project,
        commands: Commands,
        words: &[OsString],
        show_build: bool,
        json: bool,
        tracing: Tracing,
    ) -> Self {
        let mode = words.join(" ".as_ref()).to_string_lossy().into_owned();
        let request =
            Request { arguments: words.to_vec(), mode, shows_build: show_build, ..Request::default() };
        Self {
            commands,
            root: project.root.clone(),
            output: BuildOutput::new(&request, json, project),
            checkout: project.checkout.clone(),
            request,
            tracing,
        }
    }

    fn command(&self, words: &[String], log: Option<&Log>) -> Result<Command> {
        // A path is meant from the settings file; a bare name is looked up on PATH.
        let program =
            if words[0].contains('/') { self.root.join(&words[0]) } else { words[0].clone().into() };
        let mut command = Log::command_if(log, program.as_os_str(), &self.root)?;
        command.args(&words[1..]);
        Ok(command)
    }

    fn run_command(&self, unit: &UnitId, log: Option<&Log>) -> Result<Command> {
        let words: Vec<String> =
            self.commands.run.iter().map(|word| word.replace(PLACEHOLDER, unit.as_str())).collect();
        let extra = self.request.arguments.as_slice();
        let mut command = self.command(&words, log)?;
        command.args(extra.strip_prefix(&["--".into()]).unwrap_or(extra));
        Ok(command)
    }

    /// `None` if the listing fails.
    fn list(&self, output: &BuildOutput) -> Result<Option<Vec<UnitId>>> {
        let mut listing = tempfile::tempfile().context("cannot make a temporary file; check TMPDIR")?;
        let mut command = self.command(&self.commands.list, None)?;
        output.attach(&mut command)?;
        if !process::run(command.stdin(Stdio::null()).stdout(listing.try_clone()?), || {})?.is_success() {
            return Ok(None);
        }
        let mut text = String::new();
        if listing.rewind().and_then(|()| listing.read_to_string(&mut text)).is_err() || text.contains('\0') {
            misuse!("the `list` command of [command] must print UTF-8 text, one unit a line");
        }
        let mut seen = HashSet::new();
        let names = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let units: Vec<UnitId> =
            names.filter(|name| !name.is_empty() && seen.insert(*name)).map(UnitId::new).collect();
        if units.is_empty() {
            misuse!(
                "the `list` command of [command] printed no unit, so there is nothing to pass; check it in {}",
                self.root.display()
            );
        }
        Ok(Some(units))
    }

    fn unit(&self, id: UnitId) -> Unit {
        // pytest's names go on after the path, as in `test_cart.py::test_total`.
        let path = self.root.join(id.as_str().split("::").next().unwrap_or_default());
        Unit { id, source: path.is_file().then_some(path), may_hold_tests: true }
    }

    /// What all the units depend on: the commands, their program, the environment and the named files.
    fn shared_inputs(&self, world: &World) -> Vec<Input> {
        let arguments = self.request.arguments.iter().map(|word| word.to_string_lossy().into_owned());
        let globs = self.commands.inputs.iter().flat_map(Globs::patterns);
        let words = self.commands.run.iter().chain(globs).cloned().chain(arguments);
        let mut inputs = vec![world.setting("the command", words)];
        inputs.extend(World::environment());
        let program = environment::find_program(self.commands.run[0].as_ref(), &self.root);
        match self.commands.inputs.as_ref().map(|globs| globs.files(&self.root)) {
            Some(Ok(files)) => inputs.extend(
                world
                    .files("the list of files in `inputs`", &[files, program.into_iter().collect()].concat()),
            ),
            Some(Err(pattern)) => {
                inputs.push(Kind::Doubt.of(format!("`{pattern}` in `inputs` matches no file")));
            }
            None => {}
        }
        inputs
    }

    /// `None` after Ctrl-C.
    fn invoke(
        command: Command,
        watched: &mut Watched,
        director: &mut dyn Director,
    ) -> Result<Option<Finished>> {
        watched.start(command)?;
        let mut output = Tail::default();
        loop {
            match watched.next(director) {
                Some((_, Happening::Line(line))) => output.push(line),
                Some((_, Happening::Exited { status, leaked })) => {
                    return Ok(Some(Finished { status, leaked, output, trace: None }));
                }
                None => return Ok(None),
            }
        }
    }

    /// Traces a unit unless its inputs are declared, and runs it again if that has disturbed it. `None` after Ctrl-C.
    fn run_unit(
        &self,
        unit: &UnitId,
        watched: &mut Watched,
        director: &mut dyn Director,
    ) -> Result<Option<Finished>> {
        if self.commands.inputs.is_none() && self.tracing.covers(unit.as_str()) {
            let log = self.tracing.log("command");
            let Some(finished) = Self::invoke(self.run_command(unit, Some(&log))?, watched, director)? else {
                return Ok(None);
            };
            let trace = log.read();
            let Some(why) = trace.disturbance(!finished.status.success()) else {
                return Ok(Some(Finished { trace: Some(trace), ..finished }));
            };
            self.tracing.learn(unit.as_str(), &why);
            director.hear(Report::Notice(Notice::Untraced { name: unit.to_string(), why: why.to_string() }));
        }
        Self::invoke(self.run_command(unit, None)?, watched, director)
    }

    /// What one unit depends on, besides what they all do.
    fn own_inputs(&self, unit: &UnitId, trace: Option<&Trace>, world: &World) -> Vec<Input> {
        match (trace, &self.commands.inputs) {
            (Some(trace), _) => Attribution::new(trace, &self.root).inputs(world, |_| None),
            (None, Some(_)) => {
                Vec::from_iter(self.unit(unit.clone()).source.map(|it| world.path(Kind::File, &it)))
            }
            // An arbitrary command could read anything, so there is no safe guess at its inputs.
            (None, None) => vec![Kind::Outside.of("is run untraced by a command with no `inputs`")],
        }
    }

    fn run_round(
        &self,
        round: Round,
        world: &World,
        shared: &[Input],
        watched: &mut Watched,
        director: &mut dyn Director,
    ) -> Result<Option<Exit>> {
        let mut failure = None;
        for unit in round.units {
            if !director.may_start(&unit) {
                continue;
            }
            director.hear(Report::UnitStarts { unit: unit.clone(), start: Start::default() });
            let Some(Finished { status, leaked, output, trace }) = self.run_unit(&unit, watched, director)?
            else {
                return Ok(None);
            };
            let case = if status.success() {
                Case::new("", Status::Passed)
            } else {
                Case::failed("", status.to_string(), output.text())
            };
            failure = failure.or((!status.success()).then_some(Exit::FAILURE));
            director.hear(Report::Case { unit: unit.clone(), case });
            director.hear(Report::UnitEnds(unit.clone()));
            let own = self.own_inputs(&unit, trace.as_ref(), world);
            director.hear(Report::Used { unit: unit.clone(), inputs: [shared, &own].concat() });
            if leaked {
                director.hear(Report::Notice(Notice::Leaked(unit)));
            }
        }
        Ok(failure)
    }
}

impl Tool for AnyCommand {
    fn request(&self) -> &Request {
        &self.request
    }

    fn run_plainly(&self, json: bool) -> Result<Exit> {
        let Some(units) = self.list(&BuildOutput::Shown { json })? else { return Ok(Exit::FAILURE) };
        let mut exit = Exit::SUCCESS;
        for unit in units.iter().take_while(|_| interrupt::signal().is_none()) {
            if !build_output::run_plainly(&mut self.run_command(unit, None)?, json)?.is_success() {
                exit = Exit::FAILURE;
            }
        }
        Ok(exit)
    }

    fn drive(&mut self, _: &Job, director: &mut dyn Director) -> Result<Ending> {
        director.hear(Report::Projects { names: vec![MODULE.to_owned()], builder: None });
        let Some(units) = self.list(&self.output)? else {
            let last_words = format!("{}The `list` command of [command] failed.", self.output.tail());
            return Ok(Ending { last_words, ..self.output.ending(Exit::FAILURE) });
        };
        let world = Rc::new(World::new(&self.root, Digests::kept_in(&self.checkout)));
        let shared = self.shared_inputs(&world);
        let module = Module {
            id: ModuleId::new(MODULE),
            project: MODULE.to_owned(),
            units: units.into_iter().map(|id| self.unit(id)).collect(),
            control: Control::default(),
            asked_for: false,
            reruns: false,
            has_coverage: false,
        };
        let mut watched = Watched::new(&self.output)?;
        let failure = rounds::play(module, world.clone(), director, |round, director| {
            self.run_round(round, &world, &shared, &mut watched, director)
        })?;
        Ok(self.output.ending(failure.unwrap_or(Exit::SUCCESS)))
    }
}
