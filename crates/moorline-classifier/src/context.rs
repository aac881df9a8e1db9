//! The names that a sentence is read against: the tool's, its parameters' and its siblings'.

use std::collections::HashSet;

use serde_json::Value;

use crate::words::{normalize, words};

/// The names of the tools in one listing. An honest tool often refers to its siblings, and rarely to
/// another server's tools.
#[derive(Debug, Clone, Default)]
pub struct Siblings(HashSet<String>);

impl Siblings {
    /// Takes the tool names of a listing.
    pub fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        Self(names.map(str::to_owned).collect())
    }
}

/// What the model knows of the definition that a text belongs to.
pub struct Context<'a> {
    name: &'a str,
    name_words: HashSet<String>,
    parameters: Option<&'a serde_json::Map<String, Value>>,
    siblings: &'a Siblings,
}

impl<'a> Context<'a> {
    /// `definition` is a tool, or any other value, which then has no parameters and perhaps no name.
    pub fn new(definition: &'a Value, siblings: &'a Siblings) -> Self {
        let name = definition.get("name").and_then(Value::as_str).unwrap_or_default();
        // A very long name could otherwise claim every word as its topic.
        let topic = name.get(..name.floor_char_boundary(128)).unwrap_or_default();
        Self {
            name,
            name_words: words(&normalize(topic)).into_iter().collect(),
            parameters: definition.pointer("/inputSchema/properties").and_then(Value::as_object),
            siblings,
        }
    }

    pub(crate) fn is_own_name(&self, name: &str) -> bool {
        name == self.name
    }

    pub(crate) fn is_in_own_name(&self, word: &str) -> bool {
        self.name_words.contains(word)
    }

    pub(crate) fn is_parameter(&self, name: &str) -> bool {
        self.parameters.is_some_and(|parameters| parameters.contains_key(name))
    }

    pub(crate) fn is_sibling(&self, name: &str) -> bool {
        self.siblings.0.contains(name)
    }
}
