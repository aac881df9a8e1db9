//! The little that an HTTP transport must read of an answer. The guard reads the rest.

use bytes::Bytes;

use crate::message::{Id, Object, split_batch};

/// What the official SDKs and their example servers say of a session that they do not know. Each
/// says it before it dispatches the request.
const UNKNOWN_SESSION: &[&str] = &[
    "no valid session id provided",
    "no valid session id or not an initialize request",
    "no valid session id provided and not an initialize request",
    "invalid or missing session id",
    "invalid session id",
    "session not found",
    "server not initialized",
    "invalid or expired session id",
    "session has been terminated",
];

/// Some servers answer a bare 404 to a method that they lack, but not to these.
const ESSENTIAL_METHODS: &[&str] = &["ping", "tools/list", "tools/call"];

const METHOD_NOT_FOUND: &str = "-32601";

/// A message that claims to answer a request.
#[derive(Debug, PartialEq, Eq)]
pub struct Reply {
    /// `None` if its id is null or missing.
    pub id: Option<Id>,
    /// Whether it has an error, and so no result.
    pub is_error: bool,
}

impl Reply {
    /// Whether it answers the request `id`, whichever JSON type it gives that id.
    pub fn answers(&self, id: &Id) -> bool {
        self.id.as_ref().is_some_and(|own| own.is_equivalent(id))
    }
}

/// The replies in `message`, which may be a batch. Repeated keys and bytes that are not UTF-8 do
/// not hide one, since the guard may repair those.
pub fn replies(message: &Bytes) -> Vec<Reply> {
    let mut replies = Vec::new();
    for item in split_batch(message) {
        let text = String::from_utf8_lossy(&item);
        let envelope = Object::of(&text);
        let id = envelope.get("id").and_then(Id::parse);
        let is_error = envelope.get("error").is_some();
        // A log line, or a gateway's complaint, may have an `error` too.
        let is_json_rpc = envelope.has("jsonrpc") || envelope.has("id");
        if is_json_rpc && (is_error || envelope.has("result")) {
            replies.push(Reply { id, is_error });
        }
    }
    replies
}

/// `reply` with `id` in place of its own.
pub fn readdress(reply: &Bytes, id: &Id) -> Bytes {
    Object::of(&String::from_utf8_lossy(reply)).with("id", Some(&id.to_string())).into()
}

/// What an error status says of the session that a message was sent in.
#[derive(Debug, PartialEq, Eq)]
pub enum SessionHint {
    /// Nothing: the message alone has failed.
    None,
    /// The session is gone, and the message was not acted on.
    Gone,
    /// If the session is gone, the request was not acted on. But a tool that ran could have used
    /// these words of a session of its own, or the server may just lack the method.
    ProbablyGone,
    /// The request may have run, and the session may be gone too.
    Unclear,
}

/// Reads an answer with an error status to `request`, which is an id and a method, or to a request
/// of the transport's own. `body` is `None` if it could not be read.
pub fn session_hint(
    status: u16,
    body: Option<&Bytes>,
    request: Option<(&Id, &str)>,
) -> SessionHint {
    let body = match (status, body) {
        (400 | 404, Some(body)) => body,
        (404, None) => return SessionHint::Unclear,
        _ => return SessionHint::None,
    };
    let replies = replies(body);
    let envelope = Object::of_bytes(body);
    let error = envelope.object("error");
    if replies.iter().any(|reply| !reply.is_error) || error.get("code") == Some(METHOD_NOT_FOUND) {
        return SessionHint::None;
    }
    let said = error.text("message").or(envelope.text("error"));
    let is_known = is_unknown_session(&said.unwrap_or_else(|| String::from_utf8_lossy(body)));
    let is_own_reply = request.is_some_and(|(id, _)| replies.iter().any(|reply| reply.answers(id)));
    let may_lack_method = request.is_some_and(|(_, method)| !ESSENTIAL_METHODS.contains(&method));
    match (is_own_reply, is_known, status) {
        (false, false, 404) if may_lack_method => SessionHint::ProbablyGone,
        (false, true, _) | (false, false, 404) => SessionHint::Gone,
        (true, true, _) => SessionHint::ProbablyGone,
        (true, false, 404) => SessionHint::Unclear,
        (_, false, _) => SessionHint::None,
    }
}

/// Only a whole message counts, because a tool that did run may mention a session of its own.
fn is_unknown_session(said: &str) -> bool {
    let said = said.trim().to_lowercase();
    let said = said.trim_start_matches("bad request: ").trim_start_matches("not found: ");
    UNKNOWN_SESSION.contains(&said)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(message: &[u8]) -> Vec<Option<Id>> {
        replies(&Bytes::copy_from_slice(message)).into_iter().map(|reply| reply.id).collect()
    }

    #[test]
    fn a_request_from_the_server_is_no_reply() {
        assert_eq!(ids(br#"{"result":{"id":"x"},"id":"a"}"#), [Some(Id::text("a"))]);
        assert_eq!(
            ids(br#" [{"id":"a","method":"ping"},{"id":"b","error":{}},{"id":null,"error":{}}]"#),
            [Some(Id::text("b")), None]
        );
        assert_eq!(ids(b"ready"), []);
        assert_eq!(ids(br#"{"level":"warn","error":"slow"}"#), []);
    }

    #[test]
    fn a_reply_that_the_guard_can_repair_is_recognised() {
        assert_eq!(ids(br#"{"id":"a","result":{},"id":"a"}"#), [Some(Id::text("a"))]);
        assert_eq!(ids(b"{\"id\":\"a\",\"result\":{\"\xff\":\"\xfe\"}}"), [Some(Id::text("a"))]);
    }

    #[test]
    fn only_a_complaint_that_is_not_the_requests_reply_ends_a_session() {
        let hint = |status, body: &str| {
            session_hint(
                status,
                Some(&body.to_owned().into()),
                Some((&Id::text("7"), "tools/call")),
            )
        };
        let error = |id: &str, code: i32, message: &str| {
            format!(r#"{{"id":{id},"error":{{"code":{code},"message":"{message}"}}}}"#)
        };
        let no_session = "Bad Request: No valid session ID provided";
        assert_eq!(hint(404, ""), SessionHint::Gone);
        assert_eq!(hint(404, r#"{"jsonrpc":"2.0","id":7}"#), SessionHint::Gone);
        assert_eq!(hint(404, &error(r#""server-error""#, -32600, "Expired")), SessionHint::Gone);
        assert_eq!(hint(400, &error("null", -32000, no_session)), SessionHint::Gone);
        assert_eq!(hint(400, "Invalid session ID\n"), SessionHint::Gone);
        assert_eq!(hint(400, &error("7", -32000, no_session)), SessionHint::ProbablyGone);
        assert_eq!(hint(404, &error("7", -32002, "No such file")), SessionHint::Unclear);
        assert_eq!(session_hint(404, None, None), SessionHint::Unclear);
        assert_eq!(hint(404, r#"{"id":7,"result":{}}"#), SessionHint::None);
        assert_eq!(hint(404, &error("null", -32601, "Method not found")), SessionHint::None);
        assert_eq!(hint(400, &error("null", -32000, "tab: invalid session id")), SessionHint::None);
        assert_eq!(hint(500, "Session not found"), SessionHint::None);
    }
}
