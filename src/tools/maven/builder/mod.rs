//! Takes the cheapest way to a build that is sound: none, a narrow compile, a warm Maven, or a new one.

mod attempt;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::errand::{Ended, Errand};
use super::launcher::{Maven, Shortcuts};
use super::lifecycle::Lifecycle;
use super::reports::Listed;
use super::residence::Residence;
use super::session::Session;
use super::set_up;
use crate::exit::Exit;
use crate::pace::Build;
use crate::project;
use crate::tools::answer::Minutes;
use crate::tools::memory::{self, Footprint, Memory};
use crate::tools::{Director, Job, process};
use crate::unit::Fingerprint;

#[derive(Clone, Serialize, Deserialize)]
struct Notes {
    lifecycle: Lifecycle,
    filters: Vec<String>,
    is_static: bool,
    skipped_checks: Vec<String>,
    listed: Vec<Listed>,
}

/// What a build that went through leaves for the next, with the checks that it has skipped.
type Account = (Footprint, Lifecycle, Vec<String>);

pub struct Built {
    pub exit: Exit,
    /// Whether the extension ever spoke, or there was no need to.
    pub is_steered: bool,
    pub skipped_checks: Vec<String>,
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

        let exit = attempt.stop.exit();
        let account = attempt.ended.and_then(|ended| match attempt.build {
            Build::Narrow => self.after_narrow(&ended),
            _ => self.after_whole(ended),
        });
        let Some((footprint, lifecycle, skipped_checks)) = account else {
            self.memory.failed();
            return Ok(Built { exit, is_steered: greeted, skipped_checks: Vec::new() });
        };
        let built = Built { exit, is_steered: greeted, skipped_checks: skipped_checks.clone() };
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

    /// It stands on the last whole build. Its checks are behind from the first edit on.
    fn after_narrow(&self, ended: &Ended) -> Option<Account> {
        let (record, drift) = self.memory.last.as_ref().filter(|_| ended.culprit.is_none())?;
        let Notes { lifecycle, skipped_checks, .. } = record.notes.clone();
        let skipped = if drift.sources.is_empty() { skipped_checks } else { lifecycle.checks.clone() };
        let set_up =
            record.set_up.paths().map(Path::to_owned).chain(ended.footprint.set_up.clone()).collect();
        Some((Footprint { set_up, ..record.footprint.clone() }, lifecycle, skipped))
    }

    fn after_whole(&self, ended: Ended) -> Option<Account> {
        let (mut footprint, lifecycle) = (ended.footprint, ended.lifecycle?);
        // `-pl` leaves modules out of Maven's account.
        let mut guess = guess_footprint(&self.maven.root);
        footprint.trees.append(&mut guess.trees);
        footprint.build_folders.append(&mut guess.build_folders);
        footprint.set_up.extend(self.set_up.clone());
        let mut footprint = footprint.tidy();
        footprint.trees.extend(project::git_log(&self.maven.root).filter(|_| lifecycle.reads_git));
        Some((footprint, lifecycle, Vec::new()))
    }
}
