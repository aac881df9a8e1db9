//! A view of JSON for the validator, in which every look at a value is paid for.
//!
//! Time is paid in steps. What the validator allocates is estimated here too, from the looks that
//! lead to it. Running out of either interrupts the validator, which keeps no state between runs.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::{ControlFlow, Range};

use jsonschema::JsonType;
use jsonschema::json::{self, NodeIdentity};
use serde_json::{Number, Value};

use super::prices::Prices;
use crate::budget::{self, BYTES_PER_STEP, Budget, Spent, interrupt, or_interrupt};
use crate::json::{Array, Json, Kind, Object};
use crate::regexp::{Regexp, Scratch};

/// How many subschemas may be open at once, which is what takes stack.
const MAX_OPEN: usize = 800;

/// What one run may allocate, for errors and for lists of names.
const MAX_MEMORY: usize = 128 << 20;

/// The validator may remember a result for each identity that it is given. After this many it gets
/// none, which changes no verdict.
const MAX_IDENTITIES: usize = 3_000_000;

const ERROR_STEPS: usize = 48;
const ERROR_BYTES: usize = 640;

/// What a copy of a name takes in a list or a set, beyond its text.
const NAME_BYTES: usize = 80;

/// What the validator is asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Verdict,
    Errors,
}

/// What one run of the validator has left.
pub(super) struct Meter<'a> {
    prices: &'a Prices,
    budget: &'a Budget,
    scratch: Scratch,
    memory: Cell<usize>,
    identities: Cell<usize>,
    /// How many copies of a name the validator may hold while it goes through an object.
    name_copies: usize,
}

impl<'a> Meter<'a> {
    pub fn new(prices: &'a Prices, budget: &'a Budget, goal: Goal) -> Self {
        Self {
            prices,
            budget,
            scratch: Scratch::default(),
            memory: Cell::new(MAX_MEMORY),
            identities: Cell::new(MAX_IDENTITIES),
            name_copies: prices.tracked_copies() + usize::from(goal == Goal::Errors),
        }
    }

    /// Runs the validator on `value`, until the steps or the memory run out.
    pub fn run<T>(&self, value: Json<'_>, check: impl FnOnce(Node<'_>) -> T) -> Result<T, Spent> {
        budget::interruptible(|| check(Node { value, meter: self, depth: 0, path_bytes: 0 }))
    }

    fn allocate(&self, bytes: usize) {
        self.memory.set(self.memory.get().checked_sub(bytes).unwrap_or_else(|| interrupt()));
    }

    fn free(&self, bytes: usize) {
        self.memory.set(self.memory.get() + bytes);
    }
}

#[derive(Debug)]
pub(super) struct Metered;

/// A value, or its members or items, and where it stands.
#[derive(Clone, Copy)]
pub(super) struct Node<'a, T = Json<'a>> {
    value: T,
    meter: &'a Meter<'a>,
    depth: usize,
    path_bytes: usize,
}

impl<'a, T: Copy> Node<'a, T> {
    pub fn pay(&self, steps: usize) -> T {
        or_interrupt(self.meter.budget.spend(steps));
        self.value
    }

    pub fn is_match(&self, regexp: &Regexp, text: &str) -> bool {
        or_interrupt(regexp.is_match(text, self.meter.budget, &self.meter.scratch))
    }

