//! Powercap folders as real machines lay them out, simulated with plain files.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use tempfile::TempDir;

use super::*;
use crate::units::{assert_joules, ms};
use crate::{Kind, Meter, Recorder};

const RANGE: u64 = 65_000 * JOULE;
const JOULE: u64 = 1_000_000;

struct Sysfs(TempDir);

impl Sysfs {
    /// Each zone is a folder, a name and a count of joules.
    fn new(zones: &[(&str, &str, u64)]) -> Self {
        let sysfs = Self(TempDir::new().unwrap());
        for &(folder, name, joules) in zones {
            fs::create_dir_all(sysfs.path(folder)).unwrap();
            sysfs.write(folder, "name", name);
            sysfs.write(folder, "max_energy_range_uj", RANGE);
            sysfs.set(folder, joules);
        }
        sysfs
    }

    fn one_package(joules: u64) -> Self {
        Self::new(&[("intel-rapl:0", "package-0", joules)])
    }

    fn path(&self, folder: &str) -> PathBuf {
        self.0.path().join(folder)
    }

    fn write(&self, folder: &str, file: &str, value: impl std::fmt::Display) {
        fs::write(self.path(folder).join(file), format!("{value}\n")).unwrap();
    }

    fn set(&self, folder: &str, joules: u64) {
        self.write(folder, "energy_uj", joules * JOULE);
    }

    fn packages(&self) -> Packages {
        Packages::open(self.0.path(), false).unwrap()
    }

    fn options(&self) -> Options {
        Options { powercap_root: Some(self.0.path().to_owned()), ..Options::default() }
    }

    fn refusal(&self) -> Unavailable {
        Meter::open(Kind::Powercap, &self.options()).unwrap_err()
    }

    /// Runs `body` while the package's count keeps growing.
    fn while_counting<T>(&self, body: impl FnOnce() -> T) -> T {
        let done = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                for joules in (1..10_000).take_while(|_| !done.load(Ordering::Relaxed)) {
                    self.set("intel-rapl:0", joules);
                    thread::sleep(ms(3));
                }
            });
            let result = body();
            done.store(true, Ordering::Relaxed);
            result
        })
    }
}

fn increase(packages: &mut Packages) -> Joules {
    packages.increase(Instant::now()).unwrap()
}

#[test]
fn a_wrap_adds_that_zones_own_range_before_zones_are_summed() {
    let sysfs = Sysfs::new(&[("intel-rapl:0", "package-0", 990), ("intel-rapl:1", "package-1", 64_995)]);
    sysfs.write("intel-rapl:0", "max_energy_range_uj", 1000 * JOULE);
    let mut packages = sysfs.packages();
    sysfs.set("intel-rapl:0", 20);
    sysfs.set("intel-rapl:1", 2);
    assert_joules(increase(&mut packages), 37.0);
}

#[test]
fn a_long_window_keeps_every_turn_of_the_counter() {
    let sysfs = Sysfs::one_package(0);
    sysfs.write("intel-rapl:0", "max_energy_range_uj", 1000 * JOULE);
    let mut packages = sysfs.packages();
    let polls = (1..=10).map(|poll| {
        sysfs.set("intel-rapl:0", poll * 400 % 1000);
        increase(&mut packages)
    });
    assert_joules(polls.sum::<Joules>(), 4000.0);
}

#[test]
fn overlapping_zones_and_the_mmio_copy_are_not_added() {
    let zones = [
        ("intel-rapl-mmio:0", "package-0", 500),
        ("intel-rapl:0", "package-0", 500),
        ("intel-rapl:0:0", "core", 300),
        ("intel-rapl:0:1", "dram", 100),
    ];
    let sysfs = Sysfs::new(&zones);
    let mut packages = sysfs.packages();
    for (folder, _, joules) in zones {
        sysfs.set(folder, joules + 7);
    }
    assert_joules(increase(&mut packages), 7.0);
    assert_eq!(packages.zones[0].energy_file, sysfs.path("intel-rapl:0/energy_uj"));
}

#[test]
fn mirrored_dies_count_once_but_distinct_dies_and_sockets_all_count() {
    let sysfs = Sysfs::new(&[
        ("intel-rapl:0", "package-0-die-0", 500),
        ("intel-rapl:1", "package-0-die-1", 501),
        ("intel-rapl:2", "package-1-die-0", 500),
        ("intel-rapl:3", "package-1-die-1", 900),
    ]);
    assert_eq!(sysfs.packages().describe(), "RAPL package-0-die-0 + package-1-die-0 + package-1-die-1");
}

#[test]
fn zones_are_known_by_name_not_by_folder_number() {
    let sysfs = Sysfs::new(&[
        ("intel-rapl:0", "package-0", 5),
        ("intel-rapl:1", "psys", 5),
        ("intel-rapl:b", "package-1", 5),
    ]);
    assert_eq!(sysfs.packages().describe(), "RAPL package-0 + package-1");
}

