//! The arguments of a call. Only what a condition reads of them becomes a CEL value.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use cel::Value;
use cel::objects::Opaque;

use crate::budget::{BYTES_PER_STEP, Budget, Spent};
use crate::json::{Document, Json, Kind, Slot};

/// A longer scalar is converted once, and shared by all that read it.
pub(super) const MAX_COPIED_BYTES: usize = 256;

/// The arguments of one call, as conditions see them.
pub struct Arguments(Result<Arc<Source>, String>);

struct Source {
    document: Document<'static>,
    long_scalars: Mutex<HashMap<Slot, Value>>,
}

impl Arguments {
    /// Reads JSON text, once for all the conditions of a call.
    pub fn new(json: &str) -> Self {
        let document = Document::parse(json.to_owned());
        Self(document.map(|document| Arc::new(Source { document, long_scalars: Mutex::default() })))
    }

    /// All of the arguments, and the budget of one pass or evaluation over them.
    pub(super) fn open(&self) -> Result<(Part, Budget), String> {
        let source =
            self.0.as_ref().map_err(|why| format!("the arguments cannot be read: {why}"))?;
        let document = &source.document;
        let budget = Budget::for_condition(document.count(), document.bytes());
        Ok((Part { source: source.clone(), slot: document.root().slot() }, budget))
    }
}

impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arguments").finish_non_exhaustive()
    }
}

/// An array or object in the arguments. As a CEL value, it is opaque.
pub(super) struct Part {
    source: Arc<Source>,
    slot: Slot,
}

impl Part {
    pub fn of(value: &Value) -> Option<&Self> {
        if let Value::Opaque(opaque) = value { opaque.downcast_ref() } else { None }
    }

    pub fn json(&self) -> Json<'_> {
        self.source.document.at(self.slot)
    }

    /// The CEL value of `json`, which is in the same arguments.
    pub fn value(&self, json: Json<'_>, budget: &Budget) -> Result<Value, Spent> {
        let convert: fn(Json<'_>) -> Value = match json.kind() {
            Kind::Null => return Ok(Value::Null),
            Kind::Bool(value) => return Ok(Value::Bool(value)),
            Kind::Array(_) | Kind::Object(_) => {
                let part = Self { source: self.source.clone(), slot: json.slot() };
                return Ok(Value::Opaque(Arc::new(part)));
            }
            Kind::Number => number,
            Kind::String => |json| json.string().into_owned().into(),
        };
        let mut long = self.source.long_scalars.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = long.get(&json.slot()) {
            return Ok(value.clone());
        }
        let bytes = json.source().len();
        if bytes > MAX_COPIED_BYTES {
            return Ok(long.entry(json.slot()).or_insert(convert(json)).clone());
        }
        budget.spend(bytes / BYTES_PER_STEP)?;
        Ok(convert(json))
    }
}

impl Opaque for Part {
    fn runtime_type_name(&self) -> &str {
        "arguments"
    }
}

/// For `distinct`, which is paid for beforehand.
impl PartialEq for Part {
    fn eq(&self, other: &Self) -> bool {
        self.json().equals(other.json(), &Budget::unlimited()) == Ok(true)
    }
}

impl Eq for Part {}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Part").finish_non_exhaustive()
    }
}

fn number(json: Json<'_>) -> Value {
    let number = json.number();
    match (number.as_i64(), number.as_u64(), number.as_f64().unwrap_or_default()) {
        (Some(int), _, _) => Value::Int(int),
        (_, Some(uint), _) => Value::UInt(uint),
        (_, _, double) => whole(double).map_or(Value::Float(double), Value::Int),
    }
}

/// `number` as an int, if it is one.
pub(super) fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() < i64::MAX as f64).then_some(number as i64)
}
