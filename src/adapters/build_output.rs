//! Sends a build tool's own output to a log file or to the console, and reads the end of the log to explain a
//! failure.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{Request, ToolResult};
use crate::domain::exit::Exit;
use crate::platform::process;
use crate::platform::project::Project;

/// How much of the end of the log is read.
const TAIL_BYTES: u64 = 64 * 1024;

#[derive(Clone, Debug)]
pub enum BuildOutput {
    /// The tool writes straight to this file, so that a flood of output costs greentest neither memory nor energy.
    Log(PathBuf),
    /// The tool writes to the console. With `--json` all its output goes to stderr, since stdout is for the JSON.
    Shown { json: bool },
}

impl BuildOutput {
    pub fn new(request: &Request, json: bool, project: &Project) -> Self {
        if request.shows_build { Self::Shown { json } } else { Self::Log(project.log()) }
    }

    /// Redirects the command's output. The log is emptied first.
    pub fn attach(&self, command: &mut Command) -> Result<()> {
        match self {
            Self::Log(path) => {
                self.clear();
                // Open the log in append mode. A resident Maven keeps the log open, and only in that mode does it
                // write from the start again after a later run has emptied the log.
                let log = File::options().create(true).append(true).open(path);
                let log = log.with_context(|| format!("cannot write {}", path.display()))?;
                command.stdout(log.try_clone()?).stderr(log)
            }
            Self::Shown { json: true } => command.stdout(io::stderr()),
            Self::Shown { json: false } => command,
        };
        Ok(())
    }

    pub fn clear(&self) {
        // Ignore an error here: if the log cannot be written, `attach` reports that.
        let _ = self.log().map(File::create);
    }

    pub fn result(&self, exit: Exit) -> ToolResult {
        ToolResult {
            exit,
            failure_output: String::new(),
            log: self.log().map(Path::to_owned),
            skipped_checks: Vec::new(),
        }
    }

    fn log(&self) -> Option<&Path> {
        match self {
            Self::Log(path) => Some(path),
            Self::Shown { .. } => None,
        }
    }

    /// The end of the log. Empty if the output went to the console, where the user has seen it.
    pub fn tail(&self) -> String {
        self.log().and_then(|path| tail(&mut File::open(path).ok()?).ok()).unwrap_or_default()
    }
}

fn tail(file: &mut File) -> io::Result<String> {
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Runs the command that the user would have typed, and lets its output go to the console.
pub fn run_plainly(command: &mut Command, json: bool) -> Result<Exit> {
    BuildOutput::Shown { json }.attach(command)?;
    process::run(command, || {})
}
