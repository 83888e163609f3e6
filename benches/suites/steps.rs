//! What is done to each suite.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::subjects::{Subject, maven_bin};
use crate::timed::{Timed, timed};
use crate::{Bench, report, verdicts};

impl Bench {
    pub fn folder(&self, subject: &Subject) -> PathBuf {
        self.work.join(subject.name)
    }

    /// With every tool's defaults.
    pub fn command(&self, subject: &Subject, program: &Path, words: &[&str]) -> Command {
        let path = env::var_os("PATH").unwrap_or_default();
        let mut command = Command::new(program);
        command.args(words).args(subject.arguments).current_dir(self.folder(subject));
        command.env("PATH", [maven_bin(&self.work).into(), path].join(":".as_ref()));
        command.env("GREENTEST_HOME", self.work.join("home"));
        for name in ["CARGO_TARGET_DIR", "RUST_BACKTRACE", "MAVEN_OPTS", "JAVA_TOOL_OPTIONS"] {
            command.env_remove(name);
        }
        command
    }

    /// With both JVMs' options chosen and no resident, so that greentest does the plain command's work.
    pub fn tuned(&self, subject: &Subject, program: &Path, words: &[&str]) -> Command {
        let mut command = self.command(subject, program, words);
        command.env("GREENTEST_NO_RESIDENT", (!self.is_hasty.get()).to_string());
        command.env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=4").env("MAVEN_OPTS", "-XX:+UseG1GC");
        // Where nothing is timed against the plain command, the resident and the quick JIT cut the wait. Ekstazi attaches to Maven.
        if self.is_hasty.get() {
            command.env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -Djdk.attach.allowAttachSelf=true");
            command.env("MAVEN_OPTS", "-XX:+UseSerialGC");
        }
        command
    }

    pub fn run(&self, subject: &Subject, program: &Path, words: &[&str]) -> Result<Timed> {
        timed(&mut self.tuned(subject, program, words))
    }

    pub fn plain(&self, subject: &Subject, words: &[&str]) -> Result<Timed> {
        self.run(subject, if subject.is_maven() { "mvn" } else { "cargo" }.as_ref(), words)
    }

    pub fn ours(&self, subject: &Subject, words: &[&str]) -> Result<(Timed, Value)> {
        self.ours_with(subject, words, &[])
    }

    fn ours_with(
        &self,
        subject: &Subject,
        words: &[&str],
        variables: &[(&str, &str)],
    ) -> Result<(Timed, Value)> {
        let mut command = self.tuned(subject, &self.greentest, &[words, &["--json", "--offline"]].concat());
        let timed = timed(command.envs(variables.iter().copied()))?;
        let document: Value = serde_json::from_str(&timed.stdout).with_context(|| timed.stderr.clone())?;
        ensure!(document["fallback"] == false, "greentest fell back: {}", timed.stderr);
        Ok((timed, document))
    }

    fn cases(&self, subject: &Subject, output: &str) -> Result<Vec<String>> {
        if subject.is_maven() {
            verdicts::take_surefire(&self.folder(subject))
        } else {
            Ok(verdicts::libtest(output))
        }
    }
}

/// Builds the suite online, so that every later step can be offline and finds nothing to compile.
pub fn prepare(bench: &Bench, subject: &Subject) -> Result<Value> {
    subject.lay_out(&bench.work)?;
    let first = bench.plain(subject, &["test"])?;
    ensure!(first.exit == Some(0), "{} fails by itself:\n{}{}", subject.name, first.stdout, first.stderr);
    bench.run(subject, &bench.greentest, &["forget"])?;
    bench.run(subject, &bench.greentest, &["plan"])?;
    Ok(json!(first))
}

pub fn measure(bench: &Bench, subject: &Subject) -> Result<Value> {
    let (timed, document) = bench.ours(subject, &["measure", "--runs", "2"])?;
    bench.cases(subject, "")?;
    Ok(json!({"timed": timed, "document": document}))
}

/// The plain command and greentest running and recording every unit, taking turns at going first.
pub fn pair(bench: &Bench, subject: &Subject, number: u32) -> Result<Value> {
    let plain = || -> Result<_> {
        let timed = bench.plain(subject, &["test", "--offline"])?;
        Ok((bench.cases(subject, &timed.stdout)?, timed))
    };
    let ours = || -> Result<_> {
        // A property that the JVM starts with, or under Cargo a variable, that no pass has had makes it record.
        let fresh = format!("-Dpair={}", SystemTime::UNIX_EPOCH.elapsed()?.as_secs());
        let more: &[&str] = if subject.is_maven() { &["--order=original"] } else { &["--show-build"] };
        let (timed, document) = bench.ours_with(
            subject,
            &[&["run", "--select=all"], more].concat(),
            &[("JDK_JAVA_OPTIONS", &fresh)],
        )?;
        Ok((bench.cases(subject, &timed.stderr)?, timed, document))
    };
    let ((plain_cases, plain), (our_cases, ours, document)) = if number % 2 == 1 {
        (plain()?, ours()?)
    } else {
        let first = ours()?;
        (plain()?, first)
    };
    let nextest =
        if subject.is_maven() { None } else { Some(bench.plain(subject, &["nextest", "run", "--offline"])?) };
    let differences: Vec<&String> = [(&plain_cases, &our_cases), (&our_cases, &plain_cases)]
        .into_iter()
        .flat_map(|(these, those)| these.iter().filter(|case| those.binary_search(case).is_err()))
        .collect();
    Ok(json!({
        "same": plain_cases == our_cases && plain.exit == ours.exit,
        "cases": plain_cases.len(),
        "differences": differences,
        "plain": plain,
        "ours": ours,
        "nextest": nextest.filter(|nextest| nextest.exit == Some(0)),
        "document": document,
    }))
}

/// A budget in mWh: the overhead of the full runs so far, and a share of their tests' energy.
pub fn budget(bench: &Bench, subject: &Subject, share: u32, number: u32) -> Result<Value> {
    let pairs = bench.repeats(&format!("{} pair", subject.name));
    let full = |part: &str| {
        report::median(&pairs, |pair| pair["document"]["joules"][part].as_f64())
            .context("the pairs must run first")
    };
    let milliwatt_hours = (full("overhead")? + full("tests")? * f64::from(share) / 100.0) / 3.6;
    let (timed, document) = bench.ours(
        subject,
        &["run", "--budget", &format!("{milliwatt_hours:.2}mWh"), "--seed", &number.to_string()],
    )?;
    bench.cases(subject, "")?;
    Ok(json!({"timed": timed, "document": document}))
}
