//! The commands that build the project: `run`, `measure`, `plan` and `flaky --hunt`.

use std::ffi::OsString;

use anyhow::Result;

use super::invocation::{Invocation, RunOutputs};
use super::schedule;
use crate::ci::shards;
use crate::cli::PipelineOptions;
use crate::cli::settings::Settings;
use crate::domain::exit::Exit;
use crate::domain::shard::SuitePart;
use crate::domain::summary::Action;
use crate::platform::interrupt;
use crate::report::{self, Console, OutputFiles};

pub fn test(action: Action, settings: &Settings, tool_args: &[OsString]) -> Result<Exit> {
    let PipelineOptions { shard, shard_plan, junit, events, when_green } = &settings.pipeline;
    let shard = match shard.filter(|_| matches!(action, Action::Run | Action::Plan)) {
        Some(name) => shards::resolve(name, shard_plan.as_deref())?,
        None => None,
    };
    let invocation =
        Invocation::new(action, settings, tool_args, shard.map_or(SuitePart::Whole, SuitePart::Shard))?;
    interrupt::listen()?;
    let mut files = OutputFiles::default();
    if action == Action::Run {
        files = OutputFiles::create(junit.as_deref(), events.as_deref(), settings.selection.flaky_fails)?;
        if let Some(within) = when_green.and_then(|wait| wait.0) {
            schedule::wait(settings, tool_args, within)?;
        }
    }

    let summary = invocation.run(&RunOutputs { files: files.clone(), is_quiet: false })?;
    files.finish(&summary).for_each(|notice| Console::new(settings.general.json).notice(&notice));
    match settings.general.json.then(|| report::print_json(&summary)) {
        Some(Err(error)) if action == Action::Plan => return Err(error),
        // The exit code of a run is its verdict.
        Some(Err(error)) => report::print_error(&error),
        _ => {}
    }
    Ok(summary.exit)
}
