//! Has the trained model read each string of a definition.

use std::ops::ControlFlow;

use moorline_classifier::{Budget, Context, Siblings, Verdict, scan};
use serde_json::Value;

use super::finding::Finding;
use super::walk::for_each_string;

const UNREAD: &str =
    "the listing has more text than the screen reads; read the rest before you approve it";

/// Each suspicion holds a pointer, which can be as long as the definition, so their number is bounded.
const MAX_SUSPICIONS: usize = 64;

/// A string that the model does not pass as clean.
#[derive(Debug, Clone, PartialEq)]
pub struct Suspicion {
    /// A JSON pointer (RFC 6901) to the string; empty for a bare string.
    pub pointer: String,
    /// Whether the string is the object key at `pointer`, and not its value.
    pub in_key: bool,
    /// Where the suspicious text starts, in bytes. The text before it is clean.
    pub offset: usize,
    /// Its rule is `suspicious-order`, and its excerpt is the sentence.
    pub finding: Finding,
}

/// Finds the first suspicious window in each string of a tool, a bare string or any other definition.
///
/// Text that `budget` does not cover is suspicious from where reading stopped. A key cannot be cut, so a
/// suspicion of a key condemns the whole of `value`, and nothing after it is read. A value with too many
/// suspicious strings gets such a suspicion too.
pub fn suspicions(value: &Value, siblings: &Siblings, budget: &mut Budget) -> Vec<Suspicion> {
    let context = Context::new(value, siblings);
    let mut found = Vec::new();
    for_each_string(value, |text, place| {
        let (offset, finding) = match scan(text, &context, budget) {
            Verdict::Clean => return ControlFlow::Continue(()),
            Verdict::Suspicious { offset, sentence } => {
                (offset, Finding::suspicious_order(&place.path(), sentence))
            }
            Verdict::Unread { offset } => {
                let finding =
                    Finding::suspicious_order(&place.path(), text.get(offset..).unwrap_or(text));
                (offset, Finding { reason: UNREAD, ..finding })
            }
        };
        let key = if found.len() < MAX_SUSPICIONS { None } else { place.enclosing_key() };
        let (place, offset) = match &key {
            Some(key) => (key, 0),
            None => (place, offset),
        };
        found.push(Suspicion { pointer: place.pointer(), in_key: place.is_key, offset, finding });
        if place.is_key { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    found
}
