//! Learns from Cargo itself how it would start each test binary, and rustdoc for the doctests.
//!
//! For one `cargo test`, Cargo's target runner and rustdoc are replaced by shims, which are symbolic links to
//! greentest. When started through a shim, greentest records its arguments, environment and folder, and exits. No
//! command is reconstructed by hand, so the commands stay right when a newer Cargo changes them.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::configuration::Configuration;
use super::queries::CargoQueries;
use super::{doctest_observer, skipped_builds};
use crate::inputs::environment;
use crate::inputs::trace::Log;

/// The names of the two shims, and of a link to the real rustdoc.
const RUNNER: &str = "greentest-runner";
const RUSTDOC: &str = "greentest-rustdoc";
const REAL_RUSTDOC: &str = "real-rustdoc";

/// The options with which Cargo tells rustdoc of a runner. Older releases of Cargo use the names without `test-`.
const RUNTOOL_OPTIONS: [&str; 4] = ["--test-runtool", "--test-runtool-arg", "--runtool", "--runtool-arg"];

/// How Cargo would have started a process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// The program and its first arguments: the user's runner if there is one, then the binary.
    program: Vec<OsString>,
    pub arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    folder: OsString,
    pub is_doctests: bool,
    /// rustdoc can be given a runner for the doctests, and the user has given it none.
    pub takes_runner: bool,
}

impl Launch {
    /// The command, with `arguments` in place of Cargo's. With a `log`, it runs under the tracer.
    pub fn command(&self, arguments: &[OsString], log: Option<&Log>) -> Result<Command> {
        let mut command = Log::command_if(log, &self.program[0], self.folder())?;
        command.args(&self.program[1..]).args(arguments).env_clear().envs(self.environment.iter().cloned());
        Ok(command)
    }

