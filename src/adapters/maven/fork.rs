//! Follows one test JVM, which Surefire calls a fork, and turns its agent's messages into events for the
//! scheduler.

use std::collections::HashSet;
use std::time::Duration;

use super::execution::Execution;
use super::inputs::Inputs;
use crate::adapters::{AdapterEvent, Case, FixtureStep, Scheduler, Start, Status};
use crate::domain::notice::Notice;
use crate::domain::unit::UnitId;
use crate::jvm::class_file::top_level;
use crate::jvm::protocol::{AgentMessage, CaseStatus, ContextEvent, Reply, UsageEvent};
use crate::jvm::stack_trace::StackTrace;
use crate::jvm::usage_log::UsageLog;

/// An outer exception's message is added to the root cause's only if it is this short. Spring's can fill a screen.
const MAX_WRAPPER_BYTES: usize = 200;

pub struct Fork {
    /// The number of the execution that started this fork.
    pub execution: usize,
    pub process: Option<u32>,
    running: Vec<UnitId>,
    /// The tests that have started and not ended.
    running_cases: Vec<(UnitId, String)>,
    /// The units that have started and have reported no result.
    without_results: HashSet<UnitId>,
    pub timeout: Option<Duration>,
    /// The units in which a test has timed out.
    timed_out: HashSet<UnitId>,
    /// The JVM is being ended, to stop a test that has timed out.
    is_halted: bool,
    is_warm: bool,
    /// The suite class that is running, if its members are units. It is in `running` only while it runs tests
    /// outside its members.
    suite: Option<OpenSuite>,
    /// The classes that the fork is to run. `has_no_tests` holds those that have shown no sign of having a
    /// test, and `unseen` those that have reported a result without being seen to start.
    listed: Vec<String>,
    has_no_tests: HashSet<String>,
    unseen: HashSet<String>,
    has_failure: bool,
    pub usage_log: Option<UsageLog>,
}

struct OpenSuite {
    unit: UnitId,
    has_own_tests: bool,
}

impl Fork {
    /// If `is_alone` is false, other forks may run some of the listed classes.
    pub fn new(
        execution: usize,
        process: Option<u32>,
        listed: Vec<String>,
        is_alone: bool,
        usage_log: Option<UsageLog>,
    ) -> Self {
        let has_no_tests = listed.iter().filter(|_| is_alone).cloned().collect();
        Self {
            execution,
            process,
            running: Vec::new(),
            running_cases: Vec::new(),
            without_results: HashSet::new(),
            timeout: None,
            timed_out: HashSet::new(),
            is_halted: false,
            is_warm: false,
            suite: None,
            listed,
            has_no_tests,
            unseen: HashSet::new(),
            has_failure: false,
            usage_log,
        }
    }

    /// Answers whether a class may start. If it `is_unstoppable`, it has started already.
    pub fn gate(
        &mut self,
        execution: &Execution,
        class: &str,
        is_unstoppable: bool,
        scheduler: &mut dyn Scheduler,
    ) -> Reply {
        let (unit, members) = (execution.unit(class), execution.suites.members_of(class).to_vec());
        self.has_no_tests.remove(class);
        let is_suite = !members.is_empty();
        let may_start = is_unstoppable
            || is_suite
            || (self.listed.iter().any(|listed| listed == class) && scheduler.may_start(&unit));
        if !may_start {
            return Reply::Gate { may_start, members };
        }
        if let Some(usage_log) = &mut self.usage_log {
            self.suite.iter().for_each(|suite| usage_log.pauses(execution.class(&suite.unit)));
            usage_log.starts(class);
        }
        if is_suite {
            self.suite = Some(OpenSuite { unit, has_own_tests: false });
        } else {
            if self.suite.is_some() {
                self.running.drain(..).for_each(|suite| scheduler.handle(AdapterEvent::UnitPauses(suite)));
            }
            self.start(unit, is_unstoppable, scheduler);
        }
        Reply::Gate { may_start, members }
    }

