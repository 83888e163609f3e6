//! `GREEDY_E` on 10,000 units, timed from outside: all of `greentest plan`, reading the files included.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::timed::timed;
use crate::{Bench, REPEATS};

pub const UNITS: usize = 10_000;

pub fn run(bench: &Bench) -> Result<Value> {
    let folder = bench.work.join("ordering");
    fs::create_dir_all(folder.join("units"))?;
    fs::write(
        folder.join("greentest.toml"),
        "[command]\nlist = ['find', 'units', '-type', 'f']\nrun = ['true', '{}']\n",
    )?;
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for unit in 0..UNITS {
        // 100 to 900 words from 50,000, by Zipf's law, as in source code: most are in many files.
        let length = random.random_range(100..900);
        let words = (0..length).map(|_| format!("w{:.0}", 50_000_f64.powf(random.random())));
        fs::write(folder.join(format!("units/{unit}")), words.collect::<Vec<_>>().join(" "))?;
    }
    let greentest = |words: &[&str]| {
        let mut command = Command::new(&bench.greentest);
        let timed =
            timed(command.args(words).current_dir(&folder).env("GREENTEST_HOME", bench.work.join("home")))?;
        ensure!(timed.exit == Some(0), "{}", timed.stderr);
        Ok(timed)
    };
    greentest(&["measure", "--runs", "1"])?;
    let plans: Result<Vec<_>> = (0..REPEATS)
        .map(|seed| greentest(&["plan", "--order", "greedy-e", "--seed", &seed.to_string()]))
        .collect();
    Ok(json!(plans?))
}
