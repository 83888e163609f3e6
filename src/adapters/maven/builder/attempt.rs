//! Gets one Maven to see the build through: the resident if it can, and otherwise a new one.
//!
//! No shortcut may fail a build that `mvn` would pass. So a failure that the resident or our JVM options
//! may have caused is tried again without them.

use std::path::PathBuf;

use anyhow::Result;

use super::{Builder, Notes};
use crate::adapters::maven::build_request::{BuildRequest, Ended, Narrow, Orders};
use crate::adapters::maven::launcher::{Limits, define, users_options};
use crate::adapters::maven::narrow::{self, Obstacle};
use crate::adapters::maven::plugins::Role;
use crate::adapters::maven::resident_dir::{ResidentDir, Terms, Unfit};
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

/// How one Maven fared.
pub struct Attempt {
    pub stop: Stop,
    pub build: BuildKind,
    pub ended: Option<Ended>,
    pub trace: Option<Trace>,
    /// The files that this Maven has loaded since it started, as far as they are known.
    pub set_up: Vec<PathBuf>,
    /// Its process, if it was meant to stay.
    resident: Option<u32>,
}

/// A failure that a shortcut may have caused.
struct Suspect {
    /// The plugin that failed, or "Maven".
    name: String,
    may_be_our_options: bool,
}

impl Attempt {
    fn culprit(&self) -> Option<&String> {
        self.ended.as_ref()?.culprit.as_ref()
    }
}

