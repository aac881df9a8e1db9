//! JSON in a form in which equal values are equal.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Object, to_value};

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
    pub(crate) fn parse(json: &str) -> Result<Self, String> {
        let broken = |error: serde_json::Error| error.to_string();
        Ok(match json.bytes().next() {
            Some(b'{') => {
                let object = Object::parse(json).map_err(broken)?;
                let members = object
                    .members()
                    .map(|(key, value)| Ok((key.to_owned(), Self::parse(value.get())?)));
                Self::Object(members.collect::<Result<_, String>>()?)
            }
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(json).map_err(broken)?;
                Self::Array(
                    items.iter().map(|item| Self::parse(item.get())).collect::<Result<_, _>>()?,
                )
            }
            Some(b'"') => Self::Text(to_value(json)?.as_str().unwrap_or_default().to_owned()),
            // `1.0`, `1e0` and `1` are one number, which languages spell in different ways.
            _ => Self::Literal(match json.parse::<f64>() {
                Ok(number) if json.contains(['.', 'e', 'E']) && number.is_finite() => {
                    let plain = number == 0.0 || (1e-6..1e21).contains(&number.abs());
                    if plain { number.to_string() } else { format!("{number:e}") }
                }
                _ => json.to_owned(),
            }),
        })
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
