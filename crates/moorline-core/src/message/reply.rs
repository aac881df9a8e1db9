//! The messages that the guard writes itself.

use bytes::Bytes;
use serde_json::json;

use super::object::{as_text, edit};
use super::wire::Id;
use crate::Error;

/// JSON-RPC's code for text that is not JSON.
pub const PARSE_ERROR: i32 = -32700;
/// JSON-RPC's code for a malformed request.
pub const INVALID_REQUEST: i32 = -32600;
/// JSON-RPC's code for a method that the peer lacks.
pub const METHOD_NOT_FOUND: i32 = -32601;
/// JSON-RPC's code for malformed parameters.
pub const INVALID_PARAMS: i32 = -32602;
/// JSON-RPC's code for any other failure.
pub const INTERNAL_ERROR: i32 = -32603;

/// The key in a result's `_meta` that tells the guard's refusal from a tool's own error.
pub const BLOCKED: &str = "moorline/blocked";
/// The key beside [`BLOCKED`] that says that the tool did run, and only its result was withheld.
pub const RAN: &str = "moorline/ran";

/// An error reply whose `error` member is this JSON text.
#[cold]
pub(crate) fn raw_error(id: Option<&Id>, error: &str) -> Bytes {
    let id = id.map_or("null".to_owned(), Id::to_string);
    format!(r#"{{"jsonrpc":"2.0","id":{id},"error":{error}}}"#).into()
}

/// An error reply.
#[cold]
pub fn error(id: Option<&Id>, code: i32, message: &str) -> Bytes {
    raw_error(id, &json!({"code": code, "message": message}).to_string())
}

/// The error reply that reports `error`. Its `data.moorline` is the name of the error's class.
#[cold]
pub fn failure(id: &Id, error: &Error) -> Bytes {
    let error = json!({"code": INTERNAL_ERROR, "message": error.to_string(), "data": {"moorline": error.name()}});
    raw_error(Some(id), &error.to_string())
}

/// A reply whose `result` member is this JSON text.
#[cold]
pub(crate) fn result(id: &Id, result: &str) -> Bytes {
    format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{result}}}"#).into()
}

/// A request, or with no id a notification. `params` is JSON text. Empty ones are left out, as the
/// SDKs do, because some servers refuse them.
#[cold]
pub(crate) fn request(id: Option<&Id>, method: &str, params: &str) -> Bytes {
    let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
    let params = if params == "{}" { String::new() } else { format!(r#","params":{params}"#) };
    format!(r#"{{"jsonrpc":"2.0",{id}"method":"{method}"{params}}}"#).into()
}

/// `reply` with another id.
#[cold]
pub(crate) fn with_id(reply: &[u8], id: &Id) -> Bytes {
    edit(as_text(reply), &["id"], Some(&id.to_string())).into()
}
