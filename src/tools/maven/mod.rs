//! Drives Maven in one invocation and with no change to the pom: a core extension takes over each
//! Surefire execution, and an agent in the test JVM orders and gates the classes.

mod arguments;
mod builder;
mod editions;
mod errand;
mod execution;
mod fork;
mod inputs;
mod joint_report;
mod lifecycle;
mod narrow;
mod pairs;
mod reports;
mod residence;
mod session;
mod set_up;
mod stale;
mod steered;
mod test_jvm;
mod tuning;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use nix::unistd::{AccessFlags, access};

pub use builder::{Limits, Shortcuts};
pub use residence::Residence;

use self::arguments::{Arguments, EXTENSION_PATH};
use self::builder::Built;
use super::jvm::{Jars, Toolchain};
use super::process::{self, BuildOutput};
use super::{Director, Ending, Job, Report, Request, Tool};
use crate::exit::Exit;
use crate::notice::Notice;
use crate::project::{self, Project};

/// How many lines of Maven's output explain a failed build.
const LAST_LINES: usize = 50;

pub struct Maven {
    dir: PathBuf,
    root: PathBuf,
    /// The folder of `.mvn`.
    base: PathBuf,
    home: PathBuf,
    checkout: PathBuf,
    shortcuts: Option<Shortcuts>,
    wrapper: Option<PathBuf>,
    arguments: Arguments,
    request: Request,
    output: BuildOutput,
    jars: Jars,
    channel: PathBuf,
    /// The cache of classes with their probes in.
    woven: PathBuf,
}

impl Maven {
    /// The pom that these arguments would build.
    pub fn pom(dir: &Path, words: &[OsString]) -> Option<PathBuf> {
        let named = dir.join(Arguments::new(words).file().unwrap_or_default());
        let pom = if named.is_dir() { named.join("pom.xml") } else { named };
        Some(pom.parent().filter(|_| pom.is_file())?.canonicalize().ok()?.join(pom.file_name()?))
    }

    /// The same arguments for another pom.
    pub fn with_pom(words: &[OsString], pom: &Path) -> Vec<OsString> {
        Arguments::new(words).without_option("-f").with(["-f", &pom.to_string_lossy()]).words()
    }

