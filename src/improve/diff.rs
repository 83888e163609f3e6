//! Writes a change to a file as a unified diff, for `git apply` or `patch`.

use std::path::Path;

use anyhow::Result;
use similar::TextDiff;

/// Returns the diff from `old` to `new`. Each file name in the header ends in a tab, so that the name may
/// contain spaces.
pub fn diff(file: &Path, old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
    let mut diff = format!("--- a/{0}\t\n+++ b/{0}\t\n", file.display()).into_bytes();
    // Written hunk by hunk, since `similar`'s writer for a whole diff replaces bytes that are not UTF-8.
    TextDiff::from_lines(old, new)
        .unified_diff()
        .iter_hunks()
        .try_for_each(|hunk| hunk.to_writer(&mut diff))?;
    Ok(diff)
}
