//! The client's requests that have had no answer.

use std::collections::VecDeque;

use super::request::Ticket;
use super::table::Table;
use crate::message::Id;
use crate::settings::{MAX_PENDING, MAX_PENDING_IDS};

/// How many cancelled requests are remembered. A server need never answer them.
const MAX_CANCELLED: usize = 1024;

/// A request leaves this table when it is answered, so it gets at most one answer.
///
/// `Retry` is what is kept of a request in order to send it again.
pub(crate) struct ClientRequests<Retry> {
    pending: Table<Id, Pending<Retry>>,
    /// The latest requests to be cancelled, oldest first.
    cancelled: VecDeque<Ticket>,
    id_bytes: usize,
    retry_bytes: usize,
    latest_id_is_text: bool,
}

struct Pending<Retry> {
    arrived: u64,
    state: State,
    subscription: Option<Subscription>,
    retry: Option<(Box<Retry>, usize)>,
}

#[derive(PartialEq)]
enum State {
    Unsent,
    Sent,
    /// It stays in the table for a while, so that a reply that still comes is checked and passed on.
    Cancelled,
}

/// A request that stays pending for as long as the client wants notifications.
struct Subscription {
    wants_tools: bool,
}

/// What became of a request that was cancelled.
pub(crate) enum Cancellation {
    /// It had not been sent, and now never is.
    Withdrawn,
    /// The server has it. To make room, this older cancelled request may have been forgotten.
    Sent {
        ticket: Ticket,
        forgotten: Option<Id>,
    },
    AlreadyCancelled,
    Unknown,
}

impl<Retry> ClientRequests<Retry> {
    pub fn new() -> Self {
        Self {
            pending: Table::default(),
            cancelled: VecDeque::new(),
            id_bytes: 0,
            retry_bytes: 0,
            latest_id_is_text: false,
        }
    }

    /// Adds a request. The error says why it cannot be taken.
    pub fn insert(&mut self, ticket: &Ticket) -> Result<(), String> {
        if self.pending.len() >= MAX_PENDING {
            return Err(format!("{MAX_PENDING} requests are open already"));
        }
        if self.id_bytes + ticket.id.size() > MAX_PENDING_IDS {
            return Err(format!("the ids of the open requests take over {MAX_PENDING_IDS} bytes"));
        }
        if self.has(&ticket.id) {
            return Err("its id is that of a request that is still open".to_owned());
        }
        let pending = Pending {
            arrived: ticket.arrived,
            state: State::Unsent,
            subscription: None,
            retry: None,
        };
        self.pending.insert(ticket.id.clone(), pending);
        self.id_bytes += ticket.id.size();
        self.latest_id_is_text = ticket.id.is_text();
        Ok(())
    }

    pub fn has(&self, id: &Id) -> bool {
        self.pending.contains_key(id)
    }

    pub fn latest_id_is_text(&self) -> bool {
        self.latest_id_is_text
    }

    fn get_mut(&mut self, ticket: &Ticket) -> Option<&mut Pending<Retry>> {
        self.pending.get_mut(&ticket.id).filter(|pending| pending.arrived == ticket.arrived)
    }

    /// Whether the request is pending and not cancelled.
    pub fn is_wanted(&self, ticket: &Ticket) -> bool {
        self.pending.get(&ticket.id).is_some_and(|pending| {
            pending.arrived == ticket.arrived && pending.state != State::Cancelled
        })
    }

    /// Takes the request out in order to answer it, and says whether it was there.
    pub fn remove(&mut self, ticket: &Ticket) -> bool {
        if self.get_mut(ticket).is_none() {
            return false;
        }
        let retry = self.pending.remove(&ticket.id).and_then(|pending| pending.retry);
        self.retry_bytes -= retry.map_or(0, |(_, size)| size);
        self.id_bytes -= ticket.id.size();
        true
    }

    pub fn mark_sent(&mut self, ticket: &Ticket) {
        if let Some(pending) = self.get_mut(ticket) {
            pending.state = State::Sent;
        }
    }

    pub fn mark_subscription(&mut self, ticket: &Ticket, wants_tools: bool) {
        if let Some(pending) = self.get_mut(ticket) {
            pending.subscription = Some(Subscription { wants_tools });
        }
    }

    /// Keeps `retry`, which takes `size` bytes, unless more than `max_bytes` are kept already.
    pub fn keep_for_retry(&mut self, ticket: &Ticket, retry: Retry, size: usize, max_bytes: usize) {
        if self.retry_bytes <= max_bytes
            && let Some(pending) = self.get_mut(ticket)
        {
            pending.retry = Some((Box::new(retry), size));
            self.retry_bytes += size;
        }
    }

    /// Gives back what was kept of a request, which then counts as not sent.
    pub fn take_retry(&mut self, ticket: &Ticket) -> Option<Retry> {
        let pending = self.get_mut(ticket)?;
        let (retry, size) = pending.retry.take()?;
        pending.state = State::Unsent;
        self.retry_bytes -= size;
        Some(*retry)
    }

    pub fn cancel(&mut self, id: &Id) -> Cancellation {
        let Some(pending) = self.pending.get(id) else { return Cancellation::Unknown };
        let ticket = Ticket { id: id.clone(), arrived: pending.arrived };
        match pending.state {
            State::Cancelled => Cancellation::AlreadyCancelled,
            State::Unsent => {
                self.remove(&ticket);
                Cancellation::Withdrawn
            }
            State::Sent => {
                self.take_retry(&ticket);
                if let Some(pending) = self.get_mut(&ticket) {
                    pending.state = State::Cancelled;
                }
                self.cancelled.push_back(ticket.clone());
                Cancellation::Sent { ticket, forgotten: self.forget_oldest_cancelled() }
            }
        }
    }

    fn forget_oldest_cancelled(&mut self) -> Option<Id> {
        if self.cancelled.len() <= MAX_CANCELLED {
            return None;
        }
        let oldest = self.cancelled.pop_front()?;
        self.remove(&oldest).then_some(oldest.id)
    }

    pub fn is_subscription(&self, id: &Id) -> bool {
        self.pending.get(id).is_some_and(|pending| pending.subscription.is_some())
    }

    /// Whether `id` is a subscription that asks to hear of changes to the tools.
    pub fn subscribes_to_tools(&self, id: &Id) -> bool {
        self.pending.get(id).is_some_and(|pending| {
            pending.state == State::Sent
                && pending.subscription.as_ref().is_some_and(|it| it.wants_tools)
        })
    }

    pub fn tool_subscriptions(&self) -> impl Iterator<Item = &Id> {
        self.pending.iter().map(|(id, _)| id).filter(|id| self.subscribes_to_tools(id))
    }

    /// Whether the client is waiting for an answer that will come unasked.
    pub fn awaits_answers(&self) -> bool {
        self.pending.iter().any(|(_, it)| it.state != State::Cancelled && it.subscription.is_none())
    }

    /// Empties the table, and returns the requests that still want an answer, oldest first.
    pub fn drain(&mut self) -> Vec<Id> {
        let pending = std::mem::replace(self, Self::new()).pending.into_entries();
        let mut wanted: Vec<_> = pending.filter(|(_, it)| it.state != State::Cancelled).collect();
        wanted.sort_by_key(|(_, pending)| pending.arrived);
        wanted.into_iter().map(|(id, _)| id).collect()
    }
}
