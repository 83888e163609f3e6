//! Finds the annotation processors of a compilation, and what they say that they need to see.
//!
//! A processor says so in a file that Gradle has defined for its incremental builds. By listing itself there, it
//! promises not to look into methods' bodies, and to write only through javac.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use zip::ZipArchive;
use zip::result::ZipError;

use crate::jvm::protocol::StepInfo;

const SERVICES: &str = "META-INF/services";
const PROCESSOR_SERVICE: &str = "META-INF/services/javax.annotation.processing.Processor";
const DECLARATIONS: &str = "META-INF/gradle/incremental.annotation.processors";

/// What the most demanding of a compilation's processors needs. The variants go from least to most demanding, and
/// a text is worded to follow "the annotation processor".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Processors {
    None,
    /// Lombok only rewrites the source that it is given.
    Lombok,
    /// Each generated file comes from one class, and from the declarations that this class leads to.
    Isolating,
    /// A generated file may come from the declarations of any classes.
    Aggregating,
    /// The processor does not say, so it may need all of every source.
    Undeclared(String),
    /// The processor may run code that this build compiles.
    FromReactor(String),
}

/// The processors that a jar or folder offers to javac, and the lines in which it declares them.
#[derive(Default)]
struct Entry {
    processors: Vec<String>,
    declarations: Vec<String>,
}

/// Reads each jar once, however many compilations use it.
#[derive(Default)]
pub struct ProcessorFinder(HashMap<PathBuf, Entry>);

impl ProcessorFinder {
    pub fn find(&mut self, step: &StepInfo) -> Processors {
        let has_argument = |word: &str| step.compiler_arguments.iter().any(|it| it.contains(word));
        if has_argument("-Xplugin") || step.compiler_arguments.iter().any(|it| it.starts_with('@')) {
            return Processors::Undeclared("that the compiler's arguments may name".to_owned());
        } else if step.proc == "none" || has_argument("-proc:none") {
            return Processors::None;
        } else if has_argument("-processor") {
            return Processors::Undeclared("that the compiler's arguments name".to_owned());
        }
        let path = if step.processor_path.is_empty() { &step.class_path } else { &step.processor_path };
        for entry in path {
            self.0.entry(entry.clone()).or_insert_with(|| Entry::read(entry));
        }
        let entries = || path.iter().map(|entry| &self.0[entry]);
        let names: Vec<&String> = if step.annotation_processors.is_empty() {
            entries().flat_map(|entry| &entry.processors).collect()
        } else {
            step.annotation_processors.iter().collect()
        };
        // A folder is another compilation's output. A processor loads from it whatever it lists as a service.
        let may_load_from = |folder: &PathBuf| {
            folder.is_dir()
                && *folder != step.output
                && (!step.processor_path.is_empty() || folder.join(SERVICES).exists())
        };
        let kind = |name: &String| {
            let is = |kind: &str| {
                entries().any(|it| it.declarations.contains(&format!("{name},{kind}").to_lowercase()))
            };
            let is_offered = entries().any(|entry| entry.processors.contains(name));
            match () {
                () if name.starts_with("lombok.") => Processors::Lombok,
                () if !is_offered || path.iter().any(may_load_from) => Processors::FromReactor(name.clone()),
                () if is("isolating") => Processors::Isolating,
                () if is("aggregating") => Processors::Aggregating,
                () => Processors::Undeclared(name.clone()),
            }
        };
        names.into_iter().map(kind).max().unwrap_or(Processors::None)
    }
}

impl Entry {
    fn read(path: &Path) -> Self {
        let lines = |text: String| -> Vec<String> {
            let lines = text.lines().filter_map(|line| line.split('#').next());
            lines.map(|line| line.split_whitespace().collect()).filter(|it: &String| !it.is_empty()).collect()
        };
        match read_files(path, [PROCESSOR_SERVICE, DECLARATIONS]) {
            Ok([processors, declarations]) => {
                Self { processors: lines(processors), declarations: lines(declarations.to_lowercase()) }
            }
            Err(error) => Self {
                processors: vec![format!("that {} may hold ({error})", path.display())],
                ..Self::default()
            },
        }
    }
}

/// The text of these files in a jar or folder. That of a missing file is empty.
fn read_files(entry: &Path, names: [&str; 2]) -> io::Result<[String; 2]> {
    let mut texts = [String::new(), String::new()];
    let is_jar = entry.is_file() && entry.extension().is_none_or(|it| it != "pom");
    let mut jar = if is_jar { Some(ZipArchive::new(BufReader::new(File::open(entry)?))?) } else { None };
    for (name, text) in names.into_iter().zip(&mut texts) {
        match jar.as_mut().map(|jar| jar.by_name(name)) {
            Some(Err(ZipError::FileNotFound)) => {}
            Some(file) => drop(file?.read_to_string(text)?),
            None if entry.join(name).exists() => *text = fs::read_to_string(entry.join(name))?,
            None => {}
        }
    }
    Ok(texts)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use zip::ZipWriter;
    use zip::write::SimpleFileOptions;

    use super::*;

    #[test]
    fn a_processor_needs_everything_unless_it_declares_less_and_runs_none_of_the_projects_code() {
        let folder = tempfile::tempdir().unwrap();
        let jar = |name: &str, declaration: &str| {
            let mut zip = ZipWriter::new(File::create(folder.path().join(name)).unwrap());
            for (file, text) in [(PROCESSOR_SERVICE, name), (DECLARATIONS, &format!("{name},{declaration}"))]
            {
                zip.start_file(file, SimpleFileOptions::default()).unwrap();
                zip.write_all(text.as_bytes()).unwrap();
            }
            zip.finish().unwrap();
            folder.path().join(name)
        };
        let find = |processor_path: &[PathBuf]| {
            let step = StepInfo { processor_path: processor_path.to_vec(), ..StepInfo::default() };
            ProcessorFinder::default().find(&step)
        };
        let (mapper, index) = (jar("a.Mapper", "ISOLATING"), jar("a.Index", "aggregating"));
        assert_eq!(find(&[jar("lombok.Main", ""), mapper.clone()]), Processors::Isolating);
        assert_eq!(find(&[index, mapper.clone()]), Processors::Aggregating);
        assert_eq!(find(&[jar("a.Any", "dynamic"), mapper.clone()]), Processors::Undeclared("a.Any".into()));
        assert_eq!(find(&[folder.path().into(), mapper]), Processors::FromReactor("a.Mapper".into()));
    }
}
