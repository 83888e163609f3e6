//! A library, program or test binary that Cargo has built, as its `compiler-artifact` message describes it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use cargo_metadata::{Target, TargetKind};
use toml::{Table, Value};

use super::capture::Launch;

/// An artifact that has at least one file.
pub struct Artifact(cargo_metadata::Artifact);

impl Artifact {
    /// Reads the artifacts from the output of `cargo --message-format=json`.
    ///
    /// Other lines are ignored, since a procedural macro may print anything there. An artifact's message that
    /// cannot be parsed is an error, since its files would otherwise be missing from the tests' inputs.
    pub fn parse_all(output: &[u8]) -> Result<Vec<Self>> {
        let mut artifacts = Vec::new();
        for line in output.split(|&byte| byte == b'\n').filter(|line| is_artifact_message(line)) {
            let artifact: cargo_metadata::Artifact = serde_json::from_slice(line)
                .context("cannot read Cargo's message about what it has built")?;
            if !artifact.filenames.is_empty() {
                artifacts.push(Self(artifact));
            }
        }
        Ok(artifacts)
    }

    pub fn target(&self) -> &Target {
        &self.0.target
    }

    /// The executable if there is one, or else the first file.
    pub fn file(&self) -> &Path {
        self.0.executable.as_ref().unwrap_or(&self.0.filenames[0]).as_std_path()
    }

    pub fn package_folder(&self) -> &Path {
        self.0.manifest_path.parent().unwrap_or(&self.0.manifest_path).as_std_path()
    }

    /// Whether this is a test binary that Cargo did not start through greentest's runner, which means that Cargo
    /// has run the binary itself.
    pub fn is_missing_from(&self, launches: &[Launch]) -> bool {
        self.0.profile.test
            && self.0.executable.is_some()
            && !launches.iter().any(|launch| launch.binary() == self.file())
    }

    /// The name of the target's table in `Cargo.toml`. Any other kind of target, known or not, counts as `lib`.
    pub fn kind(&self) -> &'static str {
        let tables = [
            (TargetKind::Bin, "bin"),
            (TargetKind::Test, "test"),
            (TargetKind::Example, "example"),
            (TargetKind::Bench, "bench"),
        ];
        tables.iter().find(|(kind, _)| self.target().kind.contains(kind)).map_or("lib", |(_, table)| table)
    }

    /// Whether the package comes from a path, and not from a registry, so that its sources can be edited.
    pub fn is_local(&self) -> bool {
        self.0.package_id.repr.contains("path+file:")
    }

    /// The files that doctests link.
    pub fn libraries(&self) -> impl Iterator<Item = &Path> {
        self.files_with_extension("rlib")
    }

    /// The executables and shared libraries that a test can start or load.
    pub fn programs(&self) -> impl Iterator<Item = &Path> {
        let executable = self.0.executable.iter().map(|file| file.as_std_path());
        let files = executable.chain(self.files_with_extension(std::env::consts::DLL_EXTENSION));
        files.filter(|_| !self.0.profile.test && !self.target().is_custom_build())
    }

    fn files_with_extension(&self, extension: &'static str) -> impl Iterator<Item = &Path> {
        self.0
            .filenames
            .iter()
            .filter(move |file| file.extension() == Some(extension))
            .map(|file| file.as_std_path())
    }

    /// Whether the target uses libtest, that is, lacks `harness = false`. This reads the manifest, since Cargo's
    /// messages do not say, and asking a binary that has no harness would run it.
    pub fn has_harness(&self) -> Result<bool> {
        let manifest: Table = fs::read_to_string(&self.0.manifest_path)?.parse()?;
        let is_this_target =
            |table: &&Value| table.get("name").and_then(Value::as_str) == Some(&self.target().name);
        let table = match manifest.get(self.kind()) {
            Some(Value::Array(tables)) => tables.iter().find(is_this_target),
            table => table,
        };
        Ok(table.and_then(|table| table.get("harness")?.as_bool()).unwrap_or(true))
    }
}

/// Whether a line is a `compiler-artifact` message, even a malformed one. `cargo_metadata::Message::parse_stream`
/// cannot tell, since it treats a message that it fails to parse as plain text.
fn is_artifact_message(line: &[u8]) -> bool {
    // Checking the prefix also catches a message that is cut off, and so is not valid JSON.
    line.starts_with(br#"{"reason":"compiler-artifact""#)
        || serde_json::from_slice::<serde_json::Value>(line)
            .is_ok_and(|it| it["reason"] == "compiler-artifact")
}

#[cfg(test)]
mod tests {
    use super::*;

    const MESSAGE: &str = concat!(
        r#"{"reason":"compiler-artifact","package_id":"path+file:///shop#0.1.0","#,
        r#""manifest_path":"/shop/Cargo.toml","target":{"kind":["test"],"crate_types":["bin"],"name":"cart","#,
        r#""src_path":"/shop/tests/cart.rs","edition":"2024"},"profile":{"opt_level":"0","debuginfo":2,"#,
        r#""debug_assertions":true,"overflow_checks":true,"test":true},"features":[],"#,
        r#""filenames":["/shop/target/cart"],"executable":"/shop/target/cart","fresh":true}"#
    );

    fn kinds(output: &str) -> Result<Vec<&'static str>> {
        Ok(Artifact::parse_all(output.as_bytes())?.iter().map(Artifact::kind).collect())
    }

    #[test]
    fn other_lines_are_passed_over() {
        let lines = ["a macro prints {", "[1]", MESSAGE, r#"{"reason":"something-new"}"#, ""];
        assert_eq!(kinds(&lines.join("\n")).unwrap(), ["test"]);
    }

    #[test]
    fn an_unknown_kind_of_target_counts_as_a_library() {
        let message = MESSAGE.replace(r#"["test"]"#, r#"["new"]"#).replace(r#"["bin"]"#, r#"["new"]"#);
        assert_eq!(kinds(&message).unwrap(), ["lib"]);
    }

    #[test]
    fn an_artifact_that_cannot_be_read_is_an_error() {
        assert!(kinds(&MESSAGE.replace("filenames", "files")).is_err());
        assert!(kinds(&MESSAGE[..100]).is_err());
        assert!(kinds(r#"{"fresh": true, "reason": "compiler-artifact"}"#).is_err());
    }
}
