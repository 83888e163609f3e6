//! Edits that change no result and offend no style check, drawn by seed from a suite's methods.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use crate::faults;

/// A method of a top-level class, by its first line.
#[derive(Clone, Serialize)]
pub struct Method {
    file: PathBuf,
    head: String,
}

/// In the same shuffled order every time.
pub fn methods(project: &Path) -> Vec<Method> {
    let is_head = |line: &&str| {
        let words = line.split('(').next().unwrap_or_default().split_whitespace().count();
        let is_member =
            ["public", "protected", "private"].iter().any(|it| line.starts_with(&format!("    {it} ")));
        // A constructor has one word fewer.
        is_member && line.ends_with(" {") && line.contains(')') && words > 2 && !line.contains('=')
    };
    let mut methods = Vec::new();
    for file in faults::sources(project).into_iter().filter(|file| faults::is_main_code(file)) {
        let text = fs::read_to_string(project.join(&file)).unwrap_or_default();
        methods.extend(
            text.lines().filter(is_head).map(|head| Method { file: file.clone(), head: head.to_owned() }),
        );
    }
    methods.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    methods
}

impl Method {
    /// Adds a first statement.
    pub fn edit_body(&self, project: &Path) -> Result<()> {
        self.replace(project, |end| format!("{}{end}        \"edited\".length();", self.head))
    }

    /// Whether other classes can call it, and its first line has room for more.
    pub fn has_open_signature(&self) -> bool {
        self.head.starts_with("    public") && self.head.ends_with(") {") && self.head.len() < 85
    }

    /// Declares an exception, which changes the class's interface and breaks no caller.
    pub fn edit_signature(&self, project: &Path) -> Result<()> {
        self.replace(project, |_| self.head.replace(") {", ") throws IllegalStateException {"))
    }

    fn replace(&self, project: &Path, head: impl Fn(&str) -> String) -> Result<()> {
        let path = project.join(&self.file);
        let text = fs::read_to_string(&path)?;
        let (before, after) = text
            .split_once(&format!("\n{}", self.head))
            .context("the method is gone; repeat `cycle first`")?;
        Ok(fs::write(
            path,
            [before, "\n", &head(if text.contains('\r') { "\r\n" } else { "\n" }), after].concat(),
        )?)
    }
}
