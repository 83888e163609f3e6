//! The files through which runs find, claim, wake and stop a checkout's resident Maven. Only the user can enter
//! their folder.
//!
//! | File | Purpose |
//! |---|---|
//! | `life` | a locked file that is the resident's stdin, so the lock lasts exactly as long as the resident |
//! | `process` | the id of its process and process group |
//! | `idle.json` | its [`Validity`], present while it is idle. A run claims the resident by deleting this file. |
//! | `wake` | the FIFO that wakes it |
//! | `unfit.json` | the project's [`Restriction`], if it has one |

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, killpg};
use nix::sys::stat::Mode;
use nix::unistd::{self, Pid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::adapters::maven::build_snapshot;
use crate::domain::unit::Fingerprint;
use crate::inputs::snapshot::Snapshot;
use crate::platform::cache_file;
use crate::platform::project;

/// The largest number of residents that one user may have.
const MAX_RESIDENTS: usize = 3;

/// How long to wait for a resident to end after SIGTERM, and again after SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// When a resident or a [`Restriction`] applies: while Maven is invoked in the same way, the set-up files are
/// unchanged, and the expiry has not passed.
#[derive(Serialize, Deserialize)]
pub struct Validity {
    pub key: Fingerprint,
    pub set_up: Snapshot,
    pub expiry: Option<SystemTime>,
}

impl Validity {
    fn holds(&self, key: Fingerprint, set_up: &[PathBuf]) -> bool {
        self.key == key
            && self.expiry.is_none_or(|expiry| SystemTime::now() < expiry)
            && self.set_up.is_unchanged_with(set_up)
    }
}

/// Why a project cannot have a resident, or cannot have greentest's JVM options.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Restriction {
    /// A plugin fails in a JVM that has run it before.
    Plugin,
    /// The tests run inside Maven's JVM, which therefore has to be new and have only the user's options.
    Unforked,
    /// A step fails with greentest's JVM options, and passes without them. The project may still have a
    /// resident.
    Options,
}

pub struct ResidentDir {
    pub checkout: PathBuf,
}

impl ResidentDir {
    /// The folders of all checkouts whose resident is alive.
    pub fn with_live_resident(home: &Path) -> Vec<Self> {
        let checkouts = fs::read_dir(home.join(project::CHECKOUTS)).into_iter().flatten().flatten();
        checkouts.map(|entry| Self { checkout: entry.path() }).filter(Self::is_alive).collect()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.checkout.join("resident").join(name)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        cache_file::read(&self.file(name))
    }

    pub fn wake_fifo(&self) -> PathBuf {
        self.file("wake")
    }

    pub fn is_alive(&self) -> bool {
        File::open(self.file("life")).is_ok_and(|life| life.try_lock_shared().is_err())
    }

    /// Takes the resident for this run, if it is idle and still valid, and returns its process id and the
    /// files that it has loaded. A resident that cannot be claimed is stopped.
    pub fn claim(&self, key: Fingerprint, set_up: &[PathBuf]) -> Option<(u32, Vec<PathBuf>)> {
        let validity =
            self.read::<Validity>("idle.json").filter(|_| fs::remove_file(self.file("idle.json")).is_ok());
        let validity = validity.filter(|validity| self.is_alive() && validity.holds(key, set_up));
        let claimed = validity.and_then(|validity| {
            Some((self.read("process")?, validity.set_up.paths().map(Path::to_owned).collect()))
        });
        if claimed.is_none() {
            self.stop();
        }
        claimed
    }

    /// Marks the resident as idle, so that a later run can claim it.
    pub fn release(&self, validity: &Validity) {
        cache_file::write(&self.file("idle.json"), validity);
    }

    pub fn send_wake_signal(&self) -> io::Result<()> {
        File::options().write(true).custom_flags(libc::O_NONBLOCK).open(self.wake_fifo())?.write_all(b"\n")
    }

