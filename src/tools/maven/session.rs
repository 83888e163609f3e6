//! One Maven invocation: answers the extension and the agents until Maven exits.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::mpsc::sync_channel;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result};

use super::Maven;
use super::execution::Execution;
use super::fork::Fork;
use super::reports::OldReports;
use crate::exit::Exit;
use crate::interrupt;
use crate::notice::Notice;
use crate::tools::jvm::ASM;
use crate::tools::jvm::channel::{Call, Caller, Door, Replies};
use crate::tools::process::{self, TICK};
use crate::tools::{Director, Job, Report, Round, Step};
use crate::unit::UnitId;

enum Input {
    Call(Call),
    Exited(io::Result<ExitStatus>),
}

impl From<Call> for Input {
    fn from(call: Call) -> Self {
        Self::Call(call)
    }
}

/// An execution that the extension has handed over to us.
///
/// A director's round takes one *pass* of Surefire, or one for each class if forks are not reused.
struct Steered {
    execution: Execution,
    extension: Caller,
    round: Option<Round>,
    /// Classes of the round that wait for a pass of their own.
    waiting: VecDeque<UnitId>,
    /// For each round, its first pass that failed.
    failures: Vec<Option<usize>>,
    passes: usize,
    pass: Pass,
}

#[derive(Default)]
struct Pass {
    units: Vec<UnitId>,
    with_agent: bool,
    /// The pass before failed with no word from the agent, which may have been the cause.
    is_retry: bool,
    agent_heard: bool,
    old_reports: OldReports,
    /// Whether it passed and when Maven said so, while a fork's last words are still on their way.
    ended: Option<(bool, Instant)>,
}

pub struct Session<'a> {
    maven: &'a Maven,
    job: &'a Job,
    director: &'a mut dyn Director,
    replies: HashMap<Caller, Replies>,
    steered: Vec<Steered>,
    forks: HashMap<Caller, Fork>,
    process: u32,
    greeted: bool,
    agent_works: bool,
}

impl<'a> Session<'a> {
    pub fn new(maven: &'a Maven, job: &'a Job, director: &'a mut dyn Director) -> Self {
        let (replies, steered, forks) = Default::default();
        Self { maven, job, director, replies, steered, forks, process: 0, greeted: false, agent_works: true }
    }

    /// Returns Maven's exit code, and whether the extension ever spoke.
    pub fn run(mut self, command: &mut Command) -> Result<(Exit, bool)> {
        // Bounded, so that a fork that reports faster than we listen has to wait.
        let (sender, inputs) = sync_channel(256);
        let folder = &self.maven.channel;
        let _door = Door::open(folder, sender.clone())
            .with_context(|| format!("cannot make FIFOs in {}", folder.display()))?;
        let mut child = process::spawn(command)?;
        self.process = child.id();
        thread::spawn(move || sender.send(Input::Exited(child.wait())));
        loop {
            let input = inputs.recv_timeout(TICK);
            if let Some(signal) = interrupt::signal() {
                process::stop(&[self.process]);
                return Ok((Exit::signalled(signal), true));
            }
            match input {
                Ok(Input::Exited(status)) => {
                    return Ok((status.map_or(Exit::FAILURE, Exit::from), self.greeted));
                }
                Ok(Input::Call(Call::Opened(caller, replies))) => drop(self.replies.insert(caller, replies)),
                Ok(Input::Call(Call::Message(caller, fields))) => self.on_message(caller, &fields),
                Ok(Input::Call(Call::Closed(caller))) => self.on_closed(caller),
                Err(_) => {
                    (0..self.steered.len()).for_each(|index| self.conclude_pass(index));
                    self.director.hear(Report::Waiting);
                }
            }
        }
    }

    fn reply<S: AsRef<str>>(&mut self, caller: Caller, fields: impl IntoIterator<Item = S>) {
        if let Some(replies) = self.replies.get_mut(&caller) {
            replies.send(fields);
        }
    }

    fn notice(&mut self, notice: Notice) {
        self.director.hear(Report::Notice(notice));
    }

