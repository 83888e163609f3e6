//! Each country's yearly average carbon intensity. The table is built in, so it needs no network.

use std::str::FromStr;

use serde::Deserialize;

use crate::domain::intensity::{EmissionFactor, Intensity};

/// A row of `averages.csv`: a country, or a larger region such as the EU or the world.
#[derive(Clone, Debug, Deserialize)]
pub struct Country {
    name: String,
    alpha2: String,
    alpha3: String,
    year: u16,
    grams: Intensity,
}

impl Country {
    fn all() -> Vec<Self> {
        let mut table =
            csv::ReaderBuilder::new().comment(Some(b'#')).from_reader(&include_bytes!("averages.csv")[..]);
        table.deserialize().flatten().collect()
    }

    pub fn factor(&self) -> EmissionFactor {
        let source = format!("the average for {} in {}, by Ember (CC BY-SA 4.0)", self.name, self.year);
        EmissionFactor { grams_per_kwh: self.grams, source }
    }
}

impl FromStr for Country {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wanted = match text.trim().to_lowercase().as_str() {
            "uk" => "gb".to_owned(),
            other => other.to_owned(),
        };
        let all = Self::all();
        let is_wanted = |name: &&String| !name.is_empty() && name.to_lowercase() == wanted;
        let found = all.iter().find(|it| [&it.name, &it.alpha2, &it.alpha3].iter().any(is_wanted));
        found.cloned().ok_or_else(|| {
            let similarity = |country: &Self| strsim::jaro_winkler(&country.name.to_lowercase(), &wanted);
            let nearest = all.iter().max_by(|a, b| similarity(a).total_cmp(&similarity(b)));
            let nearest = nearest.map_or("", |country| &country.name);
            format!("there is no average for it; give an ISO code such as DE, or a name such as `{nearest}`")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_country_goes_by_its_name_or_either_code() {
        assert_eq!(Country::all().len(), include_str!("averages.csv").lines().count() - 3);
        for text in ["GB", "gbr", "UK", " united kingdom "] {
            assert_eq!(text.parse::<Country>().unwrap().alpha3, "GBR");
        }
        assert!("Germny".parse::<Country>().unwrap_err().contains("`Germany`"));
        assert!("".parse::<Country>().is_err());
    }
}
