//! A session for a caller that has no Tokio runtime: plain calls in, and events out.
//!
//! No message costs a task or a promise, since each of those is one more wake-up between threads.

use std::io::{self, PipeReader};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};

use super::adoption::Adoptions;
use super::negotiation::Negotiation;
use super::runtime;
use crate::byte_limit::{ByteLimit, Reservation};
use crate::store::Subscriber;
use crate::transport::{Borrowed, OutputLoan, Upstream};
use crate::{Connection, Error, Options, Result, Target, relay_task, stderr};

/// The most bytes of the client's that wait for the guard, and likewise of events for the caller.
const MAX_QUEUED: usize = 1 << 20;
/// The most bytes of an attached server's that wait for the guard. It is large because an SDK's
/// transport cannot be told to stop reading.
const MAX_QUEUED_FROM_SERVER: usize = 128 << 20;

const ROOTS_CHANGED: &str = r#"{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}"#;

/// How a session reaches its server.
pub enum Server {
    /// Moorline checks the target, and starts or dials it.
    Open(Target),
    /// The caller has a transport of its own, which leads to this target if that is known.
    Attached(Option<Target>),
}

/// What a session tells its caller. It goes on only as fast as the reservations are dropped.
pub enum Event {
    /// The origin has been checked, and the server started or resolved.
    Open,
    /// A message for the client.
    ToClient(Bytes, Reservation),
    /// A message for an attached server.
    ToServer(Bytes, Reservation),
    /// A record of the audit log, as JSON; see [`Options::reports_decisions`]. The session does
    /// not wait for these reservations: while too many are held, records are left out.
    Decision(String, Reservation),
    /// The client's queue has room again; see [`Bridge::notify_when_ready`].
    Ready,
    /// There is room for more of the server's stdout; see [`Bridge::feed_output`].
    ReadyForOutput,
    /// Why the session failed. It comes before the replies that report it, and may come again.
    Failed(Error),
    /// The server's processes are gone. This is the last event.
    Closed,
}

/// Why a message was not taken.
#[derive(Debug, PartialEq, Eq)]
pub enum Refused {
    /// Too many bytes are waiting for the guard.
    Full,
    /// The session is over.
    Closed,
}

type Listener = Arc<dyn Fn(Event) + Send + Sync>;

enum FromClient {
    Message(Bytes, Reservation),
    Adopt(Bytes),
    Finish,
}

enum FromServer {
    Message(Bytes, Reservation),
    Undeliverable { message: Bytes, why: String },
    Gone(String),
}

/// One session. No method waits for the server, and dropping it ends the session.
pub struct Bridge {
    from_client: mpsc::UnboundedSender<FromClient>,
    client_limit: ByteLimit,
    from_server: mpsc::UnboundedSender<FromServer>,
    server_limit: ByteLimit,
    output_loan: Option<OutputLoan>,
    /// Where the server's output goes, while the caller reads it.
    output: Option<mpsc::UnboundedSender<(Bytes, Reservation)>>,
    output_limit: ByteLimit,
    close: Option<oneshot::Sender<Duration>>,
    listener: Listener,
    runtime: &'static Handle,
}

impl Bridge {
    /// Begins to open a session. `listener` is called on any thread, and must not block. A mistake
    /// in the options is reported to it like any other failure.
    pub fn start(
        server: Server,
        options: Result<Options>,
        negotiation: Option<Negotiation>,
        listener: impl Fn(Event) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let (runtime, listener): (_, Listener) = (runtime::handle()?, Arc::new(listener));
        let options = options.map(|options| report_decisions(options, &listener));
        let (from_client, client_queue) = mpsc::unbounded_channel();
        let (from_server, server_queue) = mpsc::unbounded_channel();
        let (close, close_requested) = oneshot::channel();
        let task = Task {
            listener: listener.clone(),
            event_limit: ByteLimit::new(MAX_QUEUED),
            negotiation,
            adoptions: Adoptions::default(),
        };
        let output_loan = options.as_ref().ok().and_then(|options| options.local_io.loan());
        let report = listener.clone();
        let _context = runtime.enter();
        let session = relay_task::spawn(async move {
            let outcome = task.run(server, options, client_queue, server_queue, close_requested);
            if let Err(error) = outcome.await {
                report(Event::Failed(error));
            }
        });
        runtime.spawn(report_end(session, listener.clone()));
        Ok(Self {
            from_client,
            client_limit: ByteLimit::new(MAX_QUEUED),
            from_server,
            server_limit: ByteLimit::new(MAX_QUEUED_FROM_SERVER),
            output_loan,
            output: None,
            output_limit: ByteLimit::new(MAX_QUEUED),
            close: Some(close),
            listener,
            runtime,
        })
    }

