//! A scratch project to run the real binary in, and what a run gave.

#![allow(dead_code, reason = "each test binary uses its own part")]

pub mod java;
pub mod server;
pub mod shapes;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::TempDir;

/// Starting Maven is most of the tests' time. A test JVM still verifies the classes that the agent rewrites.
const QUICK_START: &str =
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote";

pub struct Sandbox {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

impl Sandbox {
    /// Both the project and the stored data have a space and an accent in their paths.
    pub fn new() -> Self {
        let sandbox = Self { folder: TempDir::new().unwrap(), variables: Vec::new() };
        fs::create_dir(sandbox.root()).unwrap();
        fs::create_dir(sandbox.home()).unwrap();
        // Compiling the Java once serves every test.
        let jars = Path::new(env!("CARGO_TARGET_TMPDIR")).join("jvm");
        fs::create_dir_all(&jars).unwrap();
        std::os::unix::fs::symlink(jars, sandbox.home().join("jvm")).unwrap();
        sandbox
    }

    /// A copy of a folder under `fixtures/`.
    pub fn fixture(name: &str) -> Self {
        let sandbox = Self::new();
        let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name);
        for file in files_in(&from).into_iter().filter(|file| !file.contains("target/")) {
            sandbox.write(
                &file.replace("Cargo.fixture.toml", "Cargo.toml"),
                fs::read(from.join(&file)).unwrap(),
            );
        }
        sandbox
    }

    pub fn root(&self) -> PathBuf {
        self.beside("my projéct")
    }

    pub fn home(&self) -> PathBuf {
        self.beside("the state")
    }

    /// A path outside the project.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, path: &str, text: impl AsRef<[u8]>) -> &Self {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    pub fn script(&self, path: &str, body: &str) -> &Self {
        self.write(path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.root().join(path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root().join(path)).unwrap_or_default()
    }

    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "{path} has no {from}");
        self.write(path, text.replace(from, to));
    }

    /// The lines that the project's tests have added to `../ran` since this was last called.
    pub fn ran(&self) -> Vec<String> {
        let lines = self.read("../ran").lines().map(str::to_owned).collect();
        self.write("../ran", "");
        lines
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<Path>) {
        self.variables.push((name.to_owned(), value.as_ref().to_str().unwrap().to_owned()));
    }

    /// Undoes [`Self::set`].
    pub fn unset(&mut self, name: &str) {
        self.variables.retain(|(other, _)| other != name);
    }

    /// Leaves `--select` to its default.
    pub fn selecting(&mut self) {
        self.set("GREENTEST_SELECT", "");
    }

    /// Puts `../bin` first on PATH.
    pub fn use_stand_ins(&mut self) {
        self.set("PATH", format!("{}:{}", self.beside("bin").display(), std::env::var("PATH").unwrap()));
    }

    pub fn command(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("GREENTEST_")) {
            command.env_remove(name);
        }
        command.args(shlex::split(line).unwrap()).current_dir(self.root()).stdin(Stdio::null());
        command
            .env("GREENTEST_HOME", self.home())
            .env("GREENTEST_METER", "model")
            .env("RAN", self.beside("ran"));
        // Most tests are about what happens to units that run. `selecting` takes this away.
        command.env("GREENTEST_SELECT", "all");
        command.env("MAVEN_OPTS", QUICK_START);
        command
            .env_remove("CARGO_TARGET_DIR")
            .env_remove("RUST_TEST_THREADS")
            .env_remove("RUST_BACKTRACE")
            .env_remove("CI");
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn greentest(&self, line: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_greentest"), line)
    }

    /// Runs greentest as people do.
    pub fn say(&self, line: &str) -> Run {
        self.greentest(line).output().unwrap().into()
    }

    /// Runs greentest with `--json`, which goes after the subcommand that `line` starts with.
    pub fn run(&self, line: &str) -> Run {
        let run = self.say(&with_json(line));
        if !run.json.is_null() {
            shapes::check(run.json["command"].as_str().unwrap(), &run.json);
        }
        run
    }

    pub fn plain(&self, program: &str, line: &str) -> Run {
        self.command(program, line).output().unwrap().into()
    }

    /// Like [`Self::run`], and signals greentest alone once `../ran` has this many lines.
    pub fn interrupt(&self, line: &str, lines: usize, signal: Signal) -> Run {
        let mut command = self.greentest(&with_json(line));
        let mut child =
            command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_until(|| self.read("../ran").lines().count() >= lines || child.try_wait().unwrap().is_some());
        kill(Pid::from_raw(child.id().cast_signed()), signal).unwrap();
        child.wait_with_output().unwrap().into()
    }

    /// The process of the resident Maven, if one is running.
    pub fn resident(&self) -> Option<Pid> {
        let files = files_in(&self.home().join("checkouts"))
            .into_iter()
            .filter(|file| file.ends_with("resident/process"));
        let mut ids = files.map(|file| fs::read_to_string(self.home().join("checkouts").join(file)).unwrap());
        ids.find(|id| is_running(id)).map(|id| Pid::from_raw(id.parse().unwrap()))
    }

    pub fn git(&self, line: &str) -> String {
        let who = "-c user.name=greentest -c user.email=greentest@example.invalid -c commit.gpgsign=false";
        self.plain("git", &format!("{who} {line}")).exits(0).stdout.trim().to_owned()
    }

    /// Commits everything, in a new repository if need be.
    pub fn commit(&self, subject: &str) {
        self.git("init -q -b main");
        self.git("add -A");
        self.git(&format!("commit -q --allow-empty -m '{subject}'"));
    }

    /// The same files at another path, with nothing stored.
    pub fn clone_of(other: &Self) -> Self {
        let mut sandbox = Self::new();
        sandbox.variables.clone_from(&other.variables);
        for file in files_in(&other.root()).into_iter().filter(|file| !file.contains("target/")) {
            sandbox.write(&file, fs::read(other.root().join(&file)).unwrap());
        }
        sandbox
    }

    pub fn store(&self) -> PathBuf {
        self.run("doctor").json["store"].as_str().unwrap().into()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        let _ = self.greentest("stop").current_dir("/").output();
    }
}

