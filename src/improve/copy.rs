//! A scratch copy of a project, since a variant may delete files.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

pub struct ProjectCopy {
    pub root: PathBuf,
    /// An empty folder beside it.
    pub spare: PathBuf,
    _scratch: TempDir,
}

impl ProjectCopy {
    /// Without the build's folders, and without greentest's `home` if that is in it.
    pub fn of(project: &Path, home: &Path) -> Result<Self> {
        let scratch =
            TempDir::with_prefix("greentest-").context("cannot make a temporary folder; check TMPDIR")?;
        let top = scratch.path().canonicalize()?;
        let (root, spare) =
            (top.join("copy").join(project.file_name().unwrap_or("project".as_ref())), top.join("lab"));
        fs::create_dir(&spare)?;
        let is_left = |path: &Path| {
            path == home
                || path == top
                || (path.ends_with("target") && path.with_file_name("pom.xml").is_file())
        };
        let relink = |link: PathBuf| {
            link.strip_prefix(project).map_or_else(|_| link.clone(), |within| root.join(within))
        };
        copy(project, &root, &is_left, &relink)
            .with_context(|| format!("cannot copy {} to {}", project.display(), top.display()))?;
        Ok(Self { root, spare, _scratch: scratch })
    }
}

fn copy(
    from: &Path,
    to: &Path,
    is_left: &dyn Fn(&Path) -> bool,
    relink: &dyn Fn(PathBuf) -> PathBuf,
) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (path, target, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
        if kind.is_symlink() {
            symlink(relink(path.canonicalize().or_else(|_| fs::read_link(&path))?), target)?;
        } else if kind.is_dir() && !is_left(&path) {
            copy(&path, &target, is_left, relink)?;
        } else if kind.is_file() {
            fs::copy(path, target)?;
        }
    }
    Ok(())
}
