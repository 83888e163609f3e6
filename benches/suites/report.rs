//! The results so far, as Markdown tables.

use serde_json::Value;

use crate::subjects::SUBJECTS;
use crate::{Bench, SHARES, ordering};

pub fn median(runs: &[Value], figure: impl Fn(&Value) -> Option<f64>) -> Option<f64> {
    let mut figures: Vec<f64> = runs.iter().filter_map(figure).collect();
    figures.sort_by(f64::total_cmp);
    Some(f64::midpoint(*figures.get(figures.len().checked_sub(1)? / 2)?, figures[figures.len() / 2]))
}

pub fn most(runs: &[Value], figure: impl Fn(&Value) -> Option<f64>) -> Option<f64> {
    runs.iter().filter_map(figure).reduce(f64::max)
}

pub fn show(figure: Option<f64>, decimals: usize) -> String {
    figure.map_or_else(|| "-".to_owned(), |figure| format!("{figure:.decimals$}"))
}

pub fn units(run: &Value) -> impl Iterator<Item = &Value> {
    run["document"]["tests"].as_array().into_iter().flatten()
}

pub fn print(bench: &Bench) {
    println!(
        "| Suite | Pairs | Units | Cases | Same verdicts | Plain CPU s | CPU ratio | User CPU ratio | Wall ratio | Peak MB | nextest CPU | nextest wall |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|---|---|");
    for subject in &SUBJECTS {
        let pairs = bench.repeats(&format!("{} pair", subject.name));
        let Some(first) = pairs.first() else { continue };
        let ratio = |tool: &str, time: &str| {
            show(median(&pairs, |pair| Some(pair[tool][time].as_f64()? / pair["plain"][time].as_f64()?)), 2)
        };
        let cells = [
            subject.name.to_owned(),
            pairs.len().to_string(),
            units(first).count().to_string(),
            first["cases"].to_string(),
            format!("{} of {}", pairs.iter().filter(|pair| pair["same"] == true).count(), pairs.len()),
            show(median(&pairs, |pair| pair["plain"]["cpu"].as_f64()), 1),
            ratio("ours", "cpu"),
            ratio("ours", "user_cpu"),
            ratio("ours", "wall"),
            show(most(&pairs, |pair| pair["ours"]["megabytes"].as_f64()), 0),
            ratio("nextest", "cpu"),
            ratio("nextest", "wall"),
        ];
        println!("| {} |", cells.join(" | "));
    }

    println!(
        "\n| Suite | Share | Runs | Budget mWh | Median over, % | Worst, % | Units run | Refused though it fitted | Fits in the final rest |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for (subject, share) in SUBJECTS.iter().flat_map(|subject| SHARES.map(|share| (subject, share))) {
        let runs = bench.repeats(&format!("{} budget {share}", subject.name));
        if !runs.is_empty() {
            println!(
                "| {} | {share}% | {} | {} |",
                subject.name,
                runs.len(),
                budget_cells(&runs).join(" | ")
            );
        }
    }

    if let Some(Value::Array(plans)) = bench.result("ordering") {
        let [wall, megabytes] =
            ["wall", "megabytes"].map(|figure| median(&plans, |plan| plan[figure].as_f64()));
        println!(
            "\n`plan --order greedy-e` on {} units: {} s, {} MB.",
            ordering::UNITS,
            show(wall, 2),
            show(megabytes, 0)
        );
    }
}

fn budget_cells(runs: &[Value]) -> [String; 6] {
    let limit = |run: &Value| run["document"]["budget"]["joules"].as_f64();
    let rest = |run: &Value| Some(limit(run)? - run["document"]["joules"]["total"].as_f64()?);
    let over = |run: &Value| Some(-100.0 * rest(run)? / limit(run)?);
    // Counts deferred units whose predicted price is within what `left` says there was.
    let fitting = |left: &dyn Fn(&Value, &Value) -> Option<f64>| {
        let fits = |run: &Value, unit: &Value| {
            unit["deferral"]["price"].as_f64().zip(left(run, unit)).is_some_and(|(price, left)| price <= left)
        };
        runs.iter().flat_map(|run| units(run).filter(move |unit| fits(run, unit))).count().to_string()
    };
    [
        show(median(runs, |run| Some(limit(run)? / 3.6)), 1),
        show(median(runs, over), 1),
        show(most(runs, over), 1),
        show(
            median(runs, |run| Some(units(run).filter(|unit| unit["outcome"] != "deferred").count() as f64)),
            0,
        ),
        fitting(&|_, unit| unit["deferral"]["left"].as_f64()),
        fitting(&|run, _| rest(run)),
    ]
}
