//! Requests that have gone to the server, and the ways in which they end without a reply.

use std::sync::Arc;

use bytes::Bytes;

use super::listing::Listing;
use super::tool::Tool;
use super::{Decision, Effect, Guard};
use crate::Error;
use crate::message::{Id, Object, Outgoing, Role, reply, routing_headers, single_line};

/// How many cancelled requests are remembered. A server need never answer them.
const MAX_CANCELLED: usize = 1024;

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const ENVELOPE: [&str; 3] =
    [VERSION, "io.modelcontextprotocol/clientInfo", "io.modelcontextprotocol/clientCapabilities"];

/// A message from the client, on its way through the checks.
#[derive(Clone)]
pub struct Parcel {
    pub bytes: Bytes,
    /// The moment at which it arrived.
    pub arrived: u64,
    /// Whether it has outlived a session of the server.
    pub retried: bool,
}

impl Parcel {
    /// The request as if it had arrived at `moment`, so that no listing of a lost session vouches for
    /// it. `None` the second time, or a server that keeps losing sessions would hold it for ever.
    pub fn renewed(self, moment: u64) -> Option<Self> {
        (!self.retried).then_some(Self { arrived: moment, retried: true, ..self })
    }
}

pub fn lost_twice() -> Error {
    let why =
        "the server dropped its session twice in a row, and the request did not run. Try it again.";
    Error::Connection(why.to_owned())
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
    pub since: u64,
    /// The second at which its reply was seen at the end of a line of noise.
    pub buried: Option<u64>,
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

impl Guard {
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
        let id = loop {
            self.moment += 1;
            let id = Id::text(&format!("{}{}", self.settings.id_prefix, self.moment));
            if !self.owed.contains(&id) {
                break id;
            }
        };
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
            Open {
                purpose,
                own,
                stateless,
                cancelled: false,
                since: self.seconds,
                buried: None,
                parcel,
            },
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
                self.listing_failed(*listing, &error.to_string(), |id| reply::failure(id, error))
            }
            _ => self.fail(id, error),
        }
        if error.is_refusal() {
            self.effects.push_back(Effect::Audit(Decision::refusal(error)));
        }
    }

    /// A cancelled request stays open for a while, so that a reply that still comes is checked and passed on.
    pub(super) fn mark_cancelled(&mut self, id: &Id) {
        if let Some(open) = self.open.get_mut(id).filter(|open| !open.cancelled) {
            (open.cancelled, open.parcel) = (true, None);
            self.cancelled.push_back(id.clone());
        }
        if self.cancelled.len() > MAX_CANCELLED
            && let Some(oldest) = self.cancelled.pop_front()
            && self.open.get(&oldest).is_some_and(|open| open.cancelled)
        {
            self.abandon(&oldest, &Error::Connection("the request was cancelled.".to_owned()));
        }
    }

    /// The server did not run this request, so it may go through the checks and be sent once more.
    pub(super) fn turned_away(&mut self, id: &Id) {
        let Some(open) = self.open.get_mut(id) else { return };
        let parcel = match &open.purpose {
            // A cursor does not outlive its session, so the client's listing starts over.
            Purpose::Page(listing) if open.own => listing.client.clone().map(|(_, parcel)| parcel),
            _ => open.parcel.take(),
        };
        let Some(parcel) = parcel.and_then(|parcel| parcel.renewed(self.moment)) else {
            return self.abandon(id, &lost_twice());
        };
        match self.open.remove(id).map(|open| open.purpose) {
            Some(Purpose::Initialize(_)) => self.greeting_over(true),
            Some(Purpose::Discover) => self.greeting_over(false),
            _ => {}
        }
        self.reconsider(parcel);
    }
}
