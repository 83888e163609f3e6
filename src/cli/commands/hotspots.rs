//! `greentest hotspots`: profiles the tests and ranks methods by energy. `improve` also uses the set-up functions
//! in this file.

use std::ffi::OsString;

use anyhow::{Context, Result};
use serde_json::json;

use super::detect::detect;
use super::meter;
use crate::adapters::{Adapter, Maven, ToolResult};
use crate::cli::settings::Settings;
use crate::domain::cost::count;
use crate::domain::exit::{Exit, bail_usage};
use crate::domain::notice::{Notice, abbreviate_list};
use crate::domain::summary::SCHEMA;
use crate::improve::sampling::{Sampling, TestWasteReport};
use crate::inputs::trace::Tracing;
use crate::jvm::lab::Lab;
use crate::platform::gauge::Gauge;
use crate::platform::interrupt;
use crate::platform::project::{self, Project};
use crate::report::{self, Console, HotspotsReport};
use crate::store::machine::LocalMachine;
use crate::store::{ProfileConditions, Store};

const DEFAULT_ROUNDS: u32 = 3;

pub fn hotspots(settings: &Settings, tool_args: &[OsString]) -> Result<Exit> {
    let (project, mut tool) = maven(settings, tool_args)?;
    let console = Console::new(settings.general.json);
    interrupt::listen()?;
    let _lock = project::lock(&project.checkout, || console.notice(&Notice::LockBusy))?;
    let gauge = gauge(settings, &project);
    let scratch = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
    let (lab, rounds) =
        (Lab::new(&project.home, scratch.path()), settings.measure.runs.unwrap_or(DEFAULT_ROUNDS));
    console.line(format_args!("Sampling every unit, {}.", count(rounds as usize, "time")));
    let (sampling, result) = Sampling::take(&mut tool, &gauge, Some(&lab), rounds)?;
    if let Some(signal) = interrupt::signal() {
        return Ok(Exit::signalled(signal));
    }
    sampling.notices.iter().for_each(|notice| console.notice(notice));
    let runs = sampling.measured_runs(&gauge, &lab)?;
    let hotspots = sampling.rank(&runs, gauge.meter).hotspots;
    let test_waste = sampling.test_waste(&runs, hotspots.joules, &gauge, &lab);
    if hotspots.samples > 0 {
        let scope = ProfileConditions { mode: tool.request().mode.clone(), ..ProfileConditions::default() };
        let saved = Store::open(&project.store, scope).and_then(|store| store.save_hotspots(&hotspots));
        saved.unwrap_or_else(|error| console.notice(&Notice::StoreFailed(format!("{error:#}"))));
    }
    if hotspots.samples > 0 || result.exit.is_success() {
        console.line(format_args!("{}{}", TestWasteReport(&test_waste), HotspotsReport(&hotspots)));
    }
    if !result.exit.is_success() {
        report::print_error(&failure(&sampling, &result).context("the ranking is incomplete"));
    }
    if settings.general.json {
        let mut document = json!(hotspots);
        (document["schema"], document["command"]) = (SCHEMA.into(), "hotspots".into());
        document["test_waste"] = json!(test_waste);
        report::print_json(&document)?;
    }
    Ok(result.exit)
}

/// The project and a Maven adapter that uses neither a resident nor narrow compiles.
pub fn maven(settings: &Settings, tool_args: &[OsString]) -> Result<(Project, Maven)> {
    let (project, tool) = detect(settings, tool_args)?;
    if Maven::pom(&project.dir, tool_args).is_none() {
        bail_usage!(
            "this works on Java methods, and so needs a Maven project; {} has no pom.xml",
            project.dir.display()
        );
    }
    if let Some(goal) = &tool.request().publishes {
        bail_usage!("this would carry out `{goal}` with the tests repeated; give only `clean` and `test`");
    }
    let Settings { build, general, .. } = settings;
    let tracing = Tracing::new(&project.checkout, !build.no_trace);
    let maven = Maven::new(&project, tool_args, build.show_build, general.json, false, None, tracing);
    Ok((project, maven))
}

pub fn gauge(settings: &Settings, project: &Project) -> Gauge {
    let options = meter::options(&settings.general, &LocalMachine::new(&project.home));
    let (meter, notice) = meter::open(settings.general.meter, &options);
    if let Some(notice) = notice {
        Console::new(settings.general.json).notice(&notice);
    }
    Gauge::start(meter)
}

pub fn failure(sampling: &Sampling, result: &ToolResult) -> anyhow::Error {
    let failed: Vec<_> = sampling.failed.iter().cloned().collect();
    if failed.is_empty() {
        anyhow::anyhow!("the build failed:\n{}", result.failure_output)
    } else {
        anyhow::anyhow!("{} failed; `greentest` shows why", abbreviate_list(&failed))
    }
}
