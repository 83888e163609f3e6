//! A Surefire execution that the extension has handed over to us, and the rounds that it is taken through.
//!
//! A director's round takes one *turn* of Surefire, or one for each class if forks are not reused.

use std::collections::VecDeque;
use std::time::Instant;

use super::execution::Execution;
use super::inputs::Inputs;
use super::reports::Editions;
use super::reports::OldReports;
use super::reports::joint;
use crate::adapters::{AdapterEvent, Round, Scheduler, Step};
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::jvm::channel::Caller;
use crate::jvm::protocol::Reply;

pub struct Steered {
    pub execution: Execution,
    pub inputs: Inputs,
    pub extension: Caller,
    /// The one that is running, or ran last.
    pub round: Round,
    is_in_round: bool,
    /// Classes of the round that wait for a turn of their own.
    waiting: VecDeque<UnitId>,
    /// For each round, its first turn that failed.
    failures: Vec<Option<usize>>,
    turns: usize,
    editions: Editions,
    /// The last turn has left one report for several classes.
    has_joint_report: bool,
    pub turn: Turn,
}

#[derive(Default)]
pub struct Turn {
    pub units: Vec<UnitId>,
    with_agent: bool,
    /// The turn before failed with no word from the agent, which may have been the cause.
    is_retry: bool,
    pub agent_heard: bool,
    pub broke_off: bool,
    old_reports: OldReports,
    /// Whether it passed and when Maven said so, while a fork's last words are still on their way.
    pub ended: Option<(bool, Instant)>,
}

/// What greentest puts before and after the project's own `argLine`.
#[derive(Default)]
pub struct JvmOptions {
    pub first: String,
    pub last: String,
}

pub enum Next {
    Turn(Vec<UnitId>),
    /// With the turn, from 0, whose failure is the module's.
    Done(Option<usize>),
}

pub enum Aftermath {
    GoOn,
    RetryWithoutAgent(Vec<UnitId>),
    /// The retry has shown that the agent was the cause.
    AgentIsRefused,
}

impl Steered {
    pub fn new(execution: Execution, inputs: Inputs, extension: Caller) -> Self {
        Self {
            execution,
            inputs,
            extension,
            round: Round::default(),
            is_in_round: false,
            waiting: VecDeque::new(),
            failures: Vec::new(),
            turns: 0,
            editions: Editions::default(),
            has_joint_report: false,
            turn: Turn::default(),
        }
    }

    pub fn next(&mut self, scheduler: &mut dyn Scheduler) -> Next {
        loop {
            while let Some(unit) = self.waiting.pop_front() {
                if scheduler.may_start(&unit) {
                    return Next::Turn(vec![unit]);
                }
            }
            let module = self.execution.id.clone();
            if std::mem::replace(&mut self.is_in_round, true) {
                let passed = self.failures.last().is_some_and(Option::is_none);
                scheduler.handle(AdapterEvent::RoundEnds { module: module.clone(), passed });
            }
            let step = scheduler.next_step(&module);
            if self.turns > 1 || matches!(step, Step::Round(_)) {
                self.split_joint_report(scheduler);
            }
            self.round = match step {
                Step::Round(round) => round,
                Step::Done { verdict } => {
                    self.publish(scheduler);
                    return Next::Done(verdict.and_then(|round| self.failures[round]));
                }
            };
            self.failures.push(None);
            let Round { units, reordered, gated, serial, .. } = &self.round;
            if !((*reordered || *gated) && self.execution.goes_class_by_class(*serial)) {
                return Next::Turn(units.clone());
            }
            self.waiting = units.clone().into();
        }
    }

    fn split_joint_report(&mut self, scheduler: &mut dyn Scheduler) {
        if std::mem::take(&mut self.has_joint_report)
            && let Err(error) = joint::split(self.execution.reports())
        {
            scheduler.handle(AdapterEvent::Notice(Notice::ReportsUnmarked(format!("{error:#}"))));
        }
    }

    fn publish(&mut self, scheduler: &mut dyn Scheduler) {
        let (execution, editions) = (&self.execution, std::mem::take(&mut self.editions));
        if let Err(error) =
            editions.publish(execution.reports(), |class| scheduler.outcome(&execution.unit(class)))
        {
            scheduler.handle(AdapterEvent::Notice(Notice::ReportsUnmarked(format!("{error:#}"))));
        }
    }

    /// Returns the message that starts it. There is an `agent` if one works.
    pub fn start_turn(
        &mut self,
        units: Vec<UnitId>,
        agent: Option<JvmOptions>,
        is_retry: bool,
        maven_options: Option<String>,
    ) -> Reply {
        let agent = agent.filter(|_| !is_retry && self.execution.takes_agent(self.round.serial));
        let exclude = self.execution.exclude_all_but(&units);
        let may_run_nothing = self.round.gated || !exclude.is_empty();
        // A measurement has many rounds, and reruns nothing.
        let classes = units.iter().filter(|_| !self.round.serial).map(|unit| self.execution.class(unit));
        self.editions.keep(classes, self.execution.reports());
        let old_reports = OldReports::in_folder(self.execution.reports());
        self.turn = Turn { units, with_agent: agent.is_some(), is_retry, old_reports, ..Turn::default() };
        let serial = self.round.serial;
        let JvmOptions { first, last } = agent.unwrap_or_default();
        Reply::InvokeSurefire {
            first_options: first,
            last_options: last,
            serial,
            may_run_nothing,
            exclude,
            maven_options,
        }
    }

    pub fn end_turn(&mut self, passed: bool, scheduler: &mut dyn Scheduler) -> Aftermath {
        let Turn { units, with_agent, is_retry, agent_heard, broke_off, old_reports, .. } =
            std::mem::take(&mut self.turn);
        let execution = &self.execution;
        let results = if agent_heard { Vec::new() } else { old_reports.read_newer(execution.reports()) };
        self.has_joint_report = !self.round.serial
            && !execution.lists(joint::NAME)
            && old_reports.is_newer(&joint::path(execution.reports()));
        let tests_ran = agent_heard || !results.is_empty();
        for result in results {
            let class =
                result.classes.iter().find(|class| execution.lists(class)).unwrap_or(&result.classes[1]);
            for case in result.attempts {
                scheduler.handle(AdapterEvent::Case { unit: execution.unit(class), case });
            }
        }
        // With no agent, a failed turn may have been a crash.
        for unit in units.iter().filter(|_| passed || (agent_heard && !broke_off)) {
            if let Some(inputs) = self.inputs.by_graph(execution.class(unit)) {
                scheduler.handle(AdapterEvent::Used { unit: unit.clone(), inputs });
            }
        }
        self.editions.forget_unless(|class| scheduler.outcome(&execution.unit(class)).is_some());
        self.turns += 1;
        if !passed && !tests_ran && with_agent && execution.has_classes() {
            return Aftermath::RetryWithoutAgent(units);
        }
        if let Some(failure) = self.failures.last_mut().filter(|_| !passed) {
            failure.get_or_insert(self.turns - 1);
        }
        if is_retry && (passed || tests_ran) { Aftermath::AgentIsRefused } else { Aftermath::GoOn }
    }
}
