//! The sentences and tables of `greentest report`, independent of format. The terminal, Markdown and HTML reports
//! each render them.

use std::time::Duration;

use meters::Joules;
use serde::Serialize;

use super::console::or_dash;
use super::meter_label;
use crate::domain::cost::{Energy, Time, count};
use crate::domain::hotspot::Hotspots;
use crate::domain::saving::{Basis, NetSaving};
use crate::report::overview::{Increase, IncreaseCheck, NetSavings, Overview, Trend, UnitRow};

/// Columns of figures, followed by a column of names.
#[derive(Serialize)]
pub struct Table {
    pub title: String,
    pub headings: &'static [&'static str],
    pub rows: Vec<Row>,
    /// How many rows were cut off.
    pub more: usize,
}

#[derive(Serialize)]
pub struct Row {
    /// greentest formats these figures itself, so they need no escaping.
    pub figures: Vec<String>,
    /// The name comes from the project, so a renderer must escape it.
    pub name: String,
    /// Shown after the name. It must be escaped too.
    pub remark: String,
}

impl Table {
    /// `None` if there are no rows.
    pub fn new(
        title: &str,
        headings: &'static [&'static str],
        max_rows: usize,
        rows: impl Iterator<Item = Row>,
    ) -> Option<Self> {
        let mut rows: Vec<Row> = rows.collect();
        let more = rows.len().saturating_sub(max_rows);
        rows.truncate(max_rows);
        (!rows.is_empty()).then(|| Self { title: title.to_owned(), headings, rows, more })
    }
}

fn row(figures: impl IntoIterator<Item = String>, name: &impl ToString, remark: &str) -> Row {
    Row { figures: figures.into_iter().collect(), name: name.to_string(), remark: remark.to_owned() }
}

