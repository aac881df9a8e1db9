//! HTTP+SSE (2024-11-05): one GET stream brings every message from the server, and its `endpoint`
//! event says where to post. The server's session lasts as long as that stream.

use std::collections::HashSet;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use moorline_core::message::{Id, Outgoing, Role, ServerEvent};
use moorline_core::route::{self, replies};
use moorline_core::text::quote;
use moorline_core::{Error, Result};
use tokio::sync::{Mutex, Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use url::Url;

use super::events::{EVENT_STREAM, End, Event};
use super::exchanges::{Exchanges, Turn};
use super::retry::{Retry, with_retries};
use super::server::{Rejection, Server, answered_by, answers_probe, request_id, unanswered};
use crate::oauth::Renewal;
use crate::transport::Outbox;

/// How long a new stream has to announce its endpoint.
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long the body of the answer to a POST may take.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a reply in the body of that answer waits for one on the stream.
const BODY_REPLY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a reply may take on the stream after its POST has failed at a gateway.
const LATE_REPLY_TIMEOUT: Duration = Duration::from_secs(3);
const WRONG_TYPE: &str = " Check the URL; a Streamable HTTP server needs `type: http`.";

pub(super) async fn run(server: Arc<Server>, outgoing: Outbox) {
    let mut exchanges = Exchanges::new(server.clone(), outgoing);
    let mut readers = JoinSet::new();
    let mut current: Option<Arc<Session>> = None;
    while let Some(message) = exchanges.next().await {
        let session = match current.take().filter(|session| !session.must_reopen_for(&message)) {
            Some(session) => session,
            None => {
                while readers.try_join_next().is_some() {}
                let session = Session::new(&server);
                readers.spawn(session.clone().read());
                session
            }
        };
        current = Some(session.clone());
        exchanges.start(message, |turn| session.exchange(turn)).await;
    }
    exchanges.finish().await;
}

#[derive(Clone)]
enum Phase {
    Connecting,
    /// Messages go to this endpoint.
    Open(Url),
    /// The stream failed before a handshake had succeeded.
    Failed(Error),
    /// The stream ended after a handshake, which the guard must redo.
    Lost,
}

/// The life of one stream.
struct Session {
    server: Arc<Server>,
    phase: watch::Sender<Phase>,
    /// Locked while the end is reported, so that no `TurnedAway` overtakes `SessionLost`.
    requests: Mutex<Requests>,
    /// Signals that the server no longer knows the session, though its stream is open.
    forgotten: Notify,
    /// Signals that a reply has come.
    replied: Notify,
}

#[derive(Default)]
struct Requests {
    /// The requests that were posted and have no reply yet.
    pending: HashSet<Id>,
    /// The `initialize` request among them.
    handshake: Option<Id>,
    /// Whether the server has answered it.
    established: bool,
}

impl Phase {
    fn is_over(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Lost)
    }
}

impl Session {
    fn new(server: &Arc<Server>) -> Arc<Self> {
        let phase = watch::Sender::new(Phase::Connecting);
        Arc::new(Self {
            server: server.clone(),
            phase,
            requests: Mutex::default(),
            forgotten: Notify::new(),
            replied: Notify::new(),
        })
    }

    /// Whether `message` needs a new stream.
    fn must_reopen_for(&self, message: &Outgoing) -> bool {
        match *self.phase.borrow() {
            Phase::Connecting | Phase::Open(_) => false,
            Phase::Failed(_) => request_id(&message.role).is_some(),
            Phase::Lost => matches!(message.role, Role::Initialize(_)) || message.stateless,
        }
    }

    async fn until(&self, condition: impl Fn(&Phase) -> bool) {
        let _ = self.phase.subscribe().wait_for(condition).await;
    }

    async fn read(self: Arc<Self>) {
        let Err(error) = self.read_events().await;
        self.end(error).await;
    }

    async fn read_events(&self) -> Result<Infallible> {
        let get = || self.server.get(HeaderMap::new(), Renewal::Login);
        let response = with_retries(Retry::WhenUnavailable, get).await?;
        let (url, source) = (response.url.clone(), response.source());
        if !response.status.is_success() {
            return Err(self.server.rejection(response, WRONG_TYPE).await.error);
        }
        if response.media_type() != EVENT_STREAM {
            let found = quote(&response.media_type());
            return Err(Error::Connection(format!(
                "{source} sent {found}, not an event stream.{WRONG_TYPE}"
            )));
        }
        let mut stream = self.server.event_stream(response);
        let mut silence = pin!(sleep(ENDPOINT_TIMEOUT));
        loop {
            let connecting = matches!(*self.phase.borrow(), Phase::Connecting);
            let event = tokio::select! {
                event = stream.next() => event.map_err(|(End::Cut(error) | End::TooLarge(error))| error)?,
                () = self.forgotten.notified() => return Err(Error::Connection(format!("{source} ended the session."))),
                () = &mut silence, if connecting => {
                    return Err(Error::Connection(format!("{source} announced no endpoint.{WRONG_TYPE}")));
                }
            };
            match event {
                Event::Endpoint(data) => {
                    let endpoint = route::endpoint(&url, &data)?;
                    self.phase.send_replace(Phase::Open(endpoint));
                }
                Event::Message(message) => self.receive(message.bytes.clone()).await,
            }
        }
    }

