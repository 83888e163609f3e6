//! Finds the powercap zones that together cover each of the machine's CPU packages exactly once.
//!
//! A zone is identified only by its `name` file; the number in its folder's name means nothing. Only package
//! zones are used: `core` and `uncore` measure parts of a package, and `psys` measures more than the package.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::{Unavailable, Watts};

/// If the counts of two dies differ by at most this many microjoules, they are taken to come from the same
/// register.
const DUPLICATE_TOLERANCE: u64 = 2_000_000;

#[derive(Clone, Debug)]
pub(super) struct Zone {
    /// `package-N`, or `package-N-die-M`.
    pub name: String,
    pub energy_file: PathBuf,
    /// The count, in microjoules, at which the counter wraps around to zero: `max_energy_range_uj`.
    pub wrap_range: u64,
}

impl Zone {
    /// The highest of the zone's limits, which is the short-term one. `None` unless they are being enforced.
    pub fn power_limit(&self) -> Option<Watts> {
        let number = |name: &str| {
            fs::read_to_string(self.energy_file.with_file_name(name)).ok()?.trim().parse::<f64>().ok()
        };
        let limits = (0..).map_while(|index| number(&format!("constraint_{index}_power_limit_uw")));
        let highest = limits.reduce(f64::max).filter(|&limit| limit > 0.0 && number("enabled") == Some(1.0));
        highest.map(|microwatts| Watts(microwatts / 1e6))
    }

    fn package(&self) -> &str {
        self.name.split_once("-die-").map_or(&self.name, |(package, _)| package)
    }
}

/// The package zones under `root`, one for each name.
pub(super) fn find(root: &Path) -> Result<Vec<Zone>, Unavailable> {
    let mut folders = rapl_entries(root).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => no_zones(root),
        _ => Unavailable::new(format!("cannot list {}: {error}", root.display())),
    })?;
    // Package zones are in `root` or one level below it. Look no deeper, since deeper links lead back up.
    let nested: Vec<_> = folders.iter().flat_map(|folder| rapl_entries(folder).unwrap_or_default()).collect();
    folders.extend(nested);
    // A memory-mapped (`mmio`) zone duplicates a package's ordinary zone. Sort it last, so that it is used
    // only if the package has no other zone.
    folders.sort_by_cached_key(|folder| (file_name_contains(folder, "mmio"), folder.clone()));

    let mut packages = BTreeMap::new();
    for folder in &folders {
        if let Ok(name) = fs::read_to_string(folder.join("name"))
            && name.starts_with("package-")
        {
            packages.entry(name.trim().to_owned()).or_insert(folder);
        }
    }
    if packages.is_empty() {
        let dangling = folders.iter().any(|folder| folder.is_symlink() && !folder.exists());
        return Err(if dangling { masked_by_container(root) } else { no_zones(root) });
    }
    packages
        .into_iter()
        .map(|(name, folder)| {
            Ok(Zone { name, energy_file: folder.join("energy_uj"), wrap_range: wrap_range(folder)? })
        })
        .collect()
}

/// Drops each die whose counter duplicates that of another die in the same package, as on some AMD
/// processors.
pub(super) fn without_duplicate_dies(zones: Vec<Zone>, counts: Vec<u64>) -> (Vec<Zone>, Vec<u64>) {
    let mut kept: Vec<(Zone, u64)> = Vec::new();
    for (zone, count) in zones.into_iter().zip(counts) {
        let duplicates = |(other, other_count): &(Zone, u64)| {
            other.package() == zone.package() && other_count.abs_diff(count) <= DUPLICATE_TOLERANCE
        };
        if !kept.iter().any(duplicates) {
            kept.push((zone, count));
        }
    }
    kept.into_iter().unzip()
}

fn rapl_entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    Ok(paths.filter(|path| file_name_contains(path, "rapl")).collect())
}

fn file_name_contains(path: &Path, part: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains(part))
}

fn wrap_range(folder: &Path) -> Result<u64, Unavailable> {
    let file = folder.join("max_energy_range_uj");
    fs::read_to_string(&file)
        .and_then(|text| text.trim().parse().map_err(io::Error::other))
        .map_err(|error| Unavailable::new(format!("cannot read {}: {error}", file.display())))
}

fn no_zones(root: &Path) -> Unavailable {
    Unavailable::new(format!(
        "no RAPL package zone in {} (virtual machines and WSL have none)",
        root.display()
    ))
}

fn masked_by_container(root: &Path) -> Unavailable {
    let reason = format!("the links in {} lead nowhere: a container runtime masks them", root.display());
    Unavailable::new(reason).cure(
        "start the container with `-v /sys/devices/virtual/powercap:/powercap:ro \
         -e GREENTEST_POWERCAP=/powercap`",
    )
}
