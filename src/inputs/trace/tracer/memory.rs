//! Reads a waiting call's arguments out of the process that made it.

use std::ffi::OsString;
use std::fs;
use std::io::{self, IoSliceMut};
use std::os::unix::ffi::OsStringExt;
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

    /// Reads the caller's memory. Returns `None` if the thread has gone, or if the address is bad, in which case
    /// the system call is about to fail.
    pub fn bytes(&self, address: u64, length: usize) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = vec![0; length];
        let remote = RemoteIoVec { base: address.try_into().map_err(io::Error::other)?, len: length };
        let thread = Pid::from_raw(self.thread.cast_signed());
        match process_vm_readv(thread, &mut [IoSliceMut::new(&mut bytes)], &[remote]) {
            Ok(read) => Ok((read == length).then_some(bytes)),
            Err(Errno::EFAULT | Errno::ESRCH) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub fn number(&self, address: u64) -> io::Result<Option<u64>> {
        Ok(self.bytes(address, size_of::<u64>())?.and_then(|it| it.try_into().ok()).map(u64::from_ne_bytes))
    }

    /// The absolute path that the call names. Returns `None` if it names none, as when `fstat` passes an empty
    /// path.
    pub fn path(&self, argument: PathArgument) -> io::Result<Option<PathBuf>> {
        let (mut address, mut name) = (self.arguments[argument.name], Vec::new());
        while !name.contains(&0) && name.len() < libc::PATH_MAX as usize {
            let length = CHUNK_BYTES - usize::try_from(address).map_err(io::Error::other)? % CHUNK_BYTES;
            let Some(bytes) = self.bytes(address, length)? else { return Ok(None) };
            name.extend(bytes);
            address += length as u64;
        }
        name.truncate(name.iter().position(|&byte| byte == 0).unwrap_or(0));
        if name.is_empty() {
            return Ok(None);
        }
        let folder = argument.folder.map_or(libc::AT_FDCWD, |folder| self.int(folder));
        self.resolve(folder, Path::new(&OsString::from_vec(name)))
    }

    /// Makes `name` absolute. A relative `name` starts from the folder that is open as the descriptor `folder`.
    pub fn resolve(&self, folder: i32, name: &Path) -> io::Result<Option<PathBuf>> {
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
