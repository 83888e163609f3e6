//! The adapter for any other test tool, set up by the `[command]` table of the settings: one command lists the
//! units, and another runs one unit.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::process_monitor::{ProcessEvent, ProcessMonitor, Tail};
use super::{
    Adapter, AdapterEvent, Case, Control, Job, Module, Request, Round, Scheduler, Start, Status, ToolResult,
    Unit, rounds,
};
use crate::adapters::build_output::{self, BuildOutput};
use crate::domain::exit::{Exit, bail_usage};
use crate::domain::input::{Input, InputKind};
use crate::domain::notice::Notice;
use crate::domain::unit::{ModuleId, UnitId};
use crate::inputs::trace::{Attribution, Log, Trace, Tracing};
use crate::inputs::{Digests, Globs, InputState, environment};
use crate::platform::interrupt;
use crate::platform::own_paths::OwnPaths;
use crate::platform::process;
use crate::platform::project::Project;

/// In the `run` command, stands for the unit's name.
const PLACEHOLDER: &str = "{}";
/// The name of the only module.
const MODULE: &str = "the listed units";

/// The `[command]` table of the settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commands {
    list: Vec<String>,
    run: Vec<String>,
    /// The files that every unit depends on. If this is not set, each unit's inputs are traced.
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

pub struct CommandAdapter {
    commands: Commands,
    /// The folder of the settings file.
    root: PathBuf,
    checkout: PathBuf,
    own_paths: OwnPaths,
    request: Request,
    output: BuildOutput,
    tracing: Tracing,
}

/// How one invocation of the `run` command ended.
struct Finished {
    status: ExitStatus,
    /// The timeout, if it ended the command.
    timed_out: Option<Duration>,
    left_child_running: bool,
    output: Tail,
    trace: Option<Trace>,
}

impl Finished {
    fn case(&self) -> Case {
        match self.timed_out {
            Some(timeout) => Case::timed_out("", timeout, self.output.text()),
            None if self.status.success() => Case::new("", Status::Passed),
            None => failure(self.status, &self.output.text()),
        }
    }
}

/// The failure of a command that printed `output`. The message comes from the last line of the form
/// `file:line: message`, which most test tools print, or else from the last line.
fn failure(status: ExitStatus, output: &str) -> Case {
    let text = anstream::adapter::strip_str(output).to_string();
    let mut lines = text.lines().rev().map(str::trim).filter(|line| !line.is_empty());
    let (location, message) = match lines.clone().find_map(split_location) {
        Some((location, message)) => (Some(location.to_owned()), Some(message)),
        None => (None, lines.next()),
    };
    let message = message.map_or_else(|| status.to_string(), |message| format!("{message} ({status})"));
    Case { message, location, ..Case::failed("", status.to_string(), output) }
}

/// Splits `cart_test.go:12: wrong total` into its location and its message.
fn split_location(line: &str) -> Option<(&str, &str)> {
    let (location, message) = line.split_once(": ")?;
    let (file, numbers) = location.split_once(':')?;
    let has_extension = file.rsplit_once('.')?.1.starts_with(char::is_alphabetic);
    let are_numbers = numbers.split(':').all(|number| number.parse::<u32>().is_ok());
    (has_extension && are_numbers && !file.contains(' ')).then_some((location, message))
}

