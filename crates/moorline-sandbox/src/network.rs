//! A network with no way out, and the sockets in it that the caller serves.

use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};

use rustix::io::Result;
use rustix::net::{AddressFamily, Protocol, SocketFlags, SocketType, ipproto};

use crate::plan::Network;
use crate::report::{BATCH, Reporter};

/// Where resolvers ask when they have no settings.
const NAME_SERVER: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 53);
/// A resolver gives no IPv4 address to a machine that has only 127.0.0.1 (`AI_ADDRCONFIG`).
const OWN_ADDRESS: [u8; 4] = [198, 18, 0, 1];
/// The index of `lo` in a new namespace.
const LOOPBACK: u32 = 1;
const BACKLOG: i32 = 1024;

/// Sockets in the confined process's network. None of them blocks.
pub struct Sockets {
    /// A UDP socket at 127.0.0.1:53.
    pub name_server: OwnedFd,
    /// Raw sockets that get a copy of each TCP packet: of IPv4, and of IPv6 if the kernel has it.
    pub packets: Vec<OwnedFd>,
    /// One for each of [`Network::listeners`] whose family the kernel has.
    pub listeners: Vec<OwnedFd>,
    /// As many as [`Network::unbound`].
    pub unbound: Vec<OwnedFd>,
}

#[derive(Clone, Copy)]
enum Socket {
    NameServer,
    Packets(AddressFamily),
    Listener(SocketAddr),
    Unbound,
}

/// What to set up, prepared before the fork.
#[derive(Clone)]
pub struct PrivateNetwork {
    /// Netlink requests, each with whether it must succeed.
    requests: Vec<(Vec<u8>, bool)>,
    sockets: Vec<Socket>,
}

impl PrivateNetwork {
    pub fn prepare(network: &Network) -> Self {
        let has_ipv6 = open(AddressFamily::INET6, SocketType::DGRAM, None).is_ok();
        let mut sockets = vec![Socket::NameServer, Socket::Packets(AddressFamily::INET)];
        sockets.extend(has_ipv6.then_some(Socket::Packets(AddressFamily::INET6)));
        let listeners = network.listeners.iter().filter(|address| has_ipv6 || address.is_ipv4());
        sockets.extend(listeners.copied().map(Socket::Listener));
        sockets.extend(std::iter::repeat_n(Socket::Unbound, network.unbound));
        let requests = vec![
            (loopback_up(), true),
            (own_address(), true),
            (all_addresses_local(AddressFamily::INET), true),
            (all_addresses_local(AddressFamily::INET6), false),
        ];
        Self { requests, sockets }
    }

    /// Sets the new namespace up, and sends its sockets to the caller.
    pub fn set_up(&self, reporter: &Reporter) -> Result<()> {
        let kernel = open(AddressFamily::NETLINK, SocketType::RAW, None)?;
        for (request, is_required) in &self.requests {
            rustix::io::write(&kernel, request)?;
            // The answer is a header of 16 bytes, and then an error number that is 0 or below.
            let mut answer = [0_u8; 20];
            rustix::io::read(&kernel, &mut answer)?;
            let [.., a, b, c, d] = answer;
            let error = i32::from_ne_bytes([a, b, c, d]);
            if error < 0 && *is_required {
                return Err(rustix::io::Errno::from_raw_os_error(-error));
            }
        }
        for batch in self.sockets.chunks(BATCH) {
            let mut opened = [const { None }; BATCH];
            let mut borrowed = [kernel.as_fd(); BATCH];
            for ((socket, slot), lent) in batch.iter().zip(&mut opened).zip(&mut borrowed) {
                *lent = OwnedFd::as_fd(slot.insert(socket.open()?));
            }
            reporter.sockets(borrowed.get(..batch.len()).unwrap_or_default())?;
        }
        Ok(())
    }

    /// Sorts the sockets that [`Self::set_up`] sent. `None` if some did not arrive.
    pub fn sort(&self, received: Vec<OwnedFd>) -> Option<Sockets> {
        if received.len() != self.sockets.len() {
            return None;
        }
        let (mut name_server, mut packets, mut listeners, mut unbound) =
            (None, vec![], vec![], vec![]);
        for (kind, socket) in self.sockets.iter().zip(received) {
            match kind {
                Socket::NameServer => name_server = Some(socket),
                Socket::Packets(_) => packets.push(socket),
                Socket::Listener(_) => listeners.push(socket),
                Socket::Unbound => unbound.push(socket),
            }
        }
        Some(Sockets { name_server: name_server?, packets, listeners, unbound })
    }
}

impl Socket {
    fn open(self) -> Result<OwnedFd> {
        match self {
            Self::NameServer => {
                let socket = open(AddressFamily::INET, SocketType::DGRAM, None)?;
                rustix::net::bind(&socket, &SocketAddr::from(NAME_SERVER))?;
                Ok(socket)
            }
            Self::Packets(family) => open(family, SocketType::RAW, Some(ipproto::TCP)),
            Self::Listener(address) => {
                let family =
                    if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
                let socket = open(family, SocketType::STREAM, None)?;
                rustix::net::sockopt::set_ip_freebind(&socket, true)?;
                rustix::net::bind(&socket, &address)?;
                rustix::net::listen(&socket, BACKLOG)?;
                Ok(socket)
            }
            Self::Unbound => open(AddressFamily::INET, SocketType::STREAM, None),
        }
    }
}

fn open(family: AddressFamily, kind: SocketType, protocol: Option<Protocol>) -> Result<OwnedFd> {
    rustix::net::socket_with(family, kind, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, protocol)
}

/// `ip link set lo up`, as rtnetlink(7) lays it out.
fn loopback_up() -> Vec<u8> {
    let up = libc::IFF_UP.to_ne_bytes();
    request(libc::RTM_SETLINK, 0, &[&[0; 4], &LOOPBACK.to_ne_bytes(), &up, &up])
}

/// `ip address add 198.18.0.1/32 dev lo`.
fn own_address() -> Vec<u8> {
    let header = [family_byte(AddressFamily::INET), 32, 0, libc::RT_SCOPE_UNIVERSE];
    let address = attribute(libc::IFA_LOCAL, OWN_ADDRESS);
    request(libc::RTM_NEWADDR, libc::NLM_F_CREATE, &[&header, &LOOPBACK.to_ne_bytes(), &address])
}

/// `ip route add local default dev lo`.
fn all_addresses_local(family: AddressFamily) -> Vec<u8> {
    let everywhere = [family_byte(family), 0, 0, 0];
    let kind = [libc::RT_TABLE_LOCAL, libc::RTPROT_BOOT, libc::RT_SCOPE_HOST, libc::RTN_LOCAL];
    let device = attribute(libc::RTA_OIF, LOOPBACK.to_ne_bytes());
    request(libc::RTM_NEWROUTE, libc::NLM_F_CREATE, &[&everywhere, &kind, &[0; 4], &device])
}

fn family_byte(family: AddressFamily) -> u8 {
    family.as_raw() as u8
}

fn attribute(kind: u16, value: [u8; 4]) -> Vec<u8> {
    [&8_u16.to_ne_bytes()[..], &kind.to_ne_bytes(), &value].concat()
}

fn request(kind: u16, flags: i32, body: &[&[u8]]) -> Vec<u8> {
    let body = body.concat();
    let length = (16 + body.len()) as u32;
    let flags = (flags | libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16;
    [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &body].concat()
}
