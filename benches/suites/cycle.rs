//! The edit cycle: greentest with all its shortcuts, beside `mvn test` and Ekstazi. Each has a copy of the suite.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::edits::{self, Method};
use crate::subjects::{self, Subject};
use crate::timed::{self, Timed};
use crate::{Bench, selection};

pub const BODY_EDITS: usize = 20;
pub const PLAIN_RUNS: usize = 3;

pub struct Cycle<'a> {
    pub bench: &'a Bench,
    pub subject: &'a Subject,
    /// The name of greentest's copy of the suite.
    pub copy: &'static str,
}

impl Cycle<'_> {
    pub fn folder(&self, name: &str) -> PathBuf {
        self.bench.work.join("cycle").join(self.subject.name).join(name)
    }

    fn home(&self) -> PathBuf {
        self.folder(&format!("{}-home", self.copy))
    }

    fn rivals(&self) -> impl Iterator<Item = &'static str> {
        ["mvn"].into_iter().chain(self.subject.meets_rivals.then_some("ekstazi"))
    }

    fn rival(&self, name: &str) -> Result<Timed> {
        self.rival_with(name, &["--offline"])
    }

    /// Runs a rival, which has to pass.
    fn rival_with(&self, name: &str, words: &[&str]) -> Result<Timed> {
        let timed = self.run_rival(name, words)?;
        ensure!(timed.exit == Some(0), "{name}: {}", timed.stdout);
        Ok(timed)
    }

    pub fn run_rival(&self, name: &str, words: &[&str]) -> Result<Timed> {
        let mut command = self.bench.command(self.subject, "mvn".as_ref(), words);
        if name == "ekstazi" {
            command.arg(selection::EKSTAZI).env("JAVA_TOOL_OPTIONS", "-Djdk.attach.allowAttachSelf=true");
        } else {
            command.arg("test");
        }
        timed::timed(command.current_dir(self.folder(name)))
    }

    /// The resident's process, if it is running.
    fn resident(&self) -> Option<u32> {
        let checkout = fs::read_dir(self.home().join("checkouts")).ok()?.next()?.ok()?;
        let process = fs::read_to_string(checkout.path().join("resident/process")).ok()?.parse().ok()?;
        timed::megabytes(process, "VmRSS:").map(|_| process)
    }

    pub fn greentest(&self, words: &[&str]) -> Result<Timed> {
        let mut command = self.bench.command(self.subject, &self.bench.greentest, words);
        timed::with_background(
            command.current_dir(self.folder(self.copy)).env("GREENTEST_HOME", self.home()).env_remove("CI"),
        )
    }

    /// Runs greentest, which has to pass.
    fn ours(&self, words: &[&str]) -> Result<Value> {
        let result = self.run_ours(words)?;
        ensure!(result["exit"] == 0, "greentest fails: {result}");
        Ok(result)
    }

    pub fn run_ours(&self, words: &[&str]) -> Result<Value> {
        let timed = self.greentest(&[words, &["--json", "--offline"]].concat())?;
        let document: Value = serde_json::from_str(&timed.stdout).with_context(|| timed.stderr.clone())?;
        ensure!(document["fallback"] == false, "{}", timed.stderr);
        let memory_of = |process| -> f64 {
            timed::with_descendants(process).into_iter().filter_map(|id| timed::megabytes(id, "VmRSS:")).sum()
        };
        let ran = document["tests"].as_array().into_iter().flatten().filter(|unit| unit["attempts"] != 0);
        Ok(json!({
            "exit": timed.exit,
            "cpu": timed.cpu,
            "wall": timed.wall,
            "resident_megabytes": self.resident().map(memory_of),
            "build": document["build"],
            "ran": ran.count(),
            "notices": document["notices"],
        }))
    }

    /// Runs `work` with a resident, and with nothing left to run.
    fn warmly(&self, work: impl FnOnce() -> Result<Value>) -> Result<Value> {
        if self.resident().is_none() {
            self.ours(&["run", "--select=all"])?;
        }
        self.ours(&["run"])?;
        work()
    }

    /// Ends the resident, which a later build of greentest could not use.
    pub fn stop(&self) -> Result<()> {
        let mut command = std::process::Command::new(&self.bench.greentest);
        timed::timed(command.arg("stop").env("GREENTEST_HOME", self.home())).map(drop)
    }

    /// Gives each tool a fresh copy of the suite.
    pub fn make_copies(&self) -> Result<()> {
        self.stop()?;
        let _ = fs::remove_dir_all(self.folder(""));
        for name in self.rivals().chain([self.copy]) {
            subjects::copy_tree(&self.bench.folder(self.subject), &self.folder(name))?;
        }
        Ok(())
    }

    /// The first run of all, which compiles greentest's Java too, and `measure`; each on a suite that is built.
    pub fn first(&self) -> Result<Value> {
        self.make_copies()?;
        for name in self.rivals() {
            self.rival_with(name, &[])?;
        }
        if self.subject.meets_rivals {
            ensure!(
                !self.rival("ekstazi")?.stdout.contains("Running "),
                "Ekstazi runs tests though nothing has changed, so a comparison would be unfair. It records no \
                 file in the system's temporary folder: set CARGO_TARGET_DIR to a folder outside that"
            );
        }
        let mut compile =
            self.bench.command(self.subject, "mvn".as_ref(), &["--offline", "test", "-DskipTests"]);
        timed::timed(compile.current_dir(self.folder(self.copy)))?;
        Ok(json!({"run": self.ours(&["run"])?, "measure": self.ours(&["measure", "--runs", "2"])?}))
    }

    /// With no edit: `mvn test`, every test with and without the resident, and the default.
    pub fn unchanged(&self) -> Result<Value> {
        self.warmly(|| {
            let round = |_| {
                Ok(json!({
                    "mvn": self.rival("mvn")?,
                    "all_cold": self.ours(&["run", "--select=all", "--no-resident"])?,
                    "all": self.ours(&["run", "--select=all"])?,
                    "ours": self.ours(&["run"])?,
                }))
            };
            (0..PLAIN_RUNS).map(round).collect()
        })
    }

    /// The rivals get the first, the middle and the last edit.
    pub fn bodies(&self) -> Result<Value> {
        self.warmly(|| self.edit(&self.methods(), BODY_EDITS, &Method::edit_body))
    }

    /// Of methods whose bodies have shown that a test covers them.
    pub fn signatures(&self) -> Result<Value> {
        let bodies = self
            .bench
            .result(&format!("{} cycle body", self.subject.name))
            .context("`cycle body` must run first")?;
        let is_covered = |method: &Method| {
            bodies.as_array().into_iter().flatten().any(|edit| edit["method"] == json!(method))
        };
        let methods =
            self.methods().into_iter().filter(|method| method.has_open_signature() && is_covered(method));
        self.warmly(|| self.edit(&methods.collect::<Vec<_>>(), PLAIN_RUNS, &Method::edit_signature))
    }

    fn methods(&self) -> Vec<Method> {
        edits::methods(&self.bench.folder(self.subject))
    }

    /// Edits add up, as a developer's do. One that selects nothing is to a method that no test covers.
    fn edit(
        &self,
        methods: &[Method],
        count: usize,
        edit: &dyn Fn(&Method, &Path) -> Result<()>,
    ) -> Result<Value> {
        let mut results = Vec::new();
        // A small suite's come round again.
        for method in methods.iter().cycle().take(20 * count) {
            edit(method, &self.folder(self.copy))?;
            let mut result = json!({"method": method, "ours": self.ours(&["run"])?});
            if result["ours"]["ran"] == 0 {
                continue;
            }
            for name in self.rivals().filter(|_| [0, count / 2, count - 1].contains(&results.len())) {
                edit(method, &self.folder(name))?;
                result[name] = json!(self.rival(name)?);
            }
            results.push(result);
            if results.len() == count {
                return Ok(results.into());
            }
        }
        anyhow::bail!("too few methods are covered")
    }
}
