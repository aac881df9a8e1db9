//! A view of JSON for the validator, in which every look at a value is paid for.
//!
//! The validator cannot be told to stop, so an empty budget unwinds out of it. That is not a panic:
//! it runs no hook and prints nothing, and the validator keeps no state between checks.

#[cfg(panic = "abort")]
compile_error!("the budget of schema checks needs `panic = \"unwind\"`");

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};

use jsonschema::JsonType;
use jsonschema::json::{self, NodeIdentity, SerdeJson};
use serde_json::{Map, Number, Value};

use crate::budget::{self, BYTES_PER_STEP, Budget, Spent};
use crate::regexp::Regexp;

/// The validator's own limit for `patternProperties`, which cannot be replaced like `pattern`.
pub(super) const NAME_BACKTRACKS: usize = 2_000;

/// How many subschemas may be open at once, which is what takes stack.
const MAX_OPEN: usize = 800;

const ERROR_STEPS: usize = 48;

/// What the shape of one schema adds to the price of looking at a value.
#[derive(Debug, Default)]
pub(super) struct Prices {
    /// The most subschemas that are open for each level of the value.
    pub chain: usize,
    /// For copying the largest part of the schema that an error can hold.
    error: usize,
    /// For matching [`BYTES_PER_STEP`] bytes of a name against all of `patternProperties`.
    name: usize,
}

impl Prices {
    pub fn add_to_errors(&mut self, steps: usize) {
        self.error = self.error.max(steps);
    }

    pub fn add_name_pattern(&mut self, regexp: &Regexp) {
        self.name += regexp.states() * if matches!(regexp, Regexp::Extended(_)) { 16 } else { 1 };
    }

    /// Runs the validator on `value`, until `budget` is spent.
    pub fn run<T>(
        &self,
        value: &Value,
        budget: &Budget,
        check: impl FnOnce(Node<'_>) -> T,
    ) -> Result<T, Spent> {
        let node = Node { value, at: At { prices: self, budget, open: self.chain, path_bytes: 0 } };
        panic::catch_unwind(AssertUnwindSafe(|| check(node))).map_err(|_| Spent)
    }
}

fn stop() -> ! {
    panic::resume_unwind(Box::new(Spent))
}

#[derive(Debug)]
pub(super) struct Metered;

/// A value, or its members or items, and where it stands.
pub(super) struct Node<'a, T: ?Sized = Value> {
    value: &'a T,
    at: At<'a>,
}

impl<T: ?Sized> Copy for Node<'_, T> {}

impl<T: ?Sized> Clone for Node<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

#[derive(Clone, Copy)]
struct At<'a> {
    prices: &'a Prices,
    budget: &'a Budget,
    open: usize,
    path_bytes: usize,
}

impl<'a, T: ?Sized> Node<'a, T> {
    pub fn with_budget<R>(&self, work: impl FnOnce(&Budget) -> Result<R, Spent>) -> R {
        work(self.at.budget).unwrap_or_else(|Spent| stop())
    }

    pub fn pay(&self, steps: usize) -> &'a T {
        self.with_budget(|budget| budget.spend(steps));
        self.value
    }

    fn child(&self, name: &str, value: &'a Value) -> Node<'a> {
        self.pay(1);
        let open = self.at.open + self.at.prices.chain;
        if open > MAX_OPEN {
            stop();
        }
        Node { value, at: At { open, path_bytes: self.at.path_bytes + name.len() + 4, ..self.at } }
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
        stop()
    }
}

