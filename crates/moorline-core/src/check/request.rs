//! The client's requests and notifications.

use bytes::Bytes;

use super::call::{self, Progress};
use super::context::Context;
use super::decision::Decision;
use super::outcome::{Destination, Need, Outcome, Passed, Refusal, Route, Subject};
use crate::Error;
use crate::message::reply;
use crate::session::{Freshness, Method, Phase, Purpose, Request};

/// A request, and how far its checks have got.
pub(crate) struct ClientRequest {
    pub request: Request,
    /// Whether it has been sent once, and was turned away.
    pub is_retry: bool,
    /// How many sessions the server had lost when it arrived.
    losses: u64,
    pub(super) progress: Progress,
}

impl ClientRequest {
    pub fn new(request: Request, losses: u64) -> Box<Self> {
        Box::new(Self { request, is_retry: false, losses, progress: Progress::default() })
    }

    pub(super) fn pass(self: Box<Self>, destination: Destination) -> Outcome {
        let bytes = self.request.bytes.clone();
        Outcome::Pass(Passed::new(Route::Request(self, destination), bytes))
    }

    pub(super) fn wait(self: Box<Self>, need: Need) -> Outcome {
        Outcome::Wait(Subject::Request(self), need)
    }

    pub(super) fn refuse(&self, answer: Bytes) -> Outcome {
        Outcome::Refuse(Refusal::Client(self.request.ticket.clone(), answer))
    }

    fn fail(&self, error: &Error) -> Outcome {
        self.refuse(reply::failure(&self.request.ticket.id, error))
    }
}

pub(crate) struct ClientNotification {
    pub method: String,
    pub bytes: Bytes,
}

/// A server that keeps losing sessions would otherwise hold a request for ever.
pub(crate) fn session_lost_twice() -> Error {
    let why =
        "the server dropped its session twice in a row, and the request did not run. Try it again.";
    Error::Connection(why.to_owned())
}

/// Whether a request may go to the server, as far as the handshake is concerned.
enum Gate {
    Open,
    Wait,
    /// The client has skipped `initialize`.
    Closed,
}

fn gate(request: &Request, context: &Context<'_>) -> Gate {
    match (context.handshake.phase(), &request.method) {
        // The specification lets a client ping before `initialize` is answered.
        (Phase::Initializing { is_own: false, .. } | Phase::Answering, Method::Ping) => Gate::Open,
        (Phase::Initializing { .. } | Phase::Answering | Phase::Restoring(_), _) => Gate::Wait,
        (Phase::Identified, _) | (_, Method::Initialize(_)) => Gate::Open,
        (Phase::Lost, _) => Gate::Wait,
        (Phase::Unknown | Phase::Discovering, method) => {
            if matches!(method, Method::Ping | Method::Discover)
                || !context.identity.wants_server_info()
            {
                Gate::Open
            } else if request.envelope.is_some() {
                Gate::Wait
            } else {
                Gate::Closed
            }
        }
    }
}

pub(super) fn check(
    subject: Box<ClientRequest>,
    context: &Context<'_>,
    log: &mut Vec<Decision>,
) -> Outcome {
    let request = &subject.request;
    if context.handshake.losses() > subject.losses + 1 {
        return subject.fail(&session_lost_twice());
    }
    match gate(request, context) {
        Gate::Open => {}
        Gate::Wait => return subject.wait(Need::Handshake),
        Gate::Closed => {
            let why = "Moorline passes nothing on until the server has said who it is. Send `initialize` first.";
            return subject.refuse(reply::error(
                Some(&request.ticket.id),
                reply::INVALID_REQUEST,
                why,
            ));
        }
    }
    let purpose = match &request.method {
        Method::Call(call) => return call::check(call.clone(), subject, context, log),
        Method::ListTools(None) => return subject.pass(Destination::NewListing),
        Method::ListTools(Some(cursor)) => {
            let destination = Destination::Page(cursor.clone());
            return match context.tool_cache.freshness(request.ticket.arrived, true) {
                Freshness::Fresh => subject.pass(destination),
                Freshness::Stale => subject.wait(Need::Listing),
                Freshness::Unavailable(why) => subject.fail(&Error::Connection(why.to_owned())),
            };
        }
        Method::Initialize(params) => Purpose::Initialize(params.clone()),
        Method::Discover => Purpose::Discover,
        Method::ListItems(kind) => Purpose::Items(*kind),
        Method::Listen { .. } => Purpose::Subscription,
        Method::TaskResult(task) => Purpose::TaskResult(context.tasks.tool(task)),
        Method::TaskStatus(task) => Purpose::TaskStatus(context.tasks.tool(task)),
        Method::Configure(setting) => Purpose::Configure(setting.clone()),
        Method::Ping | Method::Other => Purpose::Other,
    };
    subject.pass(Destination::Server(purpose))
}

pub(super) fn check_notification(
    notification: ClientNotification,
    context: &Context<'_>,
) -> Outcome {
    if context.handshake.is_under_way() {
        return Outcome::Wait(Subject::Notification(notification), Need::Handshake);
    }
    let bytes = notification.bytes.clone();
    Outcome::Pass(Passed::new(Route::Notification(notification), bytes))
}
