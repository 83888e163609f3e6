//! The saving that `greentest report` states, beside the one that is measured from outside.
//!
//! A series of edits is made to two of greentest's copies of a suite. One always has the machine to itself. For the
//! other, busy threads compete for the CPUs during the first half of the series, and during `measure --baseline`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{hint, thread};

use serde_json::Value;

use crate::report::show;

/// The names of the two copies, and their keys in a result.
pub const QUIET: &str = "greentest";
pub const LOADED: &str = "loaded";

/// Runs `work`, beside a busy thread for each CPU if `is_loaded`. The threads are this process's own, so their time
/// is in no command's figure.
pub fn with_load<T>(is_loaded: bool, work: impl FnOnce() -> T) -> T {
    let threads = if is_loaded { thread::available_parallelism().map_or(1, usize::from) } else { 0 };
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    hint::spin_loop();
                }
            });
        }
        let result = work();
        is_done.store(true, Ordering::Relaxed);
        result
    })
}

/// `result` has the `steps`, each with the cost of the `plain` command and of both copies; and for each copy the cost
/// of its `baseline`, and the output of its `report`.
pub fn print(name: &str, result: &Value) {
    let steps = || result["steps"].as_array().into_iter().flatten();
    let cpu = |tool: &str| steps().filter_map(|step| step[tool]["cpu"].as_f64()).sum::<f64>();
    println!(
        "\n| {name} | Saving in the report, % | From outside, % | Modelled joules, in all |\n|---|---|---|---|"
    );
    for copy in [QUIET, LOADED] {
        let joules = |name: &str| result[copy]["report"]["net_savings"][name].as_f64();
        let (saved, plain) = (joules("joules"), joules("plain_joules"));
        let spent = result[copy]["baseline"]["cpu"].as_f64().map(|baseline| baseline + cpu(copy));
        println!(
            "| {copy} | {} | {} | {} |",
            show(saved.zip(plain).map(|(saved, plain)| 100.0 * saved / plain), 1),
            show(spent.map(|spent| 100.0 * (1.0 - spent / cpu("plain"))), 1),
            show(saved.zip(plain).map(|(saved, plain)| plain - saved), 0),
        );
    }
}