    /// The folder of the topmost pom above this one, so that a module built alone keeps its profiles.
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
    ) -> Self {
        let arguments = Arguments::new(words);
        let start =
            Self::pom(&project.dir, words).map_or_else(|| project.dir.clone(), |pom| pom.with_file_name(""));
        let base = start.ancestors().find(|folder| folder.join(".mvn").is_dir()).unwrap_or(&project.root);
        let arguments = arguments.with_hidden(base);
        let mut request = arguments.request();
        request.shows_build |= show_build;
        request.is_static = is_static;
        Self {
            dir: project.dir.clone(),
            root: project.root.clone(),
            base: base.to_owned(),
            home: project.home.clone(),
            checkout: project.checkout.clone(),
            shortcuts,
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

    fn launcher(&self) -> Command {
        let mut command = match &self.wrapper {
            None => Command::new("mvn"),
            Some(wrapper) if access(wrapper, AccessFlags::X_OK).is_ok() => Command::new(wrapper),
            // A wrapper that was committed on Windows has lost its mode.
            Some(wrapper) => {
                let mut shell = Command::new("sh");
                shell.arg(wrapper);
                shell
            }
        };
        command.current_dir(&self.dir);
        command
    }

    /// The user's, as far as the job allows.
    fn arguments(&self, job: &Job) -> Arguments {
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

    fn command(&self, job: &Job) -> Result<Command> {
        let mut extensions: OsString =
            self.arguments.property(EXTENSION_PATH).map(|own| format!("{own}:")).unwrap_or_default().into();
        extensions.push(self.jars.extension());
        let mut command = self.launcher();
        command.arg(define(EXTENSION_PATH, extensions)).arg(define("greentest.channel", &self.channel));
        if job.partial {
            command.arg(define("maven.build.cache.skipSave", "true"));
        }
        command.args(self.arguments(job).without_property(EXTENSION_PATH).words());
        self.output.attach(&mut command)?;
        Ok(command)
    }

    /// Classes that another release has woven are of no more use.
    fn prepare_woven(&self) -> Result<()> {
        if let Some(all) = self.woven.parent().filter(|all| all.exists() && !self.woven.exists()) {
            fs::remove_dir_all(all).with_context(|| format!("cannot clear {}", all.display()))?;
        }
        project::create_private(&self.woven)
    }

    /// Asks Maven where it and its JDK are. That costs a JVM, so it is done only to compile.
    fn toolchain(&self) -> Result<Toolchain> {
        let mut command = self.launcher();
        command.args(["-B", "-v"]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = process::spawn(&mut command)?.wait_with_output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        let path_after =
            |label: &str| text.lines().find_map(|line| Some(PathBuf::from(line.split_once(label)?.1)));
        let found = path_after("Maven home: ").zip(path_after(", runtime: "));
        let (maven_home, runtime) =
            found.context("`mvn -v` does not name Maven's home and JDK; check that it works")?;
        // A JDK 8 keeps its runtime in a subfolder.
        let jdk = if runtime.ends_with("jre") { runtime.join("..") } else { runtime };
        Ok(Toolchain { javac: jdk.join("bin/javac"), maven_home })
    }
}

impl Tool for Maven {
    fn request(&self) -> &Request {
        &self.request
    }

    fn run_plainly(&self, json: bool) -> Result<Exit> {
        process::run_plainly(self.launcher().args(self.arguments.words()), json)
    }

    fn drive(&mut self, job: &Job, director: &mut dyn Director) -> Result<Ending> {
        // Maven would split the path there, and quietly build without us.
        if self.jars.extension().to_string_lossy().contains(':') {
            bail!(
                "{} has a colon in its path; set GREENTEST_HOME to a folder without one",
                self.jars.extension().display()
            );
        }
        if !self.jars.extension().exists() {
            director.hear(Report::Installing(true));
            self.jars.build_extension(&self.toolchain()?)?;
            director.hear(Report::Installing(false));
        }
        if job.samples_into.is_some() && !self.jars.lab().exists() {
            self.jars.build_lab(&self.toolchain()?.javac)?;
        }
        self.prepare_woven()?;
        let Built { exit, is_steered, skipped_checks } = builder::build(self, job, director)?;
        let tail = self.output.tail();
        if !is_steered && !exit.is_success() && tail.contains("greentest.extension.") {
            bail!("this Maven cannot load greentest's extension; greentest needs Maven 3.8 or later");
        }
        if !is_steered && exit.is_success() {
            director.hear(Report::Notice(Notice::Unsteered { output: tail.clone() }));
        }
        Ok(Ending { last_words: last_words(&tail), skipped_checks, ..self.output.ending(exit) })
    }
}

fn users_options() -> String {
    std::env::var("MAVEN_OPTS").unwrap_or_default()
}

fn define(name: &str, value: impl Into<OsString>) -> OsString {
    [format!("-D{name}=").into(), value.into()].into_iter().collect()
}

/// What the failing step and Maven said, without the advice that Maven appends to every failure.
fn last_words(tail: &str) -> String {
    let tail = anstream::adapter::strip_str(tail).to_string();
    let is_advice = |line: &str| line.contains("To see the full stack trace of the errors");
    let lines: Vec<&str> = tail.lines().take_while(|line| !is_advice(line)).collect();
    let last_step = lines.iter().rposition(|line| line.starts_with("[INFO] --- ")).unwrap_or(0);
    let said: Vec<&str> =
        lines[last_step..].iter().copied().filter(|line| !line.starts_with("[INFO]")).collect();
    said[said.len().saturating_sub(LAST_LINES)..].join("\n")
}
