//! What the predictions are worth: the order on seeded faults, the paper's experiment, and scoring at scale.

use std::collections::HashMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::report::{median, show};
use crate::subjects::{Origin, SUBJECTS, Subject};
use crate::{Bench, REPEATS, faults};

const ORDERS: [&str; 3] = ["auto", "cheapest", "greedy-e"];
pub const PAPERS_SUBJECT: &str = "maven";
const TIMED_OUT: i32 = 124;
const CLASSES: usize = 5000;
const METHODS: usize = 20;

fn matrix(subject: &Subject, part: &str) -> Result<Vec<Value>> {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("benches/matrices/{}-{part}.jsonl", subject.name));
    Ok(fs::read_to_string(path)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

/// Plans a run of everything with each fault of the committed matrix in place. The plan goes by this machine's
/// profiles, and is scored by the matrix's joules, so that no order gains from the noise in its own figures.
pub fn order(bench: &Bench, subject: &Subject) -> Result<Value> {
    let (project, units) = (bench.folder(subject), matrix(subject, "units")?);
    let by_id: HashMap<&Value, &Value> = units.iter().map(|unit| (&unit["id"], unit)).collect();
    let plan = |order: &str, seed: u64| -> Result<Vec<&Value>> {
        let (_, plan) =
            bench.ours(subject, &["plan", "--select=all", "--order", order, "--seed", &seed.to_string()])?;
        let planned =
            plan["tests"].as_array().into_iter().flatten().filter(|unit| unit["outcome"] == "planned");
        let planned: Vec<&Value> = planned.filter_map(|unit| by_id.get(&unit["id"]).copied()).collect();
        ensure!(planned.len() == units.len(), "the plan has {} of {} units", planned.len(), units.len());
        Ok(planned)
    };
    // These two do not look at the change.
    let cheapest = plan(ORDERS[1], 0)?;
    let greedy = (0..REPEATS).map(|seed| plan(ORDERS[2], seed.into())).collect::<Result<Vec<_>>>()?;
    let (all, mut scores) = (faults::all(&project), Vec::new());
    for known in matrix(subject, "faults")? {
        let (id, number) = (&known["id"], known["id"].as_u64().context("a fault has no number")?);
        let fault = &all[usize::try_from(number)? - 1];
        ensure!(
            known["file"] == json!(fault.file) && known["line"] == fault.line,
            "the matrix has another {id}"
        );
        let auto = fault.during(&project, || plan(ORDERS[0], number))?;
        let greedy = greedy.iter().map(|order| apfd_e(order, id)).sum::<f64>() / f64::from(REPEATS);
        scores.push(json!({"id": id, "auto": apfd_e(&auto, id), "cheapest": apfd_e(&cheapest, id), "greedy-e": greedy}));
    }
    Ok(json!(scores))
}

fn apfd_e(order: &[&Value], fault: &Value) -> f64 {
    let joules = |units: &[&Value]| units.iter().filter_map(|unit| unit["joules"].as_f64()).sum::<f64>();
    let reveals = |unit: &&Value| unit["faults"].as_array().is_some_and(|faults| faults.contains(fault));
    let first = order.iter().position(reveals);
    first.map_or(0.0, |first| (joules(&order[first..]) - joules(&order[first..=first]) / 2.0) / joules(order))
}

/// Goes on with a round of a Maven for each class, which is too long for one step. True once it is complete.
pub fn measure_isolated(bench: &Bench, subject: &Subject) -> Result<bool> {
    let greentest = bench.greentest.to_string_lossy();
    let words = ["--foreground", "9m", &greentest, "measure", "--runs=1", "--isolate=true", "--offline"];
    let timed = bench.run(subject, Path::new("timeout"), &words)?;
    ensure!(matches!(timed.exit, Some(0 | TIMED_OUT)), "{}{}", timed.stdout, timed.stderr);
    Ok(timed.exit == Some(0))
}

/// `evaluate`, on the profiles that every suite gets, or on one round with a Maven for each class.
pub fn paper(bench: &Bench, subject: &Subject, is_isolated: bool) -> Result<Value> {
    let isolate = format!("--isolate={is_isolated}");
    let evaluated = bench.run(subject, &bench.greentest, &["evaluate", "--json", "--offline", &isolate])?;
    serde_json::from_str(&evaluated.stdout).context(evaluated.stderr)
}

/// `greentest flaky` on generated classes, whose tests call helpers in their own class, its base and others.
pub fn scoring(bench: &Bench) -> Result<Value> {
    let subject = &Subject::new("scoring", Origin::Fixture(""));
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let doubtful = ["Thread.sleep(5);", "new Socket();", "Files.delete(path);", "System.nanoTime();"];
    for class in 0..CLASSES {
        let (package, base) = (class / 100, class / 100 * 100);
        let heir = if class == base { String::new() } else { format!("extends Helper{base}") };
        let mut text =
            format!("package p{package};\nclass Helper{class} {heir} {{ static void help{class}() {{}} }}\n");
        writeln!(
            text,
            "class C{class}Test extends Helper{class} {{ @BeforeEach void open() {{ help{base}(); }}"
        )?;
        for method in 0..METHODS {
            let other = random.random_range(0..CLASSES);
            writeln!(
                text,
                "  @Test void test{method}() throws Exception {{\n    Helper{other}.help{other}();"
            )?;
            for _ in 0..random.random_range(3..15) {
                // Names of two parts from 5,000, by Zipf's law.
                let [a, b, c, d] = [(); 4].map(|()| name(5000_f64.powf(random.random())));
                writeln!(
                    text,
                    "    assertEquals(\"{a}\", subject.get{b}{c}({d}.DEFAULT, {method})); // {a} {b}"
                )?;
            }
            writeln!(
                text,
                "    {}\n  }}",
                doubtful.choose(&mut random).filter(|_| method == 0).unwrap_or(&"")
            )?;
        }
        let path = bench.folder(subject).join(format!("src/test/java/p{package}/C{class}Test.java"));
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, text + "}\n")?;
    }
    let score = |_| {
        let timed = bench.run(subject, &bench.greentest, &["flaky", "--json"])?;
        let found = timed.stdout.matches("\"score\"").count();
        ensure!(found == CLASSES * METHODS, "found {found} tests: {}", timed.stderr);
        Ok(timed)
    };
    Ok(json!((0..REPEATS).map(score).collect::<Result<Vec<_>>>()?))
}

