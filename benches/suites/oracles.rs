//! Two checks of recording that need no seeded fault. Run alone in a new JVM, a test class enters every method
//! and uses every file that it needs. What greentest recorded for it in a shared JVM must include them all.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use globset::{GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::recorded::{self, Facts};
use crate::strace::{self, Trace, Use};
use crate::subjects::{SUBJECTS, Subject};
use crate::timed::timed;
use crate::{Bench, faults, steps};

const SUITES: [&str; 3] = ["validator", "codec", "spring"];
const ALONE: &str = "-DreuseForks=false";
const CLASS_FOLDERS: [&str; 2] = ["target/classes/", "target/test-classes/"];

/// What needs no fact of its own, besides the JDK, which is a setting of every pass, and what the JVM made itself.
const EXEMPT: [&str; 5] = [
    // The kernel's files: clocks, chance and the size of the machine.
    "/{proc,sys,dev}{,/**}",
    // The system's libraries, which start the JVM, and what they read to do so.
    "{/lib/*/lib*.so*,/lib64/lib*.so*,/etc/ld.so.*,/etc/nsswitch.conf,/usr/lib/*/gconv/*,/usr/{lib,share}/locale/**}",
    // Each JVM's own counters and attach files, which are named after its process.
    "{/tmp/hsperfdata_*,/tmp/hsperfdata_*/*,/tmp/.java_pid*,**/.attach_pid*}",
    // Unless an option asks for these, the JVM looks for them only to warn that it ignores them.
    "**/{.hotspotrc,.hotspot_compiler}",
    // Surefire's temporary files and jars, which come from its configuration; its reports' folder and dumps; and its `ps`.
    "{**/target/surefire/*,**/target/surefire-reports,**/target/surefire-reports/*.dump,/bin/ps,/usr/bin/ps}",
];

/// The JVM reads these as it starts. greentest asks it for what it has made of them, and records that.
const ASKED: [(&str, &str); 3] = [
    ("/etc/localtime", "the JVM's time zone"),
    ("/etc/timezone", "the JVM's time zone"),
    ("/etc/passwd", "the options of the JVM"),
];

#[derive(Default, Serialize, Deserialize)]
struct Findings {
    classes: usize,
    /// Classes with no pass from the shared JVM that could let them be skipped.
    always_run: Vec<String>,
    /// This and `files` count each once for every class that uses it.
    methods: usize,
    files: usize,
    /// What was not recorded, with the classes that need it.
    holes: BTreeMap<String, BTreeSet<String>>,
}

struct Places {
    root: PathBuf,
    local_repository: PathBuf,
    jdk: PathBuf,
    exempt: GlobSet,
}

pub fn take(bench: &Bench) -> Result<()> {
    for subject in SUBJECTS.iter().filter(|subject| SUITES.contains(&subject.name)) {
        let step = format!("{} oracles", subject.name);
        if bench.is_due(&step) {
            bench.keep(&format!("{} prepare", subject.name), || steps::prepare(bench, subject))?;
            faults::repair(&bench.folder(subject))?;
            bench.keep(&step, || bench.hastily(|| check(bench, subject)))?;
        }
    }
    Ok(())
}

fn check(bench: &Bench, subject: &Subject) -> Result<Value> {
    // The store and the traces stay here, for looking into a hole.
    let scratch = bench.work.join("oracles").join(subject.name);
    if scratch.exists() {
        fs::remove_dir_all(&scratch)?;
    }
    let places = Places::new(bench, subject)?;
    let traces = trace(bench, subject, &scratch, &places.jdk)?;
    let shared = record(bench, subject, &scratch, &[])?;
    let alone = record(bench, subject, &scratch, &[ALONE])?;
    let untraced: Vec<&String> = shared.keys().filter(|class| !traces.contains_key(*class)).collect();
    ensure!(untraced.is_empty(), "there is no trace of {untraced:?}");

    let mut findings = Findings::default();
    for (class, trace) in &traces {
        let Some(facts) = shared.get(class).filter(|facts| !facts.proves_nothing()) else {
            findings.always_run.push(class.clone());
            continue;
        };
        findings.classes += 1;
        findings.check_methods(
            class,
            facts,
            alone.get(class).with_context(|| format!("{class} has no pass alone"))?,
        );
        findings.check_files(class, facts, trace, &places);
    }
    ensure!(findings.methods > 0 && findings.files > 0, "no method or no file was checked");
    Ok(json!(findings))
}