fn with_json(line: &str) -> String {
    let (command, rest) = line.split_once(' ').unwrap_or((line, ""));
    format!("{command} --json {rest}")
}

pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_mins(5), "gave up waiting");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Whether a process is there, and more than a zombie that nobody has reaped.
pub fn is_running(id: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|&state| state != b'Z')
}

/// Whether a process has ended, or does so within two seconds. One that has been killed, or has closed its files on
/// its way out, is still listed for a moment.
pub fn has_ended(id: &str) -> bool {
    let start = Instant::now();
    wait_until(|| !is_running(id) || start.elapsed() > Duration::from_secs(2));
    !is_running(id)
}

/// Every file under a folder, relative to it and sorted.
pub fn files_in(folder: &Path) -> Vec<String> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(files_in(&entry.path()).iter().map(|file| format!("{name}/{file}")));
        } else {
            files.push(name);
        }
    }
    files.sort();
    files
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub json: Value,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        // Shown if the test fails.
        eprintln!("--- {}\n{stderr}{}", output.status, stdout.chars().take(3000).collect::<String>());
        Self {
            code: output.status.code(),
            json: serde_json::from_str(&stdout).unwrap_or_default(),
            stdout,
            stderr,
        }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code));
        self
    }

    #[track_caller]
    pub fn ends(self, code: i32, verdict: &str) -> Self {
        assert_eq!((self.code, self.json["verdict"].as_str()), (Some(code), Some(verdict)));
        self
    }

    #[track_caller]
    pub fn passes(self) -> Self {
        assert_eq!(self.json["fallback"], false);
        self.ends(0, "passed")
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(self.has_said(words), "never said: {words}");
        self
    }

    #[track_caller]
    pub fn never_says(self, words: &str) -> Self {
        assert!(!self.has_said(words), "said: {words}");
        self
    }

    fn has_said(&self, words: &str) -> bool {
        self.stderr.contains(words) || (self.json.is_null() && self.stdout.contains(words))
    }

    pub fn units(&self) -> &[Value] {
        self.json["tests"].as_array().unwrap()
    }

    /// The one unit whose id ends with `name`.
    #[track_caller]
    pub fn unit(&self, name: &str) -> &Value {
        let found: Vec<&Value> =
            self.units().iter().filter(|unit| unit["id"].as_str().unwrap().ends_with(name)).collect();
        assert_eq!(found.len(), 1, "units named {name}");
        found[0]
    }

    /// The units with this outcome, in their order, with Java classes by their simple names.
    pub fn with(&self, outcome: &str) -> Vec<&str> {
        let ids = self
            .units()
            .iter()
            .filter(|unit| unit["outcome"] == outcome)
            .map(|unit| unit["id"].as_str().unwrap());
        ids.map(|id| if id.contains("Test") { id.rsplit('.').next().unwrap() } else { id }).collect()
    }

    pub fn sorted(&self, outcome: &str) -> Vec<&str> {
        let mut units = self.with(outcome);
        units.sort_unstable();
        units
    }

    /// The units that ran or would, sorted.
    pub fn selected(&self) -> Vec<&str> {
        let mut units =
            ["planned", "passed", "flaky", "failed", "skipped"].map(|outcome| self.with(outcome)).concat();
        units.sort_unstable();
        units
    }

    #[track_caller]
    pub fn selects(self, units: &[&str]) -> Self {
        assert_eq!(self.selected(), units);
        self
    }

    #[track_caller]
    pub fn builds(self, kind: &str) -> Self {
        assert_eq!(self.json["build"], kind);
        self
    }

    #[track_caller]
    pub fn because(self, name: &str, words: &str) -> Self {
        let reason = self.unit(name)["reason"].as_str().unwrap();
        assert!(reason.contains(words), "{name}: {reason}");
        self
    }

    #[track_caller]
    pub fn joules(&self, name: &str) -> f64 {
        self.unit(name)["joules"].as_f64().unwrap()
    }

    #[track_caller]
    pub fn energy(&self, part: &str) -> f64 {
        self.json["joules"][part].as_f64().unwrap()
    }
}
