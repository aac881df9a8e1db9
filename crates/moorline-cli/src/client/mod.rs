//! A small MCP client for the commands that talk to a server themselves.

mod listing;
mod question;

use std::collections::HashSet;

use moorline::internal::{Era, Negotiation, guard_error};
use moorline::{Connection, Error, Options, Result, Target};
use moorline_core::guard::ToolReport;
use moorline_core::lock::Subject;
use moorline_core::message::{Kind, Message, Object, elements, reply};
use moorline_core::text;
use serde_json::{Value, json};

pub use self::listing::Listing;

const METHOD_NOT_FOUND: i32 = -32601;
const MAX_PAGES: usize = 1000;

/// A session whose handshake is done, in whichever era the server speaks.
pub struct Client {
    connection: Connection,
    negotiation: Negotiation,
    /// The name that the server reports.
    pub name: Option<String>,
    /// The result of the handshake, as JSON.
    handshake: String,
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
            handshake: String::new(),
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
                Ok(result) => {
                    self.handshake = result;
                    break;
                }
                Err(reply) => {
                    self.negotiation.fall_back(self.connection.failure(), reply.error.message())?
                }
            }
        }
        self.name = self.connection.server_name()?;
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

    pub fn has_instructions(&self) -> bool {
        let handshake = Object::parse(&self.handshake).unwrap_or_default();
        handshake.text("instructions").is_some_and(|text| !text.is_empty())
    }

    pub fn declares(&self, listing: Listing) -> bool {
        let mut object = Object::parse(&self.handshake).unwrap_or_default().object("capabilities");
        let Some((last, parents)) = listing.capability.split_last() else { return false };
        for key in parents {
            object = object.object(key);
        }
        object.get(last).is_some()
    }

    /// The items of every page that the guard lets through, or the error that came in place of a page.
    pub async fn list(&mut self, listing: Listing) -> Result<Result<Vec<Subject>>> {
        let (list_key, name_key) = listing.keys;
        let (mut subjects, mut cursors) = (Vec::new(), HashSet::new());
        let mut params = self.params(&[]);
        while cursors.len() < MAX_PAGES {
            let page = match self.exchange(listing.method, &params).await? {
                Ok(page) => page,
                Err(ErrorReply { code: Some(METHOD_NOT_FOUND), .. }) => return Ok(Ok(subjects)),
                Err(reply) => return Ok(Err(reply.error)),
            };
            let page = Object::parse(&page).unwrap_or_default();
            for item in elements(page.get(list_key).unwrap_or_default()) {
                let name = Object::of(item).text(name_key);
                subjects.extend(name.map(|name| (listing.subject)(name.into_owned())));
            }
            match page.text("nextCursor") {
                Some(cursor) if !cursor.is_empty() && cursors.insert(cursor.to_string()) => {
                    params = self.params(&[("cursor", Value::from(cursor).to_string())]);
                }
                _ => return Ok(Ok(subjects)),
            }
        }
        let method = listing.method;
        Ok(Err(Error::Connection(format!("`{method}` has more than {MAX_PAGES} pages."))))
    }

    /// Calls a tool. The arguments and the result are JSON text.
    pub async fn call(&mut self, tool: &str, arguments: &str) -> Result<String> {
        let mut members =
            vec![("name", Value::from(tool).to_string()), ("arguments", arguments.to_owned())];
        let result = self.send_call(&members).await?;

        // In the stateless era, the guard's question comes as a result, and its answer goes with a second try.
        let first = Object::parse(&result).unwrap_or_default();
        let requests = first.object("inputRequests");
        let mut questions =
            requests.members().map(|(key, json)| (key, Object::of(json).object("params")));
        let Some((key, params)) = questions.find(|(_, params)| question::is_from_guard(params))
        else {
            return Ok(result.clone());
        };
        let answer = question::answer(&params).await;
        members.push(("inputResponses", format!("{{{}:{answer}}}", Value::from(key))));
        members.extend(first.get("requestState").map(|state| ("requestState", state.to_owned())));
        self.send_call(&members).await
    }

    async fn send_call(&mut self, members: &[(&str, String)]) -> Result<String> {
        self.exchange("tools/call", &self.params(members)).await?.map_err(|reply| reply.error)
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
                        "elicitation/create" => {
                            answer(question::answer(&envelope.object("params")).await)
                        }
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
