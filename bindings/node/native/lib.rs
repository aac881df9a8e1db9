//! The native half of the TypeScript package: a [`moorline::Connection`] behind plain calls and one
//! callback. Its declarations are in `src/link.ts`.
//!
//! No message costs a promise or a task, since each of those is one more wake-up between threads.

mod request;
mod session;

use std::sync::LazyLock;

use napi::bindgen_prelude::Function;
use napi_derive::napi;
use tokio::runtime::{Builder, Handle};
use tokio::sync::{mpsc, oneshot};

use request::Request;
use session::{Event, Events, FromClient, FromServer, Queues};

/// One thread for all sessions. It outlives any worker thread, and so can end that one's servers.
static RUNTIME: LazyLock<Option<Handle>> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().ok()?;
    let handle = runtime.handle().clone();
    let thread = std::thread::Builder::new().name("moorline".into()).stack_size(8 << 20);
    thread.spawn(move || runtime.block_on(std::future::pending::<()>())).ok()?;
    Some(handle)
});

/// One session. It ends when this is dropped, as it is when its worker thread ends.
#[napi]
pub struct Link {
    from_client: mpsc::UnboundedSender<FromClient>,
    from_server: mpsc::UnboundedSender<FromServer>,
    keep_open: Option<oneshot::Sender<()>>,
}

#[napi]
impl Link {
    /// Starts to open a session. The last event is always `closed`.
    #[napi(constructor)]
    pub fn new(request: Request, on_event: Function<'_, Event, ()>) -> napi::Result<Self> {
        let runtime = RUNTIME.as_ref();
        let runtime = runtime
            .ok_or_else(|| napi::Error::from_reason("Moorline could not start its thread"))?;
        let events = Events::new(&on_event)?;
        let (from_client, client) = mpsc::unbounded_channel();
        let (from_server, server) = mpsc::unbounded_channel();
        let (keep_open, closed) = oneshot::channel();
        runtime.spawn(session::run(request, Queues { client, server, closed }, events));
        Ok(Self { from_client, from_server, keep_open: Some(keep_open) })
    }

    /// Queues a message from the client.
    #[napi]
    pub fn send(&self, message: String) {
        let _ = self.from_client.send(FromClient::Message(message));
    }

    /// Asks for a `drained` event once the guard has taken all that was sent.
    #[napi]
    pub fn drain(&self) {
        let _ = self.from_client.send(FromClient::Drain);
    }

    /// Queues a message from the server of a detached session.
    #[napi]
    pub fn feed(&self, message: String) {
        let _ = self.from_server.send(FromServer::Message(message));
    }

    /// Reports that the message of an `upstream` event did not reach the server.
    #[napi]
    pub fn undeliverable(&self, message: String, why: String) {
        let _ = self.from_server.send(FromServer::Undeliverable { message, why });
    }

    /// Reports that the server of a detached session has gone.
    #[napi]
    pub fn server_gone(&self) {
        let _ = self.from_server.send(FromServer::Gone);
    }

    /// Starts to end the session.
    #[napi]
    pub fn close(&mut self) {
        let _ = self.from_client.send(FromClient::End);
        self.keep_open = None;
    }
}

/// Waits until the guard's notices are on stderr.
#[napi]
pub fn flush_stderr() {
    moorline::internal::flush_stderr();
}