    /// Queues a message from the client.
    pub fn send(&self, message: &[u8]) -> std::result::Result<(), Refused> {
        let reservation = self.client_limit.try_reserve(message.len()).ok_or(Refused::Full)?;
        let item = FromClient::Message(Bytes::copy_from_slice(message), reservation);
        let send = || self.from_client.send(item).map_err(|_| Refused::Closed);
        // This thread checks the message only if it will check the reply too. Checking on two threads
        // in turn is slower than on either alone.
        if self.output.is_some() { self.run_here(send) } else { send() }
    }

    /// The server's stdout, once a session with [`Options::lends_output`] has started a process. The
    /// caller must pass all that it reads to [`Self::feed_output`], and then call [`Self::end_output`].
    /// Meanwhile, its thread does the quick checks of both directions.
    pub fn borrow_output(&mut self) -> Option<PipeReader> {
        let Borrowed { pipe, chunks } = self.output_loan.take()?.take()?;
        self.output = Some(chunks);
        Some(pipe)
    }

    /// Takes bytes of the server's stdout, and returns whether there is room for more. If not, the
    /// caller must stop reading until [`Event::ReadyForOutput`].
    pub fn feed_output(&self, bytes: &[u8]) -> bool {
        if let Some(output) = self.output.as_ref().filter(|_| !bytes.is_empty()) {
            let reservation = self.output_limit.reserve_anyway(bytes.len());
            let chunk = (Bytes::copy_from_slice(bytes), reservation);
            self.run_here(|| _ = output.send(chunk));
        }
        let is_full = self.output_limit.is_full();
        if is_full {
            self.notify_of_room(&self.output_limit, Event::ReadyForOutput);
        }
        !is_full
    }

    fn run_here<T>(&self, wake_tasks: impl FnOnce() -> T) -> T {
        let _context = self.runtime.enter();
        relay_task::run_here(wake_tasks)
    }

    /// Says that the server's stdout has closed.
    pub fn end_output(&mut self) {
        self.output = None;
    }

    /// Asks for one [`Event::Ready`], after [`Self::send`] has found the queue full.
    pub fn notify_when_ready(&self) {
        self.notify_of_room(&self.client_limit, Event::Ready);
    }

    fn notify_of_room(&self, limit: &ByteLimit, event: Event) {
        let (limit, listener) = (limit.clone(), self.listener.clone());
        self.runtime.spawn(async move {
            limit.wait_for_room().await;
            listener(event);
        });
    }

    /// Shows the guard the handshake of an attached server. The client gets a reply as if it had just
    /// asked, and the server hears nothing. `handshake` is a `FinishedHandshake` as JSON text.
    pub fn adopt(&self, handshake: &[u8]) {
        let _ = self.from_client.send(FromClient::Adopt(Bytes::copy_from_slice(handshake)));
    }

    /// Says that the client will send no more. The session ends once what it sent has been answered.
    pub fn finish(&self) {
        let _ = self.from_client.send(FromClient::Finish);
    }

    /// Queues a message from an attached server.
    pub fn feed(&self, message: &[u8]) -> std::result::Result<(), Refused> {
        let reservation = self.server_limit.try_reserve(message.len()).ok_or(Refused::Full)?;
        let item = FromServer::Message(Bytes::copy_from_slice(message), reservation);
        self.from_server.send(item).map_err(|_| Refused::Closed)
    }

    /// Reports that the message of an [`Event::ToServer`] did not reach the server.
    pub fn undeliverable(&self, message: Bytes, why: String) {
        let _ = self.from_server.send(FromServer::Undeliverable { message, why });
    }

    /// Ends the session of an attached server, once what that has sent is delivered.
    pub fn server_gone(&self, why: String) {
        let _ = self.from_server.send(FromServer::Gone(why));
    }

    /// Ends the session after `grace` at the latest.
    pub fn close(&mut self, grace: Duration) {
        if let Some(close) = self.close.take() {
            let _ = close.send(grace);
        }
    }
}

fn report_decisions(mut options: Options, listener: &Listener) -> Options {
    if options.reports_decisions {
        let listener = listener.clone();
        let push = move |record, reservation| listener(Event::Decision(record, reservation));
        options.subscriber = Some(Subscriber::new(push));
    }
    options
}

