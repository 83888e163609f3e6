//! Learns from Cargo itself how it would start each test binary, and rustdoc for the doctests.
//!
//! For one `cargo test`, the target runner and rustdoc are links to this program. Started through
//! them, it writes down its arguments, environment and folder, and exits. Nothing is rebuilt by
//! hand, so nothing can lag behind Cargo.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use cargo_config2::{Config, PathAndArgs};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::arguments::Arguments;

const RUNNER: &str = "greentest-runner-";
const RUSTDOC: &str = "greentest-rustdoc";
const REAL_RUSTDOC: &str = "real-rustdoc";

/// How Cargo would have started a process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// The program and its first arguments: the user's runner if there is one, then the binary.
    program: Vec<OsString>,
    pub arguments: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    folder: OsString,
    pub is_doctests: bool,
}

impl Launch {
    pub fn command(&self, arguments: &[OsString]) -> Command {
        let mut command = Command::new(&self.program[0]);
        command
            .args(&self.program[1..])
            .args(arguments)
            .current_dir(&self.folder)
            .env_clear()
            .envs(self.environment.iter().cloned());
        command
    }

    pub fn variable(&self, name: &str) -> Option<&OsString> {
        self.environment.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn binary(&self) -> PathBuf {
        self.folder().join(&self.program[self.program.len() - 1])
    }

    /// The user's target runner.
    pub fn runner(&self) -> Option<PathBuf> {
        (self.program.len() > 1).then(|| self.folder().join(&self.program[0]))
    }

    /// All that Cargo decides about the process: its words, and the variables that are not simply ours.
    pub fn words(&self) -> Vec<String> {
        let set = self.environment.iter().filter(|(name, value)| env::var_os(name).as_ref() != Some(value));
        let mut variables: Vec<String> =
            set.map(|(name, value)| format!("{}={}", name.display(), value.display())).collect();
        variables.sort();
        // The binary's own name changes with features that may change nothing in it.
        let program = &self.program[..self.program.len() - usize::from(!self.is_doctests)];
        let words = program.iter().chain(&self.arguments).chain([&self.folder]);
        words.map(|word| word.to_string_lossy().into_owned()).chain(variables).collect()
    }

    pub fn folder(&self) -> &Path {
        self.folder.as_ref()
    }
}

/// If this process was started through one of the links, plays that part.
pub fn stand_in() -> Option<Result<()>> {
    let link = PathBuf::from(env::args_os().next()?);
    let name = link.file_name()?.to_str()?;
    (name == RUSTDOC || name.starts_with(RUNNER)).then(|| write_down(&link, name == RUSTDOC))
}

fn write_down(link: &Path, is_doctests: bool) -> Result<()> {
    let arguments: Vec<OsString> = env::args_os().skip(1).collect();
    // Build scripts are told of the link too, and want the real thing.
    if is_doctests && !arguments.iter().any(|word| word == "--test") {
        return Err(Command::new(fs::read_link(link.with_file_name(REAL_RUSTDOC))?)
            .args(arguments)
            .exec()
            .into());
    }
    let (environment, folder) = (env::vars_os().collect(), env::current_dir()?.into());
    let launch = Launch { program: vec![link.into()], arguments, environment, folder, is_doctests };
    // Cargo starts one at a time, so counting gives its order.
    let records = link.with_file_name("launches");
    Ok(fs::write(records.join(fs::read_dir(&records)?.count().to_string()), serde_json::to_vec(&launch)?)?)
}

struct Runner {
    variable: String,
    link: PathBuf,
    /// The user's own, as a program and its arguments.
    real: Vec<OsString>,
}

pub struct Capture {
    /// Private, since the environment may hold secrets.
    folder: TempDir,
    runners: Vec<Runner>,
    rustdoc: PathBuf,
}

impl Capture {
    pub fn new(dir: &Path, arguments: &Arguments) -> Result<Self> {
        let config = Config::load_with_cwd(dir).context("cannot read Cargo's configuration")?;
        // Cargo splits a runner's variable at spaces.
        let temporary =
            Some(env::temp_dir()).filter(|path| !path.to_string_lossy().contains(char::is_whitespace));
        let mut private = tempfile::Builder::new();
        private.prefix("greentest-").permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = private
            .tempdir_in(temporary.unwrap_or_else(|| "/tmp".into()))
            .context("cannot make a temporary folder; check TMPDIR")?;
        let link = |name: &str, target: &Path| {
            std::os::unix::fs::symlink(target, folder.path().join(name)).map(|()| folder.path().join(name))
        };

        let (ourselves, rustdoc) =
            (env::current_exe()?, config.build.rustdoc.clone().unwrap_or_else(|| "rustdoc".into()));
        fs::create_dir(folder.path().join("launches"))?;
        link(RUSTDOC, &ourselves)?;
        link(REAL_RUSTDOC, &rustdoc)?;

        // A procedural macro's tests run on the host, whatever the target.
        let mut targets = config
            .build_target_for_config(arguments.values("--target").filter_map(|target| target.to_str()))?;
        targets.push(config.host_triple()?.into());
        let mut runners = Vec::new();
        for (number, target) in targets.iter().enumerate() {
            let real = config
                .runner(target)?
                .map(|PathAndArgs { path, args, .. }| [vec![path.into()], args].concat());
            runners.push(Runner {
                variable: format!(
                    "CARGO_TARGET_{}_RUNNER",
                    target.triple().to_uppercase().replace(['-', '.'], "_")
                ),
                link: link(&format!("{RUNNER}{number}"), &ourselves)?,
                real: real.unwrap_or_default(),
            });
        }
        Ok(Self { folder, runners, rustdoc })
    }