    fn start(&mut self, unit: UnitId, unstoppable: bool, scheduler: &mut dyn Scheduler) {
        self.running.push(unit.clone());
        self.without_results.insert(unit.clone());
        let cold = !std::mem::replace(&mut self.is_warm, true);
        let start = Start { process: self.process, cold, unstoppable };
        scheduler.handle(AdapterEvent::UnitStarts { unit, start });
    }

    /// If a suite is open and none of its members is running, starts the suite itself as a unit.
    fn start_suite(&mut self, scheduler: &mut dyn Scheduler) {
        if let Some(suite) = self.suite.as_mut().filter(|_| self.running.is_empty()) {
            suite.has_own_tests = true;
            let unit = suite.unit.clone();
            self.start(unit, true, scheduler);
        }
    }

    fn class_ended(&mut self, execution: &Execution, class: &str) -> Option<AdapterEvent> {
        let place = self.running.iter().position(|unit| execution.class(unit) == class);
        let unit = place.map(|place| self.running.remove(place));
        let event = match self.suite.take_if(|suite| execution.class(&suite.unit) == class) {
            Some(OpenSuite { unit, has_own_tests: true }) => AdapterEvent::UnitEnds(unit),
            Some(OpenSuite { unit, has_own_tests: false }) => AdapterEvent::NoTests(unit),
            None => AdapterEvent::UnitEnds(unit?),
        };
        if let Some(usage_log) = &mut self.usage_log {
            usage_log.ends(class);
            self.suite.iter().for_each(|suite| usage_log.starts(execution.class(&suite.unit)));
        }
        Some(event)
    }

    /// Notes that the JVM is being ended. Returns the units whose results are lost with it: they have ended, but
    /// Surefire is still holding their results back, as it does with `parallel`.
    pub fn halt(&mut self) -> impl Iterator<Item = UnitId> {
        self.is_halted = true;
        self.without_results.iter().filter(|unit| !self.running.contains(unit)).cloned()
    }

    /// Whether the fork ended in the middle of a class, or Surefire may have told it to stop after a failure.
    pub fn broke_off(&self, execution: &Execution) -> bool {
        !self.running.is_empty()
            || self.suite.is_some()
            || self.is_halted
            || (execution.stops_early() && (self.has_failure || !execution.has_one_fork()))
    }

    /// Adds an event to the usage log. Returns a notice for the user if the event is a gap in the log.
    pub fn record(&mut self, event: UsageEvent) -> Option<AdapterEvent> {
        let usage_log = self.usage_log.as_mut()?;
        usage_log.handle(event);
        usage_log.gaps.pop().map(|cause| AdapterEvent::Notice(Notice::IncompleteRecord { cause }))
    }

    /// Passes on a message that needs no reply.
    pub fn report(&mut self, execution: &Execution, message: &AgentMessage, scheduler: &mut dyn Scheduler) {
        if matches!(message, AgentMessage::CaseStarted { .. } | AgentMessage::CaseEnded { .. }) {
            self.start_suite(scheduler);
        }
        if let Some(event) = self.translate(execution, message) {
            scheduler.handle(event);
        }
    }

