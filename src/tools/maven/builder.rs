//! Takes the cheapest way to a build that is sound: none, a narrow compile, a warm Maven, or a new one.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::errand::{Ended, Errand, Narrow, Orders};
use super::lifecycle::Lifecycle;
use super::narrow::{self, Obstacle};
use super::reports::Listed;
use super::residence::{Residence, Terms, Unfit};
use super::session::{Session, Stop};
use super::{Maven, define, set_up, stale, tuning};
use crate::exit::Exit;
use crate::notice::Notice;
use crate::pace::Build;
use crate::project;
use crate::tools::answer::Minutes;
use crate::tools::memory::{self, Footprint, Memory};
use crate::tools::{Director, Job, Report, process};
use crate::unit::Fingerprint;

/// What the settings allow.
#[derive(Clone, Copy)]
pub struct Shortcuts {
    pub resident: Option<Limits>,
    pub narrow: bool,
}

/// When a resident goes.
#[derive(Clone, Copy)]
pub struct Limits {
    pub idle: Duration,
    pub megabytes: u64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Notes {
    lifecycle: Lifecycle,
    filters: Vec<String>,
    is_static: bool,
    skipped_checks: Vec<String>,
    listed: Vec<Listed>,
}

pub struct Built {
    pub exit: Exit,
    /// Whether the extension ever spoke, or there was no need to.
    pub is_steered: bool,
    pub skipped_checks: Vec<String>,
}

/// How one Maven fared.
struct Attempt {
    stop: Stop,
    build: Build,
    ended: Option<Ended>,
    /// Its process, if it was meant to stay.
    resident: Option<u32>,
}

impl Attempt {
    fn culprit(&self) -> Option<&String> {
        self.ended.as_ref()?.culprit.as_ref()
    }
}

struct Builder<'a> {
    maven: &'a Maven,
    job: &'a Job,
    shortcuts: Shortcuts,
    residence: Residence,
    key: Fingerprint,
    set_up: Vec<PathBuf>,
    memory: Memory<Notes>,
}

/// With no shortcuts, Maven is started just as the user would start it.
pub fn build(maven: &Maven, job: &Job, director: &mut dyn Director) -> Result<Built> {
    let Some(mut shortcuts) = maven.shortcuts else {
        let mut session = Session::new(maven, job, director);
        let mut command = maven.command(job)?;
        let stop = session.start(&mut Errand::default(), || Ok(process::spawn(&mut command)?))?;
        return Ok(Built { exit: stop.exit(), is_steered: session.greeted, skipped_checks: Vec::new() });
    };
    // A resident's output cannot be the terminal, and it would not look for news again.
    let is_special =
        maven.request.shows_build || maven.arguments.has("-l") || maven.arguments.updates_snapshots();
    shortcuts.resident = shortcuts.resident.filter(|_| !is_special);
    shortcuts.narrow &= shortcuts.resident.is_some() && job.selects && !maven.request.cleans;

    let words = maven.arguments(job).without_filters().words();
    let key = memory::key(&maven.dir, words.iter().map(|word| word.as_encoded_bytes()));
    let mut set_up = set_up::files(&maven.dir, &maven.base, maven.wrapper.as_deref());
    set_up.push(maven.root.join("pom.xml"));
    let guess = Footprint { set_up: set_up.clone(), ..guess_footprint(&maven.root) };
    let memory = Memory::open(&maven.checkout, &maven.root, key, &guess);
    let residence = Residence { checkout: maven.checkout.clone() };
    let builder = Builder { maven, job, shortcuts, residence, key, set_up, memory };
    match (!is_special).then(|| builder.answer(director)).flatten() {
        Some(built) => Ok(built),
        None => builder.build(director),
    }
}

fn guess_footprint(root: &Path) -> Footprint {
    let mut footprint = Footprint { trees: vec![root.to_owned()], ..Footprint::default() };
    let mut modules = vec![root.to_owned()];
    while let Some(module) = modules.pop() {
        footprint.build_folders.push(module.join("target"));
        let folders = module
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
        modules.extend(folders.map(|entry| entry.path()).filter(|folder| folder.join("pom.xml").is_file()));
    }
    footprint
}

