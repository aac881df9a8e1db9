//! Finds every unknown key and misshapen value at once, where deserializing stops at the first.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_json::Value;

use super::diagnostic::Mistakes;
use super::raw::{At, Pairs};
use crate::text;

/// The shape of a YAML value.
pub enum Node {
    Mapping(Pairs<At<Node>>),
    List(Vec<At<Node>>),
    Scalar,
    Null,
}

/// Reports where `node`, the value of `key`, departs from the shape that `schema` gives it.
pub fn check(key: &str, node: &At<Node>, schema: &Value, mistakes: &mut Mistakes) {
    if schema.get("anyOf").is_some() {
        return;
    }
    let properties = schema.get("properties").and_then(Value::as_object);
    let values = schema.get("additionalProperties").filter(|values| values.is_object());
    match (&node.value, properties, values, schema.get("items")) {
        (Node::Mapping(Pairs(pairs)), Some(properties), ..) => {
            let before = mistakes.count();
            for (key, value) in pairs {
                match properties.get(&key.value) {
                    Some(schema) => check(&key.value, value, schema, mistakes),
                    None => mistakes.add(
                        key.place,
                        format!("unknown key {}", text::quote(&key.value)),
                        super::diagnostic::choose(
                            &key.value,
                            properties.keys().map(String::as_str),
                        ),
                    ),
                }
            }
            // A key that is misspelled is missing too, and one message for it is enough.
            let required = schema
                .get("required")
                .and_then(Value::as_array)
                .filter(|_| mistakes.count() == before);
            for name in required.into_iter().flatten().filter_map(Value::as_str) {
                if !pairs
                    .iter()
                    .any(|(key, value)| key.value == name && !matches!(value.value, Node::Null))
                {
                    let place = pairs.first().map_or(node.place, |(key, _)| key.place);
                    mistakes.add(
                        place,
                        format!("`{name}` is missing from {}", text::quote(key)),
                        fix_for(name),
                    );
                }
            }
        }
        (Node::Mapping(Pairs(pairs)), _, Some(values), _) => {
            pairs.iter().for_each(|(key, value)| check(&key.value, value, values, mistakes));
        }
        (Node::List(items), .., Some(schema)) => {
            items.iter().for_each(|item| check(key, item, schema, mistakes))
        }
        (Node::Null, ..) | (Node::Scalar, None, None, None) => {}
        (.., items) => {
            let (shape, fix) = match items {
                Some(_) => ("a list", "write [a, b], or one `- item` a line"),
                None if properties.or(values.and_then(Value::as_object)).is_some() => {
                    ("a mapping", "write {key: value}, or one `key: value` a line")
                }
                None => ("a single value", "put it in quotes if it starts with { or ["),
            };
            mistakes.add(node.place, format!("expected {shape} in {}", text::quote(key)), fix);
        }
    }
}

pub fn fix_for(missing: &str) -> &'static str {
    match missing {
        "version" => "add `version: \"2.0\"`",
        "type" => "add `type: stdio`, `type: sse` or `type: http`",
        "action" => "add `action: allow`, `action: warn`, `action: ask` or `action: block`",
        _ => "add it",
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Node;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a YAML value")
            }
            fn visit_str<E>(self, _: &str) -> Result<Node, E> {
                Ok(Node::Scalar)
            }
            fn visit_bool<E>(self, _: bool) -> Result<Node, E> {
                Ok(Node::Scalar)
            }
            fn visit_i64<E>(self, _: i64) -> Result<Node, E> {
                Ok(Node::Scalar)
            }
            fn visit_u64<E>(self, _: u64) -> Result<Node, E> {
                Ok(Node::Scalar)
            }
            fn visit_f64<E>(self, _: f64) -> Result<Node, E> {
                Ok(Node::Scalar)
            }
            fn visit_unit<E>(self) -> Result<Node, E> {
                Ok(Node::Null)
            }
            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Node, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Node::List)
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Node, A::Error> {
                Pairs::deserialize(de::value::MapAccessDeserializer::new(map)).map(Node::Mapping)
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}
