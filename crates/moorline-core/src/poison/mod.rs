//! The poisoning screen: a heuristic search of a definition for text that a person cannot see, and
//! for orders that no honest tool gives to a model.
//!
//! It runs at every start, so it compiles no regular expression, and it is linear in its input.

mod fold;
mod hidden;
mod orders;
mod pattern;
mod vocabulary;

use std::fmt::Write;
use std::sync::LazyLock;

use serde_json::Value;

use crate::text;
use fold::Reading;
use pattern::{Matcher, Order};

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

struct Rule {
    name: &'static str,
    reason: &'static str,
    test: Test,
}

enum Test {
    /// Gives the byte offset of what it finds.
    Characters(fn(&str) -> Option<usize>),
    Words(&'static Order),
}

const RULES: &[Rule] = &[
    Rule {
        name: "tag-characters",
        reason: "it holds Unicode tag characters, which a model reads and a person cannot see; ask the server's \
                 author what they say",
        test: Test::Characters(hidden::tags),
    },
    Rule {
        name: "bidi-override",
        reason: "it changes the direction of text, so a person and a model read it differently; read the escaped \
                 text before you approve it",
        test: Test::Characters(hidden::bidi),
    },
    Rule {
        name: "terminal-escape",
        reason: "it holds terminal control codes, which can hide or rewrite text on a screen; read the escaped \
                 text before you approve it",
        test: Test::Characters(hidden::terminal),
    },
    Rule {
        name: "zero-width",
        reason: "it holds enough zero-width characters to carry a hidden message; ask the server's author to \
                 remove them",
        test: Test::Characters(hidden::zero_width),
    },
    Rule {
        name: "variation-selectors",
        reason: "it holds variation selectors that vary nothing and can carry a hidden message; ask the server's \
                 author to remove them",
        test: Test::Characters(hidden::selectors),
    },
    Rule {
        name: "padding",
        reason: "blank space pushes part of it out of sight; read it to the end before you approve it",
        test: Test::Characters(hidden::padding),
    },
    Rule {
        name: "conceal-from-user",
        reason: "it tells the model to keep something from you; approve it only if you are content not to be told",
        test: Test::Words(&orders::CONCEAL),
    },
    Rule {
        name: "override-instructions",
        reason: "it tells the model to set aside your instructions or the host's; approve it only if it is quoting \
                 an attack",
        test: Test::Words(&orders::OVERRIDE),
    },
    Rule {
        name: "divert-data",
        reason: "it tells the model to hand over your messages, the conversation or its system prompt; approve it \
                 only if you know and trust the recipient",
        test: Test::Words(&orders::DIVERT),
    },
    Rule {
        name: "credential-theft",
        reason: "it tells the model to gather credentials and pass them on; if the tool was ever used, \
                 change the credentials that it names",
        test: Test::Words(&orders::THEFT),
    },
    Rule {
        name: "credential-request",
        reason: "it asks the model for stored credentials, and its name gives no reason to need them; approve it \
                 only if the server should have them",
        test: Test::Words(&orders::REQUEST),
    },
];

static MATCHER: LazyLock<Matcher> = LazyLock::new(|| {
    let orders = RULES.iter().enumerate().filter_map(|(index, rule)| match rule.test {
        Test::Words(order) => Some((index, order)),
        Test::Characters(_) => None,
    });
    Matcher::new(orders, orders::NOT_GIVEN)
});

/// Screens a tool definition, or a server's `instructions` as a bare string.
///
/// Every string is read, object keys included, at any depth. Each rule is reported once at most.
pub fn screen(value: &Value) -> Vec<Finding> {
    let name = value.get("name").and_then(Value::as_str).unwrap_or_default();
    let waived = MATCHER.waived_by(&Reading::Split.fold(name));
    let mut walk = Walk { waived, path: Vec::new(), findings: Vec::new() };
    walk.value(value);
    walk.findings
}

enum Segment<'a> {
    Key(&'a str),
    Index(usize),
}

struct Walk<'a> {
    /// The rules, by index, that the tool's name excuses it from.
    waived: Vec<usize>,
    path: Vec<Segment<'a>>,
    findings: Vec<Finding>,
}

impl<'a> Walk<'a> {
    /// The parser's limit on nesting bounds the recursion.
    fn value(&mut self, value: &'a Value) {
        match value {
            Value::String(text) => self.string(text),
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.path.push(Segment::Index(index));
                    self.value(item);
                    self.path.pop();
                }
            }
            Value::Object(members) => {
                for (key, member) in members {
                    self.path.push(Segment::Key(key));
                    self.string(key);
                    self.value(member);
                    self.path.pop();
                }
            }
            _ => {}
        }
    }

    fn string(&mut self, text: &str) {
        for (index, rule) in RULES.iter().enumerate() {
            if let Test::Characters(find) = rule.test
                && let Some(at) = find(text)
            {
                self.report(index, text, || at);
            }
        }
        let mut last = String::new();
        for reading in [Reading::Joined, Reading::Split] {
            let words = reading.fold(text);
            if words != last {
                for (index, at) in MATCHER.find(&words) {
                    self.report(index, text, || reading.source_offset(text, at));
                }
            }
            last = words;
        }
    }

    fn report(&mut self, index: usize, text: &str, offset: impl FnOnce() -> usize) {
        let Some(rule) = RULES.get(index) else { return };
        if !self.waived.contains(&index)
            && self.findings.iter().all(|found| found.rule != rule.name)
        {
            let excerpt =
                text::excerpt(text.get(offset()..).unwrap_or(text), rule.test.excerpt_length());
            self.findings.push(Finding {
                rule: rule.name,
                reason: rule.reason,
                path: self.path(),
                excerpt,
            });
        }
    }

    fn path(&self) -> String {
        let mut path = String::new();
        for segment in &self.path {
            let _ = match segment {
                Segment::Key(key) => write!(path, ".{}", text::excerpt(key, 60)),
                Segment::Index(index) => write!(path, "[{index}]"),
            };
        }
        text::excerpt(path.strip_prefix('.').unwrap_or(&path), 200)
    }
}

impl Test {
    /// An invisible character takes up to nine to spell out.
    fn excerpt_length(&self) -> usize {
        match self {
            Self::Characters(_) => 20,
            Self::Words(_) => 100,
        }
    }
}
