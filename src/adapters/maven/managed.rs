//! A Surefire execution that the extension has handed over to greentest, and the rounds that it is taken
//! through.
//!
//! A round of the scheduler takes one *invocation* of Surefire, or one for each class if forks are not
//! reused.

use std::collections::VecDeque;
use std::time::Instant;

use super::class_archive::{ArchiveUse, ClassArchive};
use super::execution::Execution;
use super::inputs::Inputs;
use super::jacoco::HeldCoverage;
use super::reports::OldReports;
use super::reports::ReportVersions;
use super::reports::combined;
use crate::adapters::{AdapterEvent, Round, Scheduler, Step};
use crate::domain::build_kind::JitTier;
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::jvm::channel::ConnectionId;
use crate::jvm::protocol::Reply;

pub struct ManagedExecution {
    pub execution: Execution,
    pub inputs: Inputs,
    pub archive: Option<ClassArchive>,
    /// `Some` if the execution reuses coverage.
    pub coverage: Option<HeldCoverage>,
    pub extension: ConnectionId,
    /// The round that is running, or ran last.
    pub round: Round,
    is_in_round: bool,
    /// Classes of the round that wait for an invocation of their own.
    waiting: VecDeque<UnitId>,
    /// For each round, the index of its first invocation that failed.
    failures: Vec<Option<usize>>,
    invocations: usize,
    versions: ReportVersions,
    /// The names of the last invocation's reports that cover several units.
    combined_reports: Vec<String>,
    pub invocation: Invocation,
}

#[derive(Default)]
pub struct Invocation {
    pub units: Vec<UnitId>,
    /// The classes that Surefire is given. A suite stands in for its members.
    pub launched: Vec<String>,
    additions: JvmAdditions,
    /// The previous invocation failed before the agent connected, so this one repeats it without the agent.
    is_retry: bool,
    pub agent_connected: bool,
    pub broke_off: bool,
    old_reports: OldReports,
    /// Whether the invocation passed, and when the extension said so. Messages from its forks may still be on
    /// their way.
    pub ended: Option<(bool, Instant)>,
}

/// What greentest puts before and after the project's own `argLine`.
#[derive(Default)]
pub struct JvmOptions {
    pub first: String,
    pub last: String,
    pub additions: JvmAdditions,
}

/// What greentest has added to a test JVM that could keep it from starting.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum JvmAdditions {
    #[default]
    None,
    Agent,
    /// The JVM also uses the class data archive, or writes the lists for one.
    AgentAndArchive,
}

pub enum Next {
    Invocation(Vec<UnitId>),
    /// The execution is done. If it fails, this is the index of the invocation whose failure Maven reports.
    Done(Option<usize>),
}

pub enum InvocationOutcome {
    Continue,
    RetryWithoutArchive(Vec<UnitId>),
    RetryWithoutAgent(Vec<UnitId>),
    /// The retry without the agent has shown that the test JVM does not start with the agent.
    AgentIsRefused,
}

impl ManagedExecution {
    pub fn new(
        execution: Execution,
        inputs: Inputs,
        archive: Option<ClassArchive>,
        coverage: Option<HeldCoverage>,
        extension: ConnectionId,
    ) -> Self {
        Self {
            execution,
            inputs,
            archive,
            coverage,
            extension,
            round: Round::default(),
            is_in_round: false,
            waiting: VecDeque::new(),
            failures: Vec::new(),
            invocations: 0,
            versions: ReportVersions::default(),
            combined_reports: Vec::new(),
            invocation: Invocation::default(),
        }
    }

    pub fn next(&mut self, scheduler: &mut dyn Scheduler) -> Next {
        loop {
            while let Some(unit) = self.waiting.pop_front() {
                if scheduler.may_start(&unit) {
                    return Next::Invocation(vec![unit]);
                }
            }
            let module = self.execution.id.clone();
            if std::mem::replace(&mut self.is_in_round, true) {
                let passed = self.failures.last().is_some_and(Option::is_none);
                scheduler.handle(AdapterEvent::RoundEnds { module: module.clone(), passed });
            }
            let step = scheduler.next_step(&module);
            if self.invocations > 1 || matches!(step, Step::Round(_)) {
                self.split_combined_reports(scheduler);
            }
            self.round = match step {
                Step::Round(round) => round,
                Step::Done { verdict } => {
                    self.publish_reports(scheduler);
                    if let Some(Err(error)) = self.coverage.as_ref().map(|it| it.write(self.invocations > 0))
                    {
                        scheduler.handle(AdapterEvent::Notice(Notice::CoverageLost(format!("{error:#}"))));
                    }
                    return Next::Done(verdict.and_then(|round| self.failures[round]));
                }
            };
            self.failures.push(None);
            let Round { units, reordered, gated, serial, .. } = &self.round;
            if !((*reordered || *gated) && self.execution.goes_class_by_class(*serial)) {
                return Next::Invocation(units.clone());
            }
            self.waiting = units.clone().into();
        }
    }

