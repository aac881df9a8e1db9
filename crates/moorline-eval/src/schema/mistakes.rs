//! Mistakes that schema generators make. Read to the letter, each would refuse what the server wants.

use std::borrow::Cow;

use serde_json::{Map, Value};

/// The values that an `enum` is meant to allow, or `None` if it is to be ignored.
///
/// It is ignored if none of its values has the schema's `type`, since nothing could then pass. Java
/// writes `[]` for an enum that was not set, and Go's tags write an integer's values as strings.
pub(super) fn intended_enum(keywords: &Map<String, Value>, values: &[Value]) -> Option<Vec<Value>> {
    if let Some(Value::String(kind)) = keywords.get("type")
        && !values.iter().any(|value| has_type(value, kind))
    {
        return None;
    }
    let mut values = values.to_vec();
    if keywords.get("nullable") == Some(&Value::Bool(true)) && !values.contains(&Value::Null) {
        values.push(Value::Null);
    }
    Some(values)
}

fn has_type(value: &Value, kind: &str) -> bool {
    match value {
        Value::Null => kind == "null",
        Value::Bool(_) => kind == "boolean",
        Value::Number(_) => kind == "number" || kind == "integer",
        Value::String(_) => kind == "string",
        Value::Array(_) => kind == "array",
        Value::Object(_) => kind == "object",
    }
}

/// The names in `required` without those whose property has a default, which the server fills in.
/// Zod lists such a property as required when it describes the value after parsing.
pub(super) fn intended_required(keywords: &Map<String, Value>, names: &[Value]) -> Value {
    let has_default = |name: &Value| {
        let property = name.as_str().and_then(|name| keywords.get("properties")?.get(name));
        // A serialiser that writes every keyword gives null for a default that was not set.
        property.and_then(|it| it.get("default")).is_some_and(|default| !default.is_null())
    };
    names.iter().filter(|name| !has_default(name)).cloned().collect()
}

/// The pattern inside a JavaScript literal such as `/^[a-z]+$/i`. As written, that matches nothing,
/// because no slash comes before the start of a text. Any other pattern stays as it is.
pub(super) fn intended_pattern(source: &str) -> Cow<'_, str> {
    let Some((body, flags)) = source.strip_prefix("/^").and_then(|rest| rest.rsplit_once('/'))
    else {
        return source.into();
    };
    if !flags.chars().all(|flag| "dgimsuvy".contains(flag)) {
        return source.into();
    }
    let flags: String = flags.chars().filter(|flag| "ims".contains(*flag)).collect();
    if flags.is_empty() { format!("^{body}").into() } else { format!("(?{flags})^{body}").into() }
}
