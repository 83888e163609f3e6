//! A temporary copy of a project. Variants are tested in the copy, since an edited method may delete files.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

pub struct ProjectCopy {
    pub root: PathBuf,
    /// A folder beside the copy, empty at first, for Flight Recorder's files and greentest's own files.
    pub lab_dir: PathBuf,
    _scratch: TempDir,
}

impl ProjectCopy {
    /// Copies `project`, except Maven's `target` folders and greentest's `home`. A symbolic link into the
    /// project is made to point into the copy.
    pub fn of(project: &Path, home: &Path) -> Result<Self> {
        let scratch =
            TempDir::with_prefix("greentest-").context("cannot make a temporary folder; check TMPDIR")?;
        let scratch_root = scratch.path().canonicalize()?;
        let (root, lab_dir) = (
            scratch_root.join("copy").join(project.file_name().unwrap_or("project".as_ref())),
            scratch_root.join("lab"),
        );
        fs::create_dir(&lab_dir)?;
        let is_excluded = |path: &Path| path == home || path == scratch_root || Self::is_build_output(path);
        let retarget_link = |link: PathBuf| {
            link.strip_prefix(project).map_or_else(|_| link.clone(), |relative| root.join(relative))
        };
        copy_tree(project, &root, &is_excluded, &retarget_link)
            .with_context(|| format!("cannot copy {} to {}", project.display(), scratch_root.display()))?;
        Ok(Self { root, lab_dir, _scratch: scratch })
    }

    pub fn is_build_output(path: &Path) -> bool {
        path.ends_with("target") && path.with_file_name("pom.xml").is_file()
    }
}

fn copy_tree(
    from: &Path,
    to: &Path,
    is_excluded: &dyn Fn(&Path) -> bool,
    retarget_link: &dyn Fn(PathBuf) -> PathBuf,
) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (path, target, kind) = (entry.path(), to.join(entry.file_name()), entry.file_type()?);
        if kind.is_symlink() {
            symlink(retarget_link(path.canonicalize().or_else(|_| fs::read_link(&path))?), target)?;
        } else if kind.is_dir() && !is_excluded(&path) {
            copy_tree(&path, &target, is_excluded, retarget_link)?;
        } else if kind.is_file() {
            fs::copy(path, target)?;
        }
    }
    Ok(())
}