    fn translate(&mut self, execution: &Execution, message: &AgentMessage) -> Option<AdapterEvent> {
        match message {
            AgentMessage::NoTests { class_name: class } => {
                self.has_no_tests.insert(class.to_owned());
                Some(AdapterEvent::NoTests(execution.unit(class)))
            }
            AgentMessage::ClassEnded { class_name } => self.class_ended(execution, class_name),
            AgentMessage::CaseStarted { source, name, label } => {
                let unit = self.owner(execution, source)?;
                let name = case_name(execution.class(&unit), source, name, label);
                self.running_cases.push((unit.clone(), name.clone()));
                Some(AdapterEvent::CaseStarts { unit, name })
            }
            AgentMessage::CaseEnded { status, source, name, label, stack_trace, output } => {
                self.has_failure |= matches!(status, CaseStatus::Failed | CaseStatus::TimedOut);
                let unit = self.owner(execution, source)?;
                let class = execution.class(&unit);
                let name = case_name(class, source, name, label);
                self.without_results.remove(&unit);
                self.unseen.extend(self.has_no_tests.take(class));
                self.running_cases.retain(|(other, case)| !(*other == unit && *case == name));
                let case = match status {
                    CaseStatus::Passed => Case::new(name, Status::Passed),
                    CaseStatus::Skipped => Case::new(name, Status::Skipped),
                    CaseStatus::Failed => explained(Case::failed(name, stack_trace, output), class),
                    CaseStatus::TimedOut => {
                        self.timed_out.insert(unit.clone());
                        let case = Case::timed_out(name, self.timeout.unwrap_or_default(), output);
                        explained(Case { trace: format!("{}\n{stack_trace}", case.trace), ..case }, class)
                    }
                };
                Some(AdapterEvent::Case { unit, case })
            }
            AgentMessage::Context { event, class_name: class, number } => {
                let step = match event {
                    ContextEvent::Used => FixtureStep::Used,
                    ContextEvent::Loading => FixtureStep::Loading,
                    ContextEvent::Loaded => FixtureStep::Loaded,
                };
                Some(AdapterEvent::Fixture { unit: execution.unit(class), number: *number, step })
            }
            // The session replies to these.
            AgentMessage::ForkStarted { .. }
            | AgentMessage::MayStart { .. }
            | AgentMessage::ClassStarted { .. }
            | AgentMessage::Halting
            | AgentMessage::WhichStatics => None,
        }
    }

    /// The unit that a result belongs to. The result's `source` is not enough to tell, since it may be a
    /// suite's member, a superclass or a display name.
    fn owner(&self, execution: &Execution, source: &str) -> Option<UnitId> {
        let by_name = self.running.iter().find(|unit| execution.class(unit) == top_level(source));
        let only_one = self.running.first().filter(|_| self.running.len() == 1 && !execution.reports_late());
        if let Some(unit) = by_name.or(only_one) {
            return Some(unit.clone());
        }
        let is_unit = execution.lists(source) || (execution.runs_suite_file() && !source.is_empty());
        is_unit.then(|| execution.unit(source)).or_else(|| self.running.last().cloned())
    }

    /// Reports the inputs of the classes that ran. If a class started and never ended, it has brought the JVM
    /// down: it is reported as crashed, and no class of this JVM gets a pass.
    pub fn ended(mut self, execution: &Execution, inputs: &Inputs, scheduler: &mut dyn Scheduler) {
        let is_complete = !self.broke_off(execution);
        self.start_suite(scheduler);
        if let Some(mut usage_log) = self.usage_log.filter(|_| is_complete) {
            self.unseen.iter().for_each(|class| usage_log.ran_unseen(class));
            for (class, others) in usage_log.state_dependencies() {
                let from = others.into_iter().map(|class| execution.unit(class)).collect();
                scheduler.handle(AdapterEvent::Inherits { unit: execution.unit(class), from });
            }
            usage_log.finish(&self.listed, &self.has_no_tests, |class, used| {
                scheduler.handle(AdapterEvent::Used {
                    unit: execution.unit(class),
                    inputs: inputs.with_shared(used),
                });
            });
        }
        for unit in self.running {
            if self.is_halted && self.timed_out.contains(&unit) {
                scheduler.handle(AdapterEvent::Notice(Notice::JvmEnded(unit.clone())));
            } else {
                let reason = if self.is_halted {
                    "a test of another class timed out"
                } else {
                    "System.exit, a crash, or Surefire's time limit"
                };
                let mut case =
                    Case::crashed(format!("The test JVM ended while this class ran: {reason}."), "");
                if let Some((_, name)) = self.running_cases.iter().rfind(|(other, _)| *other == unit) {
                    case.name.clone_from(name);
                }
                scheduler.handle(AdapterEvent::Case { unit: unit.clone(), case });
            }
            scheduler.handle(AdapterEvent::UnitEnds(unit));
        }
    }
}

