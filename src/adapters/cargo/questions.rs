//! What greentest asks Cargo, rather than work it out from manifests and configuration files.
//!
//! An answer that cannot be understood is an error, which leaves the run to the plain command.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Result, bail, ensure};
use cargo_metadata::Metadata;
use serde::Deserialize;

use super::arguments::Arguments;
use crate::inputs::environment;
use crate::platform::process;

#[derive(Clone, Copy)]
pub struct Questions<'a> {
    pub dir: &'a Path,
    pub arguments: &'a Arguments,
}

impl Questions<'_> {
    /// Starts a program of the user's toolchain in the user's folder.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.args(&self.arguments.toolchain).current_dir(self.dir);
        command
    }

    /// The manifest of the workspace that a manifest belongs to.
    pub fn workspace(&self, manifest: &Path) -> Result<PathBuf> {
        #[derive(Deserialize)]
        struct Location {
            root: PathBuf,
        }
        let mut command = self.command("cargo");
        command.args(["locate-project", "--workspace", "--manifest-path"]).arg(manifest);
        Ok(serde_json::from_slice::<Location>(&answer(&mut command)?.stdout)?.root)
    }

    /// The folders that the build writes to, unless the command line names another.
    pub fn build_folders(&self, root: &Path) -> Result<Vec<PathBuf>> {
        let mut command = self.command("cargo");
        command.args(["metadata", "--no-deps", "--offline", "--format-version=1", "--manifest-path"]);
        let metadata: Metadata =
            serde_json::from_slice(&answer(command.arg(root.join("Cargo.toml")))?.stdout)?;
        let named = self.arguments.values("--target-dir").flat_map(|it| self.dir.join(it).canonicalize());
        let configured = [metadata.target_directory].into_iter().chain(metadata.build_directory);
        Ok(named.chain(configured.map(PathBuf::from)).collect())
    }

    /// Every target that Cargo might build for.
    pub fn targets(&self) -> Result<Vec<String>> {
        let known =
            String::from_utf8(answer(self.command("rustc").args(["--print", "target-list"]))?.stdout)?;
        let named = self
            .arguments
            .values("--target")
            .filter_map(|it| Path::new(it).file_stem().and_then(OsStr::to_str));
        Ok(known.lines().chain(named).map(str::to_owned).collect())
    }

    /// For each test binary, the user's runner with its arguments, if there is one, and then the binary with its own.
    pub fn test_commands(&self) -> Result<Vec<Vec<OsString>>> {
        let said = String::from_utf8(answer(&mut self.verbose_test("--no-run"))?.stderr)?;
        said.lines()
            .filter_map(|line| line.trim_start().strip_prefix("Executable "))
            .map(|it| self.words(it))
            .collect()
    }

    /// For each crate with doctests, in Cargo's order, the words that start rustdoc.
    pub fn doctest_commands(&self) -> Result<Vec<Vec<OsString>>> {
        // With this flag, rustdoc ends before it reads anything.
        let said = answer(self.verbose_test("--doc").env("CARGO_ENCODED_RUSTDOCFLAGS", "--version"))?.stderr;
        let said = String::from_utf8(said)?;
        let lines = said.lines().map(str::trim_start).skip_while(|line| !line.starts_with("Doc-tests "));
        lines.filter_map(|line| line.strip_prefix("Running ")).map(|it| self.words(it)).collect()
    }

    /// Cargo prints a command between backticks. It quotes the arguments as for a shell, but not the program, so
    /// the program is the one start of the line that can be run.
    fn words(&self, command: &str) -> Result<Vec<OsString>> {
        let line = command.strip_prefix('`').and_then(|rest| rest.strip_suffix('`')).unwrap_or_default();
        let splits =
            line.match_indices(' ').map(|(at, _)| at).chain([line.len()]).map(|at| line.split_at(at));
        let splits: Vec<_> = splits
            .filter(|(program, _)| environment::find_program(program.as_ref(), self.dir).is_some())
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
        command.args(["test", "--verbose", "--color=never", option]).args(self.arguments.for_building());
        command
    }
}

fn answer(command: &mut Command) -> Result<Output> {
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
