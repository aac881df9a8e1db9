//! The requests that the server has not answered: the client's, and the guard's own.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::listing::Listing;
use super::request::{ItemKind, Setting, Ticket};
use super::rounds::Resumable;
use super::strays::{Sighting, Stray};
use super::table::Table;
use crate::Error;
use crate::message::Id;
use crate::tool::Tool;

/// How many answered requests are remembered, to tell a repeated reply from a lost one.
const MAX_ANSWERED: usize = 64;
/// The longest id that is remembered for that.
const MAX_ANSWERED_ID: usize = 256;

/// What the reply to a request will be used for.
pub(crate) enum Purpose {
    /// With its `params`, for redoing the handshake.
    Initialize(String),
    Discover,
    /// The next page of this listing.
    Listing(Box<Listing>),
    /// A page of tools that the client asks for by a cursor that the guard has not read ahead.
    LaterPage,
    /// A listing, which was asked for at this place in the session's sequence.
    Items(ItemKind, u64),
    /// The same for one skill.
    Skill(u64),
    /// The content of a resource or a prompt.
    Read {
        kind: ItemKind,
        /// Its URI or name, as the log shows it.
        name: String,
        resumable: Option<Box<Resumable>>,
    },
    Call {
        tool: Arc<Tool>,
        as_task: bool,
        resumable: Option<Box<Resumable>>,
    },
    /// Each has the tool, if this session started the task.
    TaskResult(Option<Arc<Tool>>),
    TaskStatus(Option<Arc<Tool>>),
    Subscription,
    Configure(Setting),
    /// The guard restores a setting after the server's session was renewed.
    Restore,
    Other,
}

/// A request that the server has not answered.
pub(crate) struct Upstream {
    pub purpose: Purpose,
    /// The client's request that the reply serves, if there is one.
    pub caller: Option<Ticket>,
    /// Whether the guard wrote the request.
    pub is_own: bool,
    pub is_stateless: bool,
}

struct Pending {
    request: Upstream,
    /// How many requests had been sent before it.
    number: u64,
    /// The second at which it was sent.
    sent_at: u64,
    /// When to give up, and why, after output that may have been its reply.
    stray_deadline: Option<(u64, Error)>,
}

/// A request that the guard stops waiting for.
pub(crate) enum Expired {
    /// It is a handshake or one of the guard's own, and has taken too long.
    TimedOut(Id),
    /// Its reply seems to have been dropped, for this reason.
    ReplyLost(Id, Error),
}

pub(crate) struct UpstreamRequests {
    pending: Table<Id, Pending>,
    /// The pending ids that have another spelling, under that spelling.
    respelled: BTreeMap<Id, Id>,
    answered: VecDeque<Id>,
    sightings: Vec<Sighting>,
    sent: u64,
    /// The notifications and replies that a careless server may yet answer, with no id. Each is the
    /// number of requests that were sent before it.
    answerable: VecDeque<u64>,
    listing_bytes: usize,
    next_own_id: u64,
    seconds: u64,
    handshake_timeout: u64,
}

impl UpstreamRequests {
    pub fn new(first_own_id: u64, handshake_timeout: u64) -> Self {
        Self {
            pending: Table::default(),
            respelled: BTreeMap::new(),
            answered: VecDeque::new(),
            sightings: Vec::new(),
            sent: 0,
            answerable: VecDeque::new(),
            listing_bytes: 0,
            next_own_id: first_own_id,
            seconds: 0,
            handshake_timeout,
        }
    }

    /// An id for a request of the guard's own. It is of the client's type, because some servers can
    /// only read, or only send back, ids of one type.
    pub fn own_id(&mut self, as_text: bool, is_taken: impl Fn(&Id) -> bool) -> Id {
        loop {
            let number = self.next_own_id;
            self.next_own_id += 1;
            let id =
                if as_text { Id::text(&format!("moorline-{number}")) } else { Id::number(number) };
            if !is_taken(&id) && self.resolve(&id).is_none() {
                return id;
            }
        }
    }

    pub fn insert(&mut self, id: Id, request: Upstream) {
        if let Some(spelling) = id.respelled() {
            std::hint::cold_path();
            self.respelled.insert(spelling, id.clone());
        }
        if let Purpose::Listing(listing) = &request.purpose {
            self.listing_bytes += listing.size();
        }
        let pending =
            Pending { request, number: self.sent, sent_at: self.seconds, stray_deadline: None };
        self.pending.insert(id, pending);
        self.sent += 1;
    }

    pub fn get(&self, id: &Id) -> Option<&Upstream> {
        self.pending.get(id).map(|pending| &pending.request)
    }

    /// The id of the request that a reply with this id answers: the same id, else an equivalent one.
    pub fn resolve(&self, id: &Id) -> Option<Id> {
        if self.pending.contains_key(id) {
            return Some(id.clone());
        }
        let number = id.respelled().unwrap_or_else(|| id.clone());
        if self.pending.contains_key(&number) {
            return Some(number);
        }
        self.respelled.get(&number).cloned()
    }

