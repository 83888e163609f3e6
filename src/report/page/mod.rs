//! The report as one HTML page that needs no network, and reads well without its script.

mod chart;

use std::io::Write;

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use self::chart::Chart;
use super::console::or_dash;
use super::findings::{self, Table, energy, percent};
use crate::domain::cost::{Energy, count};
use crate::evaluation::Comparison;
use crate::report::overview::{Overview, UnitRow};

const BARS: usize = 12;
const ROWS: usize = 25;

pub fn write(mut to: impl Write, overview: &Overview, orders: Option<&Comparison>) -> Result<()> {
    let risen = overview.against.iter().flat_map(|against| findings::increases(against, ROWS));
    let hot = overview.hotspots.iter().flat_map(|hotspots| findings::hotspots(hotspots, ROWS));
    let modules = overview.modules.iter().map(|it| (it.id.as_str(), it.joules.0, it.overhead_joules.0));
    let units = overview.tests.iter().filter_map(|it| Some((it.id.as_str(), it.profile_joules?.0, 0.0)));
    let facts = json!({
        "project": overview.project,
        "date": overview.time.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        "measured": overview.meter.measured,
        "says": {
            "meter": findings::meter(overview),
            "full_run": findings::full_run(overview),
            "savings": findings::savings(overview),
            "trend": findings::trend(overview),
            "carbon": findings::carbon(overview),
            "gate": overview.against.as_ref().map(findings::gate),
            "spread": spread(overview),
        },
        "cards": cards(overview),
        "risen": risen.collect::<Vec<Table>>(),
        "modules": bars(modules.take(BARS).collect()),
        "costliest": bars(units.take(BARS).collect()),
        "distribution": Chart::distribution(overview),
        "history": Chart::history(overview),
        "orders": orders.map(|orders| json!({
            "seeds": count(orders.seeds as usize, "seed"),
            "budget": Chart::within_budget(orders),
            "saving": Chart::saving(orders),
        })),
        "flaky": findings::flaky(overview, ROWS),
        "hot": hot.collect::<Vec<Table>>(),
        "units": overview.tests.iter().map(|unit| row(overview, unit)).collect::<Vec<Value>>(),
    });
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_global("style", minijinja::Value::from_safe_string(include_str!("page.css").to_owned()));
    environment.add_global("script", minijinja::Value::from_safe_string(include_str!("page.js").to_owned()));
    // It is the name's ending that has every value escaped.
    let page = environment.render_named_str("page.html", include_str!("page.html"), Serde(&facts))?;
    Ok(writeln!(to, "{page}")?)
}

fn cards(overview: &Overview) -> Value {
    let (total, savings) = (overview.joules.total, overview.savings);
    let overhead = overview.joules.overhead.zip(total).filter(|(_, total)| total.0 > 0.0);
    let has_saved = savings.joules.0 > 0.0;
    json!([
        ["A full run", or_dash(total.map(Energy)), count(overview.tests.len(), "unit")],
        [
            "Overhead",
            or_dash(overhead.map(|(part, total)| percent(part.0 / total.0))),
            "building and starting"
        ],
        [
            "Energy saved",
            or_dash(has_saved.then(|| energy(savings.joules))),
            format!("estimated, in {}", count(savings.runs, "run"))
        ],
        [
            "Carbon saved",
            or_dash(has_saved.then_some(savings.grams)),
            format!("estimated, at {}", overview.carbon.grams_per_kwh)
        ],
        ["Flaky units", overview.flaky().len(), "seen to fail and then pass"],
    ])
}

/// How few units hold half of the energy.
fn spread(overview: &Overview) -> String {
    let joules: Vec<f64> = overview.tests.iter().filter_map(|unit| Some(unit.profile_joules?.0)).collect();
    let mut left = joules.iter().sum::<f64>() / 2.0;
    let few = joules
        .iter()
        .take_while(|&&joules| {
            let before = left;
            left -= joules;
            before > 0.0
        })
        .count();
    format!("Half of the units' energy goes to {few} of {}.", count(joules.len(), "unit"))
}

/// Each has a name, and the joules of its tests and of its overhead.
fn bars(parts: Vec<(&str, f64, f64)>) -> Vec<Value> {
    let most = parts.iter().map(|it| it.1 + it.2).fold(f64::MIN_POSITIVE, f64::max);
    let bar = |(name, tests, overhead): (&str, f64, f64)| {
        let [own, more] = [tests, overhead].map(|joules| format!("{:.1}", 100.0 * joules / most));
        let figure = energy(meters::Joules(tests + overhead));
        json!({"id": name, "name": split(name).1, "figure": figure, "tests": own, "overhead": more})
    };
    parts.into_iter().map(bar).collect()
}

/// Each cell has its text, and what it is sorted by.
fn row(overview: &Overview, unit: &UnitRow) -> Value {
    let key = |figure: Option<f64>| format!("{:.5e}", figure.unwrap_or(-1.0));
    let joules = key(unit.profile_joules.map(|joules| joules.0));
    let (package, name) = split(unit.id.as_str());
    json!({
        "package": package,
        "name": name,
        "outcome": or_dash(unit.outcome.as_ref()),
        "cells": [
            [or_dash(unit.profile_joules.map(Energy)), joules],
            [or_dash(unit.profile_joules.map(|it| format!("{:.1}%", 100.0 * overview.share(it)))), joules],
            [findings::interval(unit), key(unit.interval_joules.map(|[low, high]| (high - low).0))],
            [findings::time(unit), key(unit.seconds)],
            [unit.samples, unit.samples],
            [unit.flaky_runs, unit.flaky_runs],
        ],
    })
}

/// Parts a class's own name from its module and package, which would crowd it out. Any other name stays whole.
fn split(id: &str) -> (&str, &str) {
    let (package, name) = id.split_at(id.rfind('.').map_or(0, |dot| dot + 1));
    let is_class =
        name.starts_with(char::is_uppercase) && name.chars().all(|it| it.is_alphanumeric() || it == '_');
    if is_class { (package, name) } else { ("", id) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_class_is_parted_from_its_package() {
        assert_eq!(split("shop/org.shop.CartTest"), ("shop/org.shop.", "CartTest"));
        for whole in ["CartTest", "tests/test_cart.py", "shop/lib::cart", "v1.Two words", "ends."] {
            assert_eq!(split(whole), ("", whole));
        }
    }
}
