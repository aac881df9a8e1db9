//! JSON that is looked into without being rebuilt.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use moorline_text::fold_case;
use regex::{Captures, Regex};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::text::quote;

/// The most levels of nesting in a message.
pub const MAX_DEPTH: usize = 128;

/// The members of one object, each value still the text that came.
#[derive(Default)]
pub struct Object<'a>(Vec<(Key<'a>, &'a RawValue)>);

#[derive(serde::Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Object<'a> {
    /// Reads `text`, which must be one valid JSON object.
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    /// The members of `value`; none if it is not an object.
    pub fn of(value: Option<&'a RawValue>) -> Self {
        value.and_then(|value| Self::parse(value.get()).ok()).unwrap_or_default()
    }

    /// The members of `json`; none if it is not an object.
    pub fn of_bytes(json: &'a [u8]) -> Self {
        Self::parse(std::str::from_utf8(json).unwrap_or_default()).unwrap_or_default()
    }

    /// Every member, in order.
    pub fn members(&self) -> impl Iterator<Item = (&str, &'a RawValue)> {
        self.0.iter().map(|(key, value)| (key.0.as_ref(), *value))
    }

    /// Whether there is such a member, even a null one.
    pub fn has(&self, name: &str) -> bool {
        self.members().any(|(key, _)| key == name)
    }

    /// A member's value, unless it is null.
    pub fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.members()
            .find(|(key, value)| *key == name && value.get() != "null")
            .map(|(_, value)| value)
    }

    /// A member that is an object.
    pub fn object(&self, name: &str) -> Self {
        Self::of(self.get(name))
    }

    /// A member that is a string.
    pub fn text(&self, name: &str) -> Option<Cow<'a, str>> {
        let json = self.get(name)?.get();
        match json.strip_prefix('"')?.strip_suffix('"')? {
            text if is_literal(text) => Some(text.into()),
            _ => serde_json::from_str(json).ok().map(Cow::Owned),
        }
    }

    /// Whether a member is `true`.
    pub fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.get() == "true")
    }

    /// Refuses a key that a lenient reader, such as Go's, would take for one of `names`.
    pub fn exact_keys(&self, names: &[&str]) -> Result<(), String> {
        self.members().try_for_each(|(key, _)| exact_word(key, names))
    }

    /// The object's text with one member replaced or removed. The others keep their text.
    pub fn with(&self, name: &str, replacement: Option<&str>) -> String {
        let members = self.members().filter_map(|(key, value)| {
            let value = if key == name { replacement? } else { value.get() };
            Some(format!("{}:{value}", Value::from(key)))
        });
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Object<'de>, A::Error> {
                let mut members = Vec::with_capacity(4);
                while let Some(member) = map.next_entry()? {
                    members.push(member);
                }
                Ok(Object(members))
            }
        }
        deserializer.deserialize_map(Visitor)
    }
}

/// The items of an array, unless it is broken or has more than `most`.
pub fn items(json: &[u8], most: usize) -> Option<Vec<&RawValue>> {
    struct AtMost(usize);
    impl<'de> de::Visitor<'de> for AtMost {
        type Value = Vec<&'de RawValue>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an array")
        }
        // It is an error for serde_json that a visitor leaves items unread.
        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| items.next_element().transpose()).take(self.0).collect()
        }
    }
    let mut reader = serde_json::Deserializer::from_slice(json);
    reader.deserialize_seq(AtMost(most)).ok().filter(|_| reader.end().is_ok())
}

/// Refuses a word that is one of `names` but for case, padding or what follows a NUL.
pub(super) fn exact_word(word: &str, names: &[&str]) -> Result<(), String> {
    if names.contains(&word) {
        return Ok(());
    }
    let is_plain = word.bytes().all(|byte| byte.is_ascii_graphic());
    let folded = match is_plain {
        true => word.into(),
        false => fold_case(word.split('\0').next().unwrap_or(word).trim()),
    };
    match names.iter().find(|name| name.eq_ignore_ascii_case(&folded)) {
        Some(name) => Err(format!("{} could be read as `{name}`", quote(word))),
        None => Ok(()),
    }
}

/// Refuses nesting beyond `most` levels and a key that is repeated, however it is escaped. It takes
/// time in proportion to `json`, and says nothing useful of text that is not valid JSON.
pub fn scan(json: &str, most: usize) -> Result<(), String> {
    let bytes = json.as_bytes();
    let (mut keys, mut starts): (Vec<Cow<'_, str>>, Vec<usize>) =
        (Vec::with_capacity(16), Vec::new());
    let (mut at, mut last_string) = (0, 0..0);
    while let Some(byte) = bytes.get(at) {
        match byte {
            b'"' => {
                last_string = at + 1..end_of_string(bytes, at + 1);
                at = last_string.end;
            }
            b':' => keys.push(match json.get(last_string.clone()).unwrap_or_default() {
                key if is_literal(key) => key.into(),
                key => serde_json::from_str(&format!("\"{key}\""))
                    .map(Cow::Owned)
                    .map_err(|_| "a key is not valid Unicode")?,
            }),
            b'{' | b'[' if starts.len() == most => {
                return Err(format!("it is nested more than {most} levels deep"));
            }
            b'{' | b'[' => starts.push(keys.len()),
            b'}' | b']' => {
                let start = starts.pop().unwrap_or_default();
                let own = keys.get_mut(start..).unwrap_or_default();
                own.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
                if let Some([key, _]) = own.array_windows().find(|[a, b]| a == b) {
                    return Err(format!("a key is repeated: {}", quote(key)));
                }
                keys.truncate(start);
            }
            _ => {}
        }
        at += 1;
    }
    Ok(())
}

/// Whether what stands between a string's quotes is its value.
fn is_literal(text: &str) -> bool {
    text.bytes().all(|byte| byte != b'\\')
}

pub(super) fn end_of_string(bytes: &[u8], mut at: usize) -> usize {
    while let Some(offset) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes.get(at + offset) == Some(&b'"') {
            return at + offset;
        }
        at += offset + 2;
    }
    bytes.len()
}

/// Builds the value. Half of a surrogate pair, which JavaScript leaves when it cuts a string, reads
/// as U+FFFD.
pub fn to_value(json: &str) -> Result<Value, String> {
    static ESCAPE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?i-u)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\ud[89a-f][0-9a-f]{2})|\\\\")
            .ok()
    });
    let mend = |found: &Captures<'_>| {
        found.get(1).map_or(found.get_match().as_str(), |_| "\\ufffd").to_owned()
    };
    serde_json::from_str(json)
        .or_else(|error| {
            serde_json::from_str(&ESCAPE.as_ref().ok_or(error)?.replace_all(json, mend))
        })
        .map_err(|error| error.to_string())
}
