//! The server as both transports see it: requests go out with its credentials, and reports go to
//! the guard.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use moorline_core::message::{Id, Object, Outgoing, Role, ServerEvent};
use moorline_core::route::{Reply, SessionHint, replies, session_hint};
use moorline_core::{Error, Result};
use tokio::time::timeout;
use url::Url;

use super::budget::{ReadBudget, Received};
use super::events::{EVENT_STREAM, Event, EventStream};
use super::retry::{Retry, with_retries};
use crate::net::{Client, Request, Response};
use crate::oauth::{Authorizer, Renewal};
use crate::transport::Events;

/// How long the body of an error may take.
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);
/// The id of the ping that asks whether a session is gone, and how long its answer may take.
const PROBE_ID: &str = "moorline-session-probe";
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Server {
    pub client: Client,
    events: Events,
    pub authorizer: Authorizer,
    budget: ReadBudget,
}

/// An answer with an error status.
pub(super) struct Rejection {
    pub status: StatusCode,
    /// `None` if it could not be read whole.
    body: Option<Received>,
    pub error: Error,
}

impl Rejection {
    /// What it says of the session, as the answer to a request of the transport's own.
    pub fn hint(&self) -> SessionHint {
        session_hint(self.status.as_u16(), self.body(), None)
    }

    /// What it says of the session, as the answer to `message`. Some servers reject every notification
    /// with 404, so there it says nothing, and the next request will tell.
    pub fn hint_for(&self, message: &Outgoing) -> SessionHint {
        let Some(id) = request_id(&message.role) else { return SessionHint::None };
        let method = Object::of_bytes(&message.bytes).text("method").unwrap_or_default();
        session_hint(self.status.as_u16(), self.body(), Some((id, &method)))
    }

    /// Whether it may come from a gateway that gave up waiting, while the server works on.
    pub fn may_be_gateways(&self) -> bool {
        self.status.is_server_error() && !self.has_reply()
    }

    pub fn has_reply(&self) -> bool {
        self.body().is_some_and(|body| !replies(body).is_empty())
    }

    fn body(&self) -> Option<&Bytes> {
        Some(&self.body.as_ref()?.bytes)
    }
}

impl Server {
    pub async fn new(client: Client, events: Events) -> Result<Self> {
        let authorizer = Authorizer::open(client.clone()).await?;
        Ok(Self { client, events, authorizer, budget: ReadBudget::new() })
    }

    pub fn url(&self) -> &Url {
        self.client.approved().url()
    }

    pub fn max_message(&self) -> usize {
        self.client.context().max_message
    }

    pub fn notice(&self, text: &str) {
        (self.client.context().notice)(text);
    }

    pub async fn post(&self, url: Url, headers: HeaderMap, message: &Outgoing) -> Result<Response> {
        let retry = match message.role {
            Role::Initialize(_) => Retry::WhenUnavailable,
            _ if is_repeatable(&message.role) => Retry::WhenAsked,
            _ => Retry::Never,
        };
        let renewal =
            if request_id(&message.role).is_some() { Renewal::Login } else { Renewal::Refresh };
        let mut request = post_request(url, headers, message.bytes.clone());
        request.repeatable = is_repeatable(&message.role);
        with_retries(retry, || self.authorizer.send(request.clone(), renewal)).await
    }

    /// Asks for an event stream.
    pub async fn get(&self, mut headers: HeaderMap, renewal: Renewal) -> Result<Response> {
        headers.insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
        headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
        self.authorizer.send(Request::new(Method::GET, self.url().clone(), headers), renewal).await
    }

    pub fn event_stream(&self, response: Response) -> EventStream {
        EventStream::new(response, &self.budget, self.max_message())
    }

    pub async fn read_body(&self, response: &mut Response) -> Result<Received> {
        self.budget.read_body(response, self.max_message()).await
    }