    pub fn remove(&mut self, id: &Id) -> Option<Upstream> {
        let Pending { request, number, .. } = self.pending.remove(id)?;
        if !self.respelled.is_empty()
            && let Some(spelling) = id.respelled()
        {
            self.respelled.remove(&spelling);
        }
        if let Purpose::Listing(listing) = &request.purpose {
            self.listing_bytes -= listing.size();
        }
        // By now the server would have answered what was sent before this request.
        while self.answerable.front().is_some_and(|sent_before| *sent_before <= number) {
            self.answerable.pop_front();
        }
        if id.size() <= MAX_ANSWERED_ID {
            push_bounded(&mut self.answered, id.clone());
        }
        Some(request)
    }

    /// Whether a request with this id ended a short while ago.
    pub fn has_ended(&self, id: &Id) -> bool {
        self.answered.contains(id) || id.respelled().is_some_and(|id| self.answered.contains(&id))
    }

    /// The bytes of the pages that the listings under way have collected.
    pub fn listing_bytes(&self) -> usize {
        self.listing_bytes
    }

    /// Notes that the server was sent a message that is no request.
    pub fn note_notification(&mut self) {
        push_bounded(&mut self.answerable, self.sent);
    }

    /// Takes a reply with no id as the answer to a notification, if one was sent of late.
    pub fn explain_by_notification(&mut self) -> bool {
        self.answerable.pop_front().is_some()
    }

    /// Notes output that may have been the reply to any pending request.
    pub fn note_stray(&mut self, kind: Stray, error: Error) {
        self.sightings.retain(|sighting| sighting.kind != kind);
        self.sightings.push(Sighting { kind, requests_sent: self.sent, error });
    }

    /// Notes output that seems to be a spoiled reply to the request `id`.
    pub fn note_spoiled_reply(&mut self, id: &Id, error: Error) {
        let deadline = self.seconds + Stray::Spoiled.timeout(self.handshake_timeout);
        if let Some(pending) = self.resolve(id).and_then(|id| self.pending.get_mut(&id)) {
            pending.shorten_deadline(deadline, &error);
        }
    }

    /// Gives each request that stray output may have answered its deadline. This is done once a
    /// second and not for each line, so that a flood costs little.
    fn apply_sightings(&mut self) {
        for Sighting { kind, requests_sent, error } in std::mem::take(&mut self.sightings) {
            let deadline = self.seconds + kind.timeout(self.handshake_timeout);
            for pending in self.pending.values_mut() {
                let may_be_answered = match pending.request.purpose {
                    Purpose::Subscription => false,
                    Purpose::Configure(_) | Purpose::Restore | Purpose::Other => true,
                    _ => kind != Stray::EmptyResult,
                };
                if may_be_answered && pending.number < requests_sent {
                    pending.shorten_deadline(deadline, &error);
                }
            }
        }
    }

    /// Moves the clock on to `seconds`, and returns the requests whose time is up, oldest first.
    pub fn expire(&mut self, seconds: u64) -> Vec<Expired> {
        self.apply_sightings();
        self.seconds = seconds;
        let mut expired = Vec::new();
        for (id, pending) in self.pending.iter() {
            let is_timed = pending.request.is_own
                || matches!(pending.request.purpose, Purpose::Initialize(_) | Purpose::Discover);
            if let Some((deadline, error)) = &pending.stray_deadline
                && seconds > *deadline
            {
                expired.push((pending.number, Expired::ReplyLost(id.clone(), error.clone())));
            } else if is_timed && seconds.saturating_sub(pending.sent_at) > self.handshake_timeout {
                expired.push((pending.number, Expired::TimedOut(id.clone())));
            }
        }
        expired.sort_by_key(|(number, _)| *number);
        expired.into_iter().map(|(_, expired)| expired).collect()
    }

    /// Empties the table. Returns why each of the client's requests whose reply seems lost got none.
    pub fn drain(&mut self) -> BTreeMap<Id, Error> {
        self.sightings.retain(|sighting| sighting.kind == Stray::Spoiled);
        self.apply_sightings();
        let emptied = Self::new(self.next_own_id, self.handshake_timeout);
        let pending = std::mem::replace(self, emptied).pending.into_entries();
        pending.filter_map(|(_, it)| Some((it.request.caller?.id, it.stray_deadline?.1))).collect()
    }
}

impl Pending {
    fn shorten_deadline(&mut self, deadline: u64, error: &Error) {
        if self.stray_deadline.as_ref().is_none_or(|(earlier, _)| deadline < *earlier) {
            self.stray_deadline = Some((deadline, error.clone()));
        }
    }
}

fn push_bounded<T>(queue: &mut VecDeque<T>, item: T) {
    if queue.len() == MAX_ANSWERED {
        queue.pop_front();
    }
    queue.push_back(item);
}
