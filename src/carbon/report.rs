//! The report that `greentest schedule` prints.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use jiff::Timestamp;

use super::Schedule;
use crate::domain::cost::{Energy, Time};
use crate::report::console::{STRONG, escape_controls};

pub struct ScheduleReport<'a>(pub &'a Schedule);

impl Display for ScheduleReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let schedule = self.0;
        let Some(intensity) = schedule.grams_per_kwh else {
            return write!(f, "{STRONG}Run now{STRONG:#}: there is no forecast to go by.");
        };
        let when = match schedule.wait_seconds {
            0 => "now".to_owned(),
            wait => format!("at {} (in {})", format_time(schedule.start), Time(Duration::from_secs(wait))),
        };
        let in_region = schedule
            .region
            .as_ref()
            .map(|region| format!(" in {}", escape_controls(region)))
            .unwrap_or_default();
        write!(f, "{STRONG}Run {when}{in_region}{STRONG:#}: {intensity}")?;
        if let Some(now) = schedule.now_grams_per_kwh.filter(|now| *now > intensity) {
            write!(f, ", {:.0}% less than {now} here and now", 100.0 * (1.0 - intensity.0 / now.0))?;
        }
        writeln!(f, ".")?;
        for choice in schedule.regions.iter().filter(|_| schedule.regions.len() > 1) {
            let region = escape_controls(choice.region.as_deref().unwrap_or_default());
            writeln!(f, "{:>12}  {}  {region}", choice.grams_per_kwh, format_time(choice.start))?;
        }
        match (schedule.joules, schedule.seconds, schedule.grams) {
            (Some(joules), Some(seconds), Some(grams)) => {
                let (energy, time) = (Energy(joules), Time(Duration::from_secs_f64(seconds)));
                writeln!(f, "By the profiles, a full run takes {energy} in {time}: an estimated {grams}.")?;
            }
            _ => writeln!(f, "There are no profiles here, so the run is taken to be short.")?,
        }
        write!(f, "Forecast: {}.", schedule.source)
    }
}

fn format_time(time: Timestamp) -> impl Display {
    time.strftime("%Y-%m-%d %H:%M UTC")
}
