//! Handles signals. After Ctrl-C, SIGTERM or SIGHUP, a run stops its children and keeps the results that it has.
//! Ctrl-Z is passed on to a process group that the terminal would not reach.
//!
//! The state is global because signal handlers can reach nothing else.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGTSTP};
use signal_hook::low_level::{emulate_default_handler, register};

static SIGNAL: AtomicI32 = AtomicI32::new(0);
static SIGNAL_COUNT: AtomicUsize = AtomicUsize::new(0);
static IS_LISTENING: AtomicBool = AtomicBool::new(false);
static RESUMED: AtomicBool = AtomicBool::new(false);
static GROUP_LEADER: AtomicI32 = AtomicI32::new(0);

/// While this value lives, the process group of `leader` is suspended and resumed together with greentest. The
/// terminal signals only its foreground group, which a resident Maven is not in.
pub struct JobControlGuard;

impl JobControlGuard {
    pub fn new(leader: u32) -> Self {
        GROUP_LEADER.store(leader.cast_signed(), Ordering::SeqCst);
        Self
    }

    fn send(signal: Signal) {
        let leader = GROUP_LEADER.load(Ordering::SeqCst);
        if leader > 1 {
            // Ignore an error. The call fails if Maven is in greentest's own group, and Maven then gets the signal
            // from the terminal anyway.
            let _ = killpg(Pid::from_raw(leader), signal);
        }
    }
}

impl Drop for JobControlGuard {
    fn drop(&mut self) {
        GROUP_LEADER.store(0, Ordering::SeqCst);
    }
}

/// Installs the signal handlers. Later calls do nothing.
pub fn listen() -> io::Result<()> {
    if IS_LISTENING.swap(true, Ordering::SeqCst) {
        return Ok(());
    }
    // Do not handle SIGHUP if it is ignored already, as under `nohup`.
    for signal in [SIGINT, SIGTERM].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP)) {
        let record_signal = move || {
            SIGNAL.store(signal, Ordering::SeqCst);
            SIGNAL_COUNT.fetch_add(1, Ordering::SeqCst);
        };
        // SAFETY: the handler only writes atomics, which is async-signal-safe.
        unsafe { register(signal, record_signal) }?;
    }
    let suspend = || {
        // Send SIGSTOP, since a group with no terminal would ignore SIGTSTP.
        JobControlGuard::send(Signal::SIGSTOP);
        let _ = emulate_default_handler(SIGTSTP);
    };
    let resume = || {
        RESUMED.store(true, Ordering::SeqCst);
        JobControlGuard::send(Signal::SIGCONT);
    };
    // SAFETY: besides atomics these only send signals, which is async-signal-safe too.
    unsafe {
        register(SIGCONT, resume)?;
        if !is_ignored(SIGTSTP) {
            register(SIGTSTP, suspend)?;
        }
    }
    Ok(())
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// The signal that asked us to stop, if one has.
pub fn signal() -> Option<i32> {
    Some(SIGNAL.load(Ordering::SeqCst)).filter(|&signal| signal != 0)
}

/// Whether a second signal has come, which means that the user will not wait for a clean shutdown.
pub fn is_urgent() -> bool {
    SIGNAL_COUNT.load(Ordering::SeqCst) > 1
}

/// Whether greentest has been suspended and resumed, as with Ctrl-Z, since the last call.
pub fn was_suspended() -> bool {
    RESUMED.swap(false, Ordering::SeqCst)
}
