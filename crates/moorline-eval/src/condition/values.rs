//! CEL values: what they are made from, how they compare, and what that costs.

use std::cmp::Ordering;
use std::sync::Arc;

use cel::Value;
use cel::objects::{Key, Map};

use super::{Failure, Outcome};
use crate::budget::{BYTES_PER_STEP, Budget, Spent};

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

/// Arguments nest 128 deep at most, and a condition may wrap them in a little more.
const MAX_DEPTH: usize = 160;

pub(super) fn from_json(value: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => Value::Null,
        Json::Bool(it) => Value::Bool(*it),
        Json::Number(it) => {
            it.as_i64().map(Value::Int).or(it.as_u64().map(Value::UInt)).unwrap_or_else(|| {
                let number = it.as_f64().unwrap_or(f64::NAN);
                whole(number).map_or(Value::Float(number), Value::Int)
            })
        }
        Json::String(it) => it.as_str().into(),
        Json::Array(items) => Value::List(Arc::new(items.iter().map(from_json).collect())),
        Json::Object(members) => {
            let members =
                members.iter().map(|(name, value)| (name.as_str().into(), from_json(value)));
            Value::Map(Map { map: Arc::new(members.collect()) })
        }
    }
}

fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() < i64::MAX as f64).then_some(number as i64)
}

pub(super) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "bool",
        Value::Bytes(_) => "bytes",
        Value::Float(_) => "double",
        Value::Duration(_) => "duration",
        Value::Int(_) => "int",
        Value::List(_) => "list",
        Value::Map(_) => "map",
        Value::Null => "null_type",
        Value::String(_) => "string",
        Value::Timestamp(_) => "timestamp",
        Value::UInt(_) => "uint",
        _ => "type",
    }
}

/// The error for operands of the wrong types.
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

pub(super) fn equal(a: &Value, b: &Value, budget: &Budget) -> Result<bool, Spent> {
    // A comparison goes no further than either side, and not at all where the lengths differ.
    let may_be_long = match (a, b) {
        (Value::String(a), Value::String(b)) => a.len() == b.len(),
        (Value::Bytes(a), Value::Bytes(b)) => a.len() == b.len(),
        (Value::List(a), Value::List(b)) => a.len() == b.len(),
        (Value::Map(a), Value::Map(b)) => a.map.len() == b.map.len(),
        _ => false,
    };
    if may_be_long {
        weigh(a, budget).map(drop)?
    } else {
        budget.spend(1)?
    }
    Ok(a == b)
}

pub(super) fn order(a: &Value, b: &Value, budget: &Budget) -> Result<Option<Ordering>, Spent> {
    budget.spend(shallow_size(a).min(shallow_size(b)))?;
    Ok(match (a, b) {
        (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
        (Value::Null | Value::List(_) | Value::Map(_), _) => None,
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

pub(super) fn member<'a>(
    map: &'a Map,
    name: &Value,
    budget: &Budget,
) -> Outcome<Option<&'a Value>> {
    // An error, and not "absent": `args.path in {...}` must not let `["/etc"]` past a block rule.
    let key = key(name, budget)?
        .ok_or_else(|| Failure::Error(format!("a {} cannot be a key", type_of(name))))?;
    Ok(map.map.get(&key))
}

/// What a loop over `range` visits: the items of a list, or the keys of a map in order.
pub(super) fn items(range: Value, budget: &Budget) -> Outcome<Arc<Vec<Value>>> {
    match range {
        Value::List(items) => Ok(items),
        Value::Map(map) => {
            budget.spend(
                map.map.keys().map(|key| shallow_size(&key.into()) * 2 * COPY_STEPS).sum(),
            )?;
            let mut keys: Vec<&Key> = map.map.keys().collect();
            keys.sort_unstable();
            Ok(Arc::new(keys.into_iter().map(Value::from).collect()))
        }
        other => Err(Failure::Error(format!(
            "a loop needs a list or a map, found a value of type {}",
            type_of(&other)
        ))),
    }
}
