//! `greentest measure --baseline`: runs the plain command under the meter, so that savings can be stated against it.

use std::ffi::OsString;

use anyhow::{Result, bail};
use meters::{Meter, Recorder};

use super::{detect, meter, policy};
use crate::adapters::{Adapter, DryRun};
use crate::cli::settings::Settings;
use crate::domain::cost::{Energy, Time};
use crate::domain::exit::Exit;
use crate::domain::notice::Notice;
use crate::domain::saving::{Basis, Comparison};
use crate::domain::shard::SuitePart;
use crate::domain::summary::{Action, Summary, Verdict};
use crate::domain::unit::Fingerprint;
use crate::platform::{interrupt, project};
use crate::report::{self, Console};
use crate::run::events::{Event, Listener};
use crate::run::warnings;
use crate::store::machine::LocalMachine;
use crate::store::{ProfileConditions, Store};

pub fn baseline(settings: &Settings, tool_args: &[OsString]) -> Result<Exit> {
    let (project, mut tool) = detect::detect(settings, tool_args)?;
    let key = policy::request_key(&project, tool.request(), &SuitePart::Whole);
    let (console, machine) = (Console::new(settings.general.json), LocalMachine::new(&project.home));
    let options = meter::options(&settings.general, &machine);
    interrupt::listen()?;
    let _lock = project::lock(&project.checkout, || console.notice(&Notice::LockBusy))?;
    let mut summary = Summary::new(Action::Measure, meters::Kind::Model, Exit::SUCCESS);
    for _ in 0..settings.measure.runs.unwrap_or(1) {
        let (meter, notice) = meter::open(settings.general.meter, &options);
        let mode = tool.request().mode.clone();
        let scope =
            ProfileConditions { machine: machine.name.clone(), meter: meter.kind(), mode, isolated: false };
        let mut writer = Store::open(&project.store, scope)?.begin_run(Action::Measure, None)?;
        let warning;
        (summary, warning) = measure(tool.as_mut(), meter, key, settings.general.json)?;
        let notices: Vec<Notice> = notice.into_iter().chain(warning).collect();
        for notice in &notices {
            console.notice(notice);
        }
        summary.record(&notices);
        writer.handle(Event::Finished(&summary))?;
        console.line(describe(&summary));
        if summary.verdict != Verdict::Passed {
            break;
        }
    }
    if settings.general.json {
        report::print_json(&summary)?;
    }
    Ok(summary.exit)
}

fn measure(
    tool: &mut dyn Adapter,
    meter: Meter,
    key: Fingerprint,
    json: bool,
) -> Result<(Summary, Option<Notice>)> {
    let kind = meter.kind();
    let recorder = Recorder::start(meter);
    // Build first, so that the baseline holds no compiling that happens to be due now. A goal that may publish must
    // not be carried out twice.
    let (mut units, mut exit) = (0, Exit::SUCCESS);
    if tool.request().publishes.is_none() {
        let (dry_run, built) = DryRun::of(tool, false, &|_, _| false)?;
        if !built.exit.is_success() && interrupt::signal().is_none() {
            bail!("the build fails, so there is nothing to measure\n{}", built.failure_output);
        }
        units = dry_run
            .modules
            .iter()
            .flat_map(|(module, _)| &module.units)
            .filter(|it| it.may_hold_tests)
            .count();
    }
    let span = recorder.begin(None);
    if interrupt::signal().is_none() {
        exit = tool.run_plainly(json)?;
    }
    recorder.end(span);
    let recording = recorder.finish();
    let usage = recording.spans.first().map(|&(_, usage)| usage).unwrap_or_default();

    let mut summary = Summary::new(Action::Measure, kind, exit);
    if let Some(signal) = interrupt::signal() {
        summary.interrupt(signal);
    }
    (summary.joules.total, summary.seconds) = (usage.joules, Some(usage.wall.as_secs_f64()));
    summary.spent_joules = recording.total.joules;
    summary.comparison = summary.spent_joules.map(|extra| Comparison {
        key,
        units,
        extra,
        reference: usage
            .joules
            .filter(|_| summary.verdict == Verdict::Passed)
            .map(|it| (Basis::Baseline, it)),
        ..Comparison::default()
    });
    Ok((summary, recording.fault.map(Notice::MeterFailed).or(warnings::busy_machine(usage))))
}

fn describe(summary: &Summary) -> String {
    let (Some(joules), Some(seconds), Verdict::Passed) =
        (summary.joules.total, summary.seconds, summary.verdict)
    else {
        return "\nThere is no baseline from this run: the plain command has to pass, and be measured to its end.".to_owned();
    };
    format!(
        "\nThe plain command took {} in {}, {}. Runs with the same arguments now state their savings against it.",
        Energy(joules),
        Time(std::time::Duration::from_secs_f64(seconds)),
        report::meter_label(&summary.meter)
    )
}