/// Cargo puts its own folders on `LD_LIBRARY_PATH`, and each JVM would search them all.
fn command(bench: &Bench, subject: &Subject, program: &Path, words: &[&str]) -> Command {
    let mut command = bench.tuned(subject, program, words);
    command.env_remove("LD_LIBRARY_PATH");
    command
}

/// Runs each class alone under the plain command.
fn trace(bench: &Bench, subject: &Subject, scratch: &Path, jdk: &Path) -> Result<BTreeMap<String, Trace>> {
    let wrapper = strace::wrapper(scratch, jdk)?;
    // The parent pom of Apache Commons sets Surefire's `jvm` from a property of its own.
    let [jvm, commons] =
        ["jvm", "commons.surefire.java"].map(|name| format!("-D{name}={}", wrapper.display()));
    let run =
        timed(&mut command(bench, subject, "mvn".as_ref(), &["test", "--offline", ALONE, &jvm, &commons]))?;
    ensure!(run.exit == Some(0), "{} fails under strace:\n{}{}", subject.name, run.stdout, run.stderr);
    let traces = strace::traces(scratch)?;
    ensure!(!traces.is_empty(), "Surefire did not start {}", wrapper.display());
    Ok(traces)
}

/// Runs every class with a store of its own, so that the other steps' passes play no part.
fn record(
    bench: &Bench,
    subject: &Subject,
    scratch: &Path,
    more: &[&str],
) -> Result<BTreeMap<String, Facts>> {
    let document = |command: &mut Command| -> Result<Value> {
        let timed = timed(command.env("GREENTEST_HOME", scratch.join("home")))?;
        serde_json::from_str(&timed.stdout).context(timed.stderr)
    };
    let words = [&["run", "--json", "--select=all", "--order=original", "--offline"], more].concat();
    let run =
        document(command(bench, subject, &bench.greentest, &words).env("GREENTEST_NO_RESIDENT", "true"))?;
    ensure!(run["verdict"] == "passed" && run["fallback"] == false, "greentest did not record: {run}");
    let doctor = document(
        Command::new(&bench.greentest).args(["doctor", "--json"]).current_dir(bench.folder(subject)),
    )?;
    let mut passes =
        recorded::latest(doctor["store"].as_str().context("greentest names no store")?.as_ref())?;
    // A class with no tests has a pass too, but gets no JVM of its own.
    let units = run["tests"].as_array().into_iter().flatten();
    let classes: BTreeSet<&str> = units.filter_map(|unit| unit["id"].as_str()?.rsplit('/').next()).collect();
    passes.retain(|class, _| classes.contains(class.as_str()));
    Ok(passes)
}

impl Findings {
    fn hole(&mut self, class: &str, what: String) {
        self.holes.entry(what).or_default().insert(class.to_owned());
    }

    /// A `code` fact stands for all the methods of a class.
    fn check_methods(&mut self, class: &str, shared: &Facts, alone: &Facts) {
        for method in alone.names("method") {
            self.methods += 1;
            let owner = method.split('.').next().unwrap_or(method);
            if !shared.has(&["method"], method) && !shared.has(&["code"], owner) {
                self.hole(class, format!("enters `{method}`"));
            }
        }
        for owner in alone.names("code").filter(|owner| !shared.has(&["code"], owner)) {
            self.hole(class, format!("uses all the code of `{owner}`"));
        }
    }

    fn check_files(&mut self, class: &str, shared: &Facts, trace: &Trace, places: &Places) {
        let named = ["file", "presence", "listing"].into_iter().flat_map(|kind| shared.names(kind));
        let mut paths: Vec<PathBuf> =
            named.map(|name| places.root.join(name)).filter(|path| path.exists()).collect();
        paths.extend(trace.uses.iter().filter(|(used, _)| *used == Use::Reads).map(|(_, path)| path.clone()));
        let folders: BTreeSet<&Path> = paths.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        for (used, path) in &trace.uses {
            // Resolving a path checks each folder on the way. If one went, so would the file below it.
            let is_on_the_way = *used == Use::Checks && folders.contains(path.as_path());
            // The JVM resolves each entry of the class path, which is a setting of every pass.
            let is_entry = *used == Use::Checks && CLASS_FOLDERS.iter().any(|folder| path.ends_with(folder));
            if is_on_the_way || is_entry || trace.has_made(path) || places.needs_no_fact(path) {
                continue;
            }
            self.files += 1;
            let name = &places.name(path);
            let (verb, kinds): (_, &[&str]) = match used {
                Use::Reads => ("reads", &["file"]),
                Use::Lists => ("lists", &["listing"]),
                Use::Checks => ("checks", &["file", "presence", "listing"]),
                Use::Misses => ("misses", &["file", "presence", "listing"]),
            };
            match on_class_path(name) {
                _ if shared.has(kinds, name) => {}
                _ if ASKED
                    .iter()
                    .any(|&(file, setting)| file == name && shared.has(&["setting"], setting)) => {}
                Some(file) if covers_class_file(shared, *used, file) || is_scanned(shared, file, path) => {}
                // Loading one class misses, checks and reads files in several folders, which is one hole.
                Some(file) => self.hole(class, format!("looks up `{file}` on the class path")),
                None => self.hole(class, format!("{verb} `{name}`")),
            }
        }
    }
}

