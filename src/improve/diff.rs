//! A patch as `git apply` and `patch` take it.

use std::path::Path;

use anyhow::Result;
use similar::TextDiff;

/// The tab ends a name that has spaces in it.
pub fn diff(file: &Path, old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let mut diff = format!("--- a/{0}\t\n+++ b/{0}\t\n", file.display()).into_bytes();
    // Hunk by hunk, since the writer of a whole diff replaces what is not UTF-8.
    TextDiff::from_lines(old, new)
        .unified_diff()
        .iter_hunks()
        .try_for_each(|hunk| hunk.to_writer(&mut diff))?;
    Ok(diff)
}
