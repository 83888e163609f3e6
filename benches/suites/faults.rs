//! Small faults, drawn by seed from a suite's sources and resources.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Body,
    Constant,
    Initialiser,
    Resource,
}

/// The kinds take turns.
const TURNS: [Kind; 6] =
    [Kind::Body, Kind::Constant, Kind::Body, Kind::Initialiser, Kind::Body, Kind::Resource];

pub const SWAPS: [(&str, &str); 12] = [
    (" == ", " != "),
    (" != ", " == "),
    (" <= ", " > "),
    (" >= ", " < "),
    (" < ", " >= "),
    (" > ", " <= "),
    (" && ", " || "),
    (" + 1", " + 2"),
    (" - 1", " - 2"),
    (" * ", " + "),
    ("return true", "return false"),
    ("return false", "return true"),
];

/// A line of a file, and what it becomes.
#[derive(Clone, Debug, Serialize)]
pub struct Fault {
    pub kind: Kind,
    pub file: PathBuf,
    /// From 1.
    pub line: usize,
    #[serde(skip)]
    pub text: String,
}

impl Fault {
    /// Runs `work` on the project with this fault in it.
    pub fn during<T>(&self, project: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let edit = |text: &str| replace_line(text, self.line, &self.text);
        edited(project, std::slice::from_ref(&self.file), edit, work)
    }
}

/// `text`, with its line of this `number` replaced. Lines count from 1, and `new` has its own line ending.
pub fn replace_line(text: &str, number: usize, new: &str) -> String {
    text.split_inclusive('\n').zip(1..).map(|(old, at)| if at == number { new } else { old }).collect()
}

/// Runs `work` with some files edited. If it is killed, [`repair`] puts them back.
pub fn edited<T>(
    project: &Path,
    files: &[PathBuf],
    edit: impl Fn(&str) -> String,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let originals: Vec<(&PathBuf, String)> =
        files.iter().filter_map(|file| Some((file, fs::read_to_string(project.join(file)).ok()?))).collect();
    fs::write(project.with_extension("undo"), serde_json::to_vec(&originals)?)?;
    for (file, text) in &originals {
        fs::write(project.join(file), edit(text))?;
    }
    let result = work();
    repair(project)?;
    result
}

pub fn repair(project: &Path) -> Result<()> {
    let undo = project.with_extension("undo");
    if let Ok(bytes) = fs::read(&undo) {
        for (file, text) in serde_json::from_slice::<Vec<(PathBuf, String)>>(&bytes)? {
            fs::write(project.join(file), text)?;
        }
        fs::remove_file(undo)?;
    }
    Ok(())
}

/// The files outside `target` folders, relative to the project and sorted.
pub fn files(project: &Path) -> Vec<PathBuf> {
    let walk = ignore::WalkBuilder::new(project)
        .standard_filters(false)
        .filter_entry(|it| it.file_name() != "target")
        .build();
    let files = walk.flatten().filter(|entry| entry.path().is_file());
    let mut files: Vec<PathBuf> =
        files.filter_map(|entry| Some(entry.path().strip_prefix(project).ok()?.to_owned())).collect();
    files.sort();
    files
}

/// The [`files`] under any `src` folder, but for the sample projects that a Maven plugin keeps in `src/it`.
pub fn sources(project: &Path) -> Vec<PathBuf> {
    let is_source =
        |file: &PathBuf| file.iter().any(|part| part == "src") && !file.to_string_lossy().contains("src/it/");
    files(project).into_iter().filter(is_source).collect()
}

pub fn is_main_code(file: &Path) -> bool {
    let first_source_folder = file.iter().skip_while(|part| *part != "src").nth(1);
    file.extension().is_some_and(|it| {
        it == "rs" || ((it == "java" || it == "kt") && first_source_folder == Some("main".as_ref()))
    })
}

/// Every fault that a project offers, shuffled, with the kinds in turn for as long as each lasts.
pub fn all(project: &Path) -> Vec<Fault> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut pool: Vec<Fault> = Vec::new();
    for file in sources(project) {
        let is_resource = file.iter().any(|part| part == "resources");
        let text = fs::read_to_string(project.join(&file)).unwrap_or_default();
        let lines = text.split_inclusive('\n').zip(1..).filter(|(line, _)| !is_comment(line));
        let mut faults: Vec<Fault> = lines
            .filter(|_| is_resource || is_main_code(&file))
            .filter_map(|(line, number)| {
                let (kind, text) = if is_resource { spoil_data(line) } else { spoil_code(line) }?;
                Some(Fault { kind, file: file.clone(), line: number, text })
            })
            .collect();
        // A long word list must not crowd out the other resources.
        if is_resource {
            faults.shuffle(&mut random);
            faults.truncate(6);
        }
        pool.append(&mut faults);
    }
    pool.shuffle(&mut random);
    let mut ordered = Vec::new();
    for kind in TURNS.iter().cycle().take(pool.len() * TURNS.len()) {
        ordered
            .extend(pool.iter().position(|fault| fault.kind == *kind).map(|place| pool.swap_remove(place)));
    }
    ordered
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    line.is_empty()
        || ["//", "/*", "*", "#", "<!--", "@", "import "].iter().any(|start| line.starts_with(start))
}

fn spoil_code(line: &str) -> Option<(Kind, String)> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let has = |word: &str| words.contains(&word);
    let is_field = has("static") || has("private") || has("const");
    if let Some((declared, value)) = line.split_once(" = ").filter(|_| is_field) {
        let is_plain = ["int", "long", "char", "byte", "String"].into_iter().any(has) && !value.contains('(');
        let kind = if has("const") || (has("static") && has("final") && is_plain) {
            Kind::Constant
        } else {
            Kind::Initialiser
        };
        return Some((kind, format!("{declared} = {}", spoil_literal(value)?)));
    }
    let code = line.split(['"', '/']).next()?;
    let (from, to) = SWAPS.iter().find(|(from, _)| code.contains(from))?;
    Some((Kind::Body, line.replacen(from, to, 1)))
}

fn spoil_data(line: &str) -> Option<(Kind, String)> {
    Some((Kind::Resource, spoil_literal(line)?))
}

/// Changes the first text in quotes, number or truth value.
pub fn spoil_literal(text: &str) -> Option<String> {
    let starts_number = |&(at, digit): &(usize, char)| {
        digit.is_ascii_digit()
            && !text[..at].ends_with(|before: char| before.is_alphanumeric() || before == '_')
    };
    if text.contains('"') {
        Some(text.replacen('"', "\"x", 1))
    } else if let Some((at, digit)) = text.char_indices().find(starts_number) {
        Some(format!("{}{}{}", &text[..at], if digit == '2' { '4' } else { '2' }, &text[at + 1..]))
    } else {
        let (from, to) =
            [("true", "false"), ("false", "true")].into_iter().find(|(from, _)| text.contains(from))?;
        Some(text.replacen(from, to, 1))
    }
}
