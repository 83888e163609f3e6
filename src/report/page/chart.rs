//! Computes the geometry of the page's charts, in SVG coordinates. `page.html` draws them.

use meters::Joules;
use serde::Serialize;

use crate::domain::cost::{Energy, count};
use crate::evaluation::Comparison;
use crate::report::overview::{Overview, Run};

/// `WIDTH` and `HEIGHT` give the size of the plotting area. The template puts the labels around that area.
const WIDTH: f64 = 440.0;
const HEIGHT: f64 = 170.0;

const MAX_RUNS: usize = 60;

/// The histogram's bins are logarithmic, two for each power of ten.
const BINS_PER_DECADE: f64 = 2.0;
const SMALLEST_MILLIWATT_HOURS: f64 = 1e-4;

#[derive(Default, Serialize)]
pub struct Chart {
    label: &'static str,
    x_ticks: Vec<(f64, String)>,
    y_ticks: Vec<(f64, String)>,
    boxes: Vec<Shape>,
    lines: Vec<(String, String)>,
}

#[derive(Serialize)]
struct Shape {
    x: f64,
    y: f64,
    width: f64,
    height: f64,
    class: &'static str,
    title: String,
}

impl Shape {
    /// A bar in column `index` of `columns`. `from` and `to` are fractions of the chart's height.
    fn new(index: usize, columns: usize, [from, to]: [f64; 2], class: &'static str, title: String) -> Self {
        let step = WIDTH / columns as f64;
        let width = (step * 0.8).min(48.0);
        let x = step * (index as f64 + 0.5) - width / 2.0;
        let [x, y, width, height] =
            [x, HEIGHT * (1.0 - to), width, HEIGHT * (to - from).max(0.0)].map(round_to_tenths);
        Self { x, y, width, height, class, title }
    }
}

impl Chart {
    pub fn distribution(overview: &Overview) -> Option<Self> {
        let class = |joules: Joules| {
            (joules.milliwatt_hours().max(SMALLEST_MILLIWATT_HOURS).log10() * BINS_PER_DECADE).floor()
        };
        let mut classes: Vec<f64> =
            overview.tests.iter().filter_map(|unit| unit.profile_joules.map(class)).collect();
        classes.sort_by(f64::total_cmp);
        let (first, last) = (*classes.first()?, *classes.last()?);
        let all: Vec<f64> =
            (0..40).map(|step| first + f64::from(step)).take_while(|&class| class <= last).collect();
        let size = |class: f64| classes.iter().filter(|&&it| (it - class).abs() < 0.5).count();
        let top = round_up(all.iter().map(|&class| size(class) as f64).fold(4.0, f64::max));
        let edge = |class: f64| two_significant_digits(10_f64.powf(class / BINS_PER_DECADE));
        let column = |(index, &class): (usize, &f64)| {
            let title =
                format!("{} from {} to {} mWh", count(size(class), "unit"), edge(class), edge(class + 1.0));
            Shape::new(index, all.len(), [0.0, size(class) as f64 / top], "tests", title)
        };
        let tick = |index: usize| {
            (round_to_tenths(WIDTH * index as f64 / all.len() as f64), edge(first + index as f64))
        };
        Some(Self {
            label: "mWh for one run of a unit",
            x_ticks: (0..=all.len()).step_by(all.len().div_ceil(8)).map(tick).collect(),
            y_ticks: y_axis_ticks(0.0, top, two_significant_digits),
            boxes: all.iter().enumerate().map(column).collect(),
            ..Self::default()
        })
    }

