//! Notes Ctrl-C and its kin, so that a run can stop its children and keep what it has finished.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGTSTP};
use signal_hook::low_level::{emulate_default_handler, register};

static SIGNAL: AtomicI32 = AtomicI32::new(0);
static TIMES: AtomicUsize = AtomicUsize::new(0);
static IS_LISTENING: AtomicBool = AtomicBool::new(false);
static RESUMED: AtomicBool = AtomicBool::new(false);
static FOLLOWER: AtomicI32 = AtomicI32::new(0);

/// While this lives, a process group that the terminal does not know is suspended and resumed with us.
pub struct Follower;

impl Follower {
    pub fn new(leader: u32) -> Self {
        FOLLOWER.store(leader.cast_signed(), Ordering::SeqCst);
        Self
    }

    fn send(signal: Signal) {
        let leader = FOLLOWER.load(Ordering::SeqCst);
        if leader > 1 {
            // A Maven that is in our own group leads none, and has heard from the terminal.
            let _ = killpg(Pid::from_raw(leader), signal);
        }
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        FOLLOWER.store(0, Ordering::SeqCst);
    }
}

pub fn listen() -> io::Result<()> {
    if IS_LISTENING.swap(true, Ordering::SeqCst) {
        return Ok(());
    }
    // Under `nohup`, a hang-up is to be ignored.
    for signal in [SIGINT, SIGTERM].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP)) {
        let note = move || {
            SIGNAL.store(signal, Ordering::SeqCst);
            TIMES.fetch_add(1, Ordering::SeqCst);
        };
        // SAFETY: the handler only writes atomics, which is async-signal-safe.
        unsafe { register(signal, note) }?;
    }
    let suspend = || {
        // A group with no terminal would ignore SIGTSTP.
        Follower::send(Signal::SIGSTOP);
        let _ = emulate_default_handler(SIGTSTP);
    };
    let resume = || {
        RESUMED.store(true, Ordering::SeqCst);
        Follower::send(Signal::SIGCONT);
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

/// Whether the user has asked again, and will not wait for a tidy end.
pub fn is_urgent() -> bool {
    TIMES.load(Ordering::SeqCst) > 1
}

/// Whether we have been stopped, as by Ctrl-Z, since this was last asked.
pub fn was_suspended() -> bool {
    RESUMED.swap(false, Ordering::SeqCst)
}