impl<'a> json::Node<'a, Metered> for Node<'a> {
    type Object = Node<'a, Map<String, Value>>;
    type Array = Node<'a, [Value]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        self.pay(1).as_object().map(|value| Node { value, at: self.at })
    }

    fn as_array(&self) -> Option<Self::Array> {
        self.pay(1).as_array().map(|items| Node { value: items.as_slice(), at: self.at })
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.pay(1 + self.value.as_str().map_or(0, str::len) / BYTES_PER_STEP)
            .as_str()
            .map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<&'a Number> {
        self.pay(1).as_number()
    }

    fn as_boolean(&self) -> Option<bool> {
        self.pay(1).as_bool()
    }

    fn is_null(&self) -> bool {
        self.pay(1).is_null()
    }

    fn json_type(&self) -> JsonType {
        json::Node::<SerdeJson>::json_type(&self.pay(1))
    }

    fn equals_value(&self, expected: &Value) -> bool {
        json::cmp::equal(self.pay(budget::size(expected, BYTES_PER_STEP)), expected)
    }

    /// Only errors call this, each to keep a copy. They get none: the value is found by its path.
    fn to_value(&self) -> Cow<'a, Value> {
        self.pay(ERROR_STEPS + self.at.prices.error + self.at.path_bytes / 2);
        Cow::Owned(Value::Null)
    }

    fn identity(&self) -> Option<NodeIdentity> {
        json::Node::<SerdeJson>::identity(&self.pay(1))
    }
}

/// The members of an object, or the items of an array.
pub(super) struct Children<'a, T: ?Sized, I>(Node<'a, T>, I);

impl<'a> Iterator for Children<'a, Map<String, Value>, serde_json::map::Iter<'a>> {
    type Item = (&'a str, Node<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let (name, value) = self.1.next()?;
        self.0.pay(name.len().saturating_mul(1 + self.0.at.prices.name) / BYTES_PER_STEP);
        Some((name, self.0.child(name, value)))
    }
}

impl<'a> Iterator for Children<'a, [Value], std::slice::Iter<'a, Value>> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Self::Item> {
        self.1.next().map(|item| self.0.child("", item))
    }
}

impl<'a> json::Object<'a, Metered> for Node<'a, Map<String, Value>> {
    type Node = Node<'a>;
    type MemberName = &'a str;
    type MembersIter = Children<'a, Map<String, Value>, serde_json::map::Iter<'a>>;

    fn len(&self) -> usize {
        self.value.len()
    }

    fn get(&self, name: &String) -> Option<Node<'a>> {
        self.pay(1 + name.len() / BYTES_PER_STEP).get(name).map(|value| self.child(name, value))
    }

    fn members(&self) -> Self::MembersIter {
        Children(*self, self.value.iter())
    }

    fn try_for_each_name_node<B>(
        &self,
        (): &mut (),
        mut visit: impl FnMut(Node<'_>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.members()
            .try_for_each(|(name, member)| visit(Node { value: &name.into(), at: member.at }))
    }
}

impl<'a> json::Array<'a, Metered> for Node<'a, [Value]> {
    type Node = Node<'a>;
    type ElementsIter = Children<'a, [Value], std::slice::Iter<'a, Value>>;

    fn len(&self) -> usize {
        self.value.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        Children(*self, self.value.iter())
    }

    fn is_unique(&self) -> bool {
        let mut seen = HashSet::new();
        self.value.iter().all(|item| {
            self.pay(4 * budget::size(item, BYTES_PER_STEP));
            seen.insert(Identity::of(item))
        })
    }
}

/// A value as `uniqueItems` sees it. The validator's own hash is the same for all nests of empty
/// arrays, which makes its check quadratic.
#[derive(PartialEq, Eq, Hash)]
enum Identity<'a> {
    Whole(i128),
    Fraction(u64),
    Array(Vec<Self>),
    Object(BTreeMap<&'a str, Self>),
    Other(&'a Value),
}

impl<'a> Identity<'a> {
    fn of(value: &'a Value) -> Self {
        match value {
            Value::Number(number) => {
                match (number.as_i128(), number.as_f64().unwrap_or_default()) {
                    (Some(whole), _) => Self::Whole(whole),
                    (None, it) if it.fract() == 0.0 && it.abs() < 1e30 => Self::Whole(it as i128),
                    (None, it) => Self::Fraction(it.to_bits()),
                }
            }
            Value::Array(items) => Self::Array(items.iter().map(Self::of).collect()),
            Value::Object(members) => Self::Object(
                members.iter().map(|(name, it)| (name.as_str(), Self::of(it))).collect(),
            ),
            _ => Self::Other(value),
        }
    }
}
