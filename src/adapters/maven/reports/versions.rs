//! Surefire overwrites a class's reports each time the class runs. This module keeps the earlier versions, so
//! that the report which remains agrees with the class's outcome, and shows a flaky test in Surefire's own
//! format.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use quick_xml::events::{BytesEnd, BytesStart, Event};
use quick_xml::{Reader, Writer};

use super::xml::{MAX_REPORT_BYTES, attribute, by_class, events};
use crate::domain::unit::Outcome;

/// A class's report files and their contents, after one invocation of Surefire.
type Version = Vec<(PathBuf, String)>;

#[derive(Default)]
pub struct ReportVersions {
    /// The classes that have been given to Surefire.
    seen: HashSet<String>,
    earlier: HashMap<String, Vec<Version>>,
}

/// A `failure` or `error`, rewritten as a flake, with the class and name of its case.
struct Flake {
    case: [String; 2],
    events: Vec<Event<'static>>,
}

impl ReportVersions {
    /// Saves the reports of those classes that have run before. To be called before the classes run.
    pub fn keep<'a>(&mut self, classes: impl Iterator<Item = &'a str>, folder: &Path) {
        let again: HashSet<&str> = classes.filter(|&class| !self.seen.insert(class.to_owned())).collect();
        if !again.is_empty() {
            self.read(folder, |class| again.contains(class));
        }
    }

    /// Forgets the classes that were given to Surefire and did not run, since their reports are left from an
    /// earlier build.
    pub fn forget_unless(&mut self, has_run: impl Fn(&str) -> bool) {
        self.seen.retain(|class| has_run(class));
    }

    fn read(&mut self, folder: &Path, is_wanted: impl Fn(&str) -> bool) {
        let mut now: HashMap<String, Vec<PathBuf>> = HashMap::new();
        for (class, path) in by_class(folder).filter(|(class, _)| is_wanted(class)) {
            now.entry(class).or_default().push(path);
        }
        for (class, paths) in now {
            if paths.iter().any(|path| path.metadata().is_ok_and(|file| file.len() > MAX_REPORT_BYTES)) {
                self.earlier.remove(&class);
                continue;
            }
            let read = |path: PathBuf| fs::read_to_string(&path).ok().map(|text| (path, text));
            let mut version: Version = paths.into_iter().filter_map(read).collect();
            version.sort();
            let versions = self.earlier.entry(class).or_default();
            versions.extend((versions.last() != Some(&version)).then_some(version));
        }
    }

    /// For each class that ran more than once, writes the last version of its reports that agrees with its
    /// outcome.
    pub fn publish(mut self, folder: &Path, outcome: impl Fn(&str) -> Option<Outcome>) -> Result<()> {
        let repeated: HashSet<String> = self.earlier.keys().cloned().collect();
        if !repeated.is_empty() {
            self.read(folder, |class| repeated.contains(class));
        }
        for (class, versions) in &self.earlier {
            let Some(outcome) = outcome(class) else { continue };
            let failures: Vec<Vec<Flake>> = versions.iter().map(failures).collect();
            let agrees = |failures: &Vec<Flake>| failures.is_empty() != (outcome == Outcome::Failed);
            let Some(chosen) = failures.iter().rposition(agrees) else { continue };
            let mut flakes: Vec<Flake> =
                failures.into_iter().flatten().filter(|_| outcome == Outcome::Flaky).collect();
            // A failure with no matching case in the chosen report, as when set-up failed, is put in the
            // first case.
            let cases: Vec<[String; 2]> = xml_of(&versions[chosen]).flat_map(cases).collect();
            for flake in flakes.iter_mut().filter(|flake| !cases.contains(&flake.case)) {
                flake.case = cases.first().cloned().unwrap_or_default();
            }
            for (path, text) in &versions[chosen] {
                if is_xml(path) && !flakes.is_empty() {
                    fs::write(path, with_flakes(text, &mut flakes)?)?;
                } else if chosen + 1 < versions.len() {
                    fs::write(path, text)?;
                }
            }
        }
        Ok(())
    }
}

fn is_xml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "xml")
}

fn xml_of(version: &Version) -> impl Iterator<Item = &str> {
    version.iter().filter(|(path, _)| is_xml(path)).map(|(_, text)| text.as_str())
}

fn case_of(event: &Event<'_>) -> Option<[String; 2]> {
    let (Event::Start(element) | Event::Empty(element)) = event else { return None };
    let value = |name| attribute(element, name).unwrap_or_default();
    (element.name().as_ref() == "testcase").then(|| ["classname", "name"].map(value))
}

fn cases(xml: &str) -> impl Iterator<Item = [String; 2]> {
    events(xml).filter_map(|event| case_of(&event))
}