#[test]
fn the_nested_layout_is_read_without_following_links_upward() {
    let sysfs = Sysfs::new(&[("intel-rapl/intel-rapl:0", "package-0", 5)]);
    symlink(sysfs.0.path(), sysfs.path("intel-rapl/subsystem")).unwrap();
    assert_eq!(sysfs.packages().describe(), "RAPL package-0");
}

#[test]
fn a_meter_is_chosen_by_a_successful_read_and_a_denied_one_names_the_cures() {
    let sysfs = Sysfs::one_package(5);
    fs::remove_file(sysfs.path("intel-rapl:0/energy_uj")).unwrap();
    assert!(sysfs.refusal().reason().contains("energy_uj"));
    assert_eq!(sysfs.refusal().cures(), [""; 0]);

    // Root is denied nothing, so the error is made by hand.
    let denied = unreadable(&io::ErrorKind::PermissionDenied.into());
    let [sudo, udev] = denied.cures() else { panic!("{denied:?}") };
    assert!(sudo.contains("`--sudo`") && udev.contains(r#"SUBSYSTEM=="powercap""#));
}

#[test]
fn an_empty_or_missing_tree_is_no_meter_and_the_next_is_tried() {
    let sysfs = Sysfs::new(&[]);
    for root in [sysfs.path(""), sysfs.path("missing")] {
        let (meter, passed_over) = Meter::best(&Options { powercap_root: Some(root), ..Options::default() });
        assert!(passed_over[0].1.reason().starts_with("no RAPL package zone"));
        let tried: Vec<_> = passed_over.iter().map(|&(kind, _)| kind).chain([meter.kind()]).collect();
        assert!(tried.len() > 1 && Kind::ALL.starts_with(&tried));
    }
}

#[test]
fn dangling_links_are_recognised_as_a_containers_mask() {
    let sysfs = Sysfs::new(&[]);
    symlink("../masked/intel-rapl:0", sysfs.path("intel-rapl:0")).unwrap();
    assert!(sysfs.refusal().reason().contains("container"));
    assert!(sysfs.refusal().cures()[0].contains("GREENTEST_POWERCAP"));
}

#[test]
fn a_counter_that_never_moves_is_rejected() {
    assert!(Sysfs::one_package(5).refusal().reason().contains("stands still"));
}

#[test]
fn a_reset_is_not_taken_for_a_wrap_and_starts_a_new_baseline() {
    let sysfs = Sysfs::one_package(10_000);
    let mut packages = sysfs.packages();
    sysfs.set("intel-rapl:0", 1);
    assert!(packages.increase(packages.changed + ms(250)).unwrap_err().to_string().contains("reset"));
    sysfs.set("intel-rapl:0", 4);
    assert_joules(increase(&mut packages), 3.0);
}

#[test]
fn a_file_caught_empty_is_no_news() {
    let sysfs = Sysfs::one_package(5);
    let mut packages = sysfs.packages();
    fs::write(sysfs.path("intel-rapl:0/energy_uj"), "").unwrap();
    assert_joules(increase(&mut packages), 0.0);
    sysfs.set("intel-rapl:0", 9);
    assert_joules(increase(&mut packages), 4.0);
}

#[test]
fn the_root_reader_takes_any_path_as_data_and_says_why_it_stopped() {
    let folder = "intel-rapl:0 $(exit) \"*\"";
    let sysfs = Sysfs::new(&[(folder, "package-0", 5), ("intel-rapl:1", "package-1", 50)]);
    let zones = zones::find(sysfs.0.path()).unwrap();
    let mut packages =
        Packages::read_with(zones, |files| Reader::through(Command::new("sh"), files)).unwrap();
    fs::write(sysfs.path("intel-rapl:1/energy_uj"), "").unwrap();
    assert_joules(increase(&mut packages), 0.0);
    sysfs.set(folder, 6);
    sysfs.set("intel-rapl:1", 52);
    assert_joules(increase(&mut packages), 3.0);

    fs::remove_dir_all(sysfs.path("intel-rapl:1")).unwrap();
    assert!(packages.increase(Instant::now()).unwrap_err().to_string().contains("intel-rapl:1/energy_uj"));
}

#[test]
fn no_later_meter_is_probed_once_one_works() {
    let sysfs = Sysfs::one_package(0);
    let (meter, passed_over) = sysfs.while_counting(|| Meter::best(&sysfs.options()));
    assert_eq!((meter.kind(), passed_over), (Kind::Powercap, vec![]));
}

#[test]
fn a_counter_that_another_thread_rewrites_is_recorded_end_to_end() {
    let sysfs = Sysfs::one_package(0);
    let recording = sysfs.while_counting(|| {
        let recorder = Recorder::start(Meter::open(Kind::Powercap, &sysfs.options()).unwrap());
        let _open_at_the_finish = recorder.begin(None);
        thread::sleep(ms(30));
        recorder.finish()
    });
    let [(_, usage)] = recording.spans[..] else { panic!("{recording:?}") };
    assert_eq!(recording.fault, None);
    assert!(Some(Joules(0.0)) < usage.meter_joules && usage.meter_joules <= recording.total.meter_joules);
}
