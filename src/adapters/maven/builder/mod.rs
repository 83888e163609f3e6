//! Takes the cheapest way to a build that is sound: none, a narrow compile, a warm Maven, or a new one.

mod account;
mod attempt;

use std::env;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use self::account::Account;
use super::build_request::BuildRequest;
use super::launcher::{Maven, Shortcuts};
use super::lifecycle::Lifecycle;
use super::observed::Observed;
use super::reports::Listed;
use super::resident_dir::ResidentDir;
use super::session::Session;
use super::set_up;
use crate::adapters::maven::build_snapshot::{self, BuildSnapshot, Footprint};
use crate::adapters::maven::cached_build::BuildRecorder;
use crate::adapters::{Job, Scheduler};
use crate::domain::build_kind::BuildKind;
use crate::domain::exit::Exit;
use crate::domain::unit::Fingerprint;
use crate::inputs::Digests;
use crate::jvm::facts::{JvmFacts, JvmQuestion};
use crate::platform::interrupt;
use crate::platform::process;

/// The name under which [`Tracing`](crate::inputs::trace::Tracing) knows a build.
const TRACED_WORK: &str = "Maven";

#[derive(Clone, Serialize, Deserialize)]
struct Notes {
    lifecycle: Lifecycle,
    observed: Observed,
    filters: Vec<String>,
    is_static: bool,
    skipped_checks: Vec<String>,
    listed: Vec<Listed>,
    /// What each test JVM was asked, and what it answered.
    jvms: Vec<(JvmQuestion, Option<Fingerprint>)>,
}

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
    resident_dir: ResidentDir,
    key: Fingerprint,
    is_traced: bool,
    set_up: Vec<PathBuf>,
    memory: BuildSnapshot<Notes>,
}

/// With no shortcuts, Maven is started just as the user would start it.
pub fn build(maven: &Maven, job: &Job, scheduler: &mut dyn Scheduler) -> Result<Built> {
    let Some(mut shortcuts) = maven.shortcuts else {
        let mut session = Session::new(maven, job, scheduler);
        let mut command = maven.command(job, None)?;
        let stop = session.start(&mut BuildRequest::default(), || Ok(process::spawn(&mut command)?))?;
        return Ok(Built { exit: stop.exit(), is_steered: session.greeted, skipped_checks: Vec::new() });
    };
    // A resident's output cannot be the terminal, and it would not look for news again.
    let is_special =
        maven.request.shows_build || maven.arguments.has("-l") || maven.arguments.updates_snapshots();
    shortcuts.resident = shortcuts.resident.filter(|_| !is_special);
    shortcuts.narrow &= shortcuts.resident.is_some() && job.selects && !maven.request.cleans;

    // A build that may publish is never spared, so nothing is gained by tracing it.
    let is_traced = maven.request.publishes.is_none() && maven.tracing.covers(TRACED_WORK);
    let words = maven.arguments(job).without_filters().words();
    let jdk = (!is_traced && maven.request.publishes.is_none()).then(|| format!("{:?}", default_jdk(maven)));
    let words = words.iter().map(|word| word.as_encoded_bytes()).chain(jdk.as_ref().map(String::as_bytes));
    let key = build_snapshot::key(&maven.dir, words);
    let mut set_up = set_up::files(&maven.dir, &maven.base, maven.wrapper.as_deref(), &maven.own_paths);
    set_up.push(maven.root.join("pom.xml"));
    let guess = Footprint { set_up: set_up.clone(), ..guess_footprint(&maven.root) };
    let memory = BuildSnapshot::open(&maven.checkout, &maven.root, &maven.own_paths, key, &guess);
    let resident_dir = ResidentDir { checkout: maven.checkout.clone() };
    let builder = Builder { maven, job, shortcuts, resident_dir, key, is_traced, set_up, memory };
    match (!is_special).then(|| builder.answer(scheduler)).flatten() {
        Some(built) => Ok(built),
        None => builder.build(scheduler),
    }
}

