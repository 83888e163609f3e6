//! Finds the project and creates the adapter for its build tool.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use crate::adapters::{Adapter, Cargo, CommandAdapter, Isolated, Maven, ResidentLimits, Shortcuts};
use crate::cli::settings::{FILE, Settings};
use crate::cli::{BuildOptions, ToolName};
use crate::domain::exit::bail_usage;
use crate::inputs::environment;
use crate::inputs::trace::Tracing;
use crate::platform::project::Project;
use crate::select::Select;

/// The project that the settings and the build tool's arguments point to, and its adapter.
pub fn detect(settings: &Settings, tool_args: &[OsString]) -> Result<(Project, Box<dyn Adapter>)> {
    let folder = &settings.folder;
    let found = [
        (ToolName::Command, settings.command.as_ref().map(|(file, _)| file.clone())),
        (ToolName::Maven, Maven::pom(folder, tool_args)),
        (ToolName::Cargo, Cargo::manifest(folder, tool_args)),
    ];
    let found = found.into_iter().filter_map(|(name, file)| Some((name, file?)));
    let (name, file) = choose(folder, found.collect(), settings.general.tool)?;

    let root = match name {
        ToolName::Command => file.parent().unwrap_or(folder).to_owned(),
        ToolName::Maven => Maven::root(&file),
        ToolName::Cargo => Cargo::root(folder, tool_args, &file),
    };
    let project = Project::new(folder.clone(), root, name.label(), output_files(settings));
    let (show_build, json) = (settings.build.show_build, settings.general.json);
    let tracing = Tracing::new(&project.checkout, !settings.build.no_trace);
    let tool: Box<dyn Adapter> = match (name, &settings.command) {
        // The `[command]` adapter already runs each unit in its own process, so `--isolate` needs no wrapper.
        (ToolName::Command, Some((_, commands))) => {
            let tool = CommandAdapter::new(&project, commands.clone(), tool_args, show_build, json, tracing);
            return Ok((project, Box::new(tool)));
        }
        (ToolName::Maven, _) => {
            let is_static = settings.selection.select == Some(Select::Static);
            Box::new(Maven::new(
                &project,
                tool_args,
                show_build,
                json,
                is_static,
                shortcuts(&settings.build),
                tracing,
            ))
        }
        _ => Box::new(Cargo::new(&project, tool_args, show_build, json, tracing)),
    };
    Ok((project, if settings.build.isolate { Box::new(Isolated::new(tool)) } else { tool }))
}

/// The files that the settings ask a run to write.
pub fn output_files(settings: &Settings) -> Vec<PathBuf> {
    let pipeline = &settings.pipeline;
    [&pipeline.junit, &pipeline.events, &pipeline.shard_plan].into_iter().flatten().cloned().collect()
}

/// Which ways of speeding up Maven are allowed, such as a resident or a narrow compile. `None` under `--isolate`,
/// which measures the project's command as it is.
fn shortcuts(build: &BuildOptions) -> Option<Shortcuts> {
    let limits = ResidentLimits {
        idle: Duration::from_secs(build.resident_idle.into()),
        megabytes: build.resident_memory.into(),
    };
    let resident = (!build.no_resident && !environment::is_ci()).then_some(limits);
    (!build.isolate).then_some(Shortcuts { resident, narrow: !build.no_narrow })
}

/// Picks one of the build tools whose project file was found. If `--tool` is given, only that tool is considered.
/// A file that the arguments name outside `folder` and its ancestors comes first; after that, the file nearest to
/// `folder`.
fn choose(
    folder: &Path,
    mut found: Vec<(ToolName, PathBuf)>,
    wanted: Option<ToolName>,
) -> Result<(ToolName, PathBuf)> {
    found.retain(|(name, _)| wanted.is_none_or(|wanted| wanted == *name));
    let distance = |file: &Path| folder.ancestors().position(|above| Some(above) == file.parent());
    found.sort_by_key(|(_, file)| distance(file));
    match found.as_slice() {
        [] => {
            let missing = match wanted {
                Some(ToolName::Maven) => "no pom.xml".to_owned(),
                Some(ToolName::Cargo) => "no Cargo.toml".to_owned(),
                Some(ToolName::Command) => format!("no {FILE} with a [command] table"),
                None => format!("no pom.xml, no Cargo.toml and no {FILE} with a [command] table"),
            };
            bail_usage!("{} has {missing}; go to the project, or name it with --dir", folder.display());
        }
        [(ToolName::Maven, pom), (ToolName::Cargo, manifest), ..] if distance(pom) == distance(manifest) => {
            bail_usage!(
                "{} has both a pom.xml and a Cargo.toml; choose with `--tool maven` or `--tool cargo`",
                folder.display()
            );
        }
        [nearest, ..] => Ok(nearest.clone()),
    }
}
