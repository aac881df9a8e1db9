//! JSON in a form in which equal values are equal texts.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Serialize, Serializer, ser};
use serde_json::Value;
use serde_json::value::RawValue;

use super::object::Object;
use super::tokens::{Tokens, elements, json_string, string_value, to_value};

/// A JSON value without differences of key order, spacing and escapes. Its integers keep every digit.
///
/// It is kept as text, because a tree of a hostile definition would take thirty times the memory.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Canonical(Arc<str>);

impl Canonical {
    /// Converts JSON that has passed [`scan`](super::scan).
    pub fn new(json: &str) -> Self {
        Self::with_strings(json, |text| text.into())
    }

    /// Like [`Self::new`], with each string and key put through `convert`.
    pub(crate) fn with_strings(json: &str, convert: impl Fn(&str) -> Cow<'_, str>) -> Self {
        Writer { tokens: Tokens::new(json), path: Vec::new(), convert, is_unordered: |_: &_| false }
            .finish()
    }

    /// The value that is this string.
    pub fn string(text: &str) -> Self {
        Self(json_string(text).into())
    }

    /// The same value with some arrays sorted. `is_unordered` gets the keys that lead to an array,
    /// with an empty one for each step into another array.
    pub(crate) fn sorted(&self, is_unordered: impl Fn(&[String]) -> bool) -> Self {
        fn unchanged(text: &str) -> Cow<'_, str> {
            text.into()
        }
        Writer { tokens: Tokens::new(&self.0), path: Vec::new(), convert: unchanged, is_unordered }
            .finish()
    }

    /// The JSON text, on one line.
    pub fn as_json(&self) -> &str {
        &self.0
    }

    /// The value, if it is a string.
    pub fn as_string(&self) -> Option<Cow<'_, str>> {
        string_value(&self.0)
    }

    /// The same value for libraries that take a [`Value`], which rounds the largest numbers.
    pub fn to_value(&self) -> Value {
        to_value(&self.0)
    }

    /// The members, if it is an object.
    pub fn members(&self) -> Vec<(String, Self)> {
        let object = Object::of(&self.0);
        object.members().map(|(key, value)| (key.to_owned(), Self(value.into()))).collect()
    }

    /// The JSON text with one value on each line, for a place that is `indent` spaces in. It is `None`
    /// if that would take more than `max_length` bytes.
    pub(crate) fn indented(&self, indent: usize, max_length: usize) -> Option<String> {
        let mut tokens = Tokens::new(&self.0);
        let (mut out, mut depth, mut previous) = (String::new(), 0, None);
        while let Some(token) = tokens.next() {
            let closes = matches!(token, "]" | "}");
            depth -= usize::from(closes);
            let separator = match previous {
                None | Some(":") => None,
                Some("[" | "{") if closes => None,
                Some("[" | "{") => Some("\n"),
                Some(_) if closes => Some("\n"),
                Some(_) => Some(",\n"),
            };
            if let Some(separator) = separator {
                out.push_str(separator);
                out.extend(std::iter::repeat_n(' ', indent + 2 * depth));
            }
            out.push_str(token);
            depth += usize::from(matches!(token, "[" | "{"));
            previous = Some(token);
            if tokens.is_at_key() {
                out.push_str(": ");
                previous = Some(":");
            }
            if out.len() > max_length {
                return None;
            }
        }
        Some(out)
    }
}

struct Writer<'a, Convert, IsUnordered> {
    tokens: Tokens<'a>,
    path: Vec<String>,
    convert: Convert,
    is_unordered: IsUnordered,
}

impl<Convert, IsUnordered> Writer<'_, Convert, IsUnordered>
where
    Convert: Fn(&str) -> Cow<'_, str>,
    IsUnordered: Fn(&[String]) -> bool,
{
    fn finish(mut self) -> Canonical {
        let first = self.tokens.next().unwrap_or("null");
        Canonical(self.value(first).into())
    }

    fn value(&mut self, first: &str) -> String {
        match first {
            "[" => self.array(),
            "{" => self.object(),
            _ => match string_value(first) {
                Some(text) => json_string(&(self.convert)(&text)),
                None => literal(first),
            },
        }
    }

    fn array(&mut self) -> String {
        let is_unordered = (self.is_unordered)(&self.path);
        self.path.push(String::new());
        let mut text = String::from("[");
        while let Some(token) = self.tokens.next_inside() {
            if text.len() > 1 {
                text.push(',');
            }
            text.push_str(&self.value(token));
        }
        text.push(']');
        self.path.pop();
        if !is_unordered {
            return text;
        }
        let mut items: Vec<_> = elements(&text).collect();
        items.sort_unstable();
        format!("[{}]", items.join(","))
    }

    fn object(&mut self) -> String {
        let mut members: Vec<(String, String)> = Vec::new();
        while let Some(key) = self.tokens.next_inside().and_then(string_value)
            && let Some(token) = self.tokens.next()
        {
            self.path.push((self.convert)(&key).into_owned());
            let value = self.value(token);
            members.push((self.path.pop().unwrap_or_default(), value));
        }
        members.sort();
        let mut texts = Vec::with_capacity(members.len());
        // Two keys may have been converted to one. Both values are kept, in an array.
        for namesakes in members.chunk_by(|a, b| a.0 == b.0) {
            texts.push(match namesakes {
                [] => continue,
                [(key, value)] => format!("{}:{value}", json_string(key)),
                [(key, _), ..] => {
                    let values: Vec<_> = namesakes.iter().map(|(_, value)| &**value).collect();
                    format!("{}:[{}]", json_string(key), values.join(","))
                }
            });
        }
        format!("{{{}}}", texts.join(","))
    }
}

/// `1.0`, `1e0` and `1` are one number, which languages spell in different ways.
fn literal(token: &str) -> String {
    match token.parse::<f64>() {
        Ok(number) if token.contains(['.', 'e', 'E']) && number.is_finite() => {
            let is_plain = number == 0.0 || (1e-6..1e21).contains(&number.abs());
            if is_plain { number.to_string() } else { format!("{number:e}") }
        }
        _ => token.to_owned(),
    }
}

impl Serialize for Canonical {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Part(&self.0).serialize(serializer)
    }
}

/// Only scalars go through `RawValue`, which cannot hold an object with the key that it reserves.
struct Part<'a>(&'a str);

impl Serialize for Part<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.bytes().next() {
            Some(b'[') => serializer.collect_seq(elements(self.0).map(Part)),
            Some(b'{') => {
                let object = Object::of(self.0);
                serializer.collect_map(object.members().map(|(key, value)| (key, Part(value))))
            }
            _ => serde_json::from_str::<&RawValue>(self.0)
                .map_err(ser::Error::custom)?
                .serialize(serializer),
        }
    }
}
