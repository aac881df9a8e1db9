//! Streamable HTTP, in both eras. Sessions, the GET stream and resumption belong to the handshake
//! era; a stateless message is one POST and nothing more.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use moorline_core::message::{Id, Outgoing, Role, ServerEvent};
use moorline_core::route::{reply_ids, session_is_gone};
use moorline_core::text::quote;
use moorline_core::{Error, Result};
use tokio::sync::{Mutex, Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::events::{EVENT_STREAM, End, Event, EventStream};
use super::exchanges::{Exchanges, Hold};
use super::server::{Server, request_id, unanswered};
use crate::net::{Request, Response, header_map};
use crate::oauth::Renewal;

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

/// How long a stream may stay open after its reply, and how long the server has to take a DELETE.
const GRACE: Duration = Duration::from_secs(2);
/// How many attempts in a row may fail before a request's stream is given up.
const RESUME_ATTEMPTS: u32 = 3;
/// The bounds of the pause before the GET stream is asked for again after a failure.
const BACKOFF: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(30));

pub(super) async fn run(server: Arc<Server>, outgoing: mpsc::Receiver<Outgoing>) {
    let mut exchanges = Exchanges::new(server.clone(), outgoing);
    let sessionless = Session::new(&server);
    let mut session = Session::new(&server);
    let mut listener = JoinSet::new();
    while let Some(message) = exchanges.next().await {
        match &message.role {
            Role::Cancel(id) if message.stateless => {
                exchanges.abandon(id);
                continue;
            }
            Role::Initialize(_) => {
                session = Session::new(&server);
                listener = JoinSet::new();
                listener.spawn(session.clone().listen());
            }
            _ => {}
        }
        let session = if message.stateless { &sessionless } else { &session }.clone();
        exchanges.start(message, |message, hold| session.exchange(message, hold)).await;
    }
    exchanges.finish().await;
    listener.shutdown().await;
    let _ = timeout(GRACE, session.end()).await;
}

/// What lasts from one `initialize` to the next.
struct Session {
    server: Arc<Server>,
    id: OnceLock<HeaderValue>,
    version: OnceLock<HeaderValue>,
    /// Locked while the loss is reported, so that no `TurnedAway` overtakes `SessionLost`.
    lost: Mutex<bool>,
    initialized: Notify,
}

/// Why a GET brought no stream.
enum NoStream {
    /// Another attempt may succeed.
    ForNow(Error),
    ForGood(Error),
}

impl Session {
    fn new(server: &Arc<Server>) -> Arc<Self> {
        let (id, version) = Default::default();
        Arc::new(Self {
            server: server.clone(),
            id,
            version,
            lost: Mutex::new(false),
            initialized: Notify::new(),
        })
    }

    fn headers(&self) -> HeaderMap {
        let known = [(SESSION_ID, self.id.get()), (PROTOCOL_VERSION, self.version.get())];
        known.into_iter().filter_map(|(name, value)| Some((name, value?.clone()))).collect()
    }

    async fn exchange(self: Arc<Self>, message: Outgoing, hold: Hold) {
        if *self.lost.lock().await {
            return self.server.turn_away(&message).await;
        }
        if let Err(error) = self.post(&message, hold).await {
            self.server.fail(&message, error).await;
        }
    }

    async fn post(&self, message: &Outgoing, hold: Hold) -> Result<()> {
        let mut headers = self.headers();
        headers.extend(header_map(&message.headers)?);
        if let Some(version) =
            message.protocol_version.as_deref().and_then(|text| HeaderValue::from_str(text).ok())
        {
            if !message.stateless {
                self.version.get_or_init(|| version.clone());
            }
            headers.insert(PROTOCOL_VERSION, version);
        }
        let response = self.server.post(self.server.url().clone(), headers, message).await?;
        if !response.status.is_success() {
            let starting = matches!(message.role, Role::Initialize(_));
            let advice =
                if starting { " Check the URL; an HTTP+SSE server needs `type: sse`." } else { "" };
            let rejection = self.server.rejection(response, advice).await;
            if self.is_ended_by(rejection.status, &rejection.body).await {
                self.server.turn_away(message).await;
            } else {
                self.server.reject(message, rejection).await;
            }
            return Ok(());
        }
        match (&message.role, response.headers.get(SESSION_ID)) {
            (Role::Initialize(_), Some(id)) => drop(self.id.set(id.clone())),
            (Role::Initialized, _) => self.initialized.notify_one(),
            _ => {}
        }
        drop(hold);
        let Some(id) = request_id(message) else { return Ok(()) };
        // While the guard's queue is full, the reply waits in the socket and not in memory.
        drop(self.server.events.reserve().await);
        if response.media_type() == EVENT_STREAM {
            self.read_stream(id, response, !message.stateless).await
        } else {
            self.read_body(id, response).await
        }
    }