    pub fn install(&self, cargo: &mut Command) {
        cargo.env("RUSTDOC", self.folder.path().join(RUSTDOC));
        cargo.envs(self.runners.iter().map(|runner| (&runner.variable, &runner.link)));
    }

    /// What Cargo started, in its order, with every trace of the links taken out.
    pub fn launches(&self) -> Result<Vec<Launch>> {
        let records = self.folder.path().join("launches");
        let read = |number: usize| {
            Ok(self.restore(serde_json::from_slice(&fs::read(records.join(number.to_string()))?)?))
        };
        (0..fs::read_dir(&records)?.count()).map(read).collect()
    }

    fn restore(&self, mut launch: Launch) -> Launch {
        // Cargo's job server has gone with it.
        for name in
            self.runners.iter().map(|runner| runner.variable.as_str()).chain(["RUSTDOC", "CARGO_MAKEFLAGS"])
        {
            launch.environment.retain(|(key, _)| key != name);
            launch.environment.extend(env::var_os(name).map(|own| (name.into(), own)));
        }
        let real_runner = |link: &OsString| {
            self.runners.iter().find(|runner| runner.link == *link).map(|runner| runner.real.clone())
        };
        if !launch.is_doctests {
            let binary = launch.arguments.drain(..launch.arguments.len().min(1));
            launch.program =
                real_runner(&launch.program[0]).unwrap_or_default().into_iter().chain(binary).collect();
            return launch;
        }
        launch.program = vec![self.rustdoc.clone().into()];
        let runtool = launch
            .arguments
            .iter()
            .enumerate()
            .find_map(|(at, word)| Some((at.checked_sub(1)?, real_runner(word)?)));
        if let Some((at, real)) = runtool {
            // `--test-runtool PROGRAM`, then `--test-runtool-arg WORD` for each of its arguments.
            let option = launch.arguments[at].clone();
            let options = [option.clone()]
                .into_iter()
                .chain(std::iter::repeat([option, "-arg".into()].into_iter().collect()));
            launch.arguments.splice(at..at + 2, options.zip(real).flat_map(<[OsString; 2]>::from));
        }
        launch
    }
}
