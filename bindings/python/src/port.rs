//! A pair of bounded queues between Python and a session's thread.
//!
//! No call from Python blocks. A socket becomes readable when there is something to receive, which
//! any event loop can wait for.

use std::io::{self, Read, Write};
#[cfg(unix)]
use std::os::{fd::AsRawFd, unix::net::UnixStream as Socket};
use std::sync::{Mutex, PoisonError};
#[cfg(windows)]
use std::{net::TcpStream as Socket, os::windows::io::AsRawSocket};

use bytes::Bytes;
use pyo3::exceptions::PyEOFError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tokio::sync::mpsc::{self, error::TryRecvError, error::TrySendError};

const QUEUE: usize = 64;

/// Python's end.
#[pyclass(frozen, module = "_moorline.native")]
pub struct Port {
    incoming: Mutex<mpsc::Receiver<Bytes>>,
    outgoing: mpsc::Sender<Bytes>,
    bell: Socket,
}

/// The thread's end.
pub struct Far {
    pub from_python: mpsc::Receiver<Bytes>,
    pub to_python: Sender,
}

/// Fields drop in order, so the bell's last ring comes when the queue is closed already.
pub struct Sender {
    queue: mpsc::Sender<Bytes>,
    bell: Bell,
}

struct Bell(Socket);

pub fn pair() -> io::Result<(Port, Far)> {
    let (bell, ringer) = sockets()?;
    bell.set_nonblocking(true)?;
    ringer.set_nonblocking(true)?;
    let (outgoing, from_python) = mpsc::channel(QUEUE);
    let (queue, incoming) = mpsc::channel(QUEUE);
    let port = Port { incoming: Mutex::new(incoming), outgoing, bell };
    Ok((port, Far { from_python, to_python: Sender { queue, bell: Bell(ringer) } }))
}

#[pymethods]
impl Port {
    fn fileno(&self) -> i64 {
        #[cfg(unix)]
        return self.bell.as_raw_fd().into();
        #[cfg(windows)]
        return self.bell.as_raw_socket().cast_signed();
    }

    fn send(&self, message: &[u8]) -> PyResult<bool> {
        match self.outgoing.try_reserve() {
            Ok(room) => room.send(Bytes::copy_from_slice(message)),
            Err(TrySendError::Full(())) => return Ok(false),
            Err(TrySendError::Closed(())) => return Err(PyEOFError::new_err(())),
        }
        Ok(true)
    }

    fn receive<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyBytes>>> {
        let next = || self.incoming.lock().unwrap_or_else(PoisonError::into_inner).try_recv();
        // The second look finds a message whose ring was silenced with the old ones.
        let message = next().or_else(|_| {
            let _ = (&self.bell).read(&mut [0; 1024]);
            next()
        });
        match message {
            Ok(message) => Ok(Some(PyBytes::new(py, &message))),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => Err(PyEOFError::new_err(())),
        }
    }
}

impl Sender {
    pub async fn send(&self, message: Bytes) {
        let _ = self.queue.send(message).await;
        self.bell.ring();
    }
}

impl Bell {
    /// A socket too full for one more byte is readable already.
    fn ring(&self) {
        let _ = (&self.0).write(&[0]);
    }
}

impl Drop for Bell {
    /// Closing is not enough, since a forked process may hold the socket too.
    fn drop(&mut self) {
        self.ring();
    }
}

#[cfg(unix)]
fn sockets() -> io::Result<(Socket, Socket)> {
    Socket::pair()
}

#[cfg(windows)]
fn sockets() -> io::Result<(Socket, Socket)> {
    let listener = std::net::TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, 0))?;
    let ringer = Socket::connect(listener.local_addr()?)?;
    ringer.set_nodelay(true)?;
    loop {
        let (bell, peer) = listener.accept()?;
        if peer == ringer.local_addr()? {
            return Ok((bell, ringer));
        }
    }
}
