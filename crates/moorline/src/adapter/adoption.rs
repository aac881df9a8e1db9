//! Showing the guard a handshake that was over before the guard was put on the session.
//!
//! The server must not be asked again: an HTTP server may answer a second `initialize` with a status
//! that ends the client's transport. So the guard gets a request that stands for the client's, and
//! what it passes on is answered here with the result that the client kept.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use moorline_core::message::{Id, Kind, Message, Object};
use serde_json::{Map, Value, json};

use crate::{Error, Result};

/// The version to assume for an SDK that does not keep the one that it agreed on.
const LAST_HANDSHAKE_VERSION: &str = "2025-11-25";

/// What a client remembers of its handshake.
#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct FinishedHandshake {
    /// The id under which the client wants the guard's reply.
    id: String,
    /// Whether `result` is that of `server/discover`, and not of `initialize`.
    stateless: bool,
    protocol_version: Option<String>,
    client_info: Value,
    /// The client's capability of that name, which says whether the guard can ask its user.
    elicitation: Option<Value>,
    result: Map<String, Value>,
}

/// The replies that are kept for requests that the guard has yet to pass on.
#[derive(Default)]
pub(super) struct Adoptions {
    replies: Mutex<Vec<(Id, Bytes)>>,
    is_initialized: AtomicBool,
}

impl Adoptions {
    /// Keeps the reply, and returns the request to send to the guard as the client's.
    pub fn begin(&self, handshake: &[u8]) -> Result<Bytes> {
        let FinishedHandshake {
            id,
            stateless,
            protocol_version,
            client_info,
            elicitation,
            mut result,
        } = serde_json::from_slice(handshake).map_err(|error| {
            Error::Connection(format!("the result of the handshake cannot be read: {error}."))
        })?;
        let version = protocol_version.as_deref().unwrap_or(LAST_HANDSHAKE_VERSION);
        let capabilities = elicitation.map_or(json!({}), |modes| json!({"elicitation": modes}));
        let (method, params) = if stateless {
            let meta = json!({
                "io.modelcontextprotocol/protocolVersion": version,
                "io.modelcontextprotocol/clientCapabilities": capabilities,
                "io.modelcontextprotocol/clientInfo": client_info,
            });
            ("server/discover", json!({"_meta": meta}))
        } else {
            result.entry("protocolVersion").or_insert(version.into());
            let params = json!({"protocolVersion": version, "capabilities": capabilities, "clientInfo": client_info});
            ("initialize", params)
        };
        let reply = json!({"jsonrpc": "2.0", "id": id, "result": result});
        self.replies().push((Id::text(&id), reply.to_string().into()));
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        Ok(request.to_string().into())
    }

    /// The kept reply, if `message` is such a request on its way to the server.
    pub fn take_reply(&self, message: &[u8]) -> Option<Bytes> {
        let mut replies = self.replies();
        if replies.is_empty() {
            return None;
        }
        let Kind::Request(id, _) = Message::read(message).ok()?.kind else { return None };
        let index = replies.iter().position(|(kept, _)| *kept == id)?;
        let is_initialize =
            Object::of_bytes(message).text("method").as_deref() == Some("initialize");
        self.is_initialized.store(is_initialize, Ordering::Relaxed);
        Some(replies.swap_remove(index).1)
    }

    /// Whether the guard has been given a reply to `initialize` since the last call.
    pub fn take_initialized(&self) -> bool {
        self.is_initialized.swap(false, Ordering::Relaxed)
    }

    fn replies(&self) -> MutexGuard<'_, Vec<(Id, Bytes)>> {
        self.replies.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
