//! Profiles and raw samples as CSV.

use std::io::Write;

use anyhow::Result;

use crate::domain::history::RawSample;
use crate::domain::summary::MeterUsed;
use crate::report::overview::Overview;

pub fn profiles(to: impl Write, overview: &Overview) -> Result<()> {
    let mut writer = with_header(
        to,
        "unit module joules deviation_joules low_joules high_joules seconds samples outcome flaky_runs machine meter measured",
    )?;
    for unit in &overview.tests {
        let [low, high] = [0, 1].map(|end| unit.interval_joules.map(|interval| interval[end]));
        writer.serialize((
            (escape_formula(unit.id.as_str()), escape_formula(unit.module.as_str())),
            (unit.profile_joules, unit.deviation_joules, low, high, unit.seconds, unit.samples),
            (
                unit.outcome.as_deref().map(escape_formula),
                unit.flaky_runs,
                unit.machine.as_deref().map(escape_formula),
            ),
            (&overview.meter.name, overview.meter.measured),
        ))?;
    }
    Ok(writer.flush()?)
}

pub fn samples(
    to: impl Write,
    meter: &MeterUsed,
    each: impl FnOnce(&mut dyn FnMut(RawSample) -> Result<()>) -> Result<()>,
) -> Result<()> {
    let mut writer = with_header(
        to,
        "run kind name joules meter_joules cpu_seconds seconds cold failed apportioned machine meter measured",
    )?;
    each(&mut |it| {
        Ok(writer.serialize((
            (it.run.time(), escape_formula(&it.kind), escape_formula(&it.name)),
            (it.joules, it.meter_joules, it.cpu_seconds, it.seconds),
            (it.cold, it.failed, it.apportioned, escape_formula(&it.machine), &meter.name, meter.measured),
        ))?)
    })?;
    Ok(writer.flush()?)
}

fn with_header<W: Write>(to: W, columns: &str) -> Result<csv::Writer<W>> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).from_writer(to);
    writer.write_record(columns.split(' '))?;
    Ok(writer)
}

/// Prefixes `'` to text that a spreadsheet would otherwise treat as a formula.
fn escape_formula(name: &str) -> String {
    let is_formula =
        name.starts_with(['\t', '\r', '\n']) || name.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{name}", if is_formula { "'" } else { "" })
}