impl CommandAdapter {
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
            own_paths: project.own_paths.clone(),
            request,
            tracing,
        }
    }

    fn command(&self, words: &[String], log: Option<&Log>) -> Result<Command> {
        // A program given as a path is relative to the settings file's folder; a bare name is looked up on PATH.
        let program =
            if words[0].contains('/') { self.root.join(&words[0]) } else { words[0].clone().into() };
        let mut command = Log::command_if(log, program.as_os_str(), &self.root)?;
        command.args(&words[1..]);
        Ok(command)
    }

    fn command_for_unit(&self, unit: &UnitId, log: Option<&Log>) -> Result<Command> {
        let words: Vec<String> =
            self.commands.run.iter().map(|word| word.replace(PLACEHOLDER, unit.as_str())).collect();
        let extra = self.request.arguments.as_slice();
        let mut command = self.command(&words, log)?;
        command.args(extra.strip_prefix(&["--".into()]).unwrap_or(extra));
        Ok(command)
    }

    /// Runs the `list` command. Returns `None` if the command fails.
    fn list(&self, output: &BuildOutput) -> Result<Option<Vec<UnitId>>> {
        let mut listing = tempfile::tempfile().context("cannot make a temporary file; check TMPDIR")?;
        let mut command = self.command(&self.commands.list, None)?;
        output.attach(&mut command)?;
        if !process::run(command.stdin(Stdio::null()).stdout(listing.try_clone()?), || {})?.is_success() {
            return Ok(None);
        }
        let mut text = String::new();
        if listing.rewind().and_then(|()| listing.read_to_string(&mut text)).is_err() || text.contains('\0') {
            bail_usage!("the `list` command of [command] must print UTF-8 text, one unit a line");
        }
        let mut seen = HashSet::new();
        let names = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let units: Vec<UnitId> =
            names.filter(|name| !name.is_empty() && seen.insert(*name)).map(UnitId::new).collect();
        if units.is_empty() {
            bail_usage!(
                "the `list` command of [command] printed no unit, so there is nothing to pass; check it in {}",
                self.root.display()
            );
        }
        Ok(Some(units))
    }

    fn unit(&self, id: UnitId) -> Unit {
        // Take the part before `::` as the source file, since pytest's names continue after the path, as in
        // `test_cart.py::test_total`.
        let path = self.root.join(id.as_str().split("::").next().unwrap_or_default());
        Unit { id, source: path.is_file().then_some(path), may_hold_tests: true }
    }

    /// What all the units depend on: the `run` command, its arguments and the environment. If `inputs` is set,
    /// they also depend on its patterns, the files that match, and the program that `run` starts.
    fn shared_inputs(&self, input_state: &InputState) -> Vec<Input> {
        let arguments = self.request.arguments.iter().map(|word| word.to_string_lossy().into_owned());
        let globs = self.commands.inputs.iter().flat_map(Globs::patterns);
        let words = self.commands.run.iter().chain(globs).cloned().chain(arguments);
        let mut inputs = vec![input_state.setting("the command", words)];
        inputs.push(InputState::environment());
        let program = environment::find_program(self.commands.run[0].as_ref(), &self.root);
        match self.commands.inputs.as_ref().map(|globs| globs.files(&self.root, &self.own_paths)) {
            Some(Ok(files)) => inputs.extend(
                input_state
                    .files("the list of files in `inputs`", &[files, program.into_iter().collect()].concat()),
            ),
            Some(Err(pattern)) => {
                inputs.push(InputKind::Doubt.of(format!("`{pattern}` in `inputs` matches no file")));
            }
            None => {}
        }
        inputs
    }

    /// Runs a command to its end. Returns `None` after Ctrl-C.
    fn invoke(
        command: Command,
        monitor: &mut ProcessMonitor,
        scheduler: &mut dyn Scheduler,
    ) -> Result<Option<Finished>> {
        monitor.start(command)?;
        let (mut output, mut timed_out) = (Tail::default(), None);
        loop {
            match monitor.next(scheduler) {
                Some((_, ProcessEvent::Line(line))) => output.push(line),
                Some((_, ProcessEvent::TimedOut(timeout))) => timed_out = Some(timeout),
                Some((_, ProcessEvent::Exited { status, left_child_running })) => {
                    return Ok(Some(Finished { status, timed_out, left_child_running, output, trace: None }));
                }
                None => return Ok(None),
            }
        }
    }

    /// Runs a unit, under the tracer unless `inputs` is set or the unit cannot be traced. If tracing may have
    /// changed the result, runs the unit again without the tracer. Returns `None` after Ctrl-C.
    fn run_unit(
        &self,
        unit: &UnitId,
        monitor: &mut ProcessMonitor,
        scheduler: &mut dyn Scheduler,
    ) -> Result<Option<Finished>> {
        if self.commands.inputs.is_none() && self.tracing.covers(unit.as_str()) {
            let log = self.tracing.log("command");
            let Some(finished) = Self::invoke(self.command_for_unit(unit, Some(&log))?, monitor, scheduler)?
            else {
                return Ok(None);
            };
            let trace = log.read();
            let Some(why) = trace.disturbance(!finished.status.success()) else {
                return Ok(Some(Finished { trace: Some(trace), ..finished }));
            };
            self.tracing.record_disturbance(unit.as_str(), &why);
            // A timeout stands, since the hang or its end may be what disturbed the trace.
            if finished.timed_out.is_some() {
                return Ok(Some(finished));
            }
            scheduler.handle(AdapterEvent::Notice(Notice::Untraced {
                name: unit.to_string(),
                why: why.to_string(),
            }));
        }
        Self::invoke(self.command_for_unit(unit, None)?, monitor, scheduler)
    }

    /// What one unit depends on, in addition to `shared_inputs`.
    fn own_inputs(&self, unit: &UnitId, trace: Option<&Trace>, input_state: &InputState) -> Vec<Input> {
        match (trace, &self.commands.inputs) {
            (Some(trace), _) => Attribution::new(trace, &self.root).inputs(input_state, |_| None),
            (None, Some(_)) => Vec::from_iter(
                self.unit(unit.clone()).source.map(|it| input_state.path(InputKind::File, &it)),
            ),
            // An arbitrary command could read anything, so there is no safe guess at its inputs. Give the unit an
            // `Outside` input instead, which keeps it from being left out.
            (None, None) => vec![InputKind::Outside.of("is run untraced by a command with no `inputs`")],
        }
    }

    fn run_round(
        &self,
        round: Round,
        input_state: &InputState,
        shared: &[Input],
        monitor: &mut ProcessMonitor,
        scheduler: &mut dyn Scheduler,
    ) -> Result<Option<Exit>> {
        let mut failure = None;
        for unit in round.units {
            if !scheduler.may_start(&unit) {
                continue;
            }
            scheduler.handle(AdapterEvent::UnitStarts { unit: unit.clone(), start: Start::default() });
            let Some(finished) = self.run_unit(&unit, monitor, scheduler)? else { return Ok(None) };
            let case = finished.case();
            failure = failure.or((case.status == Status::Failed).then_some(Exit::FAILURE));
            scheduler.handle(AdapterEvent::Case { unit: unit.clone(), case });
            scheduler.handle(AdapterEvent::UnitEnds(unit.clone()));
            let own = self.own_inputs(&unit, finished.trace.as_ref(), input_state);
            scheduler.handle(AdapterEvent::Used { unit: unit.clone(), inputs: [shared, &own].concat() });
            if finished.left_child_running {
                scheduler.handle(AdapterEvent::Notice(Notice::Leaked(unit)));
            }
        }
        Ok(failure)
    }
}

