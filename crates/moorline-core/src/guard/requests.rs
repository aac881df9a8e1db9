//! Bookkeeping for requests: those that wait for a check, and those that wait for the server.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use super::listing::Listing;
use super::tool::Tool;
use super::{Decision, Effect, Guard, MAX_OPEN};
use crate::Error;
use crate::message::{Id, Object, Outgoing, Role, reply, routing_headers, single_line};

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const ENVELOPE: [&str; 3] =
    [VERSION, "io.modelcontextprotocol/clientInfo", "io.modelcontextprotocol/clientCapabilities"];

/// A message from the client, on its way through the checks.
#[derive(Clone)]
pub struct Parcel {
    pub bytes: Bytes,
    /// The moment at which it arrived.
    pub arrived: u64,
    /// Whether the server has turned it away once.
    pub retried: bool,
}

/// What a request of the stateless era says of its client.
#[derive(Clone)]
pub struct Envelope {
    version: Arc<str>,
    /// The `_meta` object for a request that the guard makes on that client's behalf.
    meta: String,
}

impl Envelope {
    /// `None` for a request of the handshake era.
    pub fn of(params: &Object<'_>) -> Option<Self> {
        let meta = params.object("_meta");
        let version = meta.text(VERSION)?;
        let members =
            ENVELOPE.iter().filter_map(|key| Some(format!("\"{key}\":{}", meta.get(key)?.get())));
        Some(Self {
            version: version.into(),
            meta: format!("{{{}}}", members.collect::<Vec<_>>().join(",")),
        })
    }

    /// The `params` of one of the guard's own requests.
    pub fn params(envelope: Option<&Self>, cursor: Option<&str>) -> String {
        let meta = envelope.map(|envelope| format!("\"_meta\":{}", envelope.meta));
        let members: Vec<_> =
            meta.into_iter().chain(cursor.map(|cursor| format!("\"cursor\":{cursor}"))).collect();
        format!("{{{}}}", members.join(","))
    }
}

/// What the reply to a request will be used for.
pub enum Purpose {
    /// With its `params`, for redoing the handshake.
    Initialize(String),
    Discover,
    Page(Box<Listing>),
    /// A page that the client asks for by cursor.
    LaterPage,
    Call(Arc<Tool>),
    /// `subscriptions/listen`, and whether it asks for changes of tools.
    Listen(bool),
    Other,
}

/// A request that the server has not answered.
pub struct Open {
    pub purpose: Purpose,
    /// Whether the guard asked, and not the client.
    pub own: bool,
    pub stateless: bool,
    pub cancelled: bool,
    /// The second at which it was sent.
    since: u64,
    /// The client's message, in case the server turns it away.
    parcel: Option<Parcel>,
}

impl Open {
    pub fn is_endless(&self) -> bool {
        self.cancelled || matches!(self.purpose, Purpose::Listen(_))
    }
}

/// A request that is ready to go.
pub struct Request<'a> {
    pub id: Id,
    pub method: &'a str,
    pub params: &'a Object<'a>,
    pub envelope: Option<&'a Envelope>,
    pub parcel: Parcel,
}

/// The client's messages that wait for a handshake or a listing, in order.
#[derive(Default)]
pub struct Waiting {
    items: VecDeque<(Option<Id>, Parcel)>,
    bytes: usize,
}

impl Waiting {
    pub fn take(&mut self) -> VecDeque<(Option<Id>, Parcel)> {
        std::mem::take(self).items
    }

    /// Takes out a request, and says whether it was there.
    pub fn withdraw(&mut self, id: &Id) -> bool {
        let found = self.items.iter().position(|(other, _)| other.as_ref() == Some(id));
        let removed = found.and_then(|at| self.items.remove(at));
        self.bytes -= removed.as_ref().map_or(0, |(_, parcel)| parcel.bytes.len());
        removed.is_some()
    }
}

impl Guard {
    pub(super) fn wait(&mut self, id: Option<Id>, parcel: Parcel) {
        if self.waiting.items.len() < MAX_OPEN && self.waiting.bytes <= self.settings.max_message {
            self.waiting.bytes += parcel.bytes.len();
            self.waiting.items.push_back((id, parcel));
        } else if let Some(id) = id {
            self.fail(
                &id,
                &Error::Connection(
                    "too many requests are waiting for the server. Try again later.".into(),
                ),
            );
        }
    }

    /// Puts what was waiting through the checks again.
    pub(super) fn resume(&mut self) {
        for (_, parcel) in self.waiting.take() {
            self.reconsider(parcel);
        }
    }

    /// Answers every request that was waiting.
    pub(super) fn fail_waiting(&mut self, reply: impl Fn(&Id) -> Bytes) {
        for id in self.waiting.take().into_iter().filter_map(|(id, _)| id) {
            self.answer(&id, reply(&id));
        }
    }

    /// Sends one of the client's requests.
    pub(super) fn forward(
        &mut self,
        request: Request<'_>,
        purpose: Purpose,
        headers: Vec<(String, String)>,
    ) {
        self.send(request, purpose, headers, false);
    }

    /// Sends a request of the guard's own. `params` is JSON text.
    pub(super) fn ask(
        &mut self,
        method: &str,
        params: &str,
        envelope: Option<&Envelope>,
        purpose: Purpose,
    ) {
        self.moment += 1;
        let id = Id::text(&format!("{}{}", self.settings.id_prefix, self.moment));
        let parcel = Parcel {
            bytes: reply::request(Some(&id), method, params),
            arrived: self.moment,
            retried: false,
        };
        let fresh = self.settings.http.then(|| ("Cache-Control".to_owned(), "no-cache".to_owned()));
        let request = Request { id, method, params: &Object::default(), envelope, parcel };
        self.send(request, purpose, fresh.into_iter().collect(), true);
    }

