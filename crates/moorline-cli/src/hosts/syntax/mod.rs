//! Reading a settings file as a JSON value, and changing parts of it while the rest stays as typed.

mod jsonc;
mod toml;
mod yaml;
pub mod yaml_text;
pub mod yaml_tree;
pub mod yaml_value;

use std::mem::discriminant;
use std::path::Path;

use serde_json::{Map, Value};

/// A JSON object, a TOML table or a YAML map.
pub type Object = Map<String, Value>;

const BOM: &str = "\u{feff}";

/// The language of a settings file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// JSON, with comments and trailing commas.
    Jsonc,
    Toml,
    Yaml,
}

impl Syntax {
    /// The language that a file's name implies.
    pub fn of(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("toml") => Self::Toml,
            Some("yaml" | "yml") => Self::Yaml,
            _ => Self::Jsonc,
        }
    }

    /// The file's top level. An error names the line but never quotes it, since it may hold a secret.
    pub fn parse(self, text: &str) -> Result<Object, String> {
        let text = text.strip_prefix(BOM).unwrap_or(text);
        match self {
            Self::Jsonc => jsonc::parse(text),
            Self::Toml => toml::parse(text),
            Self::Yaml => yaml::parse(text),
        }
    }

    /// `text`, edited as little as possible so that it reads as `wanted`.
    pub fn edit(self, text: &str, wanted: &Object) -> Result<String, String> {
        let present = self.parse(text)?;
        if present == *wanted {
            return Ok(text.to_owned());
        }
        let (bom, body) = text.strip_prefix(BOM).map_or(("", text), |body| (BOM, body));
        let edited = match self {
            Self::Jsonc => jsonc::edit(body, &present, wanted)?,
            Self::Toml => toml::edit(body, &present, wanted)?,
            Self::Yaml => yaml::edit(body, &present, wanted)?,
        };
        if self.parse(&edited).as_ref() != Ok(wanted) {
            return Err(
                "it cannot be edited safely; look for a key that is repeated in a server's entry"
                    .into(),
            );
        }
        Ok(format!("{bom}{edited}"))
    }
}

/// The line end that `text` uses.
pub fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// How the keys of one object change.
struct Changes<'a> {
    /// The old key, the new key, the old value and the new value. A key that goes is renamed to one
    /// that comes where their values are alike, so that its place and its comments stay.
    changed: Vec<(&'a str, &'a str, &'a Value, &'a Value)>,
    removed: Vec<&'a str>,
    added: Vec<(&'a str, &'a Value)>,
}

impl<'a> Changes<'a> {
    fn between(old: &'a Object, new: &'a Object) -> Self {
        let only_in = |one: &'a Object, other: &Object| -> Vec<(&'a str, &'a Value)> {
            one.iter()
                .filter(|(key, _)| !other.contains_key(*key))
                .map(|(key, value)| (key.as_str(), value))
                .collect()
        };
        let (mut removed, mut added) = (only_in(old, new), only_in(new, old));
        let mut changed: Vec<_> = old
            .iter()
            .filter_map(|(key, was)| {
                Some((key.as_str(), key.as_str(), was, new.get(key).filter(|is| *is != was)?))
            })
            .collect();
        for alike in [share_a_value, |a: &Value, b: &Value| discriminant(a) == discriminant(b)] {
            removed.retain(|&(from, was)| {
                let Some(index) = added.iter().position(|(_, is)| alike(was, is)) else {
                    return true;
                };
                let (to, is) = added.remove(index);
                changed.push((from, to, was, is));
                false
            });
        }
        Self { changed, removed: removed.into_iter().map(|(key, _)| key).collect(), added }
    }

    /// The key after which `key` reads best.
    fn anchor(key: &str) -> Option<&'static str> {
        (key == "args").then_some("command")
    }
}

fn share_a_value(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.values().any(|value| b.values().any(|other| value == other))
        }
        _ => a == b,
    }
}

/// How many elements to drop from the front of `old`, and which to put there, to get `new`.
fn new_front<'a>(old: &[Value], new: &'a [Value]) -> (usize, &'a [Value]) {
    let kept = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    (old.len() - kept, new.split_at(new.len() - kept).0)
}

/// The comments of `before` that `after` lacks.
fn lost(mut before: Vec<String>, after: &[String]) -> Vec<String> {
    for comment in after {
        if let Some(index) = before.iter().position(|other| other == comment) {
            before.remove(index);
        }
    }
    before
}

#[cfg(test)]
mod tests;
