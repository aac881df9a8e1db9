//! The messages that the guard writes itself.

use bytes::Bytes;
use serde_json::json;
use serde_json::value::RawValue;

use super::{Id, Object};
use crate::Error;

/// JSON-RPC's code for text that is not JSON.
pub const PARSE_ERROR: i32 = -32700;
/// JSON-RPC's code for a malformed request.
pub const INVALID_REQUEST: i32 = -32600;
/// JSON-RPC's code for malformed parameters.
pub const INVALID_PARAMS: i32 = -32602;
/// JSON-RPC's code for any other failure.
pub const INTERNAL_ERROR: i32 = -32603;

/// The key in a result's `_meta` that tells the guard's refusal from a tool's own error.
pub const BLOCKED: &str = "moorline/blocked";

/// An error reply whose `error` member is this JSON text.
pub(crate) fn raw_error(id: Option<&Id>, error: &str) -> Bytes {
    let id = id.map_or("null".to_owned(), Id::to_string);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#).into()
}

/// An error reply.
pub fn error(id: Option<&Id>, code: i32, message: &str) -> Bytes {
    raw_error(id, &json!({"code": code, "message": message}).to_string())
}

/// The error reply that reports `error`. Its `data.moorline` is the name of the error's class.
pub fn failure(id: &Id, error: &Error) -> Bytes {
    let error = json!({"code": INTERNAL_ERROR, "message": error.to_string(), "data": {"moorline": error.name()}});
    raw_error(Some(id), &error.to_string())
}

/// A server's `error` without the member that marks the guard's own, if it has that.
pub(crate) fn without_mark(error: &RawValue) -> Option<String> {
    let error = Object::of(Some(error));
    let data = Some(error.object("data")).filter(|data| data.has("moorline"))?;
    Some(error.with("data", Some(&data.with("moorline", None))))
}

/// The tool result that stands for a call that was refused.
pub(crate) fn blocked(id: &Id, text: &str, stateless: bool) -> Bytes {
    let content = json!([{"type": "text", "text": text}]);
    let result_type = if stateless { r#","resultType":"complete""# } else { "" };
    let result = format!(
        r#"{{"content":{content},"isError":true,"_meta":{{"{BLOCKED}":true}}{result_type}}}"#
    );
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#).into()
}

/// A request, or with no id a notification. `params` is JSON text.
pub(crate) fn request(id: Option<&Id>, method: &str, params: &str) -> Bytes {
    let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
    format!(r#"{{"jsonrpc":"2.0",{id}"method":"{method}","params":{params}}}"#).into()
}

/// `reply` as the answer to another request.
pub(crate) fn with_id(reply: &Bytes, id: &Id) -> Bytes {
    Object::of_bytes(reply).with("id", Some(&id.to_string())).into()
}

/// `reply` with one member of its result replaced or removed.
pub(crate) fn with_result(reply: &Bytes, name: &str, replacement: Option<&str>) -> Bytes {
    let envelope = Object::of_bytes(reply);
    envelope.with("result", Some(&envelope.object("result").with(name, replacement))).into()
}
