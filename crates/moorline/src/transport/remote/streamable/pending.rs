//! The requests of one session that have no reply yet. A reply may come on any of its streams.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use moorline_core::message::Id;
use moorline_core::route::Reply;
use tokio::sync::watch;

use crate::transport::remote::server::answered_by;

#[derive(Default)]
pub(super) struct PendingRequests(Mutex<HashMap<Id, Entry>>);

struct Entry {
    answered: Answered,
    since: Instant,
}

/// Becomes true once the guard has been given a request's reply.
pub(super) type Answered = watch::Sender<bool>;

/// A request's place among the pending ones, until this is dropped.
pub(super) struct PendingRequest<'a> {
    table: &'a PendingRequests,
    pub id: Id,
    answered: Answered,
}

impl PendingRequests {
    pub fn insert(&self, id: Id) -> PendingRequest<'_> {
        let answered = Answered::new(false);
        self.lock().insert(id.clone(), Entry { answered: answered.clone(), since: Instant::now() });
        PendingRequest { table: self, id, answered }
    }

    /// The requests that `replies` answer.
    pub fn answered_by(&self, replies: &[Reply]) -> Vec<(Id, Answered)> {
        let table = self.lock();
        let mut found = Vec::new();
        for reply in replies {
            if let Some(id) = answered_by(reply, table.keys())
                && let Some(Entry { answered, .. }) = table.get(&id)
                && !*answered.borrow()
            {
                found.push((id, answered.clone()));
            }
        }
        found
    }

    /// How long the oldest request has waited.
    pub fn longest_wait(&self) -> Duration {
        self.lock().values().map(|entry| entry.since.elapsed()).max().unwrap_or_default()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Id, Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PendingRequest<'_> {
    pub fn is_answered(&self) -> bool {
        *self.answered.borrow()
    }

    pub async fn answered(&self) {
        let _ = self.answered.subscribe().wait_for(|answered| *answered).await;
    }
}

impl Drop for PendingRequest<'_> {
    fn drop(&mut self) {
        // The client may have used the id again.
        let mut table = self.table.lock();
        if table.get(&self.id).is_some_and(|entry| entry.answered.same_channel(&self.answered)) {
            table.remove(&self.id);
        }
    }
}
