//! What passes between the guard and a transport.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::value::RawValue;

use crate::Error;

/// The id of a request. `1`, `1.0` and `"1"` are three ids; `"a"` and `"\u0061"` are one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(Arc<str>);

impl Id {
    /// Reads an id, which is a string or a number.
    pub fn parse(raw: &RawValue) -> Option<Self> {
        match raw.get().bytes().next()? {
            b'"' => Some(Self::text(&serde_json::from_str::<String>(raw.get()).ok()?)),
            b'-' | b'0'..=b'9' => Some(Self(raw.get().into())),
            _ => None,
        }
    }

    /// Its length as JSON text.
    pub(crate) fn size(&self) -> usize {
        self.0.len()
    }

    /// The id that is this string.
    pub fn text(text: &str) -> Self {
        Self(serde_json::Value::from(text).to_string().into())
    }

    /// Whether a peer may have meant `other` by this id, because it gives ids another JSON type:
    /// `1`, `1.0` and `"1"` are equivalent. Two strings are equivalent only if they are equal.
    pub fn is_equivalent(&self, other: &Id) -> bool {
        if self.0.starts_with('"') && other.0.starts_with('"') {
            return self == other;
        }
        let (this, that) = (self.0.trim_matches('"'), other.0.trim_matches('"'));
        // Floating point cannot tell large integers apart.
        if let (Ok(this), Ok(that)) = (this.parse::<i128>(), that.parse::<i128>()) {
            return this == that;
        }
        match (serde_json::from_str::<f64>(this), serde_json::from_str::<f64>(that)) {
            (Ok(this), Ok(that)) => this == that,
            _ => this == that,
        }
    }
}

/// The id as JSON text.
impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A message on its way to the server.
#[derive(Debug, Clone)]
pub struct Outgoing {
    /// One JSON object, with no line break in it.
    pub bytes: Bytes,
    /// What the message is.
    pub role: Role,
    /// The `MCP-Protocol-Version` header: the version in the message's `_meta`, else the one that
    /// the handshake agreed on. `None` for `initialize`, and unless the transport is Streamable HTTP.
    pub protocol_version: Option<Arc<str>>,
    /// Whether the message belongs to the stateless era, which has no sessions or resumption.
    pub stateless: bool,
    /// More headers for Streamable HTTP, with their values encoded: `Mcp-Method`, `Mcp-Name`,
    /// `Mcp-Param-*`, and `Cache-Control` on the guard's own listings.
    pub headers: Vec<(String, String)>,
}

/// What a transport needs to know about a message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// The `initialize` request, which starts a new server session.
    Initialize(Id),
    /// `notifications/initialized`.
    Initialized,
    /// Any other request.
    Request {
        /// Its id.
        id: Id,
        /// Whether it only reads (a listing, a ping), so that sending it twice does no harm.
        repeatable: bool,
    },
    /// `notifications/cancelled` for this request.
    Cancel(Id),
    /// Another notification, or a reply to the server.
    Other,
}

/// What a transport reports to the guard.
#[derive(Debug)]
pub enum ServerEvent {
    /// One line, event or body from the server, unread.
    Message(Bytes),
    /// The exchange that carried this request is over. If the request is still open, the guard
    /// answers it with the error; otherwise nothing happens.
    Failed(Id, Error),
    /// The server answered this request with an HTTP error status and this body. If the body holds
    /// a JSON-RPC error, whatever its id, that is the answer; otherwise the given error is.
    Rejected(Id, Bytes, Error),
    /// The server's session is gone. The guard redoes the handshake before its next request.
    SessionLost,
    /// This request did not run because its session was gone; it follows `SessionLost`. The guard
    /// checks it and sends it again, once.
    TurnedAway(Id),
    /// The server is gone or refused, and the session ends.
    Closed(Error),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_equivalent_across_json_types() {
        let equivalent = |this: &str, that: &str| {
            let id = |json| Id::parse(serde_json::from_str(json).unwrap()).unwrap();
            id(this).is_equivalent(&id(that))
        };
        for same in ["1", "1.0", "1e0", r#""1""#, r#""1.0""#] {
            assert!(equivalent("1", same) && equivalent(same, "1"), "{same}");
        }
        assert!(equivalent(r#""a""#, r#""\u0061""#));
        assert!(!equivalent("1", "2") && !equivalent("1", r#""a""#) && !equivalent("0", r#""""#));
        assert!(!equivalent(r#""1""#, r#""1.0""#));
        assert!(!equivalent("9007199254740993", "9007199254740992"));
    }
}
