//! The little that an HTTP transport must read of an answer. The guard reads the rest.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::message::Id;

/// What the official SDKs and their example servers say, with status 400, of a session that they
/// do not know. Each says it before it dispatches the request.
const UNKNOWN_SESSION: &[&str] = &[
    "no valid session id provided",
    "invalid or missing session id",
    "invalid session id",
    "session not found",
    "server not initialized",
];

const METHOD_NOT_FOUND: i64 = -32601;

/// The requests that `message`, which may be a batch, claims to answer.
pub fn reply_ids(message: &[u8]) -> Vec<Id> {
    #[derive(Deserialize)]
    struct Head<'a> {
        #[serde(borrow)]
        id: Option<&'a RawValue>,
        method: Option<IgnoredAny>,
    }
    let heads: serde_json::Result<Vec<Head>> = if message.trim_ascii_start().starts_with(b"[") {
        serde_json::from_slice(message)
    } else {
        serde_json::from_slice(message).map(|head| vec![head])
    };
    heads
        .into_iter()
        .flatten()
        .filter(|head| head.method.is_none())
        .filter_map(|head| Id::parse(head.id?))
        .collect()
}

/// Whether this answer to a request within a session says that the session is gone, and so that
/// the request did not run. A 400 counts only if its whole message is a known one, because a tool
/// that did run may mention a session of its own.
pub fn session_is_gone(status: u16, body: &[u8]) -> bool {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    match status {
        404 => json.pointer("/error/code").and_then(Value::as_i64) != Some(METHOD_NOT_FOUND),
        400 => {
            let said = json.pointer("/error/message").or(json.get("error")).and_then(Value::as_str);
            let said =
                said.map_or_else(|| String::from_utf8_lossy(body), Into::into).to_lowercase();
            UNKNOWN_SESSION.contains(&said.trim().trim_start_matches("bad request: "))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_from_the_server_is_no_reply() {
        assert_eq!(reply_ids(br#"{"result":{"id":"x"},"id":"a"}"#), [Id::text("a")]);
        assert_eq!(
            reply_ids(br#" [{"id":"a","method":"ping"},{"id":"b","error":{}}]"#),
            [Id::text("b")]
        );
        assert_eq!(reply_ids(b"ready"), []);
    }

    #[test]
    fn only_a_known_complaint_ends_a_session() {
        let error = |code: i32, message: &str| {
            format!(r#"{{"error":{{"code":{code},"message":"{message}"}}}}"#)
        };
        assert!(session_is_gone(404, b""));
        assert!(session_is_gone(
            400,
            error(-32000, "Bad Request: No valid session ID provided").as_bytes()
        ));
        assert!(session_is_gone(400, b"Invalid session ID\n"));
        assert!(!session_is_gone(404, error(-32601, "Method not found").as_bytes()));
        assert!(!session_is_gone(400, error(-32000, "browser: invalid session id 7").as_bytes()));
        assert!(!session_is_gone(500, b"Session not found"));
    }
}
