//! Answers the messages of the extension and the agents during one run, and passes what they report on to the
//! scheduler.

mod event_loop;
mod jvm_options;
mod timeouts;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Instant, SystemTime};

pub use event_loop::Stop;

use self::timeouts::InvocationProgress;
use super::class_archive::{ArchiveUse, ClassArchive};
use super::execution::Execution;
use super::fork::Fork;
use super::inputs::{Inputs, Recording};
use super::jacoco::HeldCoverage;
use super::launcher::users_options;
use super::managed::{InvocationOutcome, ManagedExecution, Next};
use super::reports::ListedClasses;
use super::stale::Outputs;
use super::{Maven, test_jvm};
use crate::adapters::{AdapterEvent, Job, Scheduler};
use crate::domain::notice::Notice;
use crate::domain::unit::{Fingerprint, ModuleId, UnitId};
use crate::inputs::Digests;
use crate::jvm::ASM;
use crate::jvm::channel::{ConnectionId, ReplyWriter};
use crate::jvm::coverage::CoveredClass;
use crate::jvm::facts::{JvmFacts, JvmQuery};
use crate::jvm::protocol::{AgentMessage, ExtensionMessage, Reply, UsageEvent};
use crate::jvm::usage_log::UsageLog;
use crate::platform::process::{self, POLL_INTERVAL};

/// A session can outlast a Maven. If the build is tried again in a new Maven, the executions that have passed
/// are remembered.
pub struct Session<'a> {
    maven: &'a Maven,
    job: &'a Job,
    pub scheduler: &'a mut dyn Scheduler,
    replies: HashMap<ConnectionId, ReplyWriter>,
    /// The executions in progress, each under the number that its agents are started with.
    managed: HashMap<usize, ManagedExecution>,
    /// How far each execution's current invocation has got, under the same number.
    progress: HashMap<usize, InvocationProgress>,
    /// The classes of every execution so far. The execution with number 1 is at index 0.
    pub listed: Vec<ListedClasses>,
    pub compiled: Vec<Outputs>,
    /// What each test JVM was asked, and what it answered.
    pub jvms: Vec<(JvmQuery, Option<Fingerprint>)>,
    /// The class data archives to make once the build has ended, so that no test's energy includes that work.
    pub awaited_archives: HashMap<ModuleId, ClassArchive>,
    passed: HashSet<ModuleId>,
    forks: HashMap<ConnectionId, Fork>,
    process: u32,
    /// Whether the extension has connected.
    pub extension_loaded: bool,
    /// Maven's JVM has options that greentest added, or is a resident that has built before.
    pub is_tuned: bool,
    /// Some tests run inside Maven's JVM.
    pub is_unforked: bool,
    agent_works: bool,
    digests: Digests,
    began: SystemTime,
}

impl<'a> Session<'a> {
    pub fn new(maven: &'a Maven, job: &'a Job, scheduler: &'a mut dyn Scheduler) -> Self {
        Self {
            maven,
            job,
            scheduler,
            replies: HashMap::new(),
            managed: HashMap::new(),
            progress: HashMap::new(),
            listed: Vec::new(),
            compiled: Vec::new(),
            jvms: Vec::new(),
            awaited_archives: HashMap::new(),
            passed: HashSet::new(),
            forks: HashMap::new(),
            process: 0,
            extension_loaded: false,
            is_tuned: false,
            is_unforked: false,
            agent_works: true,
            digests: Digests::cached_in(&maven.checkout),
            began: SystemTime::now(),
        }
    }

    /// Whether the build can be tried again in another Maven, which requires that every execution so far has
    /// passed.
    pub fn can_start_over(&self) -> bool {
        self.passed.len() == self.listed.len()
    }

    fn reply(&mut self, connection: ConnectionId, reply: &Reply) {
        if let Some(replies) = self.replies.get_mut(&connection) {
            replies.send(reply);
        }
    }

    fn notice(&mut self, notice: Notice) {
        self.scheduler.handle(AdapterEvent::Notice(notice));
    }