fn on_class_path(name: &str) -> Option<&str> {
    CLASS_FOLDERS.iter().find_map(|folder| Some(name.split_once(folder)?.1))
}

/// A `package` fact says which classes there are, so it covers a search for one but not reading it.
/// Every `method` fact comes with a `class` fact, and a `hierarchy` fact covers loading a class that is not used.
fn covers_class_file(facts: &Facts, used: Use, file: &str) -> bool {
    let Some(class) = file.strip_suffix(".class") else { return false };
    let package = class.rsplit_once('/').map_or("", |(package, _)| package);
    facts.has(&["class", "hierarchy", "code"], class)
        || (used == Use::Misses && facts.has(&["package"], package))
}

/// A `scan` fact covers the folders and class files in and below its package. A trace does not show whether a class
/// file was read to scan it or to load it, so in such a package only the check of methods can find a hole.
/// A missing name with no extension is taken for a package, since a scan looks for each in every class folder.
fn is_scanned(facts: &Facts, file: &str, path: &Path) -> bool {
    let file = Path::new(file);
    file.extension().map_or(!path.is_file(), |extension| extension == "class")
        && facts.names("scan").any(|package| file.starts_with(package))
}

impl Places {
    fn new(bench: &Bench, subject: &Subject) -> Result<Self> {
        // Surefire would start the JDK that Maven runs on.
        let version = bench.plain(subject, &["-B", "-v"])?.stdout;
        let jdk = version.lines().find_map(|line| line.split_once(", runtime: "));
        let mut exempt = GlobSet::builder();
        for pattern in EXEMPT {
            exempt.add(GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build()?);
        }
        Ok(Self {
            root: bench.folder(subject).canonicalize()?,
            local_repository: env::home_dir().context("no home")?.join(".m2/repository"),
            jdk: jdk.context("Maven does not name its JDK")?.1.into(),
            exempt: exempt.build()?,
        })
    }

    /// The name that a fact about this path has.
    fn name(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.root), path.strip_prefix(&self.local_repository)) {
            _ if path == self.root => ".".to_owned(),
            (Ok(inside), _) => inside.display().to_string(),
            (_, Ok(inside)) => format!("<local repository>/{}", inside.display()),
            _ => path.display().to_string(),
        }
    }

    fn needs_no_fact(&self, path: &Path) -> bool {
        path.starts_with(&self.jdk) || self.exempt.is_match(path)
    }
}

pub fn print(bench: &Bench) {
    let result =
        |suite| Some((suite, serde_json::from_value(bench.result(&format!("{suite} oracles"))?).ok()?));
    let results: Vec<(&str, Findings)> = SUITES.into_iter().filter_map(result).collect();
    if results.is_empty() {
        return;
    }
    println!(
        "\n| Suite | Classes checked | Classes that always run | Methods checked | Files checked | Holes |"
    );
    println!("|---|---|---|---|---|---|");
    for (suite, Findings { classes, always_run, methods, files, holes }) in &results {
        println!("| {suite} | {classes} | {} | {methods} | {files} | {} |", always_run.len(), holes.len());
    }
    if results.iter().any(|(_, findings)| !findings.holes.is_empty()) {
        println!("\n| Suite | Hole | Classes | The first of them |\n|---|---|---|---|");
    }
    for (suite, findings) in &results {
        for (hole, classes) in &findings.holes {
            println!(
                "| {suite} | {hole} | {} | {} |",
                classes.len(),
                classes.first().map_or("", String::as_str)
            );
        }
    }
}
