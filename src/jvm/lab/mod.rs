//! Our end of `greentest.lab`: JVMs of our own that read recordings, compile variants and test them.

mod compiler;
mod helper;
mod recordings;
mod runner;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use compiler::{Classes, Compiler, Outline};
pub use helper::Silence;
pub use recordings::{PERIOD, sampling_options};
pub use runner::{Likeness, Runner};

use super::Jars;

/// How Surefire starts a module's test JVM, and where the module's sources are.
#[derive(Clone, Debug)]
pub struct TestJvm {
    pub java: PathBuf,
    pub class_path: Vec<PathBuf>,
    pub test_classes: PathBuf,
    pub folder: PathBuf,
    pub options: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// Those that the build does not generate.
    pub source_roots: Vec<PathBuf>,
    /// Empty for the platform's.
    pub encoding: String,
}

pub struct Lab {
    jar: PathBuf,
    /// Where the test JVMs leave their recordings.
    pub folder: PathBuf,
}

impl Lab {
    pub fn new(home: &Path, folder: &Path) -> Self {
        Self { jar: Jars::new(home).lab(), folder: folder.to_owned() }
    }

    fn command(&self, java: &Path, options: &[String], class: &str) -> Command {
        let mut command = Command::new(java);
        command.args(options).arg("-cp").arg(&self.jar).arg(format!("greentest.lab.{class}"));
        command
    }
}

fn quick() -> Vec<String> {
    super::QUICK_JIT.split(' ').map(str::to_owned).collect()
}

fn joined<'a>(path: impl IntoIterator<Item = &'a PathBuf>) -> String {
    path.into_iter().map(|entry| entry.to_string_lossy()).collect::<Vec<_>>().join(":")
}
