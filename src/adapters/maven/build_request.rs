//! What one Maven is to build, and how that ended: our end of `Resident.java` and `Outcome.java`.

use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::lifecycle::Lifecycle;
use super::narrow::{Batch, Obstacle};
use super::pairs::Pairs;
use crate::adapters::build_output::BuildOutput;
use crate::adapters::maven::build_snapshot::Footprint;
use crate::adapters::{AdapterEvent, Scheduler};
use crate::domain::build_kind::BuildKind;
use crate::domain::exit::Exit;
use crate::domain::notice::Notice;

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
    pub steps: Vec<Pairs>,
    pub footprint: Footprint,
    /// There is one if it went through the whole lifecycle.
    pub lifecycle: Option<Lifecycle>,
}

#[derive(Default)]
pub struct BuildRequest<'a> {
    orders: Option<Orders<'a>>,
    pub build: BuildKind,
    steps: Vec<Pairs>,
    pub ended: Option<Ended>,
}

impl<'a> BuildRequest<'a> {
    pub fn with(orders: Orders<'a>) -> Self {
        Self { orders: Some(orders), ..Self::default() }
    }

    /// Returns the reply, if the message needs one.
    pub fn handle(&mut self, message: &[String], scheduler: &mut dyn Scheduler) -> Option<Vec<String>> {
        let (verb, fields) = message.split_first()?;
        match verb.as_str() {
            "step" => {
                self.steps.push(Pairs::new(fields));
                None
            }
            "ended" => {
                self.ended = Some(self.read_end(&Pairs::new(fields)));
                Some(vec!["noted".to_owned()])
            }
            verb => {
                let orders = self.orders.as_mut()?;
                orders.note(verb, fields.first()?);
                let (build, reply) = orders.next(scheduler);
                if let Some(build) = build {
                    self.build = build;
                    scheduler.handle(AdapterEvent::Building(build));
                }
                Some(reply)
            }
        }
    }

    fn read_end(&mut self, end: &Pairs) -> Ended {
        let expiry =
            end.get("expiry").parse().ok().map(|it| SystemTime::UNIX_EPOCH + Duration::from_millis(it));
        let footprint = Footprint {
            set_up: end.paths("setUp"),
            trees: end.paths("tree"),
            build_folders: end.paths("buildDirectory"),
            outputs: end.paths("output"),
            whole_trees: end.paths("wholeTree"),
            expiry,
            ..Footprint::default()
        };
        Ended {
            exit: if end.is("failed") { Exit::FAILURE } else { Exit::SUCCESS },
            culprit: end.all("culprit").first().cloned(),
            stays: end.is("stays"),
            is_exhausted: end.is("exhausted"),
            has_left_threads: end.is("leftThreads"),
            repository: end.get("repository").into(),
            footprint,
            lifecycle: end.all("name").first().map(|name| Lifecycle::new(name, &self.steps)),
            steps: std::mem::take(&mut self.steps),
        }
    }
}

impl Orders<'_> {
    fn note(&mut self, verb: &str, news: &str) {
        let Ok(narrow) = &mut self.narrow else { return };
        let result = match (verb, news) {
            ("awake", kept) if kept == narrow.after => Ok(()),
            ("compiled", "passed") => {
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
    fn next(&mut self, scheduler: &mut dyn Scheduler) -> (Option<BuildKind>, Vec<String>) {
        let _ = fs::remove_dir_all(&self.scratch);
        match self.narrow.as_ref().map(|narrow| narrow.batches.front()) {
            Ok(Some(batch)) => {
                let paths =
                    [&self.scratch].into_iter().chain(&batch.sources).map(|path| path.display().to_string());
                (None, ["compile".to_owned(), batch.step.to_string()].into_iter().chain(paths).collect())
            }
            Ok(None) => (Some(BuildKind::Narrow), vec!["test".to_owned()]),
            Err(obstacle) => {
                if let Some(cause) = obstacle.clone() {
                    scheduler.handle(AdapterEvent::Notice(Notice::WholeLifecycle { cause }));
                }
                self.output.clear();
                (self.before_whole)();
                (
                    Some(BuildKind::Warm),
                    ["build".to_owned()].into_iter().chain(self.filters.clone()).collect(),
                )
            }
        }
    }
}
