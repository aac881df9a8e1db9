//! The server's requests that the client has not answered.

use std::collections::HashMap;

use crate::message::Id;
use crate::settings::{MAX_PENDING, MAX_PENDING_IDS};

/// Equivalent ids count as one, because a client in JavaScript answers the request `1.0` as `1`.
#[derive(Default)]
pub(crate) struct ServerRequests {
    /// How many requests are pending under each id.
    pending: HashMap<Id, usize>,
    id_bytes: usize,
}

fn key(id: &Id) -> Id {
    id.respelled().unwrap_or_else(|| id.clone())
}

impl ServerRequests {
    /// Whether a request with this id is within the limits.
    pub fn has_room_for(&self, id: &Id) -> bool {
        self.pending.len() < MAX_PENDING && self.id_bytes + id.size() <= MAX_PENDING_IDS
    }

    pub fn insert(&mut self, id: &Id) {
        let id = key(id);
        let size = id.size();
        let count = self.pending.entry(id).or_default();
        if *count == 0 {
            self.id_bytes += size;
        }
        *count += 1;
    }

    /// Takes a request out, and says whether it was there.
    pub fn remove(&mut self, id: &Id) -> bool {
        let id = key(id);
        let Some(count) = self.pending.get_mut(&id) else { return false };
        *count -= 1;
        if *count == 0 {
            self.pending.remove(&id);
            self.id_bytes -= id.size();
        }
        true
    }
}