    pub fn variable(&self, name: &str) -> Option<&OsString> {
        self.environment.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn binary(&self) -> PathBuf {
        self.folder().join(&self.program[self.program.len() - 1])
    }

    /// The programs that the launch starts: the binary or rustdoc, and the user's runner.
    pub fn programs(&self) -> impl Iterator<Item = PathBuf> {
        self.program.iter().filter_map(|word| environment::find_program(word, self.folder()))
    }

    /// All that Cargo decides about the process: its command line, its folder, and the variables that differ from
    /// greentest's own environment.
    pub fn description(&self) -> Vec<String> {
        let set = self.environment.iter().filter(|(name, value)| env::var_os(name).as_ref() != Some(value));
        let describe = |(name, value): &(OsString, OsString)| {
            let is_library_path = name == "LD_LIBRARY_PATH" || name == "DYLD_FALLBACK_LIBRARY_PATH";
            let value = if is_library_path { folders_with_libraries(value) } else { value.clone() };
            format!("{}={}", name.display(), value.display())
        };
        let mut variables: Vec<String> = set.map(describe).collect();
        variables.sort();
        // The binary's file name is left out: the hash in that name changes with the enabled Cargo features, even
        // with features that change nothing in the binary.
        let program = &self.program[..self.program.len() - usize::from(!self.is_doctests)];
        let words = program.iter().chain(&self.arguments).chain([&self.folder]);
        words.map(|word| word.to_string_lossy().into_owned()).chain(variables).collect()
    }

    /// The word that follows an option.
    pub fn value_of(&self, option: &str) -> Option<&OsString> {
        self.arguments.iter().skip_while(|word| *word != option).nth(1)
    }

    /// Whether these are doctests that rustdoc may compile into one executable, as it does from the 2024 edition on.
    pub fn may_merge_doctests(&self) -> bool {
        let is_old_edition =
            |word: &OsString| ["2015", "2018", "2021"].iter().any(|it| *word == *format!("--edition={it}"));
        self.is_doctests && !self.arguments.iter().any(is_old_edition)
    }

    pub fn folder(&self) -> &Path {
        self.folder.as_ref()
    }
}

/// A library search path without the folders that hold no shared library, since those cannot change what is loaded.
/// With its new build layout, Cargo adds a different one of its output folders from run to run.
fn folders_with_libraries(search_path: &OsString) -> OsString {
    let is_library = |name: &str| name.contains(".so") || name.contains(".dylib");
    let may_hold_library = |folder: &PathBuf| {
        fs::read_dir(folder).map_or(true, |mut entries| {
            entries.any(|entry| entry.map_or(true, |entry| is_library(&entry.file_name().to_string_lossy())))
        })
    };
    env::join_paths(env::split_paths(search_path).filter(may_hold_library))
        .unwrap_or_else(|_| search_path.clone())
}

/// If this process was started through one of the shims, does the shim's work. Otherwise returns `None`.
pub fn run_if_shim() -> Option<Result<()>> {
    let link = PathBuf::from(env::args_os().next()?);
    match link.file_name()?.to_str()? {
        name @ (RUSTDOC | RUNNER) => Some(record_launch(&link, name == RUSTDOC)),
        skipped_builds::SHIM => Some(skipped_builds::run_shim(&link).map(drop)),
        doctest_observer::SHIM => Some(doctest_observer::run_shim(&link).map(drop)),
        _ => None,
    }
}

fn record_launch(link: &Path, is_doctests: bool) -> Result<()> {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    // Hand any call without `--test` to the real rustdoc. Build scripts see the shim in `RUSTDOC` too, and may
    // call it.
    if is_doctests && !arguments.iter().any(|word| word == "--test") {
        return Err(Command::new(fs::read_link(link.with_file_name(REAL_RUSTDOC))?)
            .args(arguments)
            .exec()
            .into());
    }
    let (environment, folder) = (env::vars_os().collect(), env::current_dir()?.into());
    let launch = Launch {
        program: vec![link.into()],
        arguments,
        environment,
        folder,
        is_doctests,
        takes_runner: false,
    };
    // Cargo starts one process at a time, so numbering the records keeps Cargo's order.
    let records = link.with_file_name("launches");
    Ok(fs::write(records.join(fs::read_dir(&records)?.count().to_string()), serde_json::to_vec(&launch)?)?)
}

/// The shims for one `cargo test`, and the launches that they record.
pub struct Capture {
    /// Holds the shims and their records. Only the user can read it, since the environment may hold secrets.
    folder: TempDir,
    /// The names of the variables that set the runner, one for each target triple. All are set, since only Cargo
    /// knows which triple is in use.
    runner_variables: Vec<String>,
    /// The options that each `cargo test` needs while the shims are in place.
    pub options: Vec<String>,
}

impl Capture {
    /// `skipped` are the test binaries that are not to be compiled.
    pub fn new(targets: &[String], skipped: &[PathBuf]) -> Result<Self> {
        // Use `/tmp` if the temporary folder's path has white space, since Cargo splits the value of a runner
        // variable at spaces.
        let temporary =
            Some(env::temp_dir()).filter(|path| !path.to_string_lossy().contains(char::is_whitespace));
        let mut builder = tempfile::Builder::new();
        builder.prefix("greentest-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder
            .tempdir_in(temporary.unwrap_or_else(|| "/tmp".into()))
            .context("cannot make a temporary folder; check TMPDIR")?;
        let link = |name: &str, target: &Path| std::os::unix::fs::symlink(target, folder.path().join(name));
        let greentest = env::current_exe()?;
        fs::create_dir(folder.path().join("launches"))?;
        link(RUNNER, &greentest)?;
        link(RUSTDOC, &greentest)?;
        link(REAL_RUSTDOC, env::var_os("RUSTDOC").unwrap_or_else(|| "rustdoc".into()).as_ref())?;
        let variable = |target: &String| {
            format!("CARGO_TARGET_{}_RUNNER", target.to_uppercase().replace(['-', '.'], "_"))
        };
        let options = skipped_builds::install(folder.path(), skipped)?;
        Ok(Self { folder, runner_variables: targets.iter().map(variable).collect(), options })
    }

    /// Makes this Cargo command use the shims.
    pub fn install(&self, cargo: &mut Command) {
        cargo.env("RUSTDOC", self.folder.path().join(RUSTDOC));
        cargo.envs(self.runner_variables.iter().map(|name| (name, self.folder.path().join(RUNNER))));
    }

    /// What Cargo started, in its order, with the user's own runner and rustdoc in place of the shims.
    pub fn launches(&self, queries: &CargoQueries<'_>, configuration: &Configuration) -> Result<Vec<Launch>> {
        let records = self.folder.path().join("launches");
        let read = |number: usize| Ok(serde_json::from_slice(&fs::read(records.join(number.to_string()))?)?);
        let mut launches = (0..fs::read_dir(&records)?.count()).map(read).collect::<Result<Vec<Launch>>>()?;
        let has_launch = |is_doctests: bool| launches.iter().any(|launch| launch.is_doctests == is_doctests);
        let binaries: Vec<&OsString> =
            launches.iter().filter_map(|launch| launch.arguments.first()).collect();
        let tests = if has_launch(false) { queries.test_commands(&binaries)? } else { Vec::new() };
        // Ask about rustdoc only if the answer may not be Cargo's default, since the question makes Cargo build a
        // procedural macro a second time.
        let uses_default_rustdoc = !tests.is_empty()
            && tests.iter().all(|command| binaries.contains(&&command[0]))
            && !configuration.may_set_runner_or_rustdoc();
        let doctests = if has_launch(true) && !uses_default_rustdoc {
            queries.doctest_commands()?
        } else {
            vec![vec!["rustdoc".into()]; launches.len()]
        };
        let mut doctests = doctests.iter();
        for launch in &mut launches {
            self.restore_environment(launch);
            if launch.is_doctests {
                launch.restore_rustdoc(doctests.next().context("Cargo does not say how it starts rustdoc")?);
            } else {
                launch.restore_runner(&tests)?;
            }
        }
        Ok(launches)
    }

    fn restore_environment(&self, launch: &mut Launch) {
        // Reset some variables to what greentest's own environment has: those that point to the shims, and
        // `CARGO_MAKEFLAGS`, which names a job server that ended when Cargo did.
        let overridden: HashSet<&OsStr> = self
            .runner_variables
            .iter()
            .map(String::as_str)
            .chain(["RUSTDOC", "CARGO_MAKEFLAGS"])
            .map(OsStr::new)
            .collect();
        launch.environment.retain(|(name, _)| !overridden.contains(name.as_os_str()));
        launch.environment.extend(env::vars_os().filter(|(name, _)| overridden.contains(name.as_os_str())));
    }
}

impl Launch {
    /// Puts the user's runner, if any, in place of the shim. `commands` has Cargo's command for each test binary.
    fn restore_runner(&mut self, commands: &[Vec<OsString>]) -> Result<()> {
        let binary = self.arguments.drain(..self.arguments.len().min(1)).next().unwrap_or_default();
        let command =
            commands.iter().find_map(|words| Some(&words[..=words.iter().position(|it| *it == binary)?]));
        self.program = command
            .map(<[OsString]>::to_vec)
            .with_context(|| format!("Cargo does not say how it starts {}", binary.display()))?;
        Ok(())
    }

