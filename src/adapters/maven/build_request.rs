//! Tells a resident what to build, and collects the result of any Maven's build. `Resident.java` and
//! `BuildResult.java` are the Java side of this exchange.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::lifecycle::Lifecycle;
use super::narrow::{NarrowBuild, Obstacle};
use crate::adapters::build_output::BuildOutput;
use crate::adapters::maven::build_snapshot::Footprint;
use crate::adapters::{AdapterEvent, Scheduler};
use crate::domain::build_kind::BuildKind;
use crate::domain::exit::Exit;
use crate::domain::notice::Notice;
use crate::jvm::protocol::{BuildInfo, BuildMessage, Reply, StepInfo};

/// What a resident is to do when it wakes: a narrow compile if possible, and otherwise the whole lifecycle.
pub struct WakePlan<'a> {
    /// An `Err` means that the whole lifecycle runs. The `Err` holds the reason, if the user is to be told.
    pub narrow: Result<NarrowBuild<'a>, Option<Obstacle>>,
    pub filters: Vec<String>,
    pub output: &'a BuildOutput,
    pub before_whole: &'a dyn Fn(),
}

/// The result of a build, as the extension reports it.
pub struct BuildResult {
    pub exit: Exit,
    /// The goal that failed, as `group:artifact:goal`, or "Maven" if the failure was outside any goal. `None`
    /// if nothing failed but tests, or a compile with an error in the sources.
    pub failed_goal: Option<String>,
    /// Maven's JVM has run out of stack or memory.
    pub is_exhausted: bool,
    pub stays: bool,
    /// A plugin has left a thread running in Maven's JVM.
    pub has_left_threads: bool,
    /// The local repository.
    pub repository: PathBuf,
    pub steps: Vec<StepInfo>,
    pub footprint: Footprint,
    /// `None` unless the build went through the whole lifecycle.
    pub lifecycle: Option<Lifecycle>,
}

#[derive(Default)]
pub struct BuildRequest<'a> {
    plan: Option<WakePlan<'a>>,
    pub build: BuildKind,
    steps: Vec<StepInfo>,
    pub ended: Option<BuildResult>,
}

impl<'a> BuildRequest<'a> {
    pub fn with(plan: WakePlan<'a>) -> Self {
        Self { plan: Some(plan), ..Self::default() }
    }

    /// Returns the reply, if the message needs one.
    pub fn handle(&mut self, message: BuildMessage, scheduler: &mut dyn Scheduler) -> Option<Reply> {
        match message {
            BuildMessage::Step(step) => {
                self.steps.push(*step);
                return None;
            }
            BuildMessage::BuildEnded(info) => {
                self.ended = Some(self.read_end(*info));
                return Some(Reply::Ack);
            }
            BuildMessage::Awake { .. } | BuildMessage::Compiled { .. } => {}
        }
        let plan = self.plan.as_mut()?;
        let (build, reply) = plan.next(&message, scheduler);
        if let Some(build) = build {
            self.build = build;
            scheduler.handle(AdapterEvent::Building(build));
        }
        Some(reply)
    }

    fn read_end(&mut self, info: BuildInfo) -> BuildResult {
        let footprint = Footprint {
            set_up: info.set_up,
            trees: info.trees,
            build_folders: info.build_directories,
            outputs: info.outputs,
            whole_trees: info.resource_folders,
            expiry: info.expiry_millis.map(|millis| SystemTime::UNIX_EPOCH + Duration::from_millis(millis)),
            ..Footprint::default()
        };
        BuildResult {
            exit: if info.has_failed { Exit::FAILURE } else { Exit::SUCCESS },
            failed_goal: info.failed_goal,
            stays: info.stays_resident,
            is_exhausted: info.is_exhausted,
            has_left_threads: info.has_left_threads,
            repository: info.local_repository,
            footprint,
            lifecycle: info.build_id.map(|id| Lifecycle::new(&id, &self.steps)),
            steps: std::mem::take(&mut self.steps),
        }
    }
}

impl WakePlan<'_> {
    /// The resident's next instruction, and the kind of build if this instruction decides it.
    fn next(&mut self, message: &BuildMessage, scheduler: &mut dyn Scheduler) -> (Option<BuildKind>, Reply) {
        let instruction = self.narrow.as_mut().map_err(|obstacle| obstacle.clone()).and_then(|narrow| {
            match message {
                BuildMessage::Awake { last_build } if *last_build == narrow.last.lifecycle.name => {}
                BuildMessage::Compiled { passed: true } => {}
                // The resident's last build is not the one that greentest knows, or a step failed. Run a whole
                // build, which reports any error in Maven's usual way.
                _ => return Err(None),
            }
            narrow.next_instruction().map_err(Some)
        });
        match instruction {
            Ok(Reply::RunTests) => (Some(BuildKind::Narrow), Reply::RunTests),
            Ok(reply) => (None, reply),
            Err(obstacle) => {
                // Dropping the narrow build deletes the classes that it has written.
                self.narrow = Err(None);
                if let Some(cause) = obstacle {
                    scheduler.handle(AdapterEvent::Notice(Notice::WholeLifecycle { cause }));
                }
                self.output.clear();
                (self.before_whole)();
                (Some(BuildKind::Warm), Reply::Build { filters: self.filters.clone() })
            }
        }
    }
}
