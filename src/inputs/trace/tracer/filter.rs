//! The seccomp filter that pauses the calls in [`CALLS`], and the listener that lets them continue. See
//! `seccomp(2)` and `seccomp_unotify(2)`.

use std::io;
use std::mem::{offset_of, zeroed};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use libc::{seccomp_data, seccomp_notif, seccomp_notif_resp, sock_filter};
use nix::errno::Errno;
use nix::sys::prctl;

use super::calls::CALLS;

/// `AUDIT_ARCH_X86_64` or `AUDIT_ARCH_AARCH64`.
pub const NATIVE: u32 = if cfg!(target_arch = "x86_64") { 0xC000_003E } else { 0xC000_00B7 };

/// System calls with this number or a higher one belong to the x32 interface.
pub const FIRST_X32: u32 = 0x4000_0000;

/// `SECCOMP_IOCTL_NOTIF_SET_FLAGS` and `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`, which `libc` lacks.
const SET_FLAGS: libc::Ioctl = libc::_IOW::<u64>(b'!' as u32, 4);
const SYNC_WAKE_UP: libc::c_ulong = 1;

pub struct Listener {
    descriptor: OwnedFd,
    /// The id that the next call should have. The kernel numbers calls in sequence, so a gap in the ids means that
    /// a signal has interrupted a call.
    next_id: Option<u64>,
    was_interrupted: bool,
}

impl Listener {
    /// Installs the filter on the calling thread. Every thread and process that this thread starts later inherits
    /// the filter.
    pub fn install() -> io::Result<Self> {
        prctl::set_no_new_privs()?;
        let mut code = program();
        let program = libc::sock_fprog { len: code.len().try_into().unwrap_or(0), filter: code.as_mut_ptr() };
        let install = |flags: libc::c_ulong| {
            // Without SPEC_ALLOW, older kernels slow a filtered process down to guard it against Spectre.
            let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
            // SAFETY: `program` points to `code`, which outlives the call.
            Errno::result(unsafe {
                libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program)
            })
        };
        // WAIT_KILLABLE_RECV keeps a signal from interrupting a call while the tracer inspects it. Kernels before
        // Linux 5.19 refuse the flag, so retry without it.
        let number = install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))?;
        // SAFETY: the kernel has just given us this descriptor.
        let descriptor = unsafe { OwnedFd::from_raw_fd(number.try_into().map_err(io::Error::other)?) };
        // Ask the kernel to hand the CPU straight from the caller to the tracer and back (Linux 6.6 and later).
        // SAFETY: the request takes a plain number.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), SET_FLAGS, SYNC_WAKE_UP) };
        Ok(Self { descriptor, next_id: None, was_interrupted: false })
    }

    /// Passes the next paused system call to `inspect`, and then lets the kernel carry the call out.
    pub fn answer(&mut self, inspect: impl FnOnce(&seccomp_notif)) -> io::Result<()> {
        // SAFETY: all zeroes is a valid value, and the one that the kernel asks for.
        let mut call: seccomp_notif = unsafe { zeroed() };
        if !self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call)? {
            return Ok(());
        }
        self.was_interrupted |= self.next_id.is_some_and(|expected| expected != call.id);
        self.next_id = Some(call.id.wrapping_add(1));
        inspect(&call);
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE.try_into().unwrap_or_default();
        let mut reply = seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
        self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut reply).map(drop)
    }

    /// Makes an `ioctl` request about a paused call. Returns false if that call is no longer waiting.
    fn control<T>(&mut self, request: libc::Ioctl, argument: &mut T) -> io::Result<bool> {
        loop {
            // SAFETY: both callers pass the structure that goes with their request.
            let result = unsafe { libc::ioctl(self.descriptor.as_raw_fd(), request, &raw mut *argument) };
            match Errno::result(result) {
                Ok(_) => return Ok(true),
                Err(Errno::EINTR) => {}
                Err(Errno::ENOENT) => {
                    self.was_interrupted = true;
                    return Ok(false);
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Whether a call has been interrupted since this was last asked.
    pub fn take_interruption(&mut self) -> bool {
        std::mem::take(&mut self.was_interrupted)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// The filter, as a BPF program. Besides the calls in [`CALLS`], it pauses every call made for another
/// architecture, since the call numbers have other meanings there.
#[expect(clippy::cast_possible_truncation, reason = "opcodes, offsets and call numbers are small")]
#[expect(clippy::cast_sign_loss, reason = "call numbers are positive")]
fn program() -> Vec<sock_filter> {
    let instruction = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32, 0, 0);
    // These jumps skip `then` instructions if the comparison is true, and `otherwise` instructions if it is not.
    let if_equal = |value: u32, then: u8, otherwise: u8| {
        instruction(libc::BPF_JMP | libc::BPF_JEQ, value, then, otherwise)
    };
    let if_at_least = |value: u32, then: u8, otherwise: u8| {
        instruction(libc::BPF_JMP | libc::BPF_JGE, value, then, otherwise)
    };
    let [notify, allow] = [libc::SECCOMP_RET_USER_NOTIF, libc::SECCOMP_RET_ALLOW]
        .map(|action| instruction(libc::BPF_RET, action, 0, 0));
    let address_offset = offset_of!(seccomp_data, args) + 4 * size_of::<u64>();

    let mut code = vec![load(offset_of!(seccomp_data, arch)), if_equal(NATIVE, 1, 0), notify];
    code.extend([load(offset_of!(seccomp_data, nr)), if_at_least(FIRST_X32, 0, 1), notify]);
    // Pause `sendto` only if its address argument is not null. Most uses name no address, and only write to a
    // socket that is connected already.
    code.push(if_equal(libc::SYS_sendto as u32, 0, 6));
    code.extend([
        load(address_offset),
        if_equal(0, 0, 2),
        load(address_offset + 4),
        if_equal(0, 1, 0),
        notify,
        allow,
    ]);
    code.extend(CALLS.iter().flat_map(|&(number, _)| [if_equal(number as u32, 0, 1), notify]));
    code.push(allow);
    code
}
