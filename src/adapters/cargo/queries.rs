//! Asks Cargo and rustc about the project, so that greentest need not work the answers out from manifests and
//! configuration files.
//!
//! An answer that cannot be understood is an error, which leaves the run to the plain command.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Result, bail, ensure};
use cargo_metadata::Metadata;
use serde::Deserialize;

use super::arguments::Arguments;
use super::cache::Cache;
use crate::inputs::environment;
use crate::platform::{cache_file, process};

#[derive(Clone, Copy)]
pub struct CargoQueries<'a> {
    pub dir: &'a Path,
    pub arguments: &'a Arguments,
    /// greentest's own options for `cargo test`.
    pub extra_options: &'a [String],
}

impl CargoQueries<'_> {
    /// A command for `cargo` or `rustc`, with the user's toolchain and in the user's folder.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.args(&self.arguments.toolchain).current_dir(self.dir);
        command
    }

    /// `cargo test` with these options and then the user's arguments.
    pub fn test(&self, options: &[&str]) -> Command {
        let mut command = self.command("cargo");
        command.arg("test").args(options).args(self.extra_options).args(&self.arguments.words);
        command
    }

    pub fn compiler_version(&self) -> Result<String> {
        Ok(String::from_utf8(output_of(self.command("rustc").arg("-vV"))?.stdout)?)
    }

    /// The manifest of the workspace that a manifest belongs to.
    pub fn workspace(&self, manifest: &Path) -> Result<PathBuf> {
        #[derive(Deserialize)]
        struct Location {
            root: PathBuf,
        }
        let mut command = self.command("cargo");
        command.args(["locate-project", "--workspace", "--manifest-path"]).arg(manifest);
        Ok(serde_json::from_slice::<Location>(&output_of(&mut command)?.stdout)?.root)
    }

    /// The folders that the build may write to: the one that `--target-dir` names, and those in Cargo's
    /// configuration.
    pub fn build_folders(&self, root: &Path) -> Result<Vec<PathBuf>> {
        let mut command = self.command("cargo");
        command.args(["metadata", "--no-deps", "--offline", "--format-version=1", "--manifest-path"]);
        let metadata: Metadata =
            serde_json::from_slice(&output_of(command.arg(root.join("Cargo.toml")))?.stdout)?;
        let named = self.arguments.values("--target-dir").flat_map(|it| self.dir.join(it).canonicalize());
        let configured = [metadata.target_directory].into_iter().chain(metadata.build_directory);
        Ok(named.chain(configured.map(PathBuf::from)).collect())
    }

    /// Every target triple that Cargo might build for. rustc's own list is asked for once for each
    /// `compiler_version`.
    pub fn targets(&self, compiler_version: &str, cache: &Cache) -> Result<Vec<String>> {
        let file = cache.file("targets", compiler_version.as_bytes());
        let known: String = if let Some(known) = cache_file::read(&file) {
            known
        } else {
            let printed = output_of(self.command("rustc").args(["--print", "target-list"]))?.stdout;
            let known = String::from_utf8(printed)?;
            cache_file::write(&file, &known);
            known
        };
        let named = self
            .arguments
            .values("--target")
            .filter_map(|it| Path::new(it).file_stem().and_then(OsStr::to_str));
        Ok(known.lines().chain(named).map(str::to_owned).collect())
    }

    /// The command with which Cargo would start each test binary: the user's runner and its arguments, if there is
    /// one, and then the binary and its arguments.
    pub fn test_commands(&self, binaries: &[&OsString]) -> Result<Vec<Vec<OsString>>> {
        let printed = String::from_utf8(output_of(&mut self.verbose_test("--no-run"))?.stderr)?;
        printed
            .lines()
            .filter_map(|line| line.trim_start().strip_prefix("Executable "))
            .map(|it| self.split_command(it, binaries))
            .collect()
    }

    /// The command with which Cargo would start rustdoc for each crate with doctests, in Cargo's order.
    pub fn doctest_commands(&self) -> Result<Vec<Vec<OsString>>> {
        // Pass `--version` to rustdoc, so that it exits before it reads anything and no doctest runs.
        let printed =
            output_of(self.verbose_test("--doc").env("CARGO_ENCODED_RUSTDOCFLAGS", "--version"))?.stderr;
        let printed = String::from_utf8(printed)?;
        let lines = printed.lines().map(str::trim_start).skip_while(|line| !line.starts_with("Doc-tests "));
        lines.filter_map(|line| line.strip_prefix("Running ")).map(|it| self.split_command(it, &[])).collect()
    }

    /// Splits a command that Cargo has printed between backticks. Cargo quotes the arguments as for a shell, but
    /// not the program, whose path may hold spaces. So the program is found by trying each space as its end. It is
    /// an error unless exactly one such prefix names an executable file, or one of the test `binaries`, which may not
    /// have been built.
    fn split_command(&self, command: &str, binaries: &[&OsString]) -> Result<Vec<OsString>> {
        let line = command.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')).unwrap_or_default();
        let splits =
            line.match_indices(' ').map(|(at, _)| at).chain([line.len()]).map(|at| line.split_at(at));
        let splits: Vec<_> = splits
            .filter(|(program, _)| {
                binaries.iter().any(|it| it == program)
                    || environment::find_program(program.as_ref(), self.dir).is_some()
            })
            .collect();
        match splits[..] {
            [(program, rest)] if let Some(arguments) = shlex::split(rest) => {
                Ok([program.into()].into_iter().chain(arguments.into_iter().map(OsString::from)).collect())
            }
            _ => bail!("cannot find the program in Cargo's command {command}"),
        }
    }

    fn verbose_test(&self, option: &str) -> Command {
        let mut command = self.command("cargo");
        command
            .args(["test", "--verbose", "--color=never", option])
            .args(self.extra_options)
            .args(self.arguments.for_building());
        command
    }
}

/// Runs a command to its end. It is an error if the command fails.
fn output_of(command: &mut Command) -> Result<Output> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = process::spawn(command).map_err(|error| anyhow::anyhow!("{error}"))?.wait_with_output()?;
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    ensure!(
        output.status.success(),
        "`{}` failed: {}",
        words.join(" ".as_ref()).display(),
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(output)
}