    async fn receive(&self, message: Bytes) {
        let replies = replies(&message);
        if answers_probe(&replies) {
            return;
        }
        let mut requests = self.requests.lock().await;
        let mut ids = Vec::new();
        for reply in &replies {
            if let Some(id) = answered_by(reply, requests.pending.iter()) {
                requests.pending.remove(&id);
                requests.established |= requests.handshake.as_ref() == Some(&id);
                ids.push(id);
            }
        }
        self.server.deliver(message, ids).await;
        self.replied.notify_waiters();
    }

    async fn until_answered(&self, id: &Id) {
        loop {
            let replied = self.replied.notified();
            if !self.requests.lock().await.pending.contains(id) {
                return;
            }
            replied.await;
        }
    }

    /// Ends the session. Its open requests may have run, so they fail and are not sent again.
    async fn end(&self, cause: Error) {
        let mut requests = self.requests.lock().await;
        // The phase changes first, so that a request that answers these reports finds it changed.
        self.phase.send_replace(if requests.established {
            Phase::Lost
        } else {
            Phase::Failed(cause.clone())
        });
        for id in std::mem::take(&mut requests.pending) {
            self.server.report(ServerEvent::Failed(id, unanswered(cause.clone()))).await;
        }
        if requests.established {
            self.server.report(ServerEvent::SessionLost).await;
        }
    }

    async fn exchange(self: Arc<Self>, turn: Turn) {
        let role = &turn.message.role;
        let Some(endpoint) = self.admit(role).await else { return };
        // Some servers never answer a POST to a session that they have forgotten.
        let posted = tokio::select! {
            posted = self.server.post(endpoint.clone(), HeaderMap::new(), &turn.message) => posted,
            () = self.until(Phase::is_over) => return,
        };
        let failure = match posted {
            Ok(mut response) if response.status.is_success() => {
                let id = request_id(role).cloned();
                drop(turn);
                // Only a response that was read to its end leaves its connection for the next.
                let body = timeout(DRAIN_TIMEOUT, self.server.read_body(&mut response)).await;
                // A reply belongs on the stream, and one in the body may only be a receipt.
                if let (Some(id), Ok(Ok(body))) = (id, body)
                    && replies(&body.bytes).iter().any(|reply| reply.answers(&id))
                    && timeout(BODY_REPLY_TIMEOUT, self.until_answered(&id)).await.is_err()
                {
                    self.receive(body.bytes.clone()).await;
                }
                return;
            }
            Ok(response) => Ok(self.server.rejection(response, "").await),
            Err(error) => Err(error),
        };
        if let Some(id) = request_id(role)
            && failure.as_ref().is_ok_and(Rejection::may_be_gateways)
        {
            let _ = timeout(LATE_REPLY_TIMEOUT, self.until_answered(id)).await;
        }
        let mut requests = self.requests.lock().await;
        if request_id(role).is_some_and(|id| !requests.pending.remove(id)) {
            return;
        }
        let established = requests.established;
        drop(requests);
        let rejection = match failure {
            Ok(rejection) if established => rejection,
            Ok(rejection) => return self.server.reject(role, rejection).await,
            Err(error) => return self.server.fail(role, error).await,
        };
        let session = (endpoint, HeaderMap::new());
        self.server.reject_in_session(session, &turn.message, rejection, self.report_lost()).await;
    }

    /// Waits for the endpoint, and notes the message. `None` means that the session is over, and that
    /// this has been reported.
    async fn admit(&self, role: &Role) -> Option<Url> {
        self.until(|phase| !matches!(phase, Phase::Connecting)).await;
        let mut requests = self.requests.lock().await;
        let phase = self.phase.borrow().clone();
        match phase {
            Phase::Open(endpoint) => {
                match role {
                    Role::Initialize(id) => requests.handshake = Some(id.clone()),
                    Role::Cancel(id) => _ = requests.pending.remove(id),
                    _ => {}
                }
                requests.pending.extend(request_id(role).cloned());
                return Some(endpoint);
            }
            Phase::Failed(error) => self.server.fail(role, error).await,
            Phase::Connecting | Phase::Lost => self.server.turn_away(role).await,
        }
        None
    }

    /// Ends the stream of a session that the server has forgotten, and waits until the guard is told.
    async fn report_lost(&self) {
        self.forgotten.notify_one();
        self.until(Phase::is_over).await;
        drop(self.requests.lock().await);
    }
}
