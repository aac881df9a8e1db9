use std::sync::Arc;

use bytes::Bytes;
use moorline_core::guard::{Guard, ToolReport};

use crate::driver::Driver;
use crate::store::Subscriber;
use crate::task::blocking;
use crate::transport::Upstream;
use crate::{Error, Options, Result, Target, open};

/// One guarded session, as raw JSON-RPC messages.
///
/// The caller is the MCP client: it sends the handshake, and the guard checks the server's answer
/// before passing it on. Clones share the session, and dropping the last one ends it. It needs a
/// Tokio runtime with I/O and time enabled.
#[derive(Clone)]
pub struct Connection {
    session: Arc<StopOnDrop>,
    subscriber: Option<Subscriber>,
}

/// Stops the session when the last [`Connection`] has gone.
struct StopOnDrop(Arc<Driver>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

impl Connection {
    /// Checks `target` against the policy, and only then starts it or resolves its name.
    pub async fn open(target: Target, options: impl Into<Options>) -> Result<Self> {
        let options = options.into();
        let subscriber = options.subscriber.clone();
        let driver = flush_on_error(open::open(target, options).await, &subscriber).await?;
        Ok(Self { session: Arc::new(StopOnDrop(driver)), subscriber })
    }

    /// A session with the message checks alone, whose server is whatever answers on the [`Upstream`].
    #[doc(hidden)]
    pub async fn detached(options: Options) -> Result<(Self, Upstream)> {
        Self::open_detached(None, options).await
    }

    /// Like [`Self::detached`], for a server that another guard has reached at `origin`, so that
    /// nobody has to vouch for it.
    #[doc(hidden)]
    pub async fn detached_at(origin: Target, options: Options) -> Result<(Self, Upstream)> {
        Self::open_detached(Some(origin), options).await
    }

    async fn open_detached(origin: Option<Target>, options: Options) -> Result<(Self, Upstream)> {
        let subscriber = options.subscriber.clone();
        let opened = open::detached(origin, options).await;
        let (driver, upstream) = flush_on_error(opened, &subscriber).await?;
        Ok((Self { session: Arc::new(StopOnDrop(driver)), subscriber }, upstream))
    }

    /// Sends one message. It waits while the server, or the reader of [`Self::receive`], is behind.
    pub async fn send(&self, message: impl Into<Bytes>) -> Result<()> {
        let is_open = self.driver().on_client(message.into()).await;
        if is_open { Ok(()) } else { Err(self.why_closed()) }
    }

    /// The next message for the client, on one line. Once every request has had its answer, a session
    /// that was closed gives `None`, and one that failed gives the error. It is safe to cancel.
    pub async fn receive(&self) -> Result<Option<Bytes>> {
        match self.driver().next_for_client().await {
            Some(message) => Ok(Some(message)),
            None => self.failure().map_or(Ok(None), Err),
        }
    }

    /// Why the session failed, if it has. This is known before the replies that report it arrive.
    pub fn failure(&self) -> Option<Error> {
        self.driver().failure()
    }

    /// Ends the session, and waits until the server's processes are gone.
    pub async fn close(&self) {
        self.driver().stop();
        self.driver().until_over().await;
        if let Some(subscriber) = &self.subscriber {
            subscriber.flush().await;
        }
    }

    /// Says that the client will send no more. The session ends once what it sent has been answered,
    /// or after a few seconds.
    #[doc(hidden)]
    pub async fn finish(&self) {
        self.driver().on_client_finished().await;
    }

    /// Each tool of the latest listing, hidden ones too, with its verdict.
    #[doc(hidden)]
    pub async fn tools(&self) -> Result<Vec<ToolReport>> {
        let catalog = self.driver().ask(Guard::catalog).ok_or_else(|| self.why_closed())?;
        blocking(move || Ok(catalog.reports())).await
    }

    /// The name that the server reports, as the guard checked it and before the screen.
    #[doc(hidden)]
    pub fn server_name(&self) -> Result<Option<String>> {
        self.driver().ask(Guard::server_name).ok_or_else(|| self.why_closed())
    }

    /// Whether the session is open, and the server gets the policy's `roots` in place of the host's.
    pub(crate) fn sets_roots(&self) -> bool {
        self.driver().ask(Guard::sets_roots).unwrap_or(false)
    }

    fn driver(&self) -> &Driver {
        &self.session.0
    }

    pub(crate) fn why_closed(&self) -> Error {
        self.failure().unwrap_or_else(|| {
            Error::Connection("the session is closed. Open a new one.".to_owned())
        })
    }
}

/// Lets the callback for decisions hear of a refusal before the caller, who may exit, does.
async fn flush_on_error<T>(opened: Result<T>, subscriber: &Option<Subscriber>) -> Result<T> {
    if let (Err(_), Some(subscriber)) = (&opened, subscriber) {
        subscriber.flush().await;
    }
    opened
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Connection").field("failure", &self.failure()).finish_non_exhaustive()
    }
}