impl Adapter for CommandAdapter {
    fn request(&self) -> &Request {
        &self.request
    }

    fn run_plainly(&self, json: bool) -> Result<Exit> {
        let Some(units) = self.list(&BuildOutput::Shown { json })? else { return Ok(Exit::FAILURE) };
        let mut exit = Exit::SUCCESS;
        for unit in units.iter().take_while(|_| interrupt::signal().is_none()) {
            if !build_output::run_plainly(&mut self.command_for_unit(unit, None)?, json)?.is_success() {
                exit = Exit::FAILURE;
            }
        }
        Ok(exit)
    }

    fn drive(&mut self, job: &Job, scheduler: &mut dyn Scheduler) -> Result<ToolResult> {
        scheduler.handle(AdapterEvent::Projects { names: vec![MODULE.to_owned()], builder: None });
        let Some(units) = self.list(&self.output)? else {
            let failure_output = format!("{}The `list` command of [command] failed.", self.output.tail());
            return Ok(ToolResult { failure_output, ..self.output.result(Exit::FAILURE) });
        };
        let input_state = Rc::new(InputState::new(&self.root, Digests::cached_in(&self.checkout)));
        let shared = self.shared_inputs(&input_state);
        let module = Module {
            id: ModuleId::new(MODULE),
            project: MODULE.to_owned(),
            units: units.into_iter().map(|id| self.unit(id)).collect(),
            control: Control::default(),
            is_named_or_debugged: false,
            reruns: false,
            has_coverage: false,
        };
        let mut monitor = ProcessMonitor::new(&self.output, job.test_timeout)?;
        let failure = rounds::run_all(module, input_state.clone(), scheduler, |round, scheduler| {
            self.run_round(round, &input_state, &shared, &mut monitor, scheduler)
        })?;
        Ok(self.output.result(failure.unwrap_or(Exit::SUCCESS)))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn a_failure_takes_its_location_and_message_from_the_output() {
        let table = [
            (
                "E  assert 1 == 2\ntest_a.py:3: AssertionError\n1 failed\n",
                Some("test_a.py:3"),
                "AssertionError (",
            ),
            ("    a_test.go:12:4: wrong: 3\nFAIL\n", Some("a_test.go:12:4"), "wrong: 3 ("),
            ("12:30:01: started\n127.0.0.1:80: refused\n\n", None, "127.0.0.1:80: refused ("),
            ("", None, "exit status: 1"),
        ];
        for (output, location, message) in table {
            let case = failure(ExitStatus::from_raw(1 << 8), output);
            assert_eq!(case.location.as_deref(), location);
            assert!(case.message.starts_with(message), "{}", case.message);
        }
    }
}