pub fn energy(joules: Joules) -> String {
    Energy(joules).to_string()
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

pub fn interval(unit: &UnitRow) -> String {
    or_dash(
        unit.interval_joules
            .map(|[low, high]| format!("{} to {}", energy(low).trim_end_matches(" mWh"), Energy(high))),
    )
}

pub fn time(unit: &UnitRow) -> String {
    or_dash(unit.seconds.map(|seconds| Time(Duration::from_secs_f64(seconds))))
}

pub fn costliest(overview: &Overview, max_rows: usize) -> Option<Table> {
    let rows = overview.tests.iter().filter_map(|unit| {
        let joules = unit.profile_joules?;
        let figures = [
            energy(joules),
            percent(overview.share(joules)),
            interval(unit),
            time(unit),
            unit.samples.to_string(),
        ];
        Some(row(figures, &unit.id, ""))
    });
    Table::new(
        "Costliest units",
        &["mean", "share", "95% interval", "time", "samples", "unit"],
        max_rows,
        rows,
    )
}

pub fn fixtures(overview: &Overview, max_rows: usize) -> Option<Table> {
    let rows = overview.fixtures.iter().filter_map(|fixture| {
        let joules = fixture.joules?;
        Some(row([energy(joules), percent(overview.share(joules))], &fixture.name, ""))
    });
    Table::new("Shared set-up", &["mean", "share", "fixture"], max_rows, rows)
}

pub fn modules(overview: &Overview, max_rows: usize) -> Option<Table> {
    let rows = overview.modules.iter().filter(|_| overview.modules.len() > 1).map(|it| {
        let figures = [
            energy(it.joules),
            percent(overview.share(it.joules)),
            energy(it.overhead_joules),
            it.units.to_string(),
        ];
        row(figures, &it.id, "")
    });
    Table::new("Modules", &["tests", "share", "overhead", "units", "module"], max_rows, rows)
}

pub fn flaky(overview: &Overview, max_rows: usize) -> Option<Table> {
    let rows = overview.flaky().into_iter().map(|unit| {
        let cases: Vec<&str> =
            unit.flaky_cases.iter().map(String::as_str).filter(|it| !it.is_empty()).take(3).collect();
        row(
            [unit.flaky_runs.to_string(), or_dash(unit.profile_joules.map(Energy))],
            &unit.id,
            &cases.join(", "),
        )
    });
    Table::new("Flaky units", &["flaky runs", "a rerun costs", "unit"], max_rows, rows)
}

pub fn increases(against: &IncreaseCheck, max_rows: usize) -> impl Iterator<Item = Table> {
    let table = move |title: &str, units: &[Increase]| {
        let rows = units.iter().map(|it| {
            let rise = (it.before_joules.0 > 0.0)
                .then(|| format!("+{}", percent(it.joules.0 / it.before_joules.0 - 1.0)));
            row(
                [energy(it.before_joules), energy(it.joules), or_dash(rise)],
                &it.id,
                it.doubt.unwrap_or_default(),
            )
        });
        Table::new(title, &["before", "now", "rise", "unit"], max_rows, rows)
    };
    [table("Energy rose", &against.increases), table("Over the limit, but in doubt", &against.doubtful)]
        .into_iter()
        .flatten()
}

pub fn hotspots(hotspots: &Hotspots, max_rows: usize) -> impl Iterator<Item = Table> {
    let share = |joules: Joules| percent(joules.0 / hotspots.joules.0.max(f64::MIN_POSITIVE));
    let hot = hotspots.methods.iter().filter(|it| it.own_joules.0 > 0.0).map(|it| {
        let names: Vec<&str> =
            it.units.iter().take(2).filter_map(|unit| unit.as_str().rsplit('.').next()).collect();
        let figures = [
            energy(it.own_joules),
            share(it.own_joules),
            energy(it.total_joules),
            it.units.len().to_string(),
        ];
        row(
            figures,
            &it.id,
            &format!("{}{}", names.join(", "), if it.units.len() > 2 { ", ..." } else { "" }),
        )
    });
    let mut mocks: Vec<_> =
        hotspots.methods.iter().filter_map(|it| Some((it.mock.as_ref()?, &it.id))).collect();
    mocks.sort_by(|a, b| b.0.saved_joules.0.total_cmp(&a.0.saved_joules.0));
    let mocks = mocks.into_iter().map(|(mock, id)| {
        row([energy(mock.saved_joules), share(mock.saved_joules), mock.units.to_string()], id, "")
    });
    let hot =
        Table::new("Hot methods", &["in it", "share", "and under it", "units", "method"], max_rows, hot);
    let mocks = Table::new(
        "Candidates for mocking",
        &["would save", "share", "units passing", "method"],
        max_rows,
        mocks,
    );
    [hot, mocks].into_iter().flatten()
}

/// All the tables that have a row.
pub fn tables(overview: &Overview, max_rows: usize) -> impl Iterator<Item = Table> {
    let main_tables = [costliest, fixtures, modules, flaky].map(|table| table(overview, max_rows));
    let risen = overview.against.iter().flat_map(move |against| increases(against, max_rows.max(50)));
    main_tables.into_iter().flatten().chain(risen)
}

pub fn meter(overview: &Overview) -> String {
    let machines = match overview.machines {
        1 => String::new(),
        several => format!(
            " Of {several} kinds of machine, each unit has the profile from the one that ran it last."
        ),
    };
    format!("Energy is {}.{machines}", meter_label(&overview.meter))
}

pub fn full_run(overview: &Overview) -> String {
    let [total, tests, overhead] = [overview.joules.total, overview.joules.tests, overview.joules.overhead]
        .map(|joules| joules.map_or_else(|| "unknown".to_owned(), energy));
    let unknown = match overview.tests.iter().filter(|unit| unit.profile_joules.is_none()).count() {
        0 => String::new(),
        unknown => format!(" Not in that, for having no profile: {}.", count(unknown, "unit")),
    };
    let units = count(overview.tests.len(), "unit");
    format!(
        "By the profiles, a full run of {units} takes {total} (tests {tests}, overhead {overhead}).{unknown}"
    )
}

pub fn trend(overview: &Overview) -> String {
    let Some(Trend { runs, recent_joules: recent, earlier_joules: earlier }) = overview.trend else {
        return "A trend needs two runs.".to_owned();
    };
    let (recent, earlier) = (Energy(recent), Energy(earlier));
    match runs {
        1 => format!("The last run took {recent}, and the one before it {earlier}."),
        _ => format!("The median of the last {runs} runs is {recent}; of the {runs} before them, {earlier}."),
    }
}

/// A sentence without its full stop. `verbs` are for a saving and for a loss, such as "Saved" and "Used".
pub fn net_saving(saving: NetSaving, [saved, used]: [&str; 2]) -> String {
    let (amount, share) = (Energy(Joules(saving.joules.0.abs())), percent(saving.share().abs()));
    let plain = Energy(saving.plain_joules);
    let other = match saving.basis {
        Basis::Baseline => format!("the plain command's {plain}, as estimated from `measure --baseline`"),
        Basis::FullRuns => format!("{plain}, as estimated from greentest's own undisturbed full runs"),
    };
    if saving.joules.0 < 0.0 {
        format!("{used} {amount} ({share}) more than {other}")
    } else {
        format!("{saved} {amount} ({share}) against {other}")
    }
}

pub fn savings(overview: &Overview) -> String {
    let Some(NetSavings { saving, runs, grams }) = overview.net_savings else {
        return "Savings are unknown until `greentest measure --baseline` has measured the plain command."
            .to_owned();
    };
    let carbon = if saving.joules.0 > 0.0 { format!(" That is {grams}.") } else { String::new() };
    let total = net_saving(saving, ["greentest has saved", "greentest has used"]);
    format!("In {}, measuring and reruns included, {total}.{carbon}", count(runs, "run"))
}

pub fn carbon(overview: &Overview) -> String {
    format!(
        "CO2e is of the CPU's energy alone, at {}: {}.",
        overview.carbon.grams_per_kwh, overview.carbon.source
    )
}

/// The result of `--against`, in one sentence.
pub fn increases_verdict(against: &IncreaseCheck) -> String {
    let risen =
        if against.increases.is_empty() { "none".to_owned() } else { against.increases.len().to_string() };
    let (compared, limit) = (count(against.compared, "unit"), (1000.0 * against.max_increase).round() / 10.0);
    format!(
        "Of {compared} compared with the earlier profiles, {risen} rose beyond both {limit}% and the noise."
    )
}