/// A task apart from the session's, so that even a panic is reported.
async fn report_end(session: tokio::task::JoinHandle<()>, listener: Listener) {
    if let Err(panic) = session.await {
        listener(Event::Failed(Error::Connection(panic.to_string())));
    }
    // The caller may exit as soon as it hears, and the server's last lines often say why it failed.
    let _ = tokio::task::spawn_blocking(stderr::flush_stderr).await;
    listener(Event::Closed);
}

/// The end of a [`Bridge`] that is on the runtime's thread.
struct Task {
    listener: Listener,
    event_limit: ByteLimit,
    negotiation: Option<Negotiation>,
    adoptions: Adoptions,
}

impl Task {
    async fn run(
        self,
        server: Server,
        options: Result<Options>,
        client_queue: mpsc::UnboundedReceiver<FromClient>,
        server_queue: mpsc::UnboundedReceiver<FromServer>,
        mut close_requested: oneshot::Receiver<Duration>,
    ) -> Result<()> {
        let (connection, upstream) = tokio::select! {
            opened = open(server, options?) => opened?,
            _ = &mut close_requested => return Ok(()),
        };
        (self.listener)(Event::Open);

        let upstream = upstream.as_ref();
        let output = async {
            tokio::join!(self.write_client(&connection), self.write_server(upstream));
        };
        let closed = async {
            // Even a sleep of no time lets the guard pass on the last message, such as a cancellation.
            tokio::time::sleep(close_requested.await.unwrap_or_default()).await;
        };
        let from_server = async {
            read_server(server_queue, upstream).await;
            std::future::pending().await
        };
        let outcome = tokio::select! {
            biased;
            outcome = self.read_client(client_queue, &connection) => outcome,
            () = from_server => Ok(()),
            () = output => Ok(()),
            () = closed => Ok(()),
        };
        connection.close().await;
        connection.failure().map_or(outcome, Err)
    }

    /// Returns once the [`Bridge`] has been dropped.
    async fn read_client(
        &self,
        mut queue: mpsc::UnboundedReceiver<FromClient>,
        connection: &Connection,
    ) -> Result<()> {
        while let Some(item) = queue.recv().await {
            match item {
                FromClient::Message(message, _reservation) => _ = connection.send(message).await,
                FromClient::Adopt(handshake) => {
                    let _ = connection.send(self.adoptions.begin(&handshake)?).await;
                }
                FromClient::Finish => connection.finish().await,
            }
        }
        Ok(())
    }

    async fn write_client(&self, connection: &Connection) {
        while let Ok(Some(message)) = connection.receive().await {
            if let Some(error) = connection.failure() {
                (self.listener)(Event::Failed(error));
            }
            if let Some(negotiation) = &self.negotiation {
                negotiation.observe(&message);
            }
            // Before its handshake was adopted, the server may have had the host's roots.
            let has_new_roots = self.adoptions.take_initialized() && connection.sets_roots();
            let reservation = self.event_limit.reserve(message.len()).await;
            (self.listener)(Event::ToClient(message, reservation));
            if has_new_roots {
                let reservation = self.event_limit.reserve(ROOTS_CHANGED.len()).await;
                (self.listener)(Event::ToServer(ROOTS_CHANGED.into(), reservation));
            }
        }
    }

    async fn write_server(&self, upstream: Option<&Upstream>) {
        let Some(upstream) = upstream else { return };
        while let Some(message) = upstream.receive().await {
            if let Some(reply) = self.adoptions.take_reply(&message) {
                upstream.send(reply).await;
            } else {
                let reservation = self.event_limit.reserve(message.len()).await;
                (self.listener)(Event::ToServer(message, reservation));
            }
        }
    }
}

async fn read_server(mut queue: mpsc::UnboundedReceiver<FromServer>, upstream: Option<&Upstream>) {
    let Some(upstream) = upstream else { return };
    while let Some(item) = queue.recv().await {
        match item {
            FromServer::Message(message, _reservation) => upstream.send(message).await,
            FromServer::Undeliverable { message, why } => {
                upstream.undeliverable(&message, &why).await;
            }
            FromServer::Gone(why) => upstream.close(&why).await,
        }
    }
}

async fn open(server: Server, options: Options) -> Result<(Connection, Option<Upstream>)> {
    let (connection, upstream) = match server {
        Server::Open(target) => return Ok((Connection::open(target, options).await?, None)),
        Server::Attached(Some(origin)) => Connection::detached_at(origin, options).await?,
        Server::Attached(None) => Connection::detached(options).await?,
    };
    Ok((connection, Some(upstream)))
}