fn failures(version: &Version) -> Vec<Flake> {
    let (mut flakes, mut case) = (Vec::new(), <[String; 2]>::default());
    let mut all = xml_of(version).flat_map(events);
    while let Some(event) = all.next() {
        case = case_of(&event).unwrap_or(case);
        let Event::Start(mut element) = event else { continue };
        let name = match element.name().as_ref() {
            "failure" => "flakyFailure",
            "error" => "flakyError",
            _ => continue,
        };
        element.set_name(name);
        let start = [element, BytesStart::new("stackTrace")].map(Event::Start);
        let trace = all.by_ref().take_while(|event| !matches!(event, Event::End(_)));
        let end = ["stackTrace", name].map(BytesEnd::new).map(Event::End);
        let events = start.into_iter().chain(trace).chain(end).map(Event::into_owned).collect();
        flakes.push(Flake { case: case.clone(), events });
    }
    flakes
}

/// Moves the flakes that belong in this report into it.
fn with_flakes(xml: &str, flakes: &mut Vec<Flake>) -> Result<Vec<u8>> {
    let count = cases(xml).filter(|case| flakes.iter().any(|flake| flake.case == *case)).count().to_string();
    let (mut reader, mut writer) = (Reader::from_str(xml), Writer::new(Vec::new()));
    loop {
        let event = reader.read_event()?;
        let case = case_of(&event);
        let case_flakes: Vec<Flake> =
            flakes.extract_if(.., |flake| Some(&flake.case) == case.as_ref()).collect();
        let (opening, closing) = match event {
            Event::Eof => return Ok(writer.into_inner()),
            // Update the `flakes` count, which only the newer schemas have.
            Event::Start(suite) if suite.try_get_attribute("flakes")?.is_some() => {
                let others = suite.attributes().flatten().filter(|it| it.key.as_ref() != "flakes");
                let counted = BytesStart::new("testsuite").with_attributes(others);
                (Event::Start(counted.with_attributes([("flakes", count.as_str())])), None)
            }
            Event::Empty(element) if !case_flakes.is_empty() => {
                (Event::Start(element), Some(Event::End(BytesEnd::new("testcase"))))
            }
            event => (event, None),
        };
        let inside = case_flakes.into_iter().flat_map(|flake| flake.events);
        for event in [opening].into_iter().chain(inside).chain(closing) {
            writer.write_event(event)?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASSED: &str = r#"<testsuite flakes="0"><testcase classname="a.B" name="x"/><testcase classname="a.B" name="y"/></testsuite>"#;
    const FAILED: &str = r#"<testsuite flakes="0"><testcase classname="a.B" name="y"><failure message="1 &lt; 2"><![CDATA[at <y>]]></failure></testcase></testsuite>"#;

    fn published(versions: &[&str], outcome: Outcome) -> String {
        let folder = tempfile::tempdir().unwrap();
        let (path, mut kept) = (folder.path().join("TEST-a.B.xml"), ReportVersions::default());
        for version in versions {
            kept.keep(["a.B"].into_iter(), folder.path());
            fs::write(&path, version).unwrap();
        }
        kept.publish(folder.path(), |_| Some(outcome)).unwrap();
        fs::read_to_string(path).unwrap()
    }

    #[test]
    fn the_version_that_is_left_agrees_with_the_outcome() {
        assert_eq!(published(&[FAILED, PASSED], Outcome::Failed), FAILED);
        assert_eq!(published(&[FAILED, PASSED], Outcome::Passed), PASSED);
        assert_eq!(published(&[PASSED, FAILED], Outcome::Passed), PASSED);
    }

    #[test]
    fn a_report_that_a_crash_cut_off_anywhere_does_not_spoil_the_next() {
        for end in 0..FAILED.len() {
            let report = published(&[&FAILED[..end], PASSED], Outcome::Flaky);
            assert!(
                cases(&report).count() == 2 && events(&report).last() == events(PASSED).last(),
                "{report}"
            );
        }
    }

    #[test]
    fn a_flake_is_shown_in_its_own_case_with_its_trace() {
        let flake =
            r#"<flakyFailure message="1 &lt; 2"><stackTrace><![CDATA[at <y>]]></stackTrace></flakyFailure>"#;
        let expected = |case: &str| {
            let with_flake = format!(r#"name="{case}">{flake}</testcase>"#);
            PASSED.replace('0', "1").replace(&format!(r#"name="{case}"/>"#), &with_flake)
        };
        assert_eq!(published(&[FAILED, PASSED], Outcome::Flaky), expected("y"));
        assert_eq!(published(&[&FAILED.replace("\"y\"", "\"\""), PASSED], Outcome::Flaky), expected("x"));
    }
}
