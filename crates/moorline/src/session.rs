//! Guarded sessions for `rmcp`.

use moorline_core::message::{Flaw, Kind, Message, reply};
use moorline_core::text;
use rmcp::model::ProtocolVersion;
use rmcp::service::{
    ClientCacheConfig, ClientInitializeError, ClientLifecycleMode, RunningService,
};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage, serve_client_with_lifecycle};
use rmcp::transport::{IntoTransport, Transport};
use rmcp::{ClientHandler, RoleClient};

use crate::transport::Upstream;
use crate::{Command, Connection, Error, Options, Remote, Result, Target};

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
        tokio::spawn(bridge(transport.into_transport(), upstream));
        Ok(connection)
    }

    /// Does the handshake as `handler`, which answers the server's requests: sampling, elicitation
    /// and roots. It tries `initialize`, and then the stateless era if the server declines that.
    pub async fn serve<H: ClientHandler + Clone>(self, handler: H) -> Result<Session<H>> {
        let attempt =
            |mode| serve_client_with_lifecycle(handler.clone(), Guarded(self.clone()), mode);
        let mut outcome = attempt(ClientLifecycleMode::Initialize).await;
        if matches!(outcome, Err(ClientInitializeError::JsonRpcError(_)))
            && self.failure().is_none()
        {
            let stateless = ClientLifecycleMode::Discover {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            };
            outcome = attempt(stateless).await.or(outcome);
        }
        match outcome {
            Ok(session) => {
                // The cache would go on showing a tool that the guard has since hidden.
                session.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
                Ok(session)
            }
            Err(error) => {
                self.close().await;
                let why = text::excerpt(&error.to_string(), 500);
                Err(self
                    .failure()
                    .unwrap_or(Error::Connection(format!("the handshake failed: {why}"))))
            }
        }
    }
}

/// A connection as `rmcp` sees it.
struct Guarded(Connection);

impl Transport<RoleClient> for Guarded {
    type Error = Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<()>> + Send + 'static {
        let connection = self.0.clone();
        async move {
            connection
                .send(serde_json::to_vec(&message).map_err(|e| Error::Connection(e.to_string()))?)
                .await
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        loop {
            let message = self.0.receive().await.ok()??;
            // A reply that rmcp cannot read must still end its request.
            let readable =
                serde_json::from_slice(&message).or_else(|error| match Message::read(&message) {
                    Ok(Message {
                        kind: Kind::Result(id, _) | Kind::Error(Some(id), _), ..
                    })
                    | Err(Flaw::Refused { id: Some(id), .. }) => {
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
        self.0.close().await;
        Ok(())
    }
}

fn unreadable(id: &moorline_core::message::Id, error: &serde_json::Error) -> bytes::Bytes {
    reply::failure(id, &Error::Connection(format!("rmcp cannot read the message: {error}")))
}

/// Lets somebody else's transport stand where one of Moorline's would.
async fn bridge(mut transport: impl Transport<RoleClient> + 'static, upstream: Upstream) {
    let mut sending = tokio::task::JoinSet::new();
    loop {
        tokio::select! {
            message = upstream.receive(), if sending.len() < moorline_core::guard::MAX_OPEN => {
                let Some(message) = message else { break };
                let sent = serde_json::from_slice(&message).map(|typed| transport.send(typed));
                sending.spawn(async move {
                    let outcome = async { sent.map_err(|e| e.to_string())?.await.map_err(|e| e.to_string()) };
                    outcome.await.map_err(|why| (message, why))
                });
            }
            Some(outcome) = sending.join_next() => {
                if let Ok(Err((message, why))) = outcome {
                    upstream.undeliverable(&message, &why).await;
                }
            }
            message = transport.receive() => match message.and_then(|message| serde_json::to_vec(&message).ok()) {
                Some(message) => upstream.send(message).await,
                None => break,
            },
        }
    }
    let _ = transport.close().await;
}
