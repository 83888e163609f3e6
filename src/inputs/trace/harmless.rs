//! The few things that a traced process may use without depending on them. Everything else is an input.

use std::net::SocketAddr;
use std::path::Path;

use crate::inputs::is_tool_cache;

/// Paths that are never inputs. `/proc` and `/sys` give the time, random numbers and the machine's load. Some of
/// the devices give no data or random data. The others are the terminal, the process's own descriptors and the
/// system log.
const PATHS: [&str; 15] = [
    "/proc",
    "/sys",
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
    "/dev/fd",
    "/dev/stdin",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/log",
];

/// The sockets through which the C library looks up the names of users and hosts, and sends log messages.
const SERVICE_SOCKETS: [&str; 5] =
    ["/run/nscd", "/var/run/nscd", "/run/systemd/userdb", "/run/systemd/resolve", "/run/systemd/journal"];

/// Path prefixes of every JVM's performance counters, and of the socket through which tools attach to a JVM.
const JVM_FILES: [&str; 2] = ["/tmp/hsperfdata_", "/tmp/.java_pid"];

/// Whether this path is harmless, meaning that a process can use it without making it an input.
pub fn path(path: &Path) -> bool {
    let is_jvm_file =
        JVM_FILES.iter().any(|start| path.as_os_str().as_encoded_bytes().starts_with(start.as_bytes()));
    PATHS.iter().chain(&SERVICE_SOCKETS).any(|known| path.starts_with(known))
        || is_jvm_file
        || path.ancestors().any(is_tool_cache)
}

/// Whether connecting to this address is harmless. Port 53 is DNS. The C library connects to port 0 to learn a
/// route, which sends nothing.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only the tracer needs it"))]
pub fn address(address: SocketAddr) -> bool {
    matches!(address.port(), 0 | 53)
}