    /// Returns why Maven was stopped, if it was.
    fn on_extension_message(&mut self, connection: ConnectionId, message: ExtensionMessage) -> Option<Stop> {
        match message {
            ExtensionMessage::Reactor { is_parallel, projects } => {
                if !std::mem::replace(&mut self.extension_loaded, true) {
                    let builder = is_parallel.then_some(self.process);
                    self.scheduler.handle(AdapterEvent::Projects { names: projects, builder });
                }
                let has_agent = self.maven.jars.agent().exists();
                let reply =
                    if has_agent { Reply::Ack } else { Reply::Resolve { coordinates: ASM.to_owned() } };
                self.reply(connection, &reply);
            }
            ExtensionMessage::Resolved { jar } => {
                self.build_agent(jar.as_deref());
                self.reply(connection, &Reply::Ack);
            }
            ExtensionMessage::Module(info) => {
                let execution = Execution::new(*info);
                self.is_unforked |= !execution.takes_agent(false);
                if self.is_unforked && self.is_tuned && self.can_start_over() {
                    process::stop(&[self.process]);
                    return Some(Stop::Unforked);
                }
                self.on_module(connection, execution);
            }
            ExtensionMessage::UnknownSetUp { project, cause } => {
                self.notice(Notice::UnknownSetUp { module: project, cause });
                self.reply(connection, if self.job.dry { &Reply::SkipTests } else { &Reply::RunUnmanaged });
            }
            ExtensionMessage::SurefireEnded { passed } => {
                if let Some((&number, managed)) =
                    self.managed.iter_mut().find(|(_, it)| it.extension == connection)
                {
                    managed.invocation.ended = Some((passed, Instant::now()));
                    self.conclude_invocation(number);
                }
            }
        }
        None
    }

    fn build_agent(&mut self, asm: Option<&Path>) {
        self.scheduler.handle(AdapterEvent::Installing(true));
        let built = match asm {
            Some(asm) => self
                .maven
                .toolchain()
                .and_then(|toolchain| self.maven.jars.build_agent(&toolchain.javac, asm)),
            None => Err(anyhow::anyhow!("Maven could not fetch {ASM}; run greentest once without --offline")),
        };
        self.scheduler.handle(AdapterEvent::Installing(false));
        if let Err(error) = built {
            self.agent_works = false;
            self.notice(Notice::NoAgent { cause: format!("{error:#}") });
        }
    }

    fn on_module(&mut self, extension: ConnectionId, mut execution: Execution) {
        if self.passed.contains(&execution.id) {
            // The execution passed in an earlier Maven. Run it again only if a later step needs its results,
            // such as coverage data, which the current Maven may have cleaned away.
            let needs_results = !self.job.dry
                && (execution.needs_every_test().is_some()
                    || execution.agent_that_needs_coverage(false).is_some());
            let reply =
                if needs_results { Reply::RunUnmanaged } else { Reply::Done { failed_invocation: None } };
            return self.reply(extension, &reply);
        }
        let is_forked = execution.takes_agent(self.job.serial);
        self.warn_if_timeout_is_ignored(&execution, self.agent_works && is_forked);
        let recording = match (self.maven.is_static, self.agent_works && is_forked) {
            (true, _) => Recording::ClassGraph,
            (false, true) => Recording::Agent,
            (false, false) => Recording::Nothing,
        };
        let is_static = recording != Recording::Agent;
        let query = test_jvm::query(&execution, is_forked);
        let jvm =
            query.as_ref().and_then(|it| it.ask(&self.maven.jars, &self.maven.tracing, &self.maven.checkout));
        // An archive pays for itself only over several runs, as a resident does.
        let runs_again = self.maven.shortcuts.is_some_and(|it| it.resident.is_some());
        let archive =
            (query.clone().zip(jvm.as_ref()).filter(|_| runs_again && self.maven.samples_into.is_none()))
                .and_then(|(query, facts)| ClassArchive::of(self.maven, &execution, query, facts));
        self.jvms.extend(query.map(|query| (query, jvm.as_ref().map(JvmFacts::fingerprint))));
        let inputs = Inputs::new(
            &execution,
            &self.maven.root,
            &self.maven.own_paths,
            &self.digests,
            recording,
            jvm.as_ref(),
            is_forked,
        );
        if !is_static {
            execution.split_suites(&inputs.classes);
        }
        let mut coverage = self.hold_coverage(&execution, &inputs);
        execution.reuses_coverage = coverage.is_some();
        let module = execution.module(self.agent_works, self.job.serial);
        if is_static && self.job.selects && !module.is_named_or_debugged && !module.units.is_empty() {
            self.notice(Notice::StaticSelection { is_fallback: !self.maven.is_static });
        }
        self.scheduler.handle(AdapterEvent::ModuleReady(module, inputs.input_state.clone()));
        if let Some(coverage) = &mut coverage {
            self.scheduler
                .coverage_of_unaffected(&execution.id)
                .iter()
                .for_each(|it| coverage.data.add_input(it));
        }
        if self.maven.samples_into.is_some() {
            self.maven.test_jvms.borrow_mut().insert(execution.id.clone(), test_jvm::of(&execution));
        }
        self.compiled.push(Outputs::now(execution.class_folders(), &self.maven.own_paths));
        self.listed.push(execution.listed());
        self.managed.insert(
            self.listed.len(),
            ManagedExecution::new(execution, inputs, archive, coverage.filter(|_| !self.job.dry), extension),
        );
        self.advance(self.listed.len());
    }

