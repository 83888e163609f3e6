//! Runs the build in the resident Maven if possible, and otherwise in a new one.
//!
//! No shortcut may fail a build that `mvn` would pass. So if the resident or greentest's JVM options may have
//! caused a failure, the build is tried again without them.

use std::path::PathBuf;

use anyhow::Result;

use super::{Builder, Notes};
use crate::adapters::maven::build_request::{BuildRequest, BuildResult, WakePlan};
use crate::adapters::maven::launcher::{ResidentLimits, define, users_options};
use crate::adapters::maven::narrow::{LastBuild, NarrowBuild, Obstacle};
use crate::adapters::maven::plugins::Role;
use crate::adapters::maven::resident_dir::{ResidentDir, Restriction, Validity};
use crate::adapters::maven::session::{Session, Stop};
use crate::adapters::maven::{stale, tuning};
use crate::adapters::{AdapterEvent, Job};
use crate::domain::build_kind::BuildKind;
use crate::domain::notice::Notice;
use crate::inputs::trace::{Log, Trace};
use crate::platform::interrupt;
use crate::platform::process;

/// What the JVM and javac print when the stack or the heap has run out.
const EXHAUSTION: [&str; 3] = ["StackOverflowError", "OutOfMemoryError", "The system is out of resources"];

/// The result of running the build in one Maven.
pub struct BuildAttempt {
    pub stop: Stop,
    pub build: BuildKind,
    pub ended: Option<BuildResult>,
    pub trace: Option<Trace>,
    /// The files that this Maven has loaded since it started, as far as they are known.
    pub set_up: Vec<PathBuf>,
    /// The id of Maven's process, if that Maven was meant to stay as a resident.
    resident: Option<u32>,
}

/// A failure that a shortcut may have caused.
struct ShortcutFailure {
    /// The plugin that failed, or "Maven".
    name: String,
    may_be_our_options: bool,
}

impl BuildAttempt {
    fn failed_goal(&self) -> Option<&String> {
        self.ended.as_ref()?.failed_goal.as_ref()
    }
}

