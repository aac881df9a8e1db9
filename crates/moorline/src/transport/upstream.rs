//! The server's side of a session whose transport belongs to the caller.

use bytes::Bytes;
use moorline_core::message::{Kind, Message, Outgoing, ServerEvent};
use moorline_core::text;
use tokio::sync::{Mutex, mpsc};

use super::{Port, report};
use crate::Error;

/// What the guard would send to a server, and the way to give it that server's messages. Dropping
/// it ends the session.
pub struct Upstream {
    outgoing: Mutex<mpsc::Receiver<Outgoing>>,
    events: mpsc::Sender<ServerEvent>,
}

impl Upstream {
    pub(crate) fn new(port: Port) -> Self {
        Self { outgoing: Mutex::new(port.outgoing), events: port.events }
    }

    /// The next message for the server; `None` once the session is over. It is safe to cancel.
    pub async fn receive(&self) -> Option<Bytes> {
        Some(self.outgoing.lock().await.recv().await?.bytes)
    }

    /// Gives the guard a message from the server.
    pub async fn send(&self, message: impl Into<Bytes>) {
        report(&self.events, ServerEvent::Message(message.into())).await;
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
        let _ = self.events.send(ServerEvent::Failed(id, error)).await;
    }

    /// Ends the session because the server has gone.
    pub async fn close(&self, why: &str) {
        let _ =
            self.events.send(ServerEvent::Closed(Error::Connection(text::excerpt(why, 500)))).await;
    }
}
