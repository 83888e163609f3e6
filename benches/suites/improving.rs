//! `greentest improve`, on planted waste and on real libraries.

use std::collections::HashMap;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::Bench;
use crate::report::show;
use crate::subjects::{Origin, SUBJECTS, Subject};
use crate::timed::timed;

const SEEDS: [u32; 3] = [1, 2, 3];
const WASTE: Subject = Subject::new("waste", Origin::Fixture("waste"));

/// Each method of the fixture, and the statement that is its waste.
const PLANTED: [(&str, Option<&str>); 6] = [
    ("Spread#of", Some("Arrays.sort(copy);")),
    ("Slug#of", Some("trace.append(")),
    ("Ledger#balanceWithFees", Some("            balance = sum(entries);")),
    ("Adler#of", None),
    ("Distance#between", None),
    ("Primes#below", None),
];

pub fn libraries() -> impl Iterator<Item = &'static Subject> {
    SUBJECTS.iter().filter(|subject| ["validator", "codec"].contains(&subject.name))
}

pub fn take(bench: &Bench) -> Result<()> {
    let step = |subject: &Subject, name: String, words: &dyn Fn() -> Result<String>| {
        let step = format!("{} improve {name}", subject.name);
        if bench.is_due(&step) {
            bench.keep(&format!("{} prepare", subject.name), || crate::steps::prepare(bench, subject))?;
            bench.keep(&step, || search(bench, subject, &words()?))?;
        }
        anyhow::Ok(())
    };
    for seed in SEEDS {
        for (method, _) in PLANTED {
            let words = format!("--method={method}\t--population=20\t--generations=5\t--seed={seed}");
            step(&WASTE, format!("{method} {seed}"), &|| Ok(words.clone()))?;
        }
        for subject in libraries() {
            step(subject, format!("affected {seed}"), &|| Ok(format!("--seed={seed}")))?;
            // With the same seed, the first generation is the same 40 variants.
            step(subject, format!("all {seed}"), &|| {
                let first = bench.result(&format!("{} improve affected {seed}", subject.name));
                let method = first.context("`affected` must run first")?["document"]["method"].take();
                Ok(format!(
                    "--seed={seed}\t--select=all\t--generations=1\t--method={}",
                    method.as_str().unwrap_or_default()
                ))
            })?;
        }
    }
    Ok(())
}

/// `words` has tabs between them.
pub fn search(bench: &Bench, subject: &Subject, words: &str) -> Result<Value> {
    let words: Vec<&str> = ["improve", "--json", "--offline"].into_iter().chain(words.split('\t')).collect();
    let timed = timed(&mut bench.command(subject, &bench.greentest, &words))?;
    let document: Value = serde_json::from_str(&timed.stdout).with_context(|| timed.stderr.clone())?;
    Ok(json!({"timed": timed, "document": document}))
}

pub fn print(bench: &Bench) {
    println!(
        "\n| Method | Waste | Searches | With a patch | Waste removed | Gains, % |\n|---|---|---|---|---|---|"
    );
    for (method, waste) in PLANTED {
        let results: Vec<Value> =
            SEEDS.iter().filter_map(|seed| bench.result(&format!("waste improve {method} {seed}"))).collect();
        let patches: Vec<&Value> = results.iter().filter_map(|it| it["document"]["patches"].get(0)).collect();
        let has_less = |patch: &&&Value| {
            let lines = |sign| {
                patch["diff"].as_str().unwrap_or_default().lines().filter(move |it| it.starts_with(sign))
            };
            let times =
                |sign| lines(sign).filter(|line| waste.is_some_and(|waste| line.contains(waste))).count();
            times('-') > times('+')
        };
        let gains: Vec<String> = patches.iter().map(|patch| percent(&patch["gain"])).collect();
        let (all, removed) = (results.len(), patches.iter().filter(has_less).count());
        println!(
            "| {method} | {} | {all} | {} | {removed} | {} |",
            waste.is_some(),
            patches.len(),
            gains.join(", ")
        );
    }
    println!(
        "\n| Suite | Seed | Method | Units | Variants | Minutes | Relative cost | Passed both ways | Gain, % |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for (subject, seed) in libraries().flat_map(|subject| SEEDS.map(|seed| (subject.name, seed))) {
        let [affected, all] =
            ["affected", "all"].map(|select| bench.result(&format!("{subject} improve {select} {seed}")));
        let Some(affected) = affected else { continue };
        let (search, minutes) =
            (&affected["document"], affected["timed"]["wall"].as_f64().map(|wall| wall / 60.0));
        let (cost, safety) = all.map(|all| against_all(search, &all["document"])).unwrap_or_default();
        let length = |name: &str| search[name].as_array().map_or(0, Vec::len);
        println!(
            "| {subject} | {seed} | {} | {} of {} | {} | {} | {} | {safety} | {} |",
            search["method"],
            length("units"),
            search["suite_units"],
            length("variants"),
            show(minutes, 1),
            show(cost, 2),
            percent(&search["patches"][0]["gain"]),
        );
    }
}

/// Over the variants that both searches tried: the ratio of their tests' cost, and how many of those that passed
/// the selected units passed them all.
fn against_all(affected: &Value, all: &Value) -> (Option<f64>, String) {
    let variants = |search: &Value| search["variants"].as_array().cloned().unwrap_or_default();
    let mut selected = HashMap::new();
    for variant in variants(affected) {
        selected.entry(variant["edits"].to_string()).or_insert(variant);
    }
    let pair = |variant: Value| Some((selected.remove(&variant["edits"].to_string())?, variant));
    let pairs: Vec<(Value, Value)> = variants(all).into_iter().filter_map(pair).collect();
    let joules = |variant: &Value| variant["test_joules"].as_f64().unwrap_or_default();
    let (few, every) =
        pairs.iter().fold((0.0, 0.0), |sums, it| (sums.0 + joules(&it.0), sums.1 + joules(&it.1)));
    let is_green = |variant: &Value| variant["fate"] == "passed" || variant["fate"] == "differs";
    let passed: Vec<_> = pairs.iter().filter(|it| is_green(&it.0)).collect();
    (
        (every > 0.0).then(|| few / every),
        format!("{} of {}", passed.iter().filter(|it| is_green(&it.1)).count(), passed.len()),
    )
}

pub fn percent(share: &Value) -> String {
    show(share.as_f64().map(|share| 100.0 * share), 0)
}