impl Builder<'_> {
    pub(super) fn build_with_fallbacks(&self, session: &mut Session<'_>) -> Result<BuildAttempt> {
        let restriction = self.resident_dir.restriction(self.key, &self.set_up);
        let limits =
            self.shortcuts.resident.filter(|_| matches!(restriction, None | Some(Restriction::Options)));
        // Add no JVM options to a build that may publish: if they broke it, the retry could publish again. A user who
        // has asked for selection has said that this build is a check, and selection is never granted to a release.
        let may_repeat = self.maven.request.publishes.is_none() || self.job.selects;
        let may_tune = matches!(restriction, None | Some(Restriction::Plugin)) && may_repeat;
        let (mut shortcut_failure, mut remedy) = (None, Restriction::Plugin);
        if let Some((process, set_up)) = limits.and_then(|_| self.resident_dir.claim(self.key, &self.set_up))
        {
            let attempt = self.wake(session, process, set_up)?;
            shortcut_failure = self.shortcut_failure(&attempt);
            let is_doubtful =
                shortcut_failure.is_some() || matches!(attempt.stop, Stop::Lost | Stop::Unforked);
            if !is_doubtful || !session.can_start_over() {
                if matches!(attempt.stop, Stop::Lost) {
                    session.scheduler.handle(AdapterEvent::Notice(Notice::ResidentLost));
                }
                return Ok(attempt);
            }
            self.resident_dir.stop();
            session.scheduler.handle(AdapterEvent::Building(BuildKind::Cold));
        }
        self.delete_stale_classes();
        let mut attempt = self.start(session, limits, may_tune)?;
        let again = self.shortcut_failure(&attempt).filter(|it| it.may_be_our_options && session.is_tuned);
        if again.is_some() && session.can_start_over() {
            self.resident_dir.stop();
            (shortcut_failure, remedy) = (again, Restriction::Options);
            attempt = self.start(session, limits, false)?;
        }
        if matches!(attempt.stop, Stop::Unforked) {
            self.resident_dir.stop();
            attempt = self.start(session, None, false)?;
        }
        let is_fixed = |shortcut_failure: &ShortcutFailure| {
            attempt.ended.is_some()
                && self.shortcut_failure(&attempt).is_none_or(|now| now.name != shortcut_failure.name)
        };
        if session.is_unforked {
            self.resident_dir.restrict(Restriction::Unforked, &self.validity(&attempt));
            attempt.resident = None;
        } else if let Some(ShortcutFailure { name: plugin, .. }) = shortcut_failure.filter(is_fixed) {
            self.resident_dir.restrict(remedy, &self.validity(&attempt));
            let notice = if remedy == Restriction::Options {
                Notice::NoTuning { plugin }
            } else {
                Notice::NoResident { plugin }
            };
            session.scheduler.handle(AdapterEvent::Notice(notice));
            attempt.resident = attempt.resident.filter(|_| remedy == Restriction::Options);
        }
        Ok(attempt)
    }

    /// `None` if the build passed, or if the failure is the project's own: a compile error, a failing test or
    /// a failed check.
    fn shortcut_failure(&self, attempt: &BuildAttempt) -> Option<ShortcutFailure> {
        let has_failed = matches!(attempt.stop, Stop::Ended(exit) if !exit.is_success());
        if !has_failed || interrupt::signal().is_some() {
            return None;
        }
        // A JVM that refuses an option ends before the extension can say anything.
        let Some(ended) = &attempt.ended else {
            return Some(ShortcutFailure { name: "Maven".to_owned(), may_be_our_options: true });
        };
        let tail = self.maven.output.tail();
        let is_exhausted = ended.is_exhausted || EXHAUSTION.iter().any(|sign| tail.contains(sign));
        let failed_goal = ended.failed_goal.as_deref().or(is_exhausted.then_some("the compiler"))?;
        let is_check = matches!(Role::of_id(failed_goal), Role::Check | Role::CoverageGate);
        (is_exhausted || !is_check).then(|| ShortcutFailure {
            name: failed_goal.split(':').nth(1).unwrap_or(failed_goal).to_owned(),
            may_be_our_options: is_exhausted || failed_goal != "Maven",
        })
    }

    /// A resident's tracer goes on writing to the same log for as long as the resident lives.
    fn log(&self, is_resident: bool) -> Option<Log> {
        self.is_traced.then(|| self.maven.tracing.log(if is_resident { "resident" } else { "build" }))
    }

    fn wake(&self, session: &mut Session<'_>, process: u32, set_up: Vec<PathBuf>) -> Result<BuildAttempt> {
        self.maven.output.clear();
        let log = self.log(true);
        log.as_ref().map(Log::clear).transpose()?;
        let before_whole = || self.delete_stale_classes();
        let mut build_request = BuildRequest::with(WakePlan {
            narrow: self.narrow(),
            filters: self.maven.arguments.filters(),
            output: &self.maven.output,
            before_whole: &before_whole,
        });
        let stop = session.wake(&mut build_request, process, || self.resident_dir.send_wake_signal())?;
        Ok(BuildAttempt {
            stop,
            build: build_request.build,
            ended: build_request.ended,
            trace: log.as_ref().map(Log::read),
            set_up,
            resident: Some(process),
        })
    }

    fn start(
        &self,
        session: &mut Session<'_>,
        limits: Option<ResidentLimits>,
        is_tuned: bool,
    ) -> Result<BuildAttempt> {
        let limits = limits.filter(|_| ResidentDir::make_room(&self.maven.home));
        // A resident's later runs may skip tests, so no build cache may treat its builds as tested.
        let job = Job { partial: self.job.partial || limits.is_some(), ..self.job.clone() };
        let log = self.log(limits.is_some());
        let mut command = self.maven.command(&job, log.as_ref())?;
        let options = if is_tuned { tuning::for_maven(&self.maven.base) } else { Vec::new() };
        session.is_tuned = !options.is_empty();
        if session.is_tuned {
            command.env("MAVEN_OPTS", [&[&*users_options()], &options[..]].concat().join(" "));
        }
        if let Some(limits) = limits {
            self.resident_dir.prepare_command(&mut command)?;
            command.arg(define("greentest.wake", self.resident_dir.wake_fifo()));
            command.arg(define("greentest.idle", limits.idle.as_secs().to_string()));
        }
        let (mut build_request, mut resident) = (BuildRequest::default(), None);
        let stop = session.start(&mut build_request, || {
            let child = process::spawn(&mut command)?;
            // `command` holds a copy of the resident's lock, so drop it now.
            drop(command);
            resident =
                limits.map(|_| child.id()).inspect(|&process| self.resident_dir.save_process_id(process));
            Ok(child)
        })?;
        Ok(BuildAttempt {
            stop,
            build: BuildKind::Cold,
            ended: build_request.ended,
            trace: log.as_ref().map(Log::read),
            set_up: Vec::new(),
            resident,
        })
    }

    fn narrow(&self) -> Result<NarrowBuild<'_>, Option<Obstacle>> {
        let (record, changes) = self.snapshot.last().filter(|_| self.shortcuts.narrow).ok_or(None)?;
        let Notes { lifecycle, observed, outlines, filters, .. } = &record.notes;
        if *filters != self.maven.arguments.filters() {
            return Err(None);
        }
        let (sources, outputs) = (&record.sources, &record.outputs);
        let (root, checkout) = (&self.maven.root, &self.maven.checkout);
        let last = LastBuild { lifecycle, observed, outlines, sources, outputs, changes, root, checkout };
        NarrowBuild::new(last).map_err(Some)
    }

    fn delete_stale_classes(&self) {
        if let Some((record, changes)) = &self.snapshot.previous {
            stale::delete_classes(&record.notes.lifecycle, changes, &record.sources);
        }
    }

    fn validity(&self, attempt: &BuildAttempt) -> Validity {
        let footprint = attempt.ended.as_ref().map(|ended| &ended.footprint);
        let files = footprint
            .into_iter()
            .flat_map(|it| &it.set_up)
            .chain(&self.set_up)
            .chain(&attempt.set_up)
            .cloned();
        Validity {
            key: self.key,
            set_up: self.snapshot.set_up_now(files),
            expiry: footprint.and_then(|it| it.expiry),
        }
    }

    /// Keeps the resident for the next run, or stops it. It is stopped if it is too large, if a plugin has
    /// left a thread running, or after a failure other than a compile error or a test, which may have
    /// corrupted its caches.
    pub(super) fn keep_or_stop(&self, attempt: &BuildAttempt, session: &mut Session<'_>) {
        let Some(limits) = self.shortcuts.resident else { return };
        let is_sound = attempt.ended.as_ref().is_some_and(|ended| ended.stays && !ended.has_left_threads)
            && attempt.failed_goal().is_none();
        let process = attempt
            .resident
            .filter(|&process| is_sound && ResidentDir::megabytes(process) <= limits.megabytes);
        let Some(process) = process else {
            self.resident_dir.stop();
            return;
        };
        // A wrapper script has given Maven another stdin, so nothing holds the lock, and no later run could
        // tell whether the resident is alive.
        if !self.resident_dir.is_alive() {
            return process::stop_group(process);
        }
        self.resident_dir.release(&self.validity(attempt));
        if attempt.build == BuildKind::Cold {
            session
                .scheduler
                .handle(AdapterEvent::Notice(Notice::ResidentStays { process, idle: limits.idle }));
        }
    }
}
