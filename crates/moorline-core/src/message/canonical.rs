//! JSON in a form in which equal values are equal.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;
use serde_json::value::RawValue;

use super::json::end_of_string;
use super::to_value;

/// A JSON value whose key order, spacing and escapes are gone, and whose integers keep every digit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Canonical {
    /// A string.
    Text(String),
    /// A number, a boolean or null, as JSON text.
    Literal(String),
    /// An array.
    Array(Vec<Canonical>),
    /// An object.
    Object(BTreeMap<String, Canonical>),
}

impl Canonical {
    /// Reads valid JSON whose depth has been checked.
    pub(crate) fn parse(mut json: &str) -> Result<Self, String> {
        Self::next(&mut json)?.ok_or_else(|| "it is not JSON".to_owned())
    }

    /// Takes one value off `rest`, or else the bracket that closes a list of them. serde_json would
    /// round the numbers, or with `RawValue` read each byte once for every level above it.
    fn next(rest: &mut &str) -> Result<Option<Self>, String> {
        const BETWEEN: [char; 6] = [' ', '\t', '\r', '\n', ',', ':'];
        let json = rest.trim_start_matches(BETWEEN);
        let length = match json.bytes().next() {
            Some(b'"') => end_of_string(json.as_bytes(), 1) + 1,
            Some(b'{' | b'}' | b'[' | b']') | None => 1,
            _ => {
                json.find(|c| BETWEEN.contains(&c) || matches!(c, '}' | ']')).unwrap_or(json.len())
            }
        };
        let (token, after) = json.split_at_checked(length).ok_or("it is cut short")?;
        *rest = after;
        let mut values = std::iter::from_fn(|| Self::next(rest).transpose());
        Ok(Some(match token {
            "}" | "]" => return Ok(None),
            "[" => Self::Array(values.collect::<Result<_, _>>()?),
            "{" => {
                let mut members = BTreeMap::new();
                while let Some(Self::Text(key)) = values.next().transpose()? {
                    members.insert(key, values.next().ok_or("a key has no value")??);
                }
                Self::Object(members)
            }
            _ if token.starts_with('"') => {
                Self::Text(to_value(token)?.as_str().unwrap_or_default().to_owned())
            }
            // `1.0`, `1e0` and `1` are one number, which languages spell in different ways.
            _ => Self::Literal(match token.parse::<f64>() {
                Ok(number) if token.contains(['.', 'e', 'E']) && number.is_finite() => {
                    let plain = number == 0.0 || (1e-6..1e21).contains(&number.abs());
                    if plain { number.to_string() } else { format!("{number:e}") }
                }
                _ => token.to_owned(),
            }),
        }))
    }

    /// The same value for libraries that take a [`Value`], which rounds the largest numbers.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Text(text) => text.as_str().into(),
            Self::Literal(json) => serde_json::from_str(json).unwrap_or_else(|_| f64::MAX.into()),
            Self::Array(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(members) => {
                members.iter().map(|(key, value)| (key, value.to_value())).collect()
            }
        }
    }

    /// A member of an object.
    pub fn get(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Object(members) => members.get(name),
            _ => None,
        }
    }
}

impl Serialize for Canonical {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => text.serialize(serializer),
            Self::Literal(json) => RawValue::from_string(json.clone())
                .map_err(ser::Error::custom)?
                .serialize(serializer),
            Self::Array(items) => items.serialize(serializer),
            Self::Object(members) => members.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Canonical {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        super::scan(raw.get(), super::MAX_DEPTH)
            .and_then(|()| Self::parse(raw.get()))
            .map_err(de::Error::custom)
    }
}
