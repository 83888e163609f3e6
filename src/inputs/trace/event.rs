//! What the tracer reports. The tracer sees a system call before the kernel carries it out, so each event also
//! says what was at the path at that moment.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

use crate::domain::unit::Fingerprint;
use crate::inputs::{Stamp, stamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// The path is opened for reading or executed (`is_opened` is true), or is only asked about, as by `stat`.
    Look {
        path: PathBuf,
        found: Found,
        is_opened: bool,
    },
    /// A folder's entries are read.
    List {
        path: PathBuf,
        names: Fingerprint,
    },
    /// The path is created, emptied or deleted, so that nothing of its old content is left. If the process had
    /// looked at the path earlier, `before` is the fingerprint of the old content.
    Replace {
        path: PathBuf,
        before: Option<Fingerprint>,
    },
    /// A file is changed in part, as by appending to it.
    Modify {
        path: PathBuf,
        found: Found,
        before: Option<Fingerprint>,
    },
    /// A folder is renamed, with all that is in it.
    MoveFolder(PathBuf),
    /// A connection to a server that none of the traced processes has started.
    Connect(String),
    /// A process does something that hides its inputs from the tracer. The text says what, such as "opens a file by
    /// its handle".
    Hide(String),
    Disturb(Disturbance),
    /// By this time, the traced processes had made another [series of calls](super::slowdown::CALLS_PER_EVENT).
    Calls(SystemTime),
    /// A traced process has put a marker into the trace, to show how far it has got. It does so by asking about a
    /// file in [`MARKS`], and the text is that file's name.
    Mark(String),
    /// The program that the tracer started has ended.
    End,
}

/// A folder that does not exist. The Maven extension's `Marks.java` asks about files in it, to put markers into the
/// trace.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only the tracer needs it"))]
pub const MARKS: &str = "/greentest-marks";

/// What is at a path, with links followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Found {
    Nothing,
    File(Stamp),
    Folder,
    /// A device, a named pipe or a socket.
    Special,
}

impl Found {
    pub fn at(path: &Path) -> Self {
        match fs::metadata(path) {
            Ok(file) if file.is_file() => Self::File(stamp(&file)),
            Ok(folder) if folder.is_dir() => Self::Folder,
            Ok(_) => Self::Special,
            Err(_) => Self::Nothing,
        }
    }
}

/// A way in which being traced may have changed what a process did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Disturbance {
    /// A program such as `sudo` cannot gain its privileges under a seccomp filter.
    Privileges(PathBuf),
    /// The process installs a seccomp listener of its own, or asks for strict mode. Both fail under the tracer's
    /// filter; a process cannot have two listeners.
    OwnFilter,
    /// A signal came while a call waited for the tracer, so that the call may have failed with `EINTR`.
    Interrupted,
    /// Tracing took a large share of the process's time, which may have made it miss a time limit.
    Slowed,
}

impl Disturbance {
    /// Whether the disturbance happens on every run, and may turn a failure into a pass as well as the reverse. The
    /// other kinds happen by chance, and matter only if the process has failed.
    pub fn is_certain(&self) -> bool {
        matches!(self, Self::Privileges(_) | Self::OwnFilter)
    }
}

impl fmt::Display for Disturbance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Privileges(program) => {
                write!(f, "{} cannot gain its privileges while it is traced", program.display())
            }
            Self::OwnFilter => write!(f, "it installs a seccomp filter that tracing rules out"),
            Self::Interrupted => write!(f, "a signal interrupted a traced system call"),
            Self::Slowed => write!(f, "tracing slowed it down"),
        }
    }
}
