//! What one Maven is to build, and how that ended: our end of `Resident.java` and `Outcome.java`.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::lifecycle::Lifecycle;
use super::narrow::{Batch, Obstacle};
use crate::adapters::build_output::BuildOutput;
use crate::adapters::maven::build_snapshot::Footprint;
use crate::adapters::{AdapterEvent, Scheduler};
use crate::domain::build_kind::BuildKind;
use crate::domain::exit::Exit;
use crate::domain::notice::Notice;
use crate::jvm::protocol::{BuildInfo, BuildMessage, Reply, StepInfo};

/// A narrow compile, on top of the build of this name.
pub struct Narrow {
    pub after: String,
    pub batches: VecDeque<Batch>,
}

/// For a resident that is woken.
pub struct Orders<'a> {
    /// An error with no obstacle means that there is nothing to explain.
    pub narrow: Result<Narrow, Option<Obstacle>>,
    pub filters: Vec<String>,
    pub scratch: PathBuf,
    pub output: &'a BuildOutput,
    pub before_whole: &'a dyn Fn(),
}

/// Maven's own account of a build.
pub struct Ended {
    pub exit: Exit,
    /// What failed, if that was neither an error in the sources nor a test: `group:artifact:goal`, or "Maven".
    pub culprit: Option<String>,
    /// Maven's JVM has run out of stack or memory.
    pub is_exhausted: bool,
    pub stays: bool,
    /// A plugin has left a thread at work in Maven's JVM.
    pub has_left_threads: bool,
    /// The local repository.
    pub repository: PathBuf,
    pub steps: Vec<StepInfo>,
    pub footprint: Footprint,
    /// There is one if it went through the whole lifecycle.
    pub lifecycle: Option<Lifecycle>,
}

#[derive(Default)]
pub struct BuildRequest<'a> {
    orders: Option<Orders<'a>>,
    pub build: BuildKind,
    steps: Vec<StepInfo>,
    pub ended: Option<Ended>,
}

impl<'a> BuildRequest<'a> {
    pub fn with(orders: Orders<'a>) -> Self {
        Self { orders: Some(orders), ..Self::default() }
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
        let orders = self.orders.as_mut()?;
        orders.note(&message);
        let (build, reply) = orders.next(scheduler);
        if let Some(build) = build {
            self.build = build;
            scheduler.handle(AdapterEvent::Building(build));
        }
        Some(reply)
    }

    fn read_end(&mut self, info: BuildInfo) -> Ended {
        let footprint = Footprint {
            set_up: info.set_up,
            trees: info.trees,
            build_folders: info.build_directories,
            outputs: info.outputs,
            whole_trees: info.resource_folders,
            expiry: info.expiry_millis.map(|millis| SystemTime::UNIX_EPOCH + Duration::from_millis(millis)),
            ..Footprint::default()
        };
        Ended {
            exit: if info.has_failed { Exit::FAILURE } else { Exit::SUCCESS },
            culprit: info.failed_goal,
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

impl Orders<'_> {
    fn note(&mut self, message: &BuildMessage) {
        let Ok(narrow) = &mut self.narrow else { return };
        let result = match message {
            BuildMessage::Awake { last_build } if *last_build == narrow.after => Ok(()),
            BuildMessage::Compiled { passed: true } => {
                narrow.batches.pop_front().map_or(Ok(()), |batch| batch.install(&self.scratch).map_err(Some))
            }
            // The whole build tells of a compile error as Maven always does.
            _ => Err(None),
        };
        if let Err(obstacle) = result {
            self.narrow = Err(obstacle);
        }
    }

    /// The next order, and the kind of build if that is now decided.
    fn next(&mut self, scheduler: &mut dyn Scheduler) -> (Option<BuildKind>, Reply) {
        let _ = fs::remove_dir_all(&self.scratch);
        match self.narrow.as_ref().map(|narrow| narrow.batches.front()) {
            Ok(Some(batch)) => {
                let (scratch, sources) = (self.scratch.clone(), batch.sources.clone());
                (None, Reply::Compile { step: batch.step, scratch, sources })
            }
            Ok(None) => (Some(BuildKind::Narrow), Reply::RunTests),
            Err(obstacle) => {
                if let Some(cause) = obstacle.clone() {
                    scheduler.handle(AdapterEvent::Notice(Notice::WholeLifecycle { cause }));
                }
                self.output.clear();
                (self.before_whole)();
                (Some(BuildKind::Warm), Reply::Build { filters: self.filters.clone() })
            }
        }
    }
}
