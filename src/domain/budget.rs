//! The value of `--budget`: a limit on a run's energy, time or share of the suite, and how it is parsed and shown.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use meters::Joules;
use serde::{Serialize, Serializer};

use crate::domain::cost::{Energy, Time};

const ACCEPTED_FORMS: &str =
    "write an energy (800mWh, 0.8Wh, 2.9kJ), a time (90s, 5min) or a share of the suite (30%)";

/// Joules in each unit of energy.
const JOULES_PER_UNIT: [(&str, f64); 6] =
    [("mwh", 3.6), ("wh", 3600.0), ("kwh", 3_600_000.0), ("mj", 0.001), ("j", 1.0), ("kj", 1000.0)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    /// Bounds the whole run's energy, overhead included.
    Energy(Joules),
    /// Bounds the whole run's wall time.
    Time(Duration),
    /// Bounds the tests' energy to this fraction of what all the suite's tests use. The overhead is not limited.
    Share(f64),
}

impl FromStr for Budget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.contains(',') {
            return Err("a comma could mark decimals or thousands; write 0.8Wh or 1200mWh".to_owned());
        }
        let (number, unit) =
            text.split_at(text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%').len());
        if unit.is_empty() {
            return Err(format!("the unit is missing; {ACCEPTED_FORMS}"));
        }
        if matches!(unit, "MWh" | "MJ") {
            return Err(format!("{unit} is a billion times m{}; if you mean it, use kWh or kJ", &unit[1..]));
        }
        let amount = || match number.trim().parse::<f64>() {
            Ok(amount) if amount > 0.0 && amount < 1e12 => Ok(amount),
            _ => Err(format!("`{}` is not a number above zero; {ACCEPTED_FORMS}", number.trim())),
        };
        if unit == "%" {
            return Ok(Self::Share(amount()? / 100.0));
        }
        if let Some((_, joules)) = JOULES_PER_UNIT.iter().find(|(name, _)| unit.eq_ignore_ascii_case(name)) {
            return Ok(Self::Energy(Joules(amount()? * joules)));
        }
        match text.to_lowercase().parse::<SignedDuration>() {
            Ok(time) if time.is_positive() => Ok(Self::Time(time.unsigned_abs())),
            _ => Err(format!("not a budget above zero; {ACCEPTED_FORMS}")),
        }
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Energy(joules) => Energy(joules).fmt(f),
            Self::Time(time) => Time(time).fmt(f),
            Self::Share(share) => write!(f, "{}%", (share * 1000.0).round() / 10.0),
        }
    }
}

/// `{"joules": 2880.0}`, `{"seconds": 90.0}` or `{"share": 0.3}`.
impl Serialize for Budget {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([match *self {
            Self::Energy(joules) => ("joules", joules.0),
            Self::Time(time) => ("seconds", time.as_secs_f64()),
            Self::Share(share) => ("share", share),
        }])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(text: &str) -> Result<Budget, String> {
        text.parse()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_is_refused_or_is_a_budget_above_zero(
            text in r"[-+ ]?([0-9]{0,20}|inf|nan|.)[.e]?-?[0-9]{0,3} ?(%|[mkM]?(Wh|J)|[hms]|min|ns|.{0,2})",
        ) {
            if let Ok(budget) = parse(&text) {
                let json = serde_json::to_value(budget).unwrap();
                let amount = json.as_object().and_then(|fields| fields.values().next()?.as_f64());
                prop_assert!(amount.is_some_and(|amount| amount > 0.0), "{budget}");
            }
        }
    }

    #[test]
    fn every_spelling_of_an_energy_means_the_same() {
        for text in
            ["800mWh", "800 mwh", " 0.8 Wh ", "0.8\u{a0}WH", ".0008kWh", "2.88kJ", "2880 J", "2.88e3J"]
        {
            let Ok(Budget::Energy(joules)) = parse(text) else { panic!("{text} is not an energy") };
            assert!((joules.0 - 2880.0).abs() < 1e-9, "{text}");
        }
    }

    #[test]
    fn times_and_shares_are_read() {
        for text in ["90s", "1.5m", "1m30s", "90 seconds", "1.5 MIN"] {
            assert_eq!(parse(text), Ok(Budget::Time(Duration::from_secs(90))), "{text}");
        }
        assert_eq!(parse("30 %"), Ok(Budget::Share(0.3)));
    }

    #[test]
    fn what_is_ambiguous_or_empty_is_refused_with_its_cause() {
        for (text, cause) in [
            ("800", "unit is missing"),
            ("", "unit is missing"),
            ("1,200mWh", "comma"),
            ("800MWh", "billion"),
            ("-5J", "above zero"),
            ("0%", "above zero"),
            ("0s", "above zero"),
            ("1e999J", "above zero"),
            ("800mW", "not a budget"),
        ] {
            assert!(parse(text).is_err_and(|error| error.contains(cause)), "{text}");
        }
    }
}