    /// Reads an answer with an error status. Its body may echo a secret, so the error leaves it out.
    pub async fn rejection(&self, response: Response, advice: &str) -> Rejection {
        let status = response.status;
        let advice = match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => " Check the entry's credentials.",
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED | StatusCode::BAD_REQUEST => {
                advice
            }
            _ => "",
        };
        let error = Error::Connection(format!("{} answered {status}.{advice}", response.source()));
        let body = timeout(ERROR_BODY_TIMEOUT, self.error_body(response)).await.unwrap_or_default();
        Rejection { status, body, error }
    }

    /// The body, or the first reply in it if it is an event stream.
    async fn error_body(&self, mut response: Response) -> Option<Received> {
        if response.media_type() != EVENT_STREAM {
            return self.read_body(&mut response).await.ok();
        }
        let mut stream = self.event_stream(response);
        loop {
            if let Event::Message(message) = stream.next().await.ok()?
                && !replies(&message.bytes).is_empty()
            {
                return Some(message);
            }
        }
    }

    /// Reports the `rejection` of a message to the session at `url` with `headers`. If the session is
    /// gone, `report_lost` runs first. Where the rejection leaves that in doubt, a ping tells.
    pub async fn reject_in_session(
        &self,
        (url, headers): (Url, HeaderMap),
        message: &Outgoing,
        rejection: Rejection,
        report_lost: impl Future<Output = ()>,
    ) {
        let hint = rejection.hint_for(message);
        let is_gone = match hint {
            SessionHint::None => false,
            SessionHint::Gone => true,
            SessionHint::ProbablyGone | SessionHint::Unclear => {
                self.has_forgotten(url, headers).await
            }
        };
        if is_gone {
            report_lost.await;
        }
        let may_have_run = hint == SessionHint::Unclear && !is_repeatable(&message.role);
        if is_gone && !may_have_run {
            self.turn_away(&message.role).await;
        } else {
            self.reject(&message.role, rejection).await;
        }
    }

    /// Whether the server turns a ping away as it does a message to an unknown session.
    pub async fn has_forgotten(&self, url: Url, headers: HeaderMap) -> bool {
        match self.ping(url, headers).await {
            Ok(response) if !response.status.is_success() => {
                self.rejection(response, "").await.hint() != SessionHint::None
            }
            _ => false,
        }
    }

    /// Sends a ping of the transport's own.
    pub async fn ping(&self, url: Url, headers: HeaderMap) -> Result<Response> {
        let ping = format!(r#"{{"jsonrpc":"2.0","id":"{PROBE_ID}","method":"ping"}}"#);
        let mut request = post_request(url, headers, ping.into());
        request.repeatable = true;
        let answer = timeout(PROBE_TIMEOUT, self.authorizer.send(request, Renewal::Refresh)).await;
        answer.map_err(|_| Error::Connection("the server did not answer a ping.".to_owned()))?
    }

    /// Hands `event` to the guard. A guard that has gone ends the transport by other means.
    pub async fn report(&self, event: ServerEvent) {
        self.events.report(event).await;
    }

    /// Hands over a message that claims to answer `ids`, and ends their exchanges in case the guard
    /// does not accept it.
    pub async fn deliver(&self, message: Bytes, ids: impl IntoIterator<Item = Id>) {
        self.report(ServerEvent::Message(message)).await;
        for id in ids {
            let invalid = Error::Connection("the server's reply was not valid.".to_owned());
            self.report(ServerEvent::Failed(id, invalid)).await;
        }
    }

    /// Reports that a message failed: to the guard if it is a request, else to the user.
    pub async fn fail(&self, role: &Role, error: Error) {
        match request_id(role) {
            Some(id) => self.report(ServerEvent::Failed(id.clone(), error)).await,
            None => {
                self.notice(&format!("a message did not reach the server: {}", error.message()))
            }
        }
    }

    /// Reports a rejection. If its body is the request's own result, that stands whatever the status.
    pub async fn reject(&self, role: &Role, rejection: Rejection) {
        let Some(id) = request_id(role) else { return self.fail(role, rejection.error).await };
        let body = rejection.body().cloned().unwrap_or_default();
        if replies(&body).iter().any(|reply| !reply.is_error && reply.answers(id)) {
            self.deliver(body, [id.clone()]).await;
        } else {
            self.report(ServerEvent::Rejected(id.clone(), body, rejection.error)).await;
        }
    }

    /// Reports that a message did not run because its session was gone.
    pub async fn turn_away(&self, role: &Role) {
        if let Some(id) = request_id(role) {
            self.report(ServerEvent::TurnedAway(id.clone())).await;
        }
    }
}

fn post_request(url: Url, mut headers: HeaderMap, body: Bytes) -> Request {
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Request { body, ..Request::new(Method::POST, url, headers) }
}

pub(super) fn request_id(role: &Role) -> Option<&Id> {
    match role {
        Role::Initialize(id) | Role::Request { id, .. } => Some(id),
        _ => None,
    }
}

/// Whether sending the message twice does no harm.
fn is_repeatable(role: &Role) -> bool {
    match role {
        Role::Initialize(_) | Role::Initialized | Role::Cancel(_) => true,
        Role::Request { repeatable, .. } => *repeatable,
        Role::Other => false,
    }
}

/// Whether these are just the reply to the transport's own ping, which the guard did not ask for.
pub(super) fn answers_probe(replies: &[Reply]) -> bool {
    matches!(replies, [only] if only.id == Some(Id::text(PROBE_ID)))
}

/// Which of the `pending` requests `reply` answers. An equal id goes before an equivalent one.
pub(super) fn answered_by<'a>(
    reply: &Reply,
    mut pending: impl Iterator<Item = &'a Id> + Clone,
) -> Option<Id> {
    let equal = pending.clone().find(|id| reply.id.as_ref() == Some(id));
    equal.or_else(|| pending.find(|id| reply.answers(id))).cloned()
}

/// `cause`, for a request that the server had accepted.
pub(super) fn unanswered(cause: Error) -> Error {
    match cause {
        Error::Connection(why) => {
            Error::Connection(format!("{why} No reply had come, and the request may have run."))
        }
        other => other,
    }
}
