//! Chooses the cheapest build that gives the same result as `mvn`: the cached build, a narrow compile, a
//! whole build in the resident, or a new Maven.

mod attempt;
mod summary;

use std::cell::RefCell;
use std::env;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use self::summary::BuildSummary;
use super::build_request::BuildRequest;
use super::failure_periods::FailurePeriods;
use super::launcher::{Maven, Shortcuts};
use super::lifecycle::Lifecycle;
use super::narrow::Outlines;
use super::observed::Observed;
use super::reports::ListedClasses;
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
use crate::inputs::trace::{Disturbance, Trace};
use crate::jvm::facts::{JvmFacts, JvmQuery};
use crate::platform::interrupt;
use crate::platform::process;

/// The name under which [`Tracing`](crate::inputs::trace::Tracing) records whether Maven's builds can be
/// traced.
const TRACED_WORK: &str = "Maven";

#[derive(Clone, Serialize, Deserialize)]
struct Notes {
    lifecycle: Lifecycle,
    observed: Observed,
    outlines: Outlines,
    filters: Vec<String>,
    is_static: bool,
    skipped_checks: Vec<String>,
    listed: Vec<ListedClasses>,
    /// What each test JVM was asked, and what it answered.
    jvms: Vec<(JvmQuery, Option<Fingerprint>)>,
}

pub struct Built {
    pub exit: Exit,
    /// Whether the extension connected. Also true if Maven did not have to run.
    pub extension_loaded: bool,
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
    snapshot: BuildSnapshot<Notes>,
}

/// With no shortcuts, Maven is started just as the user would start it.
pub fn build(maven: &Maven, job: &Job, scheduler: &mut dyn Scheduler) -> Result<Built> {
    let Some(mut shortcuts) = maven.shortcuts else {
        let mut session = Session::new(maven, job, scheduler);
        let mut command = maven.command(job, None)?;
        let stop = session.start(&mut BuildRequest::default(), || Ok(process::spawn(&mut command)?))?;
        return Ok(Built {
            exit: stop.exit(),
            extension_loaded: session.extension_loaded,
            skipped_checks: Vec::new(),
        });
    };
    // These builds need a new Maven: a resident cannot write to the terminal or to a `-l` log, and would not
    // check for updated snapshots again.
    let needs_new_maven =
        maven.request.shows_build || maven.arguments.has("-l") || maven.arguments.updates_snapshots();
    shortcuts.resident = shortcuts.resident.filter(|_| !needs_new_maven);
    shortcuts.narrow &= shortcuts.resident.is_some() && job.selects && !maven.request.cleans;

    // A build that may publish is never skipped, so nothing is gained by tracing it.
    let is_traced = maven.request.publishes.is_none() && maven.tracing.covers(TRACED_WORK);
    let words = maven.arguments(job).without_filters().words();
    let jdk = (!is_traced && maven.request.publishes.is_none())
        .then(|| default_jdk(maven).map_or_else(|| "unknown".to_owned(), |facts| facts.to_string()));
    let words = words.iter().map(|word| word.as_encoded_bytes()).chain(jdk.as_ref().map(String::as_bytes));
    let key = build_snapshot::key(&maven.dir, words);
    let mut set_up = set_up::files(&maven.dir, &maven.base, maven.wrapper.as_deref(), &maven.own_paths);
    set_up.push(maven.root.join("pom.xml"));
    let guess = Footprint { set_up: set_up.clone(), ..guess_footprint(&maven.root) };
    let snapshot = BuildSnapshot::open(&maven.checkout, &maven.root, &maven.own_paths, key, &guess);
    let resident_dir = ResidentDir { checkout: maven.checkout.clone() };
    let builder = Builder { maven, job, shortcuts, resident_dir, key, is_traced, set_up, snapshot };
    match (!needs_new_maven).then(|| builder.replay_cached(scheduler)).flatten() {
        Some(built) => Ok(built),
        None => builder.build(scheduler),
    }
}

/// The facts of the JVM that `mvn` would start. `java` may be a stub that picks one of several JDKs, and
/// without a trace only the JVM's facts show which.
fn default_jdk(maven: &Maven) -> Option<Fingerprint> {
    let home = env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
    let java = home.map_or_else(|| "java".into(), |home| Path::new(&home).join("bin/java"));
    let query = JvmQuery { java, folder: maven.dir.clone(), options: Vec::new(), variables: Vec::new() };
    jvm_fingerprint(maven, &query)
}

fn jvm_fingerprint(maven: &Maven, query: &JvmQuery) -> Option<Fingerprint> {
    query.ask(&maven.jars, &maven.tracing, &maven.checkout).as_ref().map(JvmFacts::fingerprint)
}

