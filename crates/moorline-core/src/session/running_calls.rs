//! The calls that have been sent and have not ended, for the record of how each ends.

use std::time::Duration;

use super::request::Ticket;
use super::table::Table;
use crate::lock::sha256;
use crate::settings::MAX_PENDING;

pub(crate) struct RunningCall {
    /// The tool's name and the request's id, as the log shows them.
    pub tool: Option<String>,
    pub request: Option<String>,
    /// When it was sent, on the session's clock.
    pub sent: Duration,
}

/// What will show how a call has ended.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CallKey {
    /// The answer to the request that has this place in the session's sequence.
    Request(u64),
    /// The status of the task whose id has this digest.
    Task(String),
}

impl CallKey {
    pub fn request(ticket: &Ticket) -> Self {
        Self::Request(ticket.arrived)
    }

    pub fn task(id: &str) -> Self {
        Self::Task(sha256(id.as_bytes()))
    }
}

#[derive(Default)]
pub(crate) struct RunningCalls(Table<CallKey, RunningCall>);

impl RunningCalls {
    pub fn insert(&mut self, ticket: &Ticket, call: RunningCall) {
        self.0.insert(CallKey::request(ticket), call);
    }

    pub fn remove(&mut self, key: &CallKey) -> Option<RunningCall> {
        self.0.remove(key)
    }

    /// Has the call at `from` end with `to`, unless that is taken or too many are running.
    pub fn hand_over(&mut self, from: &CallKey, to: CallKey) {
        if self.0.len() <= MAX_PENDING
            && !self.0.contains_key(&to)
            && let Some(call) = self.0.remove(from)
        {
            self.0.insert(to, call);
        }
    }

    /// Empties the table, oldest first.
    pub fn drain(&mut self) -> Vec<RunningCall> {
        let mut calls: Vec<_> = std::mem::take(&mut self.0).into_entries().collect();
        calls.sort_by(|(a_key, a), (b_key, b)| (a.sent, a_key).cmp(&(b.sent, b_key)));
        calls.into_iter().map(|(_, call)| call).collect()
    }
}
