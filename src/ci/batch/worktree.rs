//! A range of commits, and a git worktree of our own to check them out in.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tempfile::TempDir;

use crate::domain::exit::{UsageError, misuse};

#[derive(Clone, Serialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

pub struct Range {
    /// The top of the user's checkout.
    pub top: PathBuf,
    /// The first parent of the first commit, or with none the range's start.
    pub base: Commit,
    /// Along first parents, oldest first: a merged branch counts as its merge. There is at least one.
    pub commits: Vec<Commit>,
}

impl Range {
    pub fn read(folder: &Path, text: &OsStr) -> Result<Self> {
        let text = text.to_string_lossy();
        let Some(ends) = text.split_once("..").filter(|ends| !ends.1.starts_with('.')) else {
            misuse!("`{text}` is no range; write A..B, such as main..HEAD, as the first argument");
        };
        let top = git(folder, &["rev-parse", "--show-toplevel"])
            .map_err(|error| UsageError(format!("{error:#}")))?;
        let top = Path::new(top.trim_end_matches('\n')).canonicalize()?;
        let resolve = |name: &str| {
            let name = if name.is_empty() { "HEAD" } else { name };
            let id = git(&top, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]);
            id.map(|id| id.trim().to_owned()).map_err(|_| {
                UsageError(format!("there is no commit `{name}`; in a shallow clone, fetch more history"))
            })
        };
        let (start, tip) = (resolve(ends.0)?, resolve(ends.1)?);
        let commits = list(&top, &["--first-parent", "--reverse", &format!("{start}..{tip}")])?;
        let Some(first) = commits.first() else {
            misuse!("there is no commit in {text}; the older end comes first")
        };
        let base = resolve(&format!("{}^", first.id)).unwrap_or(start);
        let base = list(&top, &["-1", &base])?.pop().context("git does not show the range's base")?;
        Ok(Self { top, base, commits })
    }

    /// From 0 for the base.
    pub fn at(&self, place: usize) -> &Commit {
        place.checked_sub(1).map_or(&self.base, |place| &self.commits[place])
    }
}

/// It is removed when it is dropped.
pub struct Worktree {
    pub path: PathBuf,
    top: PathBuf,
    _scratch: TempDir,
}

impl Worktree {
    pub fn add(range: &Range, commit: &Commit) -> Result<Self> {
        let scratch =
            TempDir::with_prefix("greentest-").context("cannot make a temporary folder; check TMPDIR")?;
        let path = scratch.path().canonicalize()?.join(range.top.file_name().unwrap_or("tree".as_ref()));
        git(&range.top, &["worktree", "add", "--quiet", "--detach", &path.to_string_lossy(), &commit.id])?;
        let worktree = Self { path, top: range.top.clone(), _scratch: scratch };
        worktree.fill_submodules()?;
        Ok(worktree)
    }

    pub fn check_out(&self, commit: &Commit) -> Result<()> {
        let removed =
            git(&self.path, &["diff", "--name-only", "--no-renames", "--diff-filter=D", "HEAD", &commit.id])?;
        git(&self.path, &["checkout", "--quiet", "--force", "--detach", &commit.id])?;
        // Maven keeps its copy of a resource that has gone.
        if !removed.is_empty() {
            git(&self.path, &["clean", "--quiet", "-fdx"])?;
        }
        self.fill_submodules()
    }

    fn fill_submodules(&self) -> Result<()> {
        if self.path.join(".gitmodules").exists() {
            git(&self.path, &["submodule", "--quiet", "update", "--init", "--recursive", "--force"])?;
        }
        Ok(())
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        let _ = git(&self.top, &["worktree", "remove", "--force", "--force", &self.path.to_string_lossy()]);
    }
}

fn list(top: &Path, which: &[&str]) -> Result<Vec<Commit>> {
    let lines =
        git(top, &[&["rev-list", "--no-abbrev-commit", "--pretty=oneline"], which, &["--"]].concat())?;
    let commit = |line: &str| {
        let (id, subject) = line.split_once(' ').unwrap_or((line, ""));
        Commit { id: id.to_owned(), subject: subject.to_owned() }
    };
    Ok(lines.lines().map(commit).collect())
}

fn git(folder: &Path, words: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    // Hooks are for the user's checkouts. And in a hook, these variables would point git at the user's own tree.
    command.args(["-c", "core.hooksPath=/dev/null"]).args(words).current_dir(folder).stdin(Stdio::null());
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    let output = command.output().context("cannot start git, which `batch` needs")?;
    ensure!(output.status.success(), "git {}: {}", words[0], String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
