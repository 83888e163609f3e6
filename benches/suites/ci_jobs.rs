//! A series of commits, each tested by one CI job with greentest and one with the plain command. Every job has a
//! fresh clone at a new path, and its own home and variables. greentest's also has the export of the job before it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::pipeline::git;
use crate::subjects::{Origin, Subject};
use crate::timed::timed;
use crate::{Bench, crate_edits, edits, steps};

const COMMITS: usize = 20;

/// Libraries with many doctests. In a fresh clone of an application, compiling would be nearly all of the cost.
const LIBRARIES: [(&str, &str); 3] = [("regex-syntax", "0.8.5"), ("semver", "1.0.26"), ("shlex", "1.3.0")];

const SUBJECTS: [Subject; 2] =
    [Subject::new("ci-service", Origin::Service), Subject::new("ci-crates", Origin::Workspace(&LIBRARIES))];

/// What the service's pom gets in addition: a coverage gate, Failsafe and git-commit-id.
const GATE: &str = "<goal>report</goal><goal>check</goal></goals><configuration><rules><rule><limits><limit>
    <counter>INSTRUCTION</counter><minimum>0.8</minimum></limit></limits></rule></rules></configuration>";
const PLUGINS: &str = "<plugins><plugin><artifactId>maven-failsafe-plugin</artifactId></plugin>
    <plugin><groupId>io.github.git-commit-id</groupId><artifactId>git-commit-id-maven-plugin</artifactId></plugin>";

#[derive(Clone, Copy, Debug)]
enum Change {
    None,
    /// A harmless edit to a method or function, drawn by seed.
    Body,
    Readme,
    /// A new test that fails; and the same, made to pass.
    FailingTest,
    PassingTest,
    /// The service gets enough untested code to fail its gate; and loses it again.
    UntestedCode,
    UntestedCodeRemoved,
    /// The service's SQL changes.
    Schema,
}

fn change(commit: usize, subject: &Subject) -> Change {
    match commit {
        1 => Change::None,
        6 | 12 | 19 => Change::Readme,
        8 => Change::FailingTest,
        9 => Change::PassingTest,
        14 if subject.is_maven() => Change::UntestedCode,
        15 if subject.is_maven() => Change::UntestedCodeRemoved,
        17 if subject.is_maven() => Change::Schema,
        _ => Change::Body,
    }
}

struct Series<'a> {
    bench: &'a Bench,
    subject: &'a Subject,
}

pub fn take(bench: &Bench) -> Result<()> {
    for subject in &SUBJECTS {
        let series = Series { bench, subject };
        for commit in 1..=COMMITS {
            let step = format!("{} commit {commit}", subject.name);
            if bench.is_due(&step) {
                bench.keep(&format!("{} prepare", subject.name), || series.prepare())?;
                bench.keep(&step, || series.commit(commit))?;
            }
        }
    }
    Ok(())
}

