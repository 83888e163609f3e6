//! Something that Cargo has built, as its JSON messages describe it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use toml::{Table, Value};

use super::capture::Launch;

#[derive(Deserialize)]
pub struct Artifact {
    package_id: String,
    manifest_path: PathBuf,
    pub target: Target,
    profile: Profile,
    filenames: Vec<PathBuf>,
    executable: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Profile {
    test: bool,
}

#[derive(Deserialize)]
pub struct Target {
    pub name: String,
    kind: Vec<String>,
    pub src_path: PathBuf,
}

/// A build script that has run.
#[derive(Deserialize)]
pub struct Script {
    package_id: String,
    pub out_dir: PathBuf,
}

impl Script {
    pub fn all_in(messages: &[u8]) -> Vec<Self> {
        messages.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice).collect()
    }

    pub fn is_of(&self, artifact: &Artifact) -> bool {
        self.package_id == artifact.package_id
    }
}

impl Artifact {
    pub fn all_in(messages: &[u8]) -> Vec<Self> {
        messages
            .split(|&byte| byte == b'\n')
            .flat_map(serde_json::from_slice)
            .filter(|it: &Self| !it.filenames.is_empty())
            .collect()
    }

    pub fn file(&self) -> &Path {
        self.executable.as_ref().unwrap_or(&self.filenames[0])
    }

    /// Its package's.
    pub fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    /// Whether this is a test that Cargo has run behind our back.
    pub fn is_missing_from(&self, launches: &[Launch]) -> bool {
        self.profile.test
            && self.executable.is_some()
            && !launches.iter().any(|launch| launch.binary() == self.file())
    }

    fn is(&self, kind: &str) -> bool {
        self.target.kind.iter().any(|own| own == kind)
    }

    pub fn kind(&self) -> &'static str {
        ["bin", "test", "example", "bench"].into_iter().find(|kind| self.is(kind)).unwrap_or("lib")
    }

    /// Whether its sources can be edited, unlike a registry's.
    pub fn is_local(&self) -> bool {
        self.package_id.contains("path+file:")
    }

    /// Whether it goes into other crates: a library, a macro or a build script.
    pub fn is_library(&self) -> bool {
        self.kind() == "lib" && !self.profile.test
    }

    pub fn runs_with_tests(&self) -> bool {
        self.profile.test || !(self.is("custom-build") || self.is("proc-macro"))
    }

    /// The files that a test can start or load.
    pub fn programs(&self) -> impl Iterator<Item = &PathBuf> {
        let is_shared =
            |file: &&PathBuf| file.extension().is_some_and(|it| it == std::env::consts::DLL_EXTENSION);
        let files = self.executable.iter().chain(self.filenames.iter().filter(is_shared));
        files.filter(|_| !self.profile.test && self.runs_with_tests())
    }

    /// Cargo's messages do not say, and asking the binary would run it.
    pub fn has_harness(&self) -> Result<bool> {
        let manifest: Table = fs::read_to_string(&self.manifest_path)?.parse()?;
        let is_ours = |table: &&Value| table.get("name").and_then(Value::as_str) == Some(&self.target.name);
        let table = match manifest.get(self.kind()) {
            Some(Value::Array(tables)) => tables.iter().find(is_ours),
            table => table,
        };
        Ok(table.and_then(|table| table.get("harness")?.as_bool()).unwrap_or(true))
    }

    /// The files that rustc says it read, in the `.d` file that it leaves beside its output.
    pub fn sources(&self, root: &Path) -> Option<BTreeSet<PathBuf>> {
        let text = self.filenames.iter().find_map(|file| dependency_list(file));
        let Some(text) = text else {
            // A program or build script has been renamed, away from its list. Its sources then count as data.
            return (!self.profile.test && (self.executable.is_some() || self.is("custom-build")))
                .then(|| [self.target.src_path.clone()].into());
        };
        // After the rules, each file has a line of its own.
        let files =
            text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.strip_suffix(':'));
        let files = files.map(|file| root.join(file.replace("\\ ", " ")));
        Some(files.map(|file| file.canonicalize().unwrap_or(file)).collect())
    }
}

/// rustc names the list after the output, less `lib` and the extension. Cargo links some outputs under
/// a plain name one folder up, so then the original is found by its inode.
fn dependency_list(output: &Path) -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    let beside = |output: &Path| {
        let stem = output.file_stem()?.to_str()?;
        let names = [Some(stem), stem.strip_prefix("lib").filter(|_| output.extension().is_some())];
        let texts = names
            .into_iter()
            .flatten()
            .flat_map(|name| fs::read_to_string(output.with_file_name(format!("{name}.d"))));
        // Cargo writes lists of its own, with no line for each file.
        texts.into_iter().find(|text| text.lines().any(|line| line.ends_with(':')))
    };
    beside(output).or_else(|| {
        let inode = fs::metadata(output).ok()?.ino();
        let folders = [output.with_file_name("deps"), output.with_file_name("")];
        let entries = folders.into_iter().flat_map(fs::read_dir).flatten().flatten();
        entries
            .filter(|entry| std::os::unix::fs::DirEntryExt::ino(entry) == inode)
            .find_map(|entry| beside(&entry.path()))
    })
}