    /// Puts the real rustdoc and the user's runner in place of the shims. `command` is Cargo's command for rustdoc.
    fn restore_rustdoc(&mut self, command: &[OsString]) {
        let is_runtool = |word: &OsString| RUNTOOL_OPTIONS.iter().any(|option| word == option);
        self.program = command[..1].to_vec();
        if let Some(at) = self.arguments.iter().position(is_runtool) {
            self.takes_runner = self.arguments[at] == RUNTOOL_OPTIONS[0] && !command.iter().any(is_runtool);
            let users_runtool = command.windows(2).filter(|pair| is_runtool(&pair[0])).flatten().cloned();
            self.arguments.splice(at..(at + 2).min(self.arguments.len()), users_runtool);
        }
        // Drop what Cargo adds for `--quiet`, since terse output does not name the doctests.
        if let Some(at) = self.arguments.windows(2).position(|pair| pair == ["--test-args", "--quiet"]) {
            self.arguments.drain(at..at + 2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_that_is_seen_to_hold_no_library_leaves_the_search_path() {
        let root = tempfile::tempdir().unwrap();
        let [plain, library, missing] = ["plain", "library", "missing"].map(|name| root.path().join(name));
        for (folder, file) in [(&plain, "libcart.rlib"), (&library, "libtax.so.1")] {
            fs::create_dir(folder).unwrap();
            fs::write(folder.join(file), "").unwrap();
        }
        let search_path = env::join_paths([&plain, &library, &missing]).unwrap();
        assert_eq!(folders_with_libraries(&search_path), env::join_paths([library, missing]).unwrap());
    }
}
