//! The changes of a [`Trial`](crate::trial::Trial), drawn by seed from a project's Java, Kotlin or Rust sources. Each
//! replaces one line. Added Java and Kotlin follows the file's layout, since a Maven build may check the format.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use crate::{faults, rust_lines};

#[derive(Clone, Serialize)]
pub struct LineChange {
    file: PathBuf,
    /// From 1.
    line: usize,
    /// What the line becomes, with its line ending.
    text: String,
}

impl LineChange {
    /// Makes the change, and returns the file's earlier text.
    pub fn apply(&self, project: &Path) -> Result<String> {
        let old = fs::read_to_string(project.join(&self.file))?;
        fs::write(project.join(&self.file), faults::replace_line(&old, self.line, &self.text))?;
        Ok(old)
    }

    pub fn undo(&self, project: &Path, old: &str) -> Result<()> {
        Ok(fs::write(project.join(&self.file), old)?)
    }
}

/// Each gives a method or function a new first statement, whether or not a test covers it.
pub fn harmless_edits(project: &Path) -> Vec<LineChange> {
    let rust_lines =
        rust_lines::function_openings(project).into_iter().filter(|line| is_in(&line.file, "rs"));
    let mut changes: Vec<LineChange> = rust_lines
        .map(|line| LineChange {
            text: format!("{}let _ = \"edited\".len();\n", line.text),
            file: line.file,
            line: line.number,
        })
        .collect();
    changes.extend(draw(project, |file| faults::is_main_code(file) && !is_in(file, "rs"), first_statement));
    changes.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    changes
}

/// Each changes an operator or a literal in the main code or a resource. Some fail no test, or do not compile.
pub fn faults(project: &Path) -> Vec<LineChange> {
    let faults = faults::all(project).into_iter();
    faults.map(|fault| LineChange { file: fault.file, line: fault.line, text: fault.text }).collect()
}

/// Each puts a test that fails before an existing test.
pub fn failing_tests(project: &Path) -> Vec<LineChange> {
    let mut changes =
        draw(project, |file| is_in(file, "rs") || file.to_string_lossy().contains("src/test/"), failing_test);
    changes.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    changes
}

/// A line of a source file, and what a change needs to know of its surroundings.
struct SourceLine<'a> {
    file: &'a Path,
    previous: &'a str,
    indentation: &'a str,
    code: &'a str,
    ending: &'a str,
    /// One level of the file's indentation.
    level: &'a str,
}

/// The changes that `change` offers for the lines of the files that are `wanted`.
fn draw(
    project: &Path,
    wanted: impl Fn(&Path) -> bool,
    change: impl Fn(&SourceLine<'_>) -> Option<String>,
) -> Vec<LineChange> {
    let mut changes = Vec::new();
    for file in faults::files(project).into_iter().filter(|file| wanted(file)) {
        let text = fs::read_to_string(project.join(&file)).unwrap_or_default();
        let lines: Vec<&str> = text.split_inclusive('\n').collect();
        let code_lines = lines.iter().filter(|line| line.trim_start().starts_with(char::is_alphabetic));
        let level = code_lines.map(|line| indentation_of(line)).filter(|it| !it.is_empty()).min();
        for (&[previous, line], number) in lines.array_windows().zip(2..) {
            let source_line = SourceLine {
                file: &file,
                previous: previous.trim(),
                indentation: indentation_of(line),
                code: line.trim(),
                ending: if line.ends_with("\r\n") { "\r\n" } else { "\n" },
                level: level.unwrap_or("    "),
            };
            changes.extend(change(&source_line).map(|text| LineChange {
                file: file.clone(),
                line: number,
                text,
            }));
        }
    }
    changes
}

fn first_statement(line: &SourceLine<'_>) -> Option<String> {
    let SourceLine { file, previous, indentation, code, ending, level } = line;
    // The brace that opens a body may have a line of its own.
    let head = if *code == "{" { previous } else { code.strip_suffix(" {")? };
    let words: Vec<&str> = head.split_once('(')?.0.split_whitespace().collect();
    let statement = if is_in(file, "kt") {
        words.contains(&"fun").then_some("\"edited\".length")
    } else {
        // A constructor has one word fewer.
        let is_member = words.len() > 2 && ["public", "protected", "private"].contains(&words[0]);
        (is_member && !words.contains(&"record")).then_some("\"edited\".length();")
    };
    let statement = statement.filter(|_| !head.contains('='))?;
    Some(format!("{indentation}{code}{ending}{indentation}{level}{statement}{ending}"))
}

fn failing_test(line: &SourceLine<'_>) -> Option<String> {
    let SourceLine { file, previous, indentation, code, ending, level } = line;
    let (head, body) = match *code {
        // Any other annotation of the existing test has to stay with that test.
        _ if !previous.is_empty() => return None,
        "#[test]" => ("fn added_test_fails() {", "panic!();"),
        "#[tokio::test]" => ("async fn added_test_fails() {", "panic!();"),
        "@Test" if is_in(file, "kt") => ("fun testAddedTestFails() {", "throw AssertionError()"),
        "@Test" => ("public void testAddedTestFails() {", "throw new AssertionError();"),
        _ => return None,
    };
    let added = [*code, head, &format!("{level}{body}"), "}"].map(|it| format!("{indentation}{it}{ending}"));
    Some(format!("{}{ending}{indentation}{code}{ending}", added.concat()))
}

fn indentation_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Whether a file is in the language that has this extension.
fn is_in(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|it| it == extension)
}
