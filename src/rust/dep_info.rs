//! Reads the `.d` file in which rustc lists what it read to compile a crate (`--emit=dep-info`).

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub struct DepInfo {
    /// The crate's modules and the files that they include. A relative path starts at rustc's working folder.
    pub files: Vec<PathBuf>,
    /// The variables that `env!` read, as `NAME=value`.
    pub variables: Vec<String>,
    /// When rustc wrote the list, which it does after reading the files.
    pub written: SystemTime,
}

impl DepInfo {
    /// Reads the list that lies beside a test binary, or beside a library's `.rlib` or `.rmeta` file.
    pub fn beside(output: &Path) -> Option<Self> {
        let stem = output.file_stem()?.to_str()?;
        let name = if output.extension().is_some() { stem.strip_prefix("lib")? } else { stem };
        let file = output.with_file_name(format!("{name}.d"));
        let written = fs::metadata(&file).and_then(|it| it.modified()).ok()?;
        Some(Self::parse(&fs::read_to_string(file).ok()?, written)).filter(|it| !it.files.is_empty())
    }

    /// The list is a Makefile. After the rules for the outputs, it has a rule with no prerequisites for each input.
    fn parse(text: &str, written: SystemTime) -> Self {
        let files =
            text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.strip_suffix(':'));
        Self {
            files: files.map(|file| file.replace("\\ ", " ").into()).collect(),
            variables: text
                .lines()
                .filter_map(|line| line.strip_prefix("# env-dep:"))
                .map(Into::into)
                .collect(),
            written,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_files_and_variables() {
        let text =
            "out/a.d: src/lib.rs my\\ data\n\nsrc/lib.rs:\nmy\\ data:\n\n# env-dep:A=b:\n# env-dep:UNSET\n";
        let list = DepInfo::parse(text, SystemTime::UNIX_EPOCH);
        assert_eq!(list.files, [PathBuf::from("src/lib.rs"), "my data".into()]);
        assert_eq!(list.variables, ["A=b:", "UNSET"]);
    }
}
