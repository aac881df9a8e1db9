//! The HTTP exchanges in flight, and their order.
//!
//! Requests run side by side. Any other message, and `initialize`, holds back what follows it until
//! the server has taken it: `notifications/initialized` must arrive before the first request, and
//! separate connections keep no order of their own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use moorline_core::Error;
use moorline_core::message::{Id, Outgoing, Role, ServerEvent};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout, timeout_at};

use super::server::{Server, request_id};
use crate::transport::Outbox;

/// The most requests that have a connection at once. The others wait their turn.
const MAX_REQUESTS: usize = 512;
/// The most other messages that have a connection at once.
const MAX_NOTIFICATIONS: usize = 64;
/// The most bytes in the messages that the server has not yet taken. A larger message counts as this
/// many, and so goes alone.
const MAX_UNSENT_BYTES: u32 = 128 << 20;
/// What a message is charged on top of its bytes, for the task that carries it.
const MESSAGE_OVERHEAD: usize = 16 << 10;
/// How long a message waits for room or for those before it, and how long the server has to take one
/// that is not a request.
const SEND_TIMEOUT: Duration = Duration::from_secs(15);
/// How long the last notifications have when the session closes.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// A message whose turn has come. Drop it once the server has taken it: that frees its bytes, and
/// lets the messages behind it go.
pub(super) struct Turn {
    pub message: Outgoing,
    _room: OwnedSemaphorePermit,
    _holds_back: Option<watch::Sender<()>>,
}

/// The latest message that holds others back.
#[derive(Clone)]
struct Gate {
    /// Closes when the server has taken that message.
    taken: watch::Receiver<()>,
    /// When to stop waiting for it. It counts from when the message was queued, so that the waits
    /// for several stalled messages do not add up. `initialize` has none: it may wait for a login.
    deadline: Option<Instant>,
}

impl Gate {
    fn open() -> Self {
        Self { taken: watch::channel(()).1, deadline: None }
    }

    async fn pass(mut self) {
        match self.deadline {
            Some(deadline) => _ = timeout_at(deadline, self.taken.changed()).await,
            None => _ = self.taken.changed().await,
        }
    }
}

pub(super) struct Exchanges {
    server: Arc<Server>,
    outgoing: Outbox,
    tasks: JoinSet<Option<Id>>,
    gate: Gate,
    /// A signal on one of these ends the exchange of that request.
    requests: HashMap<Id, oneshot::Sender<()>>,
    request_slots: Arc<Semaphore>,
    notification_slots: Arc<Semaphore>,
    unsent_bytes: Arc<Semaphore>,
    /// Whether the latest wait for room timed out.
    is_congested: bool,
}

impl Exchanges {
    pub fn new(server: Arc<Server>, outgoing: Outbox) -> Self {
        Self {
            server,
            outgoing,
            tasks: JoinSet::new(),
            gate: Gate::open(),
            requests: HashMap::new(),
            request_slots: Arc::new(Semaphore::new(MAX_REQUESTS)),
            notification_slots: Arc::new(Semaphore::new(MAX_NOTIFICATIONS)),
            unsent_bytes: Arc::new(Semaphore::new(MAX_UNSENT_BYTES as usize)),
            is_congested: false,
        }
    }

    /// The next message to send, or `None` when the session is over.
    pub async fn next(&mut self) -> Option<Outgoing> {
        loop {
            tokio::select! {
                biased;
                Some(finished) = self.tasks.join_next() => {
                    // A request that was turned away may be in flight again under the same id.
                    if let Ok(Some(id)) = finished && self.requests.get(&id).is_some_and(oneshot::Sender::is_closed) {
                        self.requests.remove(&id);
                    }
                }
                message = self.outgoing.next() => return message,
            }
        }
    }

