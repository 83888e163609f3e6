//! How a failed test is shown: in full as soon as it fails, and in brief in the summary.

use std::collections::{HashMap, HashSet};

use super::console::{BAD, FAINT, escape_controls, printable};
use crate::adapters::Case;
use crate::domain::unit::UnitId;
use crate::jvm::stack_trace::{Exception, StackTrace, is_frame};

/// How many of a unit's failing cases are shown with their trace and output. The rest are only named.
const FAILURES_IN_FULL: usize = 10;

/// How many consecutive stack frames are shown.
const MAX_FRAMES: usize = 25;

/// The same for an exception that only wraps the root cause.
const MAX_WRAPPER_FRAMES: usize = 3;

/// How many lines of a failure's message the summary shows.
const MAX_MESSAGE_LINES: usize = 8;

/// The failures of a run so far.
#[derive(Default)]
pub struct Failures {
    /// For each unit and each of its failed cases, the lines for the summary.
    briefs: HashMap<UnitId, HashMap<String, Vec<String>>>,
    /// Each root cause that has been shown, with the name of the test that it was shown for.
    causes: HashMap<String, String>,
}

impl Failures {
    /// Notes a failure, and returns the text to show now. `None` if the case has failed before, as it may have
    /// under `measure` or in an order check.
    pub fn add(&mut self, unit: &UnitId, case: &Case) -> Option<String> {
        let briefs = self.briefs.entry(unit.clone()).or_default();
        if briefs.contains_key(&case.name) {
            return None;
        }
        briefs.insert(case.name.clone(), brief(case));
        let title = escape_controls(format!("{unit} {}", case.name).trim_end());
        let details = if briefs.len() <= FAILURES_IN_FULL { self.details(&title, case) } else { Vec::new() };
        let details = details.iter().map(|line| format!("    {line}"));
        Some([format!("{BAD}--- {title}{BAD:#}")].into_iter().chain(details).collect::<Vec<_>>().join("\n"))
    }

    /// A failed case's location and message.
    pub fn brief(&self, unit: &UnitId, case: &str) -> &[String] {
        self.briefs.get(unit).and_then(|briefs| briefs.get(case)).map_or(&[], Vec::as_slice)
    }

    /// The stack trace, root cause first, and then the test's output.
    fn details(&mut self, title: &str, case: &Case) -> Vec<String> {
        let StackTrace { root_cause, wrappers } = StackTrace::parse(&case.trace);
        let mut lines = exception_lines("", &root_cause, MAX_FRAMES);
        let key = format!("{:?} {}", case.location, lines.join("\n"));
        if let Some(earlier) = self.causes.get(&key).filter(|_| !root_cause.frames.is_empty()) {
            lines = vec![format!("{FAINT}the same stack trace as {earlier}{FAINT:#}")];
        } else {
            self.causes.insert(key, title.to_owned());
            lines.extend(
                wrappers.iter().flat_map(|it| exception_lines("Wrapped by: ", it, MAX_WRAPPER_FRAMES)),
            );
        }
        let output = without_trace(&case.output, &case.trace);
        if output.iter().any(|line| !line.trim().is_empty()) {
            lines.push(format!("{FAINT}output:{FAINT:#}"));
            lines.extend(limit_frames(&output, MAX_FRAMES));
        }
        lines
    }
}

fn brief(case: &Case) -> Vec<String> {
    let mut lines: Vec<String> =
        case.message.lines().filter(|line| !line.trim().is_empty()).map(printable).collect();
    if lines.len() > MAX_MESSAGE_LINES {
        lines.truncate(MAX_MESSAGE_LINES);
        lines.push("...".to_owned());
    }
    match (&case.location, lines.first_mut()) {
        (Some(location), Some(first)) => *first = format!("{}: {first}", printable(location)),
        (location, _) => lines.extend(location.as_deref().map(printable)),
    }
    lines
}

fn exception_lines(prefix: &str, exception: &Exception<'_>, max_frames: usize) -> Vec<String> {
    let mut lines = limit_frames(&[&exception.message[..], exception.useful_frames()].concat(), max_frames);
    if let Some(first) = lines.first_mut() {
        first.insert_str(0, prefix);
    }
    lines
}

/// Keeps every line but the frames that follow `max_frames` others.
fn limit_frames(lines: &[&str], max_frames: usize) -> Vec<String> {
    let mut frames = 0;
    let keep = |line: &&str| {
        frames = if is_frame(line) { frames + 1 } else { 0 };
        (frames <= max_frames + 1).then(|| printable(if frames > max_frames { "\t..." } else { line }))
    };
    lines.iter().filter_map(keep).collect()
}

/// The lines of `output`, without any copy of the stack trace, such as one that Spring has logged. A logger prints
/// frames in its own way, so frames are dropped if the message before them is, or has been cut off.
fn without_trace<'a>(output: &'a str, trace: &str) -> Vec<&'a str> {
    fn message(line: &str) -> &str {
        line.trim_start_matches("Caused by: ").trim()
    }
    let has_frames = trace.lines().any(is_frame);
    let messages: HashSet<&str> =
        trace.lines().map(message).filter(|it| has_frames && !it.is_empty()).collect();
    let mut is_copy = has_frames;
    let is_kept = |line: &&str| {
        if !is_frame(line) {
            is_copy = messages.contains(message(line));
        }
        !is_copy
    };
    output.trim_end().lines().filter(is_kept).collect()
}

#[cfg(test)]
mod tests {
    use anstream::adapter::strip_str;

    use super::*;

    fn shown(failures: &mut Failures, case: &Case) -> String {
        strip_str(&failures.add(&UnitId::new("u"), case).unwrap_or_default()).to_string()
    }

    #[test]
    fn a_long_trace_is_shown_once_with_its_root_cause_first() {
        let frames = "\tat a.B.c(B.java:1)\n".repeat(40);
        let trace = format!("Outer: no context\n{frames}Caused by: Inner: no table\n{frames}");
        let output = format!("starting\n{}stopping\n", trace.replace(")\n", ") ~[classes/:na]\n"));
        let mut failures = Failures::default();

        let first = shown(&mut failures, &Case::failed("one", &trace, output));
        let messages: Vec<&str> = first.lines().filter(|line| !line.contains('\t')).map(str::trim).collect();
        assert_eq!(
            messages,
            [
                "--- u one",
                "Inner: no table",
                "Wrapped by: Outer: no context",
                "output:",
                "starting",
                "stopping"
            ]
        );
        assert_eq!(first.matches("\tat ").count(), MAX_FRAMES + MAX_WRAPPER_FRAMES);

        let second = Case::failed("two", &trace, "");
        assert_eq!(shown(&mut failures, &second), "--- u two\n    the same stack trace as u one");
        assert_eq!(shown(&mut failures, &second), "");
    }

    #[test]
    fn a_brief_starts_with_the_location_and_stays_text() {
        let message = "\x1b[2Jexpected\r1\n\n  but was 2".to_owned();
        let case = Case { message, location: Some("B.java:1".to_owned()), ..Case::failed("", "", "") };
        assert_eq!(brief(&case), [r"B.java:1: expected\r1", "  but was 2"]);
    }
}