    /// `None` if the build does not need the execution's coverage, or if greentest cannot record it.
    fn hold_coverage(&mut self, execution: &Execution, inputs: &Inputs) -> Option<HeldCoverage> {
        let agent = execution.agent_that_needs_coverage(self.maven.request.publishes.is_some());
        let package_list = self.maven.checkout.join(format!("covered-packages-{}", self.listed.len()));
        HeldCoverage::new(agent.filter(|_| !inputs.is_static())?, inputs.own_classes(), package_list)
            .inspect_err(|error| self.notice(Notice::CoverageLost(format!("{error:#}"))))
            .ok()
    }

    /// Tells the extension what to do next with an execution.
    fn advance(&mut self, number: usize) {
        let Some(managed) = self.managed.get_mut(&number) else { return };
        match managed.next(self.scheduler) {
            Next::Invocation(units) => self.start_invocation(number, units, false),
            Next::Done(failure) => {
                if !self.job.dry && self.job.only.is_none() {
                    self.listed[number - 1].delete_reports(self.began);
                }
                self.passed.extend(failure.is_none().then(|| managed.execution.id.clone()));
                let extension = managed.extension;
                self.managed.remove(&number);
                self.reply(extension, &Reply::Done { failed_invocation: failure });
            }
        }
    }

    fn start_invocation(&mut self, number: usize, units: Vec<UnitId>, is_retry: bool) {
        let Some(managed) = self.managed.get_mut(&number) else { return };
        let archive_use = managed.archive_use();
        if archive_use == ArchiveUse::Awaits && !(self.job.serial || managed.round.is_budgeted) {
            self.awaited_archives
                .extend(managed.archive.clone().map(|it| (managed.execution.id.clone(), it)));
        }
        let agent = self.agent_works.then(|| jvm_options::of(self.maven, number, managed, archive_use));
        self.progress.insert(number, InvocationProgress::new(units.clone()));
        let reply = managed.start_invocation(units, agent, is_retry, self.is_tuned.then(users_options));
        let extension = managed.extension;
        self.reply(extension, &reply);
    }

    /// Ends the current invocation, once Surefire has returned and all its forks' messages have arrived.
    fn conclude_invocation(&mut self, number: usize) {
        let Some(managed) = self.managed.get_mut(&number) else { return };
        let Some((passed, since)) = managed.invocation.ended else { return };
        // Wait for the forks to disconnect, but only for a limited time: a native child process of a fork may
        // hold the fork's FIFO open for ever.
        if self.forks.values().any(|fork| fork.execution == number) && since.elapsed() < 10 * POLL_INTERVAL {
            return;
        }
        self.forks.retain(|_, fork| fork.execution != number);
        let remainder = self.progress.remove(&number).and_then(|it| it.remainder(&managed.execution));
        match managed.end_invocation(passed, self.scheduler) {
            InvocationOutcome::RetryWithoutArchive(units) => {
                return self.start_invocation(number, units, false);
            }
            InvocationOutcome::RetryWithoutAgent(units) => return self.start_invocation(number, units, true),
            InvocationOutcome::AgentIsRefused => {
                self.agent_works = false;
                let cause = "the test JVM does not start with it; it needs Java 8 or later".to_owned();
                self.notice(Notice::NoAgent { cause });
            }
            InvocationOutcome::Continue => {}
        }
        match remainder {
            Some(units) => self.start_invocation(number, units, false),
            None => self.advance(number),
        }
    }