impl Builder<'_> {
    fn answer(&self, director: &mut dyn Director) -> Option<Built> {
        let record = self.memory.unchanged().filter(|_| self.job.selects && !self.maven.request.cleans)?;
        let Notes { filters, is_static, skipped_checks, listed, .. } = &record.notes;
        let suits = *is_static == self.maven.request.is_static
            && *filters == self.maven.arguments.filters()
            && (self.shortcuts.narrow || skipped_checks.is_empty());
        if !(suits && record.answer.as_ref()?.give(director)) {
            return None;
        }
        for listed in listed {
            listed.delete_reports(SystemTime::now());
        }
        Some(Built { exit: Exit::SUCCESS, is_steered: true, skipped_checks: skipped_checks.clone() })
    }

    fn build(self, director: &mut dyn Director) -> Result<Built> {
        let mut minutes = Minutes::new(director);
        let mut session = Session::new(self.maven, self.job, &mut minutes);
        let attempt = self.attempts(&mut session)?;
        self.keep_or_stop(&attempt, &mut session);
        let Session { greeted, listed, compiled, .. } = session;

        let Attempt { stop, build, ended, .. } = attempt;
        let last = self.memory.last.as_ref();
        let (footprint, lifecycle, skipped_checks) = match (ended, last) {
            (Some(Ended { culprit: None, footprint, .. }), Some((record, drift)))
                if build == Build::Narrow =>
            {
                let Notes { lifecycle, skipped_checks, .. } = record.notes.clone();
                let skipped =
                    if drift.sources.is_empty() { skipped_checks } else { lifecycle.checks.clone() };
                let set_up = record.set_up.paths().map(Path::to_owned).chain(footprint.set_up).collect();
                (Footprint { set_up, ..record.footprint.clone() }, Some(lifecycle), skipped)
            }
            (Some(Ended { mut footprint, lifecycle, .. }), _) => {
                let reads_git = lifecycle.as_ref().is_some_and(|lifecycle| lifecycle.reads_git);
                footprint.trees.push(self.maven.root.clone());
                footprint.build_folders.extend(guess_footprint(&self.maven.root).build_folders);
                footprint.set_up.extend(self.set_up);
                let mut footprint = footprint.tidy();
                footprint.trees.extend(project::git_log(&self.maven.root).filter(|_| reads_git));
                (footprint, lifecycle, Vec::new())
            }
            (None, _) => (Footprint::default(), None, Vec::new()),
        };
        let built = Built { exit: stop.exit(), is_steered: greeted, skipped_checks: skipped_checks.clone() };
        let Some(lifecycle) = lifecycle else {
            self.memory.failed();
            return Ok(built);
        };
        // Surefire has not had its say on a module with no tests.
        let answer = minutes.answer.filter(|_| built.exit.is_success() && greeted && !self.job.dry);
        let spoilt = compiled.iter().flat_map(|it| it.spoilt(&self.memory.sources)).collect();
        let notes = Notes {
            lifecycle,
            filters: self.maven.arguments.filters(),
            is_static: self.maven.request.is_static,
            skipped_checks,
            listed,
        };
        self.memory.built(footprint, notes, answer, spoilt);
        Ok(built)
    }

    /// A resident that is lost, or that fails where a new Maven might not, gives way to a new one.
    fn attempts(&self, session: &mut Session<'_>) -> Result<Attempt> {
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
            command.env("MAVEN_OPTS", [&[&*super::users_options()], &options[..]].concat().join(" "));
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
    fn keep_or_stop(&self, attempt: &Attempt, session: &mut Session<'_>) {
        let Some(limits) = self.shortcuts.resident else { return };
        let is_sound = attempt.ended.as_ref().is_some_and(|ended| ended.stays && ended.culprit.is_none());
        let process =
            attempt.resident.filter(|&process| is_sound && Residence::megabytes(process) <= limits.megabytes);
        let Some(process) = process else {
            self.residence.stop();
            return;
        };
        self.residence.release(&self.terms(attempt));
        if attempt.build == Build::Cold {
            session.director.hear(Report::Notice(Notice::ResidentStays { process, idle: limits.idle }));
        }
    }
}