/// What the JVM that `mvn` would start says of itself. With no trace, nothing else shows which JDK a stub picks.
fn default_jdk(maven: &Maven) -> Option<Fingerprint> {
    let home = env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
    let java = home.map_or_else(|| "java".into(), |home| Path::new(&home).join("bin/java"));
    let question =
        JvmQuestion { java, folder: maven.dir.clone(), options: Vec::new(), variables: Vec::new() };
    ask(maven, &question)
}

fn ask(maven: &Maven, question: &JvmQuestion) -> Option<Fingerprint> {
    question.ask(&maven.jars, &maven.tracing, &maven.checkout).as_ref().map(JvmFacts::fingerprint)
}

fn guess_footprint(root: &Path) -> Footprint {
    Footprint {
        trees: vec![root.to_owned()],
        build_folders: set_up::usual_build_folders(root),
        ..Footprint::default()
    }
}

impl Builder<'_> {
    fn answer(&self, scheduler: &mut dyn Scheduler) -> Option<Built> {
        let record = self.memory.unchanged().filter(|_| self.job.selects && !self.maven.request.cleans)?;
        let Notes { filters, is_static, skipped_checks, listed, jvms, .. } = &record.notes;
        let suits = *is_static == self.maven.is_static
            && *filters == self.maven.arguments.filters()
            && (self.shortcuts.narrow || skipped_checks.is_empty());
        let answer = record.answer.as_ref().filter(|_| suits)?;
        let has_same_jvms = jvms.iter().all(|(question, facts)| ask(self.maven, question) == *facts);
        if !(has_same_jvms && answer.give(&Digests::kept_in(&self.maven.checkout), scheduler)) {
            return None;
        }
        for listed in listed {
            listed.delete_reports(SystemTime::now());
        }
        Some(Built { exit: Exit::SUCCESS, is_steered: true, skipped_checks: skipped_checks.clone() })
    }

    fn build(self, scheduler: &mut dyn Scheduler) -> Result<Built> {
        let mut recorder = BuildRecorder::new(scheduler);
        let mut session = Session::new(self.maven, self.job, &mut recorder);
        let mut attempt = self.attempts(&mut session)?;
        let exit = attempt.stop.exit();
        let trace = attempt.trace.take().filter(|_| interrupt::signal().is_none());
        if let Some(why) = trace.as_ref().and_then(|trace| trace.disturbance(!exit.is_success())) {
            // The test JVM inherits the filter, so only another Maven can run the tests without it.
            self.maven.tracing.learn(TRACED_WORK, &why);
            self.resident_dir.stop();
            self.memory.failed();
            bail!("tracing may have changed how the build ended: {why}");
        }
        let observed = trace.filter(|_| attempt.build != BuildKind::Narrow).zip(attempt.ended.as_ref());
        let observed = observed.map(|(trace, ended)| self.observe(&trace, ended));
        // A resident does not read these again, even if this build has failed.
        attempt.set_up.extend(observed.iter().flat_map(|it| it.set_up.clone()));
        self.keep_or_stop(&attempt, &mut session);
        let account = attempt.ended.as_ref().and_then(|ended| match attempt.build {
            BuildKind::Narrow => self.after_narrow(ended),
            _ => self.after_whole(ended, observed, &attempt.set_up),
        });
        let Session { greeted, listed, compiled, jvms, .. } = session;

        let Some(Account { footprint, lifecycle, observed, skipped_checks }) = account else {
            self.memory.failed();
            return Ok(Built { exit, is_steered: greeted, skipped_checks: Vec::new() });
        };
        let built = Built { exit, is_steered: greeted, skipped_checks: skipped_checks.clone() };
        // Surefire has not had its say on a module with no tests.
        let can_be_repeated = exit.is_success() && greeted && !self.job.dry && observed.unseen.is_none();
        let answer = recorder.answer.filter(|_| can_be_repeated);
        let spoilt = compiled.iter().flat_map(|it| it.spoilt(&self.memory.sources)).collect();
        let notes = Notes {
            lifecycle,
            observed,
            filters: self.maven.arguments.filters(),
            is_static: self.maven.is_static,
            skipped_checks,
            listed,
            jvms,
        };
        self.memory.built(footprint, notes, answer, spoilt);
        Ok(built)
    }
}
