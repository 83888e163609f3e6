//! The lines of a crate's sources, each with the kind of item that it is in. This goes by rustfmt's layout, so that
//! it shares no mistake with greentest's own parser.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::faults;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    /// The body of a function that is none of the next two.
    Body,
    TraitImpl,
    Generic,
    Constant,
    Static,
    Type,
    Macro,
    Doctest,
    BuildScript,
    DataFile,
}

#[derive(Clone, Debug, Serialize)]
pub struct Line {
    pub file: PathBuf,
    /// From 1.
    pub number: usize,
    pub place: Place,
    /// The line ends with the brace that opens a function's body.
    #[serde(skip)]
    pub opens_function: bool,
    #[serde(skip)]
    pub text: String,
}

impl Line {
    /// The text of the line's file, with this line replaced.
    pub fn replace_in(&self, file: &str, new: &str) -> String {
        faults::replace_line(file, self.number, new)
    }
}

/// The lines that open a function's body, outside tests and build scripts.
pub fn function_openings(project: &Path) -> Vec<Line> {
    let mut lines = all(project);
    lines.retain(|line| line.opens_function && line.place != Place::BuildScript);
    lines
}

/// The lines of all the packages' code, without their tests.
pub fn all(project: &Path) -> Vec<Line> {
    let mut walk = ignore::WalkBuilder::new(project);
    walk.standard_filters(false).filter_entry(|entry| {
        !["target", "tests", "benches", "examples"].iter().any(|name| entry.file_name() == *name)
    });
    let mut files: Vec<PathBuf> = walk
        .build()
        .flatten()
        .filter_map(|entry| Some(entry.path().strip_prefix(project).ok()?.into()))
        .collect();
    files.retain(|file| faults::is_main_code(file));
    files.sort();
    files
        .iter()
        .flat_map(|file| of_file(file, &fs::read_to_string(project.join(file)).unwrap_or_default()))
        .collect()
}

fn of_file(file: &Path, source: &str) -> Vec<Line> {
    // The first lines of the items that the current line is in, each with its indentation.
    let (mut enclosing, mut lines): (Vec<(usize, &str)>, _) = (Vec::new(), Vec::new());
    let (mut is_in_doctest, mut is_in_signature) = (false, false);
    for (text, number) in source.split_inclusive('\n').zip(1..) {
        let (code, indentation) = (text.trim(), text.len() - text.trim_start().len());
        let line = |place, opens_function| Line {
            file: file.into(),
            number,
            place,
            opens_function,
            text: text.into(),
        };
        if code.starts_with("///") || code.starts_with("//!") {
            let is_fence = code.contains("```");
            lines.extend((is_in_doctest && !is_fence).then(|| line(Place::Doctest, false)));
            is_in_doctest ^= is_fence;
        }
        if code.is_empty() || code.starts_with(['/', '#', '*']) {
            continue;
        }
        if !(code.starts_with([')', '{']) || code.starts_with("where")) {
            enclosing.retain(|&(outer, _)| outer < indentation);
            enclosing.push((indentation, code));
        }
        is_in_signature |= has_word(code, "fn") && !code.contains(" fn(");
        let opens_function = is_in_signature && code.ends_with('{');
        is_in_signature &= !code.ends_with(['{', '}', ';']);
        let place = if file.ends_with("build.rs") { Some(Place::BuildScript) } else { place_in(&enclosing) };
        lines.extend(place.map(|place| line(place, opens_function)));
    }
    lines
}

fn place_in(enclosing: &[(usize, &str)]) -> Option<Place> {
    let is_in = |test: &dyn Fn(&str) -> bool| enclosing.iter().any(|(_, code)| test(code));
    let is_in_word = |word: &str| is_in(&|code| has_word(code, word));
    let (_, outermost) = enclosing.first()?;
    Some(match () {
        () if is_in(&|code| code.starts_with("mod test")) => return None,
        () if outermost.contains('!') && !has_word(outermost, "fn") && !outermost.contains('=') => {
            Place::Macro
        }
        () if !is_in_word("fn") && is_in_word("const") => Place::Constant,
        () if is_in_word("static") => Place::Static,
        () if ["struct", "enum", "type"].into_iter().any(is_in_word) && !is_in_word("fn") => Place::Type,
        () if !is_in_word("fn") => return None,
        () if is_in(&|code| code.starts_with("impl") && has_word(code, "for")) => Place::TraitImpl,
        () if is_in(&|code| code.starts_with("impl<") || (has_word(code, "fn") && code.contains(">("))) => {
            Place::Generic
        }
        () => Place::Body,
    })
}

fn has_word(code: &str, word: &str) -> bool {
    code.split('"').next().is_some_and(|code| code.split(' ').any(|it| it == word))
}
