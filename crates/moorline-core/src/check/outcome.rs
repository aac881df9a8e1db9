//! What is checked, and what a check can say of it.

use std::sync::Arc;

use bytes::Bytes;

use super::catalog::Catalog;
use super::decision::CallEnd;
use super::listing::ListingCheck;
use super::request::{ClientNotification, ClientRequest};
use super::review::News;
use super::server_message::ServerMessage;
use crate::Error;
use crate::lock::{Held, LockUpdate};
use crate::message::Id;
use crate::session::{Answer, ItemKind, Listing, Purpose, Ticket};

/// Something on its way through the guard.
pub(crate) enum Subject {
    Request(Box<ClientRequest>),
    Notification(ClientNotification),
    /// All the pages of a listing of tools.
    Listing(Box<ListingCheck>),
    /// A reply, request or notification of the server.
    Server(Box<ServerMessage>),
}

impl Subject {
    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        match self {
            Self::Request(request) => request.request.bytes.len(),
            Self::Notification(notification) => notification.bytes.len(),
            Self::Listing(listing) => listing.size(),
            Self::Server(message) => message.size(),
        }
    }

    /// Gives it what came of the question about it.
    pub fn set_answer(&mut self, answer: Answer) {
        match self {
            Self::Request(request) => request.set_answer(answer),
            Self::Server(message) => message.answer = Some(answer),
            Self::Notification(_) | Self::Listing(_) => {}
        }
    }

    pub fn is_from_server(&self) -> bool {
        match self {
            Self::Request(_) | Self::Notification(_) => false,
            Self::Listing(_) | Self::Server(_) => true,
        }
    }
}

pub(crate) enum Outcome {
    /// The subject goes on as it came.
    Pass(Passed),
    /// The subject goes on as this message.
    Rewrite(Passed, Bytes),
    Refuse(Refusal),
    /// The subject is to be checked again once its need is met.
    Wait(Subject, Need),
}

/// Permission to forward a message. Only a check can make one, and forwarding requires one.
pub(crate) struct Passed {
    route: Route,
    bytes: Bytes,
}

impl Passed {
    pub(super) fn new(route: Route, bytes: Bytes) -> Self {
        Self { route, bytes }
    }

    /// Where the message goes, and its bytes as they came.
    pub fn into_parts(self) -> (Route, Bytes) {
        (self.route, self.bytes)
    }
}

/// Where a subject goes once it has passed.
pub(crate) enum Route {
    Request(Box<ClientRequest>, Destination),
    Notification(ClientNotification),
    /// The catalog comes into use. It has no listing if it only judges the old tools by a new lock.
    Catalog(Arc<Catalog>, Option<Box<Listing>>),
    /// A reply, for this request of the client if there is one.
    Reply(Option<Ticket>, News, Option<CallEnd>),
    ServerRequest(Id),
    ServerNotification(Option<CallEnd>),
}

/// Who answers a request of the client.
pub(crate) enum Destination {
    Server(Purpose),
    /// The server, and the guard then reads the remaining pages.
    NewListing,
    /// The guard, if it has read the page with this cursor ahead, and else the server.
    Page(String),
}

pub(crate) enum Refusal {
    /// The client's request gets this answer.
    Client(Ticket, Bytes),
    /// The same, in place of the result of a call that ran.
    Result(Ticket, Bytes, CallEnd),
    /// The server's request gets this answer.
    Server(Bytes),
    Listing(Box<Listing>, Error),
}

/// What a subject waits for.
pub(crate) enum Need {
    /// The server has to say who it is.
    Handshake,
    /// The tools have to be listed.
    Listing,
    /// The prompts or the skills have to be listed.
    Items(ItemKind),
    /// The user has to answer the elicitation with these `params`.
    Answer(String),
    /// The lock has to be read, and this update written.
    Lock(Option<LockUpdate>),
    /// What it holds back has to be saved for review.
    Save(Vec<Held>),
    /// Its check is too slow for the thread that relays.
    Worker,
    /// Something ahead of it is with a worker.
    Turn,
}