/// A word for each whole number.
fn name(number: f64) -> String {
    let letters: String =
        format!("{number:.0}").bytes().map(|digit| char::from(digit - b'0' + b'a')).collect();
    format!("W{letters}")
}

pub fn print(bench: &Bench) {
    let row = |name: &str, faults: &[Value]| {
        let mean =
            |order| faults.iter().filter_map(|it| it[order].as_f64()).sum::<f64>() / faults.len() as f64;
        println!(
            "| {name} | {} | {} |",
            faults.len(),
            ORDERS.map(|order| format!("{:.3}", mean(order))).join(" | ")
        );
    };
    println!("\n| APFD_e | Faults | {} |\n|---|---|---|---|---|", ORDERS.join(" | "));
    let mut all = Vec::new();
    for subject in &SUBJECTS {
        if let Some(Value::Array(faults)) = bench.result(&format!("{} auto", subject.name)) {
            row(subject.name, &faults);
            all.extend(faults);
        }
    }
    row("all", &all);

    println!(
        "\n| Profiles | Units | mWh in all | Saved over the first 1 to 27% | at 27% | at 50% |\n|---|---|---|---|---|---|"
    );
    for profiles in ["shared", "isolated"] {
        let Some(result) = bench.result(&format!("{PAPERS_SUBJECT} paper {profiles}")) else { continue };
        let saved =
            |percent: usize| result["saving"][percent - 1]["saved"].as_f64().map(|share| 100.0 * share);
        let [least, most] = [f64::min, f64::max].map(|pick| show((1..=27).filter_map(saved).reduce(pick), 0));
        let (energy, units) =
            (show(result["joules"].as_f64().map(|joules| joules / 3.6), 0), &result["units"]);
        let [at_27, at_50] = [27, 50].map(|percent| show(saved(percent), 0));
        println!("| {profiles} | {units} | {energy} | {least} to {most}% | {at_27}% | {at_50}% |");
    }

    if let Some(Value::Array(runs)) = bench.result("scoring") {
        let [cpu, wall, megabytes] =
            ["cpu", "wall", "megabytes"].map(|it| show(median(&runs, |run| run[it].as_f64()), 1));
        println!(
            "\n`flaky` on {} tests: {cpu} s of CPU, {wall} s of wall time, {megabytes} MB.",
            CLASSES * METHODS
        );
    }
}
