//! What the shape of one schema adds to the cost of a check.

use serde_json::Value;

use crate::budget::BYTES_PER_STEP;
use crate::regexp::Regexp;

#[derive(Debug, Default)]
pub(super) struct Prices {
    /// The most subschemas that are open for each level of the value.
    pub chain: usize,
    /// The schema has an `unevaluated…` keyword, for which the validator notes what it has seen.
    pub tracks: bool,
    /// For copying the largest part of the schema that an error can hold.
    pub error_steps: usize,
    /// For matching [`BYTES_PER_STEP`] bytes of a name against all of `patternProperties`.
    pub name_steps: usize,
    largest_copy: usize,
    longest_segment: usize,
}

impl Prices {
    /// Notes that an error can hold a copy of `bytes` bytes of the schema.
    pub fn add_copy(&mut self, bytes: usize) {
        self.largest_copy = self.largest_copy.max(bytes);
        self.error_steps = self.error_steps.max(bytes / BYTES_PER_STEP / 4);
    }

    /// Notes a name that can be in an error's path through the schema and not in the value's path.
    pub fn add_segment(&mut self, name: &str) {
        self.longest_segment = self.longest_segment.max(name.len());
    }

    pub fn add_name_pattern(&mut self, regexp: &Regexp) {
        self.name_steps += regexp.states * if regexp.backtracks() { 16 } else { 1 };
    }

    /// What an error holds of the schema, where `open` subschemas lead to it.
    pub fn error_bytes(&self, open: usize) -> usize {
        // Each reference on the way keeps the path up to itself.
        self.largest_copy + open * (16 + self.longest_segment * open / 4)
    }

    /// How many lists of what it has seen the validator may keep for one value.
    pub fn tracked_copies(&self) -> usize {
        if self.tracks { self.chain } else { 0 }
    }
}

/// About how many bytes a copy of `value` takes.
pub(super) fn footprint(value: &Value) -> usize {
    /// Even a map with one member has a node with room for eleven.
    const MAP_BYTES: usize = 640;
    let inside = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(footprint).sum(),
        Value::Object(members) if !members.is_empty() => {
            let sizes = members.iter().map(|(name, value)| 64 + name.len() + footprint(value));
            MAP_BYTES + sizes.sum::<usize>()
        }
        _ => 0,
    };
    size_of::<Value>() + inside
}
