//! CPU time on Linux. `/proc` gives the process tree, in ticks of 10 ms; CPU clocks give nanoseconds.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::process;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::{Pid, SysconfVar, sysconf};

use super::{Process, Scheduling, SchedulingTotals};
use crate::Joules;

pub(super) const CLOCK_WITH_SLEEP: ClockId = ClockId::CLOCK_BOOTTIME;

/// `/proc` is scanned again after this long, even if the kernel has assigned no new process id. A process
/// gets its id just before it appears in `/proc`, so the previous scan may have missed it.
const SCAN_LIFETIME: Duration = Duration::from_millis(200);

static TICKS_PER_SECOND: LazyLock<u32> = LazyLock::new(|| {
    sysconf(SysconfVar::CLK_TCK).ok().flatten().and_then(|n| n.try_into().ok()).unwrap_or(100)
});

pub(crate) fn process_energy(_: u32) -> Option<Joules> {
    None
}

/// This process and its descendants. A descendant stays in the tree even after its parent exits.
///
/// The tree is found by scanning `/proc`, because not every kernel has `/proc/PID/task/TID/children`, and a
/// JVM has hundreds of those files. To keep that cheap, a scan is made only when the kernel has assigned a
/// new process id or `SCAN_LIFETIME` has passed, and only new entries are read.
pub(crate) struct ProcessTree {
    /// Parents come before their children.
    members: Vec<u32>,
    /// Every process id that the last scan saw, whether in the tree or not.
    known: HashSet<u32>,
    /// The time of the last scan, and the newest process id at that time.
    scanned: Option<(Instant, u32)>,
    excluded: Option<u32>,
    scheduling: SchedulingTotals,
}

impl ProcessTree {
    /// Leaves out the process `excluded`, with its descendants.
    pub fn without(excluded: Option<u32>) -> Self {
        Self {
            members: vec![process::id()],
            known: HashSet::from([process::id()]),
            scanned: None,
            excluded,
            scheduling: SchedulingTotals::default(),
        }
    }

    pub fn adopt(&mut self, id: u32) {
        self.members.push(id);
        // Forces a full scan, since earlier scans skipped this process's descendants as unrelated.
        (self.known, self.scanned) = (self.members.iter().copied().collect(), None);
    }

    pub fn read(&mut self) -> Vec<Process> {
        let newest = newest_id();
        if !self.scanned.is_some_and(|(when, id)| Some(id) == newest && when.elapsed() < SCAN_LIFETIME) {
            self.scan();
            self.scanned = newest.map(|id| (Instant::now(), id));
        }
        let processes: Vec<_> = self.members.iter().filter_map(|&id| read_process(id)).collect();
        self.members = processes.iter().map(|process| process.id).collect();
        processes
    }

    /// The members' figures since the last call. They are zero if the kernel keeps no `schedstat`.
    pub fn scheduling(&mut self) -> Scheduling {
        let threads =
            self.members.iter().flat_map(|id| fs::read_dir(format!("/proc/{id}/task"))).flatten().flatten();
        self.scheduling.advance(threads.filter_map(|thread| {
            let figures = read_start(thread.path().join("schedstat").to_str()?)?;
            let mut times =
                figures.split_ascii_whitespace().map(|it| it.parse().ok().map(Duration::from_nanos));
            let scheduling = Scheduling { running: times.next()??, waiting: times.next()?? };
            Some((thread.file_name().to_str()?.parse().ok()?, scheduling))
        }))
    }

    fn scan(&mut self) {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let ids: HashSet<u32> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        let newcomers: Vec<_> = ids
            .difference(&self.known)
            .filter(|&&id| Some(id) != self.excluded)
            .filter_map(|&id| read_stat(id))
            .collect();
        let mut next = 0;
        while let Some(&member) = self.members.get(next) {
            self.members.extend(newcomers.iter().filter(|new| new.parent == member).map(|new| new.id));
            next += 1;
        }
        self.known = ids;
    }
}

/// The busy time of all CPUs together.
#[derive(Default)]
pub(crate) struct SystemCpu {
    busy: Option<Duration>,
}

impl SystemCpu {
    /// The busy time since the last call that succeeded; zero on the first call.
    pub fn busy(&mut self) -> Option<Duration> {
        let busy = parse_busy(&read_start("/proc/stat")?)?;
        Some(busy.saturating_sub(self.busy.replace(busy).unwrap_or(busy)))
    }
}

fn read_process(id: u32) -> Option<Process> {
    let cpu = clock_getcpuclockid(Pid::from_raw(id.cast_signed())).and_then(ClockId::now).ok()?.into();
    if id != process::id() {
        return Some(Process { cpu, ..read_stat(id)? });
    }
    // For this process, use `getrusage`, which gives the CPU time of reaped children to the microsecond.
    let children = getrusage(UsageWho::RUSAGE_CHILDREN).ok()?;
    let microseconds = (children.user_time() + children.system_time()).num_microseconds();
    Some(Process {
        id,
        cpu,
        reaped_cpu: Duration::from_micros(microseconds.unsigned_abs()),
        ..Process::default()
    })
}

fn read_stat(id: u32) -> Option<Process> {
    parse_stat(id, &read_start(&format!("/proc/{id}/stat"))?)
}

/// Takes the parent and the reaped children's time from fields 4, 16 and 17 of `/proc/PID/stat`.
fn parse_stat(id: u32, stat: &str) -> Option<Process> {
    // Field 2 is the command's name in parentheses, and may itself hold spaces and parentheses.
    let mut fields = stat.rsplit_once(')')?.1.split_ascii_whitespace();
    let parent = fields.nth(1)?.parse().ok()?;
    let (user, system): (u64, u64) = (fields.nth(11)?.parse().ok()?, fields.next()?.parse().ok()?);
    Some(Process { id, parent, reaped_cpu: ticks(user + system), ..Process::default() })
}

/// The busy time of all CPUs, from `/proc/stat`. Leaves out time that was stolen by a hypervisor. Guests'
/// time is already part of `user` and `nice`.
fn parse_busy(stat: &str) -> Option<Duration> {
    let fields = stat.lines().next()?.split_ascii_whitespace().skip(1);
    let counts: Vec<u64> = fields.map(|field| field.parse().ok()).collect::<Option<_>>()?;
    let [user, nice, system, _idle, _iowait, irq, softirq, ..] = counts[..] else { return None };
    Some(ticks(user + nice + system + irq + softirq))
}

fn newest_id() -> Option<u32> {
    read_start("/proc/loadavg")?.split_ascii_whitespace().nth(4)?.parse().ok()
}

/// Reads the start of a `/proc` file with a single `read` call, whereas `fs::read` makes several.
fn read_start(path: &str) -> Option<String> {
    let mut buffer = [0; 512];
    let length = File::open(path).and_then(|mut file| file.read(&mut buffer)).ok()?;
    Some(String::from_utf8_lossy(&buffer[..length]).into_owned())
}

fn ticks(count: u64) -> Duration {
    Duration::from_secs(count) / *TICKS_PER_SECOND
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_name_cannot_shift_the_fields() {
        let process = parse_stat(7, "7 (a) S 9 (b) R 3 7 7 0 -1 64 1 2 3 4 50 60 200 100 20 0 1").unwrap();
        assert_eq!((process.parent, process.reaped_cpu), (3, ticks(300)));
    }

    #[test]
    fn idle_stolen_and_guest_time_are_not_added_to_busy_time() {
        assert_eq!(parse_busy("cpu  1 2 4 8 16 32 64 128 256 512\ncpu0 1"), Some(ticks(103)));
    }
}