impl Builder<'_> {
    pub(super) fn attempts(&self, session: &mut Session<'_>) -> Result<Attempt> {
        let unfit = self.resident_dir.unfit(self.key, &self.set_up);
        let limits = self.shortcuts.resident.filter(|_| matches!(unfit, None | Some(Unfit::Options)));
        // A build that may publish must not have to be tried twice.
        let may_tune = matches!(unfit, None | Some(Unfit::Plugin)) && self.maven.request.publishes.is_none();
        let (mut suspect, mut cure) = (None, Unfit::Plugin);
        if let Some((process, set_up)) = limits.and_then(|_| self.resident_dir.claim(self.key, &self.set_up))
        {
            let attempt = self.wake(session, process, set_up)?;
            suspect = self.suspect(&attempt);
            let is_doubtful = suspect.is_some() || matches!(attempt.stop, Stop::Lost | Stop::Unforked);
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
        let again = self.suspect(&attempt).filter(|it| it.may_be_our_options && session.is_tuned);
        if again.is_some() && session.can_start_over() {
            self.resident_dir.stop();
            (suspect, cure) = (again, Unfit::Options);
            attempt = self.start(session, limits, false)?;
        }
        if matches!(attempt.stop, Stop::Unforked) {
            self.resident_dir.stop();
            attempt = self.start(session, None, false)?;
        }
        let is_cured = |suspect: &Suspect| {
            attempt.ended.is_some() && self.suspect(&attempt).is_none_or(|now| now.name != suspect.name)
        };
        if session.is_unforked {
            self.resident_dir.declare_unfit(Unfit::Unforked, &self.terms(&attempt));
            attempt.resident = None;
        } else if let Some(Suspect { name: plugin, .. }) = suspect.filter(is_cured) {
            self.resident_dir.declare_unfit(cure, &self.terms(&attempt));
            let notice = if cure == Unfit::Options {
                Notice::NoTuning { plugin }
            } else {
                Notice::NoResident { plugin }
            };
            session.scheduler.handle(AdapterEvent::Notice(notice));
            attempt.resident = attempt.resident.filter(|_| cure == Unfit::Options);
        }
        Ok(attempt)
    }

    /// An error in the sources, a failing test and a check's objection are the project's own.
    fn suspect(&self, attempt: &Attempt) -> Option<Suspect> {
        let has_failed = matches!(attempt.stop, Stop::Ended(exit) if !exit.is_success());
        if !has_failed || interrupt::signal().is_some() {
            return None;
        }
        // A JVM that refuses an option ends before the extension can say anything.
        let Some(ended) = &attempt.ended else {
            return Some(Suspect { name: "Maven".to_owned(), may_be_our_options: true });
        };
        let tail = self.maven.output.tail();
        let is_exhausted = ended.is_exhausted || EXHAUSTION.iter().any(|sign| tail.contains(sign));
        let culprit = ended.culprit.as_deref().or(is_exhausted.then_some("the compiler"))?;
        let is_check = matches!(Role::of_id(culprit), Role::Check | Role::CoverageGate);
        (is_exhausted || !is_check).then(|| Suspect {
            name: culprit.split(':').nth(1).unwrap_or(culprit).to_owned(),
            may_be_our_options: is_exhausted || culprit != "Maven",
        })
    }

    /// A resident's tracer goes on writing to the same log for as long as the resident lives.
    fn log(&self, is_resident: bool) -> Option<Log> {
        self.is_traced.then(|| self.maven.tracing.log(if is_resident { "resident" } else { "build" }))
    }

    fn wake(&self, session: &mut Session<'_>, process: u32, set_up: Vec<PathBuf>) -> Result<Attempt> {
        self.maven.output.clear();
        let log = self.log(true);
        log.as_ref().map(Log::clear).transpose()?;
        let before_whole = || self.delete_stale_classes();
        let mut build_request = BuildRequest::with(Orders {
            narrow: self.narrow(),
            filters: self.maven.arguments.filters(),
            scratch: self.maven.checkout.join("compiled"),
            output: &self.maven.output,
            before_whole: &before_whole,
        });
        let stop = session.wake(&mut build_request, process, || self.resident_dir.ring())?;
        Ok(Attempt {
            stop,
            build: build_request.build,
            ended: build_request.ended,
            trace: log.as_ref().map(Log::read),
            set_up,
            resident: Some(process),
        })
    }

    fn start(&self, session: &mut Session<'_>, limits: Option<Limits>, is_tuned: bool) -> Result<Attempt> {
        let limits = limits.filter(|_| ResidentDir::make_room(&self.maven.home));
        // A resident is going to leave tests out, sooner or later.
        let job = Job { partial: self.job.partial || limits.is_some(), ..self.job.clone() };
        let log = self.log(limits.is_some());
        let mut command = self.maven.command(&job, log.as_ref())?;
        let options = if is_tuned { tuning::for_maven(&self.maven.base) } else { Vec::new() };
        session.is_tuned = !options.is_empty();
        if session.is_tuned {
            command.env("MAVEN_OPTS", [&[&*users_options()], &options[..]].concat().join(" "));
        }
        if let Some(limits) = limits {
            self.resident_dir.furnish(&mut command)?;
            command.arg(define("greentest.bell", self.resident_dir.bell()));
            command.arg(define("greentest.idle", limits.idle.as_secs().to_string()));
        }
        let (mut build_request, mut resident) = (BuildRequest::default(), None);
        let stop = session.start(&mut build_request, || {
            let child = process::spawn(&mut command)?;
            // It holds a copy of the resident's lock.
            drop(command);
            resident = limits.map(|_| child.id()).inspect(|&process| self.resident_dir.moved_in(process));
            Ok(child)
        })?;
        Ok(Attempt {
            stop,
            build: BuildKind::Cold,
            ended: build_request.ended,
            trace: log.as_ref().map(Log::read),
            set_up: Vec::new(),
            resident,
        })
    }

    fn narrow(&self) -> Result<Narrow, Option<Obstacle>> {
        let (record, drift) = self.memory.last().filter(|_| self.shortcuts.narrow).ok_or(None)?;
        let Notes { lifecycle, observed, filters, .. } = &record.notes;
        if *filters != self.maven.arguments.filters() {
            return Err(None);
        }
        let batches = narrow::plan(lifecycle, observed, drift, &record.outputs, &self.maven.root)?;
        Ok(Narrow { after: lifecycle.name.clone(), batches: batches.into() })
    }

    fn delete_stale_classes(&self) {
        if let Some((record, drift)) = &self.memory.previous {
            stale::delete_classes(&record.notes.lifecycle, drift, &record.sources);
        }
    }

    fn terms(&self, attempt: &Attempt) -> Terms {
        let footprint = attempt.ended.as_ref().map(|ended| &ended.footprint);
        let files = footprint
            .into_iter()
            .flat_map(|it| &it.set_up)
            .chain(&self.set_up)
            .chain(&attempt.set_up)
            .cloned();
        Terms {
            key: self.key,
            set_up: self.memory.set_up_now(files),
            expiry: footprint.and_then(|it| it.expiry),
        }
    }

    /// A failure other than the code's may have spoilt what a resident has cached.
    pub(super) fn keep_or_stop(&self, attempt: &Attempt, session: &mut Session<'_>) {
        let Some(limits) = self.shortcuts.resident else { return };
        let is_sound = attempt.ended.as_ref().is_some_and(|ended| ended.stays && !ended.has_left_threads)
            && attempt.culprit().is_none();
        let process = attempt
            .resident
            .filter(|&process| is_sound && ResidentDir::megabytes(process) <= limits.megabytes);
        let Some(process) = process else {
            self.resident_dir.stop();
            return;
        };
        // A wrapper has given Maven another stdin, so that no later run could tell whether it lives.
        if !self.resident_dir.is_inhabited() {
            return process::stop_group(process);
        }
        self.resident_dir.release(&self.terms(attempt));
        if attempt.build == BuildKind::Cold {
            session
                .scheduler
                .handle(AdapterEvent::Notice(Notice::ResidentStays { process, idle: limits.idle }));
        }
    }
}