    async fn read_body(&self, id: &Id, mut response: Response) -> Result<()> {
        let body = response.bytes(self.server.max_message()).await?;
        let body = body.slice_ref(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body));
        if reply_ids(&body).contains(id) {
            self.server.deliver(body, [id.clone()]).await;
        } else {
            let content = if body.is_empty() {
                "no content".to_owned()
            } else {
                quote(&response.media_type())
            };
            let (source, status) = (response.source(), response.status);
            let why = format!(
                "{source} answered {status} with {content}, but not with a reply to the request."
            );
            self.server
                .report(ServerEvent::Rejected(id.clone(), body, Error::Connection(why)))
                .await;
        }
        Ok(())
    }

    async fn read_stream(&self, id: &Id, response: Response, resumable: bool) -> Result<()> {
        let mut stream = EventStream::new(response, self.server.max_message());
        loop {
            match stream.next().await {
                Ok(Event::Message(message)) if reply_ids(&message).contains(id) => {
                    self.server.deliver(message, [id.clone()]).await;
                    // Only a response that was read to its end leaves its connection for the next.
                    let _ = timeout(GRACE, self.forward(&mut stream)).await;
                    return Ok(());
                }
                Ok(Event::Message(message)) => {
                    self.server.report(ServerEvent::Message(message)).await
                }
                Ok(Event::Endpoint(_)) => {}
                Err(End::Cut(_)) if resumable && stream.last_event_id().is_some() => {
                    self.resume(&mut stream).await.map_err(unanswered)?;
                }
                Err(End::Cut(error)) => return Err(unanswered(error)),
                Err(End::TooLarge(error)) => return Err(error),
            }
        }
    }

    async fn forward(&self, stream: &mut EventStream) {
        loop {
            match stream.next().await {
                Ok(Event::Message(message)) => {
                    self.server.report(ServerEvent::Message(message)).await
                }
                Ok(Event::Endpoint(_)) => {}
                Err(End::TooLarge(error)) => (self.server.client.context().notice)(error.message()),
                Err(End::Cut(_)) => return,
            }
        }
    }

    async fn resume(&self, stream: &mut EventStream) -> Result<()> {
        let mut attempt = 1;
        loop {
            sleep(stream.retry).await;
            match self.get(stream.last_event_id()).await {
                Ok(response) => {
                    stream.resume(response);
                    return Ok(());
                }
                Err(NoStream::ForNow(_)) if attempt < RESUME_ATTEMPTS => attempt += 1,
                Err(NoStream::ForNow(error) | NoStream::ForGood(error)) => return Err(error),
            }
        }
    }

    /// Keeps the GET stream open, on which the server speaks unasked. Having none is not an error.
    async fn listen(self: Arc<Self>) {
        self.initialized.notified().await;
        let mut stream: Option<EventStream> = None;
        let mut backoff = BACKOFF.0;
        loop {
            let started = Instant::now();
            let before = stream.as_ref().and_then(EventStream::last_event_id);
            match (self.get(before.clone()).await, &mut stream) {
                (Ok(response), Some(stream)) => {
                    stream.resume(response);
                    self.forward(stream).await;
                }
                (Ok(response), None) => {
                    self.forward(
                        stream.insert(EventStream::new(response, self.server.max_message())),
                    )
                    .await;
                }
                (Err(NoStream::ForNow(_)), _) => {}
                (Err(NoStream::ForGood(_)), _) => return,
            }
            let retry = stream.as_ref().map_or(BACKOFF.0, |stream| stream.retry);
            if started.elapsed() > BACKOFF.1
                || stream.as_ref().and_then(EventStream::last_event_id) != before
            {
                backoff = BACKOFF.0;
                sleep(retry).await;
            } else {
                sleep(retry.max(backoff)).await;
                backoff = BACKOFF.1.min(backoff * 2);
            }
        }
    }

    /// Asks for a stream, or for the rest of one.
    async fn get(
        &self,
        last_event_id: Option<HeaderValue>,
    ) -> std::result::Result<Response, NoStream> {
        let mut headers = self.headers();
        headers.extend(last_event_id.map(|id| (LAST_EVENT_ID, id)));
        let response = match self.server.get(headers, Renewal::None).await {
            Ok(response)
                if response.status.is_success() && response.media_type() == EVENT_STREAM =>
            {
                return Ok(response);
            }
            Ok(response) => response,
            Err(error) if error.is_refusal() => return Err(NoStream::ForGood(error)),
            Err(error) => return Err(NoStream::ForNow(error)),
        };
        // A 404 here may only mean that there is no route for GET, so the next POST tells whether
        // the session is gone. A 409 means that the server has not yet noticed the old stream's end.
        // After a 401, the next POST renews the token.
        let rejection = self.server.rejection(response, "").await;
        let passing = rejection.status.is_server_error()
            || matches!(
                rejection.status,
                StatusCode::UNAUTHORIZED | StatusCode::CONFLICT | StatusCode::TOO_MANY_REQUESTS
            );
        Err(if passing {
            NoStream::ForNow(rejection.error)
        } else {
            NoStream::ForGood(rejection.error)
        })
    }

    /// Whether this answer says that the session is gone. The first one that does is reported.
    async fn is_ended_by(&self, status: StatusCode, body: &[u8]) -> bool {
        let gone = self.id.get().is_some() && session_is_gone(status.as_u16(), body);
        if gone {
            let mut lost = self.lost.lock().await;
            if !*lost {
                self.server.report(ServerEvent::SessionLost).await;
                *lost = true;
            }
        }
        gone
    }

    async fn end(&self) {
        if self.id.get().is_some() && !*self.lost.lock().await {
            let request = Request::new(Method::DELETE, self.server.url().clone(), self.headers());
            let _ = self.server.authorizer.send(request, Renewal::None).await;
        }
    }
}
