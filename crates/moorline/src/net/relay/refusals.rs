//! Seeing the connections that a sandbox's network refuses, so that they can be audited.
//!
//! The kernel refuses them itself, since nothing listens at an address that is not granted. Its
//! answer is a TCP reset with the sequence number 0, sent from the address that was dialled.

use std::io;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;

use socket2::{Domain, SockFilter, Socket};
use tokio::net::UdpSocket;

const RESET_AND_ACK: u8 = 0x14;
/// The longest IPv4 header, and a TCP header.
const MAX_HEADERS: usize = 60 + 20;

/// A raw socket in the sandbox's network.
pub(super) struct Refusals {
    /// Tokio has no raw socket, and receiving works alike.
    socket: UdpSocket,
    /// A raw IPv6 socket leaves the IP header out.
    has_ip_header: bool,
}

impl Refusals {
    pub fn new(socket: OwnedFd) -> io::Result<Self> {
        let socket = Socket::from(socket);
        let has_ip_header = socket.domain()? == Domain::IPV4;
        socket.attach_filter(&only_resets(has_ip_header))?;
        Ok(Self { socket: UdpSocket::from_std(socket.into())?, has_ip_header })
    }

    /// The address of the next connection that is refused.
    pub async fn next(&mut self) -> io::Result<SocketAddr> {
        loop {
            let mut packet = [0; MAX_HEADERS];
            let (_, sender) = self.socket.recv_from(&mut packet).await?;
            let start = if self.has_ip_header { usize::from(packet[0] & 0xf) * 4 } else { 0 };
            if let Some([high, low, _, _, 0, 0, 0, 0, _, _, _, _, _, RESET_AND_ACK, ..]) =
                packet.get(start..)
            {
                return Ok(SocketAddr::new(sender.ip(), u16::from_be_bytes([*high, *low])));
            }
        }
    }
}

/// A classic BPF program, so that the packets of a download are not copied to this process.
fn only_resets(has_ip_header: bool) -> [SockFilter; 5] {
    const X_IS_IP_HEADER_LENGTH: u16 = 0xb1;
    const X_IS_CONSTANT: u16 = 0x01;
    const LOAD_BYTE_AFTER_X: u16 = 0x50;
    const JUMP_IF_EQUAL: u16 = 0x15;
    const KEEP_BYTES: u16 = 0x06;
    const FLAGS_OFFSET: u32 = 13;
    [
        SockFilter::new(if has_ip_header { X_IS_IP_HEADER_LENGTH } else { X_IS_CONSTANT }, 0, 0, 0),
        SockFilter::new(LOAD_BYTE_AFTER_X, 0, 0, FLAGS_OFFSET),
        SockFilter::new(JUMP_IF_EQUAL, 0, 1, RESET_AND_ACK.into()),
        SockFilter::new(KEEP_BYTES, 0, 0, MAX_HEADERS as u32),
        SockFilter::new(KEEP_BYTES, 0, 0, 0),
    ]
}
