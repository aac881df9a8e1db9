//! CEL values: their types, and what it costs to handle them.

use std::cmp::Ordering;

use cel::Value;
use cel::objects::{Key, Map};

use super::arguments::{MAX_COPIED_BYTES, Part, whole};
use super::error::Failure;
use crate::budget::{BYTES_PER_STEP, Budget, Spent};
use crate::json::{Array, Json, Kind, Object};

/// The identifiers that name a type. A type is represented by its name.
pub(super) const TYPES: [&str; 11] = [
    "bool",
    "bytes",
    "double",
    "duration",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "timestamp",
    "uint",
];

/// Memory is dearer than time: a step's worth of copying costs this many.
pub(super) const COPY_STEPS: usize = 4;

/// What it costs to word an error that may then be outweighed.
pub(super) const ERROR_STEPS: usize = 20;

/// A condition that builds or compares a more deeply nested value runs out of budget.
pub(super) const MAX_DEPTH: usize = 160;

/// A list or a map is either made by the condition, or sent in the arguments.
pub(super) enum View<'a> {
    List(List<'a>),
    Map(Table<'a>),
    Scalar,
}

#[derive(Clone, Copy)]
pub(super) enum List<'a> {
    Made(&'a [Value]),
    Sent(&'a Part, Array<'a>),
}

#[derive(Clone, Copy)]
pub(super) enum Table<'a> {
    Made(&'a Map),
    Sent(&'a Part, Object<'a>),
}

pub(super) fn view(value: &Value) -> View<'_> {
    match (value, Part::of(value).map(|part| (part, part.json().kind()))) {
        (Value::List(items), _) => View::List(List::Made(items)),
        (Value::Map(map), _) => View::Map(Table::Made(map)),
        (_, Some((part, Kind::Array(array)))) => View::List(List::Sent(part, array)),
        (_, Some((part, Kind::Object(object)))) => View::Map(Table::Sent(part, object)),
        _ => View::Scalar,
    }
}

impl List<'_> {
    pub fn len(self) -> usize {
        match self {
            Self::Made(items) => items.len(),
            Self::Sent(_, array) => array.len(),
        }
    }

    pub fn get(self, index: usize, budget: &Budget) -> Result<Option<Value>, Spent> {
        match self {
            Self::Made(items) => Ok(items.get(index).cloned()),
            Self::Sent(part, array) => {
                array.get(index).map(|it| part.value(it, budget)).transpose()
            }
        }
    }
}

impl Table<'_> {
    pub fn len(self) -> usize {
        match self {
            Self::Made(map) => map.map.len(),
            Self::Sent(_, object) => object.len(),
        }
    }
}

pub(super) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "bool",
        Value::Bytes(_) => "bytes",
        Value::Float(_) => "double",
        Value::Duration(_) => "duration",
        Value::Int(_) => "int",
        Value::Null => "null_type",
        Value::String(_) => "string",
        Value::Timestamp(_) => "timestamp",
        Value::UInt(_) => "uint",
        _ => match view(value) {
            View::List(_) => "list",
            View::Map(_) => "map",
            View::Scalar => "type",
        },
    }
}

/// The error for operands of the wrong types.
#[cold]
pub(super) fn mismatch(operation: &str, operands: &[Value]) -> Failure {
    let types: Vec<&str> = operands.iter().map(type_of).collect();
    Failure::Error(format!("`{operation}` does not apply to {}", types.join(" and ")))
}

/// Pays for one pass over `value`, and returns the price.
pub(super) fn weigh(value: &Value, budget: &Budget) -> Result<usize, Spent> {
    fn walk(value: &Value, depth: usize, budget: &Budget) -> Result<(), Spent> {
        let depth = depth.checked_sub(1).ok_or(Spent)?;
        budget.spend(shallow_size(value))?;
        match value {
            Value::List(items) => items.iter().try_for_each(|item| walk(item, depth, budget)),
            Value::Map(map) => map.map.iter().try_for_each(|(key, value)| {
                budget.spend(shallow_size(&key.into()))?;
                walk(value, depth, budget)
            }),
            _ => Part::of(value).map_or(Ok(()), |part| walk_json(part.json(), budget)),
        }
    }
    fn walk_json(json: Json<'_>, budget: &Budget) -> Result<(), Spent> {
        budget.spend(2 + json.source().len() / BYTES_PER_STEP)?;
        match json.kind() {
            Kind::Array(array) => array.iter().try_for_each(|item| walk_json(item, budget)),
            Kind::Object(object) => object.iter().try_for_each(|(name, value)| {
                walk_json(name, budget)?;
                walk_json(value, budget)
            }),
            _ => Ok(()),
        }
    }
    let before = budget.left();
    walk(value, MAX_DEPTH, budget)?;
    Ok(before - budget.left())
}

/// The steps of a pass over `value` that does not look into its elements.
pub(super) fn shallow_size(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / BYTES_PER_STEP,
        Value::Bytes(bytes) => bytes.len() / BYTES_PER_STEP,
        Value::List(items) => items.len(),
        _ => 0,
    }
}

/// The price of the memory that it takes to keep `value` in a list or a map. A longer string has
/// been paid for when it was made, or is shared.
pub(super) fn keeping_steps(value: &Value) -> usize {
    match value {
        Value::String(text) => 16 + text.len().min(MAX_COPIED_BYTES) / 4,
        _ => 12,
    }
}

pub(super) fn order(a: &Value, b: &Value, budget: &Budget) -> Result<Option<Ordering>, Spent> {
    budget.spend(shallow_size(a).min(shallow_size(b)))?;
    Ok(match (a, b) {
        (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
        (Value::Null, _) => None,
        _ => a.partial_cmp(b),
    })
}

/// `value` as the key of a map, if it can be one. Equal numbers are the same key.
pub(super) fn key(value: &Value, budget: &Budget) -> Result<Option<Key>, Spent> {
    budget.spend(shallow_size(value))?;
    Ok(match value {
        Value::String(text) => Some(Key::String(text.clone())),
        Value::Bool(it) => Some(Key::Bool(*it)),
        Value::Int(it) => Some(Key::Int(*it)),
        Value::UInt(it) => Some(i64::try_from(*it).map_or(Key::Uint(*it), Key::Int)),
        Value::Float(it) => whole(*it).map(Key::Int),
        _ => None,
    })
}
