//! What passes between the guard and a transport.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use crate::Error;

/// The id of a request. `1`, `1.0` and `"1"` are three ids; `"a"` and `"\u0061"` are one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(Arc<str>);

impl Id {
    /// Reads an id from its JSON text, which is a string or a number.
    pub fn parse(json: &str) -> Option<Self> {
        match json.bytes().next()? {
            b'"' => Some(Self::text(&serde_json::from_str::<String>(json).ok()?)),
            b'-' | b'0'..=b'9' => Some(Self(json.into())),
            _ => None,
        }
    }

    /// The id that is this number.
    pub(crate) fn number(number: u64) -> Self {
        Self(number.to_string().into())
    }

    /// Whether it is a string.
    pub(crate) fn is_text(&self) -> bool {
        self.0.starts_with('"')
    }

    /// The id as JSON text.
    pub(crate) fn as_json(&self) -> &str {
        &self.0
    }

    /// Its length as JSON text.
    pub(crate) fn size(&self) -> usize {
        self.0.len()
    }

    /// The id that is this string.
    pub fn text(text: &str) -> Self {
        Self(serde_json::Value::from(text).to_string().into())
    }

    /// The number that this id stands for, if that is spelled otherwise: `1` for `"1"` and for `1.0`.
    /// Some servers send an id back with another JSON type.
    pub(crate) fn respelled(&self) -> Option<Self> {
        // Nearly every id is a plain integer.
        if self.0.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        self.as_plain_number()
    }

    #[cold]
    fn as_plain_number(&self) -> Option<Self> {
        let digits = self.0.trim_matches('"').trim();
        // Floating point cannot tell large integers apart.
        let number = match digits.parse::<i128>() {
            Ok(integer) => integer.to_string(),
            Err(_) => digits.parse::<f64>().ok().filter(|number| number.is_finite())?.to_string(),
        };
        (*number != *self.0).then(|| Self(number.into()))
    }

    /// Whether a peer may have meant `other` by this id: `1`, `1.0` and `"1"` are equivalent.
    pub fn is_equivalent(&self, other: &Id) -> bool {
        self.respelled().as_ref().unwrap_or(self) == other.respelled().as_ref().unwrap_or(other)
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
            let id = |json| Id::parse(json).unwrap();
            id(this).is_equivalent(&id(that))
        };
        for same in ["1", "1.0", "1e0", r#""1""#, r#""1.0""#] {
            assert!(equivalent("1", same) && equivalent(same, "1"), "{same}");
        }
        assert!(equivalent(r#""a""#, r#""\u0061""#));
        assert!(!equivalent("1", "2") && !equivalent("1", r#""a""#) && !equivalent("0", r#""""#));
        assert!(!equivalent("9007199254740993", "9007199254740992"));
    }
}
