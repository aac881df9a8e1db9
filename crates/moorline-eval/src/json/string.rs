//! Strings in valid JSON text. Each function takes text that starts at an opening quote.
//!
//! Half of a surrogate pair, which JavaScript leaves when it cuts a string, reads as U+FFFD.

use std::borrow::Cow;
use std::cmp::Ordering;

use moorline_text::json::{closing_quote, has_escape};

/// The string as it is written, with its quotes.
pub(super) fn source(text: &str) -> &str {
    let length = text.as_bytes().get(1..).and_then(closing_quote);
    length.and_then(|length| text.get(..length + 2)).unwrap_or(text)
}

/// The value of the string.
pub(super) fn decode(text: &str) -> Cow<'_, str> {
    let source = source(text);
    let content = source.get(1..source.len().saturating_sub(1)).unwrap_or_default();
    if has_escape(content) { Cow::Owned(unescape(content)) } else { Cow::Borrowed(content) }
}

#[inline(never)]
fn unescape(mut rest: &str) -> String {
    let mut value = String::with_capacity(rest.len());
    while let Some((literal, escaped)) = rest.split_once('\\') {
        value.push_str(literal);
        let mut chars = Chars(escaped.chars());
        value.extend(chars.escape());
        rest = chars.0.as_str();
    }
    value.push_str(rest);
    value
}

/// Orders two strings by their values. It reads no further than their first difference.
pub(super) fn compare(a: &str, b: &str) -> Ordering {
    for (x, y) in content(a).bytes().zip(content(b).bytes()) {
        match (x, y) {
            (b'\\', _) | (_, b'\\') => break,
            (b'"', b'"') => return Ordering::Equal,
            (b'"', _) => return Ordering::Less,
            (_, b'"') => return Ordering::Greater,
            _ if x != y => return x.cmp(&y),
            _ => {}
        }
    }
    Chars::of(a).cmp(Chars::of(b))
}

/// Orders a string and a plain `value`. It reads no further than their first difference.
pub(super) fn compare_to_value(text: &str, value: &str) -> Ordering {
    let mut expected = value.bytes();
    for byte in content(text).bytes() {
        match (byte, expected.next()) {
            (b'\\', _) => break,
            (b'"', None) => return Ordering::Equal,
            (b'"', Some(_)) => return Ordering::Less,
            (_, None) => return Ordering::Greater,
            (_, Some(other)) if byte != other => return byte.cmp(&other),
            _ => {}
        }
    }
    Chars::of(text).cmp(value.chars())
}

/// What follows the opening quote.
fn content(text: &str) -> &str {
    text.get(1..).unwrap_or_default()
}

/// The characters of a string's value.
struct Chars<'a>(std::str::Chars<'a>);

impl<'a> Chars<'a> {
    fn of(text: &'a str) -> Self {
        Self(content(text).chars())
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Option<char> {
        Some(match self.0.next()? {
            'b' => '\u{8}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'u' => self.unicode_escape().unwrap_or(char::REPLACEMENT_CHARACTER),
            other => other,
        })
    }

    fn unicode_escape(&mut self) -> Option<char> {
        let (first, rest) = code_unit(self.0.as_str())?;
        self.0 = rest.chars();
        if let Some(c) = char::from_u32(first.into()) {
            return Some(c);
        }
        let (second, rest) = code_unit(rest.strip_prefix("\\u")?)?;
        let c = char::decode_utf16([first, second]).next()?.ok()?;
        self.0 = rest.chars();
        Some(c)
    }
}

impl Iterator for Chars<'_> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        match self.0.next()? {
            '"' => None,
            '\\' => self.escape(),
            other => Some(other),
        }
    }
}

/// The value of the four hexadecimal digits that `text` starts with, and the rest of it.
fn code_unit(text: &str) -> Option<(u16, &str)> {
    let (digits, rest) = text.split_at_checked(4)?;
    Some((u16::from_str_radix(digits, 16).ok()?, rest))
}
