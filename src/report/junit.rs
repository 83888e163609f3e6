//! `--junit`: writes JUnit XML, for any build tool. Each unit becomes a test suite, with the unit's energy as
//! properties.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::Duration;

use quick_xml::Writer;
use quick_xml::events::BytesText;

use crate::adapters::{Case, Status};
use crate::domain::summary::{Summary, UnitSummary, Verdict};
use crate::domain::unit::{Outcome, UnitId};
use crate::run::events::Event;

#[derive(Default)]
pub struct Junit {
    round: usize,
    /// Each unit's test cases, with the number of the round in which each ran.
    cases: HashMap<UnitId, Vec<(usize, Case)>>,
    flaky_fails: bool,
}

/// A `testcase` element.
#[derive(Default)]
struct TestCase<'a> {
    name: &'a str,
    /// The child element that gives the status, such as `failure` or `skipped`. `None` if the case passed.
    status_tag: Option<&'static str>,
    trace: &'a str,
    output: &'a str,
    time: Option<Duration>,
}

struct Suite<'a> {
    name: &'a str,
    seconds: Option<f64>,
    properties: Vec<(&'static str, String)>,
    entries: Vec<TestCase<'a>>,
}

impl Junit {
    pub fn new(flaky_fails: bool) -> Self {
        Self { flaky_fails, ..Self::default() }
    }

    pub fn handle(&mut self, event: Event<'_>) {
        match event {
            Event::RoundStarts { .. } => self.round += 1,
            Event::CaseEnded { unit, case } => {
                self.cases.entry(unit.clone()).or_default().push((self.round, case.clone()));
            }
            _ => {}
        }
    }

    pub fn write(&self, to: impl Write, summary: &Summary) -> io::Result<()> {
        let units = summary.tests.iter().filter(|unit| !unit.belongs_to_other_run);
        let mut suites: Vec<Suite<'_>> = units.map(|unit| self.suite(unit, summary)).collect();
        // A CI system shows a report with no failure as green, so if the run did not pass and yet no case failed,
        // add a suite with an error.
        if summary.verdict != Verdict::Passed && !suites.iter().any(|suite| suite.count_tagged("failure") > 0)
        {
            let trace = Some(summary.failure_output.as_str()).filter(|words| !words.is_empty());
            let name = summary.verdict.name();
            let entry = TestCase {
                name,
                status_tag: Some("error"),
                trace: trace.unwrap_or(name),
                ..TestCase::default()
            };
            suites.push(Suite {
                name: "greentest",
                seconds: None,
                properties: Vec::new(),
                entries: vec![entry],
            });
        }
        let mut xml = Writer::new_with_indent(to, ' ', 2);
        xml.get_mut().write_all(b"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n")?;
        let attributes = attributes("greentest", summary.seconds, &suites);
        let all = xml
            .create_element("testsuites")
            .with_attributes(attributes.iter().map(|it| (it.0, it.1.as_str())));
        all.write_inner_content(|xml| suites.iter().try_for_each(|suite| suite.write(xml)))?;
        writeln!(xml.get_mut())?;
        xml.get_mut().flush()
    }

    fn suite<'a>(&'a self, unit: &'a UnitSummary, summary: &'a Summary) -> Suite<'a> {
        let figures = [
            ("joules", unit.joules),
            ("meter_joules", unit.meter_joules),
            ("profile_joules", unit.profile_joules),
        ];
        let figures = figures.into_iter().filter_map(|(name, joules)| Some((name, joules?.0.to_string())));
        let details = [
            ("outcome", unit.outcome.name().to_owned()),
            ("reason", unit.reason.clone()),
            ("meter", summary.meter.name.clone()),
            ("measured", summary.meter.measured.to_string()),
        ];
        let (name, mut entries) = (unit.id.as_str(), self.entries(unit));
        entries.extend(summary.unfinished.iter().filter(|test| test.unit == unit.id).map(|test| TestCase {
            name: test.name.as_deref().unwrap_or_default(),
            status_tag: Some("error"),
            trace: "still running when the run was cut short",
            ..TestCase::default()
        }));
        let has_failure = entries.iter().any(|entry| entry.status_tag == Some("failure"));
        let status_tag = match unit.outcome {
            Outcome::Failed => Some("failure"),
            Outcome::Passed | Outcome::Flaky => None,
            _ => Some("skipped"),
        };
        if entries.is_empty() || (unit.outcome == Outcome::Failed && !has_failure) {
            entries.push(TestCase { name, status_tag, trace: &unit.reason, ..TestCase::default() });
        }
        let seconds = unit.seconds.filter(|_| unit.attempts > 0);
        Suite { name, seconds, properties: figures.chain(details).collect(), entries }
    }

    /// Lists each case once, with its final status after all reruns and order checks.
    fn entries(&self, unit: &UnitSummary) -> Vec<TestCase<'_>> {
        let all = self.cases.get(&unit.id).map_or(&[][..], Vec::as_slice);
        let largest_round =
            all.chunk_by(|a, b| a.0 == b.0).max_by_key(|round| round.len()).unwrap_or_default();
        let flaky = if self.flaky_fails { "failure" } else { "flakyFailure" };
        let status_tags = unit.cases.failed.iter().map(|name| (name, "failure"));
        let status_tags = status_tags.chain(unit.cases.flaky.iter().map(|name| (name, flaky)));
        let status_tags: HashMap<&String, &'static str> = status_tags.collect();
        let mut entries: Vec<TestCase<'_>> = Vec::new();
        for (_, case) in all.iter().filter(|(_, case)| case.status == Status::Failed) {
            let status_tag = status_tags.get(&case.name).copied();
            if status_tag.is_some() && !entries.iter().any(|entry| entry.name == case.name) {
                entries.push(TestCase {
                    name: &case.name,
                    status_tag,
                    trace: &case.trace,
                    output: &case.output,
                    time: case.time,
                });
            }
        }
        let rest = largest_round
            .iter()
            .map(|(_, case)| case)
            .filter(|case| !case.is_crash && !status_tags.contains_key(&case.name));
        let status_tag = |case: &Case| (case.status == Status::Skipped).then_some("skipped");
        entries.extend(rest.map(|case| TestCase {
            name: &case.name,
            status_tag: status_tag(case),
            time: case.time,
            ..TestCase::default()
        }));
        entries
    }
}