    fn with<U>(&self, value: U) -> Node<'a, U> {
        Node { value, meter: self.meter, depth: self.depth, path_bytes: self.path_bytes }
    }

    fn open_subschemas(&self) -> usize {
        (self.depth + 1) * self.meter.prices.chain
    }

    fn child(&self, name: &str, value: Json<'a>) -> Node<'a> {
        self.pay(1);
        let path_bytes = self.path_bytes + name.len() + 4;
        let child = Node { value, meter: self.meter, depth: self.depth + 1, path_bytes };
        if child.open_subschemas() > MAX_OPEN {
            interrupt();
        }
        child
    }

    fn decode(&self, string: Json<'a>) -> Cow<'a, str> {
        let text = string.string();
        let has_escapes = matches!(text, Cow::Owned(_));
        self.pay(text.len() / if has_escapes { 4 } else { BYTES_PER_STEP });
        text
    }
}

impl json::Json for Metered {
    type Node<'a> = Node<'a>;
    type PreparedKey = String;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    /// Not reached: names are visited by `try_for_each_name_node`, which has the check's budget.
    fn with_string_node<T>((): &mut (), _: &str, _: impl FnOnce(Node<'_>) -> T) -> T {
        interrupt()
    }
}

pub(super) fn type_of(value: Json<'_>) -> JsonType {
    match value.kind() {
        Kind::Null => JsonType::Null,
        Kind::Bool(_) => JsonType::Boolean,
        Kind::Number => JsonType::Number,
        Kind::String => JsonType::String,
        Kind::Array(_) => JsonType::Array,
        Kind::Object(_) => JsonType::Object,
    }
}

impl<'a> json::Node<'a, Metered> for Node<'a> {
    type Object = Node<'a, Object<'a>>;
    type Array = Node<'a, Array<'a>>;
    type Number = Number;

    fn as_object(&self) -> Option<Self::Object> {
        let Kind::Object(object) = self.pay(1).kind() else { return None };
        Some(self.with(object))
    }

    fn as_array(&self) -> Option<Self::Array> {
        let Kind::Array(array) = self.pay(1).kind() else { return None };
        // `unevaluatedItems` has a flag for each item, for as long as it looks at this array.
        let flags = array.len().saturating_mul(self.meter.prices.tracked_copies());
        self.meter.allocate(flags);
        self.meter.free(flags);
        self.pay(flags / 256);
        Some(self.with(array))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let Kind::String = self.pay(1).kind() else { return None };
        Some(self.decode(self.value))
    }

    fn as_number(&self) -> Option<Number> {
        let Kind::Number = self.pay(1).kind() else { return None };
        Some(self.pay(self.value.source().len() / 8).number())
    }

    fn as_boolean(&self) -> Option<bool> {
        let Kind::Bool(value) = self.pay(1).kind() else { return None };
        Some(value)
    }

    fn is_null(&self) -> bool {
        self.json_type() == JsonType::Null
    }

    fn is_number(&self) -> bool {
        self.json_type() == JsonType::Number
    }

    fn json_type(&self) -> JsonType {
        type_of(self.pay(1))
    }

    fn equals_value(&self, expected: &Value) -> bool {
        or_interrupt(self.value.equals_value(expected, self.meter.budget))
    }

    /// Only errors call this, each to keep a copy. They get none: the value is found by its path.
    fn to_value(&self) -> Cow<'a, Value> {
        let prices = self.meter.prices;
        let copied = prices.error_bytes(self.open_subschemas());
        self.pay(ERROR_STEPS + prices.error_steps + self.path_bytes / 2);
        // The path of each enclosing value is kept too.
        let paths = self.path_bytes.saturating_mul(2 + self.depth);
        self.meter.allocate(paths.saturating_add(ERROR_BYTES + copied));
        if let Kind::Object(object) = self.value.kind() {
            // The error may list every name as unexpected.
            for (name, _) in object.iter() {
                let bytes = name.source().len();
                self.pay(1 + bytes / BYTES_PER_STEP);
                self.meter.allocate(NAME_BYTES + bytes);
            }
        }
        Cow::Owned(Value::Null)
    }

    fn identity(&self) -> Option<NodeIdentity> {
        self.meter.identities.set(self.meter.identities.get().checked_sub(1)?);
        Some(NodeIdentity::new(self.pay(1).slot().id()))
    }
}

pub(super) struct Members<'a> {
    object: Node<'a, Object<'a>>,
    indexes: Range<usize>,
    /// The memory set aside for copies of the names so far.
    allocated: usize,
}

impl<'a> Iterator for Members<'a> {
    type Item = (Cow<'a, str>, Node<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let meter = self.object.meter;
        let (name, value) = self.object.value.member(self.indexes.next()?)?;
        let name = self.object.decode(name);
        self.object.pay(name.len().saturating_mul(meter.prices.name_steps) / BYTES_PER_STEP);
        let copies = (NAME_BYTES + name.len()).saturating_mul(meter.name_copies);
        meter.allocate(copies);
        self.allocated += copies;
        let child = self.object.child(&name, value);
        Some((name, child))
    }
}

impl Drop for Members<'_> {
    fn drop(&mut self) {
        self.object.meter.free(self.allocated);
    }
}

impl<'a> json::Object<'a, Metered> for Node<'a, Object<'a>> {
    type Node = Node<'a>;
    type MemberName = Cow<'a, str>;
    type MembersIter = Members<'a>;

    fn len(&self) -> usize {
        self.value.len()
    }

    fn get(&self, name: &String) -> Option<Node<'a>> {
        let value = self.pay(1 + name.len() / BYTES_PER_STEP).get(name)?;
        Some(self.child(name, value))
    }

    fn members(&self) -> Members<'a> {
        Members { object: *self, indexes: 0..self.value.len(), allocated: 0 }
    }

    fn try_for_each_name_node<B>(
        &self,
        (): &mut (),
        mut visit: impl FnMut(Node<'_>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        for (name, _) in self.value.iter() {
            visit(self.child(&self.decode(name), name))?;
        }
        ControlFlow::Continue(())
    }
}

pub(super) struct Items<'a> {
    array: Node<'a, Array<'a>>,
    indexes: Range<usize>,
}

impl<'a> Iterator for Items<'a> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Node<'a>> {
        let item = self.array.value.get(self.indexes.next()?)?;
        Some(self.array.child("", item))
    }
}

impl<'a> json::Array<'a, Metered> for Node<'a, Array<'a>> {
    type Node = Node<'a>;
    type ElementsIter = Items<'a>;

    fn len(&self) -> usize {
        self.value.len()
    }

    fn elements(&self) -> Items<'a> {
        Items { array: *self, indexes: 0..self.value.len() }
    }

    fn is_unique(&self) -> bool {
        or_interrupt(self.value.is_unique(self.meter.budget))
    }
}
