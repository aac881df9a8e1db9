//! Streamable HTTP, in both eras. Sessions, the GET stream and resumption belong to the handshake
//! era; a stateless message is one POST and nothing more.

mod get_stream;
mod pending;
mod post;
mod session;

use std::sync::Arc;

use moorline_core::message::Role;
use tokio::task::JoinSet;

use super::exchanges::Exchanges;
use super::server::Server;
use crate::transport::Outbox;
use session::Session;

pub(super) async fn run(server: Arc<Server>, outgoing: Outbox) {
    let mut exchanges = Exchanges::new(server.clone(), outgoing);
    let sessionless = Session::new(&server);
    let mut session = Session::new(&server);
    let mut listener = JoinSet::new();
    while let Some(message) = exchanges.next().await {
        match &message.role {
            Role::Cancel(id) if message.stateless => {
                exchanges.abandon(id);
                continue;
            }
            Role::Initialize(_) => {
                listener.shutdown().await;
                session.get_stream.set_available(false);
                session = Session::new(&server);
                listener.spawn(session.clone().listen());
            }
            _ => {}
        }
        let session = if message.stateless { &sessionless } else { &session }.clone();
        exchanges.start(message, |turn| session.exchange(turn)).await;
    }
    exchanges.finish().await;
    listener.shutdown().await;
    session.end().await;
}
