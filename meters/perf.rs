//! RAPL through Linux's perf events. The kernel handles the hardware counter's wraparound, and gives one
//! 64-bit count for each package.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{FromRawFd, RawFd};
use std::path::Path;
use std::time::Instant;

use libc::{c_long, c_ulong};
use sysinfo::{CpuRefreshKind, RefreshKind, System};

use crate::counter::{Counter, EnergyRegister};
use crate::{Joules, Unavailable};

const PMU: &str = "/sys/bus/event_source/devices/power";
const PERF_FLAG_FD_CLOEXEC: c_ulong = 1 << 3;

pub(crate) fn open() -> Result<Counter<Events>, Unavailable> {
    let mut pmu = Pmu::read(Path::new(PMU))?;
    if pmu.cpus.len() > 1 && is_amd() {
        // Some kernels list a CPU for each die, though AMD's dies all show their package's counter. So keep
        // only one CPU for each package.
        let mut seen = HashSet::new();
        pmu.cpus.retain(|&cpu| package_of(cpu).is_none_or(|package| seen.insert(package)));
    }
    let files = pmu.cpus.iter().map(|&cpu| pmu.open_event(cpu)).collect::<io::Result<_>>();
    Counter::open(Events { files: files.map_err(|error| open_error(&error))?, pmu, count: 0 })
}

/// The `energy-pkg` event, as sysfs describes it.
#[derive(Debug)]
struct Pmu {
    id: u32,
    event: u64,
    unit: Joules,
    /// One CPU of each package.
    cpus: Vec<u16>,
}

/// `struct perf_event_attr` at its first published size. With every other field zero, the event starts
/// counting as soon as it is opened.
#[repr(C)]
struct Attributes {
    pmu: u32,
    size: u32,
    config: u64,
    rest: [u64; 6],
}

impl Pmu {
    fn read(folder: &Path) -> Result<Self, Unavailable> {
        if !folder.join("events/energy-pkg").exists() {
            return Err(Unavailable::new("the kernel offers no power/energy-pkg event"));
        }
        Ok(Self {
            id: parse_file(&folder.join("type"), |text| text.parse().ok())?,
            event: parse_file(&folder.join("events/energy-pkg"), |text| {
                u64::from_str_radix(text.strip_prefix("event=0x")?, 16).ok()
            })?,
            unit: parse_file(&folder.join("events/energy-pkg.scale"), |text| text.parse().ok().map(Joules))?,
            cpus: parse_file(&folder.join("cpumask"), cpu_list)?,
        })
    }

    fn open_event(&self, cpu: u16) -> io::Result<File> {
        let attributes = Attributes { pmu: self.id, size: 64, config: self.event, rest: [0; 6] };
        let (every_process, no_group): (c_long, c_long) = (-1, -1);
        // SAFETY: `attributes` outlives the call, and is as long as its `size` field says.
        let fd = unsafe {
            libc::syscall(
                libc::SYS_perf_event_open,
                &raw const attributes,
                every_process,
                c_ulong::from(cpu),
                no_group,
                PERF_FLAG_FD_CLOEXEC,
            )
        };
        match RawFd::try_from(fd) {
            // SAFETY: the kernel has just opened this descriptor, and nothing else owns it.
            Ok(fd @ 0..) => Ok(unsafe { File::from_raw_fd(fd) }),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

pub(crate) struct Events {
    pmu: Pmu,
    files: Vec<File>,
    count: u64,
}

impl EnergyRegister for Events {
    fn increase(&mut self, _: Instant) -> io::Result<Joules> {
        let mut count = 0_u64;
        for file in &mut self.files {
            let mut bytes = [0; 8];
            file.read_exact(&mut bytes)?;
            count = count.wrapping_add(u64::from_ne_bytes(bytes));
        }
        let increase = count.wrapping_sub(self.count);
        self.count = count;
        Ok(self.pmu.unit * increase as f64)
    }

    fn describe(&self) -> String {
        format!("RAPL event power/energy-pkg on CPUs {:?}", self.pmu.cpus)
    }
}

fn parse_file<T>(file: &Path, parse: impl Fn(&str) -> Option<T>) -> Result<T, Unavailable> {
    let text = fs::read_to_string(file)
        .map_err(|error| Unavailable::new(format!("cannot read {}: {error}", file.display())))?;
    parse(text.trim())
        .ok_or_else(|| Unavailable::new(format!("cannot understand {}: {text:?}", file.display())))
}

/// Parses a list such as `0,18` or `0-1`.
fn cpu_list(text: &str) -> Option<Vec<u16>> {
    let mut cpus = Vec::new();
    for range in text.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<u16>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

fn is_amd() -> bool {
    System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing())).is_ok_and(
        |system| system.cpus().iter().any(|cpu| matches!(cpu.vendor_id(), "AuthenticAMD" | "HygonGenuine")),
    )
}

fn package_of(cpu: u16) -> Option<String> {
    fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id")).ok()
}

fn open_error(error: &io::Error) -> Unavailable {
    let unavailable = Unavailable::new(format!("cannot open the power/energy-pkg event: {error}"));
    match error.kind() {
        io::ErrorKind::PermissionDenied => unavailable.cure(
            "run `sudo sysctl kernel.perf_event_paranoid=0`, which lets every user profile the whole machine",
        ),
        _ => unavailable,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::assert_joules;

    #[test]
    fn the_event_is_described_by_sysfs_and_its_counts_are_summed_and_scaled() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
        assert!(Pmu::read(folder.path()).unwrap_err().reason().contains("no power/energy-pkg event"));

        fs::create_dir(folder.path().join("events")).unwrap();
        write("type", b"23\n");
        write("cpumask", b"0-1,18\n");
        write("events/energy-pkg", b"event=0x02\n");
        write("events/energy-pkg.scale", b"2.3283064365386962890625e-10\n");
        let pmu = Pmu::read(folder.path()).unwrap();
        assert_eq!((pmu.id, pmu.event, &pmu.cpus[..]), (23, 2, &[0, 1, 18][..]));

        write("counts", &[3_u64 << 32, 4 << 32].map(u64::to_ne_bytes).concat());
        let files = (0..2).map(|_| File::open(folder.path().join("counts")).unwrap()).collect();
        let mut events = Events { pmu, files, count: 0 };
        assert_joules(events.increase(Instant::now()).unwrap(), 6.0);
        assert_joules(events.increase(Instant::now()).unwrap(), 2.0);
    }
}
