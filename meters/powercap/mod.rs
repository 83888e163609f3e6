//! RAPL through Linux's powercap files: one count of microjoules for each CPU package.
//!
//! # Wraparound
//!
//! Each count wraps to zero at its zone's `max_energy_range_uj`, which can take as little as a minute. The
//! recorder reads it several times a second, so it wraps at most once between readings, and
//! [`increase_with_wraparound`] corrects each zone before the zones are summed. After a gap in the readings
//! longer than `METER_TIMEOUT`, a wrap may have been missed, so `attribution` treats that energy as unknown.

mod reader;
#[cfg(test)]
mod tests;
mod zones;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

use nix::unistd::Uid;

use self::reader::Reader;
use self::zones::Zone;
use crate::counter::{Counter, EnergyRegister, LIVENESS_TIMEOUT};
use crate::{Joules, Options, Unavailable, Watts, sudo};

const DEFAULT_ROOT: &str = "/sys/class/powercap";

/// More power than any CPU package draws. If a count drops, and a wrap would imply more power than this, the
/// counter was reset instead, as happens after a suspend.
const MAX_PLAUSIBLE_POWER: Watts = Watts(2000.0);

const UDEV_CURE: &str = concat!(
    "let a group read the counters, which reopens the side channel CVE-2020-8694 to it: run ",
    "`sudo groupadd -r powercap && sudo usermod -aG powercap $USER`, put ",
    r#"`ACTION=="add", SUBSYSTEM=="powercap", TEST=="energy_uj", "#,
    r#"RUN+="/bin/chgrp powercap /sys%p/energy_uj", RUN+="/bin/chmod g+r /sys%p/energy_uj"` "#,
    "in /etc/udev/rules.d/70-powercap.rules, and reboot",
);

pub(crate) fn open(options: &Options) -> Result<Counter<Packages>, Unavailable> {
    let root = match &options.powercap_root {
        Some(root) => root,
        None if cfg!(target_os = "linux") => Path::new(DEFAULT_ROOT),
        None => return Err(Unavailable::new("powercap exists only on Linux")),
    };
    Counter::open(Packages::open(root, options.sudo)?)
}

pub(crate) struct Packages {
    zones: Vec<Zone>,
    reader: Reader,
    counts: Vec<u64>,
    /// When `counts` last changed.
    changed: Instant,
}

impl Packages {
    fn open(root: &Path, sudo: bool) -> Result<Self, Unavailable> {
        let zones = zones::find(root)?;
        let direct = |files| Ok(Reader::direct(files));
        let as_root = |files| Reader::through(sudo::as_root(Uid::effective(), "sh", sudo), files);
        match Self::read_with(zones.clone(), direct) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied && sudo => {
                Self::read_with(zones, as_root)
                    .map_err(|error| Unavailable::new(error.to_string()).cure(UDEV_CURE))
            }
            opened => opened.map_err(|error| unreadable(&error)),
        }
    }

    fn read_with(zones: Vec<Zone>, reader: impl Fn(Vec<PathBuf>) -> io::Result<Reader>) -> io::Result<Self> {
        let files = |zones: &[Zone]| zones.iter().map(|zone| zone.energy_file.clone()).collect();
        let counts = first_counts(&mut reader(files(&zones))?)?;
        let (zones, counts) = zones::without_duplicate_dies(zones, counts);
        Ok(Self { reader: reader(files(&zones))?, zones, counts, changed: Instant::now() })
    }
}

impl EnergyRegister for Packages {
    fn increase(&mut self, now: Instant) -> io::Result<Joules> {
        let Some(counts) = self.reader.counts()?.filter(|counts| *counts != self.counts) else {
            return Ok(Joules(0.0));
        };
        let before = mem::replace(&mut self.counts, counts);
        let elapsed = now - mem::replace(&mut self.changed, now);
        let counts = before.into_iter().zip(&self.counts);
        self.zones
            .iter()
            .zip(counts)
            .map(|(zone, (old, &new))| increase_with_wraparound(zone, old, new, elapsed))
            .sum()
    }

    fn reader_process(&self) -> Option<u32> {
        self.reader.reader_process()
    }

    fn power_limit(&self) -> Option<Watts> {
        self.zones.iter().map(|zone| Some(zone.power_limit()?.0)).sum::<Option<f64>>().map(Watts)
    }

    fn describe(&self) -> String {
        let names: Vec<_> = self.zones.iter().map(|zone| zone.name.as_str()).collect();
        let route = if self.reader_process().is_some() { ", read through sudo" } else { "" };
        format!("RAPL {}{route}", names.join(" + "))
    }
}

/// The energy between two counts of one zone, with at most one wrap between them.
///
/// A lower `new` count means a wrap: with a range of 100, going from 90 to 5 is an increase of 15. It is an
/// error if that increase is implausible for the time `elapsed`, since the counter must then have been reset.
fn increase_with_wraparound(zone: &Zone, old: u64, new: u64, elapsed: Duration) -> io::Result<Joules> {
    let joules = |microjoules: u64| Joules(microjoules as f64 / 1e6);
    if new >= old {
        return Ok(joules(new - old));
    }
    // The count may have been updated well before it was read, so allow for at least a second.
    let max_plausible = MAX_PLAUSIBLE_POWER * elapsed.max(Duration::from_secs(1));
    zone.wrap_range
        .checked_sub(old - new)
        .map(joules)
        .filter(|&wrapped| wrapped <= max_plausible)
        .ok_or_else(|| io::Error::other(format!("the counter of {} was reset", zone.name)))
}

fn first_counts(reader: &mut Reader) -> io::Result<Vec<u64>> {
    let deadline = Instant::now() + LIVENESS_TIMEOUT;
    loop {
        match reader.counts()? {
            Some(counts) => return Ok(counts),
            None if Instant::now() > deadline => return Err(io::Error::other("a zone's energy_uj is empty")),
            None => thread::sleep(Duration::from_millis(1)),
        }
    }
}

fn unreadable(error: &io::Error) -> Unavailable {
    let unavailable = Unavailable::new(error.to_string());
    match error.kind() {
        io::ErrorKind::PermissionDenied => unavailable.cure(sudo::CURE).cure(UDEV_CURE),
        _ => unavailable,
    }
}
