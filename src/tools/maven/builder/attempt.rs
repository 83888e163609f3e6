//! Gets one Maven to see the build through: the resident if it can, and otherwise a new one.

use std::path::Path;

use anyhow::Result;

use super::{Builder, Notes};
use crate::notice::Notice;
use crate::pace::Build;
use crate::tools::maven::errand::{Ended, Errand, Narrow, Orders};
use crate::tools::maven::launcher::{Limits, define, users_options};
use crate::tools::maven::narrow::{self, Obstacle};
use crate::tools::maven::residence::{Residence, Terms, Unfit};
use crate::tools::maven::session::{Session, Stop};
use crate::tools::maven::{stale, tuning};
use crate::tools::{Job, Report, process};

/// How one Maven fared.
pub struct Attempt {
    pub stop: Stop,
    pub build: Build,
    pub ended: Option<Ended>,
    /// Its process, if it was meant to stay.
    resident: Option<u32>,
}

impl Attempt {
    fn culprit(&self) -> Option<&String> {
        self.ended.as_ref()?.culprit.as_ref()
    }
}

impl Builder<'_> {
    /// A resident that is lost, or that fails where a new Maven might not, gives way to a new one.
    pub(super) fn attempts(&self, session: &mut Session<'_>) -> Result<Attempt> {
        let unfit = self.residence.unfit(self.key, &self.set_up);
        let limits = self.shortcuts.resident.filter(|_| unfit.is_none());
        let mut suspect = None;
        if let Some(process) = limits.and_then(|_| self.residence.claim(self.key, &self.set_up)) {
            let attempt = self.wake(session, process)?;
            suspect = attempt.culprit().cloned();
            let is_doubtful = suspect.is_some() || matches!(attempt.stop, Stop::Lost | Stop::Unforked);
            if !is_doubtful || !session.can_start_over() {
                if matches!(attempt.stop, Stop::Lost) {
                    session.director.hear(Report::Notice(Notice::ResidentLost));
                }
                return Ok(attempt);
            }
            self.residence.stop();
            session.director.hear(Report::Building(Build::Cold));
        }
        self.delete_stale_classes();
        let mut attempt = self.start(session, limits, unfit != Some(Unfit::Unforked))?;
        if matches!(attempt.stop, Stop::Unforked) {
            self.residence.stop();
            attempt = self.start(session, None, false)?;
        }
        let is_cured = |plugin: &String| attempt.ended.is_some() && attempt.culprit() != Some(plugin);
        let cure =
            suspect.filter(is_cured).map(|plugin| (Unfit::Plugin, Some(Notice::NoResident { plugin })));
        if let Some((why, notice)) = session.is_unforked.then_some((Unfit::Unforked, None)).or(cure) {
            self.residence.declare_unfit(why, &self.terms(&attempt));
            if let Some(notice) = notice {
                session.director.hear(Report::Notice(notice));
            }
            attempt.resident = None;
        }
        Ok(attempt)
    }

    fn wake(&self, session: &mut Session<'_>, process: u32) -> Result<Attempt> {
        self.maven.output.clear();
        let before_whole = || self.delete_stale_classes();
        let mut errand = Errand::with(Orders {
            narrow: self.narrow(),
            filters: self.maven.arguments.filters(),
            scratch: self.maven.checkout.join("compiled"),
            output: &self.maven.output,
            before_whole: &before_whole,
        });
        let stop = session.wake(&mut errand, process, || self.residence.ring())?;
        Ok(Attempt { stop, build: errand.build, ended: errand.ended, resident: Some(process) })
    }

    fn start(&self, session: &mut Session<'_>, limits: Option<Limits>, is_tuned: bool) -> Result<Attempt> {
        let limits = limits.filter(|_| Residence::make_room(&self.maven.home));
        // A resident is going to leave tests out, sooner or later.
        let mut command =
            self.maven.command(&Job { partial: self.job.partial || limits.is_some(), ..self.job.clone() })?;
        let options = if is_tuned { tuning::for_maven(&self.maven.base) } else { Vec::new() };
        session.is_tuned = !options.is_empty();
        if session.is_tuned {
            command.env("MAVEN_OPTS", [&[&*users_options()], &options[..]].concat().join(" "));
        }
        if let Some(limits) = limits {
            self.residence.furnish(&mut command)?;
            command.arg(define("greentest.bell", self.residence.bell()));
            command.arg(define("greentest.idle", limits.idle.as_secs().to_string()));
        }
        let (mut errand, mut resident) = (Errand::default(), None);
        let stop = session.start(&mut errand, || {
            let child = process::spawn(&mut command)?;
            // It holds a copy of the resident's lock.
            drop(command);
            resident = limits.map(|_| child.id()).inspect(|&process| self.residence.moved_in(process));
            Ok(child)
        })?;
        Ok(Attempt { stop, build: Build::Cold, ended: errand.ended, resident })
    }

    fn narrow(&self) -> Result<Narrow, Option<Obstacle>> {
        let (record, drift) = self.memory.last.as_ref().filter(|_| self.shortcuts.narrow).ok_or(None)?;
        let Notes { lifecycle, filters, .. } = &record.notes;
        if *filters != self.maven.arguments.filters() {
            return Err(None);
        }
        let batches = narrow::plan(lifecycle, drift, &record.outputs, &self.maven.root)?;
        Ok(Narrow { after: lifecycle.name.clone(), batches: batches.into() })
    }

    fn delete_stale_classes(&self) {
        if let Some((record, drift)) = &self.memory.last {
            stale::delete_classes(&record.notes.lifecycle, drift, &record.sources);
        }
    }

    fn terms(&self, attempt: &Attempt) -> Terms {
        let footprint = attempt.ended.as_ref().map(|ended| &ended.footprint);
        // A narrow build reads no pom, and so names none.
        let earlier = self.memory.last.iter().flat_map(|(record, _)| record.set_up.paths());
        let files = footprint
            .into_iter()
            .flat_map(|it| &it.set_up)
            .chain(&self.set_up)
            .cloned()
            .chain(earlier.map(Path::to_owned));
        Terms {
            key: self.key,
            set_up: self.memory.set_up_now(files),
            expiry: footprint.and_then(|it| it.expiry),
        }
    }

    /// A failure other than the code's may have spoilt what a resident has cached.
    pub(super) fn keep_or_stop(&self, attempt: &Attempt, session: &mut Session<'_>) {
        let Some(limits) = self.shortcuts.resident else { return };
        let is_sound = attempt.ended.as_ref().is_some_and(|ended| ended.stays && ended.culprit.is_none());
        let process =
            attempt.resident.filter(|&process| is_sound && Residence::megabytes(process) <= limits.megabytes);
        let Some(process) = process else {
            self.residence.stop();
            return;
        };
        // A wrapper has given Maven another stdin, so that no later run could tell whether it lives.
        if !self.residence.is_inhabited() {
            return process::stop_group(process);
        }
        self.residence.release(&self.terms(attempt));
        if attempt.build == Build::Cold {
            session.director.hear(Report::Notice(Notice::ResidentStays { process, idle: limits.idle }));
        }
    }
}