    /// Stops the residents that have been idle longest, until there is room for another. False if too many are busy.
    pub fn make_room(home: &Path) -> bool {
        let mut others = Self::with_live_resident(home);
        others
            .sort_by_key(|other| fs::metadata(other.file("idle.json")).and_then(|file| file.modified()).ok());
        let excess = (others.len() + 1).saturating_sub(MAX_RESIDENTS);
        let idle = others.iter().filter(|other| fs::remove_file(other.file("idle.json")).is_ok());
        idle.take(excess).map(Self::stop).count() == excess
    }

    /// Creates the files of a new resident, and makes `maven` outlive this process and its terminal.
    pub fn prepare_command(&self, maven: &mut Command) -> Result<()> {
        project::create_private(&self.file(""))?;
        // Delete the old files and create new ones, since a process that the last resident started may still
        // have the old ones open.
        for name in ["life", "wake", "process"] {
            let _ = fs::remove_file(self.file(name));
        }
        let create_files = || -> Result<File> {
            unistd::mkfifo(&self.wake_fifo(), Mode::S_IRUSR | Mode::S_IWUSR)?;
            let life = File::create_new(self.file("life"))?;
            life.lock()?;
            Ok(life)
        };
        maven.stdin(create_files().with_context(|| format!("cannot write in {}", self.file("").display()))?);
        let detach = || {
            // Inherited descriptors must not reach the resident: greentest's parent may be waiting for one of
            // its pipes to close.
            for descriptor in 3..256 {
                // SAFETY: `fcntl` only sets a flag, and fails on a descriptor that is not open.
                unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
            }
            Ok(unistd::setsid().map(drop)?)
        };
        // SAFETY: both calls are async-signal-safe, and nothing is allocated.
        unsafe { maven.pre_exec(detach) };
        Ok(())
    }

    pub fn save_process_id(&self, process: u32) {
        cache_file::write(&self.file("process"), &process);
    }

    /// The memory of the resident and of any script that it runs under.
    pub fn megabytes(process: u32) -> u64 {
        let Ok(mut system) = System::new() else { return 0 };
        system.refresh_processes_specifics(
            ProcessesToUpdate::All,
            true,
            ProcessRefreshKind::nothing().with_memory().without_tasks(),
        );
        let id = sysinfo::Pid::from_u32(process);
        let with_children =
            system.processes().values().filter(|it| it.pid() == id || it.parent() == Some(id));
        with_children.map(sysinfo::Process::memory).sum::<u64>() / 1_000_000
    }

    /// Stops the resident's process group. Returns whether there was a resident.
    pub fn stop(&self) -> bool {
        let _ = fs::remove_file(self.file("idle.json"));
        // Signal only a live resident. While it holds the lock on `life`, its id cannot have gone to another
        // process.
        let Some(group) = self.read::<i32>("process").filter(|&id| id > 1 && self.is_alive()) else {
            return false;
        };
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            let (_, since) = (killpg(Pid::from_raw(group), signal), Instant::now());
            while since.elapsed() < GRACE {
                if !self.is_alive() {
                    return true;
                }
                thread::sleep(Duration::from_millis(10));
            }
        }
        true
    }

    pub fn restriction(&self, key: Fingerprint, set_up: &[PathBuf]) -> Option<Restriction> {
        self.read::<(Restriction, Validity)>("unfit.json")
            .filter(|(_, validity)| validity.holds(key, set_up))
            .map(|(why, _)| why)
    }

    pub fn restrict(&self, why: Restriction, validity: &Validity) {
        if project::create_private(&self.file("")).is_ok() {
            cache_file::write(&self.file("unfit.json"), &(why, validity));
        }
    }

    /// Stops the resident, and forgets all that is known of builds in this checkout.
    pub fn forget(&self) {
        self.stop();
        let _ = fs::remove_file(self.file("unfit.json"));
        build_snapshot::forget(&self.checkout);
    }
}
