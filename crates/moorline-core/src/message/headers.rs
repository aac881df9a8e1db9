//! The headers that mirror a request over Streamable HTTP (specification 2026-07-28, Transports).

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::object::Object;
use super::tokens::to_value;
use crate::text::quote;

/// The largest integer that JavaScript reads exactly.
const SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// Whether `text` can be a header's name (RFC 9110, 5.6.2).
pub fn is_token(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

fn encode(value: &str) -> String {
    let looks_encoded = value.starts_with("=?base64?") && value.ends_with("?=");
    if !looks_encoded
        && value.trim() == value
        && value.bytes().all(|byte| (0x20..0x7f).contains(&byte))
    {
        return value.to_owned();
    }
    format!("=?base64?{}?=", BASE64_STANDARD.encode(value))
}

/// `Mcp-Method`, and `Mcp-Name` for the methods that have one.
pub fn routing_headers(method: &str, params: &Object<'_>) -> Vec<(String, String)> {
    let name = match method {
        "tools/call" | "prompts/get" => params.text("name"),
        "resources/read" => params.text("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => params.text("taskId"),
        _ => None,
    };
    let name = name.map(|name| ("Mcp-Name".to_owned(), encode(&name)));
    std::iter::once(("Mcp-Method".to_owned(), encode(method))).chain(name).collect()
}

/// The arguments that a tool wants in `Mcp-Param-*` headers: each name, with its path of properties.
#[derive(Debug, Default)]
pub struct ParamHeaders(Vec<(String, Vec<Arc<str>>)>);

impl ParamHeaders {
    /// Reads the `x-mcp-header` annotations of an input schema, or says why one is invalid.
    pub fn of(schema: &Value) -> Result<Self, String> {
        let mut found = Self::default();
        found.visit(schema, Some(&[]))?;
        found.0.sort_by_cached_key(|(name, _)| name.to_ascii_lowercase());
        match found.0.array_windows().find(|[a, b]| a.0.eq_ignore_ascii_case(&b.0)) {
            Some([(name, _), _]) => Err(format!("{} is used twice", quote(name))),
            None => Ok(found),
        }
    }

    /// `path` is `None` once the way from the root has taken any step but `properties`.
    fn visit(&mut self, schema: &Value, path: Option<&[Arc<str>]>) -> Result<(), String> {
        for item in schema.as_array().into_iter().flatten() {
            self.visit(item, None)?;
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            match keyword.as_str() {
                "x-mcp-header" => {
                    let path = path
                        .filter(|path| !path.is_empty())
                        .ok_or("one is not on a plain property")?;
                    let name = value
                        .as_str()
                        .filter(|name| is_token(name))
                        .ok_or("one is not a header name")?;
                    if !matches!(
                        schema.get("type").and_then(Value::as_str),
                        Some("string" | "integer" | "boolean")
                    ) {
                        return Err(format!(
                            "{} is not on a string, integer or boolean",
                            quote(name)
                        ));
                    }
                    self.0.push((name.to_owned(), path.to_vec()));
                }
                "properties" | "patternProperties" | "dependentSchemas" | "$defs"
                | "definitions" => {
                    for (name, schema) in value.as_object().into_iter().flatten() {
                        let path = path
                            .filter(|_| keyword == "properties")
                            .map(|path| [path, &[name.as_str().into()]].concat());
                        self.visit(schema, path.as_deref())?;
                    }
                }
                "const" | "default" | "enum" | "examples" => {}
                _ => self.visit(value, None)?,
            }
        }
        Ok(())
    }

    /// The headers for a call with these arguments. An argument that is null or absent has none.
    pub fn values(&self, arguments: &str) -> Vec<(String, String)> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let arguments = Object::of(arguments);
        let header = |(name, path): &(String, Vec<Arc<str>>)| {
            let (first, rest) = path.split_first()?;
            let mut json = arguments.get(first)?;
            for step in rest {
                json = Object::of(json).get(step)?;
            }
            Some((format!("Mcp-Param-{name}"), header_value(json)?))
        };
        self.0.iter().filter_map(header).collect()
    }
}

fn header_value(json: &str) -> Option<String> {
    if json.starts_with(['[', '{']) {
        return None;
    }
    match to_value(json) {
        Value::String(text) => Some(encode(&text)),
        Value::Number(number) => match number.as_f64() {
            Some(number) if number.abs() <= SAFE_INTEGER => Some(number.to_string()),
            _ => Some(number.to_string()),
        },
        other => Some(other.to_string()),
    }
}
