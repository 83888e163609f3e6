//! `report --html`: one self-contained page, which needs no network and is readable without JavaScript.

mod chart;

use std::io::Write;

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use self::chart::Chart;
use super::console::or_dash;
use super::content::{self, Table, energy, percent};
use crate::domain::cost::{Energy, count};
use crate::evaluation::Comparison;
use crate::report::overview::{NetSavings, Overview, UnitRow};

const BARS: usize = 12;
const ROWS: usize = 25;

pub fn write(mut to: impl Write, overview: &Overview, orders: Option<&Comparison>) -> Result<()> {
    let risen = overview.against.iter().flat_map(|against| content::increases(against, ROWS));
    let hot = overview.hotspots.iter().flat_map(|hotspots| content::hotspots(hotspots, ROWS));
    let modules = overview.modules.iter().map(|it| (it.id.as_str(), it.joules.0, it.overhead_joules.0));
    let units = overview.tests.iter().filter_map(|it| Some((it.id.as_str(), it.profile_joules?.0, 0.0)));
    let context = json!({
        "project": overview.project,
        "date": overview.time.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        "measured": overview.meter.measured,
        "says": {
            "meter": content::meter(overview),
            "full_run": content::full_run(overview),
            "savings": content::savings(overview),
            "trend": content::trend(overview),
            "carbon": content::carbon(overview),
            "gate": overview.against.as_ref().map(content::increases_verdict),
            "spread": concentration(overview),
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
        "fixtures": content::fixtures(overview, ROWS),
        "flaky": content::flaky(overview, ROWS),
        "hot": hot.collect::<Vec<Table>>(),
        "units": overview.tests.iter().map(|unit| row(overview, unit)).collect::<Vec<Value>>(),
    });
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.add_global("style", minijinja::Value::from_safe_string(include_str!("page.css").to_owned()));
    environment.add_global("script", minijinja::Value::from_safe_string(include_str!("page.js").to_owned()));
    // The `.html` in the template's name makes minijinja escape every value.
    let page = environment.render_named_str("page.html", include_str!("page.html"), Serde(&context))?;
    Ok(writeln!(to, "{page}")?)
}

fn cards(overview: &Overview) -> Value {
    let (total, savings) = (overview.joules.total, overview.net_savings);
    let overhead = overview.joules.overhead.zip(total).filter(|(_, total)| total.0 > 0.0);
    let basis = |it: NetSavings| format!("net and estimated, in {}", count(it.runs, "run"));
    json!([
        ["A full run", or_dash(total.map(Energy)), count(overview.tests.len(), "unit")],
        [
            "Overhead",
            or_dash(overhead.map(|(part, total)| percent(part.0 / total.0))),
            "building and starting"
        ],
        [
            "Energy saved",
            or_dash(savings.map(|it| energy(it.saving.joules))),
            savings.map_or_else(|| "unknown without a baseline".to_owned(), basis)
        ],
        [
            "Carbon saved",
            or_dash(savings.map(|it| it.grams)),
            format!("estimated, at {}", overview.carbon.grams_per_kwh)
        ],
        ["Flaky units", overview.flaky().len(), "seen to fail and then pass"],
    ])
}

/// A sentence that says how few units use half of the energy.
fn concentration(overview: &Overview) -> String {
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

/// The data of a bar chart. Each of `parts` describes one module or unit: its name, the joules of its tests and
/// the joules of its overhead.
fn bars(parts: Vec<(&str, f64, f64)>) -> Vec<Value> {
    let longest_bar = parts.iter().map(|it| it.1 + it.2).fold(f64::MIN_POSITIVE, f64::max);
    let names: Vec<&str> = parts.iter().map(|it| it.0).collect();
    let bar = |(name, tests, overhead): (&str, f64, f64)| {
        let [tests_width, overhead_width] =
            [tests, overhead].map(|joules| format!("{:.1}", 100.0 * joules / longest_bar));
        let figure = energy(meters::Joules(tests + overhead));
        json!({
            "id": name,
            "name": short_name(name, &names),
            "figure": figure,
            "tests": tests_width,
            "overhead": overhead_width,
        })
    };
    parts.into_iter().map(bar).collect()
}

/// A class's simple name, with as much of its package and module as tells it apart from the others in `all`.
fn short_name<'a>(id: &'a str, all: &[&str]) -> &'a str {
    let package = split_package(id).0;
    let mut starts = package.rmatch_indices(['.', '/']).map(|(at, _)| at);
    let is_unique = |at: &usize| !all.iter().any(|other| *other != id && other.ends_with(&id[*at..]));
    starts.find(is_unique).map_or(id, |at| &id[at + 1..])
}

/// A row of the table of all units. Each cell is its text and its sort key.
fn row(overview: &Overview, unit: &UnitRow) -> Value {
    let key = |figure: Option<f64>| format!("{:.5e}", figure.unwrap_or(-1.0));
    let joules = key(unit.profile_joules.map(|joules| joules.0));
    let (package, name) = split_package(unit.id.as_str());
    json!({
        "package": package,
        "name": name,
        "outcome": or_dash(unit.outcome.as_ref()),
        "cells": [
            [or_dash(unit.profile_joules.map(Energy)), joules],
            [or_dash(unit.profile_joules.map(|it| format!("{:.1}%", 100.0 * overview.share(it)))), joules],
            [content::interval(unit), key(unit.interval_joules.map(|[low, high]| (high - low).0))],
            [content::time(unit), key(unit.seconds)],
            [unit.samples, unit.samples],
            [unit.flaky_runs, unit.flaky_runs],
        ],
    })
}

/// Splits a class's id in two, so that the page can emphasise the second part: first the module and package, then
/// the simple name. Any other id stays whole.
fn split_package(id: &str) -> (&str, &str) {
    let (package, name) = id.split_at(id.rfind('.').map_or(0, |dot| dot + 1));
    let is_class =
        name.starts_with(char::is_uppercase) && name.chars().all(|it| it.is_alphanumeric() || it == '_');
    if is_class { (package, name) } else { ("", id) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_with_one_name_are_told_apart() {
        let all = ["a/x.cart.ApiTest", "a/x.till.ApiTest", "a/x.OneTest", "b/x.OneTest", "a/x.OtherApiTest"];
        let expected = ["cart.ApiTest", "till.ApiTest", "a/x.OneTest", "b/x.OneTest", "OtherApiTest"];
        assert_eq!(all.map(|id| short_name(id, &all)), expected);
    }

    #[test]
    fn only_a_class_is_parted_from_its_package() {
        assert_eq!(split_package("shop/org.shop.CartTest"), ("shop/org.shop.", "CartTest"));
        for whole in ["CartTest", "tests/test_cart.py", "shop/lib::cart", "v1.Two words", "ends."] {
            assert_eq!(split_package(whole), ("", whole));
        }
    }
}
