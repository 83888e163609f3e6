//! Every test case of a run with its result, read from the tool's own output and not from greentest's.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use quick_xml::Reader;
use quick_xml::events::Event;

/// The folders in which Surefire reports on a project's modules.
fn report_folders(module: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(module).into_iter().flatten().flatten().map(|entry| entry.path());
    let below =
        children.filter(|child| child.join("pom.xml").exists()).flat_map(|child| report_folders(&child));
    below.chain([module.join("target/surefire-reports")]).filter(|folder| folder.exists()).collect()
}

/// Reads Surefire's XML and deletes it, so that the next run cannot pass for this one.
pub fn take_surefire(project: &Path) -> Result<Vec<String>> {
    let mut cases: Vec<String> = Vec::new();
    for folder in report_folders(project) {
        let files = fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
        for file in files.filter(|file| file.extension().is_some_and(|it| it == "xml")) {
            let mut reader = Reader::from_file(file)?;
            reader.config_mut().expand_empty_elements = true;
            let mut buffer = Vec::new();
            loop {
                match reader.read_event_into(&mut buffer)? {
                    Event::Start(element) if element.name().as_ref() == "testcase" => {
                        let value = |name| {
                            element
                                .try_get_attribute(name)
                                .ok()
                                .flatten()
                                .map(|found| found.value.into_owned())
                                .unwrap_or_default()
                        };
                        cases.push(format!("{}#{}", value("classname"), value("name")));
                    }
                    Event::Start(element)
                        if matches!(element.name().as_ref(), "failure" | "error" | "skipped") =>
                    {
                        cases
                            .last_mut()
                            .into_iter()
                            .for_each(|case| case.extend([" ", element.name().as_ref()]));
                    }
                    Event::Eof => break,
                    _ => {}
                }
            }
        }
        fs::remove_dir_all(folder)?;
    }
    cases.sort();
    Ok(cases)
}

/// libtest's lines, such as `test parses ... ok`.
pub fn libtest(output: &str) -> Vec<String> {
    let mut cases: Vec<String> = output
        .lines()
        .filter(|line| line.starts_with("test ") && line.contains(" ... "))
        .map(str::to_owned)
        .collect();
    cases.sort();
    cases
}