impl Suite<'_> {
    fn count_tagged(&self, status_tag: &str) -> usize {
        self.entries.iter().filter(|entry| entry.status_tag == Some(status_tag)).count()
    }

    fn write(&self, xml: &mut Writer<impl Write>) -> io::Result<()> {
        let attributes = attributes(self.name, self.seconds, std::slice::from_ref(self));
        let suite = xml
            .create_element("testsuite")
            .with_attributes(attributes.iter().map(|it| (it.0, it.1.as_str())));
        let written = suite.write_inner_content(|xml| {
            xml.create_element("properties").write_inner_content(|xml| {
                self.properties.iter().try_for_each(|(name, value)| {
                    let pair = [("name", &*format!("greentest.{name}")), ("value", &*xml_safe(value))];
                    xml.create_element("property").with_attributes(pair).write_empty().map(drop)
                })
            })?;
            self.entries.iter().try_for_each(|entry| entry.write(xml, self.name))
        });
        written.map(drop)
    }
}

impl TestCase<'_> {
    fn write(&self, xml: &mut Writer<impl Write>, unit: &str) -> io::Result<()> {
        let names = [if self.name.is_empty() { unit } else { self.name }, unit].map(xml_safe);
        let time = self.time.map(|time| format!("{:.3}", time.as_secs_f64()));
        let attributes = [("name", &*names[0]), ("classname", &*names[1])];
        let case = xml.create_element("testcase").with_attributes(attributes);
        let case = case.with_attributes(time.as_deref().map(|time| ("time", time)));
        let Some(status_tag) = self.status_tag else { return case.write_empty().map(drop) };
        let written = case.write_inner_content(|xml| {
            let message =
                xml_safe(self.trace.lines().find(|line| !line.trim().is_empty()).unwrap_or_default());
            let element = xml.create_element(status_tag).with_attribute(("message", &*message));
            if status_tag == "flakyFailure" {
                // In Surefire's schema, which Jenkins reads, this element holds its own trace and output.
                let content = |xml: &mut Writer<_>| {
                    write_text(xml, "stackTrace", self.trace)?;
                    write_text(xml, "system-out", self.output)
                };
                return element.write_inner_content(content).map(drop);
            }
            element.write_text_content(BytesText::new(&xml_safe(self.trace)))?;
            write_text(xml, "system-out", self.output)
        });
        written.map(drop)
    }
}

/// Writes nothing if the text is empty.
fn write_text(xml: &mut Writer<impl Write>, tag: &str, text: &str) -> io::Result<()> {
    if !text.is_empty() {
        xml.create_element(tag).write_text_content(BytesText::new(&xml_safe(text)))?;
    }
    Ok(())
}

fn attributes(name: &str, seconds: Option<f64>, suites: &[Suite<'_>]) -> Vec<(&'static str, String)> {
    let tests: usize = suites.iter().map(|suite| suite.entries.len()).sum();
    let status_counts =
        [("failures", "failure"), ("errors", "error"), ("skipped", "skipped")].map(|(name, status_tag)| {
            (name, suites.iter().map(|suite| suite.count_tagged(status_tag)).sum::<usize>().to_string())
        });
    let time = seconds.map(|seconds| ("time", format!("{seconds:.3}")));
    [("name", xml_safe(name)), ("tests", tests.to_string())]
        .into_iter()
        .chain(status_counts)
        .chain(time)
        .collect()
}

/// Replaces the control characters that XML cannot represent, even as entities, with `\u{..}`.
fn xml_safe(text: &str) -> String {
    let is_legal = |c: char| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
    text.chars().map(|c| if is_legal(c) { c.to_string() } else { c.escape_unicode().to_string() }).collect()
}
