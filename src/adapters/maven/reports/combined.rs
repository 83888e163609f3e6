//! Surefire writes one combined report for all the members of a suite class, and before 3.6 for all the TestNG
//! classes of an invocation. The next invocation overwrites it. So when there is more than one invocation, the
//! report is split into one for each unit.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use quick_xml::Writer;
use quick_xml::events::{BytesEnd, BytesStart, Event};

use super::xml::{MAX_REPORT_BYTES, attribute, events};
use crate::jvm::class_file::top_level;

/// The name that TestNG's combined report has in place of a class's name.
pub const TEST_NG: &str = "TestSuite";

pub fn path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("TEST-{name}.xml"))
}

/// Moves the cases of each class for which `is_unit` holds into a report of their own.
pub fn split(folder: &Path, name: &str, is_unit: impl Fn(&str) -> bool) -> Result<()> {
    if path(folder, name).metadata()?.len() > MAX_REPORT_BYTES {
        return Ok(());
    }
    let xml = fs::read_to_string(path(folder, name))?;
    let (mut suite, mut properties) = (BytesStart::new("testsuite"), Vec::new());
    let mut classes: BTreeMap<String, Vec<Event<'_>>> = BTreeMap::new();
    let mut all = events(&xml);
    while let Some(event) = all.next() {
        let Event::Start(element) = event else { continue };
        let part = match element.name().as_ref() {
            "testsuite" => {
                suite = element;
                continue;
            }
            "testcase" => {
                let class = attribute(&element, "classname")?;
                let unit = Some(top_level(&class)).filter(|class| is_unit(class));
                classes.entry(unit.unwrap_or(name).to_owned()).or_default()
            }
            _ => &mut properties,
        };
        let end = Event::End(element.to_end().into_owned());
        part.push(Event::Start(element));
        part.extend(all.by_ref().take_while(|event| *event != end));
        part.push(end);
    }
    for (class, cases) in &classes {
        let mut writer = Writer::new(Vec::new());
        writer.write_event(Event::Start(suite_start_tag(&suite, class, cases)))?;
        for event in properties.iter().chain(cases) {
            writer.write_event(event.borrow())?;
        }
        writer.write_event(Event::End(BytesEnd::new("testsuite")))?;
        fs::write(path(folder, class), writer.into_inner())?;
    }
    // Delete the text summary, since its totals would contradict the split reports.
    let _ = fs::remove_file(folder.join(format!("{name}.txt")));
    if !classes.contains_key(name) {
        fs::remove_file(path(folder, name))?;
    }
    Ok(())
}

/// A copy of the start tag `suite`, with the name and totals of one class.
fn suite_start_tag(suite: &BytesStart<'_>, class: &str, cases: &[Event<'_>]) -> BytesStart<'static> {
    let elements = |name: &'static str| {
        cases.iter().filter_map(move |event| match event {
            Event::Start(element) if element.name().as_ref() == name => Some(element),
            _ => None,
        })
    };
    let seconds = elements("testcase").filter_map(|case| attribute(case, "time").ok()?.parse::<f64>().ok());
    let class_attributes = [
        ("name", class.to_owned()),
        ("time", format!("{:.3}", seconds.sum::<f64>())),
        ("tests", elements("testcase").count().to_string()),
        ("failures", elements("failure").count().to_string()),
        ("errors", elements("error").count().to_string()),
        ("skipped", elements("skipped").count().to_string()),
    ];
    let others = suite
        .attributes()
        .flatten()
        .filter(|it| class_attributes.iter().all(|(key, _)| it.key.as_ref() != *key));
    BytesStart::new("testsuite")
        .with_attributes(class_attributes.iter().map(|(key, value)| (*key, value.as_str())))
        .with_attributes(others)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_gets_its_own_cases_and_totals() {
        let folder = tempfile::tempdir().unwrap();
        let properties = r#"<properties><property name="p" value="1"></property></properties>"#;
        let failed = r#"<testcase classname="a.B" time="1"><failure message="&lt;"><![CDATA[<x>]]> &amp;</failure></testcase>"#;
        let other = r#"<testcase classname="a.C" time="2"><skipped></skipped></testcase>"#;
        let nested = r#"<testcase classname="a.B$In" time="0.5"></testcase>"#;
        let combined = format!(
            r#"<testsuite name="TestSuite" version="3" tests="3">{properties}{failed}{other}{nested}</testsuite>"#
        );
        fs::write(path(folder.path(), TEST_NG), combined).unwrap();
        split(folder.path(), TEST_NG, |_| true).unwrap();

        let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
        let totals = r#"name="a.B" time="1.500" tests="2" failures="1" errors="0" skipped="0" version="3""#;
        assert_eq!(
            read("TEST-a.B.xml"),
            format!("<testsuite {totals}>{properties}{failed}{nested}</testsuite>")
        );
        assert!(read("TEST-a.C.xml").contains(r#"tests="1" failures="0" errors="0" skipped="1""#));
        assert!(!path(folder.path(), TEST_NG).exists());
    }
}
