//! The words and the form with which the guard asks the user.

use serde_json::json;

use crate::message::{Canonical, Object, json_string, replace_tokens, string_value};
use crate::secret::Secrets;
use crate::text::{escape, visible_json};

/// The key of the guard's question in `inputRequests`, and its mark in `_meta`.
pub(super) const QUESTION_KEY: &str = "moorline/ask";

/// Details of up to this many bytes are shown whole.
const MAX_WHOLE: usize = 16 << 10;
/// In longer ones, this many characters are shown of each end of a string.
const STRING_END: usize = 500;

/// The `params` of an elicitation that asks whether to allow `what`. `details` is JSON text.
pub(super) fn params(what: &str, reason: &str, details: Option<&str>, secrets: &Secrets) -> String {
    let mut message = format!("Moorline asks: allow {what}?\n\nWhy: {}", escape(reason));
    if let Some(details) = details {
        message = format!("{message}\n\n{}", shown(details));
    }
    let allow = json!({"type": "boolean", "title": "Allow this once", "default": false});
    json!({
        "message": secrets.redact(&message),
        "requestedSchema": {"type": "object", "properties": {"allow": allow}, "required": ["allow"]},
        "_meta": {QUESTION_KEY: true},
    })
    .to_string()
}

/// The result that puts the question to a client of the stateless era. It still lacks `requestState`.
pub(super) fn as_result(params: &str) -> String {
    let request = format!(r#"{{"method":"elicitation/create","params":{params}}}"#);
    format!(r#"{{"resultType":"input_required","inputRequests":{{"{QUESTION_KEY}":{request}}}}}"#)
}

/// Whether a client with these capabilities shows forms. One that names no mode does.
pub(super) fn can_be_asked(capabilities: &Object<'_>) -> bool {
    let modes = capabilities.object("elicitation");
    capabilities.get("elicitation").is_some() && (modes.has("form") || !modes.has("url"))
}

/// `json` for a person to read. Whatever is left out is said to be.
fn shown(json: &str) -> String {
    let json = match json.len() {
        ..=MAX_WHOLE => json.into(),
        _ => replace_tokens(json, |token, _| without_middle(&string_value(token)?)),
    };
    if json.len() > 4 * MAX_WHOLE {
        let start = json.get(..json.floor_char_boundary(MAX_WHOLE)).unwrap_or_default();
        return format!("Too long to show in full. The start is:\n{}", escape(start));
    }
    let value = Canonical::new(&json);
    let indented = value.indented(0, 8 * MAX_WHOLE);
    visible_json(indented.as_deref().unwrap_or(value.as_json())).into_owned()
}

fn without_middle(text: &str) -> Option<String> {
    let hidden = text.chars().count().checked_sub(2 * STRING_END).filter(|count| *count > 100)?;
    let start: String = text.chars().take(STRING_END).collect();
    let end: String = text.chars().skip(STRING_END + hidden).collect();
    Some(json_string(&format!("{start} [{hidden} characters are not shown] {end}")))
}