    /// Runs `exchange` for `message` when its turn has come.
    pub async fn start<F>(
        &mut self,
        message: Outgoing,
        exchange: impl FnOnce(Turn) -> F + Send + 'static,
    ) where
        F: Future<Output = ()> + Send,
    {
        let Some(room) = self.room_for(&message).await else {
            if let Role::Cancel(id) = &message.role {
                self.abandon(id);
            }
            let why = format!(
                "it was not sent, because the server has yet to take {} MiB of earlier messages.",
                MAX_UNSENT_BYTES >> 20
            );
            return self.server.fail(&message.role, Error::Connection(why)).await;
        };
        let (gate, holds_back) = match message.role {
            Role::Request { .. } => (self.gate.clone(), None),
            // A new handshake waits for nothing: an earlier one may never have been answered.
            Role::Initialize(_) => (Gate::open(), Some(self.close_gate(None))),
            _ => (self.gate.clone(), Some(self.close_gate(Some(Instant::now() + SEND_TIMEOUT)))),
        };
        let role = message.role.clone();
        let turn = Turn { message, _room: room, _holds_back: holds_back };
        // Boxed, so that a message that waits does not yet take the memory of its exchange.
        let exchange = move || Box::pin(exchange(turn));
        match request_id(&role) {
            Some(id) => self.spawn_request(id.clone(), gate, exchange),
            None => self.spawn_notification(&role, gate, exchange),
        }
    }

    /// Waits for room, unless that was in vain for the message before.
    async fn room_for(&mut self, message: &Outgoing) -> Option<OwnedSemaphorePermit> {
        let size = u32::try_from(message.bytes.len() + MESSAGE_OVERHEAD).unwrap_or(u32::MAX);
        let (size, unsent_bytes) = (size.min(MAX_UNSENT_BYTES), self.unsent_bytes.clone());
        let room = if self.is_congested {
            unsent_bytes.try_acquire_many_owned(size).ok()
        } else {
            timeout(SEND_TIMEOUT, unsent_bytes.acquire_many_owned(size))
                .await
                .ok()
                .and_then(Result::ok)
        };
        self.is_congested = room.is_none();
        room
    }

    fn close_gate(&mut self, deadline: Option<Instant>) -> watch::Sender<()> {
        let (holds_back, taken) = watch::channel(());
        self.gate = Gate { taken, deadline };
        holds_back
    }

    fn spawn_request<F: Future<Output = ()> + Send>(
        &mut self,
        id: Id,
        gate: Gate,
        exchange: impl FnOnce() -> F + Send + 'static,
    ) {
        let (abandon, mut abandoned) = oneshot::channel();
        self.requests.insert(id.clone(), abandon);
        let (server, slots) = (self.server.clone(), self.request_slots.clone());
        self.tasks.spawn(async move {
            let run = async {
                gate.pass().await;
                let _slot = slots.acquire().await;
                exchange().await;
            };
            tokio::select! {
                biased;
                Ok(()) = &mut abandoned => {
                    let cancelled = Error::Connection("the request was cancelled.".to_owned());
                    server.report(ServerEvent::Failed(id.clone(), cancelled)).await;
                }
                () = run => {}
            }
            Some(id)
        });
    }

    fn spawn_notification<F: Future<Output = ()> + Send>(
        &mut self,
        role: &Role,
        gate: Gate,
        exchange: impl FnOnce() -> F + Send + 'static,
    ) {
        // A server need not answer a cancelled request, so its exchange would stay open for ever.
        let cancelled = match role {
            Role::Cancel(id) => self.requests.remove(id),
            _ => None,
        };
        let slots = self.notification_slots.clone();
        self.tasks.spawn(async move {
            gate.pass().await;
            let _slot = slots.acquire().await;
            let _ = timeout(SEND_TIMEOUT, exchange()).await;
            if let Some(request) = cancelled {
                let _ = request.send(());
            }
            None
        });
    }

    /// Ends the exchange of a request, and with it its connection.
    pub fn abandon(&mut self, id: &Id) {
        if let Some(request) = self.requests.remove(id) {
            let _ = request.send(());
        }
    }

    /// Gives the last notifications a moment, and ends every exchange.
    pub async fn finish(self) {
        let _ = timeout(FLUSH_TIMEOUT, self.gate.pass()).await;
    }
}