    fn split_combined_reports(&mut self, scheduler: &mut dyn Scheduler) {
        let execution = &self.execution;
        for name in std::mem::take(&mut self.combined_reports) {
            let is_unit =
                |class: &str| name == combined::TEST_NG || execution.suites.suite_of(class).is_some();
            if let Err(error) = combined::split(execution.reports(), &name, is_unit) {
                scheduler.handle(AdapterEvent::Notice(Notice::ReportsUnmarked(format!("{error:#}"))));
            }
        }
    }

    fn publish_reports(&mut self, scheduler: &mut dyn Scheduler) {
        let (execution, versions) = (&self.execution, std::mem::take(&mut self.versions));
        if let Err(error) =
            versions.publish(execution.reports(), |class| scheduler.outcome(&execution.unit(class)))
        {
            scheduler.handle(AdapterEvent::Notice(Notice::ReportsUnmarked(format!("{error:#}"))));
        }
    }

    /// What the round's next JVM does about the class data archive. Only a round with the quick JIT uses one, so
    /// that a failure which nothing explains is judged again without either.
    pub fn archive_use(&self) -> ArchiveUse {
        let archive = self.archive.as_ref().filter(|_| self.round.jit == JitTier::Quick);
        archive.map_or(ArchiveUse::Nothing, |archive| archive.next_use(&self.inputs.classes))
    }

    /// Begins an invocation, and returns the reply that makes the extension run it. `agent` is `None` if the
    /// agent is not available.
    pub fn start_invocation(
        &mut self,
        units: Vec<UnitId>,
        agent: Option<JvmOptions>,
        is_retry: bool,
        maven_options: Option<String>,
    ) -> Reply {
        let agent = agent.filter(|_| !is_retry && self.execution.takes_agent(self.round.serial));
        let JvmOptions { first, last, additions } = agent.unwrap_or_default();
        let launched = self.execution.classes_to_launch(&units, &self.round.presumed_empty);
        let exclude = self.execution.exclude_all_but(&launched);
        let may_run_nothing = self.round.gated || !exclude.is_empty();
        // Save no report versions in a serial round: a measurement has many rounds, and reruns no failure.
        let classes = units.iter().filter(|_| !self.round.serial).map(|unit| self.execution.class(unit));
        self.versions.keep(classes, self.execution.reports());
        let old_reports = OldReports::in_folder(self.execution.reports());
        self.invocation =
            Invocation { units, launched, additions, is_retry, old_reports, ..Invocation::default() };
        let serial = self.round.serial;
        Reply::InvokeSurefire {
            first_options: first,
            last_options: last,
            serial,
            may_run_nothing,
            exclude,
            maven_options,
        }
    }

    pub fn end_invocation(&mut self, passed: bool, scheduler: &mut dyn Scheduler) -> InvocationOutcome {
        let Invocation {
            units, launched, additions, is_retry, agent_connected, broke_off, old_reports, ..
        } = std::mem::take(&mut self.invocation);
        let execution = &self.execution;
        let results = if agent_connected { Vec::new() } else { old_reports.read_newer(execution.reports()) };
        let suites = launched.into_iter().filter(|class| execution.suites.has_members(class));
        let test_ng = (!execution.lists(combined::TEST_NG)).then(|| combined::TEST_NG.to_owned());
        let is_new = |name: &String| old_reports.is_newer(&combined::path(execution.reports(), name));
        self.combined_reports =
            suites.chain(test_ng).filter(|name| !self.round.serial && is_new(name)).collect();
        let tests_ran = agent_connected || !results.is_empty();
        for result in results {
            let class = match &result.classes {
                [launched, own] if execution.lists(launched) && execution.suites.suite_of(own).is_none() => {
                    launched
                }
                [_, own] => own,
            };
            for case in result.attempts {
                scheduler.handle(AdapterEvent::Case { unit: execution.unit(class), case });
            }
        }
        // Without the agent, a failed invocation may have been a crash, so no inputs are reported.
        for unit in units.iter().filter(|_| passed || (agent_connected && !broke_off)) {
            if let Some(inputs) = self.inputs.by_graph(execution.class(unit)) {
                scheduler.handle(AdapterEvent::Used { unit: unit.clone(), inputs });
            }
        }
        self.versions.forget_unless(|class| scheduler.outcome(&execution.unit(class)).is_some());
        self.invocations += 1;
        if !passed && !tests_ran && additions != JvmAdditions::None && execution.has_classes() {
            let Some(archive) = self.archive.take_if(|_| additions == JvmAdditions::AgentAndArchive) else {
                return InvocationOutcome::RetryWithoutAgent(units);
            };
            archive.mark_unusable();
            return InvocationOutcome::RetryWithoutArchive(units);
        }
        if let Some(failure) = self.failures.last_mut().filter(|_| !passed) {
            failure.get_or_insert(self.invocations - 1);
        }
        if is_retry && (passed || tests_ran) {
            InvocationOutcome::AgentIsRefused
        } else {
            InvocationOutcome::Continue
        }
    }
}
