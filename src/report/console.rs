//! Writes to stdout and stderr. Errors in writing lines are ignored, so that a closed pipe, as with `| head`, does not stop
//! the tests.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use clap::ColorChoice;
use serde::Serialize;

use crate::domain::notice::Notice;
use crate::domain::unit::Outcome;

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();

#[derive(Clone, Copy)]
pub struct Console {
    /// With `--json`, stdout is reserved for the JSON document, and lines go to stderr.
    json: bool,
}

impl Console {
    pub fn new(json: bool) -> Self {
        Self { json }
    }

    pub fn line(self, text: impl Display) {
        let line = format!("{text}\n");
        let _ = if self.json {
            anstream::stderr().write_all(line.as_bytes())
        } else {
            anstream::stdout().write_all(line.as_bytes())
        };
    }

    #[expect(clippy::unused_self, reason = "callers need not know which stream a notice takes")]
    pub fn notice(self, notice: &Notice) {
        let (style, label) = if notice.is_warning() { (WARNING, "warning") } else { (STRONG, "note") };
        Self::new(true).line(format_args!("{style}{label}:{style:#} {}", printable(&notice.to_string())));
    }
}

pub fn print_error(error: &anyhow::Error) {
    Console::new(true).line(format_args!("{BAD}error:{BAD:#} {error:#}"));
}

/// A closed pipe is no error, since its reader has all that it wants.
pub fn print_json(document: &impl Serialize) -> anyhow::Result<()> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    let written = serde_json::to_writer_pretty(&mut stdout, document).map_err(io::Error::from);
    match written.and_then(|()| writeln!(stdout)).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            anyhow::bail!("cannot write the JSON document: {error}; check where standard output goes")
        }
        _ => Ok(()),
    }
}

pub fn use_colours(choice: ColorChoice) {
    match choice {
        ColorChoice::Auto => {}
        ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
}

pub fn style_of(outcome: Outcome) -> Style {
    match outcome {
        Outcome::Passed | Outcome::Planned | Outcome::Unaffected => GOOD,
        Outcome::Failed => BAD,
        Outcome::Flaky | Outcome::Skipped | Outcome::Deferred | Outcome::NotRun => WARNING,
    }
}

/// Escapes control characters, so that a name stays on one line and cannot send commands to the terminal.
pub fn escape_controls(name: &str) -> String {
    name.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// Text from a test or a tool, with its tabs and line breaks, and with no colours or other commands to the terminal.
pub fn printable(text: &str) -> String {
    let escape = |c: char| {
        if c.is_control() && !matches!(c, '\t' | '\n') {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    anstream::adapter::strip_str(text).to_string().chars().map(escape).collect()
}

/// A figure, or a dash if it is unknown.
pub fn or_dash(figure: Option<impl Display>) -> String {
    figure.map_or_else(|| "-".to_owned(), |figure| figure.to_string())
}
