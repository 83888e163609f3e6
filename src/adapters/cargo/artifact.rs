//! A library, program or test binary that Cargo has built, as its `compiler-artifact` message describes it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use cargo_metadata::{PackageId, Target, TargetKind};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::capture::Launch;

/// An artifact that has at least one file.
pub struct Artifact(cargo_metadata::Artifact);

impl Artifact {
    /// Reads the artifacts from the output of `cargo --message-format=json`.
    pub fn parse_all(output: &[u8]) -> Result<Vec<Self>> {
        let artifacts: Vec<cargo_metadata::Artifact> = parse_messages(output, "compiler-artifact")?;
        let has_file = |it: &cargo_metadata::Artifact| !it.filenames.is_empty() || it.executable.is_some();
        Ok(artifacts.into_iter().filter(has_file).map(Self).collect())
    }

    pub fn target(&self) -> &Target {
        &self.0.target
    }

    /// The executable if there is one, or else the first file.
    pub fn file(&self) -> &Path {
        self.0.executable.as_ref().unwrap_or_else(|| &self.0.filenames[0]).as_std_path()
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.0.executable.iter().chain(&self.0.filenames).map(|file| file.as_std_path())
    }

    pub fn package_name(&self) -> &str {
        package_name(&self.0.package_id)
    }

    pub fn manifest(&self) -> &Path {
        self.0.manifest_path.as_std_path()
    }

    /// What was compiled, and with which features and profile.
    pub fn description(&self) -> String {
        let cargo_metadata::Artifact { package_id, target, features, profile, .. } = &self.0;
        format!("{package_id} {} {features:?} {profile:?}", target.name)
    }

    pub fn is_test(&self) -> bool {
        self.0.profile.test
    }

    /// Whether other crates can link it.
    pub fn is_library(&self) -> bool {
        let kinds = [TargetKind::Lib, TargetKind::RLib, TargetKind::DyLib];
        !self.is_test() && kinds.iter().any(|kind| self.target().kind.contains(kind))
    }

    pub fn is_procedural_macro(&self) -> bool {
        !self.is_test() && self.target().is_proc_macro()
    }

    pub fn is_unoptimised(&self) -> bool {
        self.0.profile.opt_level == "0"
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

/// The name in an id such as `path+file:///shop#cart@0.1.0`. The id leaves out a name that ends its URL.
pub fn package_name(id: &PackageId) -> &str {
    let (url, fragment) = id.repr.rsplit_once('#').unwrap_or((&id.repr, ""));
    let last_segment = || url.split('?').next()?.rsplit('/').next();
    fragment.split_once('@').map(|(name, _)| name).or_else(last_segment).unwrap_or(url)
}

/// Reads the messages of one kind from the output of `cargo --message-format=json`.
///
/// Other lines are ignored, since a procedural macro may print anything there. A message of this kind that cannot be
/// parsed is an error, since what it describes would otherwise be missing from the tests' inputs.
/// `cargo_metadata::Message::parse_stream` would take it for plain text.
pub fn parse_messages<T: DeserializeOwned>(output: &[u8], reason: &str) -> Result<Vec<T>> {
    let start = format!(r#"{{"reason":"{reason}""#);
    let is_wanted = |line: &&[u8]| {
        // Checking the start also catches a message that is cut off, and so is not valid JSON.
        line.starts_with(start.as_bytes())
            || serde_json::from_slice::<serde_json::Value>(line).is_ok_and(|it| it["reason"] == reason)
    };
    let lines = output.split(|&byte| byte == b'\n').filter(is_wanted);
    lines
        .map(|line| {
            serde_json::from_slice(line).context("cannot read Cargo's message about what it has built")
        })
        .collect()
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
    fn a_package_is_named_in_its_id_or_by_its_folder() {
        let ids = [
            "path+file:///shop#cart@0.1.0",
            "path+file:///cart#0.1.0",
            "git+https://a.example/cart?rev=1#0.1.0",
        ];
        assert_eq!(ids.map(|id| package_name(&PackageId { repr: id.into() }).to_owned()), ["cart"; 3]);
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
