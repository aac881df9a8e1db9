//! The server's side of a session whose transport belongs to the caller.

use bytes::Bytes;
use moorline_core::message::{Kind, Message, ServerEvent};
use moorline_core::text;

use super::Port;
use crate::Error;

/// What the guard would send to a server, and the way to give it that server's messages. Dropping
/// it ends the session.
pub struct Upstream(Port);

impl Upstream {
    pub(crate) fn new(port: Port) -> Self {
        Self(port)
    }

    /// The next message for the server; `None` once the session is over. It is safe to cancel.
    pub async fn receive(&self) -> Option<Bytes> {
        Some(self.0.outgoing.next().await?.bytes)
    }

    /// Gives the guard a message from the server.
    pub async fn send(&self, message: impl Into<Bytes>) {
        self.0.events.report(ServerEvent::Message(message.into())).await;
    }

    /// Reports that `message`, which came from [`Self::receive`], did not reach the server.
    pub async fn undeliverable(&self, message: &[u8], why: &str) {
        let id = match Message::read(message) {
            Ok(Message { kind: Kind::Request(id, _), .. }) => id,
            _ => return,
        };
        let error = Error::Connection(format!(
            "the request could not be sent: {}",
            text::excerpt(why, 500)
        ));
        self.0.events.report(ServerEvent::Failed(id, error)).await;
    }

    /// Ends the session because the server has gone.
    pub async fn close(&self, why: &str) {
        self.0.events.report(ServerEvent::Closed(Error::Connection(text::excerpt(why, 500)))).await;
    }
}
