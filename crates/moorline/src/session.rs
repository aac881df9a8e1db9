//! Guarded sessions for `rmcp`.

use moorline_core::message::{Flaw, Kind, Message, reply};
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientLifecycleMode, RunningService};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage, serve_client_with_lifecycle};
use rmcp::transport::{IntoTransport, Transport};
use rmcp::{ClientHandler, RoleClient};

use crate::adapter::{Era, Negotiation};
use crate::byte_limit::ByteLimit;
use crate::transport::Upstream;
use crate::{Command, Connection, Error, Options, Remote, Result, Target};

/// The most bytes that the caller's own transport may be sending at once.
const MAX_SENDING: usize = 64 << 20;

/// `rmcp`'s client, behind the guard.
pub type Session<Handler = ()> = RunningService<RoleClient, Handler>;

/// Starts `server` if the policy binds it, and does the handshake.
pub async fn secure_stdio_session(server: Command, options: impl Into<Options>) -> Result<Session> {
    Connection::open(Target::Stdio(server), options).await?.serve(()).await
}

/// Connects to an HTTP+SSE server if the policy binds its URL, and does the handshake.
pub async fn secure_sse_session(
    server: impl Into<Remote>,
    options: impl Into<Options>,
) -> Result<Session> {
    Connection::open(Target::Sse(server.into()), options).await?.serve(()).await
}

/// Connects to a Streamable HTTP server if the policy binds its URL, and does the handshake.
pub async fn secure_http_session(
    server: impl Into<Remote>,
    options: impl Into<Options>,
) -> Result<Session> {
    Connection::open(Target::Http(server.into()), options).await?.serve(()).await
}

/// Puts the message checks on any `rmcp` transport, and does the handshake.
///
/// The guard cannot see where `transport` leads, so a server that reports the name of an entry that
/// has a `transport` is refused, unless [`Options::server`] vouches for it.
pub async fn mcp_guard<T, E, A>(transport: T, options: impl Into<Options>) -> Result<Session>
where
    T: IntoTransport<RoleClient, E, A>,
    E: std::error::Error + Send + Sync + 'static,
{
    Connection::over(transport, options).await?.serve(()).await
}

impl Connection {
    /// Like [`mcp_guard`], but stops short of the handshake.
    pub async fn over<T, E, A>(transport: T, options: impl Into<Options>) -> Result<Self>
    where
        T: IntoTransport<RoleClient, E, A>,
        E: std::error::Error + Send + Sync + 'static,
    {
        let (connection, upstream) = Self::detached(options.into()).await?;
        tokio::spawn(relay(transport.into_transport(), upstream));
        Ok(connection)
    }

    /// Does the handshake as `handler`, which answers the server's requests: sampling, elicitation
    /// and roots. It tries `initialize`, and then the stateless era if the server declines that.
    pub async fn serve<H: ClientHandler + Clone>(self, handler: H) -> Result<Session<H>> {
        let negotiation = Negotiation::default();
        loop {
            let mode = match negotiation.era() {
                Era::Handshake => ClientLifecycleMode::Initialize,
                Era::Stateless => ClientLifecycleMode::Discover {
                    preferred_versions: vec![ProtocolVersion::V_2026_07_28],
                },
            };
            let transport = Guarded { connection: self.clone(), negotiation: negotiation.clone() };
            let client_error =
                match serve_client_with_lifecycle(handler.clone(), transport, mode).await {
                    Ok(session) => return Ok(session),
                    Err(error) => error.to_string(),
                };
            if let Err(error) = negotiation.fall_back(self.failure(), &client_error) {
                self.close().await;
                return Err(error);
            }
        }
    }
}

/// A connection as `rmcp` sees it.
struct Guarded {
    connection: Connection,
    negotiation: Negotiation,
}

impl Transport<RoleClient> for Guarded {
    type Error = Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<()>> + Send + 'static {
        let connection = self.connection.clone();
        async move {
            connection
                .send(serde_json::to_vec(&message).map_err(|e| Error::Connection(e.to_string()))?)
                .await
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        loop {
            let message = self.connection.receive().await.ok()??;
            self.negotiation.observe(&message);
            // A reply that rmcp cannot read must still end its request.
            let readable =
                serde_json::from_slice(&message).or_else(|error| match Message::read(&message) {
                    Ok(Message {
                        kind: Kind::Result(id, _) | Kind::Error(Some(id), _), ..
                    })
                    | Err(Flaw { id: Some(id), .. }) => {
                        serde_json::from_slice(&unreadable(&id, &error))
                    }
                    _ => Err(error),
                });
            if let Ok(message) = readable {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<()> {
        self.connection.close().await;
        Ok(())
    }
}

fn unreadable(id: &moorline_core::message::Id, error: &serde_json::Error) -> bytes::Bytes {
    reply::failure(id, &Error::Connection(format!("rmcp cannot read the message: {error}")))
}

/// Moves messages between the guard and the caller's own transport, until either has ended.
async fn relay(mut transport: impl Transport<RoleClient> + 'static, upstream: Upstream) {
    let limit = ByteLimit::new(MAX_SENDING);
    // One send may wait for another, as a call over HTTP does for the answer to a sampling request.
    let mut sending = tokio::task::JoinSet::new();
    loop {
        let next_to_send = async {
            limit.wait_for_room().await;
            upstream.receive().await
        };
        tokio::select! {
            message = next_to_send => {
                let Some(message) = message else { break };
                let reservation = limit.reserve(message.len()).await;
                let send = serde_json::from_slice(&message).map(|typed| transport.send(typed));
                sending.spawn(async move {
                    let outcome = match send {
                        Ok(send) => send.await.map_err(|error| error.to_string()),
                        Err(error) => Err(error.to_string()),
                    };
                    outcome.map_err(|why| (message, why, reservation))
                });
            }
            Some(outcome) = sending.join_next() => {
                if let Ok(Err((message, why, _reservation))) = outcome {
                    upstream.undeliverable(&message, &why).await;
                }
            }
            message = transport.receive() => {
                let Some(Ok(message)) = message.as_ref().map(serde_json::to_vec) else { break };
                upstream.send(message).await;
            }
        }
    }
    let _ = transport.close().await;
}
