//! Carbon intensity and emissions, and the conversion from energy to grams of CO2e.

use std::fmt;
use std::str::FromStr;

use meters::Joules;
use serde::{Deserialize, Serialize};

/// Grams of CO2e for a kilowatt-hour.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub struct Intensity(pub f64);

/// A mass of CO2e.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Grams(pub f64);

/// A carbon intensity, and the source of the figure.
#[derive(Clone, Debug, Serialize)]
pub struct EmissionFactor {
    pub grams_per_kwh: Intensity,
    pub source: String,
}

impl Intensity {
    /// `None` unless `grams` is plausible. The dirtiest grids are near 1,300 g/kWh.
    pub fn checked(grams: f64) -> Option<Self> {
        (0.0..=5000.0).contains(&grams).then_some(Self(grams))
    }

    /// The emissions from using this much energy.
    pub fn of(self, joules: Joules) -> Grams {
        Grams(self.0 * joules.milliwatt_hours() / 1e6)
    }
}

impl FromStr for Intensity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let number = ["gco2e/kwh", "gco2/kwh", "g/kwh", "g"].iter().find_map(|unit| lower.strip_suffix(unit));
        let grams = number.unwrap_or(&lower).trim().parse().ok().and_then(Self::checked);
        grams.ok_or_else(|| format!("`{text}` is not a number of grams for a kWh, from 0 to 5000"))
    }
}

impl fmt::Display for Intensity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:.0} g/kWh", self.0))
    }
}

impl fmt::Display for Grams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (amount, unit) = match self.0.abs() {
            ..1.0 => (self.0 * 1e3, "mg"),
            ..1e3 => (self.0, "g"),
            _ => (self.0 / 1e3, "kg"),
        };
        let decimals = [100.0, 10.0, 1.0].iter().take_while(|&&step| amount.abs() < step).count();
        f.pad(&format!("{amount:.decimals$} {unit} CO2e"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kilowatt_hour_emits_the_intensity() {
        let intensity: Intensity = "250 g/kWh".parse().unwrap();
        let shown = [3.6e6, 3600.0, 3.6e7].map(|joules| intensity.of(Joules(joules)).to_string());
        assert_eq!(shown, ["250 g CO2e", "250 mg CO2e", "2.50 kg CO2e"]);
        for text in ["-1", "nan", "1e9", "0.25kg", ""] {
            assert!(text.parse::<Intensity>().is_err(), "{text}");
        }
    }
}
