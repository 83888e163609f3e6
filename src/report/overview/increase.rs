//! `report --against`: finds the units whose energy has risen since earlier profiles by more than both
//! `--max-increase` and the measurement noise.

use std::collections::HashMap;

use meters::Joules;
use serde::Serialize;

use super::machines::MachineProfiles;
use crate::domain::document::Document;
use crate::domain::history::RunId;
use crate::domain::unit::UnitId;
use crate::plan::predict::Profile;

/// Smaller rises are ignored. One core uses this much energy in a few ticks of the kernel's clock, and a unit's
/// mean can shift by that much even when its samples agree closely.
const SMALLEST_RISE: Joules = Joules(0.1);

pub struct EarlierProfiles {
    pub meter: String,
    /// The profiles cover only the runs whose ids are below `end`.
    end: RunId,
    units: HashMap<UnitId, UnitEnergy>,
}

/// A unit's energy, either earlier or now.
#[derive(Clone, Debug)]
struct UnitEnergy {
    mean: Joules,
    /// Half the width of the 95% interval.
    margin: Option<Joules>,
    samples: usize,
    machine: Option<String>,
    is_flawed: bool,
}

#[derive(Serialize)]
pub struct IncreaseCheck {
    pub max_increase: f64,
    /// How many units have a profile both earlier and now.
    pub compared: usize,
    pub increases: Vec<Increase>,
    /// Units that rose beyond the limit, but whose figures are too uncertain to fail the check.
    pub doubtful: Vec<Increase>,
}

#[derive(Serialize)]
pub struct Increase {
    pub id: UnitId,
    pub before_joules: Joules,
    pub joules: Joules,
    pub doubt: Option<&'static str>,
}

impl UnitEnergy {
    fn of(machine: &str, profile: &Profile) -> Self {
        let Profile { mean, margin, used: samples, is_flawed, .. } = *profile;
        Self { mean: mean.joules, margin, samples, machine: Some(machine.to_owned()), is_flawed }
    }

    /// Why a rise from `self` to `now` may not be real, or `None` if there is no reason to doubt the rise.
    fn doubt(&self, now: &Self) -> Option<&'static str> {
        // If one side (earlier or now) has a single sample, that side has no margin. Assume that its sample
        // is as noisy as one sample of the other side.
        let margin = |own: &Self, other: &Self| {
            own.margin.or(other.margin.map(|it| it * (other.samples as f64).sqrt()))
        };
        match margin(self, now).zip(margin(now, self)) {
            _ if self.machine.is_some() && self.machine != now.machine => {
                Some("measured on another kind of machine")
            }
            _ if now.is_flawed => Some("its samples failed, or paid for a cold start"),
            None => Some("one sample on each side says nothing of the noise"),
            Some((before, after)) if now.mean - self.mean <= before + after => Some("within the noise"),
            Some(_) => None,
        }
    }
}

impl EarlierProfiles {
    pub fn of_document(document: Document) -> Self {
        let units = document.tests.into_iter().filter_map(|unit| {
            let mean = unit.profile_joules?;
            let margin = unit.interval_joules.map(|[_, top]| top - mean);
            Some((
                unit.id,
                UnitEnergy {
                    mean,
                    margin,
                    samples: unit.samples,
                    machine: unit.machine,
                    is_flawed: unit.flawed,
                },
            ))
        });
        Self { meter: document.meter.name, end: RunId::at(document.time), units: units.collect() }
    }

    pub fn of_machines(machines: &MachineProfiles, end: RunId) -> Self {
        let unit_energy = |unit: &UnitId| {
            machines.profile(unit).map(|(machine, it)| (unit.clone(), UnitEnergy::of(machine, it)))
        };
        Self {
            meter: machines.meter.name().to_owned(),
            end,
            units: machines.units().filter_map(unit_energy).collect(),
        }
    }

    pub fn compare(&self, machines: &MachineProfiles, max_increase: f64) -> IncreaseCheck {
        let pair = |unit| {
            let (machine, profile) = machines.profile_since(unit, self.end)?;
            Some((unit, self.units.get(unit)?, UnitEnergy::of(machine, &profile)))
        };
        let pairs: Vec<(&UnitId, &UnitEnergy, UnitEnergy)> = machines.units().filter_map(pair).collect();
        let is_over = |before: &UnitEnergy, now: &UnitEnergy| {
            now.mean > before.mean * (1.0 + max_increase) && now.mean - before.mean > SMALLEST_RISE
        };
        let mut over: Vec<Increase> = (pairs.iter().filter(|(_, before, now)| is_over(before, now)))
            .map(|(id, before, now)| Increase {
                id: (*id).clone(),
                before_joules: before.mean,
                joules: now.mean,
                doubt: before.doubt(now),
            })
            .collect();
        over.sort_by(|a, b| (b.joules - b.before_joules).0.total_cmp(&(a.joules - a.before_joules).0));
        let (increases, doubtful) = over.into_iter().partition(|increase| increase.doubt.is_none());
        IncreaseCheck { max_increase, compared: pairs.len(), increases, doubtful }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unit_energy(mean: f64, margin: Option<f64>) -> UnitEnergy {
        let samples = if margin.is_some() { 4 } else { 1 };
        UnitEnergy {
            mean: Joules(mean),
            margin: margin.map(Joules),
            samples,
            machine: Some("a".into()),
            is_flawed: false,
        }
    }

    #[test]
    fn a_rise_counts_once_the_intervals_are_apart() {
        let before = unit_energy(10.0, Some(1.0));
        assert_eq!(before.doubt(&unit_energy(13.0, Some(1.5))), None);
        assert_eq!(before.doubt(&unit_energy(13.0, Some(2.5))), Some("within the noise"));
    }

    #[test]
    fn a_lone_sample_borrows_the_other_sides_noise() {
        let before = unit_energy(10.0, Some(1.0));
        assert!(
            before.doubt(&unit_energy(12.9, None)).is_some()
                && before.doubt(&unit_energy(13.1, None)).is_none()
        );
        assert!(unit_energy(10.0, None).doubt(&unit_energy(99.0, None)).unwrap().contains("one sample"));
    }

    #[test]
    fn another_machine_or_a_cold_start_proves_nothing() {
        let (before, now) = (unit_energy(10.0, Some(1.0)), unit_energy(99.0, Some(1.0)));
        assert!(before.doubt(&UnitEnergy { machine: Some("b".into()), ..now.clone() }).is_some());
        assert!(before.doubt(&UnitEnergy { is_flawed: true, ..now }).is_some());
    }
}