    pub fn history(overview: &Overview) -> Option<Self> {
        let runs: Vec<(&Run, Joules)> =
            overview.runs.iter().filter_map(|run| Some((run, run.joules?))).collect();
        let runs = &runs[runs.len().saturating_sub(MAX_RUNS)..];
        let bar_top = |&(run, joules): &(&Run, Joules)| {
            run.plain_joules.filter(|plain| *plain > joules).unwrap_or(joules)
        };
        let top = round_up(runs.iter().map(|run| bar_top(run).milliwatt_hours()).reduce(f64::max)?);
        let mut boxes = Vec::new();
        for (index, pair @ &(run, joules)) in runs.iter().enumerate() {
            let when = run.time.strftime("%Y-%m-%d %H:%M UTC");
            let title = format!(
                "{when}: {}, {}, {} run",
                run.verdict,
                Energy(joules),
                count(run.ran as usize, "unit")
            );
            let levels = [Joules(0.0), run.test_joules.unwrap_or_default(), joules, bar_top(pair)];
            let levels = levels.map(|joules| joules.milliwatt_hours() / top);
            let tests = if run.verdict == "passed" { "tests" } else { "failed" };
            for (class, ends) in [tests, "overhead", "saved"].into_iter().zip(levels.windows(2)) {
                boxes.push(Shape::new(index, runs.len(), [ends[0], ends[1]], class, title.clone()));
            }
        }
        let hours = runs.last()?.0.time.duration_since(runs[0].0.time).as_hours();
        let format = if hours < 24 { "%H:%M" } else { "%b %-d" };
        let date = |index: usize| {
            (
                round_to_tenths(WIDTH * (index as f64 + 0.5) / runs.len() as f64),
                runs[index].0.time.strftime(format).to_string(),
            )
        };
        let x_ticks = (0..runs.len()).step_by(runs.len().div_ceil(5)).map(date).collect();
        Some(Self {
            label: "mWh for each run, the latest last",
            x_ticks,
            y_ticks: y_axis_ticks(0.0, top, two_significant_digits),
            boxes,
            ..Self::default()
        })
    }

    pub fn within_budget(orders: &Comparison) -> Self {
        let curve = |order: &String| {
            let points = orders.within_budget.iter().map(|it| (it.share_of_energy, it.share_of_tests[order]));
            (order.clone(), line(points, 0.0))
        };
        let lines = orders.within_budget[0].share_of_tests.keys().map(curve).collect();
        Self::of_shares("budget, as a share of the tests' energy", 0.0, lines)
    }

    pub fn saving(orders: &Comparison) -> Self {
        let points = || orders.saving.iter().filter_map(|it| Some((it.share_of_tests, it.saved?.max(-1.0))));
        let bottom = if points().any(|point| point.1 < -0.005) { -1.0 } else { 0.0 };
        Self::of_shares(
            "share of the units run",
            bottom,
            vec![("greedy-e".to_owned(), line(points(), bottom))],
        )
    }

    fn of_shares(label: &'static str, bottom: f64, lines: Vec<(String, String)>) -> Self {
        let percent = |share: f64| format!("{:.0}%", 100.0 * share);
        let x_ticks = [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| (WIDTH * share, percent(share))).into();
        Self { label, x_ticks, y_ticks: y_axis_ticks(bottom, 1.0, percent), lines, ..Self::default() }
    }
}

fn line(points: impl Iterator<Item = (f64, f64)>, bottom: f64) -> String {
    let point = |(x, y): (f64, f64)| format!("{:.1},{:.1}", WIDTH * x, HEIGHT * (1.0 - y) / (1.0 - bottom));
    points.map(point).collect::<Vec<_>>().join(" ")
}

fn y_axis_ticks(bottom: f64, top: f64, label: impl Fn(f64) -> String) -> Vec<(f64, String)> {
    [0.0, 0.25, 0.5, 0.75, 1.0]
        .map(|share| (HEIGHT * (1.0 - share), label(bottom + (top - bottom) * share)))
        .into()
}

/// Rounds the top of an axis up so that its four ticks above zero are round numbers: 70 becomes 80.
fn round_up(figure: f64) -> f64 {
    let quarter = figure.max(1e-9) / 4.0;
    let decade = 10_f64.powf(quarter.log10().floor());
    4.0 * decade * (quarter / decade).ceil()
}

/// Formats to two significant digits.
fn two_significant_digits(figure: f64) -> String {
    format!("{figure:.1e}").parse::<f64>().unwrap_or(figure).to_string()
}

fn round_to_tenths(length: f64) -> f64 {
    (length * 10.0).round() / 10.0
}
