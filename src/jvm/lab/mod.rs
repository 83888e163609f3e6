//! The lab: JVMs that greentest starts for `hotspots` and `improve`, outside Maven. Their Java code is in
//! `java/lab`.
//!
//! - `recordings` samples the project's test JVMs with Flight Recorder, and reads the samples.
//! - `compiler` compiles variants of one source file. A variant is the file with some edits applied.
//! - `runner` runs test classes against a variant.
//! - `lab_process` runs the compiler's and the runner's JVMs, and `protocol` defines every message.

mod compiler;
mod lab_process;
mod protocol;
mod recordings;
mod runner;

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

pub use compiler::{CompiledClasses, Compiler};
pub use lab_process::NoReply;
pub use protocol::{Outline, OutlineStatement, RecordedCall, Rewrite, SpringContext};
pub use recordings::{SAMPLING_PERIOD, sampling_options};
pub use runner::{CallComparison, Runner, RunnerOptions};

use self::compiler::CompilerJvm;
use super::Jars;

/// How Surefire starts a module's test JVM, and where the module's sources are.
#[derive(Clone, Debug)]
pub struct TestJvm {
    pub java: PathBuf,
    pub class_path: Vec<PathBuf>,
    pub test_classes: PathBuf,
    /// The working directory.
    pub folder: PathBuf,
    pub options: Vec<String>,
    /// Environment variables.
    pub variables: Vec<(String, String)>,
    /// The source folders, other than generated ones.
    pub source_roots: Vec<PathBuf>,
    /// The sources' encoding, or empty for the platform's default.
    pub encoding: String,
}

/// The lab's jar, and the folder that it works in.
#[derive(Clone)]
pub struct Lab {
    jar: PathBuf,
    compiler_jvm: Rc<Cell<Option<CompilerJvm>>>,
    /// Where the test JVMs leave their recordings.
    pub folder: PathBuf,
}

impl Lab {
    pub fn new(home: &Path, folder: &Path) -> Self {
        Self { jar: Jars::new(home).lab(), compiler_jvm: Rc::default(), folder: folder.to_owned() }
    }

    /// The command that runs one of the lab's main classes.
    fn command(&self, java: &Path, options: &[String], class: &str) -> Command {
        let mut command = Command::new(java);
        command.args(options).arg("-cp").arg(&self.jar).arg(format!("greentest.lab.{class}"));
        command
    }
}

fn quick_jit_options() -> Vec<String> {
    super::QUICK_JIT.split(' ').map(str::to_owned).collect()
}

fn path_strings<'a>(path: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    path.into_iter().map(|entry| entry.to_string_lossy().into_owned()).collect()
}
