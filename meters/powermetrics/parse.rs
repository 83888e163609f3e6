//! Parses the output of `powermetrics`, as property lists or as text.
//!
//! Keys and lines differ from chip to chip and from one macOS to the next, so only two things are read:
//! a sample's length, and the total for the CPU.

use std::time::Duration;

use quick_xml::Reader;
use quick_xml::events::Event;

use crate::{Joules, Watts};

/// The text lines that give the CPU's power: since macOS 12, on macOS 11, and on Intel.
const POWER_LABELS: [&str; 3] =
    ["CPU Power", "Clusters Total Power", "Intel energy model derived package power (CPUs+GT+SA)"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Sample {
    pub elapsed: Duration,
    /// `None` if the sample has no figure for the CPU, as in a virtual machine.
    pub energy: Option<Joules>,
    /// The sample is a summary of the whole run, so its energy repeats that of the other samples.
    pub summary: bool,
}

/// The CPU energy in the whole saved output of `powermetrics`, in its plist or its text format.
///
/// `None` if it holds no figure for the CPU, or only zeros.
///
/// ```
/// let saved = b"*** Sampled system activity (Mon May  4 09:00:00 2026 +0000) (500.00ms elapsed) ***\n\
///               CPU Power: 3000 mW\n";
/// assert_eq!(meters::powermetrics_recording(saved), Some(meters::Joules(1.5)));
/// ```
#[must_use]
pub fn powermetrics_recording(bytes: &[u8]) -> Option<Joules> {
    let mut parser = Parser::default();
    let mut samples = parser.feed(bytes);
    samples.extend(parser.feed(b"\n"));
    let total = |summary: bool| {
        let chosen = samples.iter().filter(|sample| sample.summary == summary);
        Some(chosen.filter_map(|sample| sample.energy).sum()).filter(|&total| total > Joules(0.0))
    };
    total(false).or_else(|| total(true))
}

/// Takes output in pieces of any size, and yields each sample as soon as it is complete.
#[derive(Default)]
pub(super) struct Parser {
    unread: String,
    /// In the text format, the sample whose heading line has been read but whose power line has not.
    heading: Option<Sample>,
}

impl Parser {
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Sample> {
        let input = std::mem::take(&mut self.unread) + &String::from_utf8_lossy(bytes);
        let mut rest = input.as_str();
        let mut samples = Vec::new();
        // Split at the closing tag, not at the NUL between documents: the NUL arrives only with the next
        // document, a whole period later.
        while let Some((document, after)) = rest.split_once("</plist>") {
            samples.extend(document.rfind("<plist").and_then(|start| parse_plist(&document[start..])));
            rest = after;
        }
        if !rest.contains("<plist")
            && let Some((lines, after)) = rest.rsplit_once('\n')
        {
            samples.extend(lines.lines().filter_map(|line| self.parse_text_line(line.trim())));
            rest = after;
        }
        rest.clone_into(&mut self.unread);
        samples
    }

    fn parse_text_line(&mut self, line: &str) -> Option<Sample> {
        if let Some(heading) = line.strip_suffix("ms elapsed) ***") {
            let milliseconds = heading.rsplit_once('(').and_then(|(_, number)| quantity(number));
            let elapsed = milliseconds.and_then(|number| Duration::try_from_secs_f64(number / 1e3).ok());
            let summary = !heading.starts_with("*** Sampled");
            self.heading = elapsed.map(|elapsed| Sample { elapsed, energy: None, summary });
            return None;
        }
        let (_, figure) = line.split_once(':').filter(|(label, _)| POWER_LABELS.contains(label))?;
        let power = match figure.strip_suffix("mW") {
            Some(milliwatts) => Watts(quantity(milliwatts)? / 1e3),
            None => Watts(quantity(figure.strip_suffix('W')?)?),
        };
        self.heading.take().map(|sample| Sample { energy: Some(power * sample.elapsed), ..sample })
    }
}

/// Reads one document as far as it is well formed: some versions garble a line near its end.
fn parse_plist(document: &str) -> Option<Sample> {
    let mut reader = Reader::from_str(document);
    reader.config_mut().check_end_names = false;
    // The latest key of each dictionary that is open.
    let mut path: Vec<String> = Vec::new();
    let (mut elapsed, mut energy, mut power, mut summary) = (None, None, None, false);
    loop {
        match reader.read_event() {
            Ok(Event::Start(tag)) if tag.name().0 == "dict" => path.push(String::new()),
            Ok(Event::End(tag)) if tag.name().0 == "dict" => drop(path.pop()),
            Ok(Event::Empty(tag)) if path == ["is_delta"] => summary = tag.name().0 == "false",
            Ok(Event::Start(tag)) if matches!(tag.name().0, "key" | "integer" | "real") => {
                let Ok(Event::Text(text)) = reader.read_event() else { continue };
                match (tag.name().0, path.as_mut_slice()) {
                    ("key", [.., key]) => text.trim().clone_into(key),
                    (_, [key]) if key == "elapsed_ns" => {
                        elapsed = text.trim().parse().ok().map(Duration::from_nanos);
                    }
                    (_, [section, key]) if section == "processor" => match key.as_str() {
                        "cpu_energy" => energy = quantity(&text).map(|millijoules| Joules(millijoules / 1e3)),
                        "cpu_power" => power = quantity(&text).map(|milliwatts| Watts(milliwatts / 1e3)),
                        "package_joules" => energy = quantity(&text).map(Joules),
                        _ => {}
                    },
                    _ => {}
                }
            }
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    let elapsed = elapsed?;
    Some(Sample { elapsed, energy: energy.or(power.map(|power| power * elapsed)), summary })
}

/// Parses a number, and accepts only one that a meter could have given: not negative, not `nan`, and too
/// small to overflow a sum.
fn quantity(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number| (0.0..1e15).contains(number))
}
