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

/// The rules of the release that wrote locks of format 1.
const FORMAT_1_RULES: [&str; 11] = [
    "tag-characters",
    "bidi-override",
    "terminal-escape",
    "zero-width",
    "variation-selectors",
    "padding",
    "conceal-from-user",
    "override-instructions",
    "divert-data",
    "credential-theft",
    "credential-request",
];

impl Finding {
    /// Whether its rule was already applied to the pins of a lock of format 1.
    pub(crate) fn is_known_to_format_1(&self) -> bool {
        FORMAT_1_RULES.contains(&self.rule)
    }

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
