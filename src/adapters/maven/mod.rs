//! Drives Maven, with a single start of `mvn` and no change to the pom: a core extension takes over each
//! Surefire execution, and an agent in the test JVM orders and gates the classes.

mod arguments;
mod build_request;
mod build_snapshot;
mod builder;
mod cached_build;
mod class_archive;
mod class_files;
mod execution;
mod failure_periods;
mod fork;
mod inputs;
mod jacoco;
mod launcher;
mod lifecycle;
mod managed;
mod narrow;
mod observed;
mod plugins;
mod processors;
mod reports;
mod resident_dir;
mod session;
mod set_up;
mod set_up_inputs;
mod stale;
mod step_uses;
mod test_jvm;
mod tuning;

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, bail};

pub use launcher::{Maven, ResidentLimits, Shortcuts};
pub use resident_dir::ResidentDir;

use self::builder::Built;
use super::{Adapter, AdapterEvent, Job, Request, Scheduler, ToolResult, build_output};
use crate::domain::exit::Exit;
use crate::domain::notice::Notice;
use crate::jvm::Toolchain;
use crate::platform::process;
use crate::platform::project;

/// How many lines of Maven's output are shown, at most, to explain a failed build.
const MAX_FAILURE_LINES: usize = 50;

impl Maven {
    /// Creates the cache of classes with probes, and deletes the caches of other releases of the agent.
    fn prepare_woven(&self) -> Result<()> {
        if let Some(all) = self.woven.parent().filter(|all| all.exists() && !self.woven.exists()) {
            fs::remove_dir_all(all).with_context(|| format!("cannot clear {}", all.display()))?;
        }
        project::create_private(&self.woven)
    }

    /// Asks Maven where it and its JDK are. That starts a JVM, so it is done only when greentest has to
    /// compile its own Java code.
    fn toolchain(&self) -> Result<Toolchain> {
        let mut command = self.launcher(None)?;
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

impl Adapter for Maven {
    fn request(&self) -> &Request {
        &self.request
    }

    fn run_plainly(&self, json: bool) -> Result<Exit> {
        build_output::run_plainly(self.launcher(None)?.args(self.arguments.words()), json)
    }

    fn drive(&mut self, job: &Job, scheduler: &mut dyn Scheduler) -> Result<ToolResult> {
        // Maven would split the extension's path at a colon, and quietly build without the extension.
        if self.jars.extension().to_string_lossy().contains(':') {
            bail!(
                "{} has a colon in its path; set GREENTEST_HOME to a folder without one",
                self.jars.extension().display()
            );
        }
        if !self.jars.extension().exists() {
            scheduler.handle(AdapterEvent::Installing(true));
            self.jars.build_extension(&self.toolchain()?)?;
            scheduler.handle(AdapterEvent::Installing(false));
        }
        if self.samples_into.is_some() && !self.jars.lab().exists() {
            self.jars.build_lab(&self.toolchain()?.javac)?;
        }
        self.prepare_woven()?;
        let Built { exit, extension_loaded, skipped_checks } = builder::build(self, job, scheduler)?;
        let tail = self.output.tail();
        if !extension_loaded && !exit.is_success() && tail.contains("greentest.extension.") {
            bail!("this Maven cannot load greentest's extension; greentest needs Maven 3.8 or later");
        }
        if !extension_loaded && exit.is_success() {
            scheduler.handle(AdapterEvent::Notice(Notice::NoBuildEvents { output: tail.clone() }));
        }
        Ok(ToolResult { failure_output: failure_output(&tail), skipped_checks, ..self.output.result(exit) })
    }
}

/// What the failing step and Maven said, without the advice that Maven appends to every failure.
fn failure_output(tail: &str) -> String {
    let tail = anstream::adapter::strip_str(tail).to_string();
    let is_advice = |line: &str| line.contains("To see the full stack trace of the errors");
    let lines: Vec<&str> = tail.lines().take_while(|line| !is_advice(line)).collect();
    let last_step = lines.iter().rposition(|line| line.starts_with("[INFO] --- ")).unwrap_or(0);
    let messages: Vec<&str> =
        lines[last_step..].iter().copied().filter(|line| !line.starts_with("[INFO]")).collect();
    messages[messages.len().saturating_sub(MAX_FAILURE_LINES)..].join("\n")
}
