//! Reads a range of commits from git, and checks them out in a temporary worktree, so that the user's
//! checkout is untouched.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use tempfile::TempDir;

use crate::domain::exit::{UsageError, bail_usage};

#[derive(Clone, Serialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

pub struct Range {
    /// The root folder of the user's checkout.
    pub top: PathBuf,
    /// The first parent of the first commit. If that commit has no parent, the `A` of `A..B`.
    pub base: Commit,
    /// Oldest first, following first parents, so a merged branch counts as its merge commit. Never empty.
    pub commits: Vec<Commit>,
}

impl Range {
    pub fn read(folder: &Path, text: &OsStr) -> Result<Self> {
        let text = text.to_string_lossy();
        let Some(ends) = text.split_once("..").filter(|ends| !ends.1.starts_with('.')) else {
            bail_usage!("`{text}` is no range; write A..B, such as main..HEAD, as the first argument");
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
        let commits = list_commits(&top, &["--first-parent", "--reverse", &format!("{start}..{tip}")])?;
        let Some(first) = commits.first() else {
            bail_usage!("there is no commit in {text}; the older end comes first")
        };
        let base = resolve(&format!("{}^", first.id)).unwrap_or(start);
        let base = list_commits(&top, &["-1", &base])?.pop().context("git does not show the range's base")?;
        Ok(Self { top, base, commits })
    }

    /// The commit at a position: 0 is the base, and `commits.len()` is the tip.
    pub fn at(&self, position: usize) -> &Commit {
        position.checked_sub(1).map_or(&self.base, |position| &self.commits[position])
    }
}

/// A temporary git worktree, which is removed when dropped.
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
        worktree.update_submodules()?;
        Ok(worktree)
    }

    pub fn check_out(&self, commit: &Commit) -> Result<()> {
        let removed =
            git(&self.path, &["diff", "--name-only", "--no-renames", "--diff-filter=D", "HEAD", &commit.id])?;
        git(&self.path, &["checkout", "--quiet", "--force", "--detach", &commit.id])?;
        // Maven leaves its copy of a deleted resource in `target`, so clean the build output when any file is
        // deleted.
        if !removed.is_empty() {
            git(&self.path, &["clean", "--quiet", "-fdx"])?;
        }
        self.update_submodules()
    }

    fn update_submodules(&self) -> Result<()> {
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

fn list_commits(top: &Path, revisions: &[&str]) -> Result<Vec<Commit>> {
    let lines =
        git(top, &[&["rev-list", "--no-abbrev-commit", "--pretty=oneline"], revisions, &["--"]].concat())?;
    let commit = |line: &str| {
        let (id, subject) = line.split_once(' ').unwrap_or((line, ""));
        Commit { id: id.to_owned(), subject: subject.to_owned() }
    };
    Ok(lines.lines().map(commit).collect())
}

fn git(folder: &Path, args: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    // Turn off the user's hooks, which are not meant for our worktree. Also remove the `GIT_` variables: they
    // are set when greentest itself runs in a hook, and would point git at the user's checkout.
    command.args(["-c", "core.hooksPath=/dev/null"]).args(args).current_dir(folder).stdin(Stdio::null());
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    let output = command.output().context("cannot start git, which `batch` needs")?;
    ensure!(output.status.success(), "git {}: {}", args[0], String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
