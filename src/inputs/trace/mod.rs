//! Observes which files, programs and servers a process and its children use, by tracing their system calls.
//!
//! A traced command runs under a second greentest process, the `tracer`, which writes what it sees to a [`Log`].
//! `attribution` works out which of those events are inputs. Only Linux can do this, so each adapter also has a
//! way to work without a trace, for when [`Tracing::covers`] returns false.

mod attribution;
mod event;
pub mod harmless;
mod log;
mod slowdown;
#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tracer;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

pub use attribution::{Attribution, Use};
pub use event::{Disturbance, Event, Found};
pub use log::{Log, Trace};

use crate::platform::cache_file;

/// The name under which greentest is started to act as the tracer.
const TRACER: &str = "greentest-tracer";

/// The file that lists the test binaries, builds and units that are not traced, because tracing can change
/// their results. It is in greentest's folder for the checkout.
const UNTRACED_FILE: &str = "untraced.json";

/// Decides what is traced in one checkout. Each piece of work, such as a test binary or a build, is known by a
/// name.
pub struct Tracing {
    checkout: PathBuf,
    obstacle: OnceCell<Option<String>>,
    untraced: RefCell<BTreeSet<String>>,
}

impl Tracing {
    pub fn new(checkout: &Path, is_wanted: bool) -> Self {
        let obstacle = if is_wanted { OnceCell::new() } else { Some("--no-trace is set".to_owned()).into() };
        // Treat a missing or damaged file as an empty list. The work that it listed is then traced once more, and
        // found to be disturbed again.
        let untraced = cache_file::read(&checkout.join(UNTRACED_FILE));
        Self { checkout: checkout.to_owned(), obstacle, untraced: RefCell::new(untraced.unwrap_or_default()) }
    }

    /// The reason, if there is one, why nothing can be traced here. The first call starts a process to find out.
    pub fn obstacle(&self) -> Option<&str> {
        self.obstacle.get_or_init(|| check_tracing_works().err().map(|error| format!("{error:#}"))).as_deref()
    }

    /// Whether the work of this name, such as a test binary, is to be traced.
    pub fn covers(&self, name: &str) -> bool {
        !self.untraced.borrow().contains(name) && self.obstacle().is_none()
    }

    /// The names of the work that tracing has disturbed.
    pub fn untraced(&self) -> Vec<String> {
        self.untraced.borrow().iter().cloned().collect()
    }

    /// Excludes `name` from tracing in this and later runs, if `disturbance` would happen every time.
    pub fn record_disturbance(&self, name: &str, disturbance: &Disturbance) {
        if disturbance.is_certain() {
            self.untraced.borrow_mut().insert(name.to_owned());
            cache_file::write(&self.checkout.join(UNTRACED_FILE), &self.untraced);
        }
    }

    /// The log of this name in the checkout's folder.
    pub fn log(&self, name: &str) -> Log {
        Log::at(self.checkout.join(format!("{name}.trace")))
    }

    pub fn forget(checkout: &Path) {
        let _ = fs::remove_file(checkout.join(UNTRACED_FILE));
    }
}

/// Acts as the tracer, if this process was started as one. It then never returns.
pub fn run_if_tracer() {
    if env::args_os().next().is_some_and(|name| name == TRACER) {
        #[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
        tracer::run();
        #[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
        {
            eprintln!("only Linux on x86-64 or Arm64 lets a program trace another");
            std::process::exit(1);
        }
    }
}

/// Checks that tracing works here, by tracing `greentest --version`. Kernels, containers and security modules each
/// have their own ways to refuse tracing, so the only sure test is to try.
fn check_tracing_works() -> Result<()> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder; check TMPDIR")?;
    let (log, ourselves) = (Log::at(folder.path().join("trace")), env::current_exe()?);
    let output =
        log.command(ourselves.as_os_str(), folder.path())?.arg("--version").stdin(Stdio::null()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    let is_seen = |event: &Event| matches!(event, Event::Look { path, .. } if *path == ourselves);
    ensure!(
        log.read().events.iter().any(is_seen),
        "the kernel does not let greentest read a child's memory; check kernel.yama.ptrace_scope"
    );
    Ok(())
}
