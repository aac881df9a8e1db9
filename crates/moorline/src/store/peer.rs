//! The address that the audit log gives for a session's server.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};

/// The address of a session's latest connection. Clones share it.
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
