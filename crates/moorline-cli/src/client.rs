//! A small MCP client for the commands that talk to a server themselves.

use moorline::internal::{Era, Negotiation, guard_error};
use moorline::{Connection, Error, Options, Result, Target};
use moorline_core::guard::ToolReport;
use moorline_core::message::{Kind, Message, Object, reply};
use moorline_core::text;
use serde_json::{Value, json};

const METHOD_NOT_FOUND: i32 = -32601;

/// A session whose handshake is done, in whichever era the server speaks.
pub struct Client {
    connection: Connection,
    negotiation: Negotiation,
    /// The name that the server reports.
    pub name: Option<String>,
    /// The `_meta` of each request, in the stateless era.
    meta: Option<Value>,
    next_id: u64,
    tools_changed: bool,
}

/// A JSON-RPC error from the server, or from the guard in its place.
struct ErrorReply {
    code: Option<i32>,
    error: Error,
}

/// The JSON text of a result, or the error that came in its place.
type Reply = std::result::Result<String, ErrorReply>;

fn client_info() -> Value {
    json!({"name": "moorline", "version": env!("CARGO_PKG_VERSION")})
}

/// Every capability is declared, because some servers offer a tool only to a client that has one.
fn capabilities() -> Value {
    json!({
        "roots": {"listChanged": true},
        "sampling": {"context": {}, "tools": {}},
        "elicitation": {"form": {}, "url": {}},
        "tasks": {"list": {}, "cancel": {}, "requests": {"sampling": {"createMessage": {}}, "elicitation": {"create": {}}}},
        "extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}},
    })
}

impl Client {
    /// Opens `target`, runs `work`, and closes the session whatever the outcome.
    pub async fn with<T>(
        target: Target,
        options: Options,
        work: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let connection = Connection::open(target, options.quiet(true)).await?;
        let mut client = Self {
            connection,
            negotiation: Negotiation::default(),
            name: None,
            meta: None,
            next_id: 0,
            tools_changed: false,
        };
        let outcome = match client.negotiate().await {
            Ok(()) => work(&mut client).await,
            Err(error) => Err(error),
        };
        client.connection.close().await;
        outcome
    }

    async fn negotiate(&mut self) -> Result<()> {
        loop {
            let outcome = match self.negotiation.era() {
                Era::Handshake => self.initialize().await?,
                Era::Stateless => self.discover().await?,
            };
            match outcome {
                Ok(_) => break,
                Err(reply) => {
                    self.negotiation.fall_back(self.connection.failure(), reply.error.message())?
                }
            }
        }
        self.name = self.connection.server_name().await?;
        Ok(())
    }

    async fn initialize(&mut self) -> Result<Reply> {
        let params = json!({"protocolVersion": "2025-11-25", "capabilities": capabilities(), "clientInfo": client_info()});
        let reply = self.exchange("initialize", &params.to_string()).await?;
        if reply.is_ok() {
            let initialized = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
            self.connection.send(initialized).await?;
        }
        Ok(reply)
    }

    async fn discover(&mut self) -> Result<Reply> {
        self.meta = Some(json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": capabilities(),
            "io.modelcontextprotocol/clientInfo": client_info(),
        }));
        self.exchange("server/discover", &self.params(&[])).await
    }

    /// The era in which the session began.
    pub fn era(&self) -> Era {
        self.negotiation.era()
    }

    /// Every tool, hidden ones too, with its verdict.
    pub async fn tools(&mut self) -> Result<Vec<ToolReport>> {
        // Some servers add tools just after the handshake, and say so.
        for _ in 0..3 {
            self.tools_changed = false;
            match self.exchange("tools/list", &self.params(&[])).await? {
                Err(ErrorReply { code: Some(METHOD_NOT_FOUND), .. }) => break,
                Err(reply) => return Err(reply.error),
                Ok(_) if self.tools_changed => {}
                Ok(_) => break,
            }
        }
        self.connection.tools().await
    }

    /// Calls a tool. The arguments and the result are JSON text.
    pub async fn call(&mut self, tool: &str, arguments: &str) -> Result<String> {
        let params = self.params(&[
            ("name", Value::from(tool).to_string()),
            ("arguments", arguments.to_owned()),
        ]);
        self.exchange("tools/call", &params).await?.map_err(|reply| reply.error)
    }

    fn params(&self, members: &[(&str, String)]) -> String {
        let meta = self.meta.iter().map(|meta| format!("\"_meta\":{meta}"));
        let members = members.iter().map(|(key, value)| format!("\"{key}\":{value}"));
        format!("{{{}}}", members.chain(meta).collect::<Vec<_>>().join(","))
    }

    async fn exchange(&mut self, method: &str, params: &str) -> Result<Reply> {
        self.next_id += 1;
        let request = format!(
            r#"{{"jsonrpc":"2.0","id":{},"method":"{method}","params":{params}}}"#,
            self.next_id
        );
        self.connection.send(request).await?;
        while let Some(bytes) = self.connection.receive().await? {
            self.negotiation.observe(&bytes);
            let Ok(Message { envelope, kind }) = Message::read(&bytes) else { continue };
            match kind {
                Kind::Result(..) => {
                    return Ok(Ok(envelope.get("result").unwrap_or("{}").to_owned()));
                }
                Kind::Error(_, error) => {
                    return match self.connection.failure() {
                        Some(failure) => Err(failure),
                        None => Ok(Err(error_reply(method, error))),
                    };
                }
                Kind::Notification(method) => {
                    self.tools_changed |= method == "notifications/tools/list_changed"
                }
                Kind::Request(id, method) => {
                    let answer = |result: &str| {
                        format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#).into()
                    };
                    let answer = match &*method {
                        "ping" => answer("{}"),
                        "roots/list" => answer(r#"{"roots":[]}"#),
                        "elicitation/create" => answer(r#"{"action":"decline"}"#),
                        _ => reply::error(
                            Some(&id),
                            METHOD_NOT_FOUND,
                            "The moorline command has no model or user to ask.",
                        ),
                    };
                    self.connection.send(answer).await?;
                }
            }
        }
        Err(Error::Connection("the session ended before the server answered.".to_owned()))
    }
}

fn error_reply(method: &str, json: &str) -> ErrorReply {
    let members = Object::parse(json).unwrap_or_default();
    let error = guard_error(json).unwrap_or_else(|| {
        let message = text::excerpt(&members.text("message").unwrap_or_default(), 2000);
        Error::Connection(format!("`{method}` was answered with an error: {message}"))
    });
    ErrorReply { code: members.get("code").and_then(|code| code.parse().ok()), error }
}