    fn on_message(&mut self, caller: Caller, fields: &[String]) {
        let message: Vec<&str> = fields.iter().map(String::as_str).collect();
        match message[..] {
            ["reactor", parallel, ..] => {
                self.greeted = true;
                let builder = (parallel == "true").then_some(self.process);
                self.director.hear(Report::Projects { names: fields[2..].to_vec(), builder });
                let reply: &[&str] =
                    if self.maven.jars.agent().exists() { &["ready"] } else { &["resolve", ASM] };
                self.reply(caller, reply);
            }
            ["resolved", asm] => {
                self.build_agent(asm);
                self.reply(caller, ["ready"]);
            }
            ["unknown", project, cause] => {
                self.notice(Notice::UnknownSetUp { module: project.to_owned(), cause: cause.to_owned() });
                self.reply(caller, [if self.job.dry { "skip" } else { "run" }]);
            }
            ["module", ..] => self.on_module(caller, Execution::new(&fields[1..])),
            ["round-ended", result] => {
                if let Some(index) = self.steered.iter().position(|steered| steered.extension == caller) {
                    self.steered[index].pass.ended = Some((result == "passed", Instant::now()));
                    self.conclude_pass(index);
                }
            }
            ["fork", index, process] => {
                self.on_fork(caller, index.parse().unwrap_or(usize::MAX), process.parse().ok());
            }
            _ => self.on_fork_message(caller, &message),
        }
    }

    fn build_agent(&mut self, asm: &str) {
        self.director.hear(Report::Installing(true));
        let built = if asm.is_empty() {
            Err(anyhow::anyhow!("Maven could not fetch {ASM}; run greentest once without --offline"))
        } else {
            self.maven
                .toolchain()
                .and_then(|toolchain| self.maven.jars.build_agent(&toolchain.javac, Path::new(asm)))
        };
        self.director.hear(Report::Installing(false));
        if let Err(error) = built {
            self.agent_works = false;
            self.notice(Notice::NoAgent { cause: format!("{error:#}") });
        }
    }

    fn on_module(&mut self, extension: Caller, execution: Execution) {
        self.director.hear(Report::ModuleReady(execution.module(self.agent_works, self.job.serial)));
        let (round, waiting, failures, passes, pass) = Default::default();
        self.steered.push(Steered { execution, extension, round, waiting, failures, passes, pass });
        self.advance(self.steered.len() - 1);
    }

    /// Tells the extension what to do next with an execution.
    fn advance(&mut self, index: usize) {
        loop {
            let steered = &mut self.steered[index];
            while let Some(unit) = steered.waiting.pop_front() {
                if self.director.may_start(&unit) {
                    return self.start_pass(index, vec![unit], false);
                }
            }
            let module = steered.execution.id.clone();
            if steered.round.take().is_some() {
                let passed = steered.failures.last().is_some_and(Option::is_none);
                self.director.hear(Report::RoundEnds { module: module.clone(), passed });
            }
            let round = match self.director.next_step(&module) {
                Step::Round(round) => round,
                Step::Done { verdict } => {
                    let pass = verdict.and_then(|round| steered.failures[round]).map(|pass| pass.to_string());
                    let extension = steered.extension;
                    return self.reply(extension, ["done".to_owned()].into_iter().chain(pass));
                }
            };
            let units = round.units.clone();
            let one_by_one =
                (round.reordered || round.gated) && steered.execution.goes_class_by_class(round.serial);
            steered.failures.push(None);
            steered.round = Some(round);
            if !one_by_one {
                return self.start_pass(index, units, false);
            }
            steered.waiting = units.into();
        }
    }

    fn start_pass(&mut self, index: usize, units: Vec<UnitId>, is_retry: bool) {
        let Steered { execution, round, extension, pass, .. } = &mut self.steered[index];
        let Some(round) = round else { return };
        let with_agent = self.agent_works && !is_retry && execution.takes_agent(round.serial);
        let exclude = execution.exclude_all_but(&units);
        let may_run_nothing = round.gated || !exclude.is_empty();
        let message = [
            "round".to_owned(),
            if with_agent { agent_option(self.maven, index) } else { String::new() },
            round.serial.to_string(),
            may_run_nothing.to_string(),
            exclude,
        ];
        *pass = Pass {
            units,
            with_agent,
            is_retry,
            old_reports: OldReports::in_folder(execution.reports()),
            ..Pass::default()
        };
        let extension = *extension;
        self.reply(extension, message);
    }