/// The reason, if there is one, why tracing may have changed how the build ended.
fn disturbance(trace: &Trace, exit: Exit, failures: &FailurePeriods) -> Option<Disturbance> {
    let has_failed = !exit.is_success();
    let was_slowed = || has_failed && failures.periods.iter().any(|period| trace.was_slowed_during(period));
    trace.disturbance(has_failed).or_else(|| was_slowed().then_some(Disturbance::Slowed))
}

fn guess_footprint(root: &Path) -> Footprint {
    Footprint {
        trees: vec![root.to_owned()],
        build_folders: set_up::usual_build_folders(root),
        ..Footprint::default()
    }
}

impl Builder<'_> {
    /// Replays the cached build, if no file has changed and no test has to run.
    fn replay_cached(&self, scheduler: &mut dyn Scheduler) -> Option<Built> {
        let record = self.snapshot.unchanged().filter(|_| self.job.selects && !self.maven.request.cleans)?;
        let Notes { filters, is_static, skipped_checks, listed, jvms, .. } = &record.notes;
        let has_same_options = *is_static == self.maven.is_static
            && *filters == self.maven.arguments.filters()
            && (self.shortcuts.narrow || skipped_checks.is_empty());
        let cached_build = record.cached_build.as_ref().filter(|_| has_same_options)?;
        let has_same_jvms = jvms.iter().all(|(query, facts)| jvm_fingerprint(self.maven, query) == *facts);
        if !(has_same_jvms && cached_build.replay(&Digests::cached_in(&self.maven.checkout), scheduler)) {
            return None;
        }
        for listed in listed {
            listed.delete_reports(SystemTime::now());
        }
        Some(Built { exit: Exit::SUCCESS, extension_loaded: true, skipped_checks: skipped_checks.clone() })
    }

    fn build(self, scheduler: &mut dyn Scheduler) -> Result<Built> {
        let failures = RefCell::default();
        let mut recorder = BuildRecorder::new(scheduler, &failures);
        let mut session = Session::new(self.maven, self.job, &mut recorder);
        let mut attempt = self.build_with_fallbacks(&mut session)?;
        let exit = attempt.stop.exit();
        let trace = attempt.trace.take().filter(|_| interrupt::signal().is_none());
        if let Some(why) = trace.as_ref().and_then(|trace| disturbance(trace, exit, &failures.borrow())) {
            // Stop the resident. Its test JVMs inherit the tracer's seccomp filter, so only a new Maven can
            // run the tests untraced.
            self.maven.tracing.record_disturbance(TRACED_WORK, &why);
            self.resident_dir.stop();
            self.snapshot.failed();
            bail!("tracing may have changed how the build ended: {why}");
        }
        let observed =
            trace.as_ref().filter(|_| attempt.build != BuildKind::Narrow).zip(attempt.ended.as_ref());
        let observed = observed.map(|(trace, ended)| self.observe(trace, ended));
        // Note the set-up files even if this build has failed: a resident does not read them again, so a
        // later trace would miss them.
        attempt.set_up.extend(observed.iter().flat_map(|it| it.set_up.clone()));
        self.keep_or_stop(&attempt, &mut session);
        let summary = attempt.ended.as_ref().and_then(|ended| match attempt.build {
            BuildKind::Narrow => self.after_narrow(ended, trace.as_ref()),
            _ => self.after_whole(ended, observed.zip(trace.as_ref()), &attempt.set_up),
        });
        let Session { extension_loaded, listed, compiled, jvms, awaited_archives, .. } = session;
        for archive in awaited_archives.values().filter(|_| interrupt::signal().is_none()) {
            archive.make(&self.maven.jars);
        }

        let Some(BuildSummary { footprint, lifecycle, observed, skipped_checks }) = summary else {
            self.snapshot.failed();
            return Ok(Built { exit, extension_loaded, skipped_checks: Vec::new() });
        };
        let built = Built { exit, extension_loaded, skipped_checks: skipped_checks.clone() };
        // A dry run is not cached, since Surefire has not decided whether a module with no tests passes.
        let can_be_replayed =
            exit.is_success() && extension_loaded && !self.job.dry && observed.why_inputs_unknown.is_none();
        let cached_build = recorder.cached_build.filter(|_| can_be_replayed);
        let modified_outputs = compiled.iter().flat_map(|it| it.modified(&self.snapshot.sources)).collect();
        let earlier =
            self.snapshot.previous.as_ref().map(|(record, changes)| (&record.notes.outlines, changes));
        let outlines = Outlines::after_build(
            &lifecycle,
            &observed,
            &self.snapshot.sources,
            self.snapshot.opened,
            earlier,
        );
        let notes = Notes {
            lifecycle,
            observed,
            outlines,
            filters: self.maven.arguments.filters(),
            is_static: self.maven.is_static,
            skipped_checks,
            listed,
            jvms,
        };
        self.snapshot.built(footprint, notes, cached_build, modified_outputs);
        Ok(built)
    }
}
