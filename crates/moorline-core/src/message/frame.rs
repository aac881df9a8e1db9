//! The JSON-RPC envelope.

use std::borrow::Cow;

use bytes::Bytes;
use regex::bytes::Regex;
use serde_json::value::RawValue;

use super::json::exact_word;
use super::{Id, MAX_DEPTH, Object, items, scan};

/// How many bytes at each end of an oversized message are searched for its id.
pub const ENDS: usize = 512;

/// The most messages in a batch.
pub const MAX_BATCH: usize = 10_000;

const ENVELOPE: &[&str] = &["jsonrpc", "id", "method", "params", "result", "error"];
const GUARDED_METHODS: &[&str] = &[
    "initialize",
    "server/discover",
    "tools/list",
    "tools/call",
    "notifications/tools/list_changed",
];

/// A message that has one reading.
pub struct Message<'a> {
    /// Its members.
    pub envelope: Object<'a>,
    /// What it is.
    pub kind: Kind<'a>,
}

/// The kinds of message.
pub enum Kind<'a> {
    /// An id and a method.
    Request(Id, Cow<'a, str>),
    /// A method.
    Notification(Cow<'a, str>),
    /// An id and a result.
    Result(Id, Object<'a>),
    /// An error, with no id if the peer could not read the request.
    Error(Option<Id>, &'a RawValue),
}

/// Why some bytes are not a [`Message`]. What follows `: ` in a reason may quote them, and is not logged.
#[derive(Debug)]
pub enum Flaw {
    /// They do not try to be one: a banner or a log line. It may still have an id.
    Noise(Option<Id>),
    /// They are not JSON.
    Broken(String),
    /// They are JSON, but malformed or open to two readings.
    Refused {
        /// The id, if there is exactly one.
        id: Option<Id>,
        /// Whether it is a request or notification, and not a reply.
        has_method: bool,
        /// What is wrong.
        why: String,
    },
}

impl Flaw {
    fn unreadable(bytes: &[u8], why: String) -> Self {
        let tries = match bytes {
            [b'{', rest @ ..] => rest.trim_ascii_start().starts_with(b"\""),
            [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [b'{' | b'[', b'{' | b'"', ..]),
            _ => false,
        };
        // A NUL gives away UTF-16 and binary output.
        if tries || bytes.contains(&0) { Self::Broken(why) } else { Self::Noise(None) }
    }

    /// Refuses a message of more than `limit` bytes, by what its first and last members say of it.
    pub fn oversized(bytes: &[u8], limit: usize) -> Self {
        let (id, simple) =
            (r#""id"\s*:\s*(-?\d+|"[^"\\]*")"#, r#""\w+"\s*:\s*(?:-?\d+|"[^"\\]*")"#);
        let (head, tail) = (bytes.get(..ENDS), bytes.last_chunk::<ENDS>());
        let (head, tail) = (head.unwrap_or(bytes), tail.map_or(bytes, |tail| tail));
        let find = |pattern: String, part| {
            Some(Regex::new(&format!("(?-u){pattern}")).ok()?.captures(part)?.get(1)?.as_bytes())
        };
        let first = |member: &str| find(format!(r"^\s*\{{\s*(?:{simple}\s*,\s*)*{member}"), head);
        let id = first(&format!(r"{id}\s*,"))
            .or_else(|| find(format!(r",\s*{id}\s*(?:,\s*{simple}\s*)*\}}\s*$"), tail));
        Self::Refused {
            id: id.and_then(|id| Id::parse(serde_json::from_slice(id).ok()?)),
            has_method: first(r#""(method|params)""#).is_some(),
            why: format!("it is larger than the limit of {limit} bytes (--max-message)"),
        }
    }
}

impl<'a> Message<'a> {
    /// Reads one message.
    pub fn read(bytes: &'a [u8]) -> Result<Self, Flaw> {
        let text = std::str::from_utf8(bytes)
            .map_err(|_| Flaw::unreadable(bytes, "it is not UTF-8".to_owned()))?;
        let envelope = Object::parse(text).map_err(|error| {
            let why = if text.starts_with('[') {
                format!("it is a batch that is broken, nested or over {MAX_BATCH} messages long")
            } else {
                format!("it is not JSON: {error}")
            };
            Flaw::unreadable(bytes, why)
        })?;
        let is_reply = envelope.has("id") && (envelope.has("result") || envelope.has("error"));
        if !envelope.has("jsonrpc") && !is_reply {
            return Err(Flaw::Noise(envelope.get("id").and_then(Id::parse)));
        }
        match scan(text, MAX_DEPTH).and_then(|()| Self::classify(&envelope)) {
            Ok(kind) => Ok(Self { envelope, kind }),
            Err(why) => {
                let mut ids =
                    envelope.members().filter(|(key, _)| *key == "id").map(|(_, id)| Id::parse(id));
                let id =
                    ids.next().flatten().filter(|id| ids.all(|other| other.as_ref() == Some(id)));
                Err(Flaw::Refused { id, has_method: envelope.has("method") && !is_reply, why })
            }
        }
    }

    fn classify(envelope: &Object<'a>) -> Result<Kind<'a>, String> {
        envelope.exact_keys(ENVELOPE)?;
        let id = envelope
            .get("id")
            .map(|id| Id::parse(id).ok_or("its id is neither a string nor a number"));
        match (id.transpose()?, envelope.get("method"), envelope.get("result"), envelope.get("error")) {
            (id, Some(_), None, None) => {
                let method = envelope.text("method").ok_or("its method is not a string")?;
                exact_word(&method, GUARDED_METHODS)?;
                match id {
                    Some(id) => Ok(Kind::Request(id, method)),
                    None if GUARDED_METHODS.contains(&&*method) && !method.starts_with("notifications/") => {
                        Err(format!("`{method}` has no id"))
                    }
                    None => Ok(Kind::Notification(method)),
                }
            }
            (id, None, None, Some(error)) => Ok(Kind::Error(id, error)),
            (Some(id), None, result, None) if envelope.has("result") => match result.map(RawValue::get) {
                Some(result) if result.starts_with('{') => {
                    Ok(Kind::Result(id, Object::parse(result).map_err(|error| error.to_string())?))
                }
                Some(_) => Err("its result is not an object".to_owned()),
                None => Ok(Kind::Result(id, Object::default())),
            },
            _ => Err("it must have exactly one of `method`, `result` and `error`, and a result needs an id".to_owned()),
        }
    }
}

/// `bytes` without padding or a BOM.
fn trimmed(bytes: &Bytes) -> Bytes {
    bytes.slice_ref(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii())
}

/// The messages in `bytes`: none for a blank line, and each item of a batch.
pub fn split_batch(bytes: &Bytes) -> impl Iterator<Item = Bytes> + use<> {
    let bytes = trimmed(bytes);
    let batch = bytes.starts_with(b"[").then(|| items(&bytes, MAX_BATCH)).flatten();
    let items: Vec<_> =
        batch.into_iter().flatten().map(|item| bytes.slice_ref(item.get().as_bytes())).collect();
    let whole = Some(bytes).filter(|bytes| items.is_empty() && !bytes.is_empty());
    whole.into_iter().chain(items)
}

/// Valid JSON with spaces for its line breaks, which can only be between tokens. A reader with
/// universal newlines would take a CR for the end of one message and the start of another.
pub fn single_line(json: Bytes) -> Bytes {
    match memchr::memchr2(b'\r', b'\n', &json) {
        Some(_) => json
            .iter()
            .map(|&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte })
            .collect(),
        None => json,
    }
}
