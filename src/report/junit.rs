//! `--junit`: a test suite for each unit, whatever the tool, with its energy as properties.

use std::collections::HashMap;
use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::BytesText;

use crate::adapters::{Case, Status};
use crate::domain::summary::{Summary, UnitSummary, Verdict};
use crate::domain::unit::{Outcome, UnitId};
use crate::run::events::Event;

#[derive(Default)]
pub struct Junit {
    round: usize,
    /// With the round that each ended in.
    cases: HashMap<UnitId, Vec<(usize, Case)>>,
    flaky_fails: bool,
}

/// A `testcase`, and the element in it that says what was wrong.
struct Entry<'a> {
    name: &'a str,
    mark: Option<&'static str>,
    trace: &'a str,
    output: &'a str,
}

struct Suite<'a> {
    name: &'a str,
    seconds: Option<f64>,
    properties: Vec<(&'static str, String)>,
    entries: Vec<Entry<'a>>,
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
        let units = summary.tests.iter().filter(|unit| !unit.is_elsewhere);
        let mut suites: Vec<Suite<'_>> = units.map(|unit| self.suite(unit, summary)).collect();
        // A reader that sees no failure shows green.
        if summary.verdict != Verdict::Passed && !suites.iter().any(|suite| suite.with("failure") > 0) {
            let trace = Some(summary.last_words.as_str()).filter(|words| !words.is_empty());
            let name = summary.verdict.name();
            let entry = Entry { name, mark: Some("error"), trace: trace.unwrap_or(name), output: "" };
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

    fn suite<'a>(&'a self, unit: &'a UnitSummary, summary: &Summary) -> Suite<'a> {
        let figures = [
            ("joules", unit.joules),
            ("meter_joules", unit.meter_joules),
            ("profile_joules", unit.profile_joules),
        ];
        let figures = figures.into_iter().filter_map(|(name, joules)| Some((name, joules?.0.to_string())));
        let facts = [
            ("outcome", unit.outcome.name().to_owned()),
            ("reason", unit.reason.clone()),
            ("meter", summary.meter.name.clone()),
            ("measured", summary.meter.measured.to_string()),
        ];
        let (name, mut entries) = (unit.id.as_str(), self.entries(unit));
        let has_failure = entries.iter().any(|entry| entry.mark == Some("failure"));
        let mark = match unit.outcome {
            Outcome::Failed => Some("failure"),
            Outcome::Passed | Outcome::Flaky => None,
            _ => Some("skipped"),
        };
        if entries.is_empty() || (unit.outcome == Outcome::Failed && !has_failure) {
            entries.push(Entry { name, mark, trace: &unit.reason, output: "" });
        }
        let seconds = unit.seconds.filter(|_| unit.attempts > 0);
        Suite { name, seconds, properties: figures.chain(facts).collect(), entries }
    }

    /// Each case once, as the verdict has it after every rerun and order check.
    fn entries(&self, unit: &UnitSummary) -> Vec<Entry<'_>> {
        let all = self.cases.get(&unit.id).map_or(&[][..], Vec::as_slice);
        let fullest = all.chunk_by(|a, b| a.0 == b.0).max_by_key(|round| round.len()).unwrap_or_default();
        let flaky = if self.flaky_fails { "failure" } else { "flakyFailure" };
        let marks = unit.cases.failed.iter().map(|name| (name, "failure"));
        let marks = marks.chain(unit.cases.flaky.iter().map(|name| (name, flaky)));
        let marks: HashMap<&String, &'static str> = marks.collect();
        let mut entries: Vec<Entry<'_>> = Vec::new();
        for (_, case) in all.iter().filter(|(_, case)| case.status == Status::Failed) {
            let mark = marks.get(&case.name).copied();
            if mark.is_some() && !entries.iter().any(|entry| entry.name == case.name) {
                entries.push(Entry { name: &case.name, mark, trace: &case.trace, output: &case.output });
            }
        }
        let rest = fullest
            .iter()
            .map(|(_, case)| case)
            .filter(|case| !case.is_crash && !marks.contains_key(&case.name));
        let mark = |case: &Case| (case.status == Status::Skipped).then_some("skipped");
        entries.extend(rest.map(|case| Entry { name: &case.name, mark: mark(case), trace: "", output: "" }));
        entries
    }
}

impl Suite<'_> {
    fn with(&self, mark: &str) -> usize {
        self.entries.iter().filter(|entry| entry.mark == Some(mark)).count()
    }

    fn write(&self, xml: &mut Writer<impl Write>) -> io::Result<()> {
        let attributes = attributes(self.name, self.seconds, std::slice::from_ref(self));
        let suite = xml
            .create_element("testsuite")
            .with_attributes(attributes.iter().map(|it| (it.0, it.1.as_str())));
        let written = suite.write_inner_content(|xml| {
            xml.create_element("properties").write_inner_content(|xml| {
                self.properties.iter().try_for_each(|(name, value)| {
                    let pair = [("name", &*format!("greentest.{name}")), ("value", &*legal(value))];
                    xml.create_element("property").with_attributes(pair).write_empty().map(drop)
                })
            })?;
            self.entries.iter().try_for_each(|entry| entry.write(xml, self.name))
        });
        written.map(drop)
    }
}

impl Entry<'_> {
    fn write(&self, xml: &mut Writer<impl Write>, unit: &str) -> io::Result<()> {
        let names = [if self.name.is_empty() { unit } else { self.name }, unit].map(legal);
        let case =
            xml.create_element("testcase").with_attributes([("name", &*names[0]), ("classname", &*names[1])]);
        let Some(mark) = self.mark else { return case.write_empty().map(drop) };
        let written = case.write_inner_content(|xml| {
            let message = legal(self.trace.lines().find(|line| !line.trim().is_empty()).unwrap_or_default());
            let element = xml.create_element(mark).with_attribute(("message", &*message));
            element.write_text_content(BytesText::new(&legal(self.trace)))?;
            if !self.output.is_empty() {
                xml.create_element("system-out").write_text_content(BytesText::new(&legal(self.output)))?;
            }
            Ok(())
        });
        written.map(drop)
    }
}

fn attributes(name: &str, seconds: Option<f64>, suites: &[Suite<'_>]) -> Vec<(&'static str, String)> {
    let tests: usize = suites.iter().map(|suite| suite.entries.len()).sum();
    let marked = [("failures", "failure"), ("errors", "error"), ("skipped", "skipped")]
        .map(|(name, mark)| (name, suites.iter().map(|suite| suite.with(mark)).sum::<usize>().to_string()));
    let time = seconds.map(|seconds| ("time", format!("{seconds:.3}")));
    [("name", legal(name)), ("tests", tests.to_string())].into_iter().chain(marked).chain(time).collect()
}

/// XML has no way at all to write most control characters.
fn legal(text: &str) -> String {
    let is_legal = |c: char| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..);
    text.chars().map(|c| if is_legal(c) { c.to_string() } else { c.escape_unicode().to_string() }).collect()
}
