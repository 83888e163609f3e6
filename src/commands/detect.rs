//! Finds the project, and the tool that builds it.

use std::ffi::OsString;

use anyhow::Result;

use crate::cli::ToolName;
use crate::exit::misuse;
use crate::project::Project;
use crate::settings::Settings;
use crate::tools::{Isolated, Maven, Tool};

pub fn project(settings: &Settings, words: &[OsString]) -> Result<(ToolName, Project)> {
    let folder = &settings.folder;
    let Some(root) = Maven::root(folder, words) else {
        misuse!("there is no pom.xml in {}; go to the project, or name it with --dir", folder.display());
    };
    Ok((ToolName::Maven, Project::new(folder.clone(), root)))
}

pub fn tool(name: ToolName, project: &Project, settings: &Settings, words: &[OsString]) -> Box<dyn Tool> {
    let (show_build, json) = (settings.building.show_build, settings.everywhere.json);
    let tool = match name {
        ToolName::Maven => Box::new(Maven::new(project, words, show_build, json)),
    };
    if settings.building.isolate { Box::new(Isolated(tool)) } else { tool }
}