    /// Goes on once Surefire has returned and its forks have had their say.
    fn conclude_pass(&mut self, index: usize) {
        let Steered { execution, pass, passes, failures, .. } = &mut self.steered[index];
        let Some((passed, since)) = pass.ended else { return };
        // A native child of the fork may hold its FIFO open for ever.
        if self.forks.values().any(|fork| fork.execution == index) && since.elapsed() < 10 * TICK {
            return;
        }
        self.forks.retain(|_, fork| fork.execution != index);
        let Pass { units, with_agent, is_retry, agent_heard, old_reports, .. } = std::mem::take(pass);
        let results = if agent_heard { Vec::new() } else { old_reports.read_newer(execution.reports()) };
        let tests_ran = agent_heard || !results.is_empty();
        for result in results {
            let class =
                result.classes.iter().find(|class| execution.lists(class)).unwrap_or(&result.classes[1]);
            for case in result.attempts {
                self.director.hear(Report::Case { unit: execution.unit(class), case });
            }
        }
        *passes += 1;
        if !passed && !tests_ran && with_agent && execution.has_classes() {
            return self.start_pass(index, units, true);
        }
        if let Some(failure) = failures.last_mut().filter(|_| !passed) {
            failure.get_or_insert(*passes - 1);
        }
        if is_retry && (passed || tests_ran) {
            self.agent_works = false;
            self.notice(Notice::NoAgent {
                cause: "the test JVM does not start with it; it needs Java 8 or later".to_owned(),
            });
        }
        self.advance(index);
    }

    fn on_fork(&mut self, caller: Caller, index: usize, process: Option<u32>) {
        let mut reply = vec!["keep".to_owned()];
        if let Some(Steered { execution, round: Some(round), pass, .. }) = self.steered.get_mut(index) {
            pass.agent_heard = true;
            if round.reordered {
                "reorder".clone_into(&mut reply[0]);
            }
            reply.extend(pass.units.iter().map(|unit| execution.class(unit).to_owned()));
            self.forks.insert(caller, Fork::new(index, process));
        }
        self.reply(caller, reply);
    }

    fn on_fork_message(&mut self, caller: Caller, message: &[&str]) {
        let Some(fork) = self.forks.get_mut(&caller) else {
            // Not a fork of this round: let it run, rather than wait for ever.
            if matches!(message[0], "may-start" | "starts") {
                self.reply(caller, ["yes"]);
            }
            return;
        };
        let execution = &self.steered[fork.execution].execution;
        if let [verb @ ("may-start" | "starts"), class] = *message {
            let (unit, unstoppable) = (execution.unit(class), verb == "starts");
            let may_start = unstoppable || self.director.may_start(&unit);
            if may_start {
                self.director.hear(fork.starts(unit, unstoppable));
            }
            self.reply(caller, [if may_start { "yes" } else { "no" }]);
        } else if let Some(report) = fork.report(execution, message) {
            self.director.hear(report);
        }
    }

    fn on_closed(&mut self, caller: Caller) {
        self.replies.remove(&caller);
        if let Some(fork) = self.forks.remove(&caller) {
            let index = fork.execution;
            fork.ended().for_each(|report| self.director.hear(report));
            self.conclude_pass(index);
        }
    }
}

/// Quoted, because Surefire splits `argLine` at spaces.
fn agent_option(maven: &Maven, execution: usize) -> String {
    let escape = |path: &Path| path.to_string_lossy().replace('%', "%25").replace(',', "%2C");
    let (weaver, channel) = (escape(&maven.jars.weaver()), escape(&maven.channel));
    format!("\"-javaagent:{}={execution},{weaver},{channel}\"", maven.jars.agent().display())
}
