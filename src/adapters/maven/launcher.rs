//! Where a project's Maven is, and the command that starts it.

use crate::domain::unit::ModuleId;
use crate::jvm::lab::TestJvm;
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use nix::unistd::{AccessFlags, access};

use super::arguments::{Arguments, EXTENSION_PATH};
use crate::adapters::build_output::BuildOutput;
use crate::adapters::{Job, Request};
use crate::inputs::trace::{Log, Tracing};
use crate::jvm::Jars;
use crate::platform::own_paths::OwnPaths;
use crate::platform::project::Project;

/// Which ways of saving build time the settings allow.
#[derive(Clone, Copy)]
pub struct Shortcuts {
    pub resident: Option<ResidentLimits>,
    pub narrow: bool,
}

/// A resident ends when it has been idle for this long, or uses more memory than this.
#[derive(Clone, Copy)]
pub struct ResidentLimits {
    pub idle: Duration,
    pub megabytes: u64,
}

pub struct Maven {
    pub(super) dir: PathBuf,
    pub(super) root: PathBuf,
    /// The folder that contains `.mvn`.
    pub(super) base: PathBuf,
    pub(super) home: PathBuf,
    pub(super) checkout: PathBuf,
    pub(super) own_paths: OwnPaths,
    pub(super) shortcuts: Option<Shortcuts>,
    pub(super) wrapper: Option<PathBuf>,
    pub(super) arguments: Arguments,
    pub(super) request: Request,
    pub(super) output: BuildOutput,
    pub(super) jars: Jars,
    pub(super) channel: PathBuf,
    /// The folder that caches classes after the agent has added probes to them.
    pub(super) woven: PathBuf,
    pub(super) tracing: Tracing,
    /// Whether a unit's inputs come from the class graph, not from probes.
    pub(super) is_static: bool,
    /// Flight Recorder is to sample each test JVM, and leave its files in this folder.
    pub samples_into: Option<PathBuf>,
    /// While sampling: how each module's test JVM is started.
    pub test_jvms: RefCell<HashMap<ModuleId, TestJvm>>,
}

impl Maven {
    /// The pom that these arguments would build.
    pub fn pom(dir: &Path, words: &[OsString]) -> Option<PathBuf> {
        let named = dir.join(Arguments::new(words).file().unwrap_or_default());
        let pom = if named.is_dir() { named.join("pom.xml") } else { named };
        Some(pom.parent().filter(|_| pom.is_file())?.canonicalize().ok()?.join(pom.file_name()?))
    }

    /// The arguments `words`, changed so that they build `pom`.
    pub fn with_pom(words: &[OsString], pom: &Path) -> Vec<OsString> {
        Arguments::new(words).without_option("-f").with(["-f", &pom.to_string_lossy()]).words()
    }

    /// The folder of the topmost pom above `pom`. Using it as the root lets a module that is built alone keep
    /// its cost profiles.
    pub fn root(pom: &Path) -> PathBuf {
        let folder = pom.parent().unwrap_or(pom);
        folder
            .ancestors()
            .skip(1)
            .take_while(|above| above.join("pom.xml").is_file())
            .last()
            .unwrap_or(folder)
            .to_owned()
    }

    pub fn new(
        project: &Project,
        words: &[OsString],
        show_build: bool,
        json: bool,
        is_static: bool,
        shortcuts: Option<Shortcuts>,
        tracing: Tracing,
    ) -> Self {
        let arguments = Arguments::new(words);
        let start =
            Self::pom(&project.dir, words).map_or_else(|| project.dir.clone(), |pom| pom.with_file_name(""));
        let base = start.ancestors().find(|folder| folder.join(".mvn").is_dir()).unwrap_or(&project.root);
        let arguments = arguments.with_implicit(base);
        let mut request = arguments.request();
        request.shows_build |= show_build;
        Self {
            dir: project.dir.clone(),
            root: project.root.clone(),
            base: base.to_owned(),
            home: project.home.clone(),
            checkout: project.checkout.clone(),
            own_paths: project.own_paths.clone(),
            shortcuts,
            tracing,
            is_static,
            samples_into: None,
            test_jvms: RefCell::default(),
            woven: project.checkout.join("woven").join(Jars::version().to_string()),
            wrapper: [&start, base, &project.root]
                .iter()
                .map(|folder| folder.join("mvnw"))
                .find(|path| path.is_file()),
            output: BuildOutput::new(&request, json, project),
            request,
            arguments,
            jars: Jars::new(&project.home),
            // The same path in every run, because Surefire names a file after its configuration.
            channel: project.checkout.join("channel"),
        }
    }

    /// The command `mvn`, or the project's wrapper, with no arguments. If there is a `log`, the command is
    /// traced.
    pub(super) fn launcher(&self, log: Option<&Log>) -> Result<Command> {
        let (program, script) = match &self.wrapper {
            None => ("mvn".as_ref(), None),
            Some(wrapper) if access(wrapper, AccessFlags::X_OK).is_ok() => (wrapper.as_os_str(), None),
            // Run the wrapper through `sh`. One that was committed on Windows is not executable.
            Some(wrapper) => ("sh".as_ref(), Some(wrapper)),
        };
        let mut command = Log::command_if(log, program, &self.dir)?;
        command.args(script);
        Ok(command)
    }

    /// The user's arguments, changed as the job requires: one thread for a serial job, and `-pl` for a single
    /// project.
    pub(super) fn arguments(&self, job: &Job) -> Arguments {
        let mut arguments = self.arguments.clone();
        if job.serial && arguments.has("-T") {
            arguments = arguments.without_option("-T").with(["-T1"]);
        }
        if let Some(project) = &job.only {
            arguments = arguments.without_clean();
            if !arguments.has("-pl") && !arguments.has("-rf") {
                let selector = if project.contains(':') { project.clone() } else { format!(":{project}") };
                arguments = arguments.with(["-pl", &selector, "-am"]);
            }
        }
        arguments
    }

    pub(super) fn command(&self, job: &Job, log: Option<&Log>) -> Result<Command> {
        let mut extensions: OsString =
            self.arguments.property(EXTENSION_PATH).map(|own| format!("{own}:")).unwrap_or_default().into();
        extensions.push(self.jars.extension());
        let mut command = self.launcher(log)?;
        command.arg(define(EXTENSION_PATH, extensions)).arg(define("greentest.channel", &self.channel));
        if job.partial {
            command.arg(define("maven.build.cache.skipSave", "true"));
        }
        command.args(self.arguments(job).without_property(EXTENSION_PATH).words());
        self.output.attach(&mut command)?;
        Ok(command)
    }
}

pub fn users_options() -> String {
    std::env::var("MAVEN_OPTS").unwrap_or_default()
}

pub fn define(name: &str, value: impl Into<OsString>) -> OsString {
    [format!("-D{name}=").into(), value.into()].into_iter().collect()
}
