//! The transports. Each moves raw messages between a server and two bounded queues, and leaves
//! every decision about them to the guard.

mod lines;
mod remote;
mod stdio;
mod upstream;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use moorline_core::message::{Outgoing, ServerEvent};
use tokio::sync::mpsc;

pub use lines::Lines;
pub(crate) use remote::open_remote;
pub(crate) use stdio::open_stdio;
pub use upstream::Upstream;

/// How many messages each queue of a session holds. It is small because each may be large.
pub(crate) const QUEUE: usize = 4;

/// The guard's end of the queues.
pub(crate) struct Link {
    pub outgoing: mpsc::Sender<Outgoing>,
    pub events: mpsc::Receiver<ServerEvent>,
}

pub(crate) fn queues() -> (Link, Port) {
    let (outgoing, events) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
    (
        Link { outgoing: outgoing.0, events: events.1 },
        Port { outgoing: outgoing.1, events: events.0 },
    )
}

/// A transport's end of the queues. Once `outgoing` is closed, the transport takes leave of the
/// server within a few seconds and returns.
pub(crate) struct Port {
    pub outgoing: mpsc::Receiver<Outgoing>,
    pub events: mpsc::Sender<ServerEvent>,
}

/// What a transport knows of its session.
#[derive(Clone)]
pub(crate) struct Context {
    /// The most bytes in one message.
    pub max_message: usize,
    pub state_dir: PathBuf,
    /// Whether a server that asks for OAuth may start a login in the user's browser.
    pub interactive_login: bool,
    /// Looks up host names in place of the system's resolver.
    pub resolver: Option<Resolver>,
    /// The address of the latest connection, for the audit log.
    pub peer: Peer,
    /// Tells the user something, on stderr by default. The text must be escaped already.
    pub notice: Arc<dyn Fn(&str) + Send + Sync>,
    /// Writes a decision about the route to the audit log: its verdict and its reason.
    pub audit: Arc<Audit>,
}

type Audit = dyn Fn(moorline_core::policy::Action, &str) + Send + Sync;

/// A stand-in for the system's resolver. Its answers pass the same checks.
pub type Resolver = Arc<dyn Fn(&str) -> std::io::Result<Vec<std::net::IpAddr>> + Send + Sync>;

/// The address that a session is talking to.
#[derive(Clone, Default)]
pub(crate) struct Peer(Arc<Mutex<Option<SocketAddr>>>);

impl Peer {
    pub fn set(&self, address: SocketAddr) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(address);
    }

    pub fn get(&self) -> Option<SocketAddr> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
