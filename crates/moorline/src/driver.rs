//! What a `Connection` and its transport share: the guard behind a lock, and a queue for each side.
//!
//! Whoever has a message feeds it to the guard, on its own thread, and carries out the effects. So
//! no message waits for another task before it is checked and logged.

mod active_guard;
mod lifecycle;
mod policy_watch;
mod state;

use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use active_guard::ActiveGuard;
pub(crate) use active_guard::Setup;
use bytes::Bytes;
use moorline_core::Error;
use moorline_core::guard::Guard;
use moorline_core::message::{Outgoing, ServerEvent};
pub(crate) use policy_watch::WatchedPolicy;
use state::{Awaited, Phase, State};

use crate::workers::Workers;

pub(crate) struct Driver {
    state: Mutex<State>,
    /// Of the tasks that wait for one thing, only the first may leave its waker. The others wait here.
    turns: Turns,
}

#[derive(Default)]
struct Turns {
    client_input: tokio::sync::Mutex<()>,
    client_output: tokio::sync::Mutex<()>,
    server_input: tokio::sync::Mutex<()>,
    server_output: tokio::sync::Mutex<()>,
    shutdown: tokio::sync::Mutex<()>,
    end: tokio::sync::Mutex<()>,
}

impl Turns {
    fn for_waiting(&self, awaited: Awaited) -> &tokio::sync::Mutex<()> {
        match awaited {
            Awaited::RoomForClientInput => &self.client_input,
            Awaited::MessageForClient => &self.client_output,
            Awaited::RoomForServerInput => &self.server_input,
            Awaited::MessageForServer => &self.server_output,
            Awaited::Stop | Awaited::WritesFinished | Awaited::TransportEnded => &self.shutdown,
            Awaited::Over => &self.end,
        }
    }
}

impl Driver {
    /// It must be called on the runtime that is to run the guard's jobs.
    pub fn new(guard: Guard, setup: Setup) -> Arc<Self> {
        Arc::new_cyclic(|driver: &std::sync::Weak<Self>| {
            let driver = driver.clone();
            let workers = Workers::new(setup.files.clone(), move |report| {
                if let Some(driver) = driver.upgrade() {
                    driver.update(|state| state.on_job_report(report));
                }
            });
            let state = State::new(ActiveGuard::new(guard, setup), workers);
            Self { state: Mutex::new(state), turns: Turns::default() }
        })
    }

    /// Gives the guard a message of the client, once both sides keep up. Returns whether the session
    /// was still open.
    pub fn on_client(&self, message: Bytes) -> impl Future<Output = bool> {
        self.when(Awaited::RoomForClientInput, move |state| state.on_client(&message))
    }

    /// Notes that the client will send no more.
    pub async fn on_client_finished(&self) {
        self.when(Awaited::RoomForClientInput, |state| state.feed(ActiveGuard::start_draining))
            .await;
    }

    /// Gives the guard an event of the transport, once the client keeps up. It is dropped if the
    /// session has stopped.
    pub fn on_server(&self, event: ServerEvent) -> impl Future<Output = ()> {
        self.when(Awaited::RoomForServerInput, |state| {
            state.feed(|active| active.clocked().on_server(event));
        })
    }

    /// Notes that the transport will report no more.
    pub fn on_transport_ended(&self) {
        self.update(State::on_transport_ended);
    }

    /// The next message for the client; `None` once the session is over. It is safe to cancel.
    pub fn next_for_client(&self) -> impl Future<Output = Option<Bytes>> {
        self.when(Awaited::MessageForClient, State::take_for_client)
    }

    /// The next message for the server; `None` once the transport has to end. It is safe to cancel.
    pub fn next_for_server(&self) -> impl Future<Output = Option<Outgoing>> {
        self.when(Awaited::MessageForServer, State::take_for_server)
    }

    /// Notes that the transport will send no more.
    pub fn abandon_server_queue(&self) {
        self.update(State::abandon_server_queue);
    }

    /// Whether the transport has to end.
    pub fn is_shutting_down(&self) -> bool {
        self.lock().phase() >= Phase::ShuttingDown
    }

    /// Asks the guard something, unless the session has stopped.
    pub fn ask<T>(&self, question: impl FnOnce(&Guard) -> T) -> Option<T> {
        self.lock().guard().map(question)
    }

    /// Why the session failed, if it has.
    pub fn failure(&self) -> Option<Error> {
        self.lock().failure().cloned()
    }

    /// Begins to end the session. Each pending request is answered with an error.
    pub fn stop(&self) {
        self.update(State::stop);
    }

    /// Waits until the session has stopped and its transport has ended.
    pub async fn until_over(&self) {
        self.when(Awaited::Over, |_| {}).await;
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        change(&mut state);
        self.wake_waiters(state);
    }

    /// Waits for `awaited`, and then makes `change` before anyone else can act. It is safe to cancel.
    async fn when<T>(&self, awaited: Awaited, change: impl FnOnce(&mut State) -> T) -> T {
        // Otherwise a peer that never stops sending would keep the runtime from its other tasks.
        tokio::task::coop::consume_budget().await;
        let turn = self.turns.for_waiting(awaited);
        let _turn = match turn.try_lock() {
            Ok(turn) => turn,
            Err(_) => turn.lock().await,
        };
        let mut state = poll_fn(|context| {
            let mut state = self.lock();
            if state.has(awaited) {
                return Poll::Ready(state);
            }
            state.wake_for(awaited, context.waker());
            Poll::Pending
        })
        .await;
        let value = change(&mut state);
        self.wake_waiters(state);
        value
    }

    /// Wakes the tasks whose wait is over. The lock is given up first, since they will need it.
    fn wake_waiters<'a>(&'a self, mut state: MutexGuard<'a, State>) {
        while let Some(waker) = state.take_due_waker() {
            drop(state);
            waker.wake();
            state = self.lock();
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Options, open};

    #[tokio::test]
    async fn a_panic_in_the_guard_ends_the_session_and_lets_nothing_more_through() {
        let folder = tempfile::tempdir().unwrap();
        let policy = folder.path().join("policy.yaml");
        std::fs::write(&policy, "version: '2.0'\nservers: {db: {}}").unwrap();
        let options = Options::new(policy).server("db").state_dir(folder.path().join("state"));
        let (driver, upstream) = open::detached(None, options).await.unwrap();
        let ping = |id| format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"ping"}}"#).into();
        assert!(driver.on_client(ping(1)).await);
        assert_eq!(upstream.receive().await, Some(ping(1)));

        driver.update(|state| _ = state.feed(|_| panic!("a check has a bug")));
        assert!(!driver.on_client(ping(2)).await);
        assert_eq!((upstream.receive().await, driver.next_for_client().await), (None, None));
        assert!(driver.failure().is_some());
    }
}
