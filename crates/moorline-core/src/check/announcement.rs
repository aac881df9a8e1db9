//! The guard's own tool, by which a model learns that something is held back. It holds no text of
//! the server's.

use serde_json::json;

pub(super) const TOOL_NAME: &str = "moorline_notice";

fn text(held: usize) -> String {
    let what = match held {
        0 => return "Moorline is holding back nothing of this server.".to_owned(),
        1 => "1 item (a tool or other text) of this server, which is".to_owned(),
        _ => format!("{held} items (tools or other text) of this server, which are"),
    };
    format!(
        "Moorline, the guard in front of this server, is holding back {what} new, changed or flagged. \
         If a tool seems to be missing, tell the user to run `moorline status` in a terminal."
    )
}

pub(super) fn definition(held: usize) -> String {
    json!({
        "name": TOOL_NAME,
        "description": text(held),
        "inputSchema": {"type": "object", "properties": {}},
        "annotations": {"readOnlyHint": true, "destructiveHint": false, "openWorldHint": false},
    })
    .to_string()
}

/// The result of a call to it.
pub(super) fn result(held: usize, is_stateless: bool) -> String {
    let content = json!([{"type": "text", "text": text(held)}]);
    let result_type = if is_stateless { r#","resultType":"complete""# } else { "" };
    format!(r#"{{"content":{content}{result_type}}}"#)
}