impl Series<'_> {
    fn origin(&self) -> PathBuf {
        self.bench.folder(self.subject)
    }

    fn export(&self, commit: usize) -> PathBuf {
        self.bench.work.join(format!("{}-{commit}.greentest", self.subject.name))
    }

    fn edit(&self, file: &str, from: &str, to: &str) -> Result<()> {
        let path = self.origin().join(file);
        let text = fs::read_to_string(&path)?;
        ensure!(text.contains(from), "{file} does not hold {from}");
        Ok(fs::write(path, text.replacen(from, to, 1))?)
    }

    /// Makes the repository, and builds it online so that every job can be offline.
    fn prepare(&self) -> Result<Value> {
        let origin = self.origin();
        steps::prepare(self.bench, self.subject)?;
        fs::write(origin.join(".gitignore"), "target\n")?;
        fs::write(origin.join("README.md"), "")?;
        git(&origin, &["init", "-q"])?;
        git(&origin, &["commit", "-q", "--allow-empty", "-m", "0"])?;
        if self.subject.is_maven() {
            self.edit("pom.xml", "<goal>report</goal>\n            </goals>", GATE)?;
            self.edit("pom.xml", "<plugins>", PLUGINS)?;
            self.edit(
                "src/test/java/shop/ShopApplicationTest.java",
                "ShopApplicationTest",
                "ShopApplicationIT",
            )?;
            let tests = origin.join("src/test/java/shop");
            fs::rename(tests.join("ShopApplicationTest.java"), tests.join("ShopApplicationIT.java"))?;
            let built = self.bench.plain(self.subject, &["verify"])?;
            ensure!(built.exit == Some(0), "{}", built.stdout);
        }
        Ok(Value::Null)
    }

    fn apply(&self, commit: usize) -> Result<()> {
        let (origin, is_maven) = (self.origin(), self.subject.is_maven());
        let write = |file: &str, text: String| Ok(fs::write(origin.join(file), text)?);
        let test = |sum: u32| {
            if is_maven {
                let body = format!("@org.junit.jupiter.api.Test void adds() {{ assert 1 + 1 == {sum}; }}");
                write(
                    "src/test/java/shop/SumTest.java",
                    format!("package shop;\nclass SumTest {{ {body} }}\n"),
                )
            } else {
                fs::create_dir_all(origin.join("crates/shlex/tests"))?;
                write(
                    "crates/shlex/tests/sum.rs",
                    format!("#[test] fn adds() {{ assert_eq!(1 + 1, {sum}); }}\n"),
                )
            }
        };
        let untested = "src/main/java/shop/Untested.java";
        match change(commit, self.subject) {
            Change::None => Ok(()),
            Change::Body if is_maven => {
                edits::methods(&origin).get(commit).context("no method")?.edit_body(&origin)
            }
            Change::Body => {
                let function = &crate_edits::functions(&origin)[commit - 1];
                crate_edits::start_body_with(function, &format!("core::hint::black_box({commit});"), &origin)
            }
            Change::Readme => write("README.md", format!("Commit {commit}\n")),
            Change::FailingTest => test(3),
            Change::PassingTest => test(2),
            Change::UntestedCode => {
                let body = "System.gc(); ".repeat(2000);
                write(untested, format!("package shop;\nclass Untested {{ void run() {{ {body} }} }}\n"))
            }
            Change::UntestedCodeRemoved => Ok(fs::remove_file(origin.join(untested))?),
            Change::Schema => self.edit("src/main/resources/schema/chair.sql", "VARCHAR(80)", "VARCHAR(90)"),
        }
    }

    fn commit(&self, commit: usize) -> Result<Value> {
        let origin = self.origin();
        // Start from the commit before, in case this step was cut short earlier.
        let before = if commit == 1 { "HEAD".to_owned() } else { format!("commit-{}", commit - 1) };
        git(&origin, &["reset", "-q", if commit == 1 { "--soft" } else { "--hard" }, &before])?;
        self.apply(commit)?;
        self.follow_advice(commit)?;
        git(&origin, &["add", "-A"])?;
        git(&origin, &["commit", "-q", "--allow-empty", "-m", &commit.to_string()])?;
        git(&origin, &["tag", "-f", &format!("commit-{commit}")])?;
        let result = json!({"change": format!("{:?}", change(commit, self.subject)),
            "plain": self.plain_job(commit)?, "ours": self.our_job(commit)?});
        eprintln!("  {}", row(commit, &result));
        Ok(result)
    }

    /// Adds to `greentest.toml` the lines that the last job has advised.
    fn follow_advice(&self, commit: usize) -> Result<()> {
        let last =
            self.bench.result(&format!("{} commit {}", self.subject.name, commit - 1)).unwrap_or_default();
        let file = self.origin().join("greentest.toml");
        let mut settings: toml::Table = fs::read_to_string(&file).unwrap_or_default().parse()?;
        for line in last["ours"]["advice"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            for (key, names) in line.parse::<toml::Table>()? {
                let known = settings.entry(key).or_insert(Vec::<String>::new().into());
                known
                    .as_array_mut()
                    .context("no list")?
                    .extend(names.as_array().cloned().unwrap_or_default());
            }
        }
        Ok(if settings.is_empty() { Ok(()) } else { fs::write(file, settings.to_string()) }?)
    }

    fn plain_job(&self, commit: usize) -> Result<Value> {
        let job = Job::new(self, commit)?;
        let (program, goal) = if self.subject.is_maven() { ("mvn", "verify") } else { ("cargo", "test") };
        let run = timed(job.command(program.as_ref(), &[goal]).args(job.tool_options()))?;
        Ok(json!({"exit": run.exit, "cpu": run.cpu, "coverage": job.coverage()}))
    }

    fn our_job(&self, commit: usize) -> Result<Value> {
        let (job, greentest) = (Job::new(self, commit)?, &self.bench.greentest);
        let import =
            (commit > 1).then(|| timed(job.command(greentest, &["import"]).arg(self.export(commit - 1))));
        let mut command = job.command(greentest, &["--json", "--select=affected"]);
        let run = timed(command.args(job.tool_options()).args(self.subject.is_maven().then_some("verify")))?;
        let export = timed(job.command(greentest, &["export"]).arg(self.export(commit)))?;
        let document: Value = serde_json::from_str(&run.stdout).with_context(|| run.stderr.clone())?;
        ensure!(document["fallback"] == false && export.exit == Some(0), "{}{}", run.stderr, export.stderr);
        let ran = document["tests"].as_array().into_iter().flatten().filter(|unit| unit["attempts"] != 0);
        Ok(json!({
            "exit": run.exit,
            "cpu": import.transpose()?.iter().chain([&run, &export]).map(|it| it.cpu).sum::<f64>(),
            "coverage": job.coverage(),
            "ran": ran.map(|unit| json!([unit["id"], unit["reason"]])).collect::<Vec<_>>(),
            "advice": run.stderr.lines().filter(|line| line.starts_with("  ignore-")).collect::<Vec<_>>(),
            "export_bytes": fs::metadata(self.export(commit))?.len(),
        }))
    }
}

