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
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::server::{Server, request_id};

/// The most requests that have a connection at once. The others wait their turn.
const MAX_REQUESTS: usize = 512;
/// The most other messages that wait to be posted.
const MAX_NOTIFICATIONS: usize = 64;
/// How long the server has to take a message that is not a request.
const PATIENCE: Duration = Duration::from_secs(15);
/// How long the last notifications have when the session closes.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Holds back later messages until it is dropped.
pub(super) type Hold = Option<watch::Sender<()>>;

pub(super) struct Exchanges {
    server: Arc<Server>,
    outgoing: mpsc::Receiver<Outgoing>,
    tasks: JoinSet<Option<Id>>,
    /// Closes when the latest message that holds others back has been taken.
    gate: watch::Receiver<()>,
    /// A signal on one of these ends the exchange of that request.
    requests: HashMap<Id, oneshot::Sender<()>>,
    request_slots: Arc<Semaphore>,
    notification_slots: Arc<Semaphore>,
}

impl Exchanges {
    pub fn new(server: Arc<Server>, outgoing: mpsc::Receiver<Outgoing>) -> Self {
        Self {
            server,
            outgoing,
            tasks: JoinSet::new(),
            gate: watch::channel(()).1,
            requests: HashMap::new(),
            request_slots: Arc::new(Semaphore::new(MAX_REQUESTS)),
            notification_slots: Arc::new(Semaphore::new(MAX_NOTIFICATIONS)),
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
                message = self.outgoing.recv() => return message,
                () = self.server.events.closed() => return None,
            }
        }
    }

    /// Runs `exchange` for `message` when its turn has come.
    pub async fn start<F>(
        &mut self,
        message: Outgoing,
        exchange: impl FnOnce(Outgoing, Hold) -> F + Send + 'static,
    ) where
        F: Future<Output = ()> + Send,
    {
        let mut gate = self.gate.clone();
        let hold = (!matches!(message.role, Role::Request { .. })).then(|| {
            let (hold, next) = watch::channel(());
            self.gate = next;
            hold
        });
        let server = self.server.clone();
        if let Some(id) = request_id(&message).cloned() {
            let (keep, mut abandoned) = oneshot::channel();
            self.requests.insert(id.clone(), keep);
            let slots = self.request_slots.clone();
            self.tasks.spawn(async move {
                // A new handshake waits for nothing: an earlier one may never have been answered.
                let first = matches!(message.role, Role::Initialize(_));
                let run = async {
                    if !first {
                        let _ = gate.changed().await;
                    }
                    let _slot = slots.acquire().await;
                    exchange(message, hold).await;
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
        } else {
            // A server need not answer a cancelled request, so its exchange would stay open for ever.
            let cancelled =
                if let Role::Cancel(id) = &message.role { self.requests.remove(id) } else { None };
            let slot = self.notification_slots.clone().acquire_owned().await;
            self.tasks.spawn(async move {
                let _ = gate.changed().await;
                let _ = timeout(PATIENCE, exchange(message, hold)).await;
                cancelled.map(|request| request.send(()));
                drop(slot);
                None
            });
        }
    }

    /// Ends the exchange of a request, and with it its connection.
    pub fn abandon(&mut self, id: &Id) {
        self.requests.remove(id).map(|request| request.send(()));
    }

    /// Gives the last notifications and a token refresh a moment, and ends every exchange.
    pub async fn finish(mut self) {
        let _ = timeout(LAST_WORDS, self.gate.changed()).await;
        let _ = timeout(LAST_WORDS, self.server.authorizer.settle()).await;
    }
}
