//! Something that Cargo has built, as its JSON messages describe it.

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

    /// The files that doctests link.
    pub fn libraries(&self) -> impl Iterator<Item = &PathBuf> {
        self.filenames.iter().filter(|file| file.extension().is_some_and(|it| it == "rlib"))
    }

    /// The files that a test can start or load.
    pub fn programs(&self) -> impl Iterator<Item = &PathBuf> {
        let is_shared =
            |file: &&PathBuf| file.extension().is_some_and(|it| it == std::env::consts::DLL_EXTENSION);
        let files = self.executable.iter().chain(self.filenames.iter().filter(is_shared));
        files.filter(|_| !self.profile.test && !self.is("custom-build"))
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
}
