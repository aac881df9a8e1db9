//! The tokens of a JSON text. Nothing here checks the grammar: on text that is not JSON, the
//! functions still end, and their results mean little.

use std::borrow::Cow;
use std::sync::LazyLock;

use moorline_text::json::{closing_quote, has_escape};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::text::pattern;

/// Yields each bracket, string and literal as its text. Commas, colons and white space are skipped.
pub(super) struct Tokens<'a> {
    json: &'a str,
    at: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(json: &'a str) -> Self {
        Self { json, at: 0 }
    }

    /// The next token, unless it closes the array or object that is being read.
    pub fn next_inside(&mut self) -> Option<&'a str> {
        self.next().filter(|token| !matches!(*token, "]" | "}"))
    }

    /// The whole text of the next value, unless the array or object that is being read ends first.
    pub fn next_value(&mut self) -> Option<&'a str> {
        let first = self.next_inside()?;
        if !matches!(first, "[" | "{") {
            return Some(first);
        }
        let (start, bytes) = (self.at - 1, self.json.as_bytes());
        let mut depth = 1_usize;
        while depth > 0
            && let Some(byte) = bytes.get(self.at)
        {
            self.at += 1;
            match byte {
                b'"' => self.at = end_of_string(bytes, self.at),
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
        }
        self.json.get(start..self.at)
    }

    /// Whether the latest token is followed by a colon.
    pub fn is_at_key(&self) -> bool {
        self.json.get(self.at..).is_some_and(|rest| rest.trim_ascii_start().starts_with(':'))
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let bytes = self.json.as_bytes();
        while is_separator(*bytes.get(self.at)?) {
            self.at += 1;
        }
        let start = self.at;
        self.at += 1;
        match bytes.get(start)? {
            b'"' => self.at = end_of_string(bytes, self.at),
            b'[' | b']' | b'{' | b'}' => {}
            _ => {
                let ends_literal = |byte: u8| is_separator(byte) || matches!(byte, b']' | b'}');
                while bytes.get(self.at).is_some_and(|byte| !ends_literal(*byte)) {
                    self.at += 1;
                }
            }
        }
        self.json.get(start..self.at)
    }
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':')
}

/// The offset just after the quote that closes the string whose content starts at `at`.
fn end_of_string(bytes: &[u8], at: usize) -> usize {
    bytes.get(at..).and_then(closing_quote).map_or(bytes.len(), |offset| at + offset + 1)
}

/// The value of a JSON string. It is `None` for any other token, and for a string that is not valid
/// Unicode.
pub(super) fn strict_string(token: &str) -> Option<Cow<'_, str>> {
    let content = token.strip_prefix('"')?.strip_suffix('"')?;
    if has_escape(content) {
        return serde_json::from_str(token).ok().map(Cow::Owned);
    }
    Some(content.into())
}

/// The value of a JSON string. Half of a surrogate pair, which JavaScript leaves when it cuts a
/// string, reads as U+FFFD.
pub(crate) fn string_value(token: &str) -> Option<Cow<'_, str>> {
    if !token.starts_with('"') {
        return None;
    }
    strict_string(token).or_else(|| mended_string(token))
}

#[cold]
fn mended_string(token: &str) -> Option<Cow<'_, str>> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i-u)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\\\")
    });
    let whole = ESCAPE.replace_all(token, |found: &Captures<'_>| match found.get(1) {
        Some(_half) => "\\ufffd".to_owned(),
        None => found.get_match().as_str().to_owned(),
    });
    serde_json::from_str(&whole).ok().map(Cow::Owned)
}

/// `text` as a JSON string.
pub(crate) fn json_string(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

/// The text of each item of a JSON array. Anything else has none.
pub fn elements(json: &str) -> impl Iterator<Item = &str> {
    let mut tokens = Tokens::new(json);
    let is_array = tokens.next() == Some("[");
    std::iter::from_fn(move || if is_array { tokens.next_value() } else { None }).fuse()
}

/// `json` with each token for which `replace` gives a new text replaced. Every other byte is kept.
/// `replace` is also told whether the token is a key.
pub(crate) fn replace_tokens(
    json: &str,
    mut replace: impl FnMut(&str, bool) -> Option<String>,
) -> Cow<'_, str> {
    let mut tokens = Tokens::new(json);
    let (mut out, mut copied) = (String::new(), 0);
    while let Some(token) = tokens.next() {
        if let Some(replacement) = replace(token, tokens.is_at_key()) {
            out.push_str(json.get(copied..tokens.at - token.len()).unwrap_or_default());
            out.push_str(&replacement);
            copied = tokens.at;
        }
    }
    if copied == 0 {
        return json.into();
    }
    out.push_str(json.get(copied..).unwrap_or_default());
    out.into()
}

/// Builds the value of JSON that has passed [`scan`](super::scan). It takes up to thirty times the
/// memory of the text, and rounds the largest numbers.
pub fn to_value(json: &str) -> Value {
    let mut tokens = Tokens::new(json);
    tokens.next().map_or(Value::Null, |first| build(first, &mut tokens))
}

fn build(first: &str, tokens: &mut Tokens<'_>) -> Value {
    match first {
        "[" => {
            let mut items = Vec::new();
            while let Some(token) = tokens.next_inside() {
                items.push(build(token, tokens));
            }
            Value::Array(items)
        }
        "{" => {
            let mut members = serde_json::Map::new();
            while let Some(key) = tokens.next_inside().and_then(string_value)
                && let Some(token) = tokens.next()
            {
                members.insert(key.into_owned(), build(token, tokens));
            }
            Value::Object(members)
        }
        _ => match string_value(first) {
            Some(text) => text.into(),
            None => serde_json::from_str(first).unwrap_or_else(|_| f64::MAX.into()),
        },
    }
}
