//! `greentest doctor`: says which meter is used, why the others are not and how to enable them, and whether inputs
//! can be traced.

use std::fs;
use std::path::Path;

use anyhow::Result;
use meters::{Kind, Meter};
use serde::Serialize;
use serde_json::json;

use super::{detect, meter};
use crate::cli::settings::Settings;
use crate::domain::cost::Energy;
use crate::domain::exit::{Exit, UsageError, bail_usage};
use crate::domain::summary::{MeterUsed, SCHEMA};
use crate::inputs::trace::Tracing;
use crate::platform::project;
use crate::report::{self, Console};
use crate::store::machine::LocalMachine;

#[derive(Serialize)]
struct MeterStatus {
    #[serde(skip)]
    kind: Kind,
    name: &'static str,
    works: bool,
    /// What the meter reads, or why it does not work.
    detail: String,
    cures: Vec<String>,
}

pub fn doctor(settings: &Settings) -> Result<Exit> {
    let home = project::home();
    let machine = LocalMachine::new(&home);
    let options = meter::options(&settings.general, &machine);
    let working = |meter: Meter| MeterStatus {
        kind: meter.kind(),
        name: meter.kind().name(),
        works: true,
        detail: meter.describe(),
        cures: Vec::new(),
    };
    let failing = |kind: Kind, why: meters::Unavailable| MeterStatus {
        kind,
        name: kind.name(),
        works: false,
        detail: why.reason().to_owned(),
        cures: why.cures().to_vec(),
    };
    let mut statuses = Vec::new();
    if let Some(wanted) = meter::wanted(settings.general.meter) {
        for kind in [wanted, Kind::Model] {
            if !statuses.iter().any(|status: &MeterStatus| status.works) {
                statuses.push(Meter::open(kind, &options).map_or_else(|why| failing(kind, why), working));
            }
        }
    } else {
        let (best, passed_over) = Meter::best(&options);
        statuses.extend(passed_over.into_iter().map(|(kind, why)| failing(kind, why)).chain([working(best)]));
    }
    let used = statuses.last().map_or(Kind::Model, |status| status.kind);
    let project = detect::detect(settings, &[]).ok().map(|(project, _)| project);
    let tracing = Tracing::new(project.as_ref().map_or(&home, |it| &it.checkout), !settings.build.no_trace);
    let store = project.map(|project| project.store);

    let console = Console::new(settings.general.json);
    console.line(format_args!("Energy here is {}.\n", report::meter_label(&used.into())));
    for status in &statuses {
        console.line(format_args!(
            "{:<13} {:<4} {}",
            status.name,
            if status.works { "used" } else { "no" },
            status.detail
        ));
        for cure in &status.cures {
            console.line(format_args!("{:<18} cure: {}", "", cure.replace('\n', &format!("\n{:<25}", ""))));
        }
    }
    match tracing.obstacle() {
        None => console.line("\nInputs are observed by tracing system calls."),
        Some(cause) => console.line(format_args!(
            "\nInputs are not traced, so every file of the repository counts as one: {cause}"
        )),
    }
    for name in tracing.untraced() {
        console.line(format_args!(
            "{name} is not traced, since that disturbed it; `greentest forget` tries again."
        ));
    }
    console.line(format_args!("\nMachine: {}\nData:    {}", machine.name, home.display()));
    if let Some(store) = &store {
        console.line(format_args!("Store:   {}", store.display()));
    }
    if settings.general.json {
        report::print_json(&json!({
            "schema": SCHEMA,
            "command": "doctor",
            "meter": MeterUsed::from(used),
            "meters": statuses,
            "calibrated": options.model.is_calibrated(),
            "tracing": {
                "works": tracing.obstacle().is_none(),
                "obstacle": tracing.obstacle(),
                "untraced": tracing.untraced(),
            },
            "machine": machine.name,
            "home": home.to_string_lossy(),
            "store": store.as_ref().map(|store| store.to_string_lossy()),
        }))?;
    }
    Ok(Exit::SUCCESS)
}

pub fn read_recording(settings: &Settings, path: &Path) -> Result<Exit> {
    let bytes =
        fs::read(path).map_err(|error| UsageError(format!("cannot read {}: {error}", path.display())))?;
    if let Ok(recording) = serde_json::from_slice(&bytes) {
        return super::self_test::replay(settings, &recording, path);
    }
    let Some(joules) = meters::powermetrics_recording(&bytes) else {
        bail_usage!(
            "{} holds no CPU energy and is no recording of a self-test; record it with `sudo powermetrics -s cpu_power`, and not in a VM",
            path.display()
        );
    };
    if settings.general.json {
        report::print_json(&json!({"schema": SCHEMA, "command": "recording", "joules": joules}))?;
    } else {
        Console::new(false).line(format_args!("{:.6} J ({}) of CPU energy", joules.0, Energy(joules)));
    }
    Ok(Exit::SUCCESS)
}
