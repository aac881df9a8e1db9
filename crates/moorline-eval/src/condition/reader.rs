//! Looks into lists and maps, and compares values. Every read of the arguments goes through here.

use std::collections::HashMap;
use std::sync::Arc;

use cel::Value;
use cel::objects::{Key, Map};

use super::arguments::Part;
use super::error::{Failure, Outcome};
use super::fields::Fields;
use super::names::Names;
use super::values::{self, List, MAX_DEPTH, Table, View, mismatch, view};
use crate::budget::{Budget, Spent};
use crate::json::Object;

/// The most items that one call of the `cel` crate may take or make. It copies each several times.
pub(super) const MAX_LIBRARY_ITEMS: usize = 500_000;

pub(super) struct Reader<'a> {
    budget: &'a Budget,
    pub names: Names<'a>,
}

/// What a loop visits: the items of a list, or the keys of a map in order.
pub(super) enum Range<'a> {
    Items(List<'a>),
    Keys(Vec<&'a Key>),
    Names(&'a Part, Object<'a>),
}

impl<'a> Reader<'a> {
    pub fn new(fields: &'a Fields, budget: &'a Budget) -> Self {
        Self { budget, names: Names::new(fields, budget) }
    }

    pub fn range<'v>(&self, value: &'v Value) -> Outcome<Range<'v>> {
        match view(value) {
            View::List(list) => Ok(Range::Items(list)),
            View::Map(table) => self.keys(table),
            View::Scalar => Err(Failure::Error(format!(
                "a loop needs a list or a map, found a value of type {}",
                values::type_of(value)
            ))),
        }
    }

    fn keys<'v>(&self, table: Table<'v>) -> Outcome<Range<'v>> {
        match table {
            Table::Sent(part, object) => Ok(Range::Names(part, object)),
            Table::Made(map) => {
                let mut keys: Vec<&Key> = map.map.keys().collect();
                self.budget
                    .spend(keys.iter().map(|&it| 8 * values::shallow_size(&it.into())).sum())?;
                keys.sort_unstable();
                Ok(Range::Keys(keys))
            }
        }
    }

    /// `None` after the last.
    pub fn item(&mut self, range: &Range<'_>, index: usize) -> Outcome<Option<Value>> {
        match range {
            Range::Items(list) => Ok(list.get(index, self.budget)?),
            Range::Keys(keys) => Ok(keys.get(index).map(|&key| key.into())),
            Range::Names(part, object) => {
                let Some((name, _)) = object.member(index) else { return Ok(None) };
                let name = part.value(name, self.budget)?;
                self.names.mark(&name)?;
                Ok(Some(name))
            }
        }
    }

    /// A key of the wrong type is an error, and not "absent": `args.path in {...}` must not let
    /// `["/etc"]` past a block rule.
    pub fn member(&mut self, table: Table<'_>, name: &Value) -> Outcome<Option<Value>> {
        let key = values::key(name, self.budget)?.ok_or_else(|| {
            Failure::Error(format!("a {} cannot be a key", values::type_of(name)))
        })?;
        match (table, key) {
            (Table::Sent(part, object), Key::String(name)) => {
                self.names.check_lookup(part.json().slot(), object, &name)?;
                Ok(object.get(&name).map(|json| part.value(json, self.budget)).transpose()?)
            }
            (Table::Sent(..), _) => Err(unlike(name, &"".into())),
            (Table::Made(map), key) => {
                if let Some(value) = map.map.get(&key) {
                    return Ok(Some(value.clone()));
                }
                // None is equal, but one may be of another type, or a look-alike.
                self.includes(&self.keys(table)?, name)?;
                Ok(None)
            }
        }
    }

    /// Whether a list has the item or a map has the key. `None` if `container` is neither.
    pub fn find(&mut self, container: &Value, wanted: &Value) -> Outcome<Option<bool>> {
        Ok(match view(container) {
            View::Map(table) => Some(self.member(table, wanted)?.is_some()),
            View::List(list) => Some(self.includes(&Range::Items(list), wanted)?),
            View::Scalar => None,
        })
    }

    /// As a chain of `==` and `||`: an equal item outweighs one of another type.
    fn includes(&mut self, range: &Range<'_>, wanted: &Value) -> Outcome<bool> {
        let mut unlike_item = None;
        let mut index = 0;
        while let Some(item) = self.item(range, index)? {
            match self.equal(wanted, &item) {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(error @ Failure::Error(_)) => {
                    self.budget.spend(values::ERROR_STEPS)?;
                    unlike_item.get_or_insert(error);
                }
                Err(failure) => return Err(failure),
            }
            index += 1;
        }
        unlike_item.map_or(Ok(false), Err)
    }

    /// Values of unlike types are an error at any depth, since a server may read `"true"` as `true`.
    /// Numbers are alike, and anything can be compared with null.
    pub fn equal(&mut self, a: &Value, b: &Value) -> Outcome<bool> {
        self.equal_within(a, b, MAX_DEPTH)
    }

    fn equal_within(&mut self, a: &Value, b: &Value, depth: usize) -> Outcome<bool> {
        let depth = depth.checked_sub(1).ok_or(Spent)?;
        self.budget.spend(values::shallow_size(a).min(values::shallow_size(b)))?;
        match (view(a), view(b)) {
            (View::List(a), View::List(b)) => self.equal_lists(a, b, depth),
            // The keys that the condition spells are looked up in the arguments.
            (View::Map(a @ Table::Made(_)), View::Map(b)) | (View::Map(b), View::Map(a)) => {
                self.equal_maps(a, b, depth)
            }
            _ => match (a, b) {
                (Value::Null, other) | (other, Value::Null) => Ok(matches!(other, Value::Null)),
                (Value::String(a), Value::String(b)) => self.names.equal(a, b),
                _ if is_number(a) && is_number(b) || values::type_of(a) == values::type_of(b) => {
                    Ok(a == b)
                }
                _ => Err(unlike(a, b)),
            },
        }
    }

    /// This goes on after a difference, so that the order of the items does not hide an error.
    fn equal_lists(&mut self, a: List<'_>, b: List<'_>, depth: usize) -> Outcome<bool> {
        let mut equal = a.len() == b.len();
        let mut index = 0;
        while let (Some(a), Some(b)) = (a.get(index, self.budget)?, b.get(index, self.budget)?) {
            equal &= self.equal_within(&a, &b, depth)?;
            index += 1;
        }
        Ok(equal)
    }

    fn equal_maps(&mut self, a: Table<'_>, b: Table<'_>, depth: usize) -> Outcome<bool> {
        let mut equal = a.len() == b.len();
        let keys = self.keys(a)?;
        let mut index = 0;
        while let Some(key) = self.item(&keys, index)? {
            equal &= match (self.member(a, &key)?, self.member(b, &key)?) {
                (Some(a), Some(b)) => self.equal_within(&a, &b, depth)?,
                _ => false,
            };
            index += 1;
        }
        Ok(equal)
    }

    /// `value` as the `cel` crate can take it. It must have been weighed, which limits its depth.
    /// Without `maps`, an object in the arguments stays opaque, so later reads of it are checked.
    pub fn expand(&mut self, value: &Value, maps: bool, items: &mut usize) -> Outcome {
        *items += 1;
        if *items > MAX_LIBRARY_ITEMS {
            return Err(Failure::Spent);
        }
        match view(value) {
            View::List(list) => {
                let mut expanded = Vec::new();
                while let Some(item) = list.get(expanded.len(), self.budget)? {
                    expanded.push(self.expand(&item, maps, items)?);
                }
                Ok(expanded.into())
            }
            View::Map(table) if maps => {
                let keys = self.keys(table)?;
                let mut expanded = HashMap::new();
                while let Some(name) = self.item(&keys, expanded.len())? {
                    *items += 2;
                    let member = self.member(table, &name)?.unwrap_or(Value::Null);
                    let key =
                        values::key(&name, self.budget)?.ok_or_else(|| mismatch("{}", &[name]))?;
                    expanded.insert(key, self.expand(&member, maps, items)?);
                }
                Ok(Value::Map(Map { map: Arc::new(expanded) }))
            }
            _ => Ok(value.clone()),
        }
    }
}

fn is_number(value: &Value) -> bool {
    matches!(value, Value::Int(_) | Value::UInt(_) | Value::Float(_))
}

fn unlike(a: &Value, b: &Value) -> Failure {
    let (a, b) = (values::type_of(a), values::type_of(b));
    Failure::Error(format!("a value of type {a} cannot be compared with one of type {b}"))
}
