//! The guard's question about a call under an `ask` rule, put to the person at the terminal.

use std::io::IsTerminal;

use moorline_core::message::Object;
use moorline_core::text;

use crate::output;

/// The key of `_meta` that marks the guard's questions. The guard removes it from a server's.
const MARK: &str = "moorline/ask";

const ACCEPT: &str = r#"{"action":"accept","content":{"allow":true}}"#;
const DECLINE: &str = r#"{"action":"decline"}"#;
const CANCEL: &str = r#"{"action":"cancel"}"#;

/// Whether the `params` of an elicitation are the guard's.
pub fn is_from_guard(params: &Object<'_>) -> bool {
    params.object("_meta").is_true(MARK)
}

/// The result for an elicitation. A server's own is always declined.
pub async fn answer(params: &Object<'_>) -> &'static str {
    if !is_from_guard(params) {
        return DECLINE;
    }
    // What a script pipes in is not a person's answer.
    if !std::io::stdin().is_terminal() {
        anstream::eprintln!(
            "moorline: this call needs a person's consent, and there is no terminal."
        );
        return CANCEL;
    }
    for line in params.text("message").unwrap_or_default().lines() {
        anstream::eprintln!("{}", text::escape(line));
    }
    let is_allowed = tokio::task::spawn_blocking(|| output::confirm("Allow this call?")).await;
    if is_allowed.unwrap_or(false) { ACCEPT } else { DECLINE }
}
