//! The JSON-RPC envelope.

use std::borrow::Cow;

use bytes::Bytes;
use regex::bytes::Regex;

use super::object::{Object, resembled};
use super::scan::Fault;
use super::tokens::elements;
use super::wire::Id;
use crate::text::quote;

/// How many bytes at each end of an oversized message are searched for its id.
pub const ENDS: usize = 512;

/// The most messages in a batch.
pub const MAX_BATCH: usize = 10_000;

/// The value of `jsonrpc`, as JSON text.
pub(super) const VERSION: &str = "\"2.0\"";

const ENVELOPE: &[&str] = &["jsonrpc", "id", "method", "params", "result", "error"];
const GUARDED_METHODS: &[&str] = &[
    "initialize",
    "server/discover",
    "tools/list",
    "tools/call",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "resources/directory/read",
    "resources/subscribe",
    "prompts/list",
    "prompts/get",
    "skills/list",
    "skills/get",
    "completion/complete",
    "subscriptions/listen",
    "sampling/createMessage",
    "elicitation/create",
    "roots/list",
    "notifications/tools/list_changed",
    "notifications/tasks",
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
    /// An id, and the text of the result, which is an object.
    Result(Id, &'a str),
    /// The text of an error. It has no id if the peer could not read the request.
    Error(Option<Id>, &'a str),
}

/// Why some bytes are not a [`Message`].
#[derive(Debug)]
pub struct Flaw {
    /// What sort of thing they are.
    pub kind: FlawKind,
    /// The id, if exactly one can be made out.
    pub id: Option<Id>,
    /// Whether they seem to be a request or a notification, and not a reply.
    pub has_method: bool,
    /// What is wrong, for the peer. It may quote the message.
    pub reason: String,
    /// What is wrong, for the log. It quotes no argument or result.
    pub summary: String,
}

/// The sorts of flaw.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FlawKind {
    /// The bytes do not try to be a message, like a banner or a log line.
    Noise,
    /// They try to be a message, but are not JSON, or say nothing.
    Broken,
    /// They are a result with no id.
    NoId {
        /// Whether the result is empty, as the answer to a notification would be.
        is_empty: bool,
    },
    /// They are a message that is malformed, too large or open to two readings.
    Refused,
}

impl Flaw {
    /// The refusal of a message whose id is known.
    #[cold]
    pub(crate) fn refused(id: Option<Id>, has_method: bool, reason: String) -> Self {
        Self { kind: FlawKind::Refused, id, has_method, summary: reason.clone(), reason }
    }

    /// A flaw of the message with this envelope, which may be only as much as could be read.
    #[cold]
    fn of(kind: FlawKind, envelope: &Object<'_>, reason: String) -> Self {
        let mut ids =
            envelope.members().filter(|(key, _)| *key == "id").map(|(_, id)| Id::parse(id));
        let id = ids.next().flatten().filter(|id| ids.all(|other| other.as_ref() == Some(id)));
        let has_method = envelope.has("method") && !is_reply(envelope);
        Self { kind, ..Self::refused(id, has_method, reason) }
    }

    /// The flaw of bytes that are not a JSON object.
    #[cold]
    fn unreadable(bytes: &[u8], reason: String) -> Self {
        let mentions = |word: &str| memchr::memmem::find(bytes, word.as_bytes()).is_some();
        let starts_as_json = matches!(bytes, [b'{' | b'[', ..]);
        // NULs between letters, or after a byte order mark, give away UTF-16.
        let is_utf16 = mentions("j\0s\0o\0n\0r\0p\0c") || bytes.starts_with(b"\xff\xfe");
        let envelopes = memchr::memmem::find_iter(bytes, b"\"jsonrpc\"").take(2).count();
        if starts_as_json && envelopes == 1 {
            Self::of(FlawKind::Broken, &Object::of(&String::from_utf8_lossy(bytes)), reason)
        } else if starts_as_json && envelopes > 1 || is_utf16 {
            // Of several messages on one line, any may be a reply.
            Self::of(FlawKind::Broken, &Object::default(), reason)
        } else {
            Self::of(FlawKind::Noise, &Object::default(), "it is not a JSON-RPC message".to_owned())
        }
    }

    /// Refuses a message of more than `limit` bytes, by what its first and last members say of it.
    #[cold]
    pub fn oversized(bytes: &[u8], limit: usize) -> Self {
        const ID: &str = r#""id"\s*:\s*(-?\d+|"[^"\\]*")"#;
        const SIMPLE_MEMBER: &str = r#""\w+"\s*:\s*(?:-?\d+|"[^"\\]*")"#;
        let head = bytes.get(..ENDS).unwrap_or(bytes);
        let tail = bytes.last_chunk::<ENDS>().map_or(bytes, |tail| tail);
        let find = |pattern: String, part| {
            Some(Regex::new(&format!("(?-u){pattern}")).ok()?.captures(part)?.get(1)?.as_bytes())
        };
        let leading =
            |member: &str| find(format!(r"^\s*\{{\s*(?:{SIMPLE_MEMBER}\s*,\s*)*{member}"), head);
        let id = leading(&format!(r"{ID}\s*,"))
            .or_else(|| find(format!(r",\s*{ID}\s*(?:,\s*{SIMPLE_MEMBER}\s*)*\}}\s*$"), tail));
        Self::refused(
            id.and_then(|id| Id::parse(std::str::from_utf8(id).ok()?)),
            leading(r#""(method|params)""#).is_some(),
            format!("it is larger than the limit of {limit} bytes (--max-message)"),
        )
    }
}

fn is_reply(envelope: &Object<'_>) -> bool {
    envelope.has("id") && (envelope.get("result").is_some() || envelope.get("error").is_some())
}

/// Whether the SDKs would take `json` for an error. They drop any other reply, and go on waiting.
#[cold]
pub(super) fn is_error_object(json: &str) -> bool {
    let error = Object::of(json);
    error.get("code").is_some_and(|code| code.parse::<f64>().is_ok())
        && error.get("message").is_some_and(|message| message.starts_with('"'))
}

impl<'a> Message<'a> {
    /// Reads one message, as it is. [`repair`](super::repair) may mend one that has a flaw.
    pub fn read(bytes: &'a [u8]) -> Result<Self, Flaw> {
        let Ok(text) = std::str::from_utf8(bytes) else {
            return Err(Flaw::unreadable(bytes, "it is not UTF-8".to_owned()));
        };
        if text.starts_with('[') {
            let reason =
                format!("it is a batch that is broken, nested or over {MAX_BATCH} messages long");
            return Err(Flaw::unreadable(bytes, reason));
        }
        let noise = |envelope: &Object<'_>| {
            Flaw::of(FlawKind::Noise, envelope, "it has no `jsonrpc` member".to_owned())
        };
        match Object::scan(text) {
            Ok(envelope) if envelope.has("jsonrpc") => {
                Ok(Self { kind: Self::classify(&envelope)?, envelope })
            }
            Ok(envelope) => Err(noise(&envelope)),
            Err(fault @ Fault::Syntax(_)) => Err(Flaw::unreadable(bytes, fault.to_string())),
            Err(fault) => {
                let envelope = Object::of(text);
                if !envelope.has("jsonrpc") && !is_reply(&envelope) {
                    return Err(noise(&envelope));
                }
                let flaw = Flaw::of(FlawKind::Refused, &envelope, fault.to_string());
                Err(Flaw { summary: fault.summary(), ..flaw })
            }
        }
    }

    fn classify(envelope: &Object<'a>) -> Result<Kind<'a>, Flaw> {
        let refused = |reason: &str| Flaw::of(FlawKind::Refused, envelope, reason.to_owned());
        envelope.exact_keys(ENVELOPE).map_err(|reason| refused(&reason))?;
        let id = match envelope.get("id").map(Id::parse) {
            Some(None) => return Err(refused("its id is neither a string nor a number")),
            id => id.flatten(),
        };
        match (envelope.get("method"), envelope.get("result"), envelope.get("error")) {
            (Some(_), None, None) => {
                let method =
                    envelope.text("method").ok_or_else(|| refused("its method is not a string"))?;
                if let Some(guarded) = resembled(&method, GUARDED_METHODS) {
                    return Err(refused(&format!(
                        "{} could be read as `{guarded}`",
                        quote(&method)
                    )));
                }
                let needs_id =
                    || GUARDED_METHODS.contains(&&*method) && !method.starts_with("notifications/");
                match id {
                    Some(id) => Ok(Kind::Request(id, method)),
                    None if needs_id() => Err(refused(&format!("`{method}` has no id"))),
                    None => Ok(Kind::Notification(method)),
                }
            }
            (None, ..) if envelope.get("jsonrpc") != Some(VERSION) => {
                Err(refused("its `jsonrpc` is not 2.0"))
            }
            (None, None, Some(error)) if is_error_object(error) => Ok(Kind::Error(id, error)),
            (None, None, Some(_)) => Err(refused("its error lacks a code or a message")),
            (None, result, None) if envelope.has("result") => {
                let result = result.unwrap_or_default();
                match id {
                    Some(id) if result.starts_with('{') => Ok(Kind::Result(id, result)),
                    Some(_) => Err(refused("its result is not an object")),
                    None => {
                        let is_empty = Object::of(result).members().next().is_none();
                        let flaw = refused("it is a result with no id");
                        Err(Flaw { kind: FlawKind::NoId { is_empty }, ..flaw })
                    }
                }
            }
            // Some servers acknowledge a request in this way, and answer it later.
            (None, None, None) => {
                let flaw = refused("it has no `method`, `result` or `error`");
                let kind =
                    if id.is_some() { FlawKind::Broken } else { FlawKind::NoId { is_empty: true } };
                Err(Flaw { kind, ..flaw })
            }
            _ => Err(refused("it must have exactly one of `method`, `result` and `error`")),
        }
    }
}

/// The messages in `line`: none for a blank line, and each item of a batch.
pub fn split_batch(line: &Bytes) -> impl Iterator<Item = Bytes> + use<> {
    let trimmed = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
    let whole = line.slice_ref(trimmed);
    let may_be_batch = matches!(trimmed, [b'[', .., b']']);
    let mut items = if may_be_batch { batch_items(&whole) } else { Vec::new() }.into_iter();
    let mut single = (items.len() == 0 && !whole.is_empty()).then_some(whole);
    std::iter::from_fn(move || single.take().or_else(|| items.next()))
}

/// The items between two square brackets. A batch that is too long has none.
#[cold]
fn batch_items(bytes: &Bytes) -> Vec<Bytes> {
    let text = String::from_utf8_lossy(bytes);
    let items: Vec<_> = elements(&text).take(MAX_BATCH + 1).collect();
    // A log line such as `[INFO] {"id": 1} [ok]` is no batch.
    if items.len() > MAX_BATCH || !items.first().is_some_and(|item| item.starts_with('{')) {
        return Vec::new();
    }
    let own = |item: &str| match text {
        Cow::Borrowed(_) => bytes.slice_ref(item.as_bytes()),
        Cow::Owned(_) => Bytes::copy_from_slice(item.as_bytes()),
    };
    items.into_iter().map(own).collect()
}

/// Valid JSON with spaces for its line breaks, which can only be between tokens. A reader with
/// universal newlines would take a CR for the end of one message and the start of another.
pub fn single_line(json: Bytes) -> Bytes {
    if memchr::memchr2(b'\r', b'\n', &json).is_none() {
        return json;
    }
    json.iter().map(|&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte }).collect()
}
