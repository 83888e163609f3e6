//! One region's forecast of carbon intensity, and the search for the cleanest time in it. No I/O.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::domain::intensity::Intensity;

/// The intensity from this time until the time of the next point. A point with no intensity is a gap in the
/// forecast.
pub type Point = (Timestamp, Option<Intensity>);

#[derive(Clone, Debug)]
pub struct Forecast {
    pub region: Option<String>,
    slots: Vec<Slot>,
}

/// A period with one intensity. Its times are Unix seconds.
#[derive(Clone, Copy, Debug)]
struct Slot {
    start: i64,
    end: i64,
    intensity: Intensity,
}

impl Forecast {
    /// The last point is taken to last as long as the one before it, or for an hour if it is the only point.
    pub fn new(region: Option<String>, mut points: Vec<Point>) -> Self {
        points.sort_by_key(|point| point.0);
        let times: Vec<i64> = points.iter().map(|point| point.0.as_second()).collect();
        let last_step = if let [.., before, last] = times[..] { last - before } else { 3600 };
        let slot = |(index, &(_, intensity)): (usize, &Point)| {
            let end = times.get(index + 1).copied().unwrap_or(times[index] + last_step);
            Some(Slot { start: times[index], end, intensity: intensity? })
        };
        Self { region, slots: points.iter().enumerate().filter_map(slot).collect() }
    }

    /// When the forecast ends, if that is before `from + within`.
    pub fn early_end(&self, from: Timestamp, within: Duration) -> Option<Timestamp> {
        let end = self.slots.last()?.end;
        Timestamp::from_second(end).ok().filter(|_| end < from.as_second() + seconds(within))
    }

    /// The mean intensity during a run. `None` unless the forecast covers all of the run.
    pub fn mean(&self, start: Timestamp, length: Duration) -> Option<Intensity> {
        let (start, length) = (start.as_second(), seconds(length));
        let from = self.slots.partition_point(|slot| slot.end <= start);
        let (mut covered, mut sum) = (0, 0.0);
        for slot in self.slots[from..].iter().take_while(|slot| slot.start < start + length) {
            let overlap = slot.end.min(start + length) - slot.start.max(start);
            (covered, sum) = (covered + overlap, sum + overlap as f64 * slot.intensity.0);
        }
        (covered == length).then(|| Intensity(sum / length as f64))
    }

    /// Finds the start time with the lowest mean intensity, for a run that must end by `from + within`.
    /// Returns that time and that mean. The earliest start wins a tie. A run longer than `within` starts at
    /// `from`.
    pub fn cleanest(
        &self,
        from: Timestamp,
        within: Duration,
        length: Duration,
    ) -> Option<(Timestamp, Intensity)> {
        let (first, run_seconds) = (from.as_second(), seconds(length));
        let last = first.max(first + seconds(within) - run_seconds);
        // Only a few starts need trying: the mean is linear in the start time, except where either end of the
        // run crosses from one slot to the next.
        let edges = self.slots.iter().flat_map(|slot| [slot.start, slot.end - run_seconds]);
        let mut starts: Vec<i64> =
            edges.chain([first, last]).filter(|start| (first..=last).contains(start)).collect();
        starts.sort_unstable();
        let starts = starts.into_iter().filter_map(|start| Timestamp::from_second(start).ok());
        let means = starts.filter_map(|start| Some((start, self.mean(start, length)?)));
        means.reduce(|best, next| if next.1.0 < best.1.0 - 1e-9 { next } else { best })
    }
}

fn seconds(length: Duration) -> i64 {
    SignedDuration::try_from(length).map_or(i64::MAX / 4, |length| length.as_secs().clamp(1, i64::MAX / 4))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `hours` is an hourly forecast from the epoch, with a gap where negative. All times are in minutes.
    fn cleanest(hours: &[f64], from: i64, within: u64, length: u64) -> Option<(i64, f64)> {
        let at = |minutes: i64| Timestamp::from_second(minutes * 60).unwrap();
        let points = (0..).zip(hours).map(|(hour, &grams)| (at(hour * 60), Intensity::checked(grams)));
        let forecast = Forecast::new(None, points.collect());
        let best = forecast.cleanest(at(from), Duration::from_mins(within), Duration::from_mins(length));
        best.map(|(start, mean)| (start.as_second() / 60, mean.0))
    }

    #[test]
    fn a_long_run_prefers_a_wide_valley_to_a_deep_one() {
        let hours = [300.0, 50.0, 400.0, 100.0, 100.0, 300.0];
        assert_eq!(cleanest(&hours, 10, 350, 5), Some((60, 50.0)));
        assert_eq!(cleanest(&hours, 10, 350, 120), Some((180, 100.0)));
    }

    #[test]
    fn a_run_ends_in_time_and_waits_only_for_a_gain() {
        assert_eq!(cleanest(&[300.0, 100.0], 0, 90, 60), Some((30, 200.0)));
        assert_eq!(cleanest(&[100.0, 100.0, 100.0], 20, 150, 7), Some((20, 100.0)));
        assert_eq!(cleanest(&[300.0, 100.0, 100.0], 0, 30, 120), Some((0, 200.0)));
    }

    #[test]
    fn what_the_forecast_does_not_cover_is_never_chosen() {
        assert_eq!(cleanest(&[300.0, -1.0, 200.0], 0, 600, 30), Some((120, 200.0)));
        assert_eq!(cleanest(&[300.0, 200.0], 120, 600, 30), None);
    }
}
