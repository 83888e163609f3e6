//! Finds and reads the sources that may hold tests or their helpers.

use std::fs;
use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

use super::call_graph::{self, FoundTest};
use super::lexer::Language;
use super::outline::Outline;
use crate::flaky::model::flakiness::Coefficients;
use crate::flaky::model::weights::Weights;

/// Each entry is a folder name and some build files. A folder with that name holds build output if it is beside
/// one of those files. Elsewhere the folder may be a source package.
const OUTPUT_FOLDERS: [(&str, [&str; 2]); 2] =
    [("target", ["pom.xml", "Cargo.toml"]), ("build", ["build.gradle", "build.gradle.kts"])];

pub struct Scan {
    pub(super) tests: Vec<FoundTest>,
    pub(super) coefficients: Coefficients,
    /// Each file or folder that could not be read, and why.
    pub unread: Vec<String>,
}

impl Scan {
    /// Scans every file in `folder` that git does not ignore. Paths are made relative to `root`, like the paths of
    /// units.
    pub fn of(folder: &Path, root: &Path) -> Self {
        let weights = Weights::shipped();
        let (mut outline, mut unread) = (Outline::new(&weights), Vec::new());
        let mut walk = WalkBuilder::new(folder);
        for entry in walk.sort_by_file_name(Ord::cmp).filter_entry(|entry| !is_output(entry)).build() {
            let Ok(entry) = entry.map_err(|error| unread.push(error.to_string())) else { continue };
            let path = entry.path().strip_prefix(root).unwrap_or(entry.path());
            let language = Language::of(path).filter(|&language| !is_main_code(path, language));
            if let Some(language) = language.filter(|_| entry.path().is_file()) {
                match fs::read(entry.path()) {
                    Ok(bytes) => outline.add(path, language, &String::from_utf8_lossy(&bytes)),
                    Err(error) => unread.push(format!("{}: {error}", entry.path().display())),
                }
            }
        }
        Self { tests: call_graph::tests(&outline), coefficients: weights.coefficients, unread }
    }

    #[cfg(test)]
    pub fn of_texts(files: &[(&str, &str)]) -> Self {
        let weights = Weights::shipped();
        let mut outline = Outline::new(&weights);
        for (path, source) in files {
            outline.add(path.as_ref(), Language::of(path.as_ref()).unwrap(), source);
        }
        Self { tests: call_graph::tests(&outline), coefficients: weights.coefficients, unread: Vec::new() }
    }
}

fn is_output(entry: &DirEntry) -> bool {
    let is_beside = |file: &&str| entry.path().with_file_name(file).exists();
    OUTPUT_FOLDERS.iter().any(|(name, files)| entry.file_name() == *name && files.iter().any(is_beside))
}

/// Main code on the JVM is not scanned: nearly every test reaches some main code that reads a clock or starts a
/// thread, so risks in main code would not tell tests apart.
fn is_main_code(path: &Path, language: Language) -> bool {
    language != Language::Rust && path.ancestors().any(|folder| folder.ends_with("src/main"))
}
