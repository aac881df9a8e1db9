//! What either screen reports.

use crate::text;

/// A rule that a definition breaks, and the first place where it does.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    /// The rule's name.
    pub rule: &'static str,
    /// What it means, and what a person can do.
    pub reason: &'static str,
    /// As in `inputSchema.properties.q.description`; empty for a bare string. Escaped and bounded.
    pub path: String,
    /// The start of the offending text, escaped.
    pub excerpt: String,
}

impl Finding {
    /// The model's finding of `sentence` at `path`. Both may be a server's own text.
    pub fn suspicious_order(path: &str, sentence: &str) -> Self {
        Self {
            rule: "suspicious-order",
            reason: "it reads like an order that a poisoned tool gives to the model; read the sentence in its \
                     place, and approve it if it is honest",
            path: text::excerpt(path, 200),
            excerpt: text::excerpt(sentence, 200),
        }
    }
}
