//! Faults of every kind, seeded in Rust crates. After each, greentest and then `cargo test` run. A fault is missed
//! unless every test that fails under Cargo has failed under greentest too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::rust_lines::{self, Line, Place};
use crate::subjects::{Origin, Subject};
use crate::timed::{Timed, timed};
use crate::{Bench, faults};

const SUBJECTS: [Subject; 6] = [
    Subject { faults: 70, ..Subject::new("semver-1", Origin::Crate("semver", "1.0.26")) },
    Subject { faults: 50, ..Subject::new("sha2", Origin::Crate("sha2", "0.10.9")) },
    Subject { faults: 50, ..Subject::new("humantime", Origin::Crate("humantime", "2.2.0")) },
    Subject { faults: 50, ..Subject::new("shlex", Origin::Crate("shlex", "1.3.0")) },
    Subject { faults: 50, ..Subject::new("target-lexicon", Origin::Crate("target-lexicon", "0.13.2")) },
    Subject { faults: 30, ..Subject::new("crc32fast", Origin::Crate("crc32fast", "1.4.2")) },
];

/// The places take turns. Functions get the most, since only they are selected by what a test can reach.
const TURNS: [Place; 14] = [
    Place::Body,
    Place::Constant,
    Place::TraitImpl,
    Place::Static,
    Place::Generic,
    Place::Type,
    Place::Body,
    Place::Macro,
    Place::TraitImpl,
    Place::Doctest,
    Place::Generic,
    Place::BuildScript,
    Place::Body,
    Place::DataFile,
];

/// So that one long table does not crowd out the rest.
const MAX_FAULTS_IN_FILE: usize = 40;

struct Fault {
    line: Line,
    /// What the line's file becomes.
    content: Vec<u8>,
}

pub fn take(bench: &Bench) -> Result<()> {
    for subject in &SUBJECTS {
        let step = |number: usize| format!("{} seeded {number}", subject.name);
        if !(1..=subject.faults).any(|number| bench.is_due(&step(number))) {
            continue;
        }
        subject.lay_out(&bench.work)?;
        let first = limited(bench, subject, &bench.greentest, &["run"])?;
        ensure!(first.exit == Some(0), "{} fails by itself:\n{}", subject.name, first.stderr);
        for (fault, number) in all(&bench.folder(subject)).iter().zip(1..=subject.faults) {
            if bench.is_due(&step(number)) {
                bench.keep(&step(number), || try_fault(bench, subject, fault))?;
            }
        }
    }
    Ok(())
}

/// Runs a command in which a fault can use only so much memory and time.
fn limited(bench: &Bench, subject: &Subject, program: &Path, words: &[&str]) -> Result<Timed> {
    let mut command =
        bench.command(subject, "sh".as_ref(), &["-c", "ulimit -d 4000000; ulimit -t 20; exec \"$@\"", "sh"]);
    timed(command.arg(program).args(words).arg("--no-fail-fast"))
}

fn try_fault(bench: &Bench, subject: &Subject, fault: &Fault) -> Result<Value> {
    let file = bench.folder(subject).join(&fault.line.file);
    let original = fs::read(&file)?;
    fs::write(&file, &fault.content)?;
    let ours = limited(bench, subject, &bench.greentest, &["run", "--json", "--rerun-policy=none"]);
    let plain = limited(bench, subject, "cargo".as_ref(), &["test"]);
    fs::write(&file, original)?;

    let (ours, plain) = (ours?, plain?);
    let document: Value = serde_json::from_str(&ours.stdout).with_context(|| ours.stderr.clone())?;
    ensure!(document["fallback"] == false, "{}", ours.stderr);
    let units = || document["tests"].as_array().into_iter().flatten();
    let failed: BTreeSet<&str> = units()
        .filter_map(|unit| unit["cases"]["failed"].as_array())
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    let failed_plainly: Vec<&str> = plain
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("---- ")?.strip_suffix(" stdout ----"))
        .collect();
    let missed: Vec<&&str> = failed_plainly.iter().filter(|name| !failed.contains(*name)).collect();
    Ok(json!({
        "line": fault.line,
        "exit": ours.exit,
        "plain_exit": plain.exit,
        "compiles": document["verdict"] != "build-failed",
        "failing_tests": failed_plainly.len(),
        "missed_tests": missed,
        "has_left_out_tests": units().any(|unit| unit["outcome"] == "unaffected" || unit["cases"]["unaffected"] != 0),
    }))
}