/// Takes a failure's message and location from its stack trace.
fn explained(case: Case, class: &str) -> Case {
    let trace = StackTrace::parse(&case.trace);
    let mut message = trace.root_cause.message.join("\n");
    let outermost = trace.wrappers.last().and_then(|wrapper| wrapper.message.first());
    if let Some(outermost) = outermost.filter(|line| line.len() <= MAX_WRAPPER_BYTES) {
        message = format!("{message}\nWrapped by: {outermost}");
    }
    Case { message, location: trace.location(class).map(str::to_owned), ..case }
}

/// Tells a unit's cases apart as far as Surefire does, without repeating the name of the class or the method.
fn case_name(class: &str, source: &str, name: &str, label: &str) -> String {
    let name = name.strip_suffix(&format!("({source})")).unwrap_or(if name == source { "" } else { name });
    let place = source.strip_prefix(class).unwrap_or(source).trim_start_matches('$');
    // A parameterised test is named `adds(int)[1]`, and labelled `adds(int)[1] 3` or `adds(int) three`.
    let method = name.split('[').next().unwrap_or(name);
    let after =
        |prefix| label.strip_prefix(prefix).filter(|rest: &&str| rest.is_empty() || rest.starts_with(' '));
    let label = after(name).or(after(method)).unwrap_or(label).trim_start();
    [place, name, label].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::adapters::maven::inputs::Recording;
    use crate::inputs::Digests;
    use crate::jvm::protocol::{Message, ModuleInfo};
    use crate::platform::own_paths::OwnPaths;

    /// Lines are made from text here, so that malformed ones are tried too.
    const VERBS: &str = "no-tests|class-ended|case-started|case-ended|context (USED|LOADING)|jvm-started|probes|hits|scope-(opened|closed|used|changed)|class-lookup|bundle|variable|outside|file (OVERWRITE|READ|LIST)|unprobed";
    const FIELD: &str = r"|a\.B|a\.B\$é|PASSED|FAILED|TIMED_OUT|true|library|-?[0-9]{1,20}|[./$\[;L( é]{0,6}";

    #[test]
    fn a_cases_name_repeats_neither_its_class_nor_its_method() {
        let table = [
            ("a.B", "adds(a.B)", "", "adds"),
            ("a.B$Empty", "adds", "adds", "Empty adds"),
            ("a.B", "adds", "It adds up", "adds It adds up"),
            ("a.B", "adds(int)[1]", "adds(int)[1] 3", "adds(int)[1] 3"),
            ("a.B", "adds(int)[1]", "adds(int) three", "adds(int)[1] three"),
        ];
        for (source, name, label, expected) in table {
            assert_eq!(case_name("a.B", source, name, label), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn whatever_an_agent_says_a_result_goes_to_a_class_of_its_module(
            messages in prop::collection::vec((VERBS, prop::collection::vec(FIELD, 0..7)), 0..30),
        ) {
            let root = tempfile::tempdir().unwrap();
            let execution = Execution::new(ModuleInfo {
                project: "core".into(),
                goal: "test".into(),
                execution_id: "default-test".into(),
                classes: vec!["a.B".into()],
                ..ModuleInfo::default()
            });
            let inputs = Inputs::new(&execution, root.path(), &OwnPaths::default(), &Digests::default(), Recording::Agent, None, true);
            let mut fork = Fork::new(1, None, vec!["a.B".to_owned()], true, inputs.usage_log(&execution, root.path()));
            fork.running.push(execution.unit("a.B"));
            fork.usage_log.as_mut().unwrap().starts("a.B");
            for (verb, fields) in &messages {
                let message: Vec<&str> = verb.split(' ').chain(fields.iter().map(String::as_str)).collect();
                let event = match Message::parse(&message) {
                    Message::Agent(message) => fork.translate(&execution, &message),
                    Message::Usage(event) => fork.record(event),
                    _ => None,
                };
                if let Some(AdapterEvent::Case { unit, .. }) = event {
                    prop_assert_eq!(unit.as_str(), "core/a.B");
                }
            }
            fork.usage_log.unwrap().finish(&fork.listed, &fork.has_no_tests, |_, _| {});
        }
    }
}
