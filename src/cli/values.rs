//! Types and parsers for the values of options.

use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, ValueEnum};
use jiff::{Span, SpanRelativeTo};

use crate::domain::budget::Budget;

const LONGEST_SPAN: Duration = Duration::from_hours(366 * 24);

pub trait Switch {
    /// Makes a flag that also takes `=false`, so that the command line can override a variable or `greentest.toml`.
    fn switch(self) -> Self;
}

impl Switch for Arg {
    fn switch(self) -> Self {
        self.action(ArgAction::Set)
            .value_parser(BoolishValueParser::new())
            .num_args(0..=1)
            .require_equals(true)
            .value_name("BOOL")
            .default_missing_value("true")
            .default_value("false")
            .hide_default_value(true)
            .hide_possible_values(true)
    }
}

/// A budget, or none.
#[derive(Clone, Copy, Debug)]
pub struct Limit(pub Option<Budget>);

impl Limit {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text == "none" { Ok(Self(None)) } else { text.parse().map(Some).map(Self) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ToolName {
    Maven,
    Cargo,
    /// The [command] table of greentest.toml
    Command,
}

impl ToolName {
    pub fn label(self) -> &'static str {
        match self {
            Self::Maven => "maven",
            Self::Cargo => "cargo",
            Self::Command => "command",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum MeterName {
    Auto,
    Powercap,
    Perf,
    Powermetrics,
    Rusage,
    Model,
}

/// A length of time, or none.
#[derive(Clone, Copy, Debug)]
pub struct OptionalTime(pub Option<Duration>);

impl OptionalTime {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text == "none" { Ok(Self(None)) } else { span(text).map(Some).map(Self) }
    }
}

pub fn span(text: &str) -> Result<Duration, String> {
    let span = text.trim().to_lowercase().parse::<Span>();
    let time = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let time = time.ok().filter(jiff::SignedDuration::is_positive).map(jiff::SignedDuration::unsigned_abs);
    time.filter(|&time| time <= LONGEST_SPAN).ok_or_else(|| {
        "write a time above zero and under a year, with its unit: 30s, 90min, 12h or 2d".to_owned()
    })
}

/// Parses `20%` as 0.2. The `%` is required, since `0.2` could mean either 20% or 0.2%.
pub fn percentage(text: &str) -> Result<f64, String> {
    let number = text.trim().strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let number = number.filter(|number| (0.0..1e9).contains(number));
    number.map(|number| number / 100.0).ok_or_else(|| "write a percentage, such as 20% or 7.5%".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_needs_its_unit() {
        let hours =
            ["12h", "12 H", "2d", "1h 30min", "1.5h"].map(|text| span(text).unwrap().as_secs() / 1800);
        assert_eq!(hours, [24, 24, 96, 3, 3]);
        for text in ["12", "0h", "-1h", "", "9999d", "1 month"] {
            assert!(span(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_percentage_needs_its_sign() {
        assert_eq!([percentage("20%"), percentage(" 0 %")], [Ok(0.2), Ok(0.0)]);
        for text in ["0.2", "-5%", "nan%", "inf%"] {
            assert!(percentage(text).is_err(), "{text}");
        }
    }
}