/// A new machine, as far as one folder can stand for one. The downloads and the toolchain are linked into it.
struct Job<'a> {
    series: &'a Series<'a>,
    folder: tempfile::TempDir,
    number: usize,
}

impl<'a> Job<'a> {
    fn new(series: &'a Series<'a>, number: usize) -> Result<Self> {
        let job = Self { series, folder: tempfile::tempdir()?, number };
        git(job.folder.path(), &["clone", "-q", &series.origin().to_string_lossy(), "clone"])?;
        let home = env::home_dir().context("no home")?;
        fs::create_dir(job.path("home"))?;
        symlink(home.join(".m2/repository"), job.path("jars"))?;
        for (variable, name) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            let folder = env::var_os(variable).map_or_else(|| home.join(name), PathBuf::from);
            symlink(folder, job.path("home").join(name))?;
        }
        Ok(job)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self, program: &Path, words: &[&str]) -> Command {
        let mut command = self.series.bench.command(self.series.subject, program, words);
        command.current_dir(self.path("clone")).env("HOME", self.path("home"));
        command.env_remove("GREENTEST_HOME").env_remove("CARGO_HOME").env_remove("RUSTUP_HOME");
        command
            .envs([("CI", "true"), ("GITHUB_ACTIONS", "true")])
            .env("GITHUB_WORKSPACE", self.path("clone"));
        // The last stands for a variable of the team's own, which greentest cannot know.
        command
            .envs(["GITHUB_RUN_ID", "GITHUB_SHA", "IMAGE_TAG"].map(|name| (name, self.number.to_string())));
        command
    }

    fn tool_options(&self) -> impl Iterator<Item = String> {
        let repository = format!("-Dmaven.repo.local={}", self.path("jars").display());
        iter::once("--offline".to_owned()).chain(self.series.subject.is_maven().then_some(repository))
    }

    /// The lines of `JaCoCo`'s report, which has every counter of every class.
    fn coverage(&self) -> Vec<String> {
        let report = fs::read_to_string(self.path("clone/target/site/jacoco/jacoco.csv")).unwrap_or_default();
        let mut lines: Vec<String> = report.lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }
}

fn cpu(job: &Value) -> f64 {
    job["cpu"].as_f64().unwrap_or(f64::NAN)
}

fn row(commit: usize, result: &Value) -> String {
    let (plain, ours) = (&result["plain"], &result["ours"]);
    format!(
        "| {commit} | {} | {} | {} | {} | {} | {:.1} | {:.2} | {} |",
        result["change"].as_str().unwrap_or_default(),
        plain["exit"],
        ours["exit"],
        plain["coverage"] == ours["coverage"],
        ours["ran"].as_array().map_or(0, Vec::len),
        cpu(plain),
        cpu(ours) / cpu(plain),
        ours["advice"],
    )
}

pub fn print(bench: &Bench) {
    for subject in &SUBJECTS {
        let commits = bench.repeats(&format!("{} commit", subject.name));
        let Some(last) = commits.last() else { continue };
        println!(
            "\n| Commit | Change | Plain exit | Ours | Same coverage | Units run | Plain, CPU s | Ratio | Advice |"
        );
        println!("|---|---|---|---|---|---|---|---|---|");
        for (result, commit) in commits.iter().zip(1..) {
            println!("{}", row(commit, result));
        }
        let total = |tool: &str| commits.iter().map(|result| cpu(&result[tool])).sum::<f64>();
        let (ratio, bytes) = (total("ours") / total("plain"), &last["ours"]["export_bytes"]);
        println!(
            "\n{}: {ratio:.3} of the plain command in all. The last export has {bytes} bytes.",
            subject.name
        );
    }
}
