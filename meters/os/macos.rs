//! CPU time and per-process energy on macOS.
//!
//! sysinfo gives the machine's load. Our descendants come from libproc, which can list one process's
//! children: listing every process would take too long for each reading.

use std::mem::{self, offset_of};
use std::process;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use libc::c_int;
use nix::time::ClockId;
use sysinfo::{MINIMUM_CPU_UPDATE_INTERVAL, System};

use super::{Process, Scheduling, SchedulingTotals};
use crate::Joules;

pub(super) const CLOCK_WITH_SLEEP: ClockId = ClockId::from_raw(libc::CLOCK_MONOTONIC_RAW);

const RUSAGE_INFO_V6: c_int = 6;

/// `struct rusage_info_v6` of `<sys/resource.h>`, which libc lacks. Each version extends the one before.
#[repr(C)]
struct Rusage {
    v4: libc::rusage_info_v4,
    _flags_and_performance_cores: [u64; 5],
    energy_nj: u64,
    _rest: [u64; 15],
}

const _: () = assert!(size_of::<Rusage>() == 464 && offset_of!(Rusage, energy_nj) == 336);

/// CPU times come in Mach ticks, which are nanoseconds only on Intel.
#[expect(deprecated, reason = "libc points to another crate for this one call")]
static NANOSECONDS_PER_TICK: LazyLock<f64> = LazyLock::new(|| {
    let mut timebase = libc::mach_timebase_info { numer: 1, denom: 1 };
    // SAFETY: the pointer is to a live value of the type that the call fills in.
    unsafe { libc::mach_timebase_info(&raw mut timebase) };
    f64::from(timebase.numer) / f64::from(timebase.denom)
});

pub(crate) fn process_energy(id: u32) -> Option<Joules> {
    read_process(id, 0)?.energy
}

/// This process and its descendants. A descendant stays in the tree even after its parent exits.
pub(crate) struct ProcessTree {
    /// Parents come before their children.
    members: Vec<u32>,
    excluded: Option<u32>,
    scheduling: SchedulingTotals,
}

impl ProcessTree {
    /// Leaves out the process `excluded`, with its descendants.
    pub fn without(excluded: Option<u32>) -> Self {
        Self { members: vec![process::id()], excluded, scheduling: SchedulingTotals::default() }
    }

    pub fn adopt(&mut self, id: u32) {
        self.members.push(id);
    }

    /// The members' figures since the last call.
    pub fn scheduling(&mut self) -> Scheduling {
        self.scheduling.advance(self.members.iter().filter_map(|&id| {
            let usage = rusage(id, libc::RUSAGE_INFO_V4)?.v4;
            // The runnable time includes the time spent running.
            let running = time(usage.ri_user_time + usage.ri_system_time);
            Some((id, Scheduling { running, waiting: time(usage.ri_runnable_time).saturating_sub(running) }))
        }))
    }

    pub fn read(&mut self) -> Vec<Process> {
        let mut processes: Vec<Process> = Vec::new();
        // Walk down from each known member. The first walk, from this process, visits most of them; later
        // walks add only what it could not reach, such as orphans.
        for &root in &self.members {
            let mut unvisited = vec![(root, 0)];
            while let Some((id, parent)) = unvisited.pop() {
                if Some(id) != self.excluded && processes.iter().all(|process| process.id != id) {
                    processes.extend(read_process(id, parent));
                    unvisited.extend(children(id).map(|child| (child, id)));
                }
            }
        }
        self.members = processes.iter().map(|process| process.id).collect();
        processes
    }
}

/// The busy time of all CPUs together.
#[derive(Default)]
pub(crate) struct SystemCpu {
    last: Option<(System, Instant)>,
}

impl SystemCpu {
    /// The busy time since the last call that succeeded; zero on the first call.
    pub fn busy(&mut self) -> Option<Duration> {
        let Some((system, refreshed)) = &mut self.last else {
            let mut system = System::new().ok()?;
            system.refresh_cpu_usage();
            self.last = Some((system, Instant::now()));
            return Some(Duration::ZERO);
        };
        let elapsed = Some(refreshed.elapsed()).filter(|&elapsed| elapsed >= MINIMUM_CPU_UPDATE_INTERVAL)?;
        system.refresh_cpu_usage();
        *refreshed = Instant::now();
        let busy_cpus: f64 = system.cpus().iter().map(|cpu| f64::from(cpu.usage()) / 100.0).sum();
        Duration::try_from_secs_f64(elapsed.as_secs_f64() * busy_cpus).ok()
    }
}

fn read_process(id: u32, parent: u32) -> Option<Process> {
    let (usage, energy) = match rusage(id, RUSAGE_INFO_V6) {
        Some(usage) => (usage.v4, Some(Joules(usage.energy_nj as f64 / 1e9))),
        // Older systems refuse the newer layout.
        None => (rusage(id, libc::RUSAGE_INFO_V4)?.v4, None),
    };
    let cpu = time(usage.ri_user_time + usage.ri_system_time);
    let reaped_cpu = time(usage.ri_child_user_time + usage.ri_child_system_time);
    Some(Process { id, parent, cpu, reaped_cpu, energy })
}

fn time(ticks: u64) -> Duration {
    Duration::from_secs_f64(ticks as f64 * *NANOSECONDS_PER_TICK / 1e9)
}

fn rusage(id: u32, version: c_int) -> Option<Rusage> {
    // SAFETY: the struct holds only integers, for which zero is valid.
    let mut usage: Rusage = unsafe { mem::zeroed() };
    // SAFETY: the struct is as large as the newest version that is asked for. Despite its declared type,
    // the argument is the address of the struct itself.
    let status = unsafe { libc::proc_pid_rusage(id.cast_signed(), version, (&raw mut usage).cast()) };
    (status == 0).then_some(usage)
}

fn children(id: u32) -> impl Iterator<Item = u32> {
    // The size of the buffer for the children's ids. A child that does not fit is not listed, but its CPU
    // time is still counted once it has been reaped.
    const BYTES: u16 = 4096;
    let mut ids = [0_u32; BYTES as usize / size_of::<u32>()];
    // SAFETY: the buffer holds `BYTES` bytes. The result counts ids, not bytes.
    let count = unsafe { libc::proc_listchildpids(id.cast_signed(), ids.as_mut_ptr().cast(), BYTES.into()) };
    ids.into_iter().take(usize::try_from(count).unwrap_or(0))
}
