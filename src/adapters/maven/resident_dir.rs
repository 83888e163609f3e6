//! The home of a checkout's resident Maven: a folder that only its user can enter.
//!
//! | File | Is |
//! |---|---|
//! | `life` | the resident's stdin, and locked. So the lock lasts just as long as the resident. |
//! | `process` | the id of its process and process group |
//! | `idle.json` | what it was started for. Whoever deletes this has the resident to themselves. |
//! | `bell` | the FIFO that wakes it |
//! | `unfit.json` | why this project gets no resident, or none of our JVM options |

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

/// How many residents a user has at most.
const MOST: usize = 3;

/// How long one gets to run its shutdown hooks, and then to die.
const GRACE: Duration = Duration::from_secs(2);

/// Holds for as long as Maven is invoked in this way, and these files stay as they are.
#[derive(Serialize, Deserialize)]
pub struct Terms {
    pub key: Fingerprint,
    pub set_up: Snapshot,
    pub expiry: Option<SystemTime>,
}

impl Terms {
    fn hold(&self, key: Fingerprint, set_up: &[PathBuf]) -> bool {
        self.key == key
            && self.expiry.is_none_or(|expiry| SystemTime::now() < expiry)
            && self.set_up.is_unchanged_with(set_up)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unfit {
    /// A plugin fails in a JVM that has run it before.
    Plugin,
    /// The tests run inside Maven's JVM, which so has to be new and as the user set it up.
    Unforked,
    /// A step fails with our JVM options, and not without them. It may still have a resident.
    Options,
}

pub struct ResidentDir {
    pub checkout: PathBuf,
}

impl ResidentDir {
    /// Those of all checkouts that have a resident.
    pub fn inhabited(home: &Path) -> Vec<Self> {
        let checkouts = fs::read_dir(home.join(project::CHECKOUTS)).into_iter().flatten().flatten();
        checkouts.map(|entry| Self { checkout: entry.path() }).filter(Self::is_inhabited).collect()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.checkout.join("resident").join(name)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        cache_file::read(&self.file(name))
    }

    pub fn bell(&self) -> PathBuf {
        self.file("bell")
    }

    pub fn is_inhabited(&self) -> bool {
        File::open(self.file("life")).is_ok_and(|life| life.try_lock_shared().is_err())
    }

    /// The resident's process and the files that it has loaded, if it is idle and suits. Any other is stopped.
    pub fn claim(&self, key: Fingerprint, set_up: &[PathBuf]) -> Option<(u32, Vec<PathBuf>)> {
        let terms =
            self.read::<Terms>("idle.json").filter(|_| fs::remove_file(self.file("idle.json")).is_ok());
        let terms = terms.filter(|terms| self.is_inhabited() && terms.hold(key, set_up));
        let claimed = terms.and_then(|terms| {
            Some((self.read("process")?, terms.set_up.paths().map(Path::to_owned).collect()))
        });
        if claimed.is_none() {
            self.stop();
        }
        claimed
    }

    pub fn release(&self, terms: &Terms) {
        cache_file::write(&self.file("idle.json"), terms);
    }

    pub fn ring(&self) -> io::Result<()> {
        File::options().write(true).custom_flags(libc::O_NONBLOCK).open(self.bell())?.write_all(b"\n")
    }

    /// Stops the residents that have been idle longest, until there is room for another. False if too many are busy.
    pub fn make_room(home: &Path) -> bool {
        let mut others = Self::inhabited(home);
        others
            .sort_by_key(|other| fs::metadata(other.file("idle.json")).and_then(|file| file.modified()).ok());
        let excess = (others.len() + 1).saturating_sub(MOST);
        let idle = others.iter().filter(|other| fs::remove_file(other.file("idle.json")).is_ok());
        idle.take(excess).map(Self::stop).count() == excess
    }

    /// Makes `maven` outlive this process and its terminal.
    pub fn furnish(&self, maven: &mut Command) -> Result<()> {
        project::create_private(&self.file(""))?;
        // New files, in case something that the last resident started still has the old ones.
        for name in ["life", "bell", "process"] {
            let _ = fs::remove_file(self.file(name));
        }
        let furnished = || -> Result<File> {
            unistd::mkfifo(&self.bell(), Mode::S_IRUSR | Mode::S_IWUSR)?;
            let life = File::create_new(self.file("life"))?;
            life.lock()?;
            Ok(life)
        };
        maven.stdin(furnished().with_context(|| format!("cannot write in {}", self.file("").display()))?);
        let detach = || {
            // Whoever started greentest may be waiting for a pipe of theirs to close.
            for descriptor in 3..256 {
                // SAFETY: it only sets a flag, and fails on a descriptor that is not open.
                unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
            }
            Ok(unistd::setsid().map(drop)?)
        };
        // SAFETY: both calls are async-signal-safe, and nothing is allocated.
        unsafe { maven.pre_exec(detach) };
        Ok(())
    }

    pub fn moved_in(&self, process: u32) {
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
        let family = system.processes().values().filter(|it| it.pid() == id || it.parent() == Some(id));
        family.map(sysinfo::Process::memory).sum::<u64>() / 1_000_000
    }

    /// Returns whether there was one.
    pub fn stop(&self) -> bool {
        let _ = fs::remove_file(self.file("idle.json"));
        // While the lock is held, the id cannot have gone to another process.
        let Some(group) = self.read::<i32>("process").filter(|&id| id > 1 && self.is_inhabited()) else {
            return false;
        };
        for signal in [Signal::SIGTERM, Signal::SIGKILL] {
            let (_, since) = (killpg(Pid::from_raw(group), signal), Instant::now());
            while since.elapsed() < GRACE {
                if !self.is_inhabited() {
                    return true;
                }
                thread::sleep(Duration::from_millis(10));
            }
        }
        true
    }

    pub fn unfit(&self, key: Fingerprint, set_up: &[PathBuf]) -> Option<Unfit> {
        self.read::<(Unfit, Terms)>("unfit.json")
            .filter(|(_, terms)| terms.hold(key, set_up))
            .map(|(why, _)| why)
    }

    pub fn declare_unfit(&self, why: Unfit, terms: &Terms) {
        if project::create_private(&self.file("")).is_ok() {
            cache_file::write(&self.file("unfit.json"), &(why, terms));
        }
    }

    /// Stops the resident, and forgets all that is known of builds in this checkout.
    pub fn forget(&self) {
        self.stop();
        let _ = fs::remove_file(self.file("unfit.json"));
        build_snapshot::forget(&self.checkout);
    }
}
