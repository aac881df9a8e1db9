//! Which property names a schema declares, at each level of a value.

use std::collections::HashSet;
use std::ptr;

use serde_json::Value;

use super::normalise::normalise;

/// Keywords whose subschemas describe the same value, or the items of the same list.
const SAME_LEVEL: [&str; 9] =
    ["allOf", "anyOf", "oneOf", "if", "then", "else", "items", "prefixItems", "contains"];

/// Keywords whose subschemas describe members that `properties` does not name.
const OTHER_MEMBERS: [&str; 2] = ["additionalProperties", "unevaluatedProperties"];

/// A normalised schema.
pub(crate) struct Declared(Value);

/// The subschemas that describe one value or, if it is a list, its items.
pub(crate) struct Level<'a> {
    root: &'a Value,
    schemas: Vec<&'a Value>,
}

impl Declared {
    /// `None` for a schema that cannot be used.
    pub fn new(json: &str) -> Option<Self> {
        normalise(json).ok().map(|normalised| Self(normalised.source))
    }

    pub fn root(&self) -> Level<'_> {
        Level::new(&self.0, vec![&self.0])
    }
}

impl<'a> Level<'a> {
    fn new(root: &'a Value, mut pending: Vec<&'a Value>) -> Self {
        let mut seen = HashSet::new();
        let mut schemas = Vec::new();
        while let Some(schema) = pending.pop() {
            if !seen.insert(ptr::from_ref(schema)) {
                continue;
            }
            schemas.push(schema);
            if let Some(Value::String(reference)) = schema.get("$ref") {
                pending.extend(root.pointer(reference.trim_start_matches('#')));
            }
            pending.extend(table(schema, "dependentSchemas").map(|(_, inner)| inner));
            for keyword in SAME_LEVEL {
                match schema.get(keyword) {
                    Some(Value::Array(inner)) => pending.extend(inner),
                    inner => pending.extend(inner),
                }
            }
        }
        Self { root, schemas }
    }

    /// Whether the schema lists properties here, and leaves no place for one called `name`.
    pub fn lacks(&self, name: &str) -> bool {
        let mut lists_properties = false;
        for schema in &self.schemas {
            if let Some(properties) = schema.get("properties") {
                lists_properties = true;
                if properties.get(name).is_some() {
                    return false;
                }
            }
            // Generators write `true` or `{}` for any object, so only a real subschema counts.
            let has_rules = |inner: &Value| inner.as_object().is_some_and(|it| !it.is_empty());
            if other_members(schema).any(has_rules) {
                return false;
            }
        }
        lists_properties
    }

    pub fn member(&self, name: &str) -> Self {
        let mut schemas = Vec::new();
        for schema in &self.schemas {
            schemas.extend(schema.get("properties").and_then(|properties| properties.get(name)));
            schemas.extend(other_members(schema));
        }
        Self::new(self.root, schemas)
    }

    pub fn any_member_or_item(&self) -> Self {
        let mut schemas = Vec::new();
        for schema in &self.schemas {
            schemas.extend(table(schema, "properties").map(|(_, inner)| inner));
            schemas.extend(other_members(schema));
            schemas.extend(schema.get("items"));
            schemas
                .extend(schema.get("prefixItems").and_then(Value::as_array).into_iter().flatten());
        }
        Self::new(self.root, schemas)
    }
}

fn table<'a>(schema: &'a Value, keyword: &str) -> impl Iterator<Item = (&'a String, &'a Value)> {
    schema.get(keyword).and_then(Value::as_object).into_iter().flatten()
}

fn other_members(schema: &Value) -> impl Iterator<Item = &Value> {
    let by_pattern = table(schema, "patternProperties").map(|(_, inner)| inner);
    OTHER_MEMBERS.into_iter().filter_map(|keyword| schema.get(keyword)).chain(by_pattern)
}
