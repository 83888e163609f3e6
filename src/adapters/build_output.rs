//! Where a build tool's own output goes: into a log, or to the console.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{Request, ToolResult};
use crate::domain::exit::Exit;
use crate::platform::process;
use crate::platform::project::Project;

/// How much of a long output is shown.
const TAIL_BYTES: u64 = 64 * 1024;

/// Where the build tool's own output goes.
#[derive(Clone, Debug)]
pub enum BuildOutput {
    /// Straight into a file, so that a flood costs us neither memory nor energy.
    Log(PathBuf),
    /// To the console; with `--json`, all of it to stderr.
    Shown { json: bool },
}

impl BuildOutput {
    pub fn new(request: &Request, json: bool, project: &Project) -> Self {
        if request.shows_build { Self::Shown { json } } else { Self::Log(project.log()) }
    }

    pub fn attach(&self, command: &mut Command) -> Result<()> {
        match self {
            Self::Log(path) => {
                self.clear();
                // A resident keeps it open, and has to follow when a later run empties it.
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
        // If it cannot be written, whoever attaches it says so.
        let _ = self.log().map(File::create);
    }

    pub fn result(&self, exit: Exit) -> ToolResult {
        ToolResult {
            exit,
            last_words: String::new(),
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

    /// The end of what the user has not seen.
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

/// Runs the command that the user would have typed, with its own output.
pub fn run_plainly(command: &mut Command, json: bool) -> Result<Exit> {
    BuildOutput::Shown { json }.attach(command)?;
    process::run(command, || {})
}
