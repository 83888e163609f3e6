//! Reads results from Surefire's XML, for set-ups in which no agent reports them, and clears away the reports
//! that are out of date.

pub mod combined;
mod versions;
mod xml;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use quick_xml::Reader;
use quick_xml::events::Event;
use serde::{Deserialize, Serialize};

pub use versions::ReportVersions;

use self::xml::{attribute, by_class};
use crate::adapters::{Case, Status};
use crate::inputs::changed_since;
use crate::jvm::class_file::top_level;
use crate::jvm::stack_trace::StackTrace;

/// The reports that existed before Surefire was invoked, with their modification times. Surefire never
/// deletes old reports, so they must be distinguished from new ones.
#[derive(Default)]
pub struct OldReports(HashMap<PathBuf, SystemTime>);

/// One `testcase` element, with a result for each time that Surefire ran the test.
pub struct Reported {
    /// The class that Surefire launched, and the class that the case is in.
    pub classes: [String; 2],
    pub attempts: Vec<Case>,
}

impl OldReports {
    pub fn in_folder(folder: &Path) -> Self {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let reports = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("TEST-"));
        Self(
            reports
                .filter_map(|entry| Some((entry.path(), entry.metadata().ok()?.modified().ok()?)))
                .collect(),
        )
    }

    pub fn is_newer(&self, report: &Path) -> bool {
        report.metadata().and_then(|file| file.modified()).is_ok_and(|time| self.0.get(report) != Some(&time))
    }

    /// The results in the reports that are new or have been rewritten, in the order in which they were
    /// written.
    pub fn read_newer(&self, folder: &Path) -> Vec<Reported> {
        let now = Self::in_folder(folder).0;
        let mut fresh: Vec<_> = now.iter().filter(|(path, _)| self.is_newer(path)).collect();
        fresh.sort_by_key(|&(path, time)| (time, path));
        let mut results = Vec::new();
        for (path, _) in fresh {
            // Ignore an error, and keep the cases read so far: a crash may have cut the report short.
            let _ = read(path, &mut results);
        }
        results
    }
}

/// The classes of one Surefire execution.
#[derive(Clone, Serialize, Deserialize)]
pub struct ListedClasses {
    pub names: HashSet<String>,
    pub reports: PathBuf,
}

impl ListedClasses {
    /// Deletes these classes' reports from before `since`. A CI job that publishes the folder would show them
    /// as results of this run.
    pub fn delete_reports(&self, since: SystemTime) {
        for (class, path) in by_class(&self.reports) {
            if (self.names.contains(&class) || class == combined::TEST_NG) && !changed_since(&path, since) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn read(path: &Path, results: &mut Vec<Reported>) -> Result<()> {
    let mut reader = Reader::from_file(path)?;
    reader.config_mut().expand_empty_elements = true;
    let mut buffer = Vec::new();
    let mut suite = String::new();
    loop {
        buffer.clear();
        let element = match reader.read_event_into(&mut buffer)? {
            Event::Start(element) => element,
            Event::Text(text) => {
                locate_failure(results, &text);
                continue;
            }
            Event::CData(text) => {
                locate_failure(results, &text);
                continue;
            }
            Event::Eof => return Ok(()),
            _ => continue,
        };
        let failure = |name: &str| -> Result<Case> {
            let parts = [attribute(&element, "type")?, attribute(&element, "message")?];
            Ok(Case::failed(name, parts.join(": "), format!("The rest is in {}.", path.display())))
        };
        match (element.name().as_ref(), results.last_mut().map(|result| &mut result.attempts)) {
            ("testsuite", _) => suite = attribute(&element, "name")?,
            ("testcase", _) => results.push(Reported {
                classes: [suite.clone(), attribute(&element, "classname")?],
                attempts: vec![Case::new(attribute(&element, "name")?, Status::Passed)],
            }),
            ("skipped", Some(attempts)) => attempts[0].status = Status::Skipped,
            ("failure" | "error", Some(attempts)) => *attempts = vec![failure(&attempts[0].name)?],
            ("flakyFailure" | "flakyError", Some(attempts)) => {
                attempts.insert(0, failure(&attempts[0].name)?);
            }
            _ => {}
        }
    }
}

/// Gives the latest failure a location, if it has none yet and `text` is a stack trace.
fn locate_failure(results: &mut [Reported], text: &str) {
    if let Some(Reported { classes: [_, class], attempts }) = results.last_mut()
        && let Some(case) =
            attempts.first_mut().filter(|it| it.status == Status::Failed && it.location.is_none())
    {
        case.location = StackTrace::parse(text).location(top_level(class)).map(str::to_owned);
    }
}