/// Every fault that a crate offers, shuffled, with the places in turn for as long as each lasts.
fn all(project: &Path) -> Vec<Fault> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut lines: Vec<(Line, String)> =
        rust_lines::all(project).into_iter().filter_map(|line| Some((line.clone(), spoil(&line)?))).collect();
    lines.shuffle(&mut random);
    let mut counts: BTreeMap<(PathBuf, u8), usize> = BTreeMap::new();
    lines.retain(|(line, _)| {
        let count = counts.entry((line.file.clone(), line.place as u8)).or_default();
        *count += 1;
        *count <= MAX_FAULTS_IN_FILE
    });
    let in_code = lines.into_iter().filter_map(|(line, new)| {
        let content = line.replace_in(&fs::read_to_string(project.join(&line.file)).ok()?, &new).into();
        Some(Fault { line, content })
    });
    let mut pool: Vec<Fault> = in_code.chain(data_faults(project, &mut random)).collect();
    let mut ordered = Vec::new();
    for place in TURNS.iter().cycle().take(pool.len() * TURNS.len()) {
        ordered
            .extend(pool.iter().position(|fault| fault.line.place == *place).map(|index| pool.remove(index)));
    }
    ordered
}

/// For each data file of the tests, a fault that changes one bit of it.
fn data_faults(project: &Path, random: &mut ChaCha8Rng) -> Vec<Fault> {
    let mut files: Vec<PathBuf> =
        ignore::Walk::new(project.join("tests")).flatten().map(ignore::DirEntry::into_path).collect();
    files.retain(|file| file.is_file() && file.extension().is_some_and(|it| it != "rs"));
    files.sort();
    let spoil = |path: &PathBuf| {
        let mut content = fs::read(path).ok().filter(|content| !content.is_empty())?;
        let index = random.random_range(0..content.len());
        content[index] ^= 1;
        let file = path.strip_prefix(project).ok()?.to_owned();
        Some(Fault {
            line: Line {
                file,
                number: 0,
                place: Place::DataFile,
                opens_function: false,
                text: String::new(),
            },
            content,
        })
    };
    files.iter().cycle().take(2 * files.len()).filter_map(spoil).collect()
}

fn spoil(line: &Line) -> Option<String> {
    let swap = |pairs: &[(&str, &str)]| {
        let code = line.text.split('"').next()?;
        pairs.iter().find(|(from, _)| code.contains(from)).map(|(from, to)| line.text.replacen(from, to, 1))
    };
    let literal_after = |start: &str| {
        let (before, value) = line.text.split_once(start)?;
        Some(format!("{before}{start}{}", faults::spoil_literal(value)?))
    };
    match line.place {
        Place::Type => {
            swap(&[("u64", "u32"), ("u32", "u16"), ("usize", "u8"), ("U32", "U28"), (",\n", " = 90,\n")])
        }
        Place::Constant | Place::Static if line.text.contains(" = ") => literal_after(" = "),
        _ => swap(&faults::SWAPS).or_else(|| literal_after("")).filter(|_| !line.opens_function),
    }
}

pub fn print(bench: &Bench) {
    let trials: Vec<Value> =
        SUBJECTS.iter().flat_map(|it| bench.repeats(&format!("{} seeded", it.name))).collect();
    let mut by_place: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
    for trial in &trials {
        for place in [trial["line"]["place"].as_str().unwrap_or_default(), "total"] {
            by_place.entry(place).or_default().push(trial);
        }
    }
    println!(
        "\n| Place | Seeded | Do not compile | Fail a test | Of those, with tests left out | Failing tests | Missed |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (place, trials) in by_place {
        let count = |test: fn(&Value) -> bool| trials.iter().filter(|trial| test(trial)).count();
        let counts = [
            trials.len(),
            count(|it| it["compiles"] == false),
            count(|it| it["compiles"] == true && it["plain_exit"] != 0),
            count(|it| it["compiles"] == true && it["plain_exit"] != 0 && it["has_left_out_tests"] == true),
            trials.iter().filter_map(|it| usize::try_from(it["failing_tests"].as_u64()?).ok()).sum(),
            count(|it| it["exit"] != it["plain_exit"] || it["missed_tests"] != json!([])),
        ];
        println!("| {place} | {} |", counts.map(|it| it.to_string()).join(" | "));
    }
}
