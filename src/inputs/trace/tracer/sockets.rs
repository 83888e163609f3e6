//! Decides whether a connection goes to a server that the traced processes have started, or to an outside server.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The parts of a `sockaddr` that say where it leads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Internet(SocketAddr),
    /// A Unix socket's path, which may be relative.
    Path(PathBuf),
    Abstract(String),
    /// The number of any other address family, such as a packet socket's, which may reach anything.
    Other(i32),
}

impl Address {
    /// Returns `None` for an address that leads nowhere, or only to the kernel.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;
        let port = || Some(u16::from_be_bytes(*rest.first_chunk()?));
        let internet = |host: IpAddr| Some(Self::Internet(SocketAddr::new(host.to_canonical(), port()?)));
        match (i32::from(u16::from_ne_bytes(*family)), rest) {
            (libc::AF_UNSPEC | libc::AF_NETLINK, _) | (libc::AF_UNIX, []) => None,
            (libc::AF_INET, _) => internet((*rest.get(2..)?.first_chunk::<4>()?).into()),
            (libc::AF_INET6, _) => internet((*rest.get(6..)?.first_chunk::<16>()?).into()),
            (libc::AF_UNIX, [0, name @ ..]) => {
                Some(Self::Abstract(String::from_utf8_lossy(name).into_owned()))
            }
            (libc::AF_UNIX, _) => {
                Some(Self::Path(OsStr::from_bytes(rest.split(|&it| it == 0).next()?).into()))
            }
            (family, _) => Some(Self::Other(family)),
        }
    }
}

/// The sockets that the traced processes have bound.
#[derive(Default)]
pub struct Servers {
    /// The bound internet sockets, as `/proc` names them: `socket:[INODE]`. The kernel often chooses the port, so
    /// the port is looked up when a process connects.
    sockets: HashSet<PathBuf>,
    addresses: HashSet<Address>,
}

impl Servers {
    pub fn add(&mut self, socket: Option<PathBuf>, address: Address) {
        if matches!(address, Address::Internet(_)) {
            self.sockets.extend(socket);
        } else {
            self.addresses.insert(address);
        }
    }

    /// Whether a traced process has bound this address. `thread` is the thread that is connecting to it.
    pub fn has(&mut self, address: &Address, thread: u32) -> bool {
        if let Address::Internet(target) = address
            && !self.addresses.contains(address)
            && is_this_machine(target.ip())
            && self.has_port(target.port(), thread)
        {
            self.addresses.insert(address.clone());
        }
        self.addresses.contains(address)
    }

    fn has_port(&self, port: u16, thread: u32) -> bool {
        let suffix = format!(":{port:04X}");
        let is_ours = |line: &str| {
            // The second column is the local address, and the tenth the inode. See proc_net(5).
            let columns: Vec<&str> = line.split_whitespace().collect();
            matches!(columns[..], [_, local, _, _, _, _, _, _, _, inode, ..]
                if local.ends_with(&suffix) && self.sockets.contains(&PathBuf::from(format!("socket:[{inode}]"))))
        };
        let table = |name: &str| fs::read_to_string(format!("/proc/{thread}/net/{name}")).unwrap_or_default();
        !self.sockets.is_empty()
            && ["tcp", "tcp6", "udp", "udp6"].iter().any(|name| table(name).lines().any(is_ours))
    }
}

/// Whether `host` is an address of this machine. The check binds a socket to `host`, which works only for a local
/// address.
fn is_this_machine(host: IpAddr) -> bool {
    host.is_loopback() || (!host.is_multicast() && UdpSocket::bind((host, 0)).is_ok())
}
