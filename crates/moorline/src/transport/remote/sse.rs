//! HTTP+SSE (2024-11-05): one GET stream brings every message from the server, and its `endpoint`
//! event says where to post. The server's session lasts as long as that stream.

use std::collections::HashSet;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use moorline_core::message::{Id, Outgoing, Role, ServerEvent};
use moorline_core::route::{self, reply_ids, session_is_gone};
use moorline_core::text::quote;
use moorline_core::{Error, Result};
use tokio::sync::{Mutex, Notify, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use url::Url;

use super::events::{EVENT_STREAM, End, Event, EventStream};
use super::exchanges::{Exchanges, Hold};
use super::server::{Server, request_id, unanswered};
use crate::oauth::Renewal;

/// How long a new stream has to announce its endpoint.
const ANNOUNCEMENT: Duration = Duration::from_secs(20);
const WRONG_TYPE: &str = " Check the URL; a Streamable HTTP server needs `type: http`.";

pub(super) async fn run(server: Arc<Server>, outgoing: mpsc::Receiver<Outgoing>) {
    let mut exchanges = Exchanges::new(server.clone(), outgoing);
    let mut readers = JoinSet::new();
    let mut current: Option<Arc<Session>> = None;
    while let Some(message) = exchanges.next().await {
        let session = match current.take().filter(|session| !session.gives_way_to(&message)) {
            Some(session) => session,
            None => {
                while readers.try_join_next().is_some() {}
                let session = Session::new(&server);
                readers.spawn(session.clone().read());
                session
            }
        };
        current = Some(session.clone());
        exchanges.start(message, |message, hold| session.exchange(message, hold)).await;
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
    ledger: Mutex<Ledger>,
    /// Signals that the server no longer knows the session, though its stream is open.
    forgotten: Notify,
}

#[derive(Default)]
struct Ledger {
    /// The requests that were posted and have no reply yet.
    open: HashSet<Id>,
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
            ledger: Mutex::default(),
            forgotten: Notify::new(),
        })
    }

    /// Whether `message` needs a new stream.
    fn gives_way_to(&self, message: &Outgoing) -> bool {
        match *self.phase.borrow() {
            Phase::Connecting | Phase::Open(_) => false,
            Phase::Failed(_) => request_id(message).is_some(),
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
        let response = self.server.get(HeaderMap::new(), Renewal::Login).await?;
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
        let mut stream = EventStream::new(response, self.server.max_message());
        let mut silence = pin!(sleep(ANNOUNCEMENT));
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
                Event::Message(message) => {
                    let mut ids = reply_ids(&message);
                    let mut ledger = self.ledger.lock().await;
                    ids.retain(|id| ledger.open.remove(id));
                    ledger.established |=
                        ledger.handshake.as_ref().is_some_and(|id| ids.contains(id));
                    self.server.deliver(message, ids).await;
                }
            }
        }
    }

    /// Ends the session. Its open requests may have run, so they fail and are not sent again.
    async fn end(&self, cause: Error) {
        let mut ledger = self.ledger.lock().await;
        // The phase changes first, so that a request that answers these reports finds it changed.
        self.phase.send_replace(if ledger.established {
            Phase::Lost
        } else {
            Phase::Failed(cause.clone())
        });
        for id in std::mem::take(&mut ledger.open) {
            self.server.report(ServerEvent::Failed(id, unanswered(cause.clone()))).await;
        }
        if ledger.established {
            self.server.report(ServerEvent::SessionLost).await;
        }
    }

    async fn exchange(self: Arc<Self>, message: Outgoing, _hold: Hold) {
        self.until(|phase| !matches!(phase, Phase::Connecting)).await;
        let mut ledger = self.ledger.lock().await;
        let phase = self.phase.borrow().clone();
        let endpoint = match phase {
            Phase::Open(endpoint) => endpoint,
            Phase::Failed(error) => return self.server.fail(&message, error).await,
            Phase::Connecting | Phase::Lost => return self.server.turn_away(&message).await,
        };
        match &message.role {
            Role::Initialize(id) => ledger.handshake = Some(id.clone()),
            Role::Cancel(id) => drop(ledger.open.remove(id)),
            _ => {}
        }
        ledger.open.extend(request_id(&message).cloned());
        drop(ledger);

        // Some servers never answer a POST to a session that they have forgotten.
        let posted = tokio::select! {
            posted = self.server.post(endpoint, HeaderMap::new(), &message) => posted,
            () = self.until(Phase::is_over) => return,
        };
        let failure = match posted {
            Ok(mut response) if response.status.is_success() => {
                // Only a response that was read to its end leaves its connection for the next.
                let _ = timeout(Duration::from_secs(1), response.bytes(self.server.max_message()))
                    .await;
                return;
            }
            Ok(response) => Ok(self.server.rejection(response, "").await),
            Err(error) => Err(error),
        };
        let mut ledger = self.ledger.lock().await;
        if request_id(&message).is_some_and(|id| !ledger.open.remove(id)) {
            return;
        }
        let established = ledger.established;
        drop(ledger);
        match failure {
            Ok(rejection)
                if established && session_is_gone(rejection.status.as_u16(), &rejection.body) =>
            {
                self.forgotten.notify_one();
                self.until(Phase::is_over).await;
                let _reported = self.ledger.lock().await;
                self.server.turn_away(&message).await;
            }
            Ok(rejection) => self.server.reject(&message, rejection).await,
            Err(error) => self.server.fail(&message, error).await,
        }
    }
}
