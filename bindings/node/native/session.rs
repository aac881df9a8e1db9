//! The task that moves one session's messages between the engine and JavaScript.

use std::sync::Arc;
use std::time::Duration;

use moorline::internal::Upstream;
use moorline::{Connection, Error, Result};
use napi::Status;
use napi::bindgen_prelude::{FnArgs, Function};
use napi::threadsafe_function::{
    ThreadsafeCallContext, ThreadsafeFunction, ThreadsafeFunctionCallMode,
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::request::Request;

/// How many events may await the event loop before the server has to wait too.
const BACKLOG: usize = 32;
/// How long what was sent before `close` gets to reach the server and be answered.
const LAST_MESSAGES: Duration = Duration::from_millis(500);

pub(crate) enum FromClient {
    Message(String),
    Drain,
    End,
}

pub(crate) enum FromServer {
    Message(String),
    Undeliverable { message: String, why: String },
    Gone,
}

pub(crate) struct Queues {
    pub client: mpsc::UnboundedReceiver<FromClient>,
    pub server: mpsc::UnboundedReceiver<FromServer>,
    pub closed: oneshot::Receiver<()>,
}

/// An event's name and its text.
pub(crate) type Event = FnArgs<(&'static str, String)>;
type Queued = (Event, Option<OwnedSemaphorePermit>);

/// The way to JavaScript. It is weak: that side decides when a session keeps the process alive.
pub(crate) struct Events {
    callback: ThreadsafeFunction<Queued, (), Event, Status, false, true>,
    room: Arc<Semaphore>,
}

impl Events {
    pub fn new(callback: &Function<'_, Event, ()>) -> napi::Result<Self> {
        let callback = callback
            .build_threadsafe_function()
            .weak()
            .build_callback(|call: ThreadsafeCallContext<Queued>| Ok(call.value.0))?;
        Ok(Self { callback, room: Arc::new(Semaphore::new(BACKLOG)) })
    }

    async fn emit(&self, name: &'static str, text: impl AsRef<[u8]>) {
        let permit = self.room.clone().acquire_owned().await.ok();
        let event = (name, String::from_utf8_lossy(text.as_ref()).into_owned());
        self.callback.call((event.into(), permit), ThreadsafeFunctionCallMode::NonBlocking);
    }
}

pub(crate) async fn run(request: Request, queues: Queues, events: Events) {
    let events = Arc::new(events);
    // A task of its own, so that even a panic is reported.
    let outcome = tokio::spawn(serve(request, queues, events.clone())).await;
    let outcome = outcome.unwrap_or_else(|panic| Err(Error::Connection(panic.to_string())));
    events.emit("closed", outcome.err().map(|error| error.to_string()).unwrap_or_default()).await;
}

async fn serve(request: Request, mut queues: Queues, events: Arc<Events>) -> Result<()> {
    let (connection, upstream) = tokio::select! {
        opened = request.open() => opened?,
        _ = &mut queues.closed => return Ok(()),
    };
    events.emit("open", "").await;

    let outbound = async {
        if let Some(upstream) = &upstream {
            while let Some(message) = upstream.receive().await {
                events.emit("upstream", message).await;
            }
        }
    };
    let inbound = async {
        let mut failed = false;
        while let Ok(Some(message)) = connection.receive().await {
            // The cause comes before the replies that report it.
            if let Some(error) = connection.failure().filter(|_| !failed) {
                failed = true;
                events.emit("failed", error.to_string()).await;
            }
            events.emit("message", message).await;
        }
    };
    let closing = async {
        let _ = queues.closed.await;
        tokio::time::sleep(LAST_MESSAGES).await;
    };
    tokio::select! {
        _ = async { tokio::join!(inbound, outbound) } => {}
        () = from_client(queues.client, &connection, &events) => {}
        () = from_server(queues.server, upstream.as_ref()) => {}
        () = closing => {}
    }
    connection.close().await;
    connection.failure().map_or(Ok(()), Err)
}

/// Returns once the [`crate::Link`] is gone.
async fn from_client(
    mut queue: mpsc::UnboundedReceiver<FromClient>,
    connection: &Connection,
    events: &Events,
) {
    while let Some(item) = queue.recv().await {
        match item {
            FromClient::Message(message) => _ = connection.send(message).await,
            FromClient::Drain => events.emit("drained", "").await,
            FromClient::End => connection.finish().await,
        }
    }
}

/// Returns once the [`crate::Link`] is gone.
async fn from_server(mut queue: mpsc::UnboundedReceiver<FromServer>, upstream: Option<&Upstream>) {
    while let Some((item, upstream)) = queue.recv().await.zip(upstream) {
        match item {
            FromServer::Message(message) => upstream.send(message).await,
            FromServer::Gone => upstream.close("the connection to the server has closed.").await,
            FromServer::Undeliverable { message, why } => {
                upstream.undeliverable(message.as_bytes(), &why).await
            }
        }
    }
}
