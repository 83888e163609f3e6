//! The energy that macOS accounts to each process on Apple silicon. Reading it needs no privilege.
//!
//! A parent inherits the CPU time of a child that it reaps, but not the energy. So the energy that a process
//! used between its last reading and its exit is estimated: its CPU time is multiplied by the mean energy per
//! CPU second of all readings so far.

use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{process, thread};

use crate::counter::LIVENESS_TIMEOUT;
use crate::os::{self, Process};
use crate::source::Report;
use crate::units::fraction;
use crate::{Joules, Unavailable};

/// The time between readings. It is short because what a process uses after its last reading has to be
/// estimated.
pub(crate) const POLL: Duration = Duration::from_millis(50);

pub(crate) fn open() -> Result<ProcessEnergy, Unavailable> {
    let own_energy = || os::process_energy(process::id());
    let first = own_energy()
        .ok_or_else(|| Unavailable::new("only recent macOS on Apple silicon has energy per process"))?;
    let deadline = Instant::now() + LIVENESS_TIMEOUT;
    while Instant::now() < deadline {
        // Sleep, since the kernel updates a process's energy at context switches.
        thread::sleep(Duration::from_millis(1));
        if own_energy() > Some(first) {
            return Ok(ProcessEnergy::default());
        }
    }
    Err(Unavailable::new("the energy of this process stands still, as on Intel and in virtual machines"))
}

/// Sums the energy of a changing set of processes.
#[derive(Default)]
pub(crate) struct ProcessEnergy {
    last: HashMap<u32, (Duration, Joules)>,
    /// Where the last report ended.
    reported: Option<Instant>,
    /// The CPU time since the last report whose energy could not be read, because its process had exited.
    unread_cpu: Duration,
    read_cpu: Duration,
    read_energy: Joules,
}

impl ProcessEnergy {
    /// Takes what these processes have used so far as their starting point.
    pub fn adopt(&mut self, processes: &[Process]) {
        self.last.extend(
            processes.iter().filter_map(|process| Some((process.id, (process.cpu, process.energy?)))),
        );
    }

    /// Reports the energy since the last report. `cpu` is all our CPU time since the last call.
    pub fn report(&mut self, now: Instant, processes: &[Process], cpu: Duration) -> Option<Report> {
        let before = std::mem::take(&mut self.last);
        self.adopt(processes);
        let (mut read_cpu, mut energy) = (Duration::ZERO, Joules(0.0));
        for (id, &(new_cpu, new_energy)) in &self.last {
            let (old_cpu, old_energy) = before.get(id).copied().unwrap_or_default();
            read_cpu += new_cpu.saturating_sub(old_cpu);
            energy += Joules((new_energy - old_energy).0.max(0.0));
        }
        let Some(from) = self.reported else {
            self.reported = Some(now);
            return None;
        };
        self.unread_cpu += cpu.saturating_sub(read_cpu);
        self.read_cpu += read_cpu;
        self.read_energy += energy;
        if energy <= Joules(0.0) {
            return None;
        }
        energy +=
            self.read_energy * fraction(std::mem::take(&mut self.unread_cpu), self.read_cpu).unwrap_or(0.0);
        self.reported = Some(now);
        Some(Report { from, until: now, energy, period: Duration::ZERO })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::{assert_joules, ms};

    fn process(id: u32, cpu: u64, joules: f64) -> Process {
        Process { id, cpu: ms(cpu), energy: Some(Joules(joules)), ..Process::default() }
    }

    #[test]
    fn the_unread_end_of_a_reaped_child_is_priced_at_the_measured_rate() {
        let (mut energy, now) = (ProcessEnergy::default(), Instant::now());
        assert_eq!(energy.report(now, &[process(1, 900, 50.0)], ms(0)), None);
        let with_child = energy.report(now, &[process(1, 1000, 50.5), process(2, 100, 0.5)], ms(200));
        assert_joules(with_child.unwrap().energy, 1.0);
        assert_joules(energy.report(now, &[process(1, 1100, 51.0)], ms(140)).unwrap().energy, 0.7);
    }

    #[test]
    fn energy_that_stands_still_is_not_reported_as_zero() {
        let (mut energy, now) = (ProcessEnergy::default(), Instant::now());
        energy.report(now, &[process(1, 0, 2.0)], ms(0));
        assert_eq!(energy.report(now + ms(500), &[process(1, 500, 2.0)], ms(500)), None);
    }
}
