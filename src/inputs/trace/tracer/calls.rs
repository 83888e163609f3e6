//! The system calls that are traced, and which of their arguments hold paths and addresses.

use libc::c_long;

/// Which of a call's arguments give a path. `name` is the index of the argument that points to the path. In calls
/// such as `openat`, a relative path starts from an open folder, and `folder` is the index of the argument with
/// that folder's descriptor.
#[derive(Clone, Copy)]
pub struct PathArgument {
    pub folder: Option<usize>,
    pub name: usize,
}

const fn plain(name: usize) -> PathArgument {
    PathArgument { folder: None, name }
}

const fn at(folder: usize) -> PathArgument {
    PathArgument { folder: Some(folder), name: folder + 1 }
}

#[derive(Clone, Copy)]
pub enum Call {
    /// Opens a file. The flags are in the argument after the path.
    Open(PathArgument),
    /// `openat2`, whose flags are in a structure.
    OpenHow(PathArgument),
    #[cfg(target_arch = "x86_64")]
    Truncate(PathArgument),
    Look(PathArgument),
    Execute(PathArgument),
    List,
    /// Creates something at the path, and fails if the path exists.
    Create(PathArgument),
    SymbolicLink(PathArgument),
    HardLink(PathArgument, PathArgument),
    /// `flags` is the index of the argument with the flags, if the call has one. Flags can make the call refuse to
    /// replace the target, or exchange the two paths.
    Rename {
        from: PathArgument,
        to: PathArgument,
        flags: Option<usize>,
    },
    Delete(PathArgument),
    Modify(PathArgument),
    Bind,
    /// Holds the index of the argument with the address. The next argument is the address's length.
    Connect(usize),
    SendMessage,
    Seccomp,
    /// After this call, the tracer may not see what the process reads. The text says what the process does.
    Hide(&'static str),
}

const MOUNTS: Call = Call::Hide("changes its view of the file system");

/// The `libc` crate does not define these two call numbers for every processor.
const SYS_RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };
const SYS_FCHMODAT2: c_long = 452;

pub const CALLS: &[(c_long, Call)] = &[
    (libc::SYS_openat, Call::Open(at(0))),
    (libc::SYS_openat2, Call::OpenHow(at(0))),
    (libc::SYS_newfstatat, Call::Look(at(0))),
    (libc::SYS_statx, Call::Look(at(0))),
    (libc::SYS_faccessat, Call::Look(at(0))),
    (libc::SYS_faccessat2, Call::Look(at(0))),
    (libc::SYS_readlinkat, Call::Look(at(0))),
    (libc::SYS_chdir, Call::Look(plain(0))),
    (libc::SYS_inotify_add_watch, Call::Look(plain(1))),
    (libc::SYS_execve, Call::Execute(plain(0))),
    (libc::SYS_execveat, Call::Execute(at(0))),
    (libc::SYS_getdents64, Call::List),
    (libc::SYS_mkdirat, Call::Create(at(0))),
    (libc::SYS_mknodat, Call::Create(at(0))),
    (libc::SYS_symlinkat, Call::SymbolicLink(at(1))),
    (libc::SYS_linkat, Call::HardLink(at(0), at(2))),
    (libc::SYS_renameat2, Call::Rename { from: at(0), to: at(2), flags: Some(4) }),
    (SYS_RENAMEAT, Call::Rename { from: at(0), to: at(2), flags: None }),
    (libc::SYS_unlinkat, Call::Delete(at(0))),
    (libc::SYS_truncate, Call::Modify(plain(0))),
    (libc::SYS_fchmodat, Call::Modify(at(0))),
    (SYS_FCHMODAT2, Call::Modify(at(0))),
    (libc::SYS_utimensat, Call::Modify(at(0))),
    (libc::SYS_bind, Call::Bind),
    (libc::SYS_connect, Call::Connect(1)),
    (libc::SYS_sendto, Call::Connect(4)),
    (libc::SYS_sendmsg, Call::SendMessage),
    (libc::SYS_sendmmsg, Call::SendMessage),
    (libc::SYS_seccomp, Call::Seccomp),
    (libc::SYS_io_uring_setup, Call::Hide("uses io_uring, which cannot be traced")),
    (libc::SYS_open_by_handle_at, Call::Hide("opens a file by its handle")),
    (libc::SYS_chroot, MOUNTS),
    (libc::SYS_pivot_root, MOUNTS),
    (libc::SYS_mount, MOUNTS),
    (libc::SYS_move_mount, MOUNTS),
    (libc::SYS_setns, MOUNTS),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Call::Open(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, Call::Truncate(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_stat, Call::Look(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lstat, Call::Look(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, Call::Look(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_readlink, Call::Look(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_getdents, Call::List),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, Call::Create(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mknod, Call::Create(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, Call::SymbolicLink(plain(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Call::HardLink(plain(0), plain(1))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Call::Rename { from: plain(0), to: plain(1), flags: None }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Call::Delete(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, Call::Delete(plain(0))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Call::Modify(plain(0))),
];