    fn on_fork(&mut self, connection: ConnectionId, number: usize, process: Option<u32>) {
        let Some(ManagedExecution { execution, inputs, round, invocation, .. }) =
            self.managed.get_mut(&number)
        else {
            let reply = Reply::ClassOrder { reorder: false, timeout_millis: 0, classes: Vec::new() };
            return self.reply(connection, &reply);
        };
        invocation.agent_connected = true;
        let classes = invocation.launched.clone();
        let is_alone = classes.len() == 1 || (execution.has_one_fork() && !execution.is_fork_per_class());
        let is_launched_member = |class: &&str| {
            execution.suites.suite_of(class).is_some_and(|suite| classes.iter().any(|it| it == suite))
        };
        let members = invocation.units.iter().map(|unit| execution.class(unit)).filter(is_launched_member);
        let listed = classes.iter().cloned().chain(members.map(str::to_owned)).collect();
        let usage_log = inputs.usage_log(execution, &self.maven.root).filter(|_| !round.skips_recording);
        let mut fork = Fork::new(number, process, listed, is_alone, usage_log);
        fork.timeout = timeouts::timeout(self.job, execution);
        let timeout_millis = fork.timeout.map_or(0, |timeout| timeout.as_millis().max(1));
        let reply = Reply::ClassOrder { reorder: round.reordered, timeout_millis, classes };
        self.forks.insert(connection, fork);
        self.reply(connection, &reply);
    }

    fn on_agent_message(&mut self, connection: ConnectionId, message: AgentMessage) {
        self.note_reached_class(connection, &message);
        let is_unstoppable = matches!(message, AgentMessage::ClassStarted { .. });
        let fork = self.forks.get_mut(&connection);
        let known = fork.and_then(|fork| Some((&self.managed.get(&fork.execution)?.execution, fork)));
        match (known, message) {
            (_, AgentMessage::ForkStarted { execution, process }) => {
                self.on_fork(connection, execution.unwrap_or(usize::MAX), process);
            }
            (
                Some((execution, fork)),
                AgentMessage::MayStart { class_name } | AgentMessage::ClassStarted { class_name },
            ) => {
                let reply = fork.gate(execution, &class_name, is_unstoppable, self.scheduler);
                self.reply(connection, &reply);
            }
            // The fork does not belong to this round. Let its class run, since without a reply it would wait
            // for ever.
            (None, AgentMessage::MayStart { .. } | AgentMessage::ClassStarted { .. }) => {
                self.reply(connection, &Reply::Gate { may_start: true, members: Vec::new() });
            }
            (_, AgentMessage::Halting) => self.on_halting(connection),
            (known, AgentMessage::WhichStatics) => {
                let usage_log = known.and_then(|(_, fork)| fork.usage_log.as_mut());
                let names = usage_log.map(UsageLog::take_statics).unwrap_or_default();
                self.reply(connection, &Reply::StaticFields { names });
            }
            (Some((execution, fork)), message) => fork.report(execution, &message, self.scheduler),
            (None, _) => {}
        }
    }

    fn on_usage_event(&mut self, connection: ConnectionId, event: UsageEvent) {
        let Some(fork) = self.forks.get_mut(&connection) else { return };
        let Some(managed) = self.managed.get_mut(&fork.execution) else { return };
        if let (UsageEvent::Coverage { class_name, id, probe_count, probes }, Some(coverage)) =
            (&event, &mut managed.coverage)
        {
            let class = CoveredClass { name: class_name.clone(), id: *id, probe_count: *probe_count };
            coverage.data.add(&class, probes.iter().copied());
        }
        if let Some(notice) = fork.record(event) {
            self.scheduler.handle(notice);
        }
    }

    fn on_closed(&mut self, connection: ConnectionId) {
        self.replies.remove(&connection);
        let Some(fork) = self.forks.remove(&connection) else { return };
        let number = fork.execution;
        if let Some(ManagedExecution { execution, inputs, invocation, .. }) = self.managed.get_mut(&number) {
            invocation.broke_off |= fork.broke_off(execution);
            fork.ended(execution, inputs, self.scheduler);
        }
        self.conclude_invocation(number);
    }
}