    fn send(
        &mut self,
        request: Request<'_>,
        purpose: Purpose,
        mut headers: Vec<(String, String)>,
        own: bool,
    ) {
        let Request { id, method, params, envelope, parcel } = request;
        let mut protocol_version = None;
        let role = if matches!(purpose, Purpose::Initialize(_)) {
            Role::Initialize(id.clone())
        } else {
            protocol_version = self.protocol_version(envelope.map(|envelope| &envelope.version));
            let repeatable =
                method.ends_with("/list") || matches!(method, "ping" | "server/discover");
            Role::Request { id: id.clone(), repeatable }
        };
        let stateless = envelope.is_some();
        if self.settings.http && stateless {
            headers.extend(routing_headers(method, params));
        }
        self.handshake.stateless = envelope.map(|envelope| envelope.version.clone());
        let bytes = single_line(parcel.bytes.clone());
        self.effects.push_back(Effect::ToServer(Outgoing {
            bytes,
            role,
            protocol_version,
            stateless,
            headers,
        }));
        let parcel = Some(parcel).filter(|_| self.settings.remote && !own);
        self.open.insert(
            id,
            Open { purpose, own, stateless, cancelled: false, since: self.seconds, parcel },
        );
    }

    /// Sends a notification or a reply, in the era of the latest request.
    pub(super) fn tell(&mut self, bytes: Bytes, role: Role, method: Option<&str>) {
        let stateless = self.handshake.stateless.is_some();
        let protocol_version = self.protocol_version(self.handshake.stateless.as_ref());
        let mirrored = method.filter(|_| self.settings.http && stateless);
        let headers =
            mirrored.map(|method| routing_headers(method, &Object::default())).unwrap_or_default();
        let bytes = single_line(bytes);
        self.effects.push_back(Effect::ToServer(Outgoing {
            bytes,
            role,
            protocol_version,
            stateless,
            headers,
        }));
    }

    fn protocol_version(&self, stated: Option<&Arc<str>>) -> Option<Arc<str>> {
        let version = stated.or(self.handshake.version.as_ref()).filter(|_| self.settings.http)?;
        crate::message::is_token(version).then(|| version.clone())
    }

    /// Closes a request that will get no usable reply.
    pub(super) fn abandon(&mut self, id: &Id, error: &Error) {
        let Some(open) = self.open.remove(id) else { return };
        if open.cancelled {
            self.owed.remove(id);
        }
        match open.purpose {
            Purpose::Initialize(_) if !open.own => return self.close(error.clone()),
            Purpose::Discover if error.is_refusal() => return self.close(error.clone()),
            Purpose::Initialize(_) | Purpose::Discover => {
                self.fail(id, error);
                self.greeting_failed(&open, |id| reply::failure(id, error));
            }
            Purpose::Page(listing) => {
                self.listing_failed(*listing, error.message(), |id| reply::failure(id, error))
            }
            _ => self.fail(id, error),
        }
        if error.is_refusal() {
            self.effects.push_back(Effect::Audit(Decision::refusal(error)));
        }
    }

    /// The server did not run this request, so it may go through the checks and be sent once more.
    pub(super) fn turned_away(&mut self, id: &Id) {
        let Some(open) = self.open.get_mut(id) else { return };
        let parcel = open.parcel.take().filter(|parcel| !parcel.retried && !open.cancelled);
        let listing_again =
            matches!(&open.purpose, Purpose::Page(listing) if open.own && !listing.retried);
        if parcel.is_none() && !listing_again {
            let error = "the server dropped its session twice in a row, and the request did not run. Try it again.";
            return self.abandon(id, &Error::Connection(error.to_owned()));
        }
        match self.open.remove(id).map(|open| open.purpose) {
            Some(Purpose::Page(listing)) => self.listing_turned_away(*listing),
            purpose => {
                self.handshake.initializing &= !matches!(purpose, Some(Purpose::Initialize(_)));
                self.handshake.discovering &= !matches!(purpose, Some(Purpose::Discover));
                parcel
                    .into_iter()
                    .for_each(|parcel| self.reconsider(Parcel { retried: true, ..parcel }));
            }
        }
    }

    /// Gives up on handshakes and on the guard's own requests that have taken too long.
    pub(super) fn expire(&mut self) {
        let timed = |open: &Open| {
            open.own || matches!(open.purpose, Purpose::Initialize(_) | Purpose::Discover)
        };
        let late = |open: &Open| {
            timed(open) && self.seconds.saturating_sub(open.since) > self.settings.patience
        };
        let late: Vec<_> =
            self.open.iter().filter(|(_, open)| late(open)).map(|(id, _)| id.clone()).collect();
        for id in late {
            let purpose = self.open.get(&id).map(|open| &open.purpose);
            let what = if matches!(purpose, Some(Purpose::Page(_))) {
                "list its tools"
            } else {
                "finish the handshake"
            };
            let clue = match self.stray_lines {
                0 => "Check that it is an MCP server and that it is not waiting for input."
                    .to_owned(),
                lines => {
                    format!("It wrote {lines} lines that are not MCP messages; they are on stderr.")
                }
            };
            let error = Error::Connection(format!(
                "the server did not {what} in {} s. {clue}",
                self.settings.patience
            ));
            // A server of the handshake era may ignore a probe and still answer `initialize`.
            if matches!(purpose, Some(Purpose::Discover))
                && !self.handshake.greeted
                && !self.handshake.initializing
            {
                self.close(error);
            } else {
                self.abandon(&id, &error);
            }
        }
    }
}
