//! `greentest flaky` without `--hunt`: scores the tests from their source, and builds nothing.

use std::ffi::OsString;

use anyhow::Result;
use meters::Kind;
use serde::Serialize;

use super::detect::detect;
use super::past::on_this_machine;
use crate::cli::settings::Settings;
use crate::domain::exit::{Exit, bail_usage};
use crate::domain::history::History;
use crate::domain::notice::Notice;
use crate::domain::summary::SCHEMA;
use crate::flaky::{FlakinessScore, FlakinessScores, Scan};
use crate::plan::predict::Forecast;
use crate::report::{self, Console, SuspectsReport};

#[derive(Serialize)]
struct Document<'a> {
    schema: u32,
    command: &'static str,
    notices: Vec<String>,
    tests: &'a [FlakinessScore],
}

/// The folder need not be a project. If the folder is a project, the build tool's arguments select which mode's
/// history is used.
pub fn flaky(settings: &Settings, tool_args: &[OsString]) -> Result<Exit> {
    if let [word] = tool_args
        && settings.folder.join(word).exists()
    {
        bail_usage!("`{0}` would go to the build tool; to score a folder, give `--dir {0}`", word.display());
    }
    let (mut root, mut forecast) = (settings.folder.clone(), Forecast::new(History::default(), false));
    if let Ok((project, tool)) = detect(settings, tool_args) {
        // Ask for `Kind::Model`, which loads the samples of every meter. Only their durations matter here.
        forecast =
            on_this_machine(settings, &project, tool.request(), Kind::Model)?.map_or(forecast, |(_, it)| it);
        root = project.root;
    }
    let scan = Scan::of(&settings.folder, &root);
    let mut tests = FlakinessScores::new(&scan, &forecast.history, |unit| forecast.seconds(unit)).tests;
    tests.sort_by(|a, b| b.suspect.cmp(&a.suspect).then(b.score.total_cmp(&a.score)));

    let console = Console::new(settings.general.json);
    let notices: Vec<Notice> = scan.unread.into_iter().map(Notice::UnreadableSource).collect();
    for notice in &notices {
        console.notice(notice);
    }
    console.line(SuspectsReport(&tests));
    if settings.general.json {
        let notices = notices.iter().map(ToString::to_string).collect();
        report::print_json(&Document { schema: SCHEMA, command: "flaky", notices, tests: &tests })?;
    }
    Ok(Exit::SUCCESS)
}
