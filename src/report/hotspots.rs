//! What `greentest hotspots` prints.

use std::fmt::{self, Display, Formatter};

use super::{content, meter_label};
use crate::domain::cost::{Energy, count};
use crate::domain::hotspot::Hotspots;

const ROWS: usize = 15;

pub struct HotspotsReport<'a>(pub &'a Hotspots);

impl Display for HotspotsReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Hotspots { meter, rounds, samples, joules, methods, .. } = self.0;
        content::hotspots(self.0, ROWS).try_for_each(|table| write!(f, "\n{table}"))?;
        if methods.is_empty() {
            writeln!(f, "\nNo sample fell in the project's main code.")?;
        }
        let (samples, rounds) = (count(*samples, "sample"), count(*rounds as usize, "round"));
        write!(
            f,
            "\nThe tests take {}, {}. The methods' shares are estimated from {samples} in {rounds}.",
            Energy(*joules),
            meter_label(meter)
        )
    }
}
