//! Expands the file patterns in the settings: `extra-inputs`, and `inputs` in `[command]`.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use ignore::WalkBuilder;
use serde::Deserialize;

use super::walk;
use crate::platform::own_paths::OwnPaths;

/// Patterns in which `*` does not match `/`, and `**` does. A pattern that matches a folder matches all that is in
/// the folder.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Globs(Vec<String>);

impl TryFrom<Vec<String>> for Globs {
    type Error = globset::Error;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        patterns.iter().try_for_each(|pattern| matcher(pattern).map(drop))?;
        Ok(Self(patterns))
    }
}

impl Globs {
    pub fn patterns(&self) -> &[String] {
        &self.0
    }

    /// The files that match. If a pattern matches no file, returns that pattern as the error. A typo would
    /// otherwise hide changes to the intended files, and tests would be left out for ever.
    pub fn files(&self, folder: &Path, own_paths: &OwnPaths) -> Result<Vec<PathBuf>, &str> {
        let per_pattern = self.0.iter().map(|pattern| {
            Some(files_matching(folder, pattern, own_paths))
                .filter(|files| !files.is_empty())
                .ok_or(pattern.as_str())
        });
        Ok(per_pattern.collect::<Result<Vec<_>, _>>()?.concat())
    }
}

fn matcher(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher())
}

fn files_matching(folder: &Path, pattern: &str, own_paths: &OwnPaths) -> Vec<PathBuf> {
    // Only the folder before the first wildcard is walked, such as `../db/` for `../db/**/*.sql`. That folder may
    // be outside the project.
    let wildcard = pattern.find(['*', '?', '[', '{', '\\']).filter(|_| !folder.join(pattern).exists());
    let (start, rest) = pattern
        .split_at(wildcard.map_or(pattern.len(), |index| pattern[..index].rfind('/').map_or(0, |at| at + 1)));
    let (start, Ok(matcher)) = (folder.join(start), matcher(rest.trim_end_matches('/'))) else {
        return Vec::new();
    };
    let is_ours = own_paths.matcher();
    let mut builder = WalkBuilder::new(&start);
    builder.standard_filters(false);
    let paths = walk::paths(builder, move |entry| entry.file_name() != ".git" && !is_ours(entry.path()));
    let is_match = |path: &PathBuf| {
        let mut below = path.strip_prefix(&start).unwrap_or(path).ancestors();
        rest.is_empty() || below.any(|part| !part.as_os_str().is_empty() && matcher.is_match(part))
    };
    paths.into_iter().filter(|path| is_match(path) && (path.is_file() || path.is_symlink())).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn patterns_mean_what_they_do_in_a_shell_and_a_folder_means_its_files() {
        let top = tempfile::tempdir().unwrap();
        for file in ["app/a.sql", "app/db/b.sql", "app/db/old/c.sql", "app/[id]/d.ts", "e.sql"] {
            fs::create_dir_all(top.path().join(file).parent().unwrap()).unwrap();
            fs::write(top.path().join(file), "").unwrap();
        }
        let found = |pattern: &str| {
            let files = files_matching(&top.path().join("app"), pattern, &OwnPaths::default());
            let mut names: Vec<_> =
                files.iter().map(|file| file.file_stem().unwrap().to_str().unwrap()).collect();
            names.sort_unstable();
            names.concat()
        };
        let expected = [
            ("*.sql", "a"),
            ("./*.sql", "a"),
            ("**/*.sql", "abc"),
            ("db", "bc"),
            ("db/", "bc"),
            ("d*/", "bc"),
            ("db/**", "bc"),
            ("../*.sql", "e"),
            ("[id]/d.ts", "d"),
            ("*.SQL", ""),
        ];
        for (pattern, names) in expected {
            assert_eq!(found(pattern), names, "{pattern}");
        }
    }
}
