//! Reads a waiting call's arguments out of the process that made it.

use std::ffi::{CStr, OsStr};
use std::fs;
use std::io::{self, IoSliceMut};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

use super::calls::PathArgument;

/// A path is read in chunks that end at addresses that are multiples of this. So no read crosses into the next
/// page, which may not be mapped.
const CHUNK_BYTES: usize = 512;

/// A thread that is waiting in a system call.
pub struct Caller {
    pub thread: u32,
    pub arguments: [u64; 6],
}

impl Caller {
    /// An argument that is a C `int`.
    #[expect(clippy::cast_possible_truncation, reason = "the kernel ignores the upper half too")]
    pub fn int(&self, argument: usize) -> i32 {
        self.arguments[argument] as i32
    }

    /// Fills `buffer` from the caller's memory. Returns `None` if the thread has gone, or if the address is bad, in which case
    /// the system call is about to fail.
    pub fn read<'a>(&self, address: u64, buffer: &'a mut [u8]) -> io::Result<Option<&'a [u8]>> {
        let remote = RemoteIoVec { base: address.try_into().map_err(io::Error::other)?, len: buffer.len() };
        let thread = Pid::from_raw(self.thread.cast_signed());
        match process_vm_readv(thread, &mut [IoSliceMut::new(buffer)], &[remote]) {
            Ok(length) => Ok((length == buffer.len()).then_some(buffer)),
            Err(Errno::EFAULT | Errno::ESRCH) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub fn number(&self, address: u64) -> io::Result<Option<u64>> {
        let mut bytes = [0; size_of::<u64>()];
        Ok(self.read(address, &mut bytes)?.is_some().then(|| u64::from_ne_bytes(bytes)))
    }

    /// The absolute path that the call names. Returns `None` if it names none, as when `fstat` passes an empty
    /// path.
    pub fn path(&self, argument: PathArgument) -> io::Result<Option<PathBuf>> {
        let (address, mut name) = (self.arguments[argument.name], [0; libc::PATH_MAX as usize + CHUNK_BYTES]);
        let mut length = 0;
        while length < libc::PATH_MAX as usize {
            let next = address.wrapping_add(length as u64);
            let chunk_length = CHUNK_BYTES - usize::try_from(next).map_err(io::Error::other)? % CHUNK_BYTES;
            let Some(chunk) = self.read(next, &mut name[length..length + chunk_length])? else {
                return Ok(None);
            };
            length += chunk_length;
            if chunk.contains(&0) {
                break;
            }
        }
        let name = CStr::from_bytes_until_nul(&name[..length]).unwrap_or_default().to_bytes();
        if name.is_empty() {
            return Ok(None);
        }
        let folder = argument.folder.map_or(libc::AT_FDCWD, |folder| self.int(folder));
        self.resolve(folder, Path::new(OsStr::from_bytes(name)))
    }

    /// Makes `name` absolute. A relative `name` starts from the folder that is open as the descriptor `folder`.
    pub fn resolve(&self, folder: i32, name: &Path) -> io::Result<Option<PathBuf>> {
        if is_resolved(name.as_os_str().as_bytes()) {
            return Ok(Some(name.to_owned()));
        }
        // Resolve `/proc/self` and `/dev/fd` as the caller sees them. If the tracer simply followed these links,
        // they would lead to the tracer's own files.
        let rest_after = |prefix: &str| name.strip_prefix(prefix).ok();
        let by_descriptor = rest_after("/proc/self/fd").or(rest_after("/dev/fd")).and_then(|rest| {
            let mut rest = rest.iter();
            Some((rest.next()?.to_str()?.parse().ok()?, rest.as_path()))
        });
        let (folder, name) =
            match (by_descriptor, rest_after("/proc/self/cwd"), rest_after("/proc/self/root")) {
                (Some((descriptor, rest)), ..) if rest != Path::new("") => (descriptor, rest),
                (_, Some(rest), _) => (libc::AT_FDCWD, rest),
                (.., Some(rest)) => return Ok(Some(Path::new("/").join(rest))),
                _ if name.is_absolute() => return Ok(Some(name.components().collect())),
                _ => (folder, name),
            };
        Ok(self.opened(folder)?.map(|folder| folder.join(name).components().collect()))
    }

    /// The path that a file descriptor stands for. Returns `None` if the descriptor is bad, in which case the
    /// system call is about to fail.
    pub fn opened(&self, descriptor: i32) -> io::Result<Option<PathBuf>> {
        let entry = if descriptor == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{descriptor}") };
        match fs::read_link(format!("/proc/{}/{entry}", self.thread)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound && Path::new("/proc/self").exists() => {
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}

/// Whether [`Caller::resolve`] would leave a path as it is. Most paths are of this kind, and looking at their bytes
/// is several times quicker than taking them apart.
fn is_resolved(path: &[u8]) -> bool {
    let mut parts = path.split(|&byte| byte == b'/');
    let is_absolute_and_tidy = parts.next() == Some(b"") && parts.all(|part| !matches!(part, b"" | b"."));
    !path.is_empty() && is_absolute_and_tidy && !path.starts_with(b"/proc") && !path.starts_with(b"/dev")
}
