//! Reads a suite for `greentest evaluate` from a JSON Lines file, with one unit on each line.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use meters::Joules;
use serde::Deserialize;
use serde_json::Value;

use super::{Suite, SuiteUnit};
use crate::domain::exit::UsageError;
use crate::domain::history::FailingRun;
use crate::domain::unit::UnitId;
use crate::flaky::model::terms::Vocabulary;

const EXPECTED_FORMAT: &str =
    r#"each line is one unit, like {"id": "CartTest", "joules": 1.5, "faults": [1, 7]}"#;

#[derive(Deserialize)]
struct Line {
    id: UnitId,
    #[serde(alias = "cost")]
    joules: f64,
    #[serde(default)]
    faults: Vec<Value>,
    /// Each fault comes from a change to the code. This lists the faults whose change would make test
    /// selection choose this unit.
    selected_for: Option<Vec<Value>>,
    text: Option<String>,
    /// The unit's source file, relative to the suite's file. Its content is used if there is no `text`.
    source: Option<PathBuf>,
}

pub fn read(path: &Path) -> Result<Suite, UsageError> {
    let text = fs::read_to_string(path).map_err(|error| {
        UsageError(format!("cannot read {}: {error}; it must be UTF-8 text", path.display()))
    })?;
    let (mut vocabulary, mut ids, mut units, mut lines) =
        (Vocabulary::default(), HashSet::new(), Vec::new(), Vec::new());
    for (text, number) in
        text.trim_start_matches('\u{feff}').lines().zip(1..).filter(|it| !it.0.trim().is_empty())
    {
        let line_error =
            |message: String| UsageError(format!("{}, line {number}: {message}", path.display()));
        let line: Line = serde_json::from_str(text).map_err(|error| {
            line_error(format!(
                "{}; {EXPECTED_FORMAT}",
                error.to_string().replace("at line 1 column", "at column")
            ))
        })?;
        if line.joules < 0.0 {
            return Err(line_error("`joules` is below zero".to_owned()));
        }
        if !ids.insert(line.id.clone()) {
            return Err(line_error(format!(
                "`{}` is on an earlier line too; give each unit one line",
                line.id
            )));
        }
        let source = line.source.as_ref().map(|source| path.with_file_name("").join(source)).map(|source| {
            fs::read(&source)
                .map_err(|error| line_error(format!("cannot read {}: {error}", source.display())))
        });
        let source = source.transpose()?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let terms = vocabulary.count(line.text.as_deref().or(source.as_deref()).unwrap_or(line.id.as_str()));
        units.push(SuiteUnit { id: line.id.clone(), joules: Joules(line.joules), terms });
        lines.push(line);
    }
    if !lines.iter().any(|line| line.joules > 0.0) {
        return Err(UsageError(format!(
            "{} has no unit that costs anything; {EXPECTED_FORMAT}",
            path.display()
        )));
    }
    let has_text = lines.iter().any(|line| line.text.is_some() || line.source.is_some());
    let notice = "no unit has a `text` or `source`, so the greedy orders tell them apart by name alone";
    let notices = Vec::from_iter((!has_text).then(|| notice.to_owned()));
    Ok(Suite { units, faults: faults(&lines), meter: None, notices })
}

/// Collects each fault's failing units. The file does not say what changed, so the `auto` order treats all
/// the selected units as equally likely to fail.
fn faults(lines: &[Line]) -> Vec<FailingRun> {
    let name = |fault: &Value| fault.as_str().map_or_else(|| fault.to_string(), str::to_owned);
    let mut faults: BTreeMap<String, FailingRun> = BTreeMap::new();
    for line in lines {
        for fault in &line.faults {
            faults.entry(name(fault)).or_default().failed.push(line.id.clone());
        }
    }
    for line in lines {
        let Some(selected) = &line.selected_for else { continue };
        let selected: HashSet<String> = selected.iter().map(name).collect();
        for (fault, run) in &mut faults {
            run.chances.insert(line.id.clone(), f64::from(selected.contains(fault)));
        }
    }
    faults.into_values().collect()
}
