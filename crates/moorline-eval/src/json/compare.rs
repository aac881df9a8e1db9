//! Equality as JSON Schema defines it: numbers by value, and members in any order.

use std::hash::{DefaultHasher, Hash, Hasher};

use jsonschema::json::cmp;
use serde_json::Value;

use super::{Array, Json, Kind};
use crate::budget::{Budget, Spent};

impl Json<'_> {
    pub fn equals(self, other: Json<'_>, budget: &Budget) -> Result<bool, Spent> {
        budget.scan(self.source())?;
        budget.scan(other.source())?;
        match (self.kind(), other.kind()) {
            (Kind::Null, Kind::Null) => Ok(true),
            (Kind::Bool(a), Kind::Bool(b)) => Ok(a == b),
            (Kind::Number, Kind::Number) => {
                Ok(cmp::equal(&self.number().into(), &other.number().into()))
            }
            (Kind::String, Kind::String) => Ok(self.string() == other.string()),
            (Kind::Array(a), Kind::Array(b)) if a.len() == b.len() => {
                for (a, b) in a.iter().zip(b.iter()) {
                    if !a.equals(b, budget)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Kind::Object(a), Kind::Object(b)) if a.len() == b.len() => {
                for ((a_name, a), (b_name, b)) in a.iter().zip(b.iter()) {
                    if !a_name.equals(b_name, budget)? || !a.equals(b, budget)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    pub fn equals_value(self, expected: &Value, budget: &Budget) -> Result<bool, Spent> {
        budget.spend(1)?;
        match (self.kind(), expected) {
            (Kind::Null, Value::Null) => Ok(true),
            (Kind::Bool(a), Value::Bool(b)) => Ok(a == *b),
            (Kind::Number, Value::Number(_)) => {
                budget.scan(self.source())?;
                Ok(cmp::equal(&self.number().into(), expected))
            }
            (Kind::String, Value::String(text)) => {
                budget.spend(text.len() / 8)?;
                Ok(self.is_string(text))
            }
            (Kind::Array(array), Value::Array(items)) if array.len() == items.len() => {
                for (item, expected) in array.iter().zip(items) {
                    if !item.equals_value(expected, budget)? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Kind::Object(object), Value::Object(members)) if object.len() == members.len() => {
                for (name, expected) in members {
                    budget.scan(name)?;
                    match object.get(name) {
                        Some(value) if value.equals_value(expected, budget)? => {}
                        _ => return Ok(false),
                    }
                }
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    /// Equal values hash alike.
    fn hash(self, hasher: &mut DefaultHasher, budget: &Budget) -> Result<(), Spent> {
        budget.spend(2 + self.source().len() / 8)?;
        let kind = self.kind();
        std::mem::discriminant(&kind).hash(hasher);
        match kind {
            Kind::Null => {}
            Kind::Bool(value) => value.hash(hasher),
            Kind::Number => {
                let number = self.number();
                match (number.as_i128(), number.as_f64().unwrap_or_default()) {
                    (Some(whole), _) => whole.hash(hasher),
                    (None, it) if it.fract() == 0.0 && it.abs() < 1e30 => (it as i128).hash(hasher),
                    (None, it) => it.to_bits().hash(hasher),
                }
            }
            Kind::String => self.string().hash(hasher),
            Kind::Array(array) => {
                array.len().hash(hasher);
                for item in array.iter() {
                    item.hash(hasher, budget)?;
                }
            }
            Kind::Object(object) => {
                object.len().hash(hasher);
                for (name, value) in object.iter() {
                    name.hash(hasher, budget)?;
                    value.hash(hasher, budget)?;
                }
            }
        }
        Ok(())
    }
}

impl Array<'_> {
    /// Whether no two items are equal. It takes eight bytes for each item.
    pub fn is_unique(self, budget: &Budget) -> Result<bool, Spent> {
        budget.spend(4 * self.len())?;
        let mut hashes = Vec::with_capacity(self.len());
        for item in self.iter() {
            let mut hasher = DefaultHasher::new();
            item.hash(&mut hasher, budget)?;
            hashes.push((hasher.finish() as u32, item.slot()));
        }
        hashes.sort_unstable_by_key(|(hash, _)| *hash);
        for mut alike in hashes.chunk_by(|a, b| a.0 == b.0) {
            while let [(_, first), rest @ ..] = alike {
                for (_, other) in rest {
                    if self.document.at(*first).equals(self.document.at(*other), budget)? {
                        return Ok(false);
                    }
                }
                alike = rest;
            }
        }
        Ok(true)
    }
}
