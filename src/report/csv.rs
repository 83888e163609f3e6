//! Profiles and raw samples as CSV.

use std::io::Write;

use anyhow::Result;

use crate::domain::history::RawSample;
use crate::domain::summary::MeterUsed;
use crate::report::overview::Overview;

pub fn profiles(to: impl Write, overview: &Overview) -> Result<()> {
    let mut sheet = start(
        to,
        "unit module joules deviation_joules low_joules high_joules seconds samples outcome flaky_runs machine meter measured",
    )?;
    for unit in &overview.tests {
        let [low, high] = [0, 1].map(|end| unit.interval_joules.map(|interval| interval[end]));
        sheet.serialize((
            (text(unit.id.as_str()), text(unit.module.as_str())),
            (unit.profile_joules, unit.deviation_joules, low, high, unit.seconds, unit.samples),
            (unit.outcome.as_deref().map(text), unit.flaky_runs, unit.machine.as_deref().map(text)),
            (&overview.meter.name, overview.meter.measured),
        ))?;
    }
    Ok(sheet.flush()?)
}

pub fn samples(
    to: impl Write,
    meter: &MeterUsed,
    each: impl FnOnce(&mut dyn FnMut(RawSample) -> Result<()>) -> Result<()>,
) -> Result<()> {
    let mut sheet = start(
        to,
        "run kind name joules meter_joules cpu_seconds seconds cold failed apportioned machine meter measured",
    )?;
    each(&mut |it| {
        Ok(sheet.serialize((
            (it.run.time(), text(&it.kind), text(&it.name)),
            (it.joules, it.meter_joules, it.cpu_seconds, it.seconds),
            (it.cold, it.failed, it.apportioned, text(&it.machine), &meter.name, meter.measured),
        ))?)
    })?;
    Ok(sheet.flush()?)
}

fn start<W: Write>(to: W, columns: &str) -> Result<csv::Writer<W>> {
    let mut sheet = csv::WriterBuilder::new().has_headers(false).from_writer(to);
    sheet.write_record(columns.split(' '))?;
    Ok(sheet)
}

/// A spreadsheet would take a cell that starts so for a formula.
fn text(name: &str) -> String {
    let is_formula =
        name.starts_with(['\t', '\r', '\n']) || name.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{name}", if is_formula { "'" } else { "" })
}
