//! A descriptor that another thread can make readable, which any event loop can wait for.

use std::io::{self, Read, Write};
#[cfg(windows)]
use std::net::TcpStream as Stream;
#[cfg(unix)]
use std::os::fd::AsRawFd;
#[cfg(all(unix, not(target_os = "linux")))]
use std::os::unix::net::UnixStream as Stream;
#[cfg(windows)]
use std::os::windows::io::AsRawSocket;
use std::sync::Arc;

#[cfg(target_os = "linux")]
type Stream = std::fs::File;

/// The two ends are one eventfd on Linux, and a pair of sockets elsewhere. Neither blocks.
pub struct Waker {
    reader: Arc<Stream>,
    writer: Arc<Stream>,
}

impl Waker {
    #[cfg(target_os = "linux")]
    pub fn new() -> io::Result<Self> {
        use rustix::event::{EventfdFlags, eventfd};
        let flags = EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK;
        let eventfd = Arc::new(Stream::from(eventfd(0, flags)?));
        Ok(Self { reader: eventfd.clone(), writer: eventfd })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = socket_pair()?;
        reader.set_nonblocking(true)?;
        writer.set_nonblocking(true)?;
        Ok(Self { reader: Arc::new(reader), writer: Arc::new(writer) })
    }

    pub fn fileno(&self) -> i64 {
        #[cfg(unix)]
        return self.reader.as_raw_fd().into();
        #[cfg(windows)]
        return self.reader.as_raw_socket().cast_signed();
    }

    /// Makes the descriptor readable. If it is too full for that, it is readable already.
    pub fn wake(&self) {
        let _ = (&*self.writer).write(&1u64.to_ne_bytes());
    }

    /// Takes back the calls of [`Self::wake`] so far. Any that are left cause a harmless wake-up.
    pub fn clear(&self) {
        let _ = (&*self.reader).read(&mut [0; 1024]);
    }
}

#[cfg(all(unix, not(target_os = "linux")))]
fn socket_pair() -> io::Result<(Stream, Stream)> {
    Stream::pair()
}

#[cfg(windows)]
fn socket_pair() -> io::Result<(Stream, Stream)> {
    let listener = std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0))?;
    let writer = Stream::connect(listener.local_addr()?)?;
    writer.set_nodelay(true)?;
    loop {
        let (reader, peer) = listener.accept()?;
        if peer == writer.local_addr()? {
            return Ok((reader, writer));
        }
    }
}
