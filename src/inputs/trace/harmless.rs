//! The few things that a traced process may use without depending on them. Everything else is an input.

use std::net::SocketAddr;
use std::path::Path;

use crate::inputs::is_tool_cache;

/// The kernel's files are the clock, chance and the machine's load. The devices give nothing, or chance, or
/// are the terminal.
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

/// The C library asks these services for the names of users and hosts, and sends them its log.
const SERVICES: [&str; 5] =
    ["/run/nscd", "/var/run/nscd", "/run/systemd/userdb", "/run/systemd/resolve", "/run/systemd/journal"];

/// The starts of the names of every JVM's counters and of the socket through which tools attach to it.
const JVM_FILES: [&str; 2] = ["/tmp/hsperfdata_", "/tmp/.java_pid"];

pub fn path(path: &Path) -> bool {
    let is_a_jvms =
        JVM_FILES.iter().any(|start| path.as_os_str().as_encoded_bytes().starts_with(start.as_bytes()));
    PATHS.iter().chain(&SERVICES).any(|known| path.starts_with(known))
        || is_a_jvms
        || path.ancestors().any(is_tool_cache)
}

/// Port 53 is DNS. The C library connects to port 0 to learn a route, which sends nothing.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only the tracer needs it"))]
pub fn address(address: SocketAddr) -> bool {
    matches!(address.port(), 0 | 53)
}
