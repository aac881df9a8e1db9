//! The task that keeps a session's time, watches its policies, and shuts it down.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::state::{Awaited, Phase, State};
use super::{Driver, WatchedPolicy, policy_watch};

/// How long a file that is being written gets when the session ends.
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a transport gets to end its connection.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_secs(1);

/// Ends the session when it is dropped, as it also is when the runtime shuts down.
struct Lifecycle(Arc<Driver>);

impl Driver {
    /// Starts the task. `watched` are the policies whose edits are taken while the session runs.
    pub fn start(self: &Arc<Self>, watched: Vec<WatchedPolicy>, transport: Option<JoinHandle<()>>) {
        tokio::spawn(Lifecycle(self.clone()).run(watched, transport));
    }
}

impl Lifecycle {
    async fn run(self, watched: Vec<WatchedPolicy>, transport: Option<JoinHandle<()>>) {
        let driver = &self.0;
        tokio::select! {
            () = self.until(Awaited::Stop) => {}
            never = self.tick() => never,
            never = policy_watch::watch(watched, driver) => never,
        }
        let _ = timeout(WRITE_TIMEOUT, self.until(Awaited::WritesFinished)).await;
        driver.update(|state| state.enter(Phase::ShuttingDown));
        if let Some(transport) = transport {
            let _ = timeout(SHUTDOWN_TIMEOUT, self.until(Awaited::TransportEnded)).await;
            transport.abort();
        }
    }

    async fn until(&self, awaited: Awaited) {
        self.0.when(awaited, |_| {}).await;
    }

    /// It never returns.
    async fn tick(&self) {
        loop {
            sleep(TICK).await;
            self.0.update(State::on_tick);
        }
    }
}

impl Drop for Lifecycle {
    fn drop(&mut self) {
        self.0.update(|state| state.enter(Phase::Over));
    }
}
